"""Bifurcation diagrams: computed points joined by straight lines, dashed where unstable."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from numerics.checks import Array
from numerics.plots import captions, sources, style

DRAWABLE = ("pmse", "error", "loss", "R", "tilt", "norm", "objective")
LABELS = {"tilt": "angle to a centre (°)", "norm": r"$|w_k|/\sqrt{D}$"}
MOST_WITH_UNITS = 7  # branches
PALETTE = {
    "zero": "0.55",
    "aligned": style.colour(2),
    "tilted": style.colour(3),
    "out of plane": style.colour(4),
    "none": "white",
}
SPARE = [style.colour(i) for i in (0, 1, 4, 5, 2, 3)]
SPARE += ["#5D3A9B", "#8C510A", "#B8C400", "#00E0C6", "#A50026", "#F8A8D8", "#08306B", "#005A32"]
UNSTABLE: dict[str, Any] = {"linewidth": 0.8, "linestyle": (0, (3, 2))}
BEST: dict[str, Any] = {"linewidth": 4, "alpha": 0.22, "solid_capstyle": "butt"}
ORACLE: dict[str, Any] = style.REFERENCE | {"linestyle": ":", "zorder": 5, "color": "black"}
BIFURCATION: dict[str, Any] = {
    "linestyle": "none",
    "marker": "D",
    "color": "black",
    "markersize": 2.4,
}
POINTS: dict[str, Any] = {
    "linestyle": "none",
    "marker": "o",
    "markeredgewidth": 0.4,
    "markersize": 1.8,
}
TRANSITION: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": "-.", "zorder": 1}
NOISE = {"tilt": 0.01, "angle": 0.01, "norm": 1e-5}  # spans that an axis never magnifies
RUNS: dict[str, Any] = style.SIMULATION | {"color": "0.3", "markersize": 4, "zorder": 1}


def draw(result: xr.Dataset, variables: Sequence[str] | None = None) -> Figure:
    """One panel for each variable: by default the scores, and the units' angles or norms.

    A variable that does not change is left out, unless it is asked for.
    """
    usual = [name for name in ("pmse", "error", "loss", "R") if _varies(result, name)]
    usual.append("tilt" if _varies(result, "angle") and _varies(result, "tilt") else "norm")
    usual = [name for name in usual if _varies(result, name)] or ["leading_eigenvalue"]
    names = list(sources.split(result, variables, DRAWABLE)) if variables else usual
    figure, panels = style.panels(len(names), columns=2 if len(names) == 4 else None)
    for axes, name in zip(panels, names, strict=True):
        draw_panel(axes, result, name)
    annotate(figure, result, has_oracle="error" in names)
    return figure


def _noise(result: xr.Dataset, name: str) -> float:
    return max(NOISE.get(name, 1e-6), 4 * result.attrs.get(f"accuracy_{name}", 0))


def _varies(result: xr.Dataset, name: str) -> bool:
    """Whether it does so by more than its error, where that decides the axis."""
    parts = [result[name].where(_is_fitted(result, name))] if name in result else []
    parts += [result[f"{name}_sgd"]] if f"{name}_sgd" in result else []
    return any(part.max() - part.min() > _noise(result, name) for part in parts)


def _is_crowded(result: xr.Dataset, name: str) -> bool:
    """A line for each unit of many branches could not be told apart, so only the best get any."""
    return result[name].ndim > 2 and result.sizes["branch"] > MOST_WITH_UNITS


def _is_fitted(result: xr.Dataset, name: str) -> xr.DataArray:
    """Axes fit what is stable. An unstable branch may leave them."""
    stable = result.best if _is_crowded(result, name) else result.stable
    return stable if stable.any() else result.pmse.notnull()


def palette(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name of a branch or a phase."""
    others = sorted({*names} - PALETTE.keys(), key=lambda name: (len(name), name))
    colours = PALETTE | dict(zip(others, style.colours(len(others)), strict=True))
    return {name: colour for name, colour in colours.items() if name in names}


def _key(result: xr.Dataset) -> dict[str, str]:
    """A label and a colour for each branch. Those that share a name get their numbers."""
    names = result.get("branch_name", xr.DataArray(["branch"] * result.sizes["branch"])).values
    firsts = {name: index for index, name in reversed([*enumerate(names)]) if name in PALETTE}
    own = {index: PALETTE[name] for name, index in firsts.items()}
    spare = (colour for colour in itertools.cycle(SPARE) if colour not in own.values())
    return {
        f"{name} ({index})" if np.sum(names == name) > 1 else name: own.get(index) or next(spare)
        for index, name in enumerate(names)
    }


def _has_rivals(result: xr.Dataset) -> bool:
    """Whether several branches are stable at once anywhere."""
    return bool((result.stable & ~result.best).any())


def draw_panel(axes: Axes, result: xr.Dataset, name: str) -> None:
    """One variable along every branch."""
    parameter = result.attrs["parameter"]
    result = result.sortby(parameter)
    values, marks = result[parameter].values, result[f"bifurcation_{parameter}"].values
    style.fit_axis(axes, "x", values, captions.label(parameter), margin=0.02)
    # Sorting the units lets a branch join a bifurcation that is on record in another order.
    at_marks = _by_unit(result.get(f"bifurcation_{name}", 0 * result.bifurcation_pmse))
    is_shown = np.ones(len(marks), bool)
    if name == "error":  # it depends on the sign of the output, so it jumps where that vanishes
        is_shown = result.bifurcation_norm.max("unit").values > 0
    if is_crowded := _is_crowded(result, name):
        axes.set_title("where the objective is lowest", size=8)
    jumps, at_jumps, sides = _transitions(result, name)
    for branch, colour in enumerate(_key(result).values()):
        own = result.isel(branch=branch)
        exists, meets = own.pmse.notnull().values, own.bifurcation_on.values
        meets = meets & (is_shown | ~own.norm.any().values) & np.isfinite(at_marks).any(axis=1)
        crosses = sides == branch
        x = np.concatenate([values[exists], marks[meets], jumps[crosses]])
        y = np.vstack([_by_unit(own[name])[exists], at_marks[meets], at_jumps[crosses]])
        # −1 is unstable, 1 stable and 2 the best. A bifurcation or a transition gets 0, so that a
        # line keeps its style right up to it.
        grades = np.where(own.stable, 1 + own.best, -1)[exists]
        grades = np.append(grades, np.zeros(len(x) - len(grades)))
        x, first = np.unique(x, return_index=True)
        stable = np.array(own.get("stable_between", [np.nan] * 2))
        looks = {
            -1: [UNSTABLE],
            1: [style.THEORY],
            2: [style.THEORY, *[BEST] * _has_rivals(result)],
        }
        looks = {-1: [], 1: [], 2: [style.THEORY]} if is_crowded else looks
        _draw_branch(axes, x, y[first], grades[first], stable, colour, looks)
    is_shown = is_shown & (not is_crowded)
    axes.plot(marks[is_shown], at_marks[is_shown], **BIFURCATION, zorder=6)
    for jump in jumps[::2]:
        axes.axvline(jump, **TRANSITION)
    shown: list[Any] = [result[name].where(_is_fitted(result, name)), at_marks[is_shown], at_jumps]
    if name == "error" and "oracle_error" in result:
        shown.append(result.oracle_error.broadcast_like(result[parameter]))
        axes.plot(values, shown[-1], **ORACLE)
    if (runs := result.get(f"{name}_sgd")) is not None:
        shown.append(runs.values.reshape(runs.shape[0], -1))
        axes.plot(result.sgd_value, shown[-1], **RUNS)
    heights = np.concatenate([np.ravel(part) for part in shown])
    lowest = np.min(heights, initial=np.inf, where=np.isfinite(heights))
    heights = np.append(heights, lowest + 10 * _noise(result, name))
    label = LABELS.get(name) or captions.label(name)
    style.fit_axis(axes, "y", heights, label, margin=0.06, may_be_log=name not in (*LABELS, "R"))


def _transitions(result: xr.Dataset, name: str) -> tuple[Array, Array, Array]:
    """For each side of each: the parameter, the variable by unit, and the branch."""
    if not result.sizes.get("transition"):
        return np.empty(0), _by_unit(result[name][0])[:0], np.empty(0)
    heights = result[f"transition_{name}"].stack(both=("transition", "side")).transpose("both", ...)
    places = result[f"transition_{result.attrs['parameter']}"].values.repeat(2)
    return places, _by_unit(heights), result.transition_branches.values.ravel()


def _by_unit(variable: xr.DataArray) -> Array:
    return np.sort(variable.values.reshape(len(variable), math.prod(variable.shape[1:])), axis=1)


def _draw_branch(
    axes: Axes,
    x: Array,
    y: Array,
    grades: Array,
    stable: Array,
    colour: str,
    looks: dict[int, list[dict]],
) -> None:
    stride = 1 + len(x) // 36  # closer points would hide the dashes
    for grade in (grade for grade in (-1, 1, 2) if looks[grade]):
        face = colour if grade > 0 else "white"
        here = np.flatnonzero(grades == grade)[::stride]
        axes.plot(x[here], y[here], **POINTS, color=colour, markerfacecolor=face, zorder=3)
    sums = grades[:-1] + grades[1:]
    ranks = np.where(sums > 0, 1 + (np.maximum(grades[:-1], grades[1:]) > 1), -1)
    # Between two marks no point says, but the range in which the branch is stable does.
    middles = (x[:-1] + x[1:]) / 2
    ranks[(sums == 0) & (stable[0] < middles) & (middles < stable[1])] = 1
    for rank, group in itertools.groupby(range(len(ranks)), ranks.__getitem__):
        links = list(group)
        stretch = slice(links[0], links[-1] + 2)
        # Units that coincide would fill each other's dashes.
        curves = np.unique(y[stretch].round(7), axis=1) if y.shape[1] > 1 else y[stretch]
        for look in looks[int(rank)]:
            axes.plot(x[stretch], curves, color=colour, **look)


def annotate(figure: Figure, result: xr.Dataset, has_oracle: bool = True) -> None:
    """The model above the panels, and the key below them."""
    entries: dict[str, Any]
    entries = {name: {"color": c, "linewidth": 3} for name, c in _key(result).items()}
    entries["stable"] = POINTS | {"linestyle": "-"} | style.THEORY | {"color": "black"}
    unstable = POINTS | UNSTABLE | {"color": "black", "markerfacecolor": "white"}
    optional = {
        "lowest objective": (_has_rivals(result), BEST | {"color": "black"}),
        "unstable": ((result.pmse.notnull() & ~result.stable).any(), unstable),
        "bifurcation": (result.sizes["bifurcation"], BIFURCATION),
        "transition": (result.sizes.get("transition"), TRANSITION),
        "oracle": (has_oracle and "oracle_error" in result, ORACLE),
    }
    entries |= {name: look for name, (is_there, look) in optional.items() if is_there}
    if "pmse_sgd" in result:
        etas = np.unique(result.sgd_eta)
        rate = f", {captions.setting('eta', float(etas[0]))}" if len(etas) == 1 else ""
        entries[f"SGD{rate}, {captions.setting('dim', result.sgd_dim)}"] = RUNS
    is_wide = len(figure.axes) > 1
    rows = math.ceil(len(entries) / (6 if is_wide else 3))
    figure.legend(
        [Line2D([], [], **look) for look in entries.values()],
        [*entries],
        loc="outside lower center",
        ncols=math.ceil(len(entries) / rows),
        columnspacing=1.2,
        handlelength=1.6,
    )
    figure.suptitle(captions.model(result, 120 if is_wide else 58))
    figure.set_figheight(figure.get_figheight() + 0.15 * rows)
