"""The averages of any loss and rule, from an integral over all the fields at once.

The fields are λ = M + Lz. Stein's lemma gives BL = E[s zᵀ], so no delta function appears, at a kink
of the activation or a jump of a signal s. Up to rank 2 the integral is exact. Above that a
quasi-random rule covers z: a lattice of lines along its first entry, which smooth the kinks, or
plain Sobol points.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen.equations import Names
from numerics.codegen.steps import Step
from numerics.gaussian.cubature import balanced_normals
from numerics.gaussian.fields import Fields
from numerics.gaussian.integrands import (
    EXACT,
    WORTH_A_LINE,
    Integrand,
    extra_fields,
    functions_of,
    has_kinks,
)
from numerics.gaussian.lattice import lattice_normals
from numerics.gaussian.lines import Bundles, Laws
from numerics.gaussian.methods import IN_PLANE, LATTICE, SOBOL
from numerics.gaussian.moments import Moments
from numerics.gaussian.plane import in_plane, turn_in_plane
from theory import Activation
from theory.dynamics.model import Model
from theory.rules.steps import Signal

RANDOMISED = {SOBOL, LATTICE}  # the methods whose error is the spread of independent rules


@dataclass(frozen=True)
class Joint:
    """The named averages.

    Attributes
    ----------
    count, lines, tolerance
        The size of the rule; whether its points are lines; and how well each is integrated.
    frame, rank
        What takes z to the fields, before they are correlated, and how many entries of z matter
        much. Held fixed, they keep the rule continuous.
    whole_B
        Whether B is wanted also along directions in which the fields do not vary.
    tries_plane, plane_tolerance
        False once the exact integral has proved too costly; and its tolerance.
    """

    g: Activation
    model: Model
    names: Names
    count: int = 64
    lines: bool = True
    tolerance: float = 1e-6
    frame: Array | None = None
    rank: int | None = None
    variant: int = 0
    whole_B: bool = False
    tries_plane: bool = True
    plane_tolerance: float = EXACT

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
        fields, form = self.fields(arrays), self.model.target.form
        frame = _frame(fields)
        finest = min(Moments.of(function).finest for function in functions_of(self.g, form))
        is_mild = not has_kinks(self.g, self.model) and fields.sd.max() < 20 * finest
        pilot = self._integrand(arrays, fields.sd.shape[1])
        laws = fields.laws(fields.axes.mT @ frame)
        if self.lines and (is_mild or pilot.panels_per_line(laws, self.tolerance) > WORTH_A_LINE):
            return replace(self, frame=frame, lines=False, count=32 * self.count)
        return replace(self, frame=frame, rank=int((fields.sizes > 0.03).sum(axis=1).max()))

    def _integrand(self, arrays: dict[str, Any], rank: int) -> Integrand:
        sums = tuple(name.replace("B", "hz") for name in self.names)
        sizes = len(arrays["v"]), rank, _second_layers(arrays).shape[2]
        return Integrand(self.g, self.model, self.model.target.form, sums, *sizes, arrays["given"])

    @property
    def _drives(self) -> list[Signal]:
        """The drives whose slopes are wanted."""
        return [drive for drive in self.model.rule.drives if drive.slope in self.names]

    def methods(self, arrays: dict[str, Any]) -> dict[str, str]:
        """How each average was last computed, in words."""
        return dict.fromkeys(self.names, arrays["method"])

    def steps(self, arrays: dict[str, Any]) -> list[Step]:
        """What fills the averages, from the law of the fields."""
        integrand = functools.cache(functools.partial(self._integrand, arrays))
        to_rows = self._rows_of_fields(len(arrays["v"]), arrays["mean"].shape[1])

        def fill() -> None:
            fields = self.fields(arrays)
            is_flat = self.tries_plane and fields.ranks.max() <= 2
            found = self._in_plane(fields, integrand) if is_flat else None
            arrays["method"] = IN_PLANE if found else LATTICE if self.lines else SOBOL
            found = found or self._by_rule(fields, integrand(fields.sd.shape[1]))
            arrays["work"] = integrand(fields.sd.shape[1]).work
            found |= {drive.slope: found[drive.slope] @ to_rows for drive in self._drives}
            for name in self.names:
                arrays[name][:] = found[name]

        return [fill]

    def _rows_of_fields(self, width: int, rows: int) -> Array:
        """For each field of the integral, a 1 at the row whose field it is, if there is one."""
        form, places = self.model.target.form, self._rows_before_teacher(width)
        if form:
            places += [rows - form.width + column for column in form.columns]
            places += [-1] if form.is_noisy else []
        return np.equal.outer(places, np.arange(rows)).astype(float)

    def _rows_before_teacher(self, width: int) -> list[int]:
        """The row of each unit's field and of the `extra_fields`; −1 for those with none."""
        vectors = 0, *self.model.rule.read_vectors.values()
        rows = [place * width + unit for place in vectors for unit in range(width)]
        end = max((part.stop for part in extra_fields(self.model, width).values()), default=width)
        return rows + [-1] * (end - len(rows))

    def fields(self, arrays: dict[str, Any]) -> Fields:
        """Those of the integral. Any "root" of the covariance is used, for it shows the rank."""
        v, y, mean, form = arrays["v"], arrays["y"], arrays["mean"], self.model.target.form
        rest = _second_layers(arrays), y.reshape(len(y), -1), form
        has_root, cov = "root" in arrays, arrays["cov"][: 1 if arrays["shared"] else None]
        spread, extras = arrays.get("root", cov), extra_fields(self.model, len(v))
        if extras or len(self.model.rule.vectors) > 1:
            teacher = range(len(v) * len(self.model.rule.vectors), mean.shape[1])
            rows = np.array([*self._rows_before_teacher(len(v)), *teacher])
            chosen = np.equal.outer(rows, np.arange(mean.shape[1]))
            mean, is_drawn = mean @ chosen.T, rows < 0
            if "trace" in extras:
                mean[:, extras["trace"]], is_drawn[extras["trace"]] = (
                    arrays["trace"][:, None],
                    False,
                )
            draws = np.broadcast_to(np.diag(is_drawn), (len(spread), len(rows), len(rows)))
            spread = (
                np.dstack([chosen @ spread, draws])
                if has_root
                else chosen @ spread @ chosen.T + draws
            )
        return (Fields.from_root if has_root else Fields.from_cov)(mean, spread, *rest)

    def _in_plane(self, fields: Fields, integrands: Any) -> dict[str, Array] | None:
        turn = turn_in_plane(fields, self.variant)
        integrand = integrands(turn.shape[1])

        def average(laws: Laws) -> dict[str, Array]:
            return integrand.named(in_plane(integrand, laws, self.plane_tolerance, self.variant)[0])

        found = average(fields.laws(turn))
        if not all(np.isfinite(values).all() for values in found.values()):
            return None
        share = self.whole_B * (fields.sizes < 1e-5)
        return self._with_B(found, fields, turn, average, 1e-5, share)

    def _by_rule(self, fields: Fields, integrand: Integrand) -> dict[str, Array]:
        turn = fields.axes.mT @ (_frame(fields) if self.frame is None else self.frame)

        main = max((self.rank or turn.shape[1]) - 1, 1)

        def average(laws: Laws, count: int) -> dict[str, Array]:
            cases, width = np.arange(len(laws.mean)), laws.mean.shape[1]
            if self.lines:
                z, weights = lattice_normals(count, max(width - 1, 1), self.variant, main)
                z = np.hstack([np.zeros((count, 1)), z])
                bundles = Bundles(cases, 0 * cases, count, z, weights)
                sums = integrand.along_lines(laws, bundles, self.tolerance, self.variant)
                if np.isfinite(sums).all():
                    return integrand.named(sums)
            z = balanced_normals(count * (64 if self.lines else 1), width, self.variant).T
            return integrand.named(integrand.at_points(laws, z))

        # E[h z] has the rule's error however little the fields vary along z. That would be a force
        # on weights that are not there, so along narrow axes B comes from moving the mean.
        narrow = self.count**-0.5 * (1 + 0.1 * self.variant) * (1 if self.lines else 4)
        share = np.clip(1 - (fields.sizes / narrow) ** 2, 0, 1) ** 2
        share *= (fields.sizes > 0) | self.whole_B
        few = functools.partial(average, count=max(self.count // 8, min(self.count, 32)))
        found = average(fields.laws(turn), self.count)
        return self._with_B(found, fields, turn, few, narrow / 4, share)

    def _with_B(
        self,
        found: dict[str, Array],
        fields: Fields,
        turn: Array,
        average: Any,
        step: float,
        share: Array,
    ) -> dict[str, Array]:
        """Add each B. Along each axis a `share` of it is the slope of a; the rest is Stein's."""
        if not self._drives:
            return found
        rank, units = turn.shape[1], np.where(fields.sd > 0, fields.sd, 1.0)
        stein = (1 - share) / np.where(fields.sizes > 0, fields.sizes, np.inf)
        case, axis = np.nonzero(share)
        if len(case):
            laws = Laws(*(np.concatenate([part[case]] * 2) for part in fields.laws(turn)))
            moves = step * units[case] * fields.axes[case, :, axis]
            moved = average(laws._replace(mean=laws.mean + np.vstack([moves, -moves])))
        for drive in self._drives:
            along = np.zeros((*found[drive.mean].shape, units.shape[1]))
            along[..., :rank] = found[f"hz{drive.number}"] @ turn.mT * stein[:, None, :rank]
            if len(case):
                ahead, behind = np.split(moved[drive.mean], 2)
                along[case, :, axis] += share[case, axis, None] * (ahead - behind) / (2 * step)
            found = found | {drive.slope: along @ fields.axes.mT / units[:, None]}
        return found


def _second_layers(arrays: dict[str, Any]) -> Array:
    """(C or 1, K, outputs)."""
    v = arrays["v"]
    return (arrays["member"] @ v.T)[..., None] if "member" in arrays else v.reshape(1, len(v), -1)


def _frame(fields: Fields) -> Array:
    """A `Joint.frame` for these fields, whose first axis crosses every kink."""
    directions = np.random.default_rng(0).standard_normal((64, fields.sd.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # Weighted towards the large axes, since whatever lies along the lines is integrated exactly.
    best = directions[fields.across_kinks(directions)] * (fields.sizes + 1e-3)
    return fields.axes @ fields.turn_towards(best)
