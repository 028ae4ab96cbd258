"""The SGD step, written out by hand. It shares nothing with the equations but g, the loss and
their first derivatives.

Both kernels take `steps[0]` steps in place, and leave there how many they took before any
divergence. Weights are in units of √D.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import where

from numerics.codegen.kinds import (
    LANES,
    Bits,
    Cube,
    Integers,
    LaneMatrix,
    LaneVector,
    Matrix,
    Vector,
    run,
)
from numerics.codegen.native import Call
from numerics.simulation.draws import chi_square, fill_normal, pick

FAST = ("_descend", "_move", "_colour", "reduced")
INLINE = ("_descend", "_correlate")


class Source(NamedTuple):
    """The random stream; and for each cluster or sample the running sum of the probabilities, the
    centre and the label."""

    stream: Bits
    cumulative: Vector
    centres: Matrix
    labels: Matrix


class Rule(NamedTuple):
    """η/D, η_v/D, κ, and the size past which the network has diverged."""

    rate: float
    rate_v: float
    kappa: float
    limit: float


class Head(NamedTuple):
    """The network from its fields on. v has a row for each output, and b is empty without biases.

    `activate` turns the `fields` into g and g′, and `differentiate` turns `phi` and `y` into the
    loss's `slope`. `step` receives (η/D) ∂loss/∂λ.
    """

    v: Matrix
    b: Vector
    fields: Vector
    activate: Call
    g: Matrix
    phi: Vector
    y: Vector
    differentiate: Call
    slope: Vector
    step: Vector


class Whole(NamedTuple):
    """All weights, and noise of size `sd` along the columns of `bases`, with room for three inputs.

    `sd` has a row for each cluster, one for all, or none for no noise. Without `bases`, the noise
    lies along the axes.
    """

    w: Matrix
    sd: Matrix
    bases: Cube
    inputs: Matrix


class Split(NamedTuple):
    """The weights `inside` the span of the centres, a row for each direction, and the Gram matrix
    of the rest, whose upper triangle counts. `degrees` is the number of other directions.

    `schur` is scratch space, which `entries` shows number by number. The last four hold each unit's
    index, its field from outside the span, and the head's arrays of the same names.
    """

    inside: LaneMatrix
    gram: LaneMatrix
    sigmas: Vector
    degrees: int
    normals: Vector
    schur: LaneMatrix
    entries: Matrix
    index: LaneVector
    outside: LaneVector
    fields: LaneVector
    step: LaneVector


def _descend(head: Head, labels: Matrix, cluster: int, rule: Rule) -> bool:
    """From the fields w·x, train v and b, and find the step of w. False if the network diverged."""
    v, b, g = head.v, head.b, head.g
    outputs, width = v.shape
    for k in range(len(b)):
        head.fields[k] += b[k]
    run(head.activate)
    size = 0.0
    for c in range(outputs):
        phi = 0.0
        for k in range(width):
            phi += v[c, k] * g[0, k]
            size += abs(head.fields[k]) + abs(v[c, k])
        head.phi[c], head.y[c], size = phi, labels[cluster, c], size + 0 * phi
    run(head.differentiate)
    for c in range(outputs):
        slope = head.slope[c]
        for k in range(width):
            head.step[k] = (head.step[k] if c else 0.0) + rule.rate * slope * v[c, k] * g[1, k]
            v[c, k] -= rule.rate_v * (slope * g[0, k] + rule.kappa * v[c, k])
    for k in range(len(b)):
        b[k] -= head.step[k] + rule.rate * rule.kappa * b[k]
    return size < rule.limit


def _move(w: Matrix, decay: float, steps: Vector, last: Vector, x: Vector, fields: Vector) -> None:
    """Apply the step for the input `last`, and in the same pass over w take its product with x."""
    for k in range(len(w)):
        step, field = steps[k], 0.0
        for i in range(len(x)):
            w[k, i] = decay * w[k, i] - step * last[i]
            field += w[k, i] * x[i]
        fields[k] = field


def _colour(
    white: Vector, centre: Vector, sd: Vector, bases: Cube, cluster: int, x: Vector
) -> None:
    for i in range(len(x)):
        white[i] *= sd[i]
        x[i] = centre[i] + (0.0 if len(bases) else white[i])
    for i in range(len(x) if len(bases) else 0):
        total = 0.0
        for j in range(len(x)):
            total += bases[cluster, i, j] * white[j]
        x[i] += total


def literal(steps: Integers, source: Source, rule: Rule, head: Head, weights: Whole) -> None:
    """SGD on whole inputs."""
    w, sd, bases, inputs = weights
    white, x, last, decay = inputs[0], inputs[1], inputs[2], 1.0
    for k in range(len(w)):
        head.step[k] = 0.0
    for step in range(steps[0]):
        cluster = pick(source.stream, source.cumulative)
        if len(sd):
            fill_normal(source.stream, white)
            _colour(white, source.centres[cluster], sd[cluster % len(sd)], bases, cluster, x)
        for i in range(0 if len(sd) else len(x)):
            x[i] = source.centres[cluster, i]
        _move(w, decay, head.step, last, x, head.fields)
        if not _descend(head, source.labels, cluster, rule):
            steps[0] = step
            return
        decay, x, last = 1 - rule.rate * rule.kappa, last, x
    _move(w, decay, head.step, last, last, head.fields)


def _correlate(weights: Split, sigma: float) -> None:
    """outside = σ L normals, with gram = LLᵀ of any rank."""
    gram, schur, entries = weights.gram, weights.schur, weights.entries
    width, chunks = np.uint64(gram.shape[0]), np.uint64(gram.shape[1])
    for i in range(width):
        for c in range(i // np.uint64(LANES), chunks):
            schur[i, c], weights.outside[c] = gram[i, c], 0.0
    for k in range(width):
        first = k // np.uint64(LANES)
        if entries[k, k] > 1e-14 * gram[k, first][k % LANES] + 1e-290:
            inverse = 1 / entries[k, k]
            amount = sigma * weights.normals[k] * math.sqrt(inverse)
            for c in range(first, chunks):
                row = where(weights.index[c] >= k, schur[k, c], 0.0)
                weights.outside[c] += amount * row
                for i in range(k + np.uint64(1), min(width, (c + np.uint64(1)) * np.uint64(LANES))):
                    schur[i, c] -= entries[k, i] * inverse * row


def reduced(steps: Integers, source: Source, rule: Rule, head: Head, weights: Split) -> None:
    """The same process for isotropic clusters.

    Outside the span of the centres an input matters only through its K components along the
    weights, and its length.
    """
    inside, gram, normals, outside = weights.inside, weights.gram, weights.normals, weights.outside
    rank, (width, chunks), decay = len(inside), gram.shape, 1 - rule.rate * rule.kappa
    for step in range(steps[0]):
        cluster = pick(source.stream, source.cumulative)
        sigma = weights.sigmas[cluster]
        fill_normal(source.stream, normals[: width + rank])
        length = chi_square(source.stream, weights.degrees, normals[width + rank :])
        _correlate(weights, sigma)
        for k in range(width):
            length += normals[k] ** 2
        for i in range(rank):
            normals[width + i] = source.centres[cluster, i] + sigma * normals[width + i]
        for c in range(chunks):
            field = outside[c]
            for i in range(rank):
                field = field + inside[i, c] * normals[width + i]
            weights.fields[c] = field
        if not _descend(head, source.labels, cluster, rule):
            steps[0] = step
            return
        for c in range(chunks):
            own = weights.step[c]
            for i in range(rank):
                inside[i, c] = decay * inside[i, c] - own * normals[width + i]
            # G ← c²G − ε pullᵀ − pull εᵀ, with `pull` kept in place of the fields.
            weights.fields[c] = decay * outside[c] - 0.5 * sigma * sigma * length * own
        for c in range(np.uint64(chunks)):
            own, pull = weights.step[c], weights.fields[c]
            for k in range(min(np.uint64(width), (c + np.uint64(1)) * np.uint64(LANES))):
                gram[k, c] = decay * decay * gram[k, c] - (
                    head.step[k] * pull + head.fields[k] * own
                )
