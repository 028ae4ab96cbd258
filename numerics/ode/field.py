"""The vector field of the ODE: generated kernels on one workspace, and its Jacobian."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from numerics.checks import Array
from numerics.codegen import equations, loops
from numerics.gaussian.averages import DRIFT, Plan, Report, Workspace, estimated, plan
from numerics.gaussian.joint import Joint
from numerics.gaussian.matrices import without_rounding
from numerics.gaussian.tabulated import Step
from numerics.measure.snapshots import can_fade
from numerics.ode.layout import Layout, State
from numerics.ode.modes import Modes
from numerics.problem.mixture import Mixture
from numerics.problem.rule import SGD
from theory import Activation
from theory.dynamics.motion import Motion


@dataclass(frozen=True)
class VectorField:
    """The rates of change of a state, both as vectors of the `layout`.

    The numbers here are arguments of the kernels, so `replace` changes them without compiling.
    Each instance has a workspace of its own, and must stay in one thread.
    """

    mixture: Mixture
    modes: Modes
    layout: Layout
    sgd: SGD
    averages: Plan

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        modes: Modes,
        like: State,
        g: Activation,
        sgd: SGD,
        *,
        noise: bool = True,
        **effort: Any,
    ) -> VectorField:
        """Without `noise` the η² term is left out. The `effort` goes to `averages.plan`."""
        parts = plan(g, mixture.model(sgd.loss), len(like.v), DRIFT + ("N",) * noise, **effort)
        return cls(mixture, modes, Layout(like), sgd, parts)

    @property
    def g(self) -> Activation:
        """The activation."""
        return self.averages[0].g

    @property
    def has_noise(self) -> bool:
        """Whether the η² term is included."""
        return "N" in self.averages[-1].names

    @property
    def joint(self) -> Joint | None:
        """The part of the averages that is integrated over all fields at once, if any."""
        return next((part for part in self.averages if isinstance(part, Joint)), None)

    @functools.cached_property
    def units_can_fade(self) -> bool:
        """See `can_fade`."""
        return can_fade(self.g, self.sgd)

    def with_joint(self, **changes: Any) -> VectorField:
        """The same field with other settings of its joint integral."""
        parts = (replace(p, **changes) if isinstance(p, Joint) else p for p in self.averages)
        return replace(self, averages=tuple(parts))

    def facing(self, x: Array) -> VectorField:
        """The same field with any Sobol rule fitted to `x`, and continuous as the state moves."""
        if self.joint is None:
            return self
        self.order_parameters(x)
        return replace(self, averages=(*self.averages[:-1], self.joint.facing(self.space.arrays)))

    def rough(self) -> VectorField:
        """The same field with the smallest of Sobol rules."""
        return self.with_joint(count=32 if self.joint.lines else 1024) if self.joint else self

    def drift(self) -> VectorField:
        """A cheap version without the η² term, whose Jacobian is good enough for a stiff solver."""
        return replace(self, averages=(replace(self.averages[0], names=DRIFT),)).rough()

    @functools.cached_property
    def space(self) -> Workspace:
        """All arrays, under their names in the formulas. The kernels are bound to them."""
        modes, sgd, places = self.modes, self.sgd, self.layout.places
        given = {"P": self.mixture.priors, "mu": modes.centres, "p": modes.share}
        given |= {"rho": modes.rho, "noise_rho": modes.noise_rho}
        arrays: dict[str, Any] = {name: np.ascontiguousarray(part) for name, part in given.items()}
        arrays |= {"eta": sgd.eta, "eta_v": sgd.second_layer_rate, "kappa": sgd.kappa}
        # The kernels always have biases. Without any, those stay zero and their rates are dropped.
        blocks = places._replace(b=np.empty(self.layout.width))
        ends = np.cumsum([block.size for block in blocks])
        for prefix in ("", "d"):
            whole = arrays[f"{prefix}state"] = np.zeros(ends[-1])
            for (name, block), end in zip(blocks._asdict().items(), ends, strict=True):
                arrays[prefix + name] = whole[end - block.size : end].reshape(block.shape)
        targets, shared = self.mixture.targets, self.mixture.shared
        return Workspace(self.averages, targets, self.layout.width, shared, **arrays)

    def _kernel(self, *names: str) -> Step:
        motion = Motion(self.averages[0].model, self.mixture.shared)
        code = equations.kernel_source(equations.state_formulas, motion, names)
        return loops.bound(code, self.space.arrays)

    @functools.cached_property
    def _load(self) -> Callable[[Array], None]:
        """Puts a state in the workspace, with its order parameters and the law of its fields."""
        arrays, kernel = self.space.arrays, self._kernel("M", "Q_noise", "Q", "mean", "cov")
        places = self.layout.flat_places
        state, noise = arrays["state"][: len(places)], arrays["Q_noise"]
        matrices = [*noise.reshape(-1, *noise.shape[-2:])]

        def load(x: Array) -> None:
            x.take(places, None, state, "clip")
            kernel()
            # A solver's trial step can leave the covariances.
            if any(dpotrf(matrix)[1] for matrix in matrices) and noise.any():
                change = without_rounding(noise) - noise
                arrays["Q"] += change
                arrays["cov"] += change

        return load

    @functools.cached_property
    def _rates(self) -> Callable[[], Array]:
        """The rates for the state and the averages that the workspace holds."""
        kernel, rates = self._kernel("dw", "dS", "dv", "db"), self.space.arrays["dstate"]
        first = np.unique(self.layout.flat_places, return_index=True)[1]

        def run() -> Array:
            kernel()
            return rates[first]

        return run

    def __call__(self, x: Array) -> Array:
        self._load(x)
        for step in self.space.steps:
            step()
        return self._rates()

    def with_last_averages(self, x: Array) -> Array:
        """The rates at `x` with the averages of the last call. They are linear in `x`."""
        self._load(x)
        return self._rates()

    def order_parameters(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """M, Q, v and the biases. Q is (C, K, K) if each cluster has a covariance of its own."""
        self._load(x)
        M, Q, v, b = (self.space.arrays[name].copy() for name in "MQvb")
        return M, Q, v, b[: self.layout.places.b.size]

    def order_parameter_rates(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """The time derivatives of `order_parameters`."""
        change = self.layout.state(self(x))
        self._kernel("dM", "dQ")()
        return self.space.arrays["dM"].copy(), self.space.arrays["dQ"].copy(), change.v, change.b

    def accuracy(self, x: Array) -> Report:
        """The method and the estimated error of each kind of integral at `x`."""

        def compute(parts: Plan) -> tuple[dict[str, Array], Workspace]:
            is_same = all(map(operator.is_, parts, self.averages))
            variant = self if is_same else replace(self, averages=parts)
            variant(x)
            return {}, variant.space

        with np.errstate(all="ignore"):
            return estimated(compute, self.averages, rules=2).integrals

    def jacobian(
        self,
        x: Array,
        steps: Array,
        *,
        order: int = 2,
        rates: Callable[[Array], Array] | None = None,
    ) -> Array:
        """∂rates/∂x by `slope`, with a step for each coordinate; zeros where that is zero.

        `rates` may be this field in other variables, with more coordinates after the usual ones.
        """
        rates = rates or self
        value, moves, S = rates(x), np.diag(steps), self.layout.places.S
        # A step in S[k, l] takes S[k, k] and S[l, l] along, or it could leave the covariances.
        groups, k, l = np.nonzero(np.triu(steps[S], 1))
        pairs, variances = S[groups, k, l], (S[groups, k, k], S[groups, l, l])
        for own in variances:
            moves[pairs, own] = steps[pairs]
        matrix = np.zeros((len(x), len(x)))
        for i in np.flatnonzero(steps):
            matrix[:, i] = slope(rates, x, value, moves[i], order) / steps[i]
        matrix[:, pairs] -= matrix[:, variances[0]] + matrix[:, variances[1]]
        return matrix * (steps != 0)[:, None]


def slope(
    f: Callable[[Array], Array], x: Array, value: Array, step: Array, order: int = 2
) -> Array:
    """The change of `f` along `step`, to first or second order. `value` is f(x).

    The differences are one-sided. That keeps the order where two ReLUs are parallel, and the
    drift has a term angle × |angle|; and it never leaves the domain at a boundary.
    """
    change = f(x + step) - value
    return change if order == 1 else 2 * change - (f(x + 2 * step) - value) / 2
