"""The vector field of the ODE: generated kernels on one workspace, and its Jacobian."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from numerics.checks import Array
from numerics.codegen import equations, loops, native
from numerics.codegen.steps import Step, allocate, in_turn, joined, move
from numerics.gaussian.averages import DRIFT, Plan, Report, Workspace, estimated, plan
from numerics.gaussian.joint import Joint
from numerics.gaussian.matrices import without_rounding
from numerics.measure.snapshots import can_fade
from numerics.ode.layout import Layout, State
from numerics.ode.modes import Modes
from numerics.problem.mixture import Mixture
from numerics.problem.rule import RATES, SGD
from theory import Activation
from theory.dynamics import symbols
from theory.dynamics.motion import Motion
from theory.dynamics.rule import Rule


@dataclass(frozen=True)
class VectorField:
    """The rates of change of a state, both as vectors of the `layout`.

    The numbers here are arguments of the kernels, so `replace` changes them without compiling.
    Each instance has a workspace of its own, and must stay in one thread. The kernels count a
    teacher's fields among the units, with no gradient, and drop their rates. The `sgd` is constant.
    """

    mixture: Mixture
    modes: Modes
    layout: Layout
    sgd: SGD
    averages: Plan
    squared_radii: Array  # each unit's |w|²/D at the start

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
        """For the start `like`. Without `noise` it has no η² term. `effort` goes to `plan`."""
        names = DRIFT + ("N",) * (noise and not sgd.gradient_flow)
        centred = not (like.b.size or mixture.means.any())
        parts = plan(g, mixture.model(sgd.loss), len(like.v), names, centred=centred, **effort)
        norms = np.sum(like.w**2, axis=0) + np.einsum("p,pkk->k", modes.share, like.S)
        return cls(mixture, modes, Layout(like), sgd, parts, norms)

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

    @property
    def rank(self) -> int:
        """The most directions in which the fields and any label noise can vary."""
        form = self.averages[0].model.target.form
        return self.layout.width + (len({*form.columns}) + form.is_noisy if form else 0)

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
        """The arrays of the averages."""
        return Workspace(
            self.averages, self.mixture.targets, self.layout.width, self.mixture.shared
        )

    @functools.cached_property
    def rates_of_rule(self) -> Array:
        """η, η_v and κ as the kernels read them. A schedule writes here."""
        return self.sgd.values(np.zeros(1))[0]

    @functools.cached_property
    def _arrays(self) -> dict[str, Any]:
        """The arrays of the equations of motion, under their names in the formulas."""
        modes, more, averages = self.modes, self.modes.teacher.shape[1], self.space.arrays
        given = {"P": self.mixture.priors, "mu": modes.centres, "p": modes.share}
        given |= {"rho": modes.rho, "noise_rho": modes.noise_rho}
        given["squared_radius"] = np.append(self.squared_radii, np.ones(more))
        arrays: dict[str, Any] = {name: np.ascontiguousarray(part) for name, part in given.items()}
        arrays |= zip(RATES, self.rates_of_rule[:, None], strict=True)
        arrays |= {"n_batch": self.sgd.batch, "mean": averages["mean"], "cov": averages["cov"]}
        for name, like in {"a": "mean", "u": "mean", "B": "cov", "N": "cov"}.items():
            arrays[name] = np.zeros(arrays[like].shape) if more else averages[name]
        shapes = {name: block.shape for name, block in self._places._asdict().items()}
        arrays["state"] = allocate(arrays, shapes)
        arrays["dstate"] = allocate(arrays, {f"d{name}": shape for name, shape in shapes.items()})
        return arrays

    @functools.cached_property
    def _places(self) -> State:
        return self.layout.widened(self.modes.teacher.shape[1])

    @functools.cached_property
    def _flat_places(self) -> Array:
        return np.concatenate([block.ravel() for block in self._places])

    def _kernel(self, *names: str) -> native.Call:
        rule = Rule(symbols.batch) if self.sgd.batch > 1 else Rule()
        motion = Motion(replace(self.averages[0].model, rule=rule), self.mixture.shared)
        code = equations.kernel_source(equations.state_formulas, motion, names)
        return loops.bound(code, self._arrays)

    @functools.cached_property
    def _load(self) -> Callable[[Array], None]:
        """Puts a state in the arrays, with its order parameters and the law of its fields."""
        arrays, size, own = self._arrays, self.layout.size, slice(self.layout.width)
        source = np.append(np.zeros(size + 1), self.modes.teacher)
        kernel = in_turn(
            move(source, arrays["state"], self._flat_places),
            move(source, self.space.arrays["v"], self.layout.places.v),
            self._kernel("M", "Q_noise", "Q", "mean", "cov"),
        )
        noise = arrays["Q_noise"][..., own, own]
        matrices = [noise] if noise.ndim == 2 else list(noise)

        def load(x: Array) -> None:
            source[:size] = x
            kernel()
            # A solver's trial step can leave the covariances.
            if any(dpotrf(matrix)[1] for matrix in matrices) and noise.any():
                change = without_rounding(noise) - noise
                arrays["Q"][..., own, own] += change
                arrays["cov"][..., own, own] += change

        return load

    @functools.cached_property
    def _steps(self) -> tuple[list[Step], list[Step]]:
        """All that follows `_load`, and the part of it that is linear in the state."""
        arrays, averages, width = self._arrays, self.space.arrays, self.layout.width
        steps, linear = list(self.space.steps), [self._kernel("dw", "dS", "dv", "db")]
        if self.mixture.teachers:
            for name in (*"aBNu", "B_teacher"):
                wide, own = arrays[name[0]], averages[name]
                index = np.indices(own.shape)
                index[-1] += width * (name == "B_teacher")
                steps.append(
                    move(own, wide, targets=np.ravel_multi_index(tuple(index), wide.shape))
                )
        steps += linear
        if self.sgd.spherical:
            steps.append(self._kernel("Lambda"))
            linear.append(self._kernel("dw on_sphere", "dS on_sphere"))
            steps.append(linear[-1])
        return joined(steps), [*linear]

    def __call__(self, x: Array) -> Array:
        return self._rates(x, self._steps[0])

    def with_last_averages(self, x: Array) -> Array:
        """The rates at `x` with the averages of the last call. They are linear in `x`."""
        return self._rates(x, self._steps[1])

    def _rates(self, x: Array, steps: list[Step]) -> Array:
        self._load(x)
        for step in steps:
            step()
        return self._arrays["dstate"][self._firsts]

    @functools.cached_property
    def _firsts(self) -> Array:
        """Where each coordinate first occurs among the blocks."""
        return np.unique(self._flat_places, return_index=True)[1][: self.layout.size]

    def order_parameters(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """M and Q for all fields, v and the biases. Q is (C, …) unless the covariance is shared."""
        self._load(x)
        places = self.layout.places
        return self._arrays["M"].copy(), self._arrays["Q"].copy(), x[places.v], x[places.b]

    def law(self, x: Array) -> tuple[Array, Array, Array]:
        """The means and the covariances of all fields, and v: what a `Workspace` takes."""
        self._load(x)
        return self._arrays["mean"], self._arrays["cov"], self.space.arrays["v"]

    def order_parameter_rates(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """The time derivatives of `order_parameters`."""
        change, arrays, places = self(x), self._arrays, self.layout.places
        arrays["dstate"][:] = np.append(change, 0).take(self._flat_places, mode="clip")
        self._kernel("dM", "dQ")()
        return arrays["dM"].copy(), arrays["dQ"].copy(), change[places.v], change[places.b]

    @functools.cached_property
    def _variant(self) -> Callable[[Plan], VectorField]:
        return functools.cache(
            lambda parts: self if parts == self.averages else replace(self, averages=parts)
        )

    def accuracy(self, x: Array) -> Report:
        """The method and the estimated error of each kind of integral at `x`."""

        def compute(parts: Plan) -> tuple[dict[str, Array], Workspace]:
            variant = self._variant(parts) if self.joint is None else replace(self, averages=parts)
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
