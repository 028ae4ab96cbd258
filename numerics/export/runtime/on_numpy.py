"""Checks of the arguments, and what else is particular to NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from numerics.export.runtime.formulas import FACTORS, GROWTH, _kinks, _landmarks
from numerics.export.runtime.orthants import _by_owen
from numerics.export.runtime.parameters import _cancels, _values
from numerics.export.runtime.patterns import _entries, _law
from numerics.gaussian.cubature import balanced_normals, factor
from numerics.gaussian.matrices import correlation, positive_part
from numerics.gaussian.quadrature import Factor, Quadrature

_bivariate, _repaired = _by_owen, positive_part
_log_cdf, _number = log_ndtr, np.float64


def _valid(value: Any, is_valid: Any, complaint: str) -> Any:
    if not is_valid.all():
        raise ValueError(complaint)
    return value


def _pointwise(formula: Callable[..., Any], x: Any, values: Any) -> Any:
    with np.errstate(all="ignore"):  # of the branches that are not taken
        return formula(x := np.asarray(x, float), *values) + np.where(np.isnan(x), x, 0.0)


def _checked(formula: Callable[..., Any], size: int, mean: Any, cov: Any, given: Any) -> Any:
    mean, cov = np.asarray(mean, float), np.asarray(cov, float)
    mean = mean.reshape(size) if mean.size == size and mean.shape[-1:] != (size,) else mean
    cov = cov.reshape(size, size) if cov.size == size**2 and cov.ndim < 2 else cov
    is_finite = np.isfinite(mean).all() and np.isfinite(cov).all()
    if mean.shape[-1:] + cov.shape[-2:] != (size,) * 3 or not is_finite:
        raise ValueError(f"expected {size} finite means and a {size} x {size} covariance")
    sd, links = correlation(cov)
    mended = positive_part(links) * sd[..., None] * sd[..., None, :]  # rounding may need it
    gaps = np.abs(mended - cov) + 1e-4 * np.abs(cov - np.swapaxes(cov, -1, -2))
    if (gaps > 1e-9 * np.abs(cov).max(axis=(-1, -2), keepdims=True)).any():
        raise ValueError("the covariance must be symmetric and positive semi-definite")
    found = _unchecked(formula, mean, mended, _values(given))
    return found if found.ndim else float(found)


def _unchecked(formula: Callable[..., Any], mean: Any, cov: Any, values: Any) -> Any:
    entries = np.array(_entries(mean, cov))
    flat, step = entries.reshape(len(entries), -1), 4096 if mean.shape[-1] < 3 else 256
    blocks = np.split(flat, range(step, flat.shape[1], step), axis=1)  # to save memory
    with np.errstate(all="ignore"):
        found = [formula(*block, *values) + 0 * block[0] for block in blocks]
    return np.concatenate(found).reshape(entries.shape[1:])


def _numerical(pattern: tuple[str, ...], *entries: Any) -> Any:
    """A moment by quadrature; with three fields or more, by a Sobol rule."""
    mean, cov, values = _law(len(pattern), entries)
    factors = [_factor(name, tuple(values)) for name in pattern]
    return _quadrature(tuple(values))([factors], mean.T, cov.transpose(1, 2, 0))[0]


def _or_numerical(pattern: tuple[str, ...]) -> Callable[..., Any]:
    """For a formula that is NaN where it would lose its digits, or whose terms may cancel."""

    def decorated(formula: Callable[..., Any]) -> Any:
        @functools.wraps(formula)
        def either(*entries: Any) -> Any:
            values = entries[len(pattern) * (len(pattern) + 3) // 2 :]
            if values and _cancels(pattern, values):
                return _numerical(pattern, *entries)
            found = formula(*entries) + 0 * entries[0]
            if (fails := np.isnan(found)).any():
                found[fails] = _numerical(
                    pattern, *(e[fails] if np.ndim(e) else e for e in entries)
                )
            return found

        return either

    return decorated


@functools.lru_cache(maxsize=256)
def _factor(name: str, values: tuple[float, ...]) -> Factor:
    formula, deltas = FACTORS[name]
    return Factor(lambda x: _pointwise(formula, x, values), tuple(deltas(*values)))


@functools.lru_cache(maxsize=16)
def _quadrature(values: tuple[float, ...]) -> Quadrature:
    functions = [_factor(name, values).smooth for name in FACTORS if name.isalpha()]
    growth = np.log1p(np.abs(_factor("g", values).smooth([-40.0, 40.0])).max()) / 40
    places = np.array([*_kinks(*values), *_landmarks(*values)], float)
    return Quadrature(functions, sorted(places[np.isfinite(places)]), max(growth, GROWTH))


def _normals(count: int, size: int) -> Any:
    return balanced_normals(count, size)


def _points(mean: Any, cov: Any, normals: Any) -> Any:
    """The fields (C, fields, count) at the `normals` of a fixed rule."""
    return mean[..., None] + factor(cov, np.eye(len(cov))) @ normals


def _sampled(sums: Callable[..., Any], given: dict[str, Any]) -> Any:
    return sums(**given, width=0.0)


def _on_points(formula: Callable[..., Any], x: Any, values: Any, _: float) -> Any:
    return _pointwise(formula, x, values)
