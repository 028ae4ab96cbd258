"""What closed forms need at run time: regularised covariances, and the faces of orthants."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

FINE, CHECK = 3, 4  # the usual level of accuracy, and the one that errors are measured against

# A relative and an absolute floor on variances make parallel and vanishing units ordinary ones.
# At a correlation of ±1 this moves E θθ by 2e-8, and smoother moments by rounding only.
JITTER, FLOOR = 1e-14, 1e-60


def orthant(faces: Callable[..., None], level: int, *arguments: Any) -> Any:
    """All faces of an orthant, with `arguments` as `normal.faces` lists them."""
    size = math.isqrt(2 * len(arguments)) - 1
    columns = np.empty((len(arguments), np.size(arguments[1])))
    for row, argument in zip(columns, arguments, strict=True):
        row[:] = argument
    out = np.empty((2**size, columns.shape[1]))
    faces(columns, size, level, out)
    return out


def closed_forms(
    generated: Callable[..., Any],
    faces: Callable[..., None],
    parameters: tuple[float, ...],
    mean: Any,
    cov: Any,
    level: int = FINE,
) -> Any:
    """Evaluate generated moments for n means (fields, n) and covariances (fields, fields, n)."""
    # The check moves the jitter too, so that the difference shows its effect.
    stretch = 1 + (4 * JITTER if level == CHECK else JITTER)
    size = len(mean)
    upper = [
        cov[i, j] * stretch + FLOOR if i == j else cov[i, j]
        for i in range(size)
        for j in range(i, size)
    ]
    # Up to two dimensions accuracy costs little, and the drift depends on it.
    primitive = functools.partial(orthant, faces, level if size > 2 else max(level, FINE))
    values = generated(primitive, *mean, *upper, *parameters)
    out = np.empty((len(values), mean.shape[1]))
    for row, value in zip(out, values, strict=True):
        row[:] = value
    return out
