"""Normal probabilities in up to four dimensions, with their derivatives. Nothing here is random.

A standardised variable h + a·ζ, with ζ four independent normals and |a| = 1, is the tuple
(h, a₁, a₂, a₃, a₄). Conditioning such vectors stays accurate as correlations go to ±1, where
conditioning a covariance matrix would lose every digit.

`level`, from 0 to 4, chooses the number of nodes.
"""

import math
from typing import Any

import numpy as np

SIGNATURES = {"faces": "(float64[:, ::1], intp, intp, float64[:, ::1])"}

Variable = tuple[float, float, float, float, float]

OWEN_NODES = (3, 4, 6, 10, 14)
PATH_NODES = (5, 9, 20, 48, 80)
PATH_POWER = (2, 2, 4, 4, 4)
REACH = (4.5, 5.3, 6.5, 8.6, 9.5)  # standard deviations beyond which a tail counts as empty
ROOT_TWO_PI = math.sqrt(2 * math.pi)


def _rules() -> Any:
    """For each level: x² and weights for Owen's T, then 1 − s and weights along Plackett's path."""
    rules = np.zeros((len(REACH), 4, max(PATH_NODES)))
    for rule, n, m, power in zip(rules, OWEN_NODES, PATH_NODES, PATH_POWER, strict=True):
        x, weights = np.polynomial.legendre.leggauss(2 * n)
        rule[:2, :n] = x[n:] ** 2, weights[n:]
        x, weights = np.polynomial.legendre.leggauss(m)
        u = (x + 1) / 2
        rule[2:, :m] = u**power, power * u ** (power - 1) * weights / 2
    return rules


RULES = _rules()
TAIL_RULE = np.array(np.polynomial.legendre.leggauss(10))


def _cdf(h: float) -> float:
    return 0.5 * math.erfc(-h / math.sqrt(2.0))


def _scaled_cdf(scale: float, h: float) -> float:
    """exp(scale) Φ(h), also where the first factor overflows and the second underflows."""
    if h > -30:
        return math.exp(scale) * _cdf(h)
    t = 1 / (h * h)
    series = 1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t * (1 - 9 * t))))
    return math.exp(scale - h * h / 2) * series / (-h * ROOT_TWO_PI)


def _owen(h: float, p: float, tail: float, level: int) -> float:
    """Owen's T(h, p/h), given the tail Φ(−|h|). An h of zero counts as positive."""
    far, near = max(abs(h), abs(p)), min(abs(h), abs(p))
    value = 0.0
    if 0 < far < REACH[level]:
        slope = near / far
        for i in range(OWEN_NODES[level]):
            radius = 1 + slope * slope * RULES[level, 0, i]
            value += RULES[level, 1, i] * math.exp(-0.5 * far * far * radius) / radius
        value *= slope / (2 * math.pi)
    if abs(p) > abs(h):
        other = _cdf(-far) if far < REACH[level] else 0.0
        value = (tail + other) / 2 - tail * other - value
    return value if (h < 0) == (p < 0) else -value


def _cdf2(h: float, k: float, rho: float, r: float, p: float, level: int) -> float:
    """Φ₂(h, k, ρ), given r = √(1 − ρ²) and p = (k − ρh)/r."""
    if min(h, k) < -REACH[level]:
        return 0.0
    if max(h, k) > REACH[level]:
        return _cdf(min(h, k))
    if h == 0 and p == 0:
        return 0.25 + math.atan2(rho, r) / (2 * math.pi)
    tail_h, tail_k = _cdf(-abs(h)), _cdf(-abs(k))
    value = 1.0 if h >= 0 and k >= 0 else 0.0
    value += (tail_h if h < 0 else -tail_h) / 2 + (tail_k if k < 0 else -tail_k) / 2
    return value - _owen(h, p, tail_h, level) - _owen(k, r * h - rho * p, tail_k, level)


def _scaled_cdf2(scale: float, h: float, k: float, rho: float, r: float) -> float:
    """exp(scale) Φ₂(h, k, ρ) to full relative accuracy, by Plackett's identity from ρ = −1.

    In y = artanh ρ the integrand is positive and log-concave, so panels can follow its slope.
    """
    low, high = min(h, k), max(h, k)
    value = _scaled_cdf(scale, low) - _scaled_cdf(scale, -high) if h + k > 0 else 0.0
    a, b = (h + k) ** 2 / 8 + 1e-40, (h - k) ** 2 / 8 + 1e-40
    end = math.copysign(math.log((1 + abs(rho)) / r), rho)
    peak = min(end, math.log(a / b) / 4)
    least = a * math.exp(-2 * peak) + b * math.exp(2 * peak)
    offset = scale - (h * h + k * k) / 4
    y = min(end, math.log((least + 40) / b) / 2)
    while offset - least > -745 and y > min(end, 0.0) - 38:
        left, right = a * math.exp(-2 * y), b * math.exp(2 * y)
        if y < peak and left + right > least + 40:
            break
        width = min(0.7, 2 / (abs(left - right) + math.sqrt(2 * (left + right))))
        for i in range(TAIL_RULE.shape[1]):
            t = math.exp(y - width * (1 + TAIL_RULE[0, i]) / 2)
            height = math.exp(offset - a / (t * t) - b * t * t) / (t + 1 / t)
            value += TAIL_RULE[1, i] * width * height / (2 * math.pi)
        y -= width
    return value


def _dot(x: Variable, y: Variable) -> float:
    return x[1] * y[1] + x[2] * y[2] + x[3] * y[3] + x[4] * y[4]


def _given(y: Variable, x: Variable) -> tuple[Variable, float, float]:
    """y given x = 0, standardised; then the correlation ρ of x and y, and √(1 − ρ²)."""
    rho = _dot(x, y)
    d = (
        y[0] - rho * x[0],
        y[1] - rho * x[1],
        y[2] - rho * x[2],
        y[3] - rho * x[3],
        y[4] - rho * x[4],
    )
    r = math.sqrt(_dot(d, d)) + 1e-100
    s = 1 / r
    return (d[0] * s, d[1] * s, d[2] * s, d[3] * s, d[4] * s), rho, r


def _positive2(x: Variable, y: Variable, level: int) -> float:
    rest, rho, r = _given(y, x)
    return _cdf2(x[0], y[0], rho, r, rest[0], level)


def _plackett(x: Variable, y: Variable, z: Variable, w: Variable, count: int, level: int) -> float:
    """What the correlation of x and y adds to P(all > 0), as the correlations of x grow from zero
    by a factor s. There are `count` variables: three (w is then ignored) or four."""
    if abs(y[0]) > REACH[level] or abs(x[0]) > REACH[level]:
        return 0.0
    x, rho, r = _given(x, y)
    z, w = _given(z, y)[0], _given(w, y)[0]
    _, xz, free_z = _given(z, x)
    _, xw, free_w = _given(w, x)
    zw = _dot(z, w)
    value = 0.0
    for i in range(PATH_NODES[level]):
        gap = RULES[level, 2, i]
        loose, tied = gap * (2 - gap), (1 - gap) * r
        precision = 1 / (loose + tied * tied)
        mean = r * x[0] + gap * rho * y[0]
        distance = y[0] * y[0] + mean * mean * precision
        if distance > REACH[level] ** 2:
            continue
        shift = tied * mean * precision
        sd_z = math.sqrt((loose + (tied * free_z) ** 2) * precision)
        h = (z[0] - xz * shift) / sd_z
        if count == 3:
            others = _cdf(h)
        else:
            sd_w = math.sqrt((loose + (tied * free_w) ** 2) * precision)
            k = (w[0] - xw * shift) / sd_w
            link = min(1.0, max(-1.0, (zw - tied * tied * xz * xw * precision) / (sd_z * sd_w)))
            slack = math.sqrt((1 - link) * (1 + link)) + 1e-100
            others = _cdf2(h, k, link, slack, (k - link * h) / slack, level)
        value += RULES[level, 3, i] * math.exp(-distance / 2) * math.sqrt(precision) * others
    return rho * value / (2 * math.pi)


def _positive(x: Variable, y: Variable, z: Variable, w: Variable, count: int, level: int) -> float:
    """P(all > 0) for the last `count` of the four variables."""
    if count < 2:
        return _cdf(w[0]) if count else 1.0
    value = _positive2(z, w, level)
    if count > 2:
        value = (
            _cdf(y[0]) * value + _plackett(y, z, w, w, 3, level) + _plackett(y, w, z, z, 3, level)
        )
    if count > 3:
        value = _cdf(x[0]) * value + _plackett(x, y, z, w, 4, level)
        value += _plackett(x, z, y, w, 4, level) + _plackett(x, w, y, z, 4, level)
    return value


def _faces2(arguments: Any, point: int, level: int, out: Any) -> None:
    scale, m1, m2 = arguments[0, point], arguments[1, point], arguments[2, point]
    q11, q12, q22 = arguments[3, point], arguments[4, point], arguments[5, point]
    sd1, sd2 = math.sqrt(q11), math.sqrt(q22)
    # The formulas round this determinant in the same way, so its error cancels between them.
    area = math.sqrt(max(q11 * q22 - q12 * q12, 1e-17 * q11 * q22))
    h, k, rho, r = m1 / sd1, m2 / sd2, q12 / (sd1 * sd2), area / (sd1 * sd2)
    p = (k - rho * h) / r
    if scale < 3:
        out[0, point] = math.exp(scale) * _cdf2(h, k, rho, r, p, level)
    else:
        out[0, point] = _scaled_cdf2(scale, h, k, rho, r)
    out[1, point] = _scaled_cdf(scale - h * h / 2, p) / (ROOT_TWO_PI * sd1)
    out[2, point] = _scaled_cdf(scale - k * k / 2, r * h - rho * p) / (ROOT_TWO_PI * sd2)
    out[3, point] = math.exp(scale - (h * h + p * p) / 2) / (2 * math.pi * area)


def _factorise(arguments: Any, point: int, size: int, rows: Any, sd: Any) -> None:
    """Standardised variables with the given means and covariance, by Cholesky's method."""
    rows[:] = 0.0
    for i in range(size):
        for j in range(i + 1):
            entry = arguments[1 + size + j * size - j * (j + 1) // 2 + i, point]
            rest = entry
            for n in range(j):
                rest -= rows[i, 1 + n] * rows[j, 1 + n]
            if j < i:
                rows[i, 1 + j] = rest / rows[j, 1 + j]
            else:
                rows[i, 1 + i] = math.sqrt(max(rest, 1e-17 * entry))
    for i in range(size):
        sd[i] = math.sqrt(_dot(_row(rows, i), _row(rows, i)))
        rows[i, 0] = arguments[1 + i, point]
        for n in range(5):
            rows[i, n] /= sd[i]


def _row(rows: Any, i: int) -> Variable:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4]


def faces(arguments: Any, size: int, level: int, out: Any) -> None:
    """out[S] = exp(L) E[∏ δ(Xᵢ) ∏ θ(Xⱼ)], with a delta for each bit i of S and a step for the rest.

    Each column of `arguments` holds L, the `size` means, and the upper triangle of the covariance
    row by row. With three variables or more, L above 8 would cost digits, and gives NaN.
    """
    # Row 4S + i holds variable i given the deltas S.
    rows, sd, density = np.zeros((64, 5)), np.ones(64), np.ones(16)
    for point in range(arguments.shape[1]):
        scale = arguments[0, point]
        if size == 1:
            width = math.sqrt(arguments[2, point])
            h = arguments[1, point] / width
            out[0, point] = _scaled_cdf(scale, h)
            out[1, point] = math.exp(scale - h * h / 2) / (ROOT_TWO_PI * width)
            continue
        if size == 2:
            _faces2(arguments, point, level, out)
            continue
        _factorise(arguments, point, size, rows[:4], sd)
        density[0] = math.exp(scale) if scale < 8 else math.nan
        for deltas in range(1 << size):
            last = (deltas > 1) + (deltas > 3) + (deltas > 7)
            before = deltas & ~(1 << last)
            pinned = _row(rows, 4 * before + last)
            if deltas:
                height = math.exp(-0.5 * pinned[0] ** 2) / (ROOT_TWO_PI * sd[4 * before + last])
                density[deltas] = density[before] * height
            x = y = z = w = pinned
            count = 0
            for i in range(size):
                if not deltas >> i & 1:
                    x, y, z, w, count = y, z, w, _row(rows, 4 * before + i), count + 1
                    if deltas:
                        w, _, r = _given(w, pinned)
                        sd[4 * deltas + i] = sd[4 * before + i] * r
                        for n in range(5):
                            rows[4 * deltas + i, n] = w[n]
            out[deltas, point] = density[deltas] * _positive(x, y, z, w, count, level)
