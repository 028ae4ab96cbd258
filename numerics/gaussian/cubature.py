"""A fixed quasi-random rule for averages over many Gaussian fields at once."""

import functools
from typing import Any

import numpy as np
from numpy.random import default_rng
from scipy.special import ndtri

from numerics.gaussian.matrices import correlation, square_root


def sobol_normals(count: int, dim: int, seed: int = 0) -> Any:
    """The first `count` points, a power of two, of a scrambled Sobol sequence, as normals."""
    from scipy.stats import qmc  # slow to import

    cells = qmc.Sobol(dim, rng=default_rng(seed)).random(count)
    return ndtri(cells + 2.0**-31)


@functools.lru_cache(maxsize=16)
def balanced_normals(count: int, dim: int, seed: int = 0) -> Any:
    """`sobol_normals` as columns, nudged so that they average every quadratic exactly."""
    points = sobol_normals(count, dim, seed)
    points -= points.mean(axis=0)
    return (points @ np.linalg.inv(square_root(points.T @ points / count))).T


def principal_frame(cov: Any) -> Any:
    """Axes by falling variance, so that the best coordinates of the rule go where they matter."""
    return np.linalg.eigh(correlation(cov)[1])[1][..., ::-1]


def factor(cov: Any, frame: Any) -> Any:
    """L with LLᵀ = cov. With `frame` held fixed, it is continuous in `cov`."""
    sd, links = correlation(cov)
    return sd[..., None] * square_root(links) @ frame
