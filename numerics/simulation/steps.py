"""The SGD step, written out by hand. It shares nothing with the equations but g and g′.

Both kernels take `steps` steps in place, and return how many they took before any divergence.
Weights are in units of √D. v has a row for each output, and b is empty without biases.
`rule` holds η/D, η_v/D, κ and the size past which the network has diverged.
"""

import math
from typing import Any

import numpy as np

from numerics.simulation.draws import chi_square, fill_normal, pick

_SHARED = (
    "intp, uint64[::1], float64[::1], float64[:, ::1], float64[:, ::1], float64[:, ::1], "
    "float64[::1], UniTuple(float64, 4), intp, activate, float64[::1]"
)
SIGNATURES = {
    "literal": f"({_SHARED}, float64[:, ::1], float64[:, ::1], float64[:, :, ::1])",
    "reduced": f"({_SHARED}, float64[:, ::1], float64[::1], float64[:, ::1], intp)",
}
FAST = ("_descend", "_move", "_colour", "_correlate", "reduced")
INLINE = ("_advance", "uniform", "pick", "chi_square", "fill_normal", "_descend", "_correlate")

LOSSES = ("squared", "logistic", "cross_entropy")


def _descend(
    work: Any,
    delta: Any,
    targets: Any,
    cluster: int,
    v: Any,
    b: Any,
    rule: Any,
    loss: int,
    activate: Any,
    parameters: Any,
) -> bool:
    """From w·x in work[0], train v and b, and put (η/D) ∂loss/∂λ in work[3]. False if diverged."""
    rate, rate_v, kappa, limit = rule
    outputs, width = v.shape
    for k in range(len(b)):
        work[0, k] += b[k]
    row = work.ctypes.data
    activate(
        row, row + np.uint64(8 * width), row + np.uint64(16 * width), width, parameters.ctypes.data
    )
    size, top = 0.0, -math.inf
    for c in range(outputs):
        phi = 0.0
        for k in range(width):
            phi += v[c, k] * work[1, k]
            size += abs(work[0, k]) + abs(v[c, k])
        delta[c], top, size = phi, max(top, phi), size + 0 * phi
    if loss == 2:
        total = 0.0
        for c in range(outputs):
            delta[c] = math.exp(delta[c] - top)
            total += delta[c]
        for c in range(outputs):
            delta[c] /= total
    for k in range(width):
        work[3, k] = 0.0
    for c in range(outputs):
        y = targets[cluster, c]
        error = -y / (1 + math.exp(y * delta[c])) if loss == 1 else delta[c] - y
        for k in range(width):
            work[3, k] += rate * error * v[c, k] * work[2, k]
            v[c, k] -= rate_v * (error * work[1, k] + kappa * v[c, k])
    for k in range(len(b)):
        b[k] -= work[3, k] + rate * kappa * b[k]
    return size < limit


def _move(w: Any, decay: float, work: Any, last: Any, x: Any) -> None:
    """Apply the step for the input `last`, and in the same pass over w take its product with x."""
    for k in range(len(w)):
        step, field = work[3, k], 0.0
        for i in range(len(x)):
            w[k, i] = decay * w[k, i] - step * last[i]
            field += w[k, i] * x[i]
        work[0, k] = field


def _colour(white: Any, centre: Any, sd: Any, bases: Any, cluster: int, x: Any) -> None:
    for i in range(len(x)):
        white[i] *= sd[i]
        x[i] = centre[i] + (0.0 if len(bases) else white[i])
    for i in range(len(x) if len(bases) else 0):
        total = 0.0
        for j in range(len(x)):
            total += bases[cluster, i, j] * white[j]
        x[i] += total


def literal(
    steps: int, stream: Any, cumulative: Any, centres: Any, targets: Any, v: Any, b: Any, rule: Any,
    loss: int, activate: Any, parameters: Any, w: Any, sd: Any, bases: Any,
) -> int:  # fmt: skip
    """SGD on whole inputs: a centre, plus noise of size `sd` along the columns of `bases`.

    `sd` has a row for each cluster, one for all, or none for no noise. Without `bases`, the noise
    lies along the axes.
    """
    work, delta = np.zeros((4, len(w))), np.empty(len(v))
    white, x, last = np.empty(w.shape[1]), np.empty(w.shape[1]), np.zeros(w.shape[1])
    decay = 1.0
    for step in range(steps):
        cluster = pick(stream, cumulative)
        if len(sd):
            fill_normal(stream, white)
            _colour(white, centres[cluster], sd[cluster % len(sd)], bases, cluster, x)
        else:
            x[:] = centres[cluster]
        _move(w, decay, work, last, x)
        if not _descend(work, delta, targets, cluster, v, b, rule, loss, activate, parameters):
            return step
        decay, x, last = 1 - rule[0] * rule[2], last, x
    _move(w, decay, work, last, last)
    return steps


def _correlate(gram: Any, schur: Any, normals: Any, sigma: float, out: Any) -> None:
    """out = σ L normals, with gram = LLᵀ of any rank. Only upper triangles are used."""
    width = np.uint64(len(out))
    for i in range(width):
        out[i] = 0.0
        for j in range(width):
            schur[i, j] = gram[i, j]
    for k in range(width):
        if schur[k, k] > 1e-14 * gram[k, k]:
            inverse = 1 / schur[k, k]
            amount = sigma * normals[k] * math.sqrt(inverse)
            out[k] += amount * schur[k, k]
            for i in range(k + np.uint64(1), width):
                out[i] += amount * schur[k, i]
                share = schur[k, i] * inverse
                for j in range(i, width):
                    schur[i, j] -= share * schur[k, j]


def reduced(
    steps: int, stream: Any, cumulative: Any, centres: Any, targets: Any, v: Any, b: Any, rule: Any,
    loss: int, activate: Any, parameters: Any, inside: Any, sigmas: Any, gram: Any, degrees: int,
) -> int:  # fmt: skip
    """The same process for isotropic clusters, on the weights `inside` the span of the centres
    (a row for each direction) and the Gram matrix of the rest.

    Outside that span an input matters only through its K components along the weights, and its
    length; `degrees` is the number of other components.
    """
    rank, width = inside.shape
    work, delta, spare = np.zeros((4, width)), np.empty(len(v)), np.empty(1)
    normals, outside, schur = np.empty(width + rank), np.empty(width), np.empty((width, width))
    decay = 1 - rule[0] * rule[2]
    for step in range(steps):
        cluster = pick(stream, cumulative)
        sigma = sigmas[cluster]
        fill_normal(stream, normals)
        length = chi_square(stream, degrees, spare)
        _correlate(gram, schur, normals, sigma, outside)
        for k in range(width):
            work[0, k] = outside[k]
            length += normals[k] ** 2
        for i in range(rank):
            x = normals[width + i] = centres[cluster, i] + sigma * normals[width + i]
            for k in range(width):
                work[0, k] += inside[i, k] * x
        if not _descend(work, delta, targets, cluster, v, b, rule, loss, activate, parameters):
            return step
        for i in range(rank):
            for k in range(width):
                inside[i, k] = decay * inside[i, k] - work[3, k] * normals[width + i]
        for k in range(np.uint64(width)):
            along, across = (
                sigma * sigma * length * work[3, k] - decay * outside[k],
                decay * work[3, k],
            )
            for j in range(k, np.uint64(width)):
                gram[k, j] = decay * decay * gram[k, j] + along * work[3, j] - across * outside[j]
    return steps
