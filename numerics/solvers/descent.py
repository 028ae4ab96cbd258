"""BFGS from many starts at once. It needs only the gradient, which is the vector field."""

from collections.abc import Callable

import numpy as np

from numerics.checks import Array

MOST_STEPS = 1000
MOST_NUMBERS = 2**22  # in the inverse Hessians that are held at once


def descended(
    pull: Callable[[Array], Array], starts: Array, tolerance: float, steps: int = MOST_STEPS
) -> Array:
    """Where each row of `starts` ends. `pull` gives the negative gradient of rows of points.

    SciPy takes one start at a time, and its bookkeeping would cost ten times the vector field.
    """
    size = max(1, MOST_NUMBERS // starts.shape[1] ** 2)
    with np.errstate(all="ignore"):
        batches = (starts[first : first + size] for first in range(0, len(starts), size))
        return np.vstack([_descended(pull, batch, tolerance, steps) for batch in batches])


def _descended(pull: Callable[[Array], Array], x: Array, tolerance: float, steps: int) -> Array:
    ends, rows, force = x.copy(), np.arange(len(x)), pull(x)
    inverse, radius = np.tile(np.eye(x.shape[1]), (len(x), 1, 1)), np.full(len(x), 0.3)
    for _ in range(steps):
        extent = np.abs(x).max(axis=1)
        goes_on = (np.abs(force).max(axis=1) > tolerance) & (radius > 1e-9) & (extent < 1e4)
        if not goes_on.all():
            ends[rows] = x
            rows, x, force, inverse, radius, extent = (
                part[goes_on] for part in (rows, x, force, inverse, radius, extent)
            )
            if not len(rows):
                break
        step = (inverse @ force[..., None])[..., 0]
        length = np.sqrt(np.vecdot(step, step))
        share = np.minimum(radius / length, 1)[:, None]
        step, length = share * step, share[:, 0] * length
        there = pull(x + step)
        _update(inverse, step, force - there, share * force)
        # By the trapezoid rule, the objective has fallen if the slopes at both ends add up so.
        has_fallen = np.vecdot(step, there + 0.8 * force) > 0
        radius = np.where(has_fallen, np.clip(2 * length, radius, 0.5 + extent / 2), length / 3)
        x, force = x + has_fallen[:, None] * step, np.where(has_fallen[:, None], there, force)
    ends[rows] = x
    return ends


def _update(inverse: Array, step: Array, change: Array, expected: Array) -> None:
    """The update of BFGS, where a `step` has changed the gradient by `change`, not `expected`."""
    # Powell's damping keeps the matrix positive, and lengthens the steps away from a saddle.
    ratio = np.vecdot(step, change) / np.vecdot(step, expected)
    blend = np.where(ratio < 0.2, 0.8 / (1 - ratio), 1)[:, None]
    change = np.where(np.isfinite(ratio)[:, None], expected + blend * (change - expected), expected)
    curvature, image = np.vecdot(step, change)[:, None], (inverse @ change[..., None])[..., 0]
    other = ((1 + np.vecdot(change, image)[:, None] / curvature) * step / 2 - image) / curvature
    half = step[:, :, None] * other[:, None]
    inverse += half
    inverse += half.mT
