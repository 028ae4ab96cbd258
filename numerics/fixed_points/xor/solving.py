"""`xor_fixed_point`."""

from dataclasses import replace

import numpy as np
import xarray as xr

from numerics import checks
from numerics.checks import Array
from numerics.errors import AccuracyWarning, ComputationError, InputError, warn
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.records import with_eigenvalues
from numerics.fixed_points.search import Search
from numerics.fixed_points.settling import FixedPoint, nearest, settle
from numerics.fixed_points.stability import Eigenvalues
from numerics.fixed_points.xor.problem import XorStudy
from numerics.fixed_points.xor.reduced import AnsatzEquations, in_plane
from numerics.problem.network import ActivationLike, Network
from numerics.progress import shown

ANSATZES = ("paper", "symmetric", "full")


@shown("The fixed point")
def xor_fixed_point(
    sigma: float,
    kappa: float,
    width: int = 4,
    activation: ActivationLike = "relu",
    eta: float = 0.0,
    ansatz: str = "symmetric",
    *,
    loss: str = "squared",
    bias: bool = False,
    guess: xr.Dataset | Network | None = None,
) -> xr.Dataset:
    """The stable fixed point of lowest objective that a search finds for the XOR mixture.

    The result holds M, Q, v, each unit's `norm`, `angle` and `tilt`, pmse, the classification
    `error`, the `residual` of the unreduced equations, `stable`, and the `eigenvalues`.

    Parameters
    ----------
    sigma, kappa
        The standard deviation of each input around its centre, and the weight decay.
    width, activation
        The number of hidden units, which is even and at least 4, and their activation.
    eta
        The learning rate; 0 means the limit η → 0.
    ansatz
        "symmetric" pairs each unit with its image under the mirror e₁ ↔ e₂, y ↔ −y. "full"
        assumes nothing. Both are exact at any η. "paper" also sets the output on the centres to
        ±1, which is an approximation and often has no root.
    loss, bias
        As in `SGD`, and whether the units have biases.
    guess
        An earlier result, or a network. The search is skipped, and the fixed point near the guess
        is returned even if it is unstable.

    Raises
    ------
    ComputationError
        If no fixed point is found.
    """
    study = XorStudy(sigma, kappa, width, activation, eta, loss, bias)
    ansatz = checks.choice("ansatz", ansatz, ANSATZES)
    if ansatz == "paper" and (eta or bias or study.sgd.options):
        raise InputError(
            'the ansatz "paper" assumes η → 0, the squared loss and no biases; '
            'otherwise use "symmetric" or "full"'
        )
    limit, flow = study.limit(), study.flow()
    start = None if guess is None else _state_of(guess, flow)
    if ansatz == "paper":
        point = _paper(AnsatzEquations(limit), start)
    elif start is not None:
        point = _near(flow, start, ansatz)
    else:
        point = _best(Search(limit, flow), ansatz)
    variables, accuracy = with_eigenvalues(_in_order(point))
    if start is not None:
        state = flow.state(start)
        rows = np.vstack([state.w[:2], state.v, state.b.reshape(-1, width)])
        variables["input_guess"] = ("input_row", "input_unit"), rows
    if ansatz == "paper":
        variables |= {"stable": ((), False), "leading_eigenvalue": ((), np.nan)}
        warn(
            'the ansatz "paper" is an approximation: its solution leaves a residual of '
            f"{variables['residual'][1]:.1e} in the equation for v, so it has no stability; "
            '"symmetric" is exact',
            AccuracyWarning,
        )
    return study.result("fixed_point", variables, accuracy, ansatz=ansatz)


def _best(search: Search, ansatz: str) -> FixedPoint:
    """`fsolve` alone would not do: it stays on a saddle as happily as on a minimum."""
    reduced = AnsatzEquations(search.limit)
    ends = search.descend(reduced.starts() @ reduced.basis, reduced.basis / np.sqrt(2))
    for x, *_ in list(search.distinct(ends))[:3]:
        x[:] = reduced.polished(x)
    search.escapes = ansatz == "full"
    search.add(np.vstack([ends, 0 * ends[0]]), wanted=1)
    if search.escapes:
        search.explore(len(ends), wanted=1)
    points = [found.point for found in search.solutions(wanted=1)]
    best = search.best() or next(iter(points), None)
    # If a lower start did not settle, `best` may not be the best.
    if (doubt := search.doubt(best)) or best is None:
        raise ComputationError(f"the best fixed point was not found: {doubt}")
    # Noise can lift a stable fixed point above the zero solution that it has replaced.
    lowest = next((point for point in points if point.x.any() or point is best), best)
    if not lowest.is_stable:
        warn(
            "the fixed point of lowest objective that was found "
            f"({lowest.objective:.6g}) is unstable, so SGD may end at one that "
            'breaks the mirror symmetry or leaves the plane; ansatz="full" looks for those',
            AccuracyWarning,
        )
    return best


def _paper(reduced: AnsatzEquations, start: Array | None) -> FixedPoint:
    flow, width = reduced.flow, reduced.width
    origins = list(reduced.starts()) if start is None else [_mirrored(flow, start)]
    roots = [
        z @ reduced.basis
        for origin in origins
        if (z := reduced.paper_root(origin[:width])) is not None
    ]
    if not roots:
        raise ComputationError(
            f'the ansatz "paper" has no root here, from {len(origins)} start(s): no weights are '
            'at rest while the output on the centres is ±1. Use ansatz="symmetric", which is exact'
        )
    x = min(roots, key=flow.objective)
    return FixedPoint(flow, x, Eigenvalues(np.empty(0, complex), 0.0), flow.jacobian(x))


def _near(flow: Flow, start: Array, ansatz: str) -> FixedPoint:
    flow = flow.fitted_at(start)
    if ansatz == "symmetric" and not flow.is_noisy:
        reduced = AnsatzEquations(flow)
        start = reduced.polished(_mirrored(flow, start) @ reduced.basis)
    return nearest(flow, start) or settle(flow, start)


def _mirrored(flow: Flow, x: Array) -> Array:
    """Unknowns of the ansatz from the half of the units that has the larger v."""
    w, _, v, b, _ = flow.state(x)
    half = np.argsort(-v, kind="stable")[: len(v) // 2]
    return np.concatenate([*w[:2, half], v[half], b[half[: len(b)]]])


def _state_of(guess: xr.Dataset | Network, flow: Flow) -> Array:
    width = flow.layout.width
    if isinstance(guess, Network):
        w, v, b = guess.w[:, :2].T / np.sqrt(guess.dim), guess.v, guess.bias
    elif isinstance(guess, xr.Dataset) and "M" in guess and guess.M.shape[:-1] == (4,):
        w, v, b = guess.M.values[::2], guess.v.values, guess.get("bias")  # type: ignore[assignment]
    else:
        raise InputError("guess must be a Network, or a result on XOR with one M and v")
    if w.shape != (2, width) or v.shape != (width,):
        raise InputError(
            f"guess must have {width} units and one output, but its v has shape {v.shape}"
        )
    parts = w, v, 0 * v if b is None else b
    return in_plane(flow, *(checks.array("guess", part, 1, 2) for part in parts))


def _in_order(point: FixedPoint) -> FixedPoint:
    """The units with v > 0 first, and by falling size within each sign."""
    flow = point.flow
    w, S, v, b, _ = flow.state(point.x)
    order = np.lexsort((-np.abs(v).round(8), -np.sign(v)))
    x = flow.layout.filled(w[:, order], S[:, order][:, :, order], v[order], b[order[: len(b)]])
    return replace(point, x=x, matrix=flow.jacobian(x))
