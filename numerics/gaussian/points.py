"""Plain points of a Sobol sequence, and the kernel that sums an integrand over them."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import where
from scipy.special import ndtri

from numerics.checks import Array
from numerics.codegen.kinds import Integers, LaneMatrix, LaneVector, Matrix, Vector
from numerics.codegen.native import Call
from numerics.gaussian.lines import Block, Laws, add_block, choose_case
from numerics.gaussian.panels import ROUNDING, Line

FAST, INLINE = ("sum_over_points",), ("add_block", "choose_case")
MOST_HELD = 4096  # rows of a stream
CELLS, ZOOM, TABLES = 4096, 64, 5  # each table of quantiles magnifies the tail of the one before


class Stream:
    """Standard normals from one scrambled Sobol sequence. Each pass over it gives the next `count`
    rows, in pieces that overwrite each other.

    The errors of successive passes cancel, as those of one long rule do.
    """

    def __init__(self, count: int, dim: int, seed: tuple[int, ...]) -> None:
        from scipy.stats import qmc  # slow to import

        self._new_sequence = functools.partial(qmc.Sobol, dim, rng=np.random.default_rng(seed))
        self.count, self._sequence = count, self._new_sequence()
        self._piece = np.empty((min(count, MOST_HELD), dim))
        self._convert = Call(_to_normals, cells=self._piece.ravel(), quantiles=_quantiles())

    def __iter__(self) -> Iterator[Array]:
        if self._sequence.num_generated + self.count > self._sequence.maxn:
            self._sequence = self._new_sequence()
        for _ in range(self.count // len(self._piece)):
            self._piece[:] = self._sequence.random(len(self._piece))
            self._convert()
            yield self._piece


@functools.cache
def _quantiles() -> Array:
    chances = np.outer(float(ZOOM) ** -np.arange(TABLES), np.arange(CELLS + 2) / CELLS)
    return ndtri(np.clip(chances, 2.0**-32, 0.6))


def _to_normals(cells: Vector, quantiles: Matrix) -> None:
    """`ndtri` in place, ten times quicker than SciPy's. It moves a variance by about 1e-6."""
    for n in range(len(cells)):
        tail, table = min(cells[n], 1 - cells[n]) + 2.0**-31, 0
        while tail * ZOOM < 1 and table < TABLES - 1:
            tail, table = tail * ZOOM, table + 1
        i = int(tail * CELLS)
        z = quantiles[table, i] + (tail * CELLS - i) * (
            quantiles[table, i + 1] - quantiles[table, i]
        )
        cells[n] = math.copysign(z, cells[n] - 0.5)


def count_wrong(
    line: Line,
    fields: LaneMatrix,
    g: LaneMatrix,
    features: LaneMatrix,
    weight: LaneVector,
    exact: Matrix,
    outputs: LaneVector,
    sums: Vector,
) -> None:
    """Set `sums` to the weight of the points whose answer is wrong, where a tie is a coin toss;
    and to that of the ties that may be the work of rounding, since a field is outside the
    intervals on which g is `exact`."""
    wrong = doubt = 0 * weight[0]
    for p in range(len(weight)):
        own = noise = ties = beaten = 0 * weight[p]
        for c in range(len(outputs)):
            phi = 0 * weight[p]
            for k in range(len(line.v)):
                term = line.v[k, c] * g[k, p]
                phi, noise = phi + term, noise + 10 * ROUNDING * abs(term)
            label = 0 * phi + (0.0 if len(features) else line.y[c])
            for i in range(len(features)):
                label = label + line.y[i] * features[i, p]
            outputs[c], own = phi, own + label * phi
        for c in range(len(outputs)):
            if len(outputs) == 1 or line.y[c] == 0:
                lead = own - (outputs[c] if len(outputs) > 1 else 0 * own)
                beaten = where(lead < -noise, 1.0, beaten)
                ties = ties + where(abs(lead) <= noise, 1.0, 0.0)
        wrong = wrong + weight[p] * where(beaten > 0, 1.0, ties / (ties + 1))
        unsure = 0 * own
        for k in range(len(line.v) if (ties > 0).any() else 0):
            is_sure = (fields[k, p] == 0) | (0 * own + line.v[k, 0] == 0)
            for n in range(len(exact)):
                is_sure = is_sure | ((exact[n, 0] <= fields[k, p]) & (fields[k, p] <= exact[n, 1]))
            unsure = where(is_sure, unsure, 1.0)
        doubt = doubt + where(ties * (1 - beaten) > 0, weight[p] * unsure, 0.0)
    sums[0], sums[1] = wrong.sum(), doubt.sum()


class Batch(NamedTuple):
    """Cases, each with a 1 if its root is not that of the one before; rows of z, and their
    weights; and the sums."""

    laws: Laws
    has_new_root: Integers
    z: Matrix
    weights: Vector
    out: Matrix


def sum_over_points(
    batch: Batch, line: Line, block: Block, entries: Matrix, shares: Vector, spread: LaneMatrix
) -> None:
    """Add to each case's sums, a block of points at a time.

    `entries` and `shares` are the block's z and weights without lanes. `spread` holds root z for
    the cases that share it.
    """
    laws, has_new_root, z, weights, out = batch
    width, rank = laws.root.shape[1:]
    for start in range(0, len(z), entries.shape[1]):
        for s in range(entries.shape[1]):
            shares[s] = weights[start + s]
            for i in range(rank):
                entries[i, s] = z[start + s, i]
        for case in range(len(out)):
            # Four sums side by side keep the multipliers busy.
            for p in range(0, len(block.weight) * has_new_root[case], 4):
                for k in range(width):
                    a = b = c = d = 0 * block.weight[p]
                    for i in range(rank):
                        root = laws.root[case, k, i]
                        a, b = a + root * block.z[i, p], b + root * block.z[i, p + 1]
                        c, d = c + root * block.z[i, p + 2], d + root * block.z[i, p + 3]
                    spread[k, p], spread[k, p + 1], spread[k, p + 2], spread[k, p + 3] = a, b, c, d
            for k in range(width):
                for p in range(len(block.weight)):
                    block.fields[k, p] = laws.mean[case, k] + spread[k, p]
            choose_case(laws, case, line)
            add_block(block, out, case)
