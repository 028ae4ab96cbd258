"""The probability of misclassifying, along lines through the space of local fields."""

import math
from typing import Any

import numpy as np

SIGNATURES = {
    "wrong_along_lines": "(float64[:, :, ::1], float64[:, ::1], float64[:, :, ::1], int64[::1], "
    "float64, activate, float64[::1], float64[:, ::1])"
}
FAST = ("_margin",)
INLINE = ("_margin", "_apply")

GRID = np.array([-7.0, -5.0, -3.6, -2.4, -1.4, -0.5, 0.4, 1.3, 2.3, 3.5, 4.9, 7.0])
CELLS = len(GRID) - 1


def _cdf(t: float) -> float:
    return 0.5 * math.erfc(-t / math.sqrt(2.0))


def _apply(activate: Any, parameters: Any, work: Any, count: int) -> None:
    """g and g′ of the first row of `work`, into the other two."""
    start, row = work.ctypes.data, np.uint64(work.strides[0])
    activate(start, start + row, start + row + row, count, parameters.ctypes.data)


def _margin(hidden: Any, start: int, v: Any, label: int) -> tuple[float, float]:
    """By how much the right output wins, and the chance of a wrong answer: a tie is a coin toss."""
    own, rival, ties = 0.0, -math.inf if len(v) > 1 else 0.0, 1
    for c in range(len(v)):
        output = 0.0
        for k in range(v.shape[1]):
            output += v[c, k] * hidden[start + k]
        if c == label:
            own = output
        elif output >= rival:
            rival, ties = output, ties + 1 if output == rival else 1
    return own - rival, 1.0 if own < rival else 0.0 if own > rival else ties / (ties + 1)


def wrong_along_lines(
    origins: Any,
    along: Any,
    v: Any,
    labels: Any,
    tolerance: float,
    activate: Any,
    parameters: Any,
    out: Any,
) -> None:
    """out[i, line] = P(wrong) for the fields origins[i, line] + t along[i], with t standard normal.

    v[i] has a row for each output. A single output is right when positive. Cells are halved while
    the margin changes sign in them, or could do so at the steepest slope seen on the line.
    """
    width, finest = along.shape[1], 4 * math.sqrt(tolerance)
    work = np.empty((3, len(GRID) * width))
    fields, hidden = work[0], work[1]
    below = np.array([_cdf(t) for t in GRID])
    below[0], below[-1] = 0.0, 1.0
    # The right ends of the cells that are left: t, P(below t), margin, chance of being wrong.
    ends = np.empty((len(GRID) + 64, 4))
    for i in range(len(origins)):
        weights = v[i]
        for line in range(origins.shape[1]):
            for n in range(len(GRID)):
                for k in range(width):
                    fields[n * width + k] = origins[i, line, k] + GRID[n] * along[i, k]
            _apply(activate, parameters, work, len(fields))
            steepest = 0.0
            for n in range(len(GRID)):
                top = CELLS - n
                ends[top, 0], ends[top, 1] = GRID[n], below[n]
                ends[top, 2], ends[top, 3] = _margin(hidden, n * width, weights, labels[i])
                if n:
                    slope = (ends[top, 2] - ends[top + 1, 2]) / (GRID[n] - GRID[n - 1])
                    steepest = max(steepest, abs(slope))
            total, top = 0.0, CELLS
            t, p, f, wrong = ends[top, 0], ends[top, 1], ends[top, 2], ends[top, 3]
            while top:
                end, mass = ends[top - 1, 0], ends[top - 1, 1] - p
                next_f, next_wrong = ends[top - 1, 2], ends[top - 1, 3]
                gap, size, crosses = end - t, abs(f) + abs(next_f), f * next_f < 0
                if wrong != next_wrong:
                    # A crossing is interpolated; the edge of a tie has to be located.
                    split = gap > finest or (not crosses and mass > tolerance / 10)
                else:
                    split = gap > 2 * finest and 0 < size < 1.2 * steepest * gap
                if split and mass > tolerance / 1000 and top < len(ends):
                    middle = (t + end) / 2
                    for k in range(width):
                        fields[k] = origins[i, line, k] + middle * along[i, k]
                    _apply(activate, parameters, work, width)
                    ends[top, 0], ends[top, 1] = middle, _cdf(middle)
                    ends[top, 2], ends[top, 3] = _margin(hidden, 0, weights, labels[i])
                    top += 1
                    continue
                first = _cdf(t + gap * abs(f) / size) - p if crosses else mass / 2
                total += wrong * first + next_wrong * (mass - first)
                t, p, f, wrong = end, p + mass, next_f, next_wrong
                top -= 1
            out[i, line] = total
