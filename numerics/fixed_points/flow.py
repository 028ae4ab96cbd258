"""The equations of motion as a vector field, in the time ηt, so that η → 0 has a limit."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import ComputationError, InputError
from numerics.fixed_points.roots import newton, slope
from numerics.integrals.matrices import square_root
from numerics.model.mixture import Mixture
from numerics.model.network import SGD, Network
from numerics.ode.averages import OFTEN, Averages, Effort, Sampled, plan
from numerics.ode.modes import Modes, State, reduce
from numerics.ode.system import System, pack, unpack
from theory import Activation

VANISHING = 1e-30  # stands in for η = 0, so that rates can be divided by η
LEAST_DECAY = 1e-6  # below it, κ no longer sets the longest time scale


class Precision(NamedTuple):
    """The residual that counts as zero, the step of differences, and what counts as flat."""

    residual: float
    step: float
    flat: float


EXACT = Precision(1e-11, 4e-6, 2e-8)
SAMPLED = Precision(1e-9, 1e-4, 1e-6)


@dataclass(frozen=True)
class Flow:
    """A function from a packed state to its rates, divided by η.

    Without noise, the weights outside the span of the centres are K more rows of w for each group
    of modes, and S is zero: S would have a low rank, and so lie on the edge of its domain.

    A unit whose weights are all zero is *dormant*. Its coordinates are held still, as are those of
    a frozen second layer and of an outer row that is zero.
    """

    system: System
    loss: Averages
    g: Activation
    like: State
    inner: int  # the rows of w that the centres drive

    @classmethod
    def of(
        cls, mixture: Mixture, network: Network, sgd: SGD, least_kappa: float | None = None
    ) -> tuple[Flow, Array]:
        """The flow and the network's state. It stays accurate if κ is lowered to `least_kappa`."""
        if sgd.eta == 0 and sgd.eta_v:
            raise InputError(
                "eta = 0 means the limit of small rates in both layers, so eta_v must be left out, "
                f"or be 0 to freeze the second layer, not {sgd.eta_v:g}"
            )
        kappa = sgd.kappa if least_kappa is None else least_kappa
        modes, state = reduce(mixture, network, horizon=30 / max(kappa, LEAST_DECAY))
        g, width, inner = network.activation, network.width, len(state.w)
        if sgd.eta == 0:
            modes, state = _with_outer_rows(modes, state)
        rule = replace(sgd, eta=sgd.eta or VANISHING)
        system = System.of(mixture, modes, g, width, rule, noise=sgd.eta > 0)
        (loss,) = plan(g, system.motion.model, mixture.targets, width, ("loss",), OFTEN)
        return cls(system, loss, g, state, inner), pack(state)

    def tuned(self, x: Array, effort: Effort = OFTEN) -> Flow:
        """The same flow, with any Sobol rule fitted to `x` and then held fixed."""
        parts = (
            replace(p, effort=effort) if isinstance(p, Sampled) else p for p in self.system.parts
        )
        system = replace(self.system, parts=tuple(parts)).tuned(state := self.state(x))
        return replace(self, system=system, loss=self.loss.tuned(system.fields(state)))

    @property
    def is_noisy(self) -> bool:
        return any("N" in part.names for part in self.system.parts)

    @property
    def is_sampled(self) -> bool:
        return self.system.is_sampled

    @property
    def precision(self) -> Precision:
        return SAMPLED if self.is_sampled else EXACT

    @property
    def trains_v(self) -> bool:
        return self.system.sgd.second_layer_rate > 0

    @functools.cached_property
    def can_sleep(self) -> bool:
        """Whether a unit of zero weights stays so, and leaves the others alone."""
        return self.trains_v and abs(float(activations.function(self.g, 0)(0.0))) < 1e-15

    def state(self, x: Array) -> State:
        return unpack(x, self.like)

    def __call__(self, x: Array) -> Array:
        """The rates. They are NaN where the averages cannot be computed."""
        try:
            with np.errstate(all="ignore"):
                return pack(self.system.rates(self.state(x))) / self.system.sgd.eta
        except (ComputationError, np.linalg.LinAlgError):
            return np.full(len(x), np.nan)

    def residual(self, x: Array) -> float:
        return float(np.abs(self(x)).max())

    def scores(self, x: Array) -> Array:
        """The test loss, and the squared norm of all that decays. No symmetry changes them."""
        state = self.state(x)
        loss = self.system.priors @ self.loss(self.system.fields(state))["loss"]
        return np.array([loss, (self.sizes(x) ** 2).sum()])

    def objective(self, x: Array) -> float:
        """What SGD descends as η → 0."""
        return float(self.scores(x) @ [1, self.system.sgd.kappa / 2])

    def norms(self, x: Array, first_row: int = 0) -> Array:
        """|wₖ|/√D, without the rows of w before `first_row`."""
        w, S, _, _ = self.state(x)
        return np.sqrt(
            (w[first_row:] ** 2).sum(axis=0) + np.abs(self.system.modes.share @ S.diagonal(0, 1, 2))
        )

    def sizes(self, x: Array) -> Array:
        """The norm of each unit, over all of its parameters that are trained."""
        _, _, v, b = self.state(x)
        squares = self.norms(x) ** 2 + self.trains_v * (v.reshape(len(v), -1) ** 2).sum(axis=1)
        return np.sqrt(squares + (b**2 if len(b) else 0))

    def spread(self, per_unit: Any) -> Array:
        """For each coordinate, the factor by which it grows if each unit is scaled by its own."""
        w, S, v, b = (np.ones(part.shape) for part in self.like)
        pairs = np.outer(per_unit, per_unit)
        return pack(State(w * per_unit, S * pairs, (v.T * per_unit).T, b * per_unit[: len(b)]))

    def dormant(self, x: Array) -> Any:
        return (self.sizes(x) == 0) & self.can_sleep

    def outer(self, x: Array) -> Array:
        """The outer rows of w as a view of `x`: group × row × unit. With noise there are none."""
        return self.state(x).w[self.inner :].reshape(len(self.like.S), -1, len(self.like.v))

    def moving(self, x: Array) -> Any:
        """Which coordinates are not held still."""
        flags = True, self.is_noisy, self.trains_v, True
        parts = (np.full(part.shape, flag) for part, flag in zip(self.like, flags, strict=True))
        moving: Any = pack(State(*parts)) * self.spread(~self.dormant(x)) > 0
        self.outer(moving)[~self.outer(x).any(axis=2)] = False
        return moving

    def snapped(self, x: Array, threshold: float) -> Array:
        """`x` without the units and the outer directions that are smaller than `threshold`."""
        x = x * self.spread((self.sizes(x) > threshold) | (not self.can_sleep))
        for rows in self.outer(x):
            rows[np.linalg.norm(rows, axis=1) <= threshold] = 0
            _, lengths, directions = np.linalg.svd(rows, full_matrices=False)
            if np.count_nonzero(lengths > threshold) < np.count_nonzero(rows.any(axis=1)):
                rows[:] = (lengths * (lengths > threshold))[:, None] * directions * rows.any(axis=0)
        return x

    def opened(self, x: Array) -> Array:
        """`x` with one more outer row in each group set in motion, by too little to matter."""
        x, awake = x.copy(), ~self.dormant(x)
        for rows in self.outer(x):
            rows[np.flatnonzero(~rows.any(axis=1))[:1]] = 1e-100 * awake
        return x

    def adopted(self, other: Flow, x: Array) -> Array:
        """A state of `other`, the same flow without noise, as a state of this one."""
        if other.is_noisy or not self.is_noisy:
            return x
        state, rows = other.state(x), other.outer(x)
        S = rows.mT @ rows / self.system.modes.share[:, None, None]
        return pack(state._replace(w=state.w[: self.inner], S=S))

    def jacobian(self, x: Array) -> Array:
        """The derivative of the rates, with zeros for the coordinates that are held still."""
        value, moving, step = self(x), self.moving(x), self.precision.step
        state, groups = self.state(x), len(self.like.S)
        lengths = self.state(step * self.spread(np.clip(self.sizes(x), 0.01, 1)))
        reach = 10 * step * np.maximum(np.abs(state.S).max(axis=(1, 2), keepdims=True), 1e-4)
        steps = np.diag(pack(lengths._replace(S=np.broadcast_to(reach, state.S.shape))))
        # A step in S[k, l] takes S[k, k] and S[l, l] along, or it could leave the covariances.
        places = self.state(np.arange(len(x), dtype=float)).S.astype(int)
        diagonal = places.diagonal(0, 1, 2)
        for own in (diagonal[:, :, None], diagonal[:, None, :]):
            steps[places, own] = reach.reshape(groups, 1, 1)
        steps = steps[moving]
        changes = np.reshape([slope(self, x, value, row) for row in steps], (-1, len(x)))
        matrix = np.zeros((len(x), len(x)))
        matrix[np.ix_(moving, moving)] = np.linalg.solve(steps[:, moving], changes[:, moving]).T
        return matrix

    def root(self, x: Array, matrix: Array | None = None, refreshes: int = 12) -> Array | None:
        """The fixed point that Newton's method reaches from `x`, if it reaches one."""
        limits = self.precision
        found = newton(self, self.jacobian, x, limits.residual, limits.flat, matrix, refreshes)
        return self.admissible(found)

    def admissible(self, x: Array | None) -> Array | None:
        """A root without its rounding dust, or None if its S is not a covariance."""
        if x is None or np.linalg.eigvalsh(self.state(x).S).min() < -1e3 * self.precision.residual:
            return None
        clean = self.snapped(x, 1e-7)
        return (
            clean
            if np.array_equal(clean, x) or self.residual(clean) < self.precision.residual
            else x
        )


def _with_outer_rows(modes: Modes, state: State) -> tuple[Modes, State]:
    """The same weights, with a square root of each S as rows of w that no centre drives."""
    rows = square_root(modes.share[:, None, None] * state.S).reshape(-1, len(state.v))
    centres = np.pad(modes.centres, [(0, 0), (0, len(rows))])
    rho = np.concatenate([modes.rho, modes.noise_rho.repeat(len(state.v), axis=0)])
    wider = state._replace(w=np.vstack([state.w, rows]), S=0 * state.S)
    return modes._replace(centres=centres, rho=rho), wider
