"""Normal probabilities in up to four dimensions, with their derivatives. Nothing here is random.

A variable is an array: its mean, and then its loadings on independent normals. Conditioning those
stays accurate as correlations go to +1 or -1, where a covariance matrix would lose every digit.
"""

import functools
import itertools
from typing import Any

import numpy
import numpy as np

from numerics.export.runtime.on_numpy import _bivariate, _log_cdf
from numerics.gaussian.normal import FINE, _cdf, cdf2


@functools.cache
def _legendre(count: int) -> tuple[Any, Any]:
    """Gauss's nodes and weights on [0, 1]."""
    x, weights = numpy.polynomial.legendre.leggauss(count)
    return (x + 1) / 2, weights / 2


class Orthant:
    """For Gaussian X1, X2, ...: P() is E[step(X1) step(X2) ...], P(2) has a delta in place of the
    second step, P(1, 2) has two deltas, and so on. All are multiplied by exp(`scale`).

    `cov` lists the covariances on and above the diagonal, row by row.
    """

    def __init__(self, means: list[Any], cov: list[Any], scale: Any = 0.0) -> None:
        size, self.scale = len(means), np.asarray(scale)[..., None]
        pairs = [*itertools.combinations_with_replacement(range(size), 2)]
        whole, rows = dict(zip(pairs, cov, strict=True)), [[mean] for mean in means]
        left = dict(whole)
        for s in range(size):  # Cholesky's method, with the rounding of the formulas
            left[s, s] = pivot = np.maximum(left[s, s], 1e-17 * whole[s, s])
            for i, row in enumerate(rows):
                row.append(left.get((s, i), 0.0) / np.sqrt(pivot))
            for i, j in (pair for pair in pairs if pair[0] > s):
                left[i, j] = (left[i, j] * pivot - left[s, i] * left[s, j]) / pivot
        entries = np.stack(np.broadcast_arrays(*itertools.chain(*rows)))
        self.variables = [*entries.reshape(size, size + 1, *entries.shape[1:])]
        self.faces: dict[tuple[int, ...], Any] = {}

    def __call__(self, *deltas: int) -> Any:
        if deltas not in self.faces:  # all with so many deltas, at once along a new axis
            numbers = range(1, len(self.variables) + 1)
            sets = [*itertools.combinations(numbers, len(deltas))]
            orders = zip(
                *(own + tuple(i for i in numbers if i not in own) for own in sets), strict=True
            )
            stacks = [np.stack([self.variables[i - 1] for i in own], axis=-1) for own in orders]
            scale, others = _pinned(stacks, len(deltas))
            found = self._scaled(self.scale + scale + 0 * stacks[0][0], others)
            self.faces |= {own: found[..., i] for i, own in enumerate(sets)}
        return self.faces[deltas]

    def _scaled(self, scale: Any, variables: list[Any]) -> Any:
        return np.exp(scale) * _positive(variables)


def _dot(x: Any, y: Any) -> Any:
    return np.sum(x[1:] * y[1:], axis=0)


def _pinned(variables: list[Any], count: int) -> tuple[Any, list[Any]]:
    """The logarithm of the density of the first variables at zero, and the others given that."""
    scale = 0.0
    for _ in range(count):
        x, *others = variables
        variance = _dot(x, x)
        scale = scale - x[0] ** 2 / (2 * variance) - np.log(2 * np.pi * variance) / 2
        variables = [y - _dot(x, y) / variance * x for y in others]
    return scale, variables


def _standardised(x: Any, y: Any) -> tuple[Any, ...]:
    """Their means h and k in standard deviations, rho, r = sqrt(1 - rho^2) and (k - rho h)/r."""
    x, y = x / np.sqrt(_dot(x, x)), y / np.sqrt(_dot(y, y))
    rest = y - _dot(x, y) * x
    r = np.sqrt(_dot(rest, rest) + 1e-200)
    return x[0], y[0], _dot(x, y), r, rest[0] / r


def _by_owen(h: Any, k: Any, rho: Any, r: Any, p: Any) -> Any:
    h, k, rho, r, p = np.broadcast_arrays(h, k, rho, r, p)
    return cdf2(h, k, rho, r, p, FINE)


def _positive(variables: list[Any]) -> Any:
    """The probability that all are positive."""
    if len(variables) < 2:
        return _cdf(variables[0][0] / np.sqrt(_dot(*variables * 2))) if variables else 1.0
    if len(variables) == 2:
        return _bivariate(*_standardised(*variables))
    # Plackett's identity, as the correlations of x grow from zero by the factor 1 - u^4. The last
    # two axes run over the variable that shares the deltas with x, and over u.
    (x, *others), (u, weights) = variables, _legendre(48)
    turns = [np.stack(others[i:] + others[:i], axis=-1)[..., None] for i in range(len(others))]
    link, own = _dot(x[..., None, None], turns[0]), x[..., None, None] + 0 * u
    spare = np.sqrt(_dot(own, own) * u**4 * (2 - u**4))
    loosened = np.concatenate([own[:1], own[1:] * (1 - u**4), spare[None]])
    scale, rest = _pinned([loosened, *(np.concatenate([y, 0 * y[:1]]) for y in turns)], 2)
    gain = np.sum(link * np.exp(scale) * _positive(rest) * 4 * u**3 * weights, axis=(-1, -2))
    return _positive([x]) * _positive(others) + gain


class TiltedOrthant(Orthant):
    """Lets a huge exp(`scale`) meet a tiny probability. With three variables or more, it is NaN
    where that would cost digits."""

    def _scaled(self, scale: Any, variables: list[Any]) -> Any:
        if len(self.variables) > 2 or not variables:
            is_fine = (self.scale < 8) | (len(self.variables) < 3)
            return super()._scaled(np.where(is_fine, scale, np.nan), variables)
        if len(variables) == 1:
            return np.exp(scale + _log_cdf(variables[0][0] / np.sqrt(_dot(*variables * 2))))
        near = super()._scaled(np.minimum(scale, 3.0), variables)
        return np.where(scale < 3, near, _in_tail(scale, *_standardised(*variables)[:4]))


def _in_tail(scale: Any, h: Any, k: Any, rho: Any, r: Any) -> Any:
    """exp(scale) times the bivariate CDF, to full relative accuracy: by Plackett's identity from
    rho = -1, over the range of y = artanh(rho) where its integrand is over e^-40 of its peak."""
    low, high = np.where(h < k, h, k), np.where(h < k, k, h)
    ends = (np.exp(np.where(h + k > 0, scale + _log_cdf(u), -800.0)) for u in (low, -high))
    a, b = (h + k) ** 2 / 8 + 1e-40, (h - k) ** 2 / 8 + 1e-40
    end = np.where(rho < 0, -1, 1) * np.log((1 + np.where(rho < 0, -rho, rho)) / r)
    peak = np.minimum(end, np.log(a / b) / 4)
    most = a * np.exp(-2 * peak) + b * np.exp(2 * peak) + 40
    root = most + np.sqrt(most**2 - 4 * a * b)
    first = np.maximum(np.log(2 * a / root) / 2, np.minimum(end, 0.0) - 38)
    width = np.minimum(end, np.log(root / (2 * b)) / 2) - first
    nodes, weights = _legendre(12)
    steps, weights = (numpy.arange(48)[:, None] + nodes).ravel(), numpy.tile(weights, 48)
    t = np.exp(first[..., None] + width[..., None] * steps / 48)
    exponent = (scale - (h * h + k * k) / 4)[..., None] - a[..., None] / t**2 - b[..., None] * t**2
    return next(ends) - next(ends) + np.exp(exponent) / (t + 1 / t) @ weights * width / (48 * np.pi)
