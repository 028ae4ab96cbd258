"""A Newton method that tolerates a singular Jacobian."""

from collections.abc import Callable

import numpy as np

from numerics.checks import Array

Function = Callable[[Array], Array]

ROUNDING = 1e-15  # a residual that no step can improve
SOFT = 1e-3  # singular values above this always count
MOST_STEPS = 80


class Inverse:
    """The pseudo-inverse of a matrix, with a cutoff that can be lowered afterwards."""

    def __init__(self, matrix: Array) -> None:
        self._used = np.ix_(matrix.any(axis=1), matrix.any(axis=0))
        self._factors = np.linalg.svd(matrix[self._used], full_matrices=False)
        self._rank = 0
        self.matrix = np.zeros(matrix.shape[::-1])

    def above(self, cutoff: float) -> Array:
        """The inverse on at least the directions whose singular values exceed `cutoff`."""
        left, values, right = self._factors
        if (rank := int(np.sum(values > cutoff))) > self._rank:
            self._rank = rank
            self.matrix.T[self._used] = left[:, :rank] / values[:rank] @ right[:rank]
        return self.matrix

    def update(self, step: Array, change: Array) -> None:
        """Broyden's update, from a `step` that changed the function by `change`."""
        predicted = self.matrix @ change
        if step @ predicted > 0.1 * step @ step:
            self.matrix += np.outer(step - predicted, step @ self.matrix) / (step @ predicted)


def newton(
    f: Function,
    jacobian: Function,
    x: Array,
    tolerance: float,
    flat: float,
    matrix: Array | None = None,
    refreshes: int = 12,
) -> Array | None:
    """A point near `x` where every entry of `f` is below `tolerance`, or None.

    Steps have the least norm, and ignore singular values below `flat`, so the method does not
    wander along a continuum of roots. `matrix`, an approximate Jacobian, is used while it works,
    and replaced at most `refreshes` times. Iteration goes on past `tolerance` while it helps.
    """
    value, is_fresh = f(x), False
    inverse = None if matrix is None else Inverse(matrix)
    for _ in range(MOST_STEPS):
        size = np.abs(value).max()
        if not size > ROUNDING:
            break
        if inverse is None:
            matrix, is_fresh, refreshes = jacobian(x), True, refreshes - 1
            if not np.isfinite(matrix).all():
                break
            inverse = Inverse(matrix)
        # Leaving out what is softer than the residual keeps every step short.
        solve = inverse.above(max(flat, min(size, SOFT)))
        full = -solve @ value
        damps = (1.0, 0.3, 0.1) if is_fresh and size > tolerance else (1.0,)
        for step in (damp * full for damp in damps if full.any()):
            trial = f(x + step)
            # In a curved valley the residual can rise while the distance to the root falls.
            is_nearer = np.linalg.norm(solve @ trial) < np.linalg.norm(full - 0.3 * step)
            if (is_nearer and size > tolerance) or np.abs(trial).max() < 0.7 * size:
                inverse.update(step, trial - value)
                x, value, is_fresh = x + step, trial, False
                break
        else:
            if is_fresh or refreshes <= 0 or size < tolerance / 1000:
                break
            inverse = None
    return x if np.abs(value).max() < tolerance else None
