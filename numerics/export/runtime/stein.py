"""The points over which averages without a closed form are taken."""

import functools
from typing import Any

import numpy
import numpy as np

from numerics.export.runtime.formulas import HAS_TEACHER, POINTS, VECTORS
from numerics.export.runtime.on_numpy import _normals, _points

WIDER = 1.25  # the points of a rule in n dimensions are spread by 1 + WIDER/n


@functools.cache
def _widening(size: int) -> tuple[float, Any]:
    """A factor on the spread of the points, and the weights that undo it. In few dimensions the
    error of a Sobol rule comes from its tails, which this fills."""
    stretch = 1 + WIDER / size if size <= 6 else 1.0
    squares = numpy.sum(_normals(POINTS, size) ** 2, axis=0)
    weights = numpy.exp((1 - stretch**2) * squares / 2)
    return stretch, weights / weights.sum()


def _fields(mean: Any, cov: Any, K: int, vectors: list[int], draws: int) -> tuple[Any, ...]:
    """Points for the fields of some `vectors` and of any teacher, and for K of each of the `draws`.

    Returns a matrix that picks those rows from all; z, with E[h z] = E[dh/dx] by Stein's lemma,
    also at jumps; the weights; the teacher's fields and noise; and (C, K, points) for the others.
    """
    own = [vector * K + unit for vector in vectors for unit in range(K)]
    rows = numpy.eye(len(cov))[[*own, *range(VECTORS * K, len(cov))]]
    mean, cov, more = mean @ rows.T, rows @ cov @ rows.T, draws * K + HAS_TEACHER
    drawn = np.diag(1.0 * (np.arange(len(cov) + more) >= len(cov)))
    centres, size = np.pad(mean, ((0, 0), (0, more))), len(cov) + more
    stretch, weight = _widening(size)
    points = _points(centres, stretch**2 * (np.pad(cov, (0, more)) + drawn), POINTS)
    precision = np.linalg.inv(cov + np.diag(1e-10 * np.diag(cov) + 1e-60))
    z = precision @ (points[:, : len(cov)] - mean[..., None])
    firsts = [*range(0, len(own), K), *range(len(cov), len(cov) + draws * K, K)]
    teacher = points[:, len(own) : len(cov)], points[:, -1]
    blocks = (points[:, first : first + K] for first in firsts)
    return rows, z, np.broadcast_to(weight, points[:, 0].shape), *teacher, *blocks
