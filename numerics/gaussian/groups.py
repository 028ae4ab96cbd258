"""Many moments at once: the same patterns, on each of many sets of fields."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen import native
from numerics.codegen.closed_forms import MOST_TERMS, closed_source, size_of
from numerics.codegen.kinds import LANES, flat, lane_zeros
from numerics.codegen.source import loaded, over_columns
from numerics.codegen.steps import Step, move
from numerics.gaussian import normal
from numerics.gaussian.moments import by_quadrature
from numerics.gaussian.normal import CHECK, FINE
from theory import Activation, x
from theory.gaussian.patterns import Pattern


@dataclass(frozen=True, eq=False)
class Group:
    """Each column of `sets` is a cluster and its fields. The last fields carry the `others`, not g.

    The values are a row of `columns` numbers for each pattern.
    """

    patterns: tuple[Pattern, ...]
    others: tuple[Activation, ...]
    sets: Array

    @property
    def columns(self) -> int:
        return -(-self.sets.shape[1] // LANES) * LANES

    @property
    def size(self) -> int:
        return len(self.patterns) * self.columns


def evaluation(
    g: Activation, groups: Sequence[Group], level: int, arrays: dict[str, Any], centred: bool
) -> tuple[list[Step], Array]:
    """The steps that compute the groups' values from the `arrays` of a `Workspace`, and the vector
    that they fill.

    If the fields are known to be `centred`, it uses the shorter closed forms for zero means.
    """
    places = [_places(group, *arrays["mean"].shape) for group in groups]
    gathered = np.concatenate([np.empty(0, int), *(rows.ravel() for rows in places)])
    inputs = lane_zeros(len(gathered) // LANES)
    values = lane_zeros(sum(group.size for group in groups) // LANES)
    steps: list[Step] = [move(arrays["law"], inputs, gathered)]
    sources = np.split(inputs, np.cumsum([rows.size // LANES for rows in places], dtype=int))
    targets = np.split(values, np.cumsum([group.size // LANES for group in groups], dtype=int))
    for group, rows, own, out in zip(groups, places, sources, targets, strict=False):
        if not len(rows):  # the constant term of a label
            out[:] = 1
            continue
        own, out = own.reshape(len(rows), -1, LANES), out.reshape(len(group.patterns), -1, LANES)
        if kernel := _kernel(g, group.patterns, group.others, len(rows), centred):
            parameters = np.array([level, *g.values], float)
            steps.append(native.Call(kernel, inputs=own, outputs=out, parameters=parameters))
        else:
            steps.append(functools.partial(_integrate, g, group, level, flat(own), flat(out)))
    if level == CHECK:
        # A check would round in the same way, so it adds errors of that size. Unless g is a pure
        # power, terms of order one cancel in its closed forms however small they are.
        noise = 1e-15 * np.random.default_rng(0).standard_normal(values.shape)
        functions = {g, *(other for group in groups for other in group.others)}
        least = float(not all(map(_is_homogeneous, functions)))
        steps.append(lambda: np.add(values, noise * (np.abs(values) + least), values))
    return steps, flat(values)


@functools.lru_cache(maxsize=256)
def _places(group: Group, clusters: int, fields: int) -> Array:
    """Where in the law the means lie, and then the covariances on and above the diagonal."""
    # Spare lanes repeat the last set, so that they trigger no further branch of a kernel.
    sets = group.sets[:, np.arange(group.columns).clip(max=group.sets.shape[1] - 1)]
    means, (first, second) = sets[0] * fields + sets[1:], np.triu_indices(len(sets) - 1)
    return np.vstack([means, (clusters + means[first]) * fields + sets[1:][second]])


def _integrate(g: Activation, group: Group, level: int, inputs: Array, out: Array) -> None:
    size, count = len(group.sets) - 1, group.sets.shape[1]
    cov, (first, second) = np.empty((size, size, count)), np.triu_indices(size)
    cov[first, second] = cov[second, first] = inputs[size:, :count]
    law = inputs[:size, :count], cov
    out[:, :count] = by_quadrature(g, group.patterns, *law, max(level, FINE), group.others)


def _is_homogeneous(g: Activation) -> bool:
    pieces = g.pieces()
    return set(pieces.kinks) <= {0} and all(branch.is_polynomial(x) for branch in pieces.branches)


@functools.lru_cache(maxsize=256)
def _kernel(
    g: Activation,
    patterns: tuple[Pattern, ...],
    others: tuple[Activation, ...],
    rows: int,
    centred: bool,
) -> Callable[..., None] | None:
    if any(size_of(g, pattern, *others) > MOST_TERMS for pattern in patterns):
        return None
    code = closed_source("moments", g, patterns, *others, centred=centred)
    code += f'\nTRACED = {{"moments": {len(patterns)}}}'
    return loaded(over_columns(code, rows, len(patterns), "LaneMatrix"), normal)
