"""Grids of arguments, and the key under which each point is saved."""

import functools
import hashlib
import inspect
import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from numerics.codegen import cache
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.results.datasets import stamp

Grid = dict[str, list[Any]]
Point = dict[str, Any]


def checked(grid: Mapping[str, Iterable[Any]]) -> Grid:
    """The grid as lists of distinct plain values."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError("the grid of a sweep needs at least one key, with a list of values")
    for key, values in grid.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__"):
            raise InputError(f"the sweep over {key} needs a list of values, not {values!r}")
    size = math.prod(map(len, grid.values()))  # type: ignore[arg-type]
    require_within("points in a sweep", size, "the size of the grid")
    return {key: plain(key, values) for key, values in grid.items()}


def plain(key: str, values: Iterable[Any]) -> list[Any]:
    try:
        texts = [json.dumps(v, allow_nan=False, default=lambda v: v.tolist()) for v in values]
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"the values of {key} must be finite numbers, text, booleans, or lists of them"
        ) from None
    result = [json.loads(text) for text in texts]
    distinct = {str(v) if isinstance(v, list | dict) else v for v in result}
    if not result or len(distinct) < len(result):
        raise InputError(f"the sweep over {key} needs one or more distinct values, not {result}")
    return result


def points(grid: Grid) -> list[Point]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def fingerprint(function: Callable[..., Any], pickled: bytes) -> str:
    """A hash of all that goes into a point besides its coordinates.

    The pickle has the code and the captured values of a function from a script or a notebook.
    Of an imported function it has only the name, so the source of its module is added.
    """
    digest = hashlib.sha256(pickled)
    digest.update(json.dumps([stamp("point"), cache.fingerprint(*cache.LIBRARY)]).encode())
    while isinstance(function, functools.partial):
        function = function.func
    module = inspect.getmodule(function)
    if module and module.__name__ != "__main__":
        with suppress(OSError, TypeError):  # compiled modules have no source
            digest.update(inspect.getsource(module).encode())
    return digest.hexdigest()


def key_of(point: Point, fingerprint: str) -> str:
    return hashlib.sha256(json.dumps([fingerprint, point], sort_keys=True).encode()).hexdigest()[
        :24
    ]
