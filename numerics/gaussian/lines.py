"""The kernel that integrates along lines: Gauss's rule for averages, the normal CDF for errors."""

import math
from typing import NamedTuple

from numpy import exp

from numerics.codegen.kinds import Cube, Integers, LaneMatrix, LaneVector, Matrix, Vector, run
from numerics.codegen.native import Call
from numerics.gaussian.panels import Cells, Fineness, Line, Panels, Probe, cut

INLINE = ("add_block", "choose_case", "_errors")


class Laws(NamedTuple):
    """Cases in which the fields are mean + root z, for standard normals z. Each has its second
    layer (K, outputs) and its label (outputs,), or a teacher's coefficients. Lines run along the
    first entry of z."""

    mean: Matrix
    root: Cube
    v: Cube
    y: Matrix


class Bundles(NamedTuple):
    """Sums over lines. Each belongs to a `case`, and has `size` rows of `z` from its `first`."""

    case: Integers
    first: Integers
    size: int
    z: Matrix
    weight: Vector


class Block(NamedTuple):
    """Points that wait to be added: `activate` reads the `fields`, then `average` fills `sums`."""

    activate: Call
    average: Call
    fields: LaneMatrix
    z: LaneMatrix
    weight: LaneVector
    sums: Vector
    gauss: LaneVector  # nodes and weights from 0 to 1


def integrate_lines(
    laws: Laws,
    reach: Vector,
    bundles: Bundles,
    line: Line,
    cells: Cells,
    fineness: Fineness,
    probe: Probe,
    panels: Panels,
    block: Block,
    out: Matrix,
) -> None:
    """Add to each bundle's row of `out` its sums, and in the last column its number of panels.

    For a classifying probe the sums are the chances of a wrong answer and of a doubtful one. A
    line with too many panels makes the row NaN.
    """
    width, rank = laws.root.shape[1:]
    for b in range(len(out)):
        case, filled = bundles.case[b], 0
        choose_case(laws, case, line)
        for n in range(bundles.first[b], bundles.first[b] + bundles.size):
            for k in range(width):
                origin = laws.mean[case, k]
                for i in range(1, rank):
                    origin += laws.root[case, k, i] * bundles.z[n, i]
                line.origin[k] = origin
            count = cut(line, reach[case], cells, fineness, probe, panels)
            if count < 0:
                out[b, 0] = math.nan
                break
            out[b, -1] += count
            if probe.margins and probe.kinks:
                for column in range(2):
                    out[b, column] += bundles.weight[n] * _errors(panels.found, count, 2 + column)
                continue
            for p in range(count):
                length = panels.found[p, 1] - panels.found[p, 0]
                t = panels.found[p, 0] + length * block.gauss[0]
                share = bundles.weight[n] * length / math.sqrt(2 * math.pi)
                block.weight[filled] = share * block.gauss[1] * exp(-0.5 * t * t)
                for k in range(width):
                    block.fields[k, filled] = line.origin[k] + t * line.along[k]
                for i in range(rank):
                    block.z[i, filled] = bundles.z[n, i] + (0 * t if i else t)
                filled += 1
                if filled == len(block.weight):
                    add_block(block, out, b)
                    filled = 0
        if filled:
            for s in range(filled, len(block.weight)):
                block.weight[s] = 0.0
            add_block(block, out, b)


def choose_case(laws: Laws, case: int, line: Line) -> None:
    """Give the line the label, the second layer and the direction of one case."""
    for c in range(len(line.y)):
        line.y[c] = laws.y[case, c]
    for k in range(len(line.along)):
        line.along[k] = laws.root[case, k, 0]
        for c in range(line.v.shape[1] if k < len(line.v) else 0):
            line.v[k, c] = laws.v[case, k, c]


def add_block(block: Block, out: Matrix, row: int) -> None:
    """Add the sums over the block's points to a row of `out`."""
    run(block.activate)
    run(block.average)
    for i in range(len(block.sums)):
        out[row, i] += block.sums[i]


def _errors(found: Matrix, count: int, column: int) -> float:
    """The mean over t of a column that is constant on each panel."""
    total = found[count - 1, column]
    for p in range(1, count):
        change = found[p - 1, column] - found[p, column]
        if change:
            total += change * 0.5 * math.erfc(-found[p, 0] / math.sqrt(2.0))
    return total
