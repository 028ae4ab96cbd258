"""From the results of the points to one Dataset, with a dimension for each key of the grid."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from numerics.limits import require_within
from numerics.results.datasets import stamp
from numerics.sweeps.executors import Failure, Outcome
from numerics.sweeps.grid import Grid

POINT = "point of the sweep"


def gather(grid: Grid, outcomes: Sequence[Outcome]) -> xr.Dataset:
    """Stack the outcomes, in the order of `grid.points`. Missing entries are NaN, or empty text.

    Attributes that all points share stay attributes, and those that differ become variables.
    """
    done = {i: outcome for i, outcome in enumerate(outcomes) if isinstance(outcome, xr.Dataset)}
    results = list(done.values())
    taken = {"failure", *(name for r in results for name in (*r.variables, *r.dims))}
    names = dimension_names(list(grid), taken)
    shared, varying = split_attributes(results)
    varying -= {"format_version", *taken, *names, *(key.rpartition(".")[2] for key in grid)}

    widest: dict[Any, xr.DataArray] = {}
    for result in results:
        for name, variable in result.data_vars.items():
            widest[name] = max(widest.get(name, variable), variable, key=lambda v: (v.ndim, v.size))
    size = len(outcomes) * sum(variable.size for variable in widest.values())
    require_within("numbers in one array", size, "the size of the gathered sweep")

    stacked = xr.concat(
        [indexed(r).assign({n: r.attrs[n] for n in varying if n in r.attrs}) for r in results],
        xr.Variable(POINT, list(done)),
        data_vars="all",
        join="outer",
        combine_attrs="drop",
    ).reindex({POINT: range(len(outcomes))})
    stacked["failure"] = POINT, [o.reason if isinstance(o, Failure) else "" for o in outcomes]

    shape = tuple(map(len, grid.values()))
    own = (
        stamp("sweep")
        | {"swept": names}
        | ({"point_kind": shared["kind"]} if "kind" in shared else {})
    )
    gathered = xr.Dataset(coords=stacked.drop_vars(POINT).coords, attrs=shared | own)
    for name, values in zip(names, grid.values(), strict=True):
        gathered.coords[name] = coordinate(values)
    for name, variable in stacked.data_vars.items():
        ordered = variable.transpose(POINT, *(widest[name].dims if name in widest else ()), ...)
        array = storable(ordered.values).reshape(shape + ordered.shape[1:])
        gathered[name] = (*names, *ordered.dims[1:]), array
    return gathered


def dimension_names(keys: list[str], taken: set[Any]) -> list[str]:
    """The key network.width gives width. Where that clashes it is network_width, or swept_width."""
    short = [key.rpartition(".")[2] for key in keys]
    long = [key.replace(".", "_") if "." in key else f"swept_{key}" for key in keys]
    return [
        name if name not in taken and short.count(name) == 1 else fallback
        for name, fallback in zip(short, long, strict=True)
    ]


def split_attributes(results: list[xr.Dataset]) -> tuple[dict[Any, Any], set[Any]]:
    """The attributes that all results share, and the names of the scalar ones that differ."""
    shared = {
        name: value
        for name, value in results[0].attrs.items()
        if all(name in r.attrs and np.array_equal(r.attrs[name], value) for r in results)
    }
    scalars = {n for r in results for n, v in r.attrs.items() if np.isscalar(v)}
    others = {n for r in results for n, v in r.attrs.items() if not np.isscalar(v)}
    return shared, scalars - others - shared.keys()


def indexed(result: xr.Dataset) -> xr.Dataset:
    """With an index on every dimension, results of different widths can be aligned."""
    bare = {dim: np.arange(size) for dim, size in result.sizes.items() if dim not in result.indexes}
    return result.reset_coords().assign_coords(bare)


def coordinate(values: list[Any]) -> list[Any]:
    """The values themselves if they are all of one simple kind; otherwise their spelling."""
    if {type(value) for value in values} in ({int}, {float}, {int, float}, {str}, {bool}):
        return values
    return [value if isinstance(value, str) else json.dumps(value) for value in values]


def storable(values: np.ndarray) -> np.ndarray:
    """Gaps turn booleans and text into Python objects, which netCDF cannot hold."""
    if values.dtype != object:
        return values
    if not any(isinstance(value, str) for value in values.flat):
        return values.astype(float)
    texts = ["" if isinstance(v, float) and math.isnan(v) else str(v) for v in values.flat]
    return np.array(texts).reshape(values.shape)
