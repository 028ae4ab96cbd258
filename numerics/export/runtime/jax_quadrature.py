"""Moments without a closed form in JAX, whose arrays must have fixed shapes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy
import numpy as np

from numerics.export.runtime.formulas import FACTORS, GROWTH, PARAMETERS, _kinks, _landmarks
from numerics.export.runtime.on_jax import _normals, _on_points, _points, _pointwise, _sampled
from numerics.export.runtime.orthants import _legendre
from numerics.export.runtime.patterns import _law

SPLITS = 56 if PARAMETERS else 32  # of panels, to resolve a function
# A derivative would see half of a jump on which two panels end, so no other end may tie with it.
NUDGE = 1.234e-11


def _numerical(pattern: tuple[str, ...], *entries: Any) -> Any:
    """A moment by quadrature; with three fields or more, by a Sobol rule. NaN if unresolved."""
    mean, cov, values = _law(len(pattern), entries)
    factors = [(FACTORS[name][0], FACTORS[name][1](*values)) for name in pattern]
    one = jax.checkpoint(lambda law: _with_deltas(factors, law[0], law[1], values))
    return jax.lax.map(one, (mean, cov)).reshape(entries[0].shape)


def _with_deltas(factors: list[Any], mean: Any, cov: Any, values: Any) -> Any:
    """One moment. Each delta conditions the other fields."""
    total = _smooth_part([f for f, _ in factors], mean, cov, values) if factors else 1.0
    for i, (_, deltas) in enumerate(factors):
        # Terms with a delta of an earlier factor have been counted already.
        others = [*((f, ()) for f, _ in factors[:i]), *factors[i + 1 :]]
        link = np.delete(cov[i], i)
        rest = np.delete(np.delete(cov, i, 0), i, 1) - np.outer(link, link) / cov[i, i]
        for place, weight in deltas:
            gap = place - mean[i]
            density = np.exp(-(gap**2) / (2 * cov[i, i])) / np.sqrt(2 * np.pi * cov[i, i])
            given = np.delete(mean, i) + link * gap / cov[i, i]
            total += weight * density * _with_deltas(others, given, rest, values)
    return total


def _ends(cuts: Any, reach: Any) -> Any:
    grid = np.linspace(-1, 1, 15) * reach + 1e4 * NUDGE
    grid = np.broadcast_to(grid, (*cuts.shape[:-1], 15))
    return np.sort(np.concatenate([grid, np.clip(cuts, -reach, reach)], axis=-1), axis=-1)


def _panels(cuts: Any, reach: Any) -> tuple[Any, Any]:
    """Nodes and weights for a standard normal, on panels that also end at the `cuts` (..., n)."""
    ends, (x, weights), flat = _ends(cuts, reach), _legendre(10), (*cuts.shape[:-1], -1)
    widths = np.diff(ends)[..., None]
    z = (ends[..., :-1, None] + widths * x).reshape(flat)
    return z, (widths * weights).reshape(flat) * np.exp(-z * z / 2) / (2 * np.pi) ** 0.5


def _mesh(f: Callable[..., Any], values: Any, mean: Any, sd: Any, marks: Any, reach: Any) -> Any:
    """More ends for panels, by halving the one that a polynomial fits worst; NaN if too few."""
    probes = numpy.cos(numpy.linspace(0, numpy.pi, 17))
    basis = numpy.polynomial.chebyshev.chebvander(probes, 7)
    misfit = numpy.eye(len(probes)) - basis @ numpy.linalg.pinv(basis)

    def errors(ends: Any) -> tuple[Any, Any]:
        widths = np.diff(ends)[:, None]
        inset = 1e-13 * (reach + np.abs(mean) / sd)  # so that rounding puts no probe past a kink
        z = ends[:-1, None] + inset + np.maximum(widths - 2 * inset, 0) * (1 + probes) / 2
        heights, weights = _pointwise(f, mean + sd * z, values), widths * np.exp(-z * z / 2)
        gaps = np.abs(heights @ misfit).max(axis=1) * np.sqrt(weights.max(axis=1))
        return gaps**2, np.mean((heights * np.sqrt(weights)) ** 2, axis=1)

    def split(ends: Any, _: None) -> tuple[Any, Any]:
        worst = np.argmax(errors(ends)[0])
        middle = (ends[worst] + ends[worst + 1]) / 2
        return np.sort(ends.at[-1].set(middle)), middle

    first = _ends((marks - mean) / sd, reach)
    ends, middles = jax.lax.scan(split, np.pad(first, (0, SPLITS), "edge"), length=SPLITS)
    gaps, squares = errors(ends)
    tail = np.max(
        (_pointwise(f, mean + sd * ends, values) * np.exp(-ends * ends / 4))[:: len(ends) - 1] ** 2
    )
    allowed = 1e-7 * squares.sum()
    is_resolved = (gaps.max() <= allowed + 1e-20) & (1e6 * tail <= allowed + 1e-12)
    return np.where(is_resolved, mean + sd * (middles + 3 * NUDGE), np.nan)


def _over_sobol_points(functions: list[Any], mean: Any, cov: Any, values: Any) -> Any:
    def sums(mean: Any, cov: Any, values: Any, width: float, **_: Any) -> Any:
        points = _points(mean[None], cov, _normals(2**19, len(cov)), is_turned=True)
        fields = zip(functions, points[0], strict=True)
        return np.prod(np.stack([_on_points(f, u, values, width) for f, u in fields]), 0).mean()

    return _sampled(sums, {"mean": mean, "cov": cov, "values": values})


def _smooth_part(formulas: list[Any], mean: Any, cov: Any, values: Any) -> Any:
    if len(formulas) > 2:
        return _over_sobol_points(formulas, mean, cov, values)
    held, sd = jax.lax.stop_gradient, np.sqrt(np.maximum(np.diag(cov), 1e-60))
    reach = np.minimum(37, 10.5 + 2 * GROWTH * held(sd.sum()))
    features = np.nan_to_num(held(np.array(_landmarks(*values), float)))
    marks = np.append(np.array(_kinks(*values), float), features + NUDGE * (1 + np.abs(features)))
    ends = [
        np.append(marks, _mesh(f, *held((values, m, s, marks)), reach))
        for f, m, s in zip(formulas, mean, sd, strict=True)
    ]
    first, *second = (functools.partial(_pointwise, f, values=values) for f in formulas)
    cuts, doubt = (ends[0] - mean[0]) / sd[0], 0 * held(np.sum(np.array(ends)))
    if not second:
        z, weights = _panels(cuts, reach)
        return first(mean[0] + sd[0] * z) @ weights + doubt
    slope = cov[0, 1] / sd[0]
    rest = np.sqrt(np.maximum(sd[1] ** 2 - slope**2, 1e-17 * sd[1] ** 2))
    # The inner average keeps the features of its function, blurred over `rest`.
    blurred = (marks[:, None] + rest * np.array([-7, -3, 3, 7])).ravel()
    steep = np.where(np.abs(slope) < 1e-9 * sd[1], 1e-9 * sd[1], slope)
    echoes = held((np.append(ends[1], blurred) - mean[1]) / steep) + 30 * NUDGE
    z, weights = _panels(np.append(cuts, echoes), reach)
    centres = mean[1] + slope * z[:, None]
    inner_z, inner_weights = _panels((ends[1] - centres) / rest, reach)
    inner = np.sum(second[0](centres + rest * inner_z) * inner_weights, axis=1)
    return first(mean[0] + sd[0] * z) * inner @ weights + doubt
