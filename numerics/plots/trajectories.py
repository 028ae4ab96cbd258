"""Learning curves and order parameters over time: the ODE's lines against SGD's points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from numerics.checks import Array
from numerics.plots import sources, style

PANELS = ("pmse", "error", "loss", "M", "Q", "v", "bias")
MOST_CURVES = 40
MOST_MARKERS = 25


def draw(
    result: xr.Dataset, variables: Sequence[str] | None = None, log_time: bool | None = None
) -> Figure:
    """One panel for each variable. Time is logarithmic if the saved times are spaced that way."""
    by_source = sources.split(result, variables, PANELS)
    times = result.time.values
    if log_time is None:
        gaps = np.diff(times[times > 0])
        log_time = len(gaps) > 1 and gaps[-1] > 10 * gaps[0]
    shown = times > 0 if log_time else slice(None)

    figure, panels = style.panels(len(by_source))
    for axes, (name, curves) in zip(panels, by_source.items(), strict=True):
        draw_panel(axes, {source: curve.isel(time=shown) for source, curve in curves.items()})
        axes.set(xlabel="$t$ = steps / $D$", ylabel=sources.label(name))
        axes.set_xscale("log" if log_time else "linear")
        if name == "error" and "oracle_error" in result:
            axes.axhline(float(result.oracle_error), label="oracle", **style.REFERENCE)
    runs = result.sizes.get("run", 1)
    sources.legend(figure, by_source, f"mean ± s.d. of {runs} runs" if runs > 1 else "one run")
    return figure


def draw_panel(axes: Axes, curves: dict[sources.Source, xr.DataArray]) -> None:
    tables = {source: entries(curve) for source, curve in curves.items()}
    first = next(iter(tables.values()))
    count = first.shape[-1]
    largest = np.argsort(-np.nan_to_num(np.abs(first)).max(axis=(0, 1), initial=0), kind="stable")
    if count > MOST_CURVES:
        axes.set_title(f"the {MOST_CURVES} largest of {count} entries", loc="right")
    for source, table in tables.items():
        curve = curves[source]
        is_score = set(curve.dims) <= {"run", "time"}
        for entry in np.sort(largest[:MOST_CURVES]):
            # With the unit as the last index, a unit has the same colour in M, v and bias.
            colour = source.colour if is_score else style.colour(entry % curve.sizes["unit"])
            draw_entry(axes, curve.time.values, table[..., entry], source, colour)


def entries(curve: xr.DataArray) -> Array:
    """The distinct entries of a variable, as an array (run, time, entry)."""
    curve = curve if "run" in curve.dims else curve.expand_dims("run")
    values = curve.transpose("run", "time", ..., "unit", missing_dims="ignore").values
    if "unit2" in curve.dims:
        values = values[..., *np.tril_indices(curve.sizes["unit"])]
    return values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))


def draw_entry(axes: Axes, times: Array, runs: Array, source: sources.Source, colour: str) -> None:
    mean = runs.mean(axis=0)
    look: dict[str, Any] = {**source.look, "color": colour}
    if source is not sources.THEORY:
        look["markevery"] = -(-len(times) // MOST_MARKERS) or None
        if len(runs) > 1:
            spread = runs.std(axis=0, ddof=1)
            axes.fill_between(times, mean - spread, mean + spread, color=colour, **style.BAND)
    axes.plot(times, mean, **look)
