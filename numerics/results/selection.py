"""Parts of a result that tables, plots and sweeps all need."""

import xarray as xr

SCORES = ("pmse", "error", "loss")
BY_TASK = "_by_task"  # ends the name of a score that has a value for each task
TIMES = ("time", "time_index")  # the second, in a sweep whose points have times of their own


def without_inputs(result: xr.Dataset) -> xr.Dataset:
    return result.drop_vars([name for name in result.variables if str(name).startswith("input_")])


def final(curve: xr.DataArray) -> xr.DataArray:
    """The last value that is known. The points of a sweep may end at different times."""
    for time in set(TIMES) & set(curve.dims):
        backwards = curve.isel({time: slice(None, None, -1)})
        return backwards.isel({time: backwards.notnull().argmax(time)}, drop=True)
    return curve
