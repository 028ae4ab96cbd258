"""A fixed quasi-random rule for averages over many Gaussian fields at once."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from numerics.integrals.matrices import correlation, square_root


def sobol_normals(count: int, dim: int, seed: int = 0) -> Any:
    """The first `count` points, a power of two, of a scrambled Sobol sequence, as normals."""
    from scipy.stats import qmc  # slow to import

    cells = qmc.Sobol(dim, rng=np.random.default_rng(seed)).random(count)
    return ndtri(cells + 2.0**-31)


@functools.lru_cache(maxsize=16)
def balanced_normals(count: int, dim: int, seed: int = 0) -> Any:
    """`sobol_normals` as columns, nudged so that they average every quadratic exactly."""
    points = sobol_normals(count, dim, seed)
    points -= points.mean(axis=0)
    return np.linalg.inv(square_root(points.T @ points / count)) @ points.T


def principal_frame(cov: Any) -> Any:
    """Axes by falling variance, so that the best coordinates of the rule go where they matter."""
    return np.linalg.eigh(correlation(cov)[1])[1][..., ::-1]


def factor(cov: Any, frame: Any) -> Any:
    """L with LLᵀ = cov. With `frame` held fixed, it is continuous in `cov`."""
    sd, links = correlation(cov)
    return sd[..., None] * square_root(links) @ frame


def ramp_width(count: int, cov: Any) -> Any:
    """How far to `soften` a step: the bias falls as its square, and more points allow less."""
    return count ** (-1 / 3) * np.sqrt(np.einsum("...kk->...k", cov))[..., None]


def soften(values: Any, fields: Any, width: Any, jumps: Sequence[tuple[float, float]]) -> Any:
    """Spread each jump (place, height) of a function over ±`width`, (…, K, 1), in place.

    Averages over fixed points then vary smoothly. The ramp s overshoots so that ∫ s² = ∫ sign²,
    which keeps the bias of order width² also where two steps coincide.
    """
    for place, height in jumps:
        near = np.flatnonzero((fields > place - width) & (fields < place + width))
        u = (fields.take(near) - place) / width.take(near // fields.shape[-1])
        ramp = u * (1.5 - 0.5 * u**2 + _OVERSHOOT * (1 - u**2) ** 2)
        values.reshape(-1)[near] += height * (ramp - np.sign(u)) / 2
    return values


def _overshoot() -> float:
    base, bump = (
        np.polynomial.Polynomial([0, 1.5, 0, -0.5]),
        np.polynomial.Polynomial([0, 1, 0, -2, 0, 1]),
    )
    areas = [product.integ()(1) for product in (bump**2, 2 * base * bump, base**2 - 1)]
    return float(np.roots(areas).max())


_OVERSHOOT = _overshoot()
