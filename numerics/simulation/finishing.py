"""The kernels that end a step of `steps` for a batch, a sphere, or a rule that mixes or reads rows.

Plain SGD needs none, and so does not wait for them to be compiled.
"""

import math
from typing import NamedTuple

from numerics.codegen.kinds import Integers, Matrix, Vector

FAST = ("dot",)


class Finish(NamedTuple):
    """What follows the last sample of a `batch`.

    Attributes
    ----------
    numbers, gathered, mix
        The learner's; and in a staged step, the sum of its changes. Those end in the matrix by
        which rows feed rows.
    squared_radii
        Each unit's |w|²/D, if it is kept on a sphere.
    pairs, overlaps
        Two rows for each product that the rule reads, and those products.
    """

    numbers: Vector
    batch: int
    gathered: Vector
    mix: Matrix
    squared_radii: Vector
    pairs: Integers
    overlaps: Vector


def dot(first: Vector, second: Vector) -> float:
    """Their product."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def _unstage(rows: Matrix, mix: Matrix, batch: int) -> None:
    """Add to each row the mean step of the batch, and empty its twin."""
    count = len(mix)
    for k in range(count):
        for j in range(count):
            for i in range(rows.shape[1] if mix[k, j] else 0):
                rows[count + k, i] += mix[k, j] * rows[j, i]
    for k in range(count):
        for i in range(rows.shape[1]):
            rows[k, i], rows[count + k, i] = rows[k, i] + rows[count + k, i] / batch, 0.0


def _scale(rows: Matrix, k: int, factor: float) -> None:
    for i in range(rows.shape[1]):
        rows[k, i] *= factor


def _finish(end: Finish, rows: Matrix, gram: Matrix) -> None:
    """End a step on weights that are the `rows`, and any further ones of which `gram` is known."""
    if len(end.mix):
        for k in range(len(gram)):
            for l in range(k):
                gram[k, l] = gram[l, k]
        _unstage(rows, end.mix, end.batch)
        if len(gram):
            _unstage(gram, end.mix, end.batch)
            _unstage(gram.T, end.mix, end.batch)
        for i in range(len(end.numbers)):
            end.numbers[i] += end.gathered[i] / end.batch
        for i in range(len(end.gathered)):
            end.gathered[i] = 0.0
    for k in range(len(end.squared_radii)):
        squared_norm = dot(rows[k], rows[k]) + (gram[k, k] if len(gram) else 0.0)
        factor = math.sqrt(end.squared_radii[k] / squared_norm)
        _scale(rows, k, factor)
        if len(gram):
            _scale(gram, k, factor)
            _scale(gram.T, k, factor)
    for i in range(len(end.overlaps)):
        k, l = end.pairs[2 * i], end.pairs[2 * i + 1]
        end.overlaps[i] = dot(rows[k], rows[l]) + (gram[k, l] if len(gram) else 0.0)


def finish_whole(end: Finish, w: Matrix) -> None:
    """For the weights of `steps.Whole`."""
    _finish(end, w, w[:0])


def finish_split(end: Finish, inside: Matrix, gram: Matrix) -> None:
    """For those of `steps.Split`."""
    _finish(end, inside.T, gram)
