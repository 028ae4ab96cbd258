"""The look that all figures share: theory as lines, simulation as points, sized for a page."""

import io
import math
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

from numerics import checks
from numerics.writing import PathLike, write

# The palette of Okabe and Ito, which readers with any colour vision can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]

# Keywords of `Axes.plot` and `Axes.fill_between`, by what is drawn.
THEORY: dict[str, Any] = {"linewidth": 1.2}
SIMULATION: dict[str, Any] = {"linestyle": "none", "marker": "o", "markerfacecolor": "none"}
REFERENCE: dict[str, Any] = {"linewidth": 0.8, "linestyle": "--", "color": "0.35"}
EVENT: dict[str, Any] = REFERENCE | {"linestyle": ":"}
FINE: dict[str, Any] = {"linewidth": 0.7, "markersize": 2, "markeredgewidth": 0.4}  # in a crowd
# Theory over categories, which no line should join.
LEVEL: dict[str, Any] = {
    "linestyle": "none",
    "marker": "_",
    "markersize": 14,
    "markeredgewidth": 1.2,
}
BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}

PAGE_WIDTH = 6.75  # inches, across both columns
FORMATS = ("pdf", "png", "svg")

RC = {
    "font.family": "STIXGeneral",  # comes with matplotlib, and matches Times
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "figure.titlesize": 9,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0.6,
    "savefig.dpi": 250,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


def paper() -> AbstractContextManager[None]:
    """Our style for the length of a `with` block, whatever the user's own settings are."""
    return matplotlib.style.context(["default", RC])


class PaperFigure(Figure):
    """A figure that keeps its style when it is rendered later, and shows itself in notebooks."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with paper():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def panels(count: int, columns: int | None = None) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels: one column of a page wide for one panel, else the whole page.

    If the panels do not divide evenly, the first rows have fewer and wider ones.
    """
    columns = columns or min(count, 3)
    rows = math.ceil(count / columns)
    lengths = [(count + row) // rows for row in range(rows)]
    width = PAGE_WIDTH if columns > 1 else PAGE_WIDTH / 2
    height = rows * (2.1 if max(lengths) < 3 else 1.9) + 0.4
    figure = PaperFigure(figsize=(width, height), layout="constrained")
    grid = figure.add_gridspec(rows, cells := math.lcm(*lengths))
    return figure, [
        figure.add_subplot(grid[row, i * cells // length : (i + 1) * cells // length])
        for row, length in enumerate(lengths)
        for i in range(length)
    ]


def logarithmic_if_wide(axes: Axes) -> None:
    """Make the vertical axis logarithmic if the curves are positive and span over a factor 30."""
    values = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines])
    values = values[np.isfinite(values)]
    if values.size and 1e-12 < 30 * values.min() < values.max():
        axes.set_yscale("log")
        axes.set_ylim(values.min() / 1.5, values.max() * 1.5)


def fit_axis(
    axes: Axes, axis: str, values: Any, label: str, margin: float = 0.0, may_be_log: bool = True
) -> None:
    """Label "x" or "y", and fit it to the values: logarithmically if they span a factor of 10."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    is_log = may_be_log and 1e-11 < 10 * low < high
    low, high = np.log([low, high]) if is_log else (low, high)
    room = margin * (high - low) if high - low > 1e-9 else 0.05 * abs(high) or 0.05
    limits = np.array([low - room, high + room])
    scale, limits = ("log", np.exp(limits)) if is_log else ("linear", limits)
    axes.set(**{f"{axis}scale": scale, f"{axis}lim": limits, f"{axis}label": label})
    if is_log and high - low < np.log(50):
        ticks = getattr(axes, f"{axis}axis")
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ticks.set_major_formatter("{x:g}")
        ticks.set_minor_formatter("")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def colours(count: int) -> list[str]:
    """A colour each for `count` curves: the palette while it lasts, or else a gradient."""
    if count <= len(COLOURS):
        return COLOURS[:count]
    return [to_hex(matplotlib.colormaps["viridis"](0.9 * i / (count - 1))) for i in range(count)]


def plain(text: object) -> str:
    """A user's text as a label, never to be read as mathematics."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")


def rendered(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format)
    return buffer.getvalue()


def save(figure: Figure, path: PathLike, overwrite: bool = False) -> None:
    """Write a figure atomically, in the format that its extension names."""
    file_format = checks.choice(f"the extension of {path}", Path(path).suffix[1:], FORMATS)
    write(path, rendered(figure, file_format), overwrite)
