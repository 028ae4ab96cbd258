"""The step of `steps` for a batch of samples, and with weights that return to their sphere.

Every sample of a batch sees the same network, so its gradient goes to a copy.
"""

import math
from typing import NamedTuple

from numerics.codegen.kinds import Integers, Matrix, Vector
from numerics.simulation.draws import chi_square, fill_normal, pick
from numerics.simulation.steps import (
    Head,
    Source,
    Split,
    Training,
    Whole,
    correlate,
    descend,
    draw,
    rates_at,
    teach,
)

FAST = ("literal", "reduced", "_dot")


class Batch(NamedTuple):
    """Its `size`; each unit's |w|²/D if it is kept on a sphere, else nothing; and scratch space.

    `moves` (K, any) gathers the steps of the weights. In the reduced chain those are the steps
    inside the span of the centres, and `cross` (K, K) and `outside` (K, K + size) have the rest.
    """

    size: int
    squared_radii: Vector
    moves: Matrix
    cross: Matrix
    outside: Matrix


def _dot(first: Vector, second: Vector) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def _copy(v: Matrix, b: Vector, other_v: Matrix, other_b: Vector) -> None:
    for k in range(v.shape[1]):
        for c in range(len(v)):
            other_v[c, k] = v[c, k]
    for k in range(len(b)):
        other_b[k] = b[k]


def _clear(table: Matrix) -> None:
    for k in range(len(table)):
        for i in range(table.shape[1]):
            table[k, i] = 0.0


def _add(table: Matrix, steps: Vector, scale: float, row: Vector, first: int) -> None:
    """Add scale × steps ⊗ row to the columns from the `first`."""
    for k in range(len(table)):
        for i in range(len(row)):
            table[k, first + i] += scale * steps[k] * row[i]


def literal(
    steps: Integers, source: Source, training: Training, head: Head, weights: Whole, batch: Batch
) -> None:
    """SGD on whole inputs."""
    w, x = weights.w, weights.inputs[1]
    for step in range(steps[0]):
        rate, rate_v, kappa = rates_at(training, step)
        _copy(head.v, head.b, head.next_v, head.next_b)
        for _ in range(batch.size):
            cluster = draw(source, weights, x)
            teach(source, head, x, cluster)
            for k in range(len(w)):
                head.fields[k] = _dot(w[k], x)
            if not descend(head, rate / batch.size, rate_v / batch.size, kappa) < training.limit:
                steps[0] = step
                return
            _add(batch.moves, head.step, 1.0, x, 0)
        _copy(head.next_v, head.next_b, head.v, head.b)
        for k in range(len(w)):
            for i in range(len(x)):
                w[k, i], batch.moves[k, i] = (1 - rate * kappa) * w[k, i] - batch.moves[k, i], 0.0
        for k in range(len(batch.squared_radii)):
            factor = math.sqrt(batch.squared_radii[k] / _dot(w[k], w[k]))
            for i in range(len(x)):
                w[k, i] *= factor


def reduced(
    steps: Integers, source: Source, training: Training, head: Head, weights: Split, batch: Batch
) -> None:
    """The same process for isotropic clusters.

    Outside the span of the centres and the weights, sample n of a batch has normal components along
    the n new directions that the samples before it took, and the rest along one more.
    """
    inside, gram, normals = weights.inside_entries, weights.gram_entries, weights.normals
    rank, width = len(inside), len(gram)
    x, new = normals[width : width + rank], normals[width + rank :]
    for step in range(steps[0]):
        rate, rate_v, kappa = rates_at(training, step)
        decay = 1 - rate * kappa
        _copy(head.v, head.b, head.next_v, head.next_b)
        for n in range(batch.size):
            cluster = pick(source.stream, source.cumulative)
            sigma = weights.sigmas[cluster]
            fill_normal(source.stream, normals[: width + rank + n])
            new[n] = math.sqrt(chi_square(source.stream, weights.degrees - n, new[n : n + 1]))
            correlate(weights, sigma)
            for i in range(rank):
                x[i] = source.centres[cluster, i] + sigma * x[i]
            teach(source, head, x, cluster)
            for k in range(width):
                head.fields[k] = weights.outside_entries[k]
                for i in range(rank):
                    head.fields[k] += inside[i, k] * x[i]
            if not descend(head, rate / batch.size, rate_v / batch.size, kappa) < training.limit:
                steps[0] = step
                return
            _add(batch.moves, head.step, 1.0, x, 0)
            _add(batch.cross, head.step, 1.0, weights.outside_entries[:width], 0)
            _add(batch.outside, head.step, sigma, normals[:width], 0)
            _add(batch.outside, head.step, sigma, new[: n + 1], width)
        _copy(head.next_v, head.next_b, head.v, head.b)
        for k in range(width):
            for i in range(rank):
                inside[i, k] = decay * inside[i, k] - batch.moves[k, i]
            for l in range(k, width):
                kept = decay * gram[k, l] - batch.cross[k, l] - batch.cross[l, k]
                gram[k, l] = decay * kept + _dot(batch.outside[k], batch.outside[l])
        for table in (batch.moves, batch.cross, batch.outside):
            _clear(table)
        for k in range(len(batch.squared_radii)):
            squared_norm = gram[k, k]
            for i in range(rank):
                squared_norm += inside[i, k] ** 2
            factor = math.sqrt(batch.squared_radii[k] / squared_norm)
            for i in range(rank):
                inside[i, k] *= factor
            for l in range(width):
                gram[k, l] *= factor
                gram[l, k] *= factor
