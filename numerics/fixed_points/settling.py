"""Following the dynamics until they rest, and then solving for the fixed point exactly."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from numerics.checks import Array
from numerics.errors import ComputationError, DivergenceError
from numerics.fixed_points.flow import LEAST_DECAY, Flow
from numerics.fixed_points.stability import Eigenvalues, eigenvalues_at, growth_of_dormant
from numerics.ode.solver import solve
from numerics.progress import Progress
from numerics.results.stops import BLOW_UP

PATIENCE = 1e4  # the longest time followed, in units of 1/(ηκ)
LONGEST = 1e7  # the same in units of 1/η, for a κ that is small or zero
NEAR = 0.1  # a root further than this from the trajectory is not where it ends
FADED = 1e-3  # a unit this small is taken to be on its way to zero
KICK = 0.03  # the size of a random push away from a saddle
KICKS = 3  # such pushes, before the saddle is accepted
MOST_STEPS = 2000  # of the solver, each time that the time triples


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """A fixed point of a flow."""

    flow: Flow
    x: Array
    eigenvalues: Eigenvalues

    @classmethod
    def at(cls, flow: Flow, x: Array) -> "FixedPoint":
        return cls(flow, x, eigenvalues_at(flow, x))

    @functools.cached_property
    def invariants(self) -> Array:
        return self.flow.invariants(self.x)

    @functools.cached_property
    def objective(self) -> float:
        return self.flow.objective(self.x, self.invariants)


def nearest(flow: Flow, x: Array, refreshes: int = 12) -> FixedPoint | None:
    """The fixed point that Newton's method reaches from `x`, whether or not it is stable."""
    root = flow.root(flow.without_tiny_parts(x, FADED), refreshes=refreshes)
    return None if root is None else FixedPoint.at(flow, root)


def settle(
    flow: Flow, x: Array, refits: bool = True, progress: Progress = None, is_rough: bool = False
) -> FixedPoint:
    """Where the dynamics from `x` end. That is unstable only if they never leave it.

    With `refits`, any random rule is fitted to the states on the way. `is_rough` follows the
    dynamics less exactly, which suits a search: it does not promise where a given start ends.
    """
    if not (is_rough or (refits and flow.field.joint)):
        return _rest(flow, x, False, progress, False)
    point = _rest(flow.rough(), x, refits, progress, is_rough)
    flow = flow.fitted_at(point.x) if refits else flow
    root = flow.root(point.x, point.flow.jacobian(point.x), refreshes=3)
    if root is not None and np.abs(root - point.x).max() < NEAR:
        return FixedPoint.at(flow, root)
    return _rest(flow, point.x, False, None, is_rough)


def _rest(flow: Flow, x: Array, refits: bool, progress: Progress, is_rough: bool) -> FixedPoint:
    decay = max(flow.decay, LEAST_DECAY)
    end = min(PATIENCE / decay, LONGEST)
    at_rest = min(1e-4 if flow.field.joint else 1e-5, 1e-2 * decay)
    now, saddle, attempts = 0.0, None, 0
    while now < end:
        # A random rule that changed at every stage would keep moving the fixed point.
        if refits and now < 10 / decay and attempts == 0:
            flow = flow.fitted_at(x)
        until = max(10.0, 3 * now)
        x, now = advanced(flow, x, now, until, is_rough), until
        if progress:
            progress(min(1, np.log(now) / np.log(end)))
        clean = flow.without_tiny_parts(x, FADED)
        if flow.residual(x) > at_rest or (saddle and np.abs(saddle.x - clean).max() < FADED):
            continue
        attempts += 1
        # Very near a bifurcation, a unit that is small may be meant to stay so.
        for guess in (clean,) if np.array_equal(clean, x) else (clean, x):
            root = flow.root(guess, refreshes=6)
            if root is not None and np.abs(root - guess).max() < NEAR:
                if (point := FixedPoint.at(flow, root)).eigenvalues.is_stable:
                    return point
                saddle = point
    if saddle and np.abs(saddle.x - clean).max() < NEAR:
        return saddle
    raise ComputationError(
        f"the dynamics have not come to rest by ηt = {now:.2g}, where the residual is "
        f"{flow.residual(x):.1e}: {_likely_cause(flow, x)}"
    )


def _likely_cause(flow: Flow, x: Array) -> str:
    if flow.decay == 0 and flow.descends:
        return "without weight decay the weights may grow for ever; try a positive kappa"
    if not flow.trains_v and flow.norms(x).min() < FADED:
        return (
            "a unit with a frozen v is held at w = 0, where its gradient jumps; try a positive eta"
        )
    return "they may cycle, or drift along a direction that is nearly flat"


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
        return flow.field.jacobian(state, steps, order=1, rates=flow)

    def count(_: float) -> None:
        if next(steps) > MOST_STEPS:
            raise ComputationError(f"they take more than {MOST_STEPS} steps")

    if not moving.any():
        return x
    rtol = 1e-4 if is_rough or flow.field.joint else 1e-6
    reached, stop = solve(
        lambda _, part: rates(part),
        x[moving],
        (start, end),
        np.array([end]),
        "LSODA",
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
        + _likely_cause(flow, x)
    )


def kicked(flow: Flow, x: Array, rng: np.random.Generator, size: float = KICK) -> Array:
    """`x`, moved a little so that no symmetry holds it and a dormant unit can grow."""
    w, S, v, b, own = flow.state(x)
    w, v, b = (part + size * rng.standard_normal(part.shape) for part in (w, v, b))
    S = S + flow.is_noisy * size**2 * np.eye(w.shape[1])
    moved = np.where(flow.is_trained, flow.layout.filled(w, S, v, b, own), x)
    for unit in np.flatnonzero(flow.dormant(x))[:1]:
        moved += 5 * size * growth_of_dormant(flow, x, unit)[1]
    return moved


def stable_from(
    flow: Flow, x: Array, refits: bool = True, kicks: int = KICKS, is_rough: bool = False
) -> FixedPoint:
    """`settle`, with a kick whenever the dynamics stay on a saddle. The last may be unstable."""
    rng = np.random.default_rng(0)
    point = settle(flow, x, refits, is_rough=is_rough)
    for _ in range(kicks):
        if not point.eigenvalues.is_stable:
            x = kicked(point.flow, point.x, rng)
            point = settle(point.flow, x, refits, is_rough=is_rough)
    return point
