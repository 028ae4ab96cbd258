"""The averages of polynomials in g and g′, from tables of one- to four-point moments."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.codegen import equations, loops, native
from numerics.codegen.closed_forms import has_closed_form
from numerics.codegen.equations import Names
from numerics.codegen.steps import Step, allocate, move
from numerics.gaussian import tables
from numerics.gaussian.groups import evaluation
from numerics.gaussian.moments import Moments
from numerics.gaussian.normal import CHECK, FINE
from numerics.gaussian.series import Series
from theory import Activation
from theory.dynamics.model import Model
from theory.dynamics.target import LabelForm
from theory.gaussian.moments import INTEGRALS, orders_of
from theory.gaussian.patterns import patterns


@dataclass(frozen=True)
class Tabulated:
    """The named averages. `level` is that of the normal CDFs, or of the quadrature."""

    g: Activation
    model: Model
    names: Names
    level: int = FINE
    centred: bool = False  # whether all means are known to be zero

    @property
    def _source(self) -> str:
        return equations.kernel_source(equations.table_formulas, self.model, self.names)

    @functools.cached_property
    def _tables(self) -> list[str]:
        """The names of the moments that the averages need, the usual ones first."""
        names = {name for name in loops.inputs_of(self._source) if orders_of(name) is not None}
        return [*(name for name in INTEGRALS if name in names), *sorted(names - INTEGRALS.keys())]

    @functools.cached_property
    def integrals(self) -> dict[str, tuple[int, ...]]:
        """The tables that hold no teacher's label, each with its orders of derivative."""
        return {name: orders_of(name) or () for name in self._tables if "_" not in name}

    @property
    def is_closed(self) -> bool:
        """Whether closed forms give all of the `integrals`."""
        return _is_closed(self.g, tuple(self.integrals.values()))

    @functools.cached_property
    def with_label(self) -> dict[str, str | None]:
        """The tables that hold a teacher's label, each with its method or None."""
        if not (form := self.model.target.form):
            return {}
        return {name: tables.method_of(self.g, form, name) for name in self._tables if "_" in name}

    def varied(self, variant: int) -> Tabulated:
        """Itself for variant 0. Any other is a check, with other nodes and floors and no series."""
        return replace(self, level=CHECK) if variant else self

    def finer(self, factor: float) -> Tabulated:
        """With the normal CDFs a level further for each `factor` of 4."""
        return replace(self, level=min(self.level + round(np.log(factor) / np.log(4)), FINE))

    def methods(self, arrays: dict[str, Any]) -> dict[str, str]:
        """How each table is computed, in words."""
        moments = Moments.of(self.g)
        own = {n: moments.method(tuple(zip(orders))) for n, orders in self.integrals.items()}
        return own | {name: str(how) for name, how in self.with_label.items()}

    def steps(self, arrays: dict[str, Any]) -> list[Step]:
        """What fills the tables and then the averages, from the law of the fields."""
        steps = self._filling(tuple(self.integrals), None, arrays) if self.integrals else []
        if not self.is_closed and self.level != CHECK:
            width, own = len(arrays["v"]), {name: arrays[name] for name in self.integrals}
            law = arrays["mean"][:, :width], arrays["cov"][:, :width, :width]
            series, slowly = Series(self.g, *law, own), steps
            steps = [lambda: series() or [step() for step in slowly]]
        if (form := self.model.target.form) and self.with_label:
            y = arrays["y"]
            arrays["sigma_y"] = (
                y[:, len(form.columns)].copy() if form.is_noisy else np.zeros(len(y))
            )
            steps += self._filling(tuple(self.with_label), form, arrays)
        arrays |= equations.parameters(self.model.loss)
        return [*steps, loops.bound(self._source, arrays)]

    def _filling(self, names: Names, form: LabelForm | None, arrays: dict[str, Any]) -> list[Step]:
        """The steps that fill tables, which hold the label of a teacher if there is a `form`."""
        y, width = arrays["y"] if form else np.empty((len(arrays["y"]), 0)), len(arrays["v"])
        out = allocate(arrays, {n: (len(y), *tables.shape_of(n, form, width)) for n in names})
        first = width * len(self.model.rule.vectors)
        sums = tables.sums(form, names, width, first, tuple(map(tuple, (y != 0).tolist())))
        steps, values = evaluation(self.g, sums.groups, self.level, arrays, self.centred)
        if not form:  # each entry is one of the values
            return [*steps, move(values, out, sums.places, sums.rows)]
        weights = np.append(y, 1)[sums.first] * np.append(y, 1)[sums.second]
        arguments = {"rows": sums.rows, "places": sums.places, "weights": weights}
        return [*steps, native.Call(tables.add_up, **arguments, values=values, out=out)]


@functools.lru_cache(maxsize=256)
def _is_closed(g: Activation, kinds: tuple) -> bool:
    return all(has_closed_form(g, *patterns(kinds, size)) for size in range(1, 5))
