"""The vector field as fixed points need it: in the time ηt, so that η → 0 has a limit, and with the
coordinates that cannot move held still."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import equations
from numerics.errors import ComputationError
from numerics.gaussian import plane
from numerics.gaussian.averages import ROOTS, Workspace, plan
from numerics.gaussian.joint import Joint
from numerics.gaussian.matrices import correlation, square_root
from numerics.gaussian.methods import QUADRATURE
from numerics.gaussian.tabulated import Tabulated
from numerics.limits import require_within
from numerics.ode.field import VectorField
from numerics.ode.layout import Layout, State
from numerics.ode.modes import Modes, reduce
from numerics.problem.covariance import span
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from numerics.solvers.roots import newton
from theory.dynamics.integrands import has_kinks

MOST_AXES = 5  # of a product rule
MILD_TEACHER = 2.5  # the standard deviation of its fields
VANISHING = 1e-30  # stands in for η = 0, so that rates can be divided by η
LEAST_DECAY = 1e-6  # below it, κ no longer sets the longest time scale
ON_A_KINK = 1e-7  # the error of the rates where a ReLU has found the teacher's, by `normal.JITTER`
OFF_A_KINK = 1e-3  # an angle from there that balances rounding, 1e-16/angle³, and bias, angle²


class Precision(NamedTuple):
    """How small things must be to count as zero, and the `step` of differences."""

    residual: float
    step: float
    flat: float  # a growth rate
    descent: float  # the gradient at which Newton's method takes over
    copy: float  # the gap in the invariants of two fixed points


EXACT = Precision(residual=1e-11, step=4e-6, flat=2e-8, descent=1e-7, copy=1e-8)
ROUGH = Precision(residual=1e-9, step=1e-4, flat=1e-6, descent=1e-4, copy=1e-3)


@dataclass(eq=False)
class Flow:
    """A function from a state vector to its rates, divided by η.

    The first `inner` rows of w lie in the span of the centres and any teacher. As η → 0 no noise
    feeds S, so it would end on the edge of the covariances, where Newton's method fails. The
    weights outside that span are then K further rows of w for each group of modes: *outer rows*.

    A unit whose weights are all zero is *dormant*. Its coordinates are held still, as are those of
    any block that is frozen, which stays as in the `network`, and of an outer row that is zero.

    A *random rule* is the Sobol quadrature of averages that have no exact rule.
    """

    field: VectorField
    inner: int
    network: Network

    @classmethod
    def of(
        cls, mixture: Mixture, network: Network, rule: Rule, least_kappa: float | None = None
    ) -> tuple[Flow, Array]:
        """The flow and the network's state. It stays accurate if κ is lowered to `least_kappa`."""
        cls.require_suitable(network, rule)
        mixture.tasks.require_constant("a fixed point")
        kappa = rule.decay if least_kappa is None else least_kappa
        horizon = max(30 / max(kappa, LEAST_DECAY), _creep(mixture.spectrum.eigenvalues, kappa))
        modes, state = reduce(mixture, network, rule, horizon)
        inner, noise = len(state.w), rule.unit_of_time > 0 and rule.has_noise
        if not noise:
            modes, state = _with_outer_rows(modes, state)
        rule = rule if rule.unit_of_time else rule.tuned(eta=VANISHING)
        parts = mixture, modes, state, network.activation, rule, ROOTS
        field = VectorField.of(*parts, noise=noise)
        rank = field.rank if noise else min(field.rank, inner + 1)
        if rank <= MOST_AXES and not has_kinks(field.g, field.averages[0].model):
            if _has_slow_tables(field):
                field = VectorField.of(*parts, noise=noise, tables=False)
            field = field.with_joint(tries_product=True)
        require_within(
            "unknowns of a fixed point", field.layout.size, "the size of the ODE's state"
        )
        return cls(field, inner, network), field.layout.filled(*state)

    @staticmethod
    def require_suitable(network: Network, rule: Rule) -> None:
        """Refuse a learning rule whose fixed points are not defined."""
        rule.require_constant("a fixed point")
        rule.require_fit([network])
        rule.require_limit_of_small_rates()

    def retuned(self, rule: Rule, modes: Modes) -> Flow:
        """The same flow with other constants and eigenvalues. It shares this one's arrays."""
        other = replace(self, field=self.field.retuned(rule, modes))
        trains_the_same = rule.moving == self.moving_blocks
        for name in (*_SHARED, *_IF_TRAINED_ALIKE) if trains_the_same else _SHARED:
            setattr(other, name, getattr(self, name))
        return other

    def fitted_at(self, x: Array) -> Flow:
        """The same flow, with any random rule fitted to `x` and then held fixed."""
        return replace(self, field=self.field.fitted_at(x)) if self.may_be_random else self

    @property
    def may_be_random(self) -> bool:
        return self.field.joint is not None and not self.field.joint.tries_product

    def _variant(self, name: str, make: Callable[[VectorField], VectorField]) -> Flow:
        if name not in self._variants:
            self._variants[name] = replace(self, field=make(self.field))
        return self._variants[name].retuned(self.field.rule, self.field.modes)

    @functools.cached_property
    def _variants(self) -> dict[str, Flow]:
        return {}

    def rough(self) -> Flow:
        """A cheaper flow, with a small random rule and coarse normal CDFs, to approach a root."""

        def make(field: VectorField) -> VectorField:
            first, *others = _roughened(field).averages
            if isinstance(first, Tabulated) and "N" in first.names:
                first = replace(first, level=1)
            return replace(field, averages=(first, *others))

        return self._variant("rough", make)

    def for_descent(self, x: Array) -> Flow:
        """A cheaper flow for states like `x`. Its rates may jump slightly."""
        if not self.may_be_random:
            return self.rough() if self.field.joint else self
        field = self.field.fitted_at(x).rough().with_joint(plane_tolerance=plane.ROUGH)
        return replace(self, field=field)

    def others(self, is_random: bool) -> list[Flow]:
        """With other nodes, to see its error. One random rule may be near another by chance."""

        def varied(number: int, field: VectorField) -> VectorField:
            return replace(field, averages=tuple(p.varied(number) for p in field.averages))

        numbers = (1, 2, 3) if is_random else (1,)
        return [self._variant(str(n), functools.partial(varied, n)) for n in numbers]

    def with_whole_B(self) -> Flow:
        """The same flow, whose B holds also along directions in which the fields do not vary."""
        if self.field.joint is None:
            return self
        return self._variant("whole B", lambda field: field.with_joint(whole_B=True))

    @property
    def layout(self) -> Layout:
        return self.field.layout

    @property
    def is_noisy(self) -> bool:
        return self.field.has_noise

    @functools.cached_property
    def precision(self) -> Precision:
        """Rough if roots will need a random rule, or an adaptive one for the kinks of a loss."""
        joint = self.field.joint
        is_noiseless = not self.is_noisy and self.field.mixture.noiseless is self.field.mixture
        is_noiseless &= not self.field.mixture.teacher_hidden.size
        is_flat = self.field.rank <= 2 or (self.inner <= 2 and is_noiseless)
        if joint is None or joint.tries_product:
            return EXACT._replace(descent=1e-6) if joint else EXACT
        return EXACT._replace(descent=1e-4) if is_flat and not joint.model.loss.kinks else ROUGH

    @functools.cached_property
    def moving_blocks(self) -> frozenset[str]:
        return self.field.rule.moving

    @functools.cached_property
    def decay(self) -> float:
        """The weight decay, which sets the longest time scale."""
        return self.field.rule.decay

    @property
    def creep(self) -> float:
        """How long modes need to settle whose rates are too small for Newton's method to see."""
        return _creep(self.field.modes.rho, self.decay)

    @property
    def speed(self) -> float:
        """What turns these rates into those of results: per ηt, or per t for a rule without η."""
        return 1.0 if "eta" in self.field.rule.scalars else self.field.unit_of_time

    def state(self, x: Array) -> State:
        return self.layout.state(x)

    def __call__(self, x: Array) -> Array:
        """The rates of a state, or of rows of states; NaN where the averages cannot be computed."""
        try:
            with np.errstate(all="ignore"):
                return self.field(x) / self.field.unit_of_time
        except (ComputationError, np.linalg.LinAlgError):
            return np.full(x.shape, np.nan) if x.ndim == 1 else np.array([*map(self, x)])

    def residual(self, x: Array) -> float:
        return float(np.abs(self(x)).max())

    @functools.cached_property
    def _loss(self) -> Workspace:
        mixture, part, width = self.field.mixture, self.field.averages[0], self.layout.width
        # Label noise only adds a constant to the squared loss, which is then the pmse.
        mixture = mixture.noiseless if self.field.rule.loss == "squared" else mixture
        model = mixture.model(self.field.rule.loss)
        tables = not (isinstance(part, Joint) and part.tries_product)
        own = plan(part.g, model, width, ("loss",), ROOTS, tables=tables)[0]
        part = replace(part, model=model, names=("loss",)) if type(own) is type(part) else own
        return Workspace((part,), mixture.targets, width, mixture.shared, mixture.tasks.of_cluster)

    def invariants(self, x: Array) -> Array:
        """The test loss, and the squared norm of all that decays. They tell fixed points apart,
        since no symmetry changes them."""
        loss = self.field.mixture.priors @ self._loss(*self.field.law(x))["loss"]
        return np.array([loss, (self.sizes(x) ** 2).sum()])

    def are_copies(self, invariants: Array, others: Array) -> bool:
        """Whether two fixed points differ only by a symmetry or a flat direction."""
        close = np.abs(invariants - others) <= self.precision.copy * (np.array([0.1, 10]) + others)
        return bool(close[0] and (close[1] or self.decay == 0))

    def objective(self, x: Array, invariants: Array | None = None) -> float:
        """What SGD descends as η → 0, and for any other rule the test loss. It may be given the
        `invariants` of `x`."""
        try:
            loss, squared_norm = self.invariants(x) if invariants is None else invariants
        except (ComputationError, np.linalg.LinAlgError):
            return np.nan
        return float(equations.objective()(loss, squared_norm, self.decay if self.descends else 0))

    @functools.cached_property
    def descends(self) -> bool:
        return self.field.rule.descends

    @functools.cached_property
    def signal(self) -> tuple[Array, Array]:
        """The centres and a teacher's units along the inner rows, and a basis of their span."""
        modes = self.field.modes
        rows = np.vstack([modes.centres, modes.teacher.T])[:, : self.inner]
        return rows, np.eye(self.inner) if self.field.mixture.spectrum.isotropic else span(rows)

    def on_sphere(self, rows: Array) -> tuple[Array, Array | float]:
        """Noiseless states with each unit scaled to any sphere that it must stay on, and the factor
        of each coordinate."""
        if not self.field.rule.keeps_norms:
            return rows, 1.0
        factors, w = np.ones(rows.shape), self.layout.places.w
        factors[:, w] = np.sqrt(self.field.squared_radii / np.sum(rows[:, w] ** 2, 1))[:, None]
        return rows * factors, factors

    def norms(self, x: Array, first_row: int = 0) -> Array:
        """|wₖ|/√D, without the rows of w before `first_row`."""
        rows = np.arange(len(self.layout.places.w))[:, None] >= first_row
        is_first = np.arange(self.layout.rows) < self.layout.width
        weights = self.layout.filled(
            rows & is_first, self.field.modes.share[:, None, None] * is_first, 0, 0
        )
        return np.sqrt(self.layout.squared_norms(x, weights))

    @functools.cached_property
    def trained(self) -> Array:
        """The weight of each coordinate in the squared norm of what is trained."""
        return self.is_trained * self.layout.filled(
            1, self.field.modes.share[:, None, None], self._use_of_v, 1
        )

    @property
    def _use_of_v(self) -> Array | float:
        """The share of the samples on which each column of v moves and decays."""
        tasks = self.field.mixture.tasks
        return tasks.shares_at(0) if tasks.heads else 1.0

    @functools.cached_property
    def is_trained(self) -> Any:
        """Which coordinates belong to a block that the rule moves."""
        rule, width = self.field.rule, self.layout.width
        rows = np.repeat([*map(rule.trains, rule.steps.vectors)], width)
        own = np.reshape([*map(rule.trains, rule.steps.numbers)], (-1, 1))
        v = self._use_of_v if rule.trains("v") else 0
        return self.layout.filled(rows, rows | rows[:, None], v, rule.trains("b"), own) > 0

    def sizes(self, x: Array) -> Array:
        """The norm of each unit, over all of its parameters that are trained."""
        return np.sqrt(self.layout.squared_norms(x, self.trained))

    def dormant(self, x: Array) -> Any:
        """Which units are zero, and stay so."""
        return (self.sizes(x) == 0) & self.field.units_can_fade

    def active_rows(self, x: Array) -> Any:
        """Which rows of w can move."""
        vectors = [name in self.moving_blocks for name in self.field.rule.steps.vectors]
        return np.outer(vectors, ~self.dormant(x)).ravel()

    @functools.cached_property
    def outer(self) -> Any:
        """Where the outer rows lie in a state: group × row × unit. With noise there are none."""
        places = self.layout.places
        return places.w[self.inner :].reshape(len(places.S), -1, self.layout.rows)

    def moving(self, x: Array) -> Any:
        """Which coordinates are not held still."""
        is_free = self.is_trained & (self.is_noisy | ~self.layout.in_S)
        moving = is_free & (self.layout.factors(~self.dormant(x)) > 0)
        moving[self.outer[~x[self.outer].any(axis=2)]] = False
        return moving

    def without_tiny_parts(self, x: Array, threshold: float) -> Array:
        """`x` with zeros for the units and the directions of outer rows below `threshold`."""
        is_kept = (self.sizes(x) > threshold) | (not self.field.units_can_fade)
        x = np.where(self.is_trained, x * self.layout.factors(is_kept), x)
        for places in self.outer:
            rows = x[places] * (np.linalg.norm(x[places], axis=1, keepdims=True) > threshold)
            _, lengths, directions = np.linalg.svd(rows, full_matrices=False)
            if np.count_nonzero(lengths > threshold) < np.count_nonzero(rows.any(axis=1)):
                rows = (lengths * (lengths > threshold))[:, None] * directions * rows.any(axis=0)
            x[places] = rows
        return x

    def with_free_outer_row(self, x: Array) -> Array:
        """`x` with a negligible weight in one empty outer row of each group. That row then counts
        as moving, so the Jacobian shows whether weights would leave the span of the centres."""
        x = x.copy()
        for places in self.outer:
            x[places[np.flatnonzero(~x[places].any(axis=1))[:1]]] = 1e-100 * self.active_rows(x)
        return x

    def from_noiseless(self, other: Flow, x: Array) -> Array:
        """The state `x` of `other`, this flow as η → 0, with its outer rows turned into S."""
        if other.is_noisy or not self.is_noisy:
            return x
        (w, _, *numbers), rows = other.state(x), x[other.outer]
        S = rows.mT @ rows / self.field.modes.share[:, None, None]
        return self.layout.filled(w[: self.inner], S, *numbers)

    def to_noiseless(self, other: Flow, x: Array) -> Array:
        """The reverse. A joint integral loses the noise, which would cost it its exact rule."""
        if other.is_noisy or not self.is_noisy:
            return x
        state = _with_outer_rows(self.field.modes, self.state(x))[1]
        state.w[self.inner :] *= self.field.rule.keeps_norms or not other.may_be_random
        return other.layout.filled(*state)

    def jacobian(self, x: Array, moving: Any = None) -> Array:
        """The derivative of the rates, with zeros for the coordinates that are not `moving`."""
        sizes = np.clip(self.sizes(x), 0.01, 1) if moving is None else np.ones(self.layout.width)
        moving = self.moving(x) if moving is None else moving
        if self.has_kinks and self.is_noisy and self._shares_a_kink(x):
            # Its error is of the order of the angle, and two angles extrapolate that away.
            near, far = (self._jacobian_off_kink(x, moving, n * OFF_A_KINK) for n in (1, 2))
            return 2 * near - far
        steps, S = self.layout.factors(sizes), self.layout.places.S
        # At a kink the rates hold √S, so they need short steps. Otherwise rounding matters more.
        least = 1e-4 if self.has_kinks else 1e-2
        steps[S] = 10 * np.maximum(np.abs(x[S]).max(axis=(1, 2), keepdims=True), least)
        return self.field.jacobian(x, self.precision.step * steps * moving, rates=self)

    def _jacobian_off_kink(self, x: Array, moving: Any, angle: float) -> Array:
        """The Jacobian once noise has turned each unit by `angle`, in steps shorter than that."""
        norms = self.norms(x)
        turns = angle * np.maximum(norms, 0.01 * norms.max())
        noise = self.layout.filled(0, np.diag(np.resize(turns, self.layout.rows) ** 2), 0, 0)
        steps = self.layout.factors(turns) * np.where(self.layout.in_S, 0.4, 0.04)
        steps[self.layout.places.v] = steps[self.layout.places.own] = self.precision.step
        return self.field.jacobian(x + noise, steps * moving, rates=self)

    def root(self, x: Array, matrix: Array | None = None, refreshes: int = 12) -> Array | None:
        """The fixed point that Newton's method reaches from `x`, if it reaches one."""
        solve = functools.partial(
            newton,
            self,
            self.jacobian,
            x,
            flat=self.precision.flat,
            matrix=matrix,
            refreshes=refreshes,
        )
        found = solve(self.precision.residual)
        if found is None and self.has_kinks and self.field.mixture.teachers:
            found = solve(ON_A_KINK)
            found = found if found is not None and self._shares_a_kink(found) else None
        return self.admissible(found)

    @functools.cached_property
    def has_kinks(self) -> bool:
        return has_kinks(self.field.g, self.field.averages[0].model)

    def rests_on_a_kink(self, x: Array) -> bool:
        """Whether a unit has found the teacher's, with rates as small as they can be known there.

        Solving for less would round off the bifurcation at which the noise takes over.
        """
        is_there = self.has_kinks and self.is_noisy and self._shares_a_kink(x)
        return is_there and self.residual(x) < 20 * ON_A_KINK

    def _shares_a_kink(self, x: Array) -> bool:
        """Whether a unit is parallel to one of the teacher's."""
        if not self.field.mixture.teachers:
            return False
        links, width = correlation(self.field.law(x)[1])[1], self.layout.width
        return bool(np.abs(links[:, :width, width:]).max(initial=0) > 1 - 1e-10)

    def admissible(self, x: Array | None) -> Array | None:
        """A root with zeros where only rounding is left, or None if its S is not a covariance."""
        if x is None or np.linalg.eigvalsh(self.state(x).S).min() < -1e3 * self.precision.residual:
            return None
        clean = self.without_tiny_parts(x, 1e-7)
        is_root = np.array_equal(clean, x) or self.residual(clean) < self.precision.residual
        return clean if is_root else x


# What `Flow.retuned` passes on, since it does not depend on the rates or the eigenvalues.
_SHARED = "_loss", "has_kinks", "_variants", "outer", "precision", "signal"
_IF_TRAINED_ALIKE = "moving_blocks", "is_trained", "trained"


def _creep(rho: Array, kappa: float) -> float:
    slowest = kappa + rho[rho > 1e-14 * rho.max(initial=0)].min(initial=1)
    return 30 / slowest if slowest < LEAST_DECAY else 0.0


def _roughened(field: VectorField) -> VectorField:
    is_product = field.joint and field.joint.tries_product
    return field.rough().with_joint(plane_tolerance=1e-7) if is_product else field.rough()


def _has_slow_tables(field: VectorField) -> bool:
    """Whether a teacher's moments need nested quadrature, though a small product rule would do."""
    part, modes = field.averages[0], field.modes
    if not isinstance(part, Tabulated) or QUADRATURE not in part.with_label.values():
        return False
    return np.sum(modes.teacher**2, axis=0).max() * modes.largest_rho < MILD_TEACHER**2


def _with_outer_rows(modes: Modes, state: State) -> tuple[Modes, State]:
    """The same weights, with a square root of each S as rows of w that no centre drives."""
    rows = square_root(modes.share[:, None, None] * state.S).reshape(-1, state.w.shape[1])
    centres = np.pad(modes.centres, [(0, 0), (0, len(rows))])
    rho = np.concatenate([modes.rho, modes.noise_rho.repeat(state.w.shape[1], axis=0)])
    wider = state._replace(w=np.vstack([state.w, rows]), S=0 * state.S)
    teacher = np.pad(modes.teacher, [(0, len(rows)), (0, 0)])
    return modes._replace(centres=centres, rho=rho, teacher=teacher), wider
