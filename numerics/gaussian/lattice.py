"""Lattice rules for the average of a smooth function of a few standard normals."""

import functools

import numpy as np
from scipy.special import ndtri, softmax

from numerics.checks import Array
from numerics.gaussian.matrices import square_root

MOST_SEARCHED = 12  # entries of a generating vector; later ones hardly matter


@functools.lru_cache(maxsize=64)
def lattice_normals(
    count: int, dim: int, seed: int, stretches: tuple[float, ...], balanced: bool = False
) -> tuple[Array, Array]:
    """The rows of z for a shifted lattice of lines along its first entry, and their weights. If
    `balanced`, they are nudged to average every quadratic in the other `dim` entries exactly.

    The points are drawn too widely and weighted down, so an integrand fades at the edges of the
    unit cube. It is then periodic, and if it is smooth a lattice is far better than a Sobol rule.
    The `stretches` are for the main axes, since on any other the weights would only add noise.
    """
    shift = np.random.default_rng(seed).random(dim)
    normals = ndtri((np.outer(np.arange(count), _generator(count, dim)) / count + shift) % 1)
    points = normals * np.append(stretches, np.ones(dim))[:dim]
    weights = softmax(np.sum(normals**2 - points**2, axis=1) / 2)
    if balanced:
        points -= weights @ points
        points = points @ np.linalg.inv(square_root(points.T * weights @ points))
    return np.pad(points, [(0, 0), (1, 0)]), weights


@functools.lru_cache(maxsize=32)
def _generator(count: int, dim: int) -> list[int]:
    """The generating vector of a lattice. Each entry in turn minimises the worst-case error."""
    index, odd = np.arange(count), np.arange(1, count // 2, 2)
    candidates = np.random.default_rng(0).permutation(odd)[: max(32, 2**20 // count)]
    bernoulli = 2 * np.pi**2 * ((index / count - 0.5) ** 2 - 1 / 12)
    vector, product = [1], 1 + bernoulli
    for axis in range(1, min(dim, MOST_SEARCHED)):
        vector.append(min(candidates, key=lambda a: product @ bernoulli[a * index % count]))
        product *= 1 + 0.6**axis * bernoulli[vector[-1] * index % count]
    return [*vector, *np.resize(candidates, dim - len(vector))]
