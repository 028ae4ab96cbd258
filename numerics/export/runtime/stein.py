"""The points over which averages without a closed form are taken."""

import functools
from typing import Any

import numpy
import numpy as np
from scipy.stats import norm

from numerics.export.runtime.formulas import HAS_TEACHER, POINTS, VECTORS
from numerics.export.runtime.on_numpy import _normals, _points

FEW = 10  # dimensions
MOST_VALUES = 3 * 2**19  # of fields in a cluster, which bounds the memory
WIDER = 1.25  # the points of a rule in n dimensions are spread by 1 + WIDER/n


@functools.lru_cache(maxsize=8)
def _rule(size: int) -> tuple[Any, Any]:
    """Points (size, count) and weights for a standard normal.

    In few dimensions they are a Kronecker lattice, which resolves a thin layer around a jump far
    better than Sobol's points. It is spread wider, so that the weights fade at its edges.
    """
    count = min(POINTS, 2 ** int(numpy.log2(MOST_VALUES / size + 1)))
    if size > FEW:
        return _normals(count, size), numpy.full(count, 1 / count)
    root = numpy.roots([1, *[0] * (size - 2), -1, -1]).real.max()  # the golden ratio, generalised
    steps = numpy.append(1 / count, root ** -numpy.arange(1.0, size))
    inner = norm.ppf(numpy.outer(steps, numpy.arange(count) + 0.5) % 1)
    stretch = 1 + WIDER / size
    weights = numpy.exp((1 - stretch**2) * numpy.sum(inner**2, axis=0) / 2)
    return stretch * inner, weights / weights.sum()


def _fields(mean: Any, cov: Any, K: int, vectors: list[int], draws: int) -> tuple[Any, ...]:
    """Points for the fields of some `vectors` and of any teacher, and for K of each of the `draws`.

    Returns a matrix that picks those rows from all; z, with E[h z] = E[dh/dx] by Stein's lemma,
    also at jumps; the weights; the teacher's fields and noise; and (C, K, points) for the others.
    """
    own = [vector * K + unit for vector in vectors for unit in range(K)]
    rows = numpy.eye(len(cov))[[*own, *range(VECTORS * K, len(cov))]]
    mean, cov, more = mean @ rows.T, rows @ cov @ rows.T, draws * K + HAS_TEACHER
    drawn = np.diag(1.0 * (np.arange(len(cov) + more) >= len(cov)))
    normals, weight = _rule(len(cov) + more)
    points = _points(np.pad(mean, ((0, 0), (0, more))), np.pad(cov, (0, more)) + drawn, normals)
    precision = np.linalg.inv(cov + np.diag(1e-10 * np.diag(cov) + 1e-60))
    z = precision @ (points[:, : len(cov)] - mean[..., None])
    firsts = [*range(0, len(own), K), *range(len(cov), len(cov) + draws * K, K)]
    teacher = points[:, len(own) : len(cov)], points[:, -1]
    blocks = (points[:, first : first + K] for first in firsts)
    return rows, z, np.broadcast_to(weight, points[:, 0].shape), *teacher, *blocks
