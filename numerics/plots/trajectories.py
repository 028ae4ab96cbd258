"""Learning curves and order parameters over time: the ODE's lines against SGD's points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from numerics.checks import Array
from numerics.plots import captions, sources, style
from numerics.problem.rule import stored
from numerics.results.selection import BY_TASK, SCORES

TASK_SCORES = tuple(name + BY_TASK for name in SCORES)
PANELS = (*SCORES, *TASK_SCORES, "pmse_sampled", "error_sampled", "M", "R", "Q", "v", "bias")
MOST_CURVES = 40
MOST_MARKERS = 20
MOST_SWITCHES = 40  # more would only grey the panel


def draw(
    result: xr.Dataset, variables: Sequence[str] | None = None, log_time: bool | None = None
) -> Figure:
    """One panel for each variable. Time is logarithmic if the saved times are spaced that way."""
    own_numbers = rule.steps.numbers if (rule := stored(result.attrs)) else ()
    by_source = sources.split(result, variables, (*PANELS, *own_numbers))
    if variables is None and "input_means" in result and not result.input_means.any():
        del by_source["M"]  # without centres it is zero
    if variables is None:  # the whole is one of the tasks' curves, or lies between them
        by_source = {
            name: curves for name, curves in by_source.items() if name + BY_TASK not in by_source
        }
    times = result.time.values
    if log_time is None:
        gaps = np.diff(times[times > 0])
        log_time = len(gaps) > 1 and gaps[-1] > 10 * gaps[0]
    shown = times > 0 if log_time else slice(None)

    figure, panels = style.panels(len(by_source))
    for axes, (name, curves) in zip(panels, by_source.items(), strict=True):
        draw_panel(axes, {source: curve.isel(time=shown) for source, curve in curves.items()})
        axes.set(xlabel=captions.TIME, ylabel=captions.label(name.removesuffix(BY_TASK)))
        if name in TASK_SCORES:  # in the panel, as the others colour by unit
            tasks = range(result.sizes["task"])
            lines = [Line2D([], [], color=style.colour(i), label=f"task {i + 1}") for i in tasks]
            axes.legend(handles=lines)
        if log_time:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=8))
        if name == "error" and "oracle_error" in result:
            axes.axhline(float(result.oracle_error), label="oracle", **style.REFERENCE)
        if name.partition("_")[0] in SCORES or name in own_numbers:
            style.logarithmic_if_wide(axes)
        if len(switches := np.atleast_1d(result.attrs.get("switches", []))) <= MOST_SWITCHES:
            for time in switches:
                axes.axvline(time, label="switch", **style.EVENT)
    runs = result.sizes.get("run", 1)
    sources.legend(
        figure,
        by_source,
        f"mean ± s.d. of {runs} runs" if runs > 1 else "one run",
        is_neutral="task" in result.dims,
    )
    return figure


def draw_panel(axes: Axes, curves: dict[sources.Source, xr.DataArray]) -> None:
    tables = {source: entries(curve) for source, curve in curves.items()}
    first, units = next(iter(tables.values()))
    sizes = np.nan_to_num(np.abs(first)).max(axis=(0, 1), initial=0)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CURVES])
    if len(shown) < len(sizes):
        axes.set_title(f"the {len(shown)} largest of {len(sizes)} entries", loc="right")
    for source, (table, _) in tables.items():
        times = curves[source].time.values
        for entry in shown:
            # A unit has the same colour in every panel.
            look = source.look | (style.FINE if len(shown) > 12 else {})
            look["color"] = source.colour if units is None else style.colour(units[entry])
            draw_entry(axes, times, table[..., entry], look, source is not sources.THEORY)


def entries(curve: xr.DataArray) -> tuple[Array, np.ndarray | None]:
    """The distinct entries of a variable as (run, time, entry), and the unit or task of each."""
    curve = (curve if "run" in curve.dims else curve.expand_dims("run")).transpose(
        "run", "time", ...
    )
    if "unit" not in curve.dims and "task" in curve.dims:
        return curve.values, np.arange(curve.sizes["task"])
    if "unit" not in curve.dims:
        return curve.values[..., None], None
    index = dict(zip(curve.dims[2:], np.indices(curve.shape[2:]), strict=True))
    distinct = index["unit"] <= index.get("unit2", index["unit"])
    return curve.values[..., distinct], index["unit"][distinct]


def draw_entry(
    axes: Axes, times: Array, runs: Array, look: dict[str, Any], is_simulated: bool
) -> None:
    mean = runs.mean(axis=0)
    if is_simulated:
        every = len(times) // MOST_MARKERS + 1
        look["markevery"] = slice((len(times) - 1) % every, None, every)
        if len(runs) > 1:
            spread = runs.std(axis=0, ddof=1)
            axes.fill_between(
                times, mean - spread, mean + spread, color=look["color"], **style.BAND
            )
    axes.plot(times, mean, **look)
