"""The averages of any loss and rule, from an integral over all the fields at once.

The fields are λ = M + Lz. Up to rank 2 the integral over z is exact, and a little further if all
is smooth. Above that a quasi-random rule covers z, with points or with lines, which smooth kinks.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen.equations import Names
from numerics.codegen.samples import FIT
from numerics.codegen.steps import Step
from numerics.gaussian.cubature import balanced_normals
from numerics.gaussian.fields import Fields, fields_of_integral, rows_of_fields
from numerics.gaussian.integrands import BLOCK_OF_POINTS, EXACT, WORTH_A_LINE, Integrand
from numerics.gaussian.lattice import lattice_normals
from numerics.gaussian.lines import Bundles, Laws
from numerics.gaussian.methods import IN_PLANE, LATTICE, PRODUCT, SOBOL
from numerics.gaussian.moments import Moments
from numerics.gaussian.plane import in_plane, turn_in_plane
from numerics.gaussian.points import Stream
from numerics.gaussian.product import ProductRule
from numerics.gaussian.slopes import Averages, Slopes
from numerics.gaussian.tabulated import Tabulated
from numerics.gaussian.trend import Trend
from theory import Activation
from theory.dynamics.integrands import functions_of, has_kinks
from theory.dynamics.model import Model

RANDOMISED = {SOBOL, LATTICE}  # the methods whose error is the spread of independent rules


@dataclass(frozen=True)
class Joint:
    """The named averages.

    Attributes
    ----------
    count, lines, tolerance
        The size of the rule; whether its points are lines; and how well each is integrated.
    streams
        Whether each evaluation takes new points. Their errors then cancel along a trajectory.
    control
        The tables of a `Trend`, if a stream can have one.
    frame, rank
        What takes z to the fields, before they are correlated, and how many entries of z matter
        much. Held fixed, they keep the rule continuous.
    whole_B
        Whether B is wanted also along directions in which the fields do not vary.
    tries_plane, plane_tolerance
        False once the exact integral has proved too costly; and its tolerance.
    tries_product
        Whether Gauss's product rule comes first, to the same tolerance.
    """

    g: Activation
    model: Model
    names: Names
    count: int = 64
    lines: bool = True
    tolerance: float = 1e-6
    streams: bool = False
    control: Tabulated | None = None
    frame: Array | None = None
    rank: int | None = None
    variant: int = 0
    whole_B: bool = False
    tries_plane: bool = True
    plane_tolerance: float = EXACT
    tries_product: bool = False

    def varied(self, variant: int) -> Joint:
        """An independent rule, with other points, panels and steps."""
        return replace(self, variant=self.variant + variant) if variant else self

    def finer(self, factor: float) -> Joint:
        """With a rule that is larger by a power of two."""
        return replace(self, count=int(self.count * factor))

    def fitted_at(self, arrays: dict[str, Any]) -> Joint:
        """The same rule with its `frame` fixed, so that its lines cross every kink of these fields.

        It has points instead where lines are not worth their cost: if all is smooth and varies
        slowly, or if g varies too fast.
        """
        fields, form = fields_of_integral(self.model, arrays), self.model.target.form
        frame = fields.frame_across_kinks()
        if not self.lines:
            return replace(self, frame=frame)
        finest = min(Moments.of(function).finest for function in functions_of(self.g, form))
        is_mild = not has_kinks(self.g, self.model) and fields.sd.max() < 20 * finest
        pilot = _Integral(self, arrays).integrand(self.names, fields.sd.shape[1])
        laws = fields.laws(fields.axes.mT @ frame)
        if is_mild or pilot.panels_per_line(laws, self.tolerance) > WORTH_A_LINE:
            return replace(self, frame=frame, lines=False, count=32 * self.count)
        return replace(self, frame=frame, rank=int((fields.sizes > 0.03).sum(axis=1).max()))

    def methods(self, arrays: dict[str, Any]) -> dict[str, str]:
        """How each average was last computed, in words."""
        return dict.fromkeys(self.names, arrays["method"])

    def steps(self, arrays: dict[str, Any]) -> list[Step]:
        """What fills the averages, from the law of the fields."""
        return [_Integral(self, arrays)]


class _Integral:
    """Fills the averages of a `rule` in the `arrays` of a workspace, each time it is called."""

    def __init__(self, rule: Joint, arrays: dict[str, Any]) -> None:
        self.rule, self.arrays, steps = rule, arrays, rule.model.rule
        self.drives = [drive for drive in steps.drives if drive.slope in rule.names]
        self.to_rows = rows_of_fields(rule.model, len(arrays["v"]), arrays["mean"].shape[1])
        self.trend = Trend(rule.control, arrays) if rule.streams and rule.control else None
        self._integrands: dict[tuple[Names, int], Integrand] = {}
        self._products: dict[Integrand, ProductRule] = {}
        self._points: dict[tuple[Names, int], Stream] = {}

    def __call__(self) -> None:
        rule, arrays = self.rule, self.arrays
        fields = fields_of_integral(rule.model, arrays)
        if rule.tries_product and (found := self._by_product(fields)):
            arrays["method"] = PRODUCT
        elif rule.tries_plane and fields.ranks.max() <= 2 and (found := self._in_plane(fields)):
            arrays["method"] = IN_PLANE
        elif rule.lines and (found := self._along_lines(fields)):
            arrays["method"] = LATTICE
        else:
            found, arrays["method"] = self._at_points(fields), SOBOL
        arrays["work"] = sum(integrand.work for integrand in self._integrands.values())
        found |= {drive.slope: found[drive.slope] @ self.to_rows for drive in self.drives}
        found = self.trend.added_to(found) if self.trend else found
        for name in rule.names:
            arrays[name][:] = found[name]

    def integrand(self, names: Names, rank: int) -> Integrand:
        """That of some averages, with E s z in place of each slope B."""
        if (names, rank) not in self._integrands:
            g, model, v = self.rule.g, self.rule.model, self.arrays["v"]
            sums = tuple(name.replace("B", "hz") for name in names)
            sizes = len(v), rank, v[0].size if model.target.many_outputs else 1
            made = Integrand(g, model, model.target.form, sums, *sizes, self.arrays["given"])
            self._integrands[names, rank] = made
        return self._integrands[names, rank]

    def _by_product(self, fields: Fields) -> Averages | None:
        rule, turn = self.rule, np.eye(max(fields.ranks.max(), 1))[None]
        integrand, laws = self.integrand(rule.names, turn.shape[1]), fields.laws(turn)
        if integrand not in self._products:
            self._products[integrand] = ProductRule(integrand, rule.plane_tolerance, rule.variant)
        if (points := self._products[integrand].points(laws)) is None:
            return None
        return self._exactly(fields, turn, lambda laws: integrand.at_points(laws, [points], True))

    def _in_plane(self, fields: Fields) -> Averages | None:
        rule, turn = self.rule, turn_in_plane(fields, self.rule.variant)
        integrand, effort = self.integrand(rule.names, turn.shape[1]), rule.plane_tolerance
        return self._exactly(
            fields, turn, lambda x: in_plane(integrand, x, effort, rule.variant)[0]
        )

    def _exactly(
        self, fields: Fields, turn: Array, sums: Callable[[Laws], Array]
    ) -> Averages | None:
        """The averages by a rule with no noise, so that only axes of no width need a difference."""
        named, laws = self.integrand(self.rule.names, turn.shape[1]).named, fields.laws(turn)
        if not np.isfinite(rows := sums(laws)).all():
            return None
        slopes = Slopes(self.drives, fields, turn, self.rule.whole_B * (fields.sizes < 1e-5), 1e-5)
        return slopes.by_shifting(named(rows), laws, lambda laws: named(sums(laws)))

    def _along_lines(self, fields: Fields) -> Averages | None:
        rule, rank, slopes = self.rule, fields.sd.shape[1], self._slopes(fields)
        integrand, laws = self.integrand(rule.names, rank), fields.laws(slopes.turn)
        main, few = max((rule.rank or rank) - 1, 1), max(rule.count // 8, min(rule.count, 32))

        def average(laws: Laws, count: int = few) -> Averages:
            stretches = (min(1 + 0.1 * count ** (1 / main) * min(1, 5 / main) ** 2, 2.2),) * main
            lattice = lattice_normals(count, max(rank - 1, 1), rule.variant, stretches, True)
            cases = np.arange(len(laws.mean))
            lines = Bundles(cases, 0 * cases, count, *lattice)
            return integrand.named(integrand.along_lines(laws, lines, rule.tolerance, rule.variant))

        found = average(laws, rule.count)
        is_finite = all(np.isfinite(values).all() for values in found.values())
        return slopes.by_shifting(found, laws, average) if is_finite else None

    def _at_points(self, fields: Fields) -> Averages:
        rule, slopes = self.rule, self._slopes(fields)
        laws, count = fields.laws(slopes.turn), rule.count * (64 if rule.lines else 1)
        # N counts for less than the drift does, and costs more.
        noises = tuple(n for n in rule.names if rule.streams and n in rule.model.rule.noises)
        drift = tuple(n for n in rule.names if n not in noises) + (FIT if self.trend else ())
        found = self._over_points(noises, count // 4, laws) if noises else {}
        roughly = functools.partial(self._over_points, drift, count // 8)
        if self.trend and not self.trend.gain.any():  # the first evaluation
            self.trend.fit(roughly(self.trend.taken_from(laws)))
        laws = self.trend.taken_from(laws) if self.trend else laws
        return slopes.by_widening(found | self._over_points(drift, count, laws), laws, roughly)

    def _over_points(self, names: Names, count: int, laws: Laws) -> Averages:
        rank, count, seed = laws.root.shape[2], max(count, BLOCK_OF_POINTS), self.rule.variant
        if (key := (names, count)) not in self._points and self.rule.streams:
            self._points[key] = Stream(count, rank, (seed, len(self._points)))
        points = self._points.get(key) or [balanced_normals(count, rank, seed).T]
        integrand = self.integrand(names, rank)
        return integrand.named(integrand.at_points(laws, points))

    def _slopes(self, fields: Fields) -> Slopes:
        """An axis is narrow if its size is below the error of a rule of that many random points."""
        rule, turn = self.rule, fields.axes.mT
        # A stream has the symmetric root, so that each unit follows mostly one entry of z.
        if not rule.streams:
            turn = turn @ (fields.frame_across_kinks() if rule.frame is None else rule.frame)
        narrow = (1 + 0.1 * (rule.variant % 8)) / rule.count**0.5
        narrow *= 1 if rule.lines or rule.streams else 4
        share = np.maximum(1 - (fields.sizes / narrow) ** 2, 0) ** 2
        return Slopes(
            self.drives, fields, turn, share * ((fields.sizes > 0) | rule.whole_B), narrow / 4
        )
