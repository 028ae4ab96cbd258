"""The search for the stable fixed point of lowest objective.

As η → 0 the dynamics descend the objective, so its minima from many starts are the candidates.
`fsolve` alone would not do: it stays on a saddle as happily as on a minimum.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.settling import FADED, Point, advanced, nearest, stable_from
from numerics.fixed_points.xor.reduced import AnsatzEquations

STARTS_PER_UNIT, MOST_STARTS = 3, 32
SAME = 1e-9  # minima whose objectives are closer are one, up to symmetry
MOST_FOLLOWED = 3  # minima that are followed to a finite η


def aligned(width: int, size: float, sign: float = 1.0) -> Array:
    """Unknowns of the ansatz with the units on the centres, in turn."""
    half = width // 2
    share = size * np.sqrt(2 / half)
    return share * np.concatenate([(-1.0) ** np.arange(half), np.zeros(half), np.full(half, sign)])


def starts(width: int) -> Iterator[Array]:
    """Aligned networks, which lead past the fold of a smooth activation, and then random ones."""
    rng = np.random.default_rng(0)
    for size, sign in ((1.0, 1), (1.0, -1), (2.5, 1), (2.5, -1)):
        yield aligned(width, size, sign) + 0.05 * rng.standard_normal(3 * width // 2)
    for index in range(min(STARTS_PER_UNIT * width, MOST_STARTS) - 4):
        yield rng.standard_normal(3 * width // 2) * (1.5 + 1.5 * (index % 2)) / np.sqrt(width)


def minima(
    descent: Callable[[Array], tuple[float, Array]], origins: Iterable[Array]
) -> list[Array]:
    """The distinct minima that BFGS reaches, the lowest first."""
    with np.errstate(all="ignore"):
        runs = [
            minimize(descent, z, jac=True, method="BFGS", options={"gtol": 1e-7}) for z in origins
        ]
    distinct: list[Any] = []
    for run in sorted((run for run in runs if np.isfinite(run.fun)), key=lambda run: run.fun):
        if not distinct or run.fun - distinct[-1].fun > SAME:
            distinct.append(run)
    return [run.x for run in distinct]


def symmetric_states(flow: Flow) -> Iterator[Array]:
    """The minima within the ansatz, as unreduced states, the lowest first. Zero is the last."""
    reduced = AnsatzEquations(flow)
    for z in minima(reduced.descent, starts(reduced.width)):
        root = reduced.symmetric_root(z)
        yield reduced.state(z if root is None else root)
    yield np.zeros(flow.layout.size)


def planar_states(flow: Flow) -> list[Array]:
    """The minima among all networks in the plane, the lowest first."""
    reduced, rng = AnsatzEquations(flow), np.random.default_rng(1)
    free = flow.moving(reduced.state(aligned(reduced.width, 1.0)))
    embedding = np.eye(len(free))[:, free]

    def descent(y: Array) -> tuple[float, Array]:
        rates = flow(embedding @ y)[free]
        return (flow.objective(embedding @ y) if np.isfinite(rates).all() else np.inf), -rates

    origins = [x[free] + 0.05 * rng.standard_normal(free.sum()) for x in symmetric_states(flow)]
    for _ in range(min(STARTS_PER_UNIT * reduced.width, MOST_STARTS) // 2):
        origins.append(2 * rng.standard_normal(free.sum()) / np.sqrt(reduced.width))
    return [embedding @ y for y in minima(descent, origins)] + [np.zeros(flow.layout.size)]


def candidates(limit: Flow, flow: Flow, ansatz: str, retune: bool = True) -> list[Point]:
    """Fixed points of `flow` by rising objective, at least as far as the first that is stable.

    `limit` is the same flow with η → 0.
    """
    is_free = ansatz == "full"
    states = planar_states(limit) if is_free else symmetric_states(limit)
    points: list[Point] = []
    for index, x in enumerate(states):
        # Noise raises the objective, so a minimum that is higher even without it cannot win.
        stable = (p.flow.objective(p.x) for p in points if p.eigenvalues.is_stable)
        if min(stable, default=np.inf) <= limit.objective(x) + SAME:
            break
        if flow.is_noisy and index >= MOST_FOLLOWED and x.any():
            continue
        try:
            if flow.is_noisy:
                start = flow.from_noiseless(limit, limit.without_tiny_parts(x, FADED))
                points.append(_with_noise(flow, start, retune, 3 * is_free))
            else:
                points.append(_without_noise(flow, x, is_free))
        except ComputationError:
            # To pass over the lowest would be to return a worse one without a word.
            if index == 0:
                raise
    return sorted(points, key=lambda point: point.flow.objective(point.x))


def _without_noise(flow: Flow, x: Array, is_free: bool) -> Point:
    point = nearest(flow, x)
    if point and (point.eigenvalues.is_stable or not is_free):
        return point
    # A minimum in the plane can be unstable out of it, or have a dormant unit that would grow.
    return stable_from(flow, x, kicks=3 * is_free)


def _with_noise(flow: Flow, x: Array, retune: bool, kicks: int) -> Point:
    """The noise builds S up within a time 1/κ. After that, Newton's method is the shorter way."""
    flow = flow.facing(x) if retune else flow
    x = advanced(flow, x, 0, 1 / flow.field.sgd.kappa)
    point = nearest(flow, x, refreshes=4)
    if (
        point
        and (point.eigenvalues.is_stable or not point.x.any())
        and np.abs(point.x - x).max() < 0.1
    ):
        return point
    return stable_from(flow, x, retune, kicks)


def aligned_points(limit: Flow, flow: Flow) -> list[Point]:
    """The best fixed point with its units on the centres, stable or not."""
    reduced = AnsatzEquations(limit)
    shapes = (aligned(reduced.width, 1.0, sign) for sign in (1, -1))
    found = []
    for shape in shapes:
        # The two layers each get a size of their own.
        basis = np.stack([shape, shape])
        basis[0, reduced.width :] = basis[1, : reduced.width] = 0

        def descent(sizes: Array, basis: Array = basis) -> tuple[float, Array]:
            value, gradient = reduced.descent(sizes @ basis)
            return value, basis @ gradient

        found += [sizes @ basis for sizes in minima(descent, [np.full(2, 1.5)])]
    x = flow.from_noiseless(limit, reduced.state(min(found, key=lambda z: reduced.descent(z)[0])))
    if flow.is_noisy:
        x = advanced(flow, x, 0, 1 / flow.field.sgd.kappa)
    point = nearest(flow, x)
    return [point] if point else []
