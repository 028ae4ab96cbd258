"""The averages of a polynomial loss, from tables of one- to four-point moments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen import equations, loops, native
from numerics.codegen.equations import Names
from numerics.codegen.kinds import LANES, flat, lane_zeros
from numerics.codegen.source import loaded, over_columns
from numerics.gaussian import normal, tables
from numerics.gaussian.closed_forms import closed_source, has_closed_form
from numerics.gaussian.moments import Moments
from numerics.gaussian.normal import CHECK, FINE
from numerics.gaussian.series import Series
from theory import Activation, x
from theory.dynamics.model import Model
from theory.gaussian.moments import INTEGRALS

Step = Callable[[], Any]  # reads some arrays of a workspace, and writes others


@dataclass(frozen=True)
class Tabulated:
    """The named averages. `level` is that of the normal CDFs, or of the quadrature."""

    g: Activation
    model: Model
    names: Names
    level: int = FINE

    @property
    def _source(self) -> str:
        return equations.kernel_source(equations.moment_formulas, self.model, self.names)

    @property
    def integrals(self) -> list[str]:
        """The tables that the averages need."""
        return [name for name in INTEGRALS if name in loops.inputs_of(self._source)]

    def varied(self, variant: int) -> Tabulated:
        """For any variant but 0, another method: other nodes and floors, or no series."""
        return replace(self, level=CHECK) if variant else self

    def finer(self, factor: float) -> Tabulated:
        """With the normal CDFs a level further for each `factor` of 4."""
        return replace(self, level=min(self.level + round(np.log(factor) / np.log(4)), FINE))

    def methods(self, arrays: dict[str, Any]) -> dict[str, str]:
        """How each table is computed, in words."""
        moments = Moments.of(self.g)
        return {n: moments.method(tuple((i,) for i in INTEGRALS[n])) for n in self.integrals}

    def steps(self, arrays: dict[str, Any]) -> list[Step]:
        """What fills the tables and then the averages, from the arrays "mean" and "cov"."""
        clusters, width = arrays["mean"].shape
        kinds = tuple(INTEGRALS[name] for name in self.integrals)
        for name, orders in zip(self.integrals, kinds, strict=True):
            arrays.setdefault(name, np.zeros((clusters, *[width] * len(orders))))
        own = {name: arrays[name] for name in self.integrals}
        is_closed = _is_closed(self.g, kinds)
        steps = (self._closed if is_closed else self._numerical)(kinds, arrays, own)
        return [*steps, loops.bound(self._source, arrays)]

    def _closed(self, kinds: tuple, arrays: dict[str, Any], own: dict[str, Array]) -> list[Step]:
        groups, places, size = _places(kinds, *arrays["mean"].shape)
        values, start, steps = lane_zeros(size // LANES), 0, list[Step]()
        parameters = np.array([self.level, *self.g.values], float)
        for patterns, means, covariances in groups:
            inputs = lane_zeros(len(means) + len(covariances), means.shape[1] // LANES)
            parts = np.split(flat(inputs), [len(means)])
            for name, rows, out in zip(("mean", "cov"), (means, covariances), parts, strict=True):
                steps.append(functools.partial(arrays[name].take, rows, None, out, "clip"))
            end = start + len(patterns) * inputs.shape[1]
            outputs, start = values[start:end].reshape(len(patterns), -1, LANES), end
            kernel = _kernel(self.g, patterns, len(inputs))
            steps.append(native.Call(kernel, inputs=inputs, outputs=outputs, parameters=parameters))
        gathers = zip(places, own.values(), strict=True)
        if self.level == CHECK:
            # A check would round in the same way, so it adds errors of that size. Unless g is a
            # pure power, terms of order one cancel in its closed forms however small they are.
            noise = 1e-15 * np.random.default_rng(0).standard_normal(values.shape)
            least = float(not _is_homogeneous(self.g))
            steps.append(lambda: np.add(values, noise * (np.abs(values) + least), values))
        steps += [functools.partial(values.take, at, None, table, "clip") for at, table in gathers]
        return steps

    def _numerical(self, kinds: tuple, arrays: dict[str, Any], own: dict[str, Array]) -> list[Step]:
        mean, cov = arrays["mean"], arrays["cov"]
        series, moments = Series(self.g, mean, cov, own), Moments.of(self.g)

        def fill() -> None:
            if self.level == CHECK or not series():
                evaluate = functools.partial(moments, level=max(self.level, FINE))
                found = tables.tables(evaluate, kinds, mean, cov)
                for table, values in zip(own.values(), found, strict=True):
                    table[:] = values

        return [fill]


def _is_homogeneous(g: Activation) -> bool:
    pieces = g.pieces()
    return set(pieces.kinks) <= {0} and all(branch.is_polynomial(x) for branch in pieces.branches)


@functools.lru_cache(maxsize=256)
def _is_closed(g: Activation, kinds: tuple) -> bool:
    return all(has_closed_form(g, *tables.patterns(kinds, size)) for size in range(1, 5))


@functools.lru_cache(maxsize=256)
def _kernel(g: Activation, patterns: tuple[tables.Pattern, ...], rows: int) -> Callable[..., None]:
    code = closed_source("moments", g, patterns)
    return loaded(over_columns(code, rows, len(patterns), "LaneMatrix"), normal)


@functools.lru_cache(maxsize=32)
def _places(kinds: tuple, clusters: int, width: int) -> tuple[list[Any], list[Any], int]:
    """For each size of a set of units: its patterns, and where its means and covariances lie. Then
    where each entry of each table lies among all results, and the number of those."""
    sets, gathers = tables.layout(kinds, width)
    cluster, groups, distinct, start = np.arange(clusters)[:, None], [], [], 0
    for patterns, units in sets:
        first, second = (units[side][:, None] for side in np.triu_indices(len(units)))
        means = (cluster * width + units[:, None]).reshape(len(units), -1)
        covariances = ((cluster * width + first) * width + second).reshape(len(first), -1)
        # Spare lanes repeat the last point, so that they take no path of their own.
        spare = [(0, 0), (0, -means.shape[1] % LANES)]
        groups.append((patterns, np.pad(means, spare, "edge"), np.pad(covariances, spare, "edge")))
        count = groups[-1][1].shape[1]
        results = start + np.arange(len(patterns) * count).reshape(-1, count)
        by_cluster = results[:, : means.shape[1]].reshape(len(patterns), clusters, -1)
        distinct.append(by_cluster.transpose(1, 0, 2).reshape(clusters, -1))
        start += results.size
    return groups, [np.hstack(distinct).take(gather, axis=1) for gather in gathers], start
