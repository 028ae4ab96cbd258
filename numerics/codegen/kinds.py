"""The annotations that say what a compiled kernel takes. See `native`."""

import functools
import inspect
from typing import Annotated, Any, NamedTuple

import numpy as np

LANES = 8  # numbers that vector instructions handle at once


class Kind(NamedTuple):
    """An array of "float64", "int64", "uint64" or "lanes". One with named `axes` arrives as a
    bare pointer, and the kernel takes their lengths as arguments of those names."""

    element: str
    ndim: int
    axes: tuple[str, ...] = ()


Vector = Annotated[Any, Kind("float64", 1)]
Matrix = Annotated[Any, Kind("float64", 2)]
Cube = Annotated[Any, Kind("float64", 3)]
Integers = Annotated[Any, Kind("int64", 1)]
Bits = Annotated[Any, Kind("uint64", 1)]
# To NumPy these have one more axis, of length `LANES`.
LaneVector = Annotated[Any, Kind("lanes", 1)]
LaneMatrix = Annotated[Any, Kind("lanes", 2)]


class Runnable:
    """What a kernel can `run`: a `native.Call`."""


@functools.cache
def fields_of(owner: Any) -> dict[str, Any]:
    """The annotation of each argument of a function, or of each field of a named tuple."""
    return {name: kind for name, kind in inspect.get_annotations(owner).items() if name != "return"}


@functools.cache
def kinds_of(owner: Any) -> dict[str, Kind | None]:
    """The `kind_of` each argument of a function, or of each field of a named tuple."""
    return {name: kind_of(annotation) for name, annotation in fields_of(owner).items()}


def kind_of(annotation: Any) -> Kind | None:
    """The kind of an array or a number; None for anything else."""
    if annotation in (int, float):
        return Kind("int64" if annotation is int else "float64", 0)
    return getattr(annotation, "__metadata__", [None])[0]


def is_shared(function: Any) -> bool:
    """Whether a function is compiled once and linked to, because its module lists it in
    `SHARED`."""
    return inspect.isfunction(function) and function.__name__ in function.__globals__.get(
        "SHARED", ()
    )


def lane_zeros(*shape: int) -> Any:
    """Zeros of shape (*shape, LANES), at an address that vector instructions can load from."""
    spare = np.zeros((int(np.prod(shape)) + 1) * LANES)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + len(spare) - LANES].reshape(*shape, LANES)


def in_lanes(rows: Any) -> Any:
    """A copy with the last axis cut into lanes, and filled up with zeros."""
    rows = np.asarray(rows)
    result = lane_zeros(*rows.shape[:-1], -(-rows.shape[-1] // LANES))
    flat(result)[..., : rows.shape[-1]] = rows
    return result


def flat(lanes: Any) -> Any:
    """A view in which the lanes are joined to the axis before them."""
    return lanes.reshape(*lanes.shape[:-2], lanes.shape[-2] * LANES)


def run(call: Any) -> None:
    """Run a `native.Call`. A kernel reaches generated code this way, so it is compiled once."""
    call()
