"""The vector field of the ODE: its rates, their accuracy and their Jacobian."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.accuracy import Report
from numerics.checks import Array
from numerics.gaussian.averages import Plan, Use, Workspace, plan
from numerics.gaussian.estimates import estimated
from numerics.gaussian.joint import Joint
from numerics.measure.snapshots import Snapshot, can_fade
from numerics.ode.kernels import Kernels, tunable
from numerics.ode.layout import Layout, State
from numerics.ode.modes import Modes
from numerics.problem.mixture import Mixture
from numerics.problem.rule import Rule
from theory import Activation
from theory.dynamics.integrands import extra_fields
from theory.rules import words

ROUGH_LINES, ROUGH_POINTS = 32, 1024  # the smallest rules that still point the right way


@dataclass(eq=False)
class VectorField:
    """The rates of change of a state, both as vectors of the `layout`.

    The numbers here are arguments of the kernels, so `replace` changes them without compiling.
    Each instance has arrays of its own, and must stay in one thread. The `rule` is constant.
    """

    mixture: Mixture
    modes: Modes
    layout: Layout
    rule: Rule
    averages: Plan
    squared_radii: Array  # each unit's |w|²/D at the start

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        modes: Modes,
        like: State,
        g: Activation,
        rule: Rule,
        use: Use,
        *,
        noise: bool = True,
        **effort: Any,
    ) -> VectorField:
        """The field for states shaped as `like`, whose norms a rule may keep.

        Without `noise` it has no η² term. The `use` and the keywords in `effort` go to `plan`.
        """
        steps, width = rule.steps, len(like.v)
        names = (*steps.drift, *steps.noises) if noise and rule.has_noise else steps.drift
        centred = not (like.b.size or mixture.means.any() or mixture.teacher_bias.any())
        parts = plan(
            g, mixture.model(rule.loss, steps), width, names, use, centred=centred, **effort
        )
        norms = np.sum(like.w**2, axis=0) + np.einsum("p,pkk->k", modes.share, like.S)
        layout = Layout(like, [words.own(name) not in steps.per_unit for name in steps.numbers])
        return cls(mixture, modes, layout, rule, parts, norms[:width])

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
        model, form = self.averages[0].model, self.averages[0].model.target.form
        extras = extra_fields(model, self.layout.width).keys() - {"trace"}
        of_teacher = len({*form.columns}) + form.is_noisy if form else 0
        return (1 + len(extras)) * self.layout.width + of_teacher

    @functools.cached_property
    def units_can_fade(self) -> bool:
        """Whether a unit whose weights are all zero stays so, and leaves the others alone."""
        return can_fade(self.g, self.rule, has_biases=bool(self.layout.places.b.size))

    @functools.cached_property
    def unit_of_time(self) -> float:
        """That of the rule, which is too slow to ask at each evaluation."""
        return self.rule.unit_of_time

    def with_joint(self, **changes: Any) -> VectorField:
        """The same field with other settings of its joint integral."""
        parts = (replace(p, **changes) if isinstance(p, Joint) else p for p in self.averages)
        return replace(self, averages=tuple(parts))

    def fitted_at(self, x: Array) -> VectorField:
        """The same field with any Sobol rule fitted to `x`, and continuous as the state moves."""
        if self.joint is None:
            return self
        self.order_parameters(x)
        return replace(
            self, averages=(*self.averages[:-1], self.joint.fitted_at(self.space.arrays))
        )

    @property
    def is_compiled(self) -> bool:
        """Whether an evaluation never returns to Python, as with closed forms."""
        return self.kernels.is_compiled

    def rough(self) -> VectorField:
        """The same field with the smallest of Sobol rules."""
        return (
            self.with_joint(count=ROUGH_LINES if self.joint.lines else ROUGH_POINTS)
            if self.joint
            else self
        )

    def drift(self) -> VectorField:
        """A cheap version without the η² term, whose Jacobian is good enough for a stiff solver."""
        return replace(
            self, averages=(replace(self.averages[0], names=self.rule.steps.drift),)
        ).rough()

    def retuned(self, rule: Rule, modes: Modes) -> VectorField:
        """The same field with other constants and eigenvalues. It is quick to make, for it shares
        the arrays of this one."""
        other = replace(self, rule=rule, modes=modes)
        other.kernels, other.units_can_fade = self.kernels, self.units_can_fade
        return other

    @functools.cached_property
    def kernels(self) -> Kernels:
        """What evaluates it."""
        parts = self.mixture, self.modes, self.layout, self.rule, self.averages
        return Kernels(*parts, self.squared_radii)

    @functools.cached_property
    def values(self) -> Array:
        """The `tunable` numbers. A schedule may write to them."""
        return tunable(self.rule, self.mixture, self.modes)

    @property
    def priors(self) -> Array:
        """The part of the `values` that holds those."""
        first = len(self.rule.steps.scalars)
        return self.values[first : first + self.mixture.clusters]

    @property
    def _ready(self) -> Kernels:
        """The kernels, loaded with this field's `values`, since `retuned` fields share them."""
        self.kernels.values[:] = self.values
        return self.kernels

    @property
    def space(self) -> Workspace:
        """The arrays of the averages."""
        return self.kernels.space

    def __call__(self, x: Array) -> Array:
        """The rates of a state, or of each row of states."""
        return self._ready.rates(x) if x.ndim == 1 else self._ready.rates_of_rows(x)

    def with_last_averages(self, x: Array) -> Array:
        """The rates at `x` with the averages of the last call. Those of w are linear in it."""
        return self._ready.linear_rates(x)

    @functools.cached_property
    def _network_rows(self) -> Array:
        """The rows of the first layer and of any teacher."""
        teacher = self.layout.rows + np.arange(self.modes.teacher.shape[1])
        return np.append(np.arange(self.layout.width), teacher)

    def _of_network(self, per_row: Array, per_pair: Array) -> tuple[Array, Array]:
        """Copies without the rule's own vectors."""
        if self.layout.rows == self.layout.width:
            return per_row.copy(), per_pair.copy()
        rows = self._network_rows
        return per_row[..., rows], per_pair[..., rows[:, None], rows]

    def order_parameters(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """M and Q for the network's fields and a teacher's, v and the biases. Q is (C, …) unless
        the covariance is shared."""
        kernels, places = self._ready, self.layout.places
        kernels.load(x)
        return *self._of_network(kernels.M, kernels.Q), x[places.v], x[places.b]

    def snapshot(self, x: Array, logs: Array) -> Snapshot:
        """The state `x`, whose units are really smaller by the factors exp(`logs`)."""
        return Snapshot(*self.order_parameters(x), logs, logs, x[self.layout.places.own])

    def law(self, x: Array) -> tuple[Array, Array, Array]:
        """The means and the covariances of those fields, and v: what the test loss depends on."""
        self._ready.load(x)
        arrays = self.space.arrays
        return *self._of_network(arrays["mean"], arrays["cov"]), arrays["v"]

    def order_parameter_rates(self, x: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The time derivatives of `order_parameters`, and of the rule's own numbers."""
        change = self(x)
        _, _, v, b, own = self.layout.state(change)
        return *self._of_network(*self.kernels.order_parameter_rates(change)), v, b, own

    def slopes(self) -> Array:
        """B of each drive at the last evaluation, by the rows that move: (drives, C, K, rows)."""
        tables = [self.space.arrays[drive.slope] for drive in self.rule.steps.drives]
        return np.array(tables or [self.space.arrays["cov"][:, :0]])[..., : self.layout.rows]

    @functools.cached_property
    def _variants(self) -> dict[Plan, VectorField]:
        return {}

    def _variant(self, parts: Plan) -> VectorField:
        if parts != self.averages and parts not in self._variants:
            self._variants[parts] = replace(self, averages=parts)
        return self._variants.get(parts, self)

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
        """∂rates/∂x, with a step for each coordinate; zeros where that is zero.

        The differences, of first or second `order`, are one-sided. That keeps the order where two
        ReLUs are parallel, and the drift has a term angle × |angle|; and it never leaves the domain
        at a boundary. `rates` takes rows of states. It may be this field in other variables, with
        more coordinates after the usual ones.
        """
        is_held, steps = steps == 0, steps.copy()
        # A step in S[k, l] takes S[k, k] and S[l, l] along, or it could leave the covariances.
        pairs, first, second = self.layout.links[:, steps[self.layout.links[0]] != 0]
        for diagonal in (first, second):  # a vector that is frozen still has a covariance
            steps[diagonal] = np.where(is_held[diagonal], steps[pairs], steps[diagonal])
        moves, moved = np.diag(steps), steps.nonzero()[0]
        moves[pairs, first] = moves[pairs, second] = steps[pairs]
        moves = moves[moved]
        values = (rates or self)(np.concatenate([[x], x + moves, x + 2 * moves][: order + 1]))
        changes = values[1:] - values[0]
        if order == 2:
            changes = 2 * changes[: len(moved)] - changes[len(moved) :] / 2
        matrix = np.zeros((len(x), len(x)))
        matrix[:, moved] = changes.T / steps[moved]
        if len(pairs):
            matrix[:, pairs] -= matrix[:, first] + matrix[:, second]
        matrix[is_held] = matrix[:, is_held] = 0
        return matrix
