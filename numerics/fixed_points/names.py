"""The directions of a fixed point's units, and the name that they give it."""

from collections.abc import Iterable

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow

ALIGNED = 0.01  # degrees


def is_planar(flow: Flow) -> bool:
    """Whether the clusters are isotropic, with labels of their own and centres in a plane."""
    mixture = flow.field.mixture
    return mixture.spectrum.isotropic and flow.inner == 2 and not mixture.teachers


def tilts(w: Array, centres: Array) -> Array:
    """For weights (…, n, K), the degrees to the nearest of the `centres` (m, n), or NaN."""
    lengths, sizes = np.linalg.norm(w, axis=-2, keepdims=True), np.linalg.norm(centres, axis=1)
    units = (w / np.where(lengths > 1e-7, lengths, np.nan))[..., None, :, :]
    directions = (centres[sizes > 0] / sizes[sizes > 0, None])[..., None]
    chords = (np.linalg.norm(units + sign * directions, axis=-2) for sign in (-1, 1))
    degrees = np.degrees(2 * np.arctan2(*chords))
    return np.fmin.reduce(degrees, axis=-2, initial=np.nan)


def geometry(flow: Flow, x: Array) -> dict[str, Array]:
    """Each unit's `angle` in a plane, its `tilt` within the span of the centres and any teacher,
    and its `norm_outside` that span."""
    w, (signal, basis) = flow.state(x).w[: flow.inner, : flow.layout.width], flow.signal
    inside = basis.T @ (basis @ w)
    outside = np.hypot(flow.norms(x, first_row=flow.inner), np.linalg.norm(w - inside, axis=0))
    tilt = tilts(inside, signal)
    angle = np.degrees(np.arctan2(w[1], w[0])) if is_planar(flow) else np.nan
    return {"angle": angle + 0 * tilt, "tilt": tilt, "norm_outside": outside * (outside > 1e-14)}


def name_of(states: Iterable[tuple[Flow, Array]]) -> str:
    """The name of a fixed point, or of a branch through several.

    In a plane it is zero, aligned, tilted or out of plane. Elsewhere it counts distinct units.
    """
    states = list(states)
    flow = states[0][0]
    if not any((flow.sizes(x) > 1e-7).any() for _, x in states):
        return "zero"
    if not is_planar(flow):
        count = max(_distinct_units(*state) for state in states)
        return f"{count} unit{'s' * (count > 1)}"
    shapes = [geometry(*state) for state in states]
    # Noise alone puts weight outside the plane.
    if not flow.is_noisy and any(shape["norm_outside"].any() for shape in shapes):
        return "out of plane"
    return "tilted" if any((shape["tilt"] > ALIGNED).any() for shape in shapes) else "aligned"


def _distinct_units(flow: Flow, x: Array) -> int:
    """Units count as one if their weights and biases are proportional, as after a split.

    If g is odd or even, a unit and its mirror image are the same.
    """
    w, b = flow.state(x).w[:, : flow.layout.width], flow.state(x).b
    units = np.vstack([w, b.reshape(-1, w.shape[1])])[:, flow.sizes(x) > 0]
    units = units / np.maximum(np.linalg.norm(units, axis=0), 1e-300)
    values = activations.function(flow.field.g, 0)(np.linspace(-5, 5, 30))
    has_parity = any(np.allclose(values, sign * values[::-1], 1e-9, 0) for sign in (1, -1))
    gaps = [units[:, :, None] - sign * units[:, None] for sign in (1, -1)[: 1 + has_parity]]
    is_copy = np.abs(gaps).max(axis=1, initial=0).min(axis=0) < 1e-4
    return int(np.sum(~np.tril(is_copy, -1).any(axis=1)))
