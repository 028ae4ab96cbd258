"""The kernel for the classification error of one output, if g is linear between its kinks.

The output is then linear between the kinks along a line, so its zeros need no search. That lets
the lanes be eight lines, which is some ten times quicker than `lines`.
"""

from typing import NamedTuple

from numpy import maximum, minimum, where
from scipy.special import erfc

from numerics.codegen.kinds import LANES, LaneMatrix, LaneVector, Matrix, Vector, run
from numerics.codegen.native import Call
from numerics.gaussian.lines import Bundles, Laws
from numerics.gaussian.panels import ROUNDING

FAR = 9.0  # standard deviations


class Scratch(NamedTuple):
    """`activate` turns `fields` into `g`. `z` and its `entries` are one array, whose first row
    holds the weights of the lines; `crossings` (K, kinks) are where each unit meets each kink."""

    activate: Call
    fields: LaneVector
    g: LaneMatrix
    z: LaneVector
    entries: Matrix
    origins: LaneVector
    crossings: LaneMatrix


def wrong_on_segments(
    laws: Laws, bundles: Bundles, kinks: Vector, scratch: Scratch, out: Matrix
) -> None:
    """Add to each bundle's row of `out` the chance of a wrong answer, and last its lines."""
    _, fields, g, z, entries, origins, crossings = scratch
    width, rank = laws.root.shape[1:]
    for b in range(len(out)):
        case, end = bundles.case[b], bundles.first[b] + bundles.size
        for start in range(bundles.first[b], end, LANES):
            for lane in range(LANES):
                n = min(start + lane, end - 1)
                entries[0, lane] = bundles.weight[n] * (start + lane < end)
                for i in range(1, rank):
                    entries[i, lane] = bundles.z[n, i]
            for k in range(width):
                origin = laws.mean[case, k] + 0 * z[0]
                for i in range(1, rank):
                    origin = origin + laws.root[case, k, i] * z[i]
                origins[k], slowness = origin, 1 / laws.root[case, k, 0]
                for n in range(len(kinks)):
                    crossings[k, n] = (kinks[n] - origin) * slowness
            low = 0 * z[0] - FAR
            total = before = 0 * low  # Σ Φ(−t) × the change at t in the chance of being wrong
            while (low < FAR).any():
                high = FAR + 0 * low
                for k in range(width):
                    for n in range(len(kinks)):
                        high = minimum(where(crossings[k, n] > low, crossings[k, n], FAR), high)
                middle, half = 0.5 * (low + high), 0.5 * (high - low)
                for k in range(width):
                    fields[k] = origins[k] + middle * laws.root[case, k, 0]
                run(scratch.activate)
                margin = slope = noise = 0 * low
                for k in range(width):
                    weight = laws.y[case, 0] * laws.v[case, k, 0]
                    margin = margin + weight * g[0, k]
                    rise = weight * laws.root[case, k, 0] * g[1, k]
                    slope, noise = slope + rise, noise + abs(weight * g[0, k]) + abs(rise)
                is_tie = maximum(abs(margin), abs(slope)) <= 10 * ROUNDING * noise
                crosses = (abs(margin) < abs(slope) * half) & (abs(slope) > 10 * ROUNDING * noise)
                first = where(is_tie, 0.5, where(where(crosses, -slope, margin) < 0, 1.0, 0.0))
                first = where(half > 0, first, before)
                total = total + where(low > -FAR, 0.0, first)
                if ((first != before) & (low > -FAR)).any():
                    total = total + (first - before) * 0.5 * erfc(low * 0.5**0.5)
                before = where(crosses, 1 - first, first)
                if crosses.any():
                    root = where(crosses, middle - margin / slope, 0.0)
                    total = total + (before - first) * 0.5 * erfc(root * 0.5**0.5)
                low = high
            out[b, 0] += (z[0] * total).sum()
        out[b, -1] += bundles.size
