"""The points over which averages without a closed form are taken."""

from typing import Any

import numpy
import numpy as np

from numerics.export.runtime.formulas import HAS_TEACHER, POINTS, VECTORS
from numerics.export.runtime.on_numpy import _points


def _fields(mean: Any, cov: Any, K: int, vectors: list[int], draws: int) -> tuple[Any, ...]:
    """Points for the fields of some `vectors` and of any teacher, and for K of each of the `draws`.

    Returns a matrix that picks those rows from all; z, with E[h z] = E[dh/dx] by Stein's lemma,
    also at jumps; the weights; the teacher's fields and noise; and (C, K, points) for the others.
    """
    own = [vector * K + unit for vector in vectors for unit in range(K)]
    rows = numpy.eye(len(cov))[[*own, *range(VECTORS * K, len(cov))]]
    mean, cov, more = mean @ rows.T, rows @ cov @ rows.T, draws * K + HAS_TEACHER
    drawn = np.diag(1.0 * (np.arange(len(cov) + more) >= len(cov)))
    points = _points(np.pad(mean, ((0, 0), (0, more))), np.pad(cov, (0, more)) + drawn, POINTS)
    precision = np.linalg.inv(cov + np.diag(1e-10 * np.diag(cov) + 1e-60))
    z = precision @ (points[:, : len(cov)] - mean[..., None])
    firsts = [*range(0, len(own), K), *range(len(cov), len(cov) + draws * K, K)]
    teacher = points[:, len(own) : len(cov)], points[:, -1]
    blocks = (points[:, first : first + K] for first in firsts)
    return rows, z, np.full(points[:, 0].shape, 1 / POINTS), *teacher, *blocks
