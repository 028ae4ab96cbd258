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
FEWEST_LINES = 16
BATCH = 2**21  # numbers held at once


def misclassification(
    g: Activation, mean: Array, cov: Array, v: Array, labels: NDArray[np.int64], tolerance: float
) -> tuple[Array, Array]:
    """P(wrong) and its standard error, for n cases: mean (n, K), cov (n, K, K), v (n, K[, outputs]).

    Lines are added until the standard error is below `tolerance`, or 100 `tolerance` times the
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
        normals = _normals(count, mean.shape[1])[:, done:].reshape(-1, mean.shape[1])
        for i in np.array_split(todo, min(len(todo), 1 + len(todo) * normals.size // BATCH)):
            origins = mean[i, None] + normals @ across[i].mT
            wrong = np.empty(origins.shape[:2])
            kernel(origins, along[i], weights[i], labels[i], tolerance, *callback, wrong)
            totals[i] += wrong.reshape(len(i), RULES, -1).sum(axis=2)
        done = count
        value[todo] = totals[todo].mean(axis=1) / done
        error[todo] = totals[todo].std(axis=1, ddof=1) / done / np.sqrt(RULES)
        wanted = tolerance * np.clip(100 * value[todo], 0.01, 1)
        todo = todo[(error[todo] > wanted) & (RULES * done < min(2 / tolerance, 2**19))]
    return value, error


@functools.lru_cache(maxsize=32)
def _normals(count: int, dim: int) -> Array:
    return np.stack([sobol_normals(count, dim, seed) for seed in range(RULES)])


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
