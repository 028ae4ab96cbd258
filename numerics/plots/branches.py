"""Bifurcation diagrams: stable branches solid, unstable ones dashed."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from numerics.plots import sources, style

DRAWABLE = ("pmse", "error", "loss", "R", "tilt", "norm", "objective")
LABELS = {"tilt": "angle to a centre (°)", "norm": r"$|w_k|/\sqrt{D}$"}
PALETTE = {
    "zero": "0.55",
    "aligned": style.colour(2),
    "tilted": style.colour(3),
    "out of plane": style.colour(4),
}
UNSTABLE: dict[str, Any] = {"linewidth": 0.9, "linestyle": (0, (3, 2))}
ORACLE: dict[str, Any] = style.REFERENCE | {"linestyle": ":", "zorder": 5, "color": "black"}
BIFURCATION: dict[str, Any] = {
    "linestyle": "none",
    "marker": "D",
    "color": "black",
    "markersize": 2.4,
}
RUNS: dict[str, Any] = style.SIMULATION | {"color": "0.3", "markersize": 4, "zorder": 1}


def draw(result: xr.Dataset, variables: Sequence[str] | None = None) -> Figure:
    """One panel for each variable: by default pmse, the error, and the units' angles or norms."""
    usual = [name for name in ("pmse", "error", "loss", "R") if name in result]
    usual.append("tilt" if "tilt" in result else "norm")
    names = list(sources.split(result, variables or usual, DRAWABLE))
    figure, panels = style.panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        draw_panel(axes, result, name)
    legend(figure, result, has_oracle="error" in names)
    return figure


def colours(result: xr.Dataset) -> list[str]:
    """Branches of one name share a colour."""
    if "branch_name" not in result:
        return [style.colour(branch) for branch in range(result.sizes["branch"])]
    return [PALETTE[name] for name in result.branch_name.values]


def draw_panel(axes: Axes, result: xr.Dataset, name: str) -> None:
    parameter = result.attrs["parameter"]
    result = result.sortby(parameter)
    values, marks = result[parameter].values, result[f"bifurcation_{parameter}"].values
    # Sorting the units lets a branch join a bifurcation that is on record in another order.
    at_marks = _by_unit(result[f"bifurcation_{name}"])
    for branch, colour in enumerate(colours(result)):
        own = result.isel(branch=branch)
        exists, meets = own.pmse.notnull().values, own.bifurcation_on.values
        if name == "error" and own.norm.max() > 0:
            # The error depends on the sign of the output, so it jumps where that vanishes.
            meets = meets & (result.bifurcation_norm.max("unit").values > 0)
        x = np.append(values[exists], marks[meets])
        y = np.vstack([_by_unit(own[name])[exists], at_marks[meets]])
        # A bifurcation counts as neither, so a line keeps its style right up to it.
        votes = np.append(np.where(own.stable[exists], 1, -1), np.zeros(meets.sum()))
        order = np.argsort(x, kind="stable")
        _draw_branch(axes, x[order], y[order], votes[order], colour)
    axes.plot(marks, at_marks, **BIFURCATION, zorder=6)
    if name == "error" and "oracle_error" in result:
        axes.plot(values, result.oracle_error.broadcast_like(result[parameter]), **ORACLE)
    if (runs := result.get(f"{name}_sgd")) is not None:
        axes.plot(result.sgd_value, runs.values.reshape(runs.shape[0], -1), **RUNS)

    axes.set(xlabel=sources.label(parameter), ylabel=LABELS.get(name) or sources.label(name))
    if values[0] > 0 and values[-1] >= 20 * values[0]:
        axes.set_xscale("log")
    low, high = float(result[name].min()), float(result[name].max())
    if name not in (*LABELS, "R") and 0 < 10 * low < high:
        axes.set_yscale("log")
        if high < 50 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")


def _by_unit(variable: xr.DataArray) -> np.ndarray:
    return np.sort(variable.values.reshape(len(variable), math.prod(variable.shape[1:])), axis=1)


def _draw_branch(axes: Axes, x: np.ndarray, y: np.ndarray, votes: np.ndarray, colour: str) -> None:
    if len(x) == 1:
        axes.plot(x, y, marker="." if votes[0] > 0 else "x", color=colour)
    is_stable = votes[:-1] + votes[1:] > 0
    for stable, group in itertools.groupby(range(len(is_stable)), is_stable.__getitem__):
        links = list(group)
        stretch = slice(links[0], links[-1] + 2)
        # Units that coincide would fill each other's dashes.
        curves = np.unique(y[stretch].round(7), axis=1) if y.shape[1] > 1 else y[stretch]
        axes.plot(x[stretch], curves, color=colour, **(style.THEORY if stable else UNSTABLE))


def legend(figure: Figure, result: xr.Dataset, has_oracle: bool = True) -> None:
    names = result.get("branch_name", xr.DataArray([])).values
    entries: dict[str, dict[str, Any]] = {
        name: {"color": colour, "linewidth": 3}
        for name, colour in zip(names, colours(result), strict=False)
    }
    entries |= {
        "stable": style.THEORY | {"color": "black"},
        "unstable": UNSTABLE | {"color": "black"},
    }
    if result.sizes["bifurcation"]:
        entries["bifurcation"] = BIFURCATION
    if has_oracle and "oracle_error" in result:
        entries["oracle"] = ORACLE
    if "pmse_sgd" in result:
        entries["SGD"] = RUNS
    handles = [Line2D([], [], **look) for look in entries.values()]
    columns = 9 if len(figure.axes) > 1 else 3
    figure.legend(
        handles,
        entries,
        loc="outside upper center",
        ncols=columns,
        columnspacing=1.2,
        handlelength=1.6,
    )
