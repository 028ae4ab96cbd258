"""The two kernels of simulation. They share no average with the equations: they draw samples, and
apply to the weights what generated code finds that the rule's step says, literally.

Both take `steps[0]` steps in place, and leave there how many they took before any divergence. The
weights are *rows* in units of √D: the first layer's, and then those of the rule's own vectors.

If the samples of a batch must see the same weights, or a step adds one row to another, the step is
*staged*: each row has a twin, in which the steps gather until they are finished.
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
from numerics.simulation.finishing import dot

FAST = ("respond", "teach", "_move", "_colour", "reduced")
INLINE = ("respond", "_move", "teach", "choose", "draw", "correlate", "set_constants")


class Supply(NamedTuple):
    """The random stream; and for each cluster or sample its centre, its label, which goes to `y`,
    and with heads its row of `members`, which goes to `member`.

    `cumulative` has the running sum of their probabilities: for each step, or once for all.

    With a `teacher`, whose rows and `biases` give the `projections`, `label` turns those into
    `features`, and the labels are their coefficients.
    """

    stream: Bits
    cumulative: Matrix
    centres: Matrix
    labels: Matrix
    y: Vector
    members: Matrix
    member: Vector
    teacher: Matrix
    biases: Vector
    projections: Vector
    label: Call
    features: Vector


class Learner(NamedTuple):
    """The rule at work. An array that it has no use for is empty.

    Attributes
    ----------
    schedule, constants
        A row of the constants for each step, and where `take_step` reads them.
    fields, biases, draws, trace
        What it reads of a sample, besides the label. `activate` gives it g and g′.
    keep, push, changes
        What it writes: a row becomes keep × row + push × input, and the `numbers` gain the changes.
    batch, gathered, finish
        In a staged step the changes are `gathered` instead. If it `needs_finish`, that call follows
        the last sample of the batch.
    limit
        The size of fields and numbers that counts as divergence.
    """

    schedule: Matrix
    constants: Vector
    fields: Vector
    biases: Vector
    draws: Vector
    trace: Vector
    activate: Call
    take_step: Call
    keep: Vector
    push: Vector
    numbers: Vector
    changes: Vector
    batch: int
    gathered: Vector
    needs_finish: int
    finish: Call
    limit: float


class Whole(NamedTuple):
    """All weights, and noise of size `sd` along the columns of `bases`, with room for three inputs.

    `sd` has a row for each cluster, one for all, or none for no noise. Without `bases`, the noise
    lies along the axes.

    On a manifold, `fold` turns the `latent` variables into the `folded` noise.
    """

    w: Matrix
    sd: Matrix
    bases: Cube
    inputs: Matrix
    latent: Vector
    fold: Call
    folded: Vector


class Split(NamedTuple):
    """The weights `inside` the span of the centres, a row for each direction, and the Gram matrix
    of the rest, whose upper triangle counts. `degrees` of the `dim` directions are left.

    `schur` is scratch space. For each row, `index` has its number and `outside` its field from
    outside the span; `fields`, `keep` and `push` are the learner's. Each `…_entries` is a view of
    the array of that name as single numbers, not lanes.
    """

    inside: LaneMatrix
    gram: LaneMatrix
    sigmas: Vector
    degrees: int
    dim: int
    normals: Vector
    schur: LaneMatrix
    index: LaneVector
    outside: LaneVector
    fields: LaneVector
    keep: LaneVector
    push: LaneVector
    inside_entries: Matrix
    gram_entries: Matrix
    schur_entries: Matrix


def set_constants(learner: Learner, step: int) -> None:
    """Those of any schedules."""
    for i in range(len(learner.constants) if len(learner.schedule) else 0):
        learner.constants[i] = learner.schedule[step, i]


def teach(supply: Supply, x: Vector, cluster: int) -> None:
    """Put the label of the input x in `supply.y`, and say which head it trains."""
    for c in range(len(supply.member)):
        supply.member[c] = supply.members[cluster, c]
    if not len(supply.features):
        for c in range(len(supply.y)):
            supply.y[c] = supply.labels[cluster, c]
        return
    for m in range(len(supply.teacher)):
        projection = supply.biases[m]
        for i in range(len(x)):
            projection += supply.teacher[m, i] * x[i]
        supply.projections[m] = projection
    fill_normal(supply.stream, supply.projections[len(supply.teacher) :])  # any label noise
    run(supply.label)
    supply.y[0] = 0.0
    for m in range(len(supply.features)):
        supply.y[0] += supply.labels[cluster, m] * supply.features[m]


def respond(stream: Bits, learner: Learner) -> bool:
    """From the fields w·x, find the step and train the numbers. False if the network diverged."""
    for k in range(len(learner.biases)):
        learner.fields[k] += learner.biases[k]
    if len(learner.draws):
        fill_normal(stream, learner.draws)
    run(learner.activate)
    run(learner.take_step)
    size, gathered = 0.0, learner.gathered
    for k in range(len(learner.fields)):
        size += abs(learner.fields[k]) + 0 * learner.push[k]  # NaN, if a step is not finite
    for i in range(len(gathered)):
        gathered[i] += learner.changes[i]
    for i in range(len(learner.numbers)):
        learner.numbers[i] += 0.0 if len(gathered) else learner.changes[i]
        size += abs(learner.numbers[i])
    return size < learner.limit


def _move(w: Matrix, learner: Learner, last: Vector, x: Vector) -> None:
    """Apply the step for the input `last`, and in the same pass over w take its product with x."""
    for k in range(len(w)):
        keep, push, field = learner.keep[k], learner.push[k], 0.0
        for i in range(len(x)):
            w[k, i] = keep * w[k, i] + push * last[i]
            field += w[k, i] * x[i]
        learner.fields[k], learner.keep[k], learner.push[k] = field, 1.0, 0.0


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


def choose(supply: Supply, step: int) -> int:
    """The cluster or the sample of a fresh input."""
    return pick(supply.stream, supply.cumulative[min(step, len(supply.cumulative) - 1)])


def project(projection: Matrix, latent: Vector, fields: Vector) -> None:
    """The first half of a `fold`, before the activation."""
    for i in range(len(fields)):
        fields[i] = dot(projection[i], latent)


def draw(supply: Supply, weights: Whole, x: Vector, step: int) -> int:
    """Put a fresh input in x, and return its cluster or sample."""
    cluster, white, sd = choose(supply, step), weights.inputs[0], weights.sd
    if len(sd):
        fill_normal(supply.stream, white)
        _colour(white, supply.centres[cluster], sd[cluster % len(sd)], weights.bases, cluster, x)
    for i in range(0 if len(sd) else len(x)):
        x[i] = supply.centres[cluster, i]
    if len(weights.latent):
        fill_normal(supply.stream, weights.latent)
        run(weights.fold)
        for i in range(len(x)):
            x[i] += weights.folded[i]
    return cluster


def literal(steps: Integers, supply: Supply, learner: Learner, weights: Whole) -> None:
    """The rule on whole inputs. Each step of w waits for the next input, to save a pass over w."""
    w, x, last = weights.w, weights.inputs[1], weights.inputs[2]
    for step in range(steps[0]):
        set_constants(learner, step)
        for _ in range(learner.batch):
            cluster = draw(supply, weights, x, step)
            teach(supply, weights.latent if len(weights.latent) else x, cluster)
            if len(learner.trace):
                learner.trace[0] = dot(x, x) / len(x)
            _move(w, learner, last, x)
            if not respond(supply.stream, learner):
                steps[0] = step
                return
            x, last = last, x
        if learner.needs_finish:
            _move(w, learner, last, last)
            run(learner.finish)
    _move(w, learner, last, last)


def correlate(weights: Split, sigma: float) -> None:
    """outside = σ L normals, with gram = LLᵀ of any rank, by Cholesky's method."""
    gram, schur, entries = weights.gram, weights.schur, weights.schur_entries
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


def reduced(steps: Integers, supply: Supply, learner: Learner, weights: Split) -> None:
    """The same process for isotropic clusters.

    Outside the span of the centres and any teacher, an input matters only through its components
    along the rows, and its length. The square of the rest of that is χ² distributed.
    """
    inside, gram, normals, outside = weights.inside, weights.gram, weights.normals, weights.outside
    rank, (width, chunks) = len(inside), gram.shape
    x = normals[width : width + rank]
    for step in range(steps[0]):
        set_constants(learner, step)
        for _ in range(learner.batch):
            cluster = choose(supply, step)
            sigma = weights.sigmas[cluster]
            fill_normal(supply.stream, normals[: width + rank])
            length = chi_square(supply.stream, weights.degrees, normals[width + rank :])
            correlate(weights, sigma)
            for k in range(width):
                length += normals[k] ** 2
            for i in range(rank):
                x[i] = supply.centres[cluster, i] + sigma * x[i]
            if len(learner.trace):
                learner.trace[0] = (sigma * sigma * length + dot(x, x)) / weights.dim
            for c in range(chunks):
                field = outside[c]
                for i in range(rank):
                    field = field + inside[i, c] * x[i]
                weights.fields[c] = field
            teach(supply, x, cluster)
            if not respond(supply.stream, learner):
                steps[0] = step
                return
            for c in range(chunks):
                keep, push = weights.keep[c], weights.push[c]
                for i in range(rank):
                    inside[i, c] = keep * inside[i, c] + push * x[i]
                # G ← keep G keep + push pullᵀ + pull pushᵀ, with `pull` in place of the fields.
                weights.fields[c] = keep * outside[c] + 0.5 * sigma * sigma * length * push
            for c in range(np.uint64(chunks)):
                keep, push, pull = weights.keep[c], weights.push[c], weights.fields[c]
                for k in range(min(np.uint64(width), (c + np.uint64(1)) * np.uint64(LANES))):
                    moved = learner.push[k] * pull + learner.fields[k] * push
                    gram[k, c] = learner.keep[k] * keep * gram[k, c] + moved
        if learner.needs_finish:
            run(learner.finish)
