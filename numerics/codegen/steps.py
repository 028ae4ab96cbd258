"""The steps of a computation on fixed arrays, and ways to join them into few calls from Python."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen.kinds import Integers, Vector, run
from numerics.codegen.native import Call

Step = Callable[[], Any]  # reads some arrays, and writes others


def _both(first: Call, second: Call) -> None:
    run(first)
    run(second)


def in_turn(first: Call, *others: Call) -> Call:
    """One call that runs these calls in order."""
    for other in others:
        first = Call(_both, first=first, second=other)
    return first


def joined(steps: Iterable[Any]) -> list[Step]:
    """The same steps, with each run of compiled ones as a single call."""
    runs = itertools.groupby(steps, lambda step: isinstance(step, Call))
    return [step for is_call, own in runs for step in ([in_turn(*own)] if is_call else own)]


def _move(source: Vector, places: Integers, out: Vector, targets: Integers) -> None:
    for i in range(len(places)):
        out[targets[i]] = source[places[i]]


def move(source: Array, out: Array, places: Any = None, targets: Any = None) -> Call:
    """The step out.flat[targets] = source.flat[places]. One of those may be left out, for all."""
    everything = np.arange(np.size(targets if places is None else places))
    places, targets = (everything if x is None else np.ravel(x) for x in (places, targets))
    return Call(_move, source=source.ravel(), places=places, out=out.ravel(), targets=targets)


def nothing() -> Call:
    """A step for a kernel that must be given one, but has no use for it."""
    return move(np.empty(0), np.empty(0), np.empty(0, np.int64))


def allocate(arrays: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> Array:
    """Add tables of these shapes to the `arrays`, as parts of the one vector that is returned."""
    ends = np.cumsum([0, *map(math.prod, shapes.values())])
    whole = np.zeros(ends[-1])
    for (name, shape), start, end in zip(shapes.items(), ends, ends[1:], strict=False):
        arrays[name] = whole[start:end].reshape(shape)
    return whole
