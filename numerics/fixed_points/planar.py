"""The classification error of a network whose weights lie in a plane, to nearly full precision.

On each circle around the origin, the angles at which the output changes sign are found by
bisection, and the density between them is integrated through its Fourier series.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow
from numerics.ode.averages import Accuracy

RULES = ((36, 192), (48, 256))  # circles, and angles on each
REACH = 8.0  # standard deviations around the centres
BISECTIONS = 32
TRUSTED = 1e-7


def planar_error(flow: Flow, x: Array, labels: Array) -> tuple[float, Accuracy] | None:
    """The error and its accuracy; None if the network is not planar, or two rules disagree."""
    w, S, v, b = flow.state(x)
    modes, g = flow.system.modes, activations.function(flow.g, 0)
    w, centres, rho = w[: flow.inner], modes.centres[:, : flow.inner], modes.rho[: flow.inner]
    is_round = rho.shape == (2,) and rho[0] == rho[1] > 0
    if not is_round or S.any() or flow.outer(x).any() or v.ndim > 1:
        return None

    def answer(radius: Array, angle: Array) -> Array:
        fields = radius[..., None] * (np.stack([np.cos(angle), np.sin(angle)], axis=-1) @ w)
        return np.sign(g(fields + b if len(b) else fields) @ v)

    clusters = tuple(zip(centres @ [1, 1j], flow.system.priors * labels, strict=True))
    rules = (_circles(clusters, np.sqrt(rho[0]), *rule) for rule in RULES)
    coarse, fine = ((1 - _agreement(answer, *rule)) / 2 for rule in rules)
    gap = max(abs(coarse - fine), 1e-11)
    return (max(fine, 0.0), Accuracy("quadrature in the plane", gap)) if gap < TRUSTED else None


@functools.lru_cache(maxsize=4)
def _circles(
    clusters: tuple[tuple[complex, float], ...], sigma: float, circles: int, count: int
) -> tuple[Array, Array, Any]:
    """Radii, their weights, and on each the Fourier series of Σ weight × density of a cluster."""
    centres, weights = map(np.array, zip(*clusters, strict=True))
    inner, outer = max(0, abs(centres).min() - REACH * sigma), abs(centres).max() + REACH * sigma
    nodes, widths = np.polynomial.legendre.leggauss(circles)
    radii, widths = inner + (outer - inner) * (nodes + 1) / 2, (outer - inner) * widths / 2
    points = radii[:, None] * np.exp(2j * np.pi * np.arange(count) / count)
    squares = np.abs(points[..., None] - centres) ** 2
    density = np.exp(-squares / (2 * sigma**2)) @ weights / (2 * np.pi * sigma**2)
    return radii, radii * widths, np.fft.rfft(density)[:, :-1] / count


def _agreement(
    answer: Callable[[Array, Array], Array], radii: Array, weights: Array, series: Any
) -> float:
    """E[label × answer]."""
    gap = np.pi / series.shape[1]
    angles = gap * (np.arange(2 * series.shape[1] + 1) + 0.37)  # off the axes and the diagonals
    signs = answer(radii[:, None], angles)
    circle, cell = np.nonzero(np.diff(signs))
    low, before = angles[cell], signs[circle, cell]
    for halving in range(1, BISECTIONS + 1) if len(cell) else ():
        middle = low + gap / 2**halving
        low = np.where(answer(radii[circle], middle) == before, middle, low)
    # Each change of sign alters the answer from its angle to the end of the circle.
    orders = np.arange(1, series.shape[1])
    waves = (np.exp(1j * orders * angles[-1]) - np.exp(1j * orders * low[:, None])) / (1j * orders)
    beyond = series[circle, 0] * (angles[-1] - low) + 2 * (series[circle, 1:] * waves).sum(axis=1)
    changes = np.bincount(circle, (signs[circle, cell + 1] - before) * beyond.real, len(radii))
    return float((2 * np.pi * signs[:, 0] * series[:, 0].real + changes) @ weights)
