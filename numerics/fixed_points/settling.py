"""Following the dynamics until they rest, and then solving for the fixed point exactly."""

import functools
from dataclasses import dataclass

import numpy as np

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.fixed_points.flow import LEAST_DECAY, Flow
from numerics.fixed_points.motion import FADED, LONGEST_ESCAPE, advanced, likely_cause, way_down
from numerics.fixed_points.stability import Eigenvalues, eigenvalues_at, growth_of_dormant
from numerics.progress import Progress

PATIENCE = 1e4  # the longest time followed, in units of 1/(ηκ)
LONGEST = 1e7  # the same in units of 1/η, for a κ that is small or zero
NEAR = 0.1  # a root further than this from the trajectory is not where it ends
KICK = 0.03  # the size of a random push away from a saddle
KICKS = 3  # such pushes, before the saddle is accepted


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """A fixed point of a flow, with the Jacobian there or nearby. Unless it `is_probed`, slow
    directions are taken to be those of a symmetry."""

    flow: Flow
    x: Array
    eigenvalues: Eigenvalues
    matrix: Array
    is_probed: bool = True

    @classmethod
    def at(cls, flow: Flow, x: Array) -> "FixedPoint":
        matrix = flow.jacobian(x)
        return cls(flow, x, eigenvalues_at(flow, x, matrix), matrix)

    @functools.cached_property
    def way_down(self) -> Array | None:
        """A state nearby that the flow carries away, though no eigenvalue is positive."""
        is_in_doubt = self.is_probed and self.eigenvalues.is_stable and self.eigenvalues.is_slow
        return way_down(self.flow, self.x) if is_in_doubt else None

    @property
    def is_stable(self) -> bool:
        return self.eigenvalues.is_stable and self.way_down is None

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
    root = flow.root(point.x, point.matrix, refreshes=3)
    if root is not None and np.abs(root - point.x).max() < NEAR:
        return FixedPoint.at(flow, root)
    return _rest(flow, point.x, False, None, is_rough)


def _rest(flow: Flow, x: Array, refits: bool, progress: Progress, is_rough: bool) -> FixedPoint:
    decay = max(flow.decay, LEAST_DECAY)
    end = max(min(PATIENCE / decay, LONGEST), 3 * flow.creep)
    at_rest = min(1e-4 if flow.field.joint else 1e-5, 1e-2 * decay)
    now, saddle, attempts = 0.0, None, 0
    while now < end or (saddle and saddle.way_down is not None and now < LONGEST_ESCAPE):
        # A random rule that changed at every stage would keep moving the fixed point.
        if refits and now < 10 / decay and attempts == 0:
            flow = flow.fitted_at(x)
        until = max(10.0, 3 * now)
        try:
            x, now = advanced(flow, x, now, until, is_rough), until
        except ComputationError:
            if now < end:
                raise
            break  # at such times, rounding can stall the solver
        if progress:
            progress(min(1, np.log(now) / np.log(end)))
        clean = flow.without_tiny_parts(x, FADED)
        if now < flow.creep:
            continue
        if flow.residual(x) > at_rest or (saddle and np.abs(saddle.x - clean).max() < FADED):
            continue
        attempts += 1
        # Very near a bifurcation, a unit that is small may be meant to stay so.
        for guess in (clean,) if np.array_equal(clean, x) else (clean, x):
            root = flow.root(guess, refreshes=6)
            if root is not None and np.abs(root - guess).max() < NEAR:
                if (point := FixedPoint.at(flow, root)).is_stable:
                    return point
                saddle = point
    if saddle and np.abs(saddle.x - clean).max() < NEAR:
        return saddle
    raise ComputationError(
        f"the dynamics have not come to rest by ηt = {now:.2g}, where the residual is "
        f"{flow.residual(x):.1e}: {likely_cause(flow, x)}"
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
        if not point.is_stable:
            x = kicked(point.flow, point.x, rng) if point.way_down is None else point.way_down
            point = settle(point.flow, x, refits, is_rough=is_rough)
    return point
