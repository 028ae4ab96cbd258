"""The averages of polynomials in g and g′, from tables of one- to four-point moments."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen import equations, loops, native
from numerics.codegen.equations import Names
from numerics.codegen.steps import Step, allocate, move
from numerics.gaussian import mixed, tables
from numerics.gaussian.closed_forms import has_closed_form
from numerics.gaussian.groups import Group, evaluation
from numerics.gaussian.moments import Moments
from numerics.gaussian.normal import CHECK, FINE
from numerics.gaussian.series import Series
from theory import Activation
from theory.dynamics.model import Model
from theory.gaussian.moments import INTEGRALS, orders_of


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

    @property
    def _tables(self) -> list[str]:
        """The names of the moments that the averages need, the usual ones first."""
        names = {name for name in loops.inputs_of(self._source) if orders_of(name) is not None}
        return [*(name for name in INTEGRALS if name in names), *sorted(names - INTEGRALS.keys())]

    @property
    def integrals(self) -> dict[str, tuple[int, ...]]:
        """The tables that hold no teacher's label, each with its orders of derivative."""
        return {name: orders_of(name) or () for name in self._tables if "_" not in name}

    @property
    def is_closed(self) -> bool:
        """Whether closed forms give all of the `integrals`."""
        return _is_closed(self.g, tuple(self.integrals.values()))

    @property
    def with_label(self) -> dict[str, str | None]:
        """The tables that hold a teacher's label, each with its method or None."""
        if not (form := self.model.target.form):
            return {}
        return {name: mixed.method_of(self.g, form, name) for name in self._tables if "_" in name}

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
        clusters, width = len(arrays["mean"]), len(arrays["v"])
        integrals = self.integrals
        kinds = tuple(integrals.values())
        own = allocate(arrays, {n: (clusters, *[width] * len(integrals[n])) for n in integrals})
        if not kinds:
            steps = list[Step]()
        elif self.is_closed:
            groups, places = _groups(kinds, clusters, width)
            steps, values = evaluation(self.g, groups, self.level, arrays, self.centred)
            steps.append(move(values, own, places))
        else:
            steps = [self._numerical(kinds, arrays)]
        steps += self._mixed(arrays) if self.with_label else []
        arrays |= equations.parameters(self.model.loss)
        return [*steps, loops.bound(self._source, arrays)]

    def _numerical(self, kinds: tuple, arrays: dict[str, Any]) -> Step:
        width, own = len(arrays["v"]), {name: arrays[name] for name in self.integrals}
        mean, cov = arrays["mean"][:, :width], arrays["cov"][:, :width, :width]
        series, moments = Series(self.g, mean, cov, own), Moments.of(self.g)
        evaluate = functools.partial(moments, level=max(self.level, FINE))

        def fill() -> None:
            if self.level == CHECK or not series():
                found = tables.tables(evaluate, kinds, mean, cov)
                for table, values in zip(own.values(), found, strict=True):
                    table[:] = values

        return fill

    def _mixed(self, arrays: dict[str, Any]) -> list[Step]:
        """The steps that fill the tables that hold a teacher's label."""
        form = self.model.target.form
        names = tuple(self.with_label)
        y = arrays["y"]
        width = len(arrays["v"])
        assert form is not None
        arrays["sigma_y"] = y[:, len(form.columns)].copy() if form.is_noisy else np.zeros(len(y))
        out = allocate(arrays, {n: (len(y), *mixed.shape_of(n, form, width)) for n in names})
        first = width * len(self.model.rule.vectors)
        sums = mixed.sums(form, names, width, first, tuple(map(tuple, (y != 0).tolist())))
        steps, values = evaluation(self.g, sums.groups, self.level, arrays, self.centred)
        weights = np.append(y, 1)[sums.first] * np.append(y, 1)[sums.second]
        arguments = {"rows": sums.rows, "places": sums.places, "weights": weights}
        return [*steps, native.Call(mixed.add_up, **arguments, values=values, out=out)]


@functools.lru_cache(maxsize=256)
def _is_closed(g: Activation, kinds: tuple) -> bool:
    return all(has_closed_form(g, *tables.patterns(kinds, size)) for size in range(1, 5))


@functools.lru_cache(maxsize=32)
def _groups(kinds: tuple, clusters: int, width: int) -> tuple[list[Group], Array]:
    """A group for each size of a set of units, and where in their values the tables lie."""
    sets, gathers = tables.layout(kinds, width)
    groups, distinct, start = [], [], 0
    for patterns, units in sets:
        members = np.vstack([np.arange(clusters).repeat(units.shape[1]), np.tile(units, clusters)])
        groups.append(group := Group(patterns, (), members))
        places = start + np.arange(group.size).reshape(len(patterns), -1)[:, : members.shape[1]]
        distinct.append(np.hstack([*places.reshape(len(patterns), clusters, -1)]))
        start += group.size
    return groups, np.hstack(
        [np.hstack(distinct).take(gather, axis=1).ravel() for gather in gathers]
    )
