"""The search for fixed points without a guess.

The candidates are where many starts end without the noise of SGD: at minima of the objective, or
for a typed rule where its dynamics rest. Newton's method then solves for each, and at a finite η
each is followed with the noise.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.motion import FADED, advanced
from numerics.fixed_points.settling import (
    KICKS,
    NEAR,
    FixedPoint,
    kicked,
    nearest,
    settle,
    stable_from,
)
from numerics.problem.rule import SGD
from numerics.solvers.descent import MOST_STEPS, descended

MOST_WITH_NOISE = 12  # minima that are followed to a finite η


@dataclass
class Found:
    """A fixed point, and how many starts led to it."""

    point: FixedPoint
    count: int


@dataclass
class Search:
    """The fixed points of `flow`, whose `limit` without noise has the same parameters.

    Attributes
    ----------
    refits
        Whether a random rule may be fitted to each point.
    escapes
        Whether a descent that ends on a saddle is pushed on.
    starts, unsettled
        How many starts were used, and the objectives of those that reached no fixed point.
    """

    limit: Flow
    flow: Flow
    refits: bool = True
    escapes: bool = True
    starts: int = 0
    unsettled: list[float] = field(default_factory=list)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _reached: list[tuple[float, int]] = field(default_factory=list)  # objectives, and how often
    _minima: list[Found] = field(default_factory=list)
    _with_noise: dict[int, FixedPoint | None] = field(default_factory=dict)

    @property
    def has_objective(self) -> bool:
        """Whether the limit is the gradient of one."""
        return isinstance(self.limit.field.rule, SGD)

    @property
    def usual_starts(self) -> int:
        """Fewer where the averages need quadrature, and where the dynamics must be followed."""
        count = 32 if self.limit.field.joint else 256 if self.limit.field.is_compiled else 96
        return count if self.has_objective else max(count // 8, 12)

    def random_states(self, count: int) -> Array:
        """Networks of many sizes. A third of them have some weight outside the centres' span."""
        flow, places, rng = self.limit, self.limit.layout.places, self.rng
        sizes = np.exp(rng.uniform(np.log(0.4), np.log(3), (3, count, 1)))
        x = rng.standard_normal((count, flow.layout.size)) * _scales(flow)
        x[:, places.w] *= sizes[0, ..., None] / np.sqrt(max(flow.inner, 1))
        x[:, places.v.ravel()] *= sizes[1] / np.sqrt(flow.layout.width)
        x[:, places.b] *= sizes[2] / 1.5
        x[:, places.S] = x[:, flow.outer[:, 1:]] = 0
        if not flow.field.rule.keeps_norms and flow.inner:
            # A third direction would cost an integral over all fields its exact rule.
            is_allowed = flow.field.joint is None or flow.inner != 2
            x[:, flow.outer] *= is_allowed * (np.arange(count) % 3 == 2)[:, None, None, None] / 2
        return _as_the_rule_starts(flow, x)

    def descend(self, starts: Array, basis: Array | None = None, steps: int = MOST_STEPS) -> Array:
        """The ends of descents within the orthonormal rows of `basis`; by default, in all trained
        coordinates that are not zero at every start. A typed rule runs for as long as `steps`."""
        flow = self.limit
        if not len(starts):
            return starts
        if not self.has_objective:
            return np.array([_after(flow, x, steps) for x in flow.on_sphere(starts)[0]])
        if basis is None:
            is_free = starts.any(axis=0) & flow.moving(np.ones(flow.layout.size))
            basis = np.eye(len(is_free))[is_free]
        if not len(basis):
            return starts
        held, scales = starts[0] - basis @ starts[0] @ basis, basis**2 @ _scales(flow)
        inward, outward = basis.T / scales, basis * scales[:, None]
        rough = flow.for_descent(flow.on_sphere(starts)[0][0])

        def pull(y: Array) -> Array:
            x, factors = flow.on_sphere(held + y @ outward)
            return rough(x) * factors @ outward.T

        ends = descended(pull, starts @ inward, flow.precision.descent, steps)
        return flow.on_sphere(held + ends @ outward)[0]

    def distinct(self, ends: Array) -> Iterator[tuple[Array, float, int]]:
        """One end for each value of the objective, the lowest first, with that and their number."""
        with np.errstate(all="ignore"):
            objectives = np.array([*map(self.limit.objective, ends)])
        self.unsettled += [np.inf] * int(np.sum(~np.isfinite(objectives)))
        order = np.argsort(objectives)[: np.isfinite(objectives).sum()]
        is_apart = np.diff(objectives[order]) > 0.1 * self.limit.precision.descent
        for group in np.split(order, np.flatnonzero(is_apart) + 1) if len(order) else ():
            yield ends[group[0]], objectives[group[0]], len(group)

    def explore(self, count: int, wanted: int | None = None, commonest: bool = False) -> None:
        """`add` the ends of so many random starts."""
        self._reached += self.add(self.descend(self.random_states(count)), wanted, commonest)

    def add(
        self, ends: Array, wanted: int | None = None, commonest: bool = False
    ) -> list[tuple[float, int]]:
        """Solve at the ends of descents: at least at the `wanted` lowest minima, and if asked at
        the `commonest`. Returns each objective, and how often it was reached."""
        self.starts += len(ends)
        groups = list(self.distinct(ends))
        most = max((count for *_, count in groups), default=0) if commonest else None
        for x, objective, count in groups:
            if count == most or not _are_enough(self._minima, wanted, objective):
                try:
                    _merge(self._minima, self._minimum(x), count)
                except ComputationError:
                    self.unsettled += [objective] * count
        return [group[1:] for group in groups]

    def share_of(self, point: FixedPoint) -> float:
        """The share of the explored starts that end at a point, once it has lost its noise."""
        x = point.flow.to_noiseless(self.limit, point.x)
        level = self.limit.objective(self.descend(x[None])[0] if point.flow.is_noisy else x)
        objectives, counts = np.reshape(self._reached, (-1, 2)).T
        is_there = np.abs(objectives - level) < 0.2 * self.limit.precision.descent
        return counts[is_there].sum() / (counts.sum() + self.unsettled.count(np.inf))

    def _minimum(self, x: Array) -> FixedPoint:
        point = self._solved(x)
        for _ in range(KICKS * self.escapes):
            if point.way_down is not None:  # too gentle a slope for a descent
                point = settle(point.flow, point.way_down, refits=False, is_rough=True)
            elif not point.is_stable:
                point = self._solved(self.descend(kicked(point.flow, point.x, self.rng)[None])[0])
        return point

    def _solved(self, x: Array) -> FixedPoint:
        flow = self.limit.fitted_at(x) if self.refits or self.flow.is_noisy else self.limit
        point = nearest(flow, x, refreshes=4)
        # Newton's method can climb to a saddle, or leave a cycle; the dynamics cannot.
        if point and self.has_objective:
            is_there = point.objective <= flow.objective(x) + flow.precision.descent
        else:
            is_there = point is not None and np.abs(point.x - x).max() < NEAR
        return point if point and is_there else settle(flow, x, refits=False)

    def on_the_centres(self) -> tuple[Array, Array]:
        """Networks of a few sizes with a unit on each centre in turn, and a basis of the states
        that keep those directions. None unless there are two classes, and all layers descend."""
        flow, mixture, layout = self.limit, self.limit.field.mixture, self.limit.layout
        is_apt = self.has_objective and flow.field.units_can_fade and not mixture.teachers
        if not (is_apt and layout.places.v.ndim == 1 and mixture.means.any(axis=1).all()):
            return np.empty((0, layout.size)), np.empty((0, layout.size))
        ranks = np.tril(np.equal.outer(mixture.labels, mixture.labels)).sum(axis=1)
        turn = np.resize(np.argsort(ranks, kind="stable"), layout.width)  # the labels alternate
        w = flow.field.modes.centres[turn].T
        parts = layout.filled(w / np.linalg.norm(w, axis=0), 0, 0, 0), layout.filled(0, 0, 1, 0)
        v = layout.filled(0, 0, mixture.labels[turn], 0)
        # Near a fold the basin is small. A kink at zero has no scale, and so no fold.
        sizes = [1.5] if flow.has_kinks and flow.may_be_random else [0.7, 1.0, 1.5]
        starts = [size * (parts[0] + sign * v) for sign in (1, -1) for size in sizes]
        of_unit = np.equal.outer(np.arange(layout.width), layout.unit)
        basis = np.vstack([part * of_unit for part in (*parts, layout.filled(0, 0, 0, 1))])
        return np.array(starts) * np.sqrt(4 / layout.width), basis[basis.any(axis=1)]

    def aligned(self) -> FixedPoint | None:
        """The best fixed point `on_the_centres`, stable or not, if a symmetry holds it there."""
        starts, basis = self.on_the_centres()
        ends = [x for x in self.descend(starts, basis) if self.limit.sizes(x).min() > FADED]
        x = min(ends, key=self.limit.objective, default=None)
        if x is not None and self.limit.residual(x) < 100 * self.limit.precision.descent:
            with contextlib.suppress(ComputationError):
                return (point := nearest(self.limit, x)) and self.followed(point, settles=False)
        return None

    def explore_near_the_centres(self) -> None:
        """Random starts seldom find every cluster, and these do."""
        if len(starts := self.on_the_centres()[0]):
            moves = self.random_states(len(starts)) / 10
            moves[:, self.limit.outer] = 0
            self.add(self.descend(starts + moves), wanted=1)

    def add_saddles(self, count: int) -> None:
        """Networks with tied or dormant units stay so, which makes minima of many saddles. The
        others are tried by Newton's method, from where a descent has first slowed down."""
        tied = np.array([self._tied(x) for x in self.random_states(count)])
        guesses = [x for x, *_ in self.distinct(self.descend(tied))]
        for steps in (8, 16, 32):
            guesses += [*self.descend(self.random_states(count // 12 + 1), steps=steps)]
        for known in self._minima[:3]:
            guesses += [kicked(self.limit, known.point.x, self.rng, 0.15) for _ in range(8)]
        for x in guesses:
            if point := nearest(self.limit.fitted_at(x), x):
                _merge(self._minima, point, 0)

    def _tied(self, x: Array) -> Array:
        """`x` with a symmetry: its units on the centres, outside their span, or copies of the first
        few. Some may be zero."""
        flow, width, rng = self.limit, self.limit.layout.width, self.rng
        (w, S, v, b, _), signal, kind = flow.state(x), flow.signal[0], rng.random()
        w = w[:, :width]
        if kind < 0.3 and signal.any(axis=1).all():
            chosen = rng.permutation(np.resize(signal, (max(width, len(signal)), flow.inner)))
            w[: flow.inner], w[flow.inner :], b[:], v[:] = chosen[:width].T, 0, 0, 0
        elif kind > 0.85 and w[flow.inner :].any():
            w[: flow.inner] = 0
        else:
            source = rng.integers(rng.integers(1, width + 1), size=width)
            w, v, b = w[:, source], v[source], b[source[: len(b)]]
        tied = flow.layout.filled(np.tile(w, flow.layout.rows // width), S, v, b)
        x = _as_the_rule_starts(flow, tied[None])[0]
        is_kept = rng.random(width) > rng.random() ** 2 * flow.field.units_can_fade
        return x * flow.layout.factors(is_kept)

    def solutions(
        self, wanted: int | None = None, saddles: bool = False, commonest: bool = False
    ) -> list[Found]:
        """The fixed points by rising objective: at least the `wanted` stable ones, and if asked
        the `commonest`."""
        found: list[Found] = []
        common = max(self._minima, key=lambda f: f.count, default=None) if commonest else None
        most = MOST_WITH_NOISE * (1 + 2 * saddles) if self.flow.is_noisy else None
        for minimum in self._minima[:most]:
            # Noise raises the objective, so a minimum that is higher even without it cannot win.
            if minimum is not common and _are_enough(found, wanted, minimum.point.objective):
                continue
            if (key := id(minimum)) not in self._with_noise:
                self._with_noise[key] = None
                try:
                    self._with_noise[key] = self.followed(minimum.point, minimum.count > 0)
                except ComputationError:
                    self.unsettled += [minimum.point.objective] * minimum.count
            if point := self._with_noise[key]:
                _merge(found, point, minimum.count)
        return found

    def followed(self, point: FixedPoint, settles: bool = True) -> FixedPoint | None:
        """The fixed point of `flow` that belongs to one of the `limit`.

        If it `settles`, the dynamics go on from one that the noise has made unstable.
        """
        if not self.flow.is_noisy and self.flow.field.rule == self.limit.field.rule:
            return point
        x = self.flow.from_noiseless(self.limit, point.x)
        flow = self.flow.fitted_at(x) if self.refits else self.flow
        if flow.is_noisy:  # the noise builds S up; after that, Newton's method is the shorter way
            x = advanced(flow.rough(), x, 0, 1 / max(flow.decay, 0.02), is_rough=True)
        near = nearest(flow, x, refreshes=3 if settles else 12)
        if not settles:
            return near
        if near and near.is_stable and np.abs(near.x - x).max() < NEAR:
            return near
        return stable_from(flow, x, self.refits, KICKS * self.escapes, is_rough=True)

    def near(self, x: Array) -> FixedPoint | None:
        """A stable fixed point that the dynamics reach once the state `x` of `flow` is kicked."""
        if self.flow.is_noisy:
            with contextlib.suppress(ComputationError):
                x = kicked(self.flow, x, self.rng)
                point = stable_from(self.flow, x, self.refits, is_rough=True)
                return point if point.is_stable else None
            return None
        self.add(self.descend(np.array([kicked(self.flow, x, self.rng) for _ in range(6)])), 1)
        return self.best()

    def best(self) -> FixedPoint | None:
        """The stable one of lowest objective."""
        return next((f.point for f in self.solutions(wanted=1) if f.point.is_stable), None)

    def doubt(self, best: FixedPoint | None) -> str | None:
        """A warning, if starts that reached no fixed point were lower than the `best`."""
        bar = np.inf if best is None else best.objective - 10 * self.limit.precision.descent
        if not (lower := [objective for objective in self.unsettled if objective < bar]):
            return None
        return (
            f"{len(lower)} of {self.starts} starts reached an objective as low as {min(lower):.6g} "
            f"{'without noise, ' * self.flow.is_noisy}but no fixed point: there the weights may "
            "diverge, cycle, drift or rest on a kink"
            + ("" if self.flow.decay or not self.has_objective else "; try a positive kappa")
        )


def _are_enough(known: list[Found], wanted: int | None, objective: float) -> bool:
    """Whether the `wanted` number of stable points are as low as an objective."""
    lower = sum(found.point.is_stable and found.point.objective <= objective for found in known)
    return wanted is not None and lower >= wanted


def _as_the_rule_starts(flow: Flow, rows: Array) -> Array:
    """States with whatever is frozen, and the rule's own vectors and numbers, at their starts."""
    places, network = flow.layout.places, flow.network
    multiples, rows[:, places.own] = flow.field.rule.starts(network)
    first_layers = rows[:, places.w[:, : network.width]]
    rows[:, places.w] = np.tile(first_layers, len(multiples)) * multiples.ravel()
    bias = 0 if network.bias is None else network.bias
    for block, start in ((places.v, network.v), (places.b, bias)):
        rows[:, block] = np.where(flow.is_trained[block], rows[:, block], start)
    return rows


def _after(flow: Flow, x: Array, time: float) -> Array:
    """The state after a time; NaN if it diverges, or cycles too often to be followed."""
    try:
        return advanced(flow.for_descent(x), x, 0, time, is_rough=True)
    except ComputationError:
        return x + np.nan


def _scales(flow: Flow) -> Array:
    """For each coordinate, about the size at which it moves the fields by 1."""
    modes, kappa = flow.field.modes, flow.decay
    squares = flow.field.mixture.priors @ (modes.centres**2 + modes.rho.T) + kappa
    return flow.layout.filled(np.where(squares > 0, squares, 1)[:, None] ** -0.5, 1, 1, 1)


def _merge(known: list[Found], point: FixedPoint, count: int) -> None:
    """Add a fixed point to a list in the order of the objective, unless it has a copy there."""
    for found in known:
        is_alike = point.is_stable == found.point.is_stable
        if is_alike and point.flow.are_copies(point.invariants, found.point.invariants):
            found.count += count
            return
    known.append(Found(point, count))
    known.sort(key=lambda found: found.point.objective)
