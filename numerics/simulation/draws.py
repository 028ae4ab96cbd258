"""Random numbers for the compiled simulators.

Drawing normals is most of the work of SGD, and NumPy's generator costs a call through a pointer
for each. These inline the same algorithms, SFC64 and the ziggurat, and are four times as quick.
A `stream` is the state of `numpy.random.SFC64`: four unsigned integers.
"""

import math
from typing import Any

import numpy as np

INLINE = ("_advance", "uniform", "pick", "chi_square", "fill_normal")

EDGE = 3.6541528853610088  # where the tail starts, if 256 layers of equal area cover the density


def _layers() -> Any:
    """The width of each layer of the ziggurat, from the bottom up."""
    height = math.exp(-(EDGE**2) / 2)
    area = EDGE * height + math.sqrt(math.pi / 2) * math.erfc(EDGE / math.sqrt(2))
    widths = [area / height, EDGE]
    while len(widths) < 256:
        widths.append(
            math.sqrt(-2 * math.log(area / widths[-1] + math.exp(-(widths[-1] ** 2) / 2)))
        )
    return np.array([*widths, 0.0])


WIDTHS = _layers()
HEIGHTS = np.exp(-(WIDTHS**2) / 2)


def _advance(a: Any, b: Any, c: Any, counter: Any) -> Any:
    """64 random bits, and the next state."""
    bits = a + b + counter
    turned = (c << np.uint64(24)) | (c >> np.uint64(40))
    return (
        bits,
        b ^ (b >> np.uint64(11)),
        c + (c << np.uint64(3)),
        turned + bits,
        counter + np.uint64(1),
    )


def uniform(stream: Any) -> float:
    """A number in [0, 1)."""
    bits, stream[0], stream[1], stream[2], stream[3] = _advance(
        stream[0], stream[1], stream[2], stream[3]
    )
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def _outside_rectangle(stream: Any, x: float, layer: Any) -> float:
    """Decide on a point that may lie above the density: a normal, or NaN to draw again."""
    if layer:
        height = HEIGHTS[layer] + uniform(stream) * (HEIGHTS[layer + 1] - HEIGHTS[layer])
        return x if height < math.exp(-x * x / 2) else math.nan
    while True:
        beyond = -math.log1p(-uniform(stream)) / EDGE
        if -2 * math.log1p(-uniform(stream)) > beyond * beyond:
            return math.copysign(EDGE + beyond, x)


def fill_normal(stream: Any, out: Any) -> None:
    """Standard normals, by Marsaglia and Tsang's ziggurat."""
    a, b, c, counter = stream[0], stream[1], stream[2], stream[3]
    i = np.uint64(0)
    while i < np.uint64(len(out)):
        bits, a, b, c, counter = _advance(a, b, c, counter)
        layer = bits & np.uint64(255)
        x = (np.int64(bits) >> 11) * 2.0**-52 * WIDTHS[layer]
        if abs(x) >= WIDTHS[layer + np.uint64(1)]:
            stream[0], stream[1], stream[2], stream[3] = a, b, c, counter
            x = _outside_rectangle(stream, x, np.int64(layer))
            a, b, c, counter = stream[0], stream[1], stream[2], stream[3]
            if math.isnan(x):
                continue
        out[i] = x
        i += np.uint64(1)
    stream[0], stream[1], stream[2], stream[3] = a, b, c, counter


def chi_square(stream: Any, degrees: int, spare: Any) -> float:
    """χ² with 2 `degrees` or more, by Marsaglia and Tsang's method. `spare` has length 1."""
    d = degrees / 2 - 1 / 3
    while True:
        fill_normal(stream, spare)
        z, u = spare[0], 1 - uniform(stream)
        cube = (1 + z / math.sqrt(9 * d)) ** 3
        if cube > 0 and (
            u < 1 - 0.0331 * z**4 or math.log(u) < z * z / 2 + d * (1 - cube + math.log(cube))
        ):
            return 2 * d * cube


def pick(stream: Any, cumulative: Any) -> int:
    """An index, drawn with the probabilities whose running sum is `cumulative`."""
    u, first, count = uniform(stream), 0, len(cumulative)
    while count > 1:
        half = count // 2
        first += half * (cumulative[first + half - 1] <= u)
        count -= half
    return first
