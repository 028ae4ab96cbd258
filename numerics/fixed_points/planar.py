"""The classification error of a network whose weights lie in a plane, to nearly full precision.

On each circle around the origin, the angles at which the output changes sign are found by
bisection, and the density between them is integrated through its Fourier series.
"""

from collections.abc import Callable

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow
from numerics.ode.averages import Accuracy

RULES = ((36, 192), (48, 256))  # circles, and angles on each
REACH = 8.0  # standard deviations around the centres
BISECTIONS = 40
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

    weights, sigma = flow.system.priors * labels, np.sqrt(rho[0])
    coarse, fine = ((1 - _agreement(answer, centres, weights, sigma, *rule)) / 2 for rule in RULES)
    gap = max(abs(coarse - fine), 1e-13)
    return (max(fine, 0.0), Accuracy("quadrature in the plane", gap)) if gap < TRUSTED else None


def _agreement(
    answer: Callable[[Array, Array], Array],
    centres: Array,
    weights: Array,
    sigma: float,
    circles: int,
    count: int,
) -> float:
    """Σ weights × E[answer], over clusters with these centres."""
    distances = np.linalg.norm(centres, axis=1)
    inner, outer = max(0, distances.min() - REACH * sigma), distances.max() + REACH * sigma
    nodes, widths = np.polynomial.legendre.leggauss(circles)
    radii, widths = inner + (outer - inner) * (nodes + 1) / 2, (outer - inner) * widths / 2
    gap = 2 * np.pi / count
    angles = gap * (np.arange(count + 1) + 0.37)  # off the axes and the diagonals

    points = radii[:, None] * np.exp(1j * gap * np.arange(count))
    squares = np.abs(points[..., None] - centres @ [1, 1j]) ** 2
    density = np.exp(-squares / (2 * sigma**2)) @ weights / (2 * np.pi * sigma**2)
    series = np.fft.rfft(density)[:, :-1] / count

    signs = answer(radii[:, None], angles)
    circle, cell = np.nonzero(np.diff(signs))
    low, before = angles[cell], signs[circle, cell]
    for halving in range(1, BISECTIONS + 1):
        middle = low + gap / 2**halving
        low = np.where(answer(radii[circle], middle) == before, middle, low)
    # Each change of sign alters the answer from its angle to the end of the circle.
    orders = np.arange(1, series.shape[1])
    waves = (np.exp(1j * orders * angles[-1]) - np.exp(1j * orders * low[:, None])) / (1j * orders)
    beyond = series[circle, 0] * (angles[-1] - low) + 2 * (series[circle, 1:] * waves).sum(axis=1)
    changes = np.bincount(circle, (signs[circle, cell + 1] - before) * beyond.real, circles)
    return float((2 * np.pi * signs[:, 0] * series[:, 0].real + changes) @ (radii * widths))
