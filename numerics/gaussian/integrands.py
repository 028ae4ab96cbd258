"""A function of all K fields, ready to be summed along lines or over points."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from numerics.checks import Array
from numerics.codegen import activations, equations, loops, native
from numerics.codegen.equations import Names
from numerics.codegen.kinds import LANES, flat, in_lanes, lane_zeros
from numerics.codegen.source import loaded
from numerics.gaussian.lines import Block, Bundles, Laws, integrate_lines
from numerics.gaussian.panels import Cells, Fineness, Line, Panels, Probe
from numerics.gaussian.quadrature import panel_ends
from numerics.gaussian.segments import Scratch, wrong_on_segments
from theory import Activation, x
from theory.activations.vetting import degree
from theory.dynamics.model import Model

BLOCK = 16  # panels that are added up at once
MOST_PANELS = 4000  # on one line
WORTH_A_LINE = 300  # panels; past this, plain points of a Sobol rule do more for their cost
EXACT = 1e-12  # the finest tolerance

# Lobatto's nodes reach the ends of a panel. They stop just short, on the inner side of any kink.
_probes = np.array([-1, *legendre.legroots(legendre.legder(np.eye(8)[7])), 1]) * (1 - 1e-11)
_PROBES = in_lanes([(1 + _probes) / 2, *np.linalg.inv(legendre.legvander(_probes, 7)).T])[:, 0]
_GAUSS = in_lanes((np.array(legendre.leggauss(LANES)) + np.array([[1], [0]])) / 2)[:, 0]


class Integrand:
    """The averages of `equations.point_formulas`; or without a model, the chances of a wrong answer
    and of one that rounding decides. Results are rows, which `named` takes apart."""

    def __init__(
        self, g: Activation, model: Model | None, names: Names, width: int, rank: int, outputs: int
    ) -> None:
        self.g, self.model, self.names, self.rank = g, model, names, rank
        self.work = 0.0  # panels so far, each counted by its cost
        self._line = Line(
            np.zeros(width), np.zeros(width), np.zeros((width, outputs)), np.zeros(outputs)
        )
        per_output = (outputs,) * (outputs > 1)
        axes = {"a": (), "hz": (rank,), "u": per_output, "N": (width,)}
        self._shapes = {name: (width, *axes[name]) if name in axes else () for name in names}
        self._ends = np.cumsum([0, *map(math.prod, self._shapes.values())])
        self.size = int(self._ends[-1])
        self._second_layer = (
            self._line.v.reshape(width, *per_output),
            self._line.y.reshape(1, *per_output),
        )
        self._block = functools.cache(self._new_block)
        self._panels = Panels(np.empty((MOST_PANELS, 4)), np.empty((200, 3)), np.empty((width, 4)))

    def named(self, rows: Array) -> dict[str, Array]:
        """Views of each average in rows of sums."""
        parts = zip(self._shapes.items(), self._ends, self._ends[1:], strict=False)
        return {n: rows[..., a:b].reshape(*rows.shape[:-1], *shape) for (n, shape), a, b in parts}

    def reach(self, spread: Array, tolerance: float) -> Array:
        """How many standard deviations matter, if the fields move by `spread` with each."""
        tail = math.sqrt(-2 * math.log(tolerance)) + 0.3 * bool(self.model) * _degree(self.g)
        return np.minimum(tail + 4 * bool(self.model) * self.g.growth * spread, 37.0)

    def along_lines(
        self, laws: Laws, bundles: Bundles, tolerance: float, variant: int = 0
    ) -> Array:
        """Each bundle's sums, with each line good to about `tolerance`; NaN if g varies too fast.

        Each `variant` has panels of its own.
        """
        out = np.zeros((len(bundles.case), self.size + 1))
        laws = Laws(*map(np.ascontiguousarray, laws))
        if not self.model and len(self._line.y) == 1 and _is_piecewise_linear(self.g):
            kinks = np.array(activations.kinks(self.g), float)
            arguments = {"laws": laws, "bundles": bundles, "kinks": kinks, "out": out}
            native.Call(wrong_on_segments, scratch=self._scratch, **arguments)()
            self.work += out[:, -1].sum() * self.cost
            return out[:, :-1]
        sd = np.abs(laws.root).max(axis=2) * laws.root.shape[2] ** 0.5
        reach = self.reach(np.abs(laws.root[:, :, 0]).max(axis=1), tolerance) + 0.13 * variant
        extent = np.max((np.abs(laws.mean) + (reach.max() + 4) * sd) * laws.root[..., 0].any())
        # Gauss's rule errs by the 16th power of a panel's length, and its polynomial by the 8th.
        length = (tolerance / EXACT) ** (1 / 16) * (1 - 0.02 * variant)
        fit = 10.0 ** round(math.log10(tolerance) / 2 - (not self.model))
        cells = _cells(self.g, max(5, math.frexp(extent)[1]), fit) if extent < 1e300 else None
        if cells is None:
            return out[:, :-1] + np.nan
        widest = 1.6 * length / _degree(self.g) ** 0.25 if self.model else np.inf
        native.Call(
            integrate_lines,
            laws=laws,
            reach=reach,
            bundles=bundles,
            line=self._line,
            cells=cells,
            fineness=Fineness(widest, 0.7 * length, 5 - math.log(tolerance), tolerance / 10),
            probe=self._probe,
            panels=self._panels,
            block=self._block(BLOCK if self.model else 0),
            out=out,
        )()
        self.work += out[:, -1].sum() * self.cost
        return out[:, :-1]

    def panels_per_line(self, laws: Laws, tolerance: float) -> float:
        """The mean number on lines through the means: infinite if g varies too fast."""
        cases, before = np.arange(len(laws.mean)), self.work
        central = Bundles(cases, 0 * cases, 1, np.zeros((1, self.rank)), np.ones(1))
        is_possible = np.isfinite(self.along_lines(laws, central, tolerance)).all()
        return (self.work - before) / self.cost / len(cases) if is_possible else math.inf

    def at_points(self, laws: Laws, z: Array) -> Array:
        """The means of each case over the rows of `z`, whose number is a power of two."""
        count = len(z)
        block = self._block(min(count, 1024) // LANES)
        block.weight[:], out = 1 / count, np.zeros((len(laws.mean), self.size))
        for part in np.split(z, count // block.weight.size):
            flat(block.z)[:] = part.T
            for row, mean, root, self._line.v[:], self._line.y[:] in zip(out, *laws, strict=True):
                np.add(root @ part.T, mean[:, None], out=flat(block.fields))
                block.activate()
                block.average()
                row += block.sums
        self.work += len(out) * count / LANES * self.cost
        return out

    @property
    def cost(self) -> float:
        """The work of one panel."""
        width = len(self._line.v)
        return 1 + width / 4 + (width / 6) ** 2 * ("N" in self.names)

    def _new_block(self, panels: int) -> Block:
        width, sums = len(self._line.v), np.zeros(self.size)
        fields, g = lane_zeros(width, panels or 1), lane_zeros(2, width, panels or 1)
        z, weight = lane_zeros(self.rank, panels), lane_zeros(panels)
        average = activate = activations.compiled(self.g, fields, g)
        if self.model:
            arrays: dict[str, Any] = dict(zip("vy", self._second_layer, strict=True))
            arrays |= {"g0": g[:1], "g1": g[1:], "z": z[None], "weight": weight}
            code = equations.kernel_source(equations.point_formulas, self.model, self.names)
            average = loops.bound(
                code, arrays | self.named(sums[None]) | self.model.loss.parameters
            )
        return Block(activate, average, fields, z, weight, sums, _GAUSS)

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
        width, outputs = self._line.v.shape
        fields, g, values = lane_zeros(width), lane_zeros(2, width), lane_zeros(2, outputs)
        loss = self.model.loss if self.model else None
        margins = loss is None or loss.couples_outputs
        kinks, bends = (len(loss.kinks), len(loss.bends)) if loss else (1, 0)
        switch = activate = activations.compiled(self.g, fields, g)
        switches = lane_zeros(1 if margins else kinks + bends, outputs)
        if loss and len(switches) and not margins:
            kernel = loaded(equations.switches_source(loss))
            parameters = np.array(loss.values, float)
            switch = native.Call(kernel, inputs=values, outputs=switches, parameters=parameters)
        sizes = lane_zeros(outputs)
        return Probe(activate, switch, fields, g, values, sizes, switches, kinks, margins, _PROBES)


@functools.lru_cache(maxsize=256)
def _degree(g: Activation) -> float:
    """A bound on the power with which g grows."""
    return max(1.0, *(degree(branch) for branch in g.pieces().branches))


@functools.lru_cache(maxsize=256)
def _is_piecewise_linear(g: Activation) -> bool:
    return not any(branch.has(x) for branch in g.pieces(1).branches)


@functools.lru_cache(maxsize=256)
def _cells(g: Activation, octaves: int, fit: float) -> Cells | None:
    """Cells on which polynomials fit g and g′ out to 2 to the power `octaves`, unless too many."""
    kinks = np.array(activations.kinks(g))
    exact = [branch.is_polynomial(x) and degree(branch) < 8 for branch in g.pieces().branches]
    polynomial = np.transpose([[-np.inf, *kinks], [*kinks, np.inf]])[np.array(exact, bool)]
    functions = [activations.function(g, order) for order in (0, 1)]
    try:
        ends = panel_ends(functions, activations.landmarks(g), 2.0**octaves, fit)
    except OverflowError:
        return None
    for low, high in polynomial:
        ends = ends[(ends <= low) | (ends >= high)]
    ends = np.array([[-np.inf, *ends, np.inf], [-np.inf, *-ends[::-1], np.inf]])
    widths = np.diff(ends)
    is_kink = [np.isin(side * row[1:], kinks) for side, row in zip((1, -1), ends, strict=True)]
    spans = np.where(is_kink, 0, np.minimum(widths, np.roll(widths, -1, axis=1)))
    return Cells(ends, spans, np.ascontiguousarray(polynomial))
