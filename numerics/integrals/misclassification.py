"""The classification error of a network, from the Gaussian law of its fields.

It depends on all K fields at once, through a step. One direction, in which the margin changes
most, is integrated by locating the steps; the others by four independent Sobol rules, whose
spread estimates the error of the result.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from numerics.checks import Array
from numerics.codegen import activations, native
from numerics.integrals import lines
from numerics.integrals.cubature import sobol_normals
from theory import Activation

RULES = 4
FEWEST_LINES = 64
BATCH = 2**21  # numbers held at once


def misclassification(
    g: Activation, mean: Array, cov: Array, v: Array, labels: NDArray[np.int64], tolerance: float
) -> tuple[Array, Array]:
    """P(wrong) and its standard error, for means (n, K), covariances and v (n, K[, outputs]).

    Lines are added until the standard error is below `tolerance`, or 20 `tolerance` times the
    result if that is less, or until there are 2/`tolerance` of them.
    """
    if v.ndim == 2:
        v, labels = (v * labels[:, None])[:, :, None], np.zeros_like(labels)
    along, across = _directions(g, mean, cov, v, labels)
    weights = np.ascontiguousarray(v.mT)
    kernel, callback = native.kernels(lines).wrong_along_lines, activations.callback(g)
    totals, value, error = np.zeros((len(mean), RULES)), np.empty(len(mean)), np.empty(len(mean))
    todo, done = np.arange(len(mean)), 0
    while len(todo):
        count = max(FEWEST_LINES, 2 * done)
        normals, shares = _rules(count, mean.shape[1])
        normals = normals[:, done:].reshape(-1, mean.shape[1])
        for i in np.array_split(todo, min(len(todo), 1 + len(todo) * normals.size // BATCH)):
            origins = mean[i, None] + normals @ across[i].mT
            wrong = np.empty(origins.shape[:2])
            kernel(origins, along[i], weights[i], labels[i], tolerance, *callback, wrong)
            totals[i] += np.sum(wrong.reshape(len(i), RULES, -1) * shares[:, done:], axis=2)
        done, estimates = count, totals[todo] / shares.sum(axis=1)
        value[todo], error[todo] = (
            estimates.mean(axis=1),
            estimates.std(axis=1, ddof=1) / RULES**0.5,
        )
        wanted = tolerance * np.clip(20 * value[todo], 0.002, 1)
        todo = todo[(error[todo] > wanted) & (RULES * done < min(2 / tolerance, 2**19))]
    return value, error


@functools.lru_cache(maxsize=32)
def _rules(count: int, dim: int) -> tuple[Array, Array]:
    """Points and weights. Rare errors lie far out, so the two main axes are sampled too widely."""
    normals = np.stack([sobol_normals(count, dim, seed) for seed in range(RULES)])
    wide = normals * np.array([1.8, 1.2, *[1] * dim])[:dim]
    return wide, np.exp(np.sum(normals**2 - wide**2, axis=2) / 2)


def _directions(
    g: Activation, mean: Array, cov: Array, v: Array, labels: NDArray[np.int64]
) -> tuple[Array, Array]:
    """Fields = mean + t along + across · ζ. Any split is exact; a good one needs fewer lines."""
    cases = np.arange(len(mean))
    values, vectors = np.linalg.eigh(cov)
    root = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
    nodes, weights = np.polynomial.hermite_e.hermegauss(6)
    fields = mean[..., None] + np.linalg.norm(root, axis=2)[..., None] * nodes
    contrast = v[cases, :, labels]
    if v.shape[2] > 1:
        outputs = np.einsum("nk,nkc->nc", activations.function(g, 0)(fields) @ weights, v)
        outputs[cases, labels] = -np.inf
        contrast = contrast - v[cases, :, outputs.argmax(axis=1)]
    slope = np.einsum("nk,nkj->nj", contrast * (activations.function(g, 1)(fields) @ weights), root)
    length = np.linalg.norm(slope, axis=1, keepdims=True)
    direction = np.where(
        length > 0, slope / np.where(length > 0, length, 1), np.eye(mean.shape[1])[-1]
    )
    along = np.einsum("nkj,nj->nk", root, direction)
    left, sizes, _ = np.linalg.svd(root - along[:, :, None] * direction[:, None, :])
    return along, left * sizes[:, None, :]
