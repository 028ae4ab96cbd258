"""A kernel that cuts a line through the space of fields into panels on which all is smooth.

Panels end on the kinks of the activation, and are as short as its features. The output along a
panel is then a polynomial, which shows where the loss has a kink or the answer changes, even
between two nodes. A panel's eight nodes are the lanes of one vector.

A switch is a function of the outputs and the label. It is a kink if the integrand is not smooth
at its zeros, and a bend if the integrand is smooth but changes quickly near them.
"""

import math
from typing import Any, NamedTuple

from numpy import where

from numerics.codegen.kinds import Integers, LaneMatrix, LaneVector, Matrix, Vector, run
from numerics.codegen.native import Call

INLINE = ("cut", "_refine", "_probe", "_root", "_is_steep", "_answer", "_first_kink")
ROUNDING = 1e-15  # the share of its terms below which an output is a tie
NO_ROOT, ONE_ROOT, UNCLEAR = 0, 1, 2


class Line(NamedTuple):
    """The fields origin + t along, the second layer (K, outputs), and the label.

    With a teacher, its ridges' fields follow the K units', and `y` holds its coefficients.
    """

    origin: Vector
    along: Vector
    v: Matrix
    y: Vector


class Cells(NamedTuple):
    """Intervals on which g is smooth: row 0 for a rising field, row 1 mirrored for a falling one.

    A field with another function has the two rows from its entry of `rows`.
    A panel that starts in a cell may pass its end if it is no longer than that cell's `span`.
    `polynomial` lists the intervals on which g is a polynomial, and so has no tail to underflow.
    """

    ends: Matrix
    spans: Matrix
    polynomial: Matrix
    rows: Integers


class Fineness(NamedTuple):
    """The longest panel; how much a bend of the loss may change over one, beside its distance from
    zero, and from what distance it is flat; and the probability that is not worth resolving."""

    widest: float
    steepest: float
    flat: float
    negligible: float


class Probe(NamedTuple):
    """Looks at the outputs on a panel. `activate` turns `fields` into `g`.

    `switch` turns `outputs` (φ, y) into `switches`, whose first rows are `kinks` and the rest
    bends. With `margins` there is one row instead, of the lead of one class over each output.

    With a teacher, `activate` also fills its `features`, and the rows for the label's own kinks and
    bends: those before the `first`, and the last. It does the same for those of a rule.
    """

    activate: Call
    switch: Call
    fields: LaneVector
    g: LaneMatrix
    outputs: LaneMatrix
    sizes: LaneVector  # Σ |v g| for each switch of a margin
    switches: LaneMatrix
    features: LaneVector
    first: int
    kinks: int
    margins: int
    nodes: LaneVector  # from 0 to 1, with both ends; then what each adds to the Legendre series


class Panels(NamedTuple):
    """`found` has a row for each panel: its ends, the chance of a wrong answer, and whether that
    rests on rounding. The others are scratch space."""

    found: Matrix
    waiting: Matrix
    cells: Matrix


def cut(
    line: Line, reach: float, cells: Cells, fineness: Fineness, probe: Probe, panels: Panels
) -> int:
    """The number of panels from t = −reach to reach, or −1 if there are too many."""
    for k in range(len(line.origin)):
        side, speed = cells.rows[k] + (line.along[k] < 0), abs(line.along[k])
        start = -line.origin[k] if line.along[k] < 0 else line.origin[k]
        first, count = 0, cells.spans.shape[1]
        while count > 1:
            half = count // 2
            first += half * (cells.ends[side, first + half] <= start - reach * speed)
            count -= half
        panels.cells[k, 0], panels.cells[k, 1] = side, first
        panels.cells[k, 2], panels.cells[k, 3] = start, 1 / speed
    low, count = -reach, len(line.v) * 0  # a literal 0 would have `_refine` compiled twice
    while low < reach and count >= 0:
        high = _march(low, min(low + fineness.widest, reach), cells, panels.cells)
        if len(probe.switches):
            count = _refine(line, low, high, count, cells, fineness, probe, panels)
        else:
            count = _keep(panels.found, count, low, high, 0.0, 0.0)
        low = high
    return count


def _march(low: float, high: float, cells: Cells, units: Matrix) -> float:
    """The furthest end, up to `high`, that every unit allows to a panel from `low`."""
    for k in range(len(units)):
        side, cell, start, slowness = int(units[k, 0]), int(units[k, 1]), units[k, 2], units[k, 3]
        if slowness < math.inf:
            end = (cells.ends[side, cell + 1] - start) * slowness
            while end <= low:
                cell += 1
                end = (cells.ends[side, cell + 1] - start) * slowness
            units[k, 1], high = cell, min(high, max(end, low + cells.spans[side, cell] * slowness))
    return high


def _keep(found: Matrix, count: int, low: float, high: float, wrong: float, doubt: float) -> int:
    """Append a panel to the `count` found. Returns the new count, or −1 if there is no room."""
    if not 0 <= count < len(found):
        return -1
    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = low, high, wrong, doubt
    return count + 1


def _probe(line: Line, low: float, high: float, probe: Probe) -> None:
    """Fill the probe's outputs and switches at the nodes of a panel. Rounding noise becomes 0."""
    t, outputs = low + (high - low) * probe.nodes[0], line.v.shape[1]
    for k in range(len(line.origin)):
        probe.fields[k] = line.origin[k] + t * line.along[k]
    run(probe.activate)
    leader, noise = 0, 1e-305 + 0 * t
    for c in range(outputs):
        phi = size = 0 * t
        for k in range(len(line.v)):
            term = line.v[k, c] * probe.g[0, k]
            phi, size = phi + term, size + abs(term)
            # Rounding in a field matters as much as rounding in the sum.
            noise = noise + abs(ROUNDING * line.v[k, c] * line.origin[k] * probe.g[1, k])
        label = 0 * t + (0.0 if len(probe.features) else line.y[c])
        for i in range(len(probe.features)):
            label = label + line.y[i] * probe.features[i]
        probe.outputs[0, c], probe.outputs[1, c], probe.sizes[c] = phi, label, size
        ahead = line.y[c] > 0 if probe.kinks else phi[3] > probe.outputs[0, leader][3]
        leader, noise = c if ahead else leader, noise + ROUNDING * size
    if probe.margins:
        best, terms = probe.outputs[0, leader], probe.sizes[leader]
        for c in range(outputs):
            lead = probe.outputs[1, 0] * best if outputs == 1 else best - probe.outputs[0, c]
            probe.switches[probe.first, c] = lead
            probe.sizes[c] = terms if outputs == 1 else terms + probe.sizes[c]
    else:
        run(probe.switch)
    for row in range(probe.first, probe.kinks):
        for c in range(outputs):
            value = probe.switches[row, c]
            is_signal = (abs(value) > 100 * noise).any()
            probe.switches[row, c] = where(abs(value) > noise, value, 0.0) if is_signal else 0 * t


def _refine(
    line: Line,
    low: float,
    high: float,
    count: int,
    cells: Cells,
    fineness: Fineness,
    probe: Probe,
    panels: Panels,
) -> int:
    """Add a panel to those found, split at each zero of a kink and wherever a bend is steep."""
    waiting, outputs, top = panels.waiting, line.v.shape[1], 0
    classifies = probe.margins and probe.kinks
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = low, high, 0
    while top >= 0 and count >= 0:
        low, high, test = waiting[top, 0], waiting[top, 1], int(waiting[top, 2])
        _probe(line, low, high, probe)
        verdict, row, column = _first_kink(probe, test, classifies)
        test = row * outputs + column
        if verdict == NO_ROOT and _is_steep(probe, fineness):
            verdict = UNCLEAR
        if verdict != NO_ROOT:
            density = math.exp(-0.5 * max(0.0, low, -high) ** 2)
            if (high - low) * density < fineness.negligible or top + 1 == len(waiting):
                verdict = NO_ROOT
        if verdict == NO_ROOT:
            wrong, doubt = _answer(line, cells, probe) if classifies else (0.0, 0.0)
            count, top = _keep(panels.found, count, low, high, wrong, doubt), top - 1
            continue
        middle = (low + high) / 2
        if verdict == ONE_ROOT:
            wrong = 1.0 if probe.switches[row, 0][0] < 0 else 0.0
            middle = _root(line, low, high, row, column, fineness.negligible / density, probe)
            test += 1
            if classifies and outputs == 1 and row == probe.first:  # both answers are known
                count = _keep(panels.found, count, low, middle, wrong, 0.0)
                count, top = _keep(panels.found, count, middle, high, 1 - wrong, 0.0), top - 1
                continue
        waiting[top, 0], waiting[top, 2] = middle, test
        top += 1
        waiting[top, 0], waiting[top, 1], waiting[top, 2] = low, middle, test
    return count


def _first_kink(probe: Probe, skipped: int, is_margin: int) -> tuple[int, int, int]:
    """The verdict on the first switch that may have a zero, and its row and column."""
    for row in range(probe.kinks):
        for c in range(len(probe.sizes)):
            if row * len(probe.sizes) + c >= skipped:
                is_lead = is_margin and row == probe.first
                verdict = _roots(probe.switches[row, c], probe.sizes[c], probe.nodes, is_lead)
                if verdict != NO_ROOT:
                    return verdict, row, c
    return NO_ROOT, probe.kinks, 0


def _roots(values: Any, sizes: Any, nodes: LaneVector, is_margin: int) -> int:
    """Whether the polynomial through the values has no zero, exactly one, or may have more."""
    least, most = values.min(), values.max()
    # Between these nodes a polynomial strays beyond its values by half their range at most.
    if not max(least, -most) < 0.6 * (most - least):
        return NO_ROOT
    series = 0 * values
    for i in range(8):
        series = series + values[i] * nodes[1 + i]
    c = abs(series)
    tail = c[6] + c[7]
    if 2 * c[0] > c.sum() + tail:
        return NO_ROOT
    if c[1] > 3 * c[2] + 6 * c[3] + 10 * c[4] + 15 * c[5] + 60 * tail:  # it is monotonic
        return ONE_ROOT if min(values[0], values[7]) < 0 < max(values[0], values[7]) else NO_ROOT
    # No polynomial follows an exponential tail, but terms that agree there cannot cancel.
    agrees = (least >= 0 or most <= 0) and not (2 * abs(values) < sizes - 1e-300).any()
    return NO_ROOT if is_margin and agrees and tail > 1e-2 * c.max() else UNCLEAR


def _root(
    line: Line, low: float, high: float, row: int, column: int, error: float, probe: Probe
) -> float:
    """The one zero of a switch on the panel that was just probed, to within `error`."""
    while True:
        values, t = probe.switches[row, column], low + (high - low) * probe.nodes[0]
        i = 0
        while i < 6 and (values[i + 1] < 0) == (values[0] < 0):
            i += 1
        chord = values[0] + (values[7] - values[0]) * probe.nodes[0]
        bend = abs(values - chord).max() / abs(values[7] - values[0]) * (high - low)
        low, high = t[i], t[i + 1]
        if not bend > 4 * error or high - low < error + 1e-14:
            share = values[i] / (values[i] - values[i + 1])
            return low + (high - low) * (share if 0 <= share <= 1 else 0.5)
        _probe(line, low, high, probe)


def _is_steep(probe: Probe, fineness: Fineness) -> bool:
    """Whether a bend changes too much over the panel that was just probed."""
    for row in range(probe.kinks, len(probe.switches)):
        for c in range(probe.switches.shape[1]):
            least, most = probe.switches[row, c].min(), probe.switches[row, c].max()
            distance = max(0.0, least, -most)
            allowed = fineness.steepest * math.sqrt(distance**2 + 9)
            if distance < fineness.flat and most - least > allowed:
                return True
    return False


def _answer(line: Line, cells: Cells, probe: Probe) -> tuple[float, float]:
    """The chance of a wrong answer on a probed panel, where a tie is a coin toss; and 1 if a tie
    may be the work of rounding or underflow."""
    ties, touches, outputs = 0, False, line.v.shape[1]
    for c in range(outputs):
        margin = probe.switches[probe.first, c]
        if margin[3] < 0 and margin[1] < 0 and margin[6] < 0:
            return 1.0, 0.0
        if outputs == 1 or line.y[c] == 0:
            ties = -outputs if margin[3] < 0 else ties + (margin[3] == 0)
            touches |= margin[1] == 0 or margin[3] == 0 or margin[6] == 0
    doubt = 0.0
    for k in range(len(line.v) if touches else 0):
        field, is_exact = probe.fields[k][3], True
        for c in range(outputs):
            is_exact &= line.v[k, c] == 0 or (line.along[k] == 0 and field == 0)
        for piece in range(len(cells.polynomial)):
            is_exact |= cells.polynomial[piece, 0] <= field <= cells.polynomial[piece, 1]
        doubt = doubt if is_exact else 1.0
    return 1.0 if ties < 0 else ties / (ties + 1), doubt
