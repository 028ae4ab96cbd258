"""A function of all K fields, ready to be summed along lines or over points."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from numerics.checks import Array
from numerics.codegen import activations, equations, labels, loops, native, samples
from numerics.codegen.equations import Names
from numerics.codegen.kinds import LANES, flat, in_lanes, lane_zeros
from numerics.codegen.source import loaded
from numerics.codegen.steps import in_turn
from numerics.gaussian.cells import cells_of, polynomial_pieces
from numerics.gaussian.lines import Block, Bundles, Laws, integrate_lines
from numerics.gaussian.panels import Fineness, Line, Panels, Probe
from numerics.gaussian.points import Batch, count_wrong, sum_over_points
from numerics.gaussian.quadrature import lobatto_nodes, unit_rule
from numerics.gaussian.segments import Scratch, wrong_on_segments
from theory import Activation, activation, x
from theory.dynamics.integrands import average_shapes, extra_fields, growth, label_switches
from theory.dynamics.model import Model
from theory.dynamics.target import LabelForm
from theory.rules.switches import Switches, switches

BLOCK = 16  # panels that are added up at once
BLOCK_OF_POINTS = BLOCK * LANES
MOST_PANELS_PER_LINE = 4000
WORTH_A_LINE = 300  # panels; past this, plain points of a Sobol rule do more for their cost
KEPT_CALLS = 16
EXACT = 1e-12  # the finest tolerance

# Lobatto's nodes reach the ends of a panel. They stop just short, on the inner side of any kink.
_lobatto = lobatto_nodes(LANES) * (1 - 1e-11)
_PROBES = in_lanes([(1 + _lobatto) / 2, *np.linalg.inv(legendre.legvander(_lobatto, 7)).T])[:, 0]
_GAUSS = in_lanes(unit_rule(LANES))[:, 0]


class Integrand:
    """The averages of `samples.point_formulas`; or without a model, the chances of a wrong answer
    and of one that rounding decides. Results are rows, which `named` takes apart.

    The fields are the units', the rule's `extra_fields`, and a teacher's ridges. All else that the
    rule's signals read is `given`.
    """

    def __init__(
        self,
        g: Activation,
        model: Model | None,
        form: LabelForm | None,
        names: Names,
        width: int,
        rank: int,
        outputs: int,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        self.g, self.model, self.form, self.names, self.rank = g, model, form, names, rank
        self._extras = extra_fields(model, width) if model else {}
        self._first_ridge = max((rows.stop for rows in self._extras.values()), default=width)
        extras = (activation("linear"),) * (self._first_ridge - width)
        self.functions = (g,) * width + extras + (form.functions if form else ())  # of each field
        self.work = 0.0  # panels so far, each counted by its cost
        origin, along = np.zeros((2, len(self.functions)))
        # After the label comes any line that the loss's slope loses: a gain, and offsets.
        y = np.zeros(
            len(form.features) if form else outputs + (1 + outputs) * (samples.FIT[0] in names)
        )
        self._line = Line(origin, along, np.zeros((width, outputs)), y)
        per_output = (outputs,) if outputs > 1 else ()
        shapes = average_shapes(model, width, per_output) if model else {}
        shapes |= {n: (width, rank) for n in names if n.startswith("hz")}
        shapes |= dict.fromkeys(samples.FIT, per_output)
        self._shapes = {name: shapes.get(name, ()) for name in names}
        self._ends = [0, *itertools.accumulate(map(math.prod, self._shapes.values()))]
        self.size = self._ends[-1]
        self._given = {**(given or {}), "v": self._line.v.reshape(width, *per_output)}
        self._given["head"] = self._line.v.reshape(1, -1)
        self._given |= {"units": width, **equations.parameters(model.loss, g)} if model else {}
        self._given |= (
            {"coefficients": y[None]} if form else {"y": y[:outputs].reshape(1, *per_output)}
        )
        if samples.FIT[0] in names:
            self._given |= {
                "gain": y[outputs : outputs + 1],
                "offset": y[-outputs:].reshape(1, *per_output),
            }
        self._distinct = tuple(dict.fromkeys(self.functions))
        self._rows = np.array([2 * self._distinct.index(function) for function in self.functions])
        self.kinds = np.equal.outer(self._rows, np.unique(self._rows))  # which function each has
        self._degree, self._growth = growth(g, model, form)
        self._calls: dict[tuple, native.Call] = {}
        self._sums: dict[tuple, tuple[native.Call, Batch]] = {}
        self._usual_panels: dict[tuple, float] = {}
        self._panels = Panels(
            np.empty((MOST_PANELS_PER_LINE, 4)), np.empty((200, 3)), np.empty((len(origin), 4))
        )

    def named(self, rows: Array) -> dict[str, Array]:
        """Views of each average in rows of sums."""
        parts = zip(self._shapes.items(), self._ends, self._ends[1:], strict=False)
        return {n: rows[..., a:b].reshape(*rows.shape[:-1], *shape) for (n, shape), a, b in parts}

    def reach(self, spread: Array, tolerance: float) -> Array:
        """How many standard deviations matter, if the fields move by `spread` with each."""
        tail = math.sqrt(-2 * math.log(tolerance)) + 0.3 * bool(self.model) * self._degree
        return np.minimum(tail + 4 * bool(self.model) * self._growth * spread, 37.0)

    def along_lines(
        self, laws: Laws, bundles: Bundles, tolerance: float, variant: int = 0
    ) -> Array:
        """Each bundle's sums, with each line good to about `tolerance`; NaN if g varies too fast.

        Each `variant` has panels of its own.
        """
        out = np.zeros((len(bundles.case), self.size + 1))
        laws = Laws(*map(np.ascontiguousarray, laws))
        if (
            not (self.model or self.form)
            and len(self._line.y) == 1
            and _is_piecewise_linear(self.g)
        ):
            kinks = np.array(activations.kinks(self.g), float)
            arguments: dict[str, Any] = {"laws": laws, "bundles": bundles, "kinks": kinks}
            native.Call(wrong_on_segments, scratch=self._scratch, out=out, **arguments)()
            self.work += out[:, -1].sum() * self.cost
            return out[:, :-1]
        sd = np.abs(laws.root).max(axis=2) * laws.root.shape[2] ** 0.5
        reach = self.reach(np.abs(laws.root[:, :, 0]).max(axis=1), tolerance) + 0.13 * variant
        extent = np.max((np.abs(laws.mean) + (reach.max() + 4) * sd) * laws.root[..., 0].any())
        # Gauss's rule errs by the 16th power of a panel's length, and its polynomial by the 8th.
        length = (tolerance / EXACT) ** (1 / 16) * (1 - 0.02 * variant)
        fit = 10.0 ** round(math.log10(tolerance) / 2 - (not self.model))
        octaves = max(5, math.frexp(extent)[1])
        cells = cells_of(self._distinct, octaves, fit) if extent < 1e300 else None
        if cells is None:
            return out[:, :-1] + np.nan
        widest = 1.6 * length / self._degree**0.25 if self.model else np.inf
        fineness = Fineness(widest, 0.7 * length, 5 - math.log(tolerance), tolerance / 10)
        arguments = {"laws": laws, "reach": reach, "bundles": bundles, "out": out}
        if (key := (octaves, fit, fineness)) not in self._calls:
            own = {"line": self._line, "probe": self._probe, "panels": self._panels}
            own |= {
                "block": self._block,
                "cells": cells._replace(rows=self._rows),
                "fineness": fineness,
            }
            self._calls[key] = native.Call(integrate_lines, **own, **arguments)
        self._calls[key].changed(**arguments)()
        self.work += out[:, -1].sum() * self.cost
        return out[:, :-1]

    def panels_per_line(self, laws: Laws, tolerance: float) -> float:
        """The mean number of panels on lines through the means, for fields of about this size. It
        is infinite if g varies too fast."""
        key = tolerance, *(math.frexp(np.abs(part).max())[1] for part in laws[:3])
        if key not in self._usual_panels:
            cases, before = np.arange(len(laws.mean)), self.work
            central = Bundles(cases, 0 * cases, 1, np.zeros((1, self.rank)), np.ones(1))
            is_possible = np.isfinite(self.along_lines(laws, central, tolerance)).all()
            panels = (self.work - before) / self.cost / len(cases)
            self._usual_panels[key] = panels if is_possible else math.inf
        return self._usual_panels[key]

    def at_points(self, laws: Laws, pieces: Iterable[Any], weighted: bool = False) -> Array:
        """The means of each case over the rows of z in the `pieces`, which fill whole blocks. If
        they are `weighted`, a last column has the weights."""
        cases, count, block = len(laws.mean), 0, self._block
        total = np.zeros((cases, self.size))
        for z in pieces:
            # Binding a call costs more than a small rule does, so it is kept, with its arrays.
            if (key := (cases, len(z))) not in self._sums:
                own, nodes = Laws(*(np.zeros(p.shape) for p in laws)), np.zeros((len(z), self.rank))
                batch = Batch(own, np.ones(cases, np.int64), nodes, np.ones(len(z)), total.copy())
                scratch = {"entries": flat(block.z), "shares": flat(block.weight)}
                scratch |= {"spread": lane_zeros(*block.fields.shape[:2])}
                call = native.Call(
                    sum_over_points, batch=batch, line=self._line, block=block, **scratch
                )
                self._sums = dict([*self._sums.items(), (key, (call, batch))][-KEPT_CALLS:])
            call, (own, is_new, own_z, weights, out) = self._sums[key]
            own.mean[:], own.root[:], own.v[:], own.y[:], out[:] = *laws, 0
            own_z[:], weights[:] = z[:, : self.rank], z[:, -1] if weighted else 1
            is_new[1:] = (own.root[1:] != own.root[:-1]).any(axis=(1, 2))
            call()
            total, count = total + out, count + len(z)
        self.work += cases * count / LANES * self.cost
        return total if weighted else total / count

    @functools.cached_property
    def cost(self) -> float:
        """The work of one panel."""
        width = len(self._line.v)
        noises = sum(name.startswith("N") for name in self.names)
        return 1 + len(self.functions) / 4 + noises * (width / 6) ** 2

    def _activation(self, *points: int) -> tuple[list[native.Call], Array, Array, Array]:
        """The calls that evaluate g, g′ and any teacher's features; and the arrays of the fields,
        of g and g′, and of the features."""
        width, count = len(self._line.v), len(self._line.y) if self.form else 0
        fields, g = lane_zeros(len(self.functions), *points), lane_zeros(2, width, *points)
        features = lane_zeros(count, *points)
        calls, ridges = (
            [activations.compiled(self.g, fields[:width], g)],
            fields[self._first_ridge :],
        )
        calls += labels.features(self.form, ridges, features) if self.form else []
        return calls, fields, g, features

    def _tables(self, fields: Array, g: Array, features: Array) -> dict[str, Any]:
        """The arrays of `_activation` and all that is given, by their names in generated code."""
        own = {"fields": slice(len(self._line.v)), **self._extras}
        tables = {name: fields[None, rows] for name, rows in own.items()}
        tables |= {"trace": fields[own["trace"]]} if "trace" in own else {}
        return self._given | tables | {"g0": g[:1], "g1": g[1:], "features": features[None]}

    @functools.cached_property
    def _block(self) -> Block:
        (calls, fields, g, features), sums = self._activation(BLOCK), np.zeros(self.size)
        z, weight = lane_zeros(self.rank, BLOCK), lane_zeros(BLOCK)
        if self.model:
            arrays = self._tables(fields, g, features) | {"z": z[None], "weight": weight}
            subject = self.model, self.names, *samples.needed(self.model, self.g)
            code = equations.kernel_source(samples.point_formulas, *subject)
            average = loops.bound(code, arrays | self.named(sums[None]))
        else:
            tables = {
                "fields": fields,
                "g": g[0],
                "features": features,
                "weight": weight,
                "sums": sums,
            }
            own = {"exact": polynomial_pieces(self.g), "outputs": lane_zeros(self._line.v.shape[1])}
            average = native.Call(count_wrong, line=self._line, **tables, **own)
        return Block(in_turn(*calls), average, fields, z, weight, sums, _GAUSS)

    @functools.cached_property
    def _scratch(self) -> Scratch:
        width, z = len(self._line.v), lane_zeros(self.rank)
        fields = lane_zeros(width)
        g = lane_zeros(2, width)
        crossings = lane_zeros(width, len(activations.kinks(self.g)))
        activate = activations.compiled(self.g, fields, g)
        return Scratch(activate, fields, g, z, z, lane_zeros(width), crossings)

    @functools.cached_property
    def _probe(self) -> Probe:
        outputs, loss = self._line.v.shape[1], self.model.loss if self.model else None
        (calls, fields, g, features), values = self._activation(), lane_zeros(2, outputs)
        margins = loss is None or loss.couples_outputs
        kinks, bends = (len(loss.kinks), len(loss.bends)) if loss else (1, 0)
        label_kinks, label_bends = label_switches(self.form)
        rule = switches(self.model.rule, self.g) if self.model else Switches([], [])
        # The rows: the kinks of the label and of the rule; the loss's own; and then their bends.
        width = len(self._line.v)
        first = len(label_kinks) + width * len(rule.kinks)
        last = first + (1 if margins else kinks + bends)
        rule_bends = last + len(label_bends)
        rows, switch = lane_zeros(rule_bends + width * len(rule.bends), outputs), calls[0]
        if self.form:
            calls += labels.of_ridges(self.form, label_kinks, features, rows[: len(label_kinks)])
            calls += labels.of_ridges(self.form, label_bends, features, rows[last:rule_bends])
        if any(rule):
            arrays = self._tables(*(part[..., None, :] for part in (fields, g, features)))
            own = {"kink": rows[len(label_kinks) : first], "bend": rows[rule_bends:]}
            calls.append(self._rule_switches(arrays, own))
        if loss and last > first and not margins:
            kernel = loaded(samples.loss_switches_source(loss))
            parameters = np.array(loss.values, float)
            switch = native.Call(
                kernel, inputs=values, outputs=rows[first:last], parameters=parameters
            )
        return Probe(
            activate=in_turn(*calls),
            switch=switch,
            fields=fields,
            g=g,
            outputs=values,
            sizes=lane_zeros(outputs),
            switches=rows,
            features=features,
            first=first,
            kinks=first + kinks,
            margins=margins,
            nodes=_PROBES,
        )

    def _rule_switches(self, arrays: dict[str, Any], rows: dict[str, Array]) -> native.Call:
        """The call that fills the `rows` of each kind, a row for each unit and each switch."""
        shape = 1, *self._given["v"].shape, 1, LANES
        for kind, table in rows.items():
            arrays |= {f"{kind}{i}": part for i, part in enumerate(table.reshape(-1, *shape))}
        code = equations.kernel_source(samples.switch_formulas, self.model, (), self.g)
        return loops.bound(code, arrays)


@functools.lru_cache(maxsize=256)
def _is_piecewise_linear(g: Activation) -> bool:
    return not any(branch.has(x) for branch in g.pieces(1).branches)
