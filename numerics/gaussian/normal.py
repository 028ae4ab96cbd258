"""Normal probabilities in up to four dimensions, with their derivatives. Nothing here is random.

A variable sd (h + a·ζ), with ζ four independent normals and |a| = 1, is the tuple
(h, a₁, a₂, a₃, a₄, sd). Conditioning such vectors stays accurate as correlations go to ±1, where
conditioning a covariance matrix would lose every digit.

All functions work on many points at once. `level`, from 0 to 5, chooses the number of nodes.
A test with `any` only saves time, so exported modules leave it out.
"""

from typing import Any

import numpy
import numpy as np
from numpy import arctan2, exp, log, maximum, minimum, sqrt, where
from scipy.special import erfc, erfcx

SHARED = ("faces1", "faces2", "variable", "given", "positive2", "positive3", "positive4")

FAST = ("_owen", "_plackett")

Variable = tuple[Any, Any, Any, Any, Any, Any]

FINE, CHECK = 4, 5  # the usual level of accuracy, and the one that errors are measured against
OWEN_NODES = (2, 3, 4, 6, 10, 14)
PATH_NODES = (3, 5, 9, 20, 48, 80)
PATH_POWER = (2, 2, 2, 4, 4, 4)
REACH = (4.0, 4.5, 5.3, 6.5, 8.6, 9.5)  # standard deviations beyond which a tail counts as empty
ROOT_TWO_PI, ROOT_HALF = (2 * np.pi) ** 0.5, 0.5**0.5

# A relative and an absolute floor on variances make parallel and vanishing units ordinary ones.
# At a correlation of ±1 this moves E θθ by 2e-8, and smoother moments by rounding only.
JITTER, FLOOR = 1e-14, 1e-60


def _rules() -> tuple[Any, Any]:
    """For each level: x² and weights for Owen's T; and 1 − s and weights along Plackett's path."""
    owen, path = numpy.zeros((2, len(REACH), 2, max(PATH_NODES)))
    for level, (n, m, power) in enumerate(zip(OWEN_NODES, PATH_NODES, PATH_POWER, strict=True)):
        x, weights = numpy.polynomial.legendre.leggauss(2 * n)
        owen[level, :, :n] = x[n:] ** 2, weights[n:]
        x, weights = numpy.polynomial.legendre.leggauss(m)
        u = (x + 1) / 2
        path[level, :, :m] = u**power, power * u ** (power - 1) * weights / 2
    return owen, path


OWEN_RULES, PATH_RULES = _rules()
TAIL_RULE = np.array(np.polynomial.legendre.leggauss(10))


def widened(variance: Any, level: int) -> Any:
    """A variance with its floors. The check raises them, so that it shows what they do."""
    return variance + (JITTER * variance + FLOOR) * (4 if level == CHECK else 1)


def _cdf(h: Any) -> Any:
    return 0.5 * erfc(-ROOT_HALF * h)


def _scaled_cdf(scale: Any, h: Any) -> Any:
    """exp(scale) Φ(h), also where the first factor overflows and the second underflows."""
    tail = 0.5 * exp(scale - 0.5 * h * h) * erfcx(ROOT_HALF * abs(h))
    return where(h < 0, tail, exp(scale) - tail)


def _owen(h: Any, p: Any, tail: Any, level: int) -> Any:
    """Owen's T(h, p/h), given the tail Φ(−|h|). An h of zero counts as positive."""
    far = maximum(abs(h), abs(p))
    slope, value = minimum(abs(h), abs(p)) / (far + 1e-300), 0 * h
    if (far < REACH[level]).any():
        for i in range(OWEN_NODES[level]):
            radius = 1 + slope * slope * OWEN_RULES[level, 0, i]
            value = value + OWEN_RULES[level, 1, i] * exp(-0.5 * far * far * radius) / radius
    value = value * slope * (0.5 / np.pi)
    if (abs(p) > abs(h)).any():
        other = _cdf(-far)
        value = where(abs(p) > abs(h), 0.5 * (tail + other) - tail * other - value, value)
    return where(h < 0, -value, value) * where(p < 0, -1.0, 1.0)


def cdf2(h: Any, k: Any, rho: Any, r: Any, p: Any, level: int) -> Any:
    """Φ₂(h, k, ρ), given r = √(1 − ρ²) and p = (k − ρh)/r. With zero means it is an arcsine."""
    value, distance = 0 * h, abs(h) + abs(p)
    if (distance == 0).any():
        value = 0.25 + arctan2(rho, r) * (0.5 / np.pi)
    if not (distance != 0).any():
        return value
    low, high = minimum(h, k), maximum(h, k)
    if not (low > -REACH[level]).any():
        return value
    tail_h, tail_k = _cdf(-abs(h)), _cdf(-abs(k))
    tail = maximum(where(h == low, tail_h, 0.0), where(k == low, tail_k, 0.0))
    value = where(distance == 0, value, where(low < 0, tail, 1 - tail))
    near = (low > -REACH[level]) & (high < REACH[level]) & (distance > 0)
    if near.any():
        halves = where(h < 0, tail_h, -tail_h) + where(k < 0, tail_k, -tail_k)
        owen = _owen(h, p, tail_h, level) + _owen(k, r * h - rho * p, tail_k, level)
        value = where(near, where(low < 0, 0.0, 1.0) + 0.5 * halves - owen, value)
    return where(low > -REACH[level], value, 0.0)


def _scaled_cdf2(scale: Any, h: Any, k: Any, rho: Any, r: Any) -> Any:
    """exp(scale) Φ₂(h, k, ρ) to full relative accuracy, by Plackett's identity from ρ = −1.

    In y = artanh ρ the integrand is positive and log-concave, so panels can follow its slope.
    """
    low, high = minimum(h, k), maximum(h, k)
    value = where(h + k > 0, _scaled_cdf(scale, low) - _scaled_cdf(scale, -high), 0.0)
    a, b = (h + k) ** 2 / 8 + 1e-40, (h - k) ** 2 / 8 + 1e-40
    end = log((1 + abs(rho)) / r) * where(rho < 0, -1.0, 1.0)
    peak = minimum(end, log(a / b) / 4)
    least = a * exp(-2 * peak) + b * exp(2 * peak)
    offset = scale - (h * h + k * k) / 4
    y = minimum(end, log((least + 40) / b) / 2)
    while True:
        left, right = a * exp(-2 * y), b * exp(2 * y)
        matters = (y >= peak) | (left + right <= least + 40)
        going = matters & (offset - least > -745) & (y > minimum(end, 0.0) - 38)
        if not going.any():
            return value
        width = where(going, minimum(0.7, 2 / (abs(left - right) + sqrt(2 * (left + right)))), 0.0)
        for i in range(TAIL_RULE.shape[1]):
            t = exp(y - width * (1 + TAIL_RULE[0, i]) / 2)
            height = exp(offset - a / (t * t) - b * t * t) / (t + 1 / t)
            value = value + TAIL_RULE[1, i] * width * height / (2 * np.pi)
        y = y - width


def faces1(scale: Any, mean: Any, variance: Any) -> tuple[Any, Any]:
    """exp(scale) times E θ(X), and times E δ(X)."""
    sd = sqrt(variance)
    h = mean / sd
    return _scaled_cdf(scale + 0 * h, h), exp(scale - 0.5 * h * h) / (ROOT_TWO_PI * sd)


def faces2(
    scale: Any, m1: Any, m2: Any, q11: Any, q12: Any, q22: Any, level: int
) -> tuple[Any, Any, Any, Any]:
    """exp(scale) times E θθ, E δθ, E θδ and E δδ of two variables."""
    sd1, sd2 = sqrt(q11), sqrt(q22)
    # The formulas round this determinant in the same way, so its error cancels between them.
    area = sqrt(maximum(q11 * q22 - q12 * q12, 1e-17 * q11 * q22))
    h, k, rho, r = m1 / sd1, m2 / sd2, q12 / (sd1 * sd2), area / (sd1 * sd2)
    p, size = (k - rho * h) / r, scale + 0 * h
    # Up to two dimensions accuracy costs little, and the drift depends on it.
    both = exp(size) * cdf2(h, k, rho, r, p, max(level, FINE))
    if (size >= 3).any():
        both = where(size < 3, both, _scaled_cdf2(size, h, k, rho, r))
    return (
        both,
        _scaled_cdf(size - 0.5 * h * h, p) / (ROOT_TWO_PI * sd1),
        _scaled_cdf(size - 0.5 * k * k, r * h - rho * p) / (ROOT_TWO_PI * sd2),
        exp(size - 0.5 * (h * h + p * p)) / (2 * np.pi * area),
    )


def _dot(x: Variable, y: Variable) -> Any:
    return x[1] * y[1] + x[2] * y[2] + x[3] * y[3] + x[4] * y[4]


def _normalised(h: Any, a1: Any, a2: Any, a3: Any, a4: Any, unit: Any) -> Variable:
    length = sqrt(a1 * a1 + a2 * a2 + a3 * a3 + a4 * a4) + 1e-100
    s = 1 / length
    return h * s, a1 * s, a2 * s, a3 * s, a4 * s, unit * length


def variable(mean: Any, a1: Any, a2: Any, a3: Any, a4: Any) -> Variable:
    """A variable from its mean and its row of a Cholesky factor."""
    return _normalised(mean, a1, a2, a3, a4, 1 + 0 * a1)


def given(y: Variable, x: Variable) -> Variable:
    """The variable y, given that x is zero."""
    rho = _dot(x, y)
    a1, a2, a3, a4 = y[1] - rho * x[1], y[2] - rho * x[2], y[3] - rho * x[3], y[4] - rho * x[4]
    return _normalised(y[0] - rho * x[0], a1, a2, a3, a4, y[5])


def density(x: Variable) -> Any:
    """E δ(x)."""
    return exp(-0.5 * x[0] * x[0]) / (ROOT_TWO_PI * x[5])


def _plackett(x: Variable, y: Variable, z: Variable, w: Variable, count: int, level: int) -> Any:
    """What the correlation of x and y adds to P(all > 0), as the correlations of x grow from zero
    by a factor s. There are `count` variables: three (w is then ignored) or four."""
    value, rho = 0 * x[0], _dot(x, y)
    if not (maximum(abs(x[0]), abs(y[0])) < REACH[level]).any():
        return value
    free, z = given(x, y), given(z, y)
    r, xz, free_z = free[5] / x[5], _dot(free, z), given(z, free)[5] / z[5]
    w = given(w, y) if count == 4 else z
    xw, zw, free_w = _dot(free, w), _dot(z, w), given(w, free)[5] / w[5] if count == 4 else free_z
    for i in range(PATH_NODES[level]):
        gap = PATH_RULES[level, 0, i]
        loose, tied = gap * (2 - gap), (1 - gap) * r
        precision = 1 / (loose + tied * tied)
        mean = r * free[0] + gap * rho * y[0]
        distance = y[0] * y[0] + mean * mean * precision
        if not (distance < REACH[level] ** 2).any():
            continue
        shift = tied * mean * precision
        sd_z = sqrt((loose + (tied * free_z) ** 2) * precision)
        h = (z[0] - xz * shift) / sd_z
        if count == 3:
            others = _cdf(h)
        else:
            sd_w = sqrt((loose + (tied * free_w) ** 2) * precision)
            k = (w[0] - xw * shift) / sd_w
            link = (zw - tied * tied * xz * xw * precision) / (sd_z * sd_w)
            link = minimum(1.0, maximum(-1.0, link))
            slack = sqrt((1 - link) * (1 + link)) + 1e-100
            others = cdf2(h, k, link, slack, (k - link * h) / slack, level)
        value = value + PATH_RULES[level, 1, i] * exp(-0.5 * distance) * sqrt(precision) * others
    return rho * value * (0.5 / np.pi)


def positive1(x: Variable, level: int) -> Any:
    """P(x > 0)."""
    return _cdf(x[0])


def positive2(x: Variable, y: Variable, level: int) -> Any:
    """P(x, y > 0), by Owen's T."""
    rest = given(y, x)
    return cdf2(x[0], y[0], _dot(x, y), rest[5] / y[5], rest[0], level)


def positive3(x: Variable, y: Variable, z: Variable, level: int) -> Any:
    """P(x, y, z > 0), by Plackett's identity. With zero means it is a sum of arcsines."""
    if not (minimum(x[0], minimum(y[0], z[0])) > -REACH[level]).any():
        return 0 * x[0]
    last = positive2(y, z, level)
    if not (abs(x[0]) + abs(y[0]) + abs(z[0]) != 0).any():
        return (positive2(x, y, level) + positive2(x, z, level) + last) / 2 - 0.25
    three: Any = np.int64(3)  # a literal would be compiled apart
    links = _plackett(x, y, z, z, three, level) + _plackett(x, z, y, y, three, level)
    return _cdf(x[0]) * last + links


def positive4(x: Variable, y: Variable, z: Variable, w: Variable, level: int) -> Any:
    """P(x, y, z, w > 0), by Plackett's identity."""
    if not (minimum(minimum(x[0], y[0]), minimum(z[0], w[0])) > -REACH[level]).any():
        return 0 * x[0]
    four: Any = np.int64(4)
    links = _plackett(x, y, z, w, four, level) + _plackett(x, z, y, w, four, level)
    return _cdf(x[0]) * positive3(y, z, w, level) + links + _plackett(x, w, y, z, four, level)


def moderate_exp(scale: Any) -> Any:
    """The factor of a probability in three or four dimensions; NaN where it would cost digits."""
    return where(scale < 8, exp(scale), np.nan)
