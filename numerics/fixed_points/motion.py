"""Following a flow in time, and out of a point at which its linear terms vanish."""

import itertools
import warnings

import numpy as np

from numerics.checks import Array
from numerics.errors import ComputationError, DivergenceError
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.stability import SLOW, slow_coordinates
from numerics.ode.solver import solve
from numerics.results.stops import BLOW_UP

FADED = 1e-3  # a unit this small is taken to be on its way to zero
MOST_STEPS = 2000  # of the solver, in one call
PUSHES, DIRECTIONS = (0.01, 0.05, 0.25), 4  # the sizes of probes, and their number each way
RELAXING_STEPS = 25
LONGEST_ESCAPE = 1e12  # in this time, rounding alone moves the state by about 1e-4


def advanced(flow: Flow, x: Array, start: float, end: float, is_rough: bool = False) -> Array:
    """The state at the time `end`, roughly."""
    moving, steps = flow.moving(x), itertools.count()

    def whole(part: Array) -> Array:
        full = x.copy()
        full[moving] = part
        return full

    def rates(part: Array) -> Array:
        return flow(whole(part))[moving]

    def jacobian(state: Array) -> Array:
        steps = (1e-5 if flow.field.joint else 1e-7) * moving
        return np.nan_to_num(flow.field.jacobian(state, steps, order=1, rates=flow))

    def count(_: float) -> None:
        if next(steps) > MOST_STEPS:
            raise ComputationError(f"they take more than {MOST_STEPS} steps")

    if not moving.any():
        return x
    rtol = 1e-4 if is_rough or flow.field.joint else 1e-6
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # LSODA's; see below
        reached, stop = solve(
            lambda _, part: rates(part),
            x[moving],
            (start, end),
            np.array([end]),
            "LSODA" if end < 1e8 else "BDF",  # LSODA starts with explicit steps, too long by then
            on_step=count,
            size=lambda part: np.abs(part).max() / (BLOW_UP * max(1.0, np.abs(x).max())),
            jac=lambda _, part: jacobian(whole(part))[np.ix_(moving, moving)],
            rtol=rtol,
            # S is a square, so it needs a finer floor than the weights.
            atol=rtol * flow.layout.factors(np.full(flow.layout.width, 0.01))[moving],
        )
    if stop is None:
        return whole(reached[-1])
    if stop.reason == "interrupted":
        raise KeyboardInterrupt
    if stop.reason == "diverged":
        message = f"the weights diverge at ηt = {stop.time:.3g}, so there is no fixed point ahead"
        raise DivergenceError(
            f"{message}; try a smaller eta", time=stop.time / flow.field.unit_of_time
        )
    raise ComputationError(
        f"the dynamics could not be followed past ηt = {stop.time:.3g}: {stop.reason}; "
        + likely_cause(flow, x)
    )


def likely_cause(flow: Flow, x: Array) -> str:
    if flow.decay == 0 and flow.descends:
        return "without weight decay the weights may grow for ever; try a positive kappa"
    if "v" not in flow.moving_blocks and flow.norms(x).min() < FADED:
        return (
            "a unit with a frozen v is held at w = 0, where its gradient jumps; try a positive eta"
        )
    return "they may cycle, or drift along a direction that is nearly flat"


def way_down(flow: Flow, root: Array) -> Array | None:
    """A state near a root from which the flow does not return, though no eigenvalue shows that.

    The root is pushed along its slow directions, and the others relax. A push that the remaining
    rates undo is not tried at a larger size, which might cross a barrier.
    """
    x, is_free = slow_coordinates(flow, root)
    left, sizes, right = np.linalg.svd(flow.jacobian(x)[np.ix_(is_free, is_free)])
    if not (is_slow := sizes < SLOW).any():
        return None
    relax = left[:, ~is_slow] / sizes[~is_slow] @ right[~is_slow]
    # The rates that remain lie in the left null space. This takes them to the slow directions.
    to_slow = left[:, is_slow] @ np.linalg.pinv(right[is_slow] @ left[:, is_slow])
    directions = np.random.default_rng(0).standard_normal((DIRECTIONS, is_slow.sum()))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions = np.unique(np.vstack([directions, -directions]), axis=0)
    noise = 10 * max(flow.precision.residual, flow.residual(root))
    for push in PUSHES:
        probes = np.tile(x, (len(directions), 1))
        probes[:, is_free] += push * directions @ right[is_slow]
        for _ in range(RELAXING_STEPS):
            rates = np.nan_to_num(flow(probes)[:, is_free])
            outward, steps = np.vecdot(rates @ to_slow, directions), rates @ relax
            if (np.abs(steps).max(axis=1) < np.abs(outward) / 10 + noise).all():
                break
            probes[:, is_free] -= np.clip(steps, -push, push)
        probe, speed = probes[outward.argmax()], outward.max()
        if speed > noise and _leaves(flow, root, probe, min(20 * push / speed, LONGEST_ESCAPE)):
            return probe
        if not len(directions := directions[outward > -noise]):
            break
    return None


def _leaves(flow: Flow, root: Array, probe: Array, time: float) -> bool:
    """Whether the objective falls below the root's; or without one, the loss moves far from it."""
    level = flow.objective(root)
    rise, least = flow.objective(probe) - level, flow.precision.copy / 1e4 * (1 + abs(level))
    if flow.descends and not flow.is_noisy and rise < -least:
        return True
    try:
        change = flow.objective(advanced(flow, probe, 0, time, is_rough=True)) - level
    except ComputationError as error:
        return isinstance(error, DivergenceError)
    return (-change if flow.descends else abs(change)) > 10 * abs(rise) + 1e3 * least
