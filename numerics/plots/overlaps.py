"""A fixed point with a teacher or heads: its overlaps as tables of colours."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from numerics.plots import captions, style

MOST_NUMBERS = 6  # in a row, up to which they are written out


def draw(result: xr.Dataset, first: str) -> Figure:
    """R or M, and Q, averaged over the clusters if those differ."""
    figure, panels = style.panels(2)
    reach = max(float(abs(result[name]).max()) for name in (first, "Q"))
    images = [
        draw_table(axes, result, n, reach) for axes, n in zip(panels, (first, "Q"), strict=True)
    ]
    figure.colorbar(images[0], ax=panels)
    figure.suptitle(f"{captions.model(result, 120)}\npmse {float(result.pmse):.4g}")
    return figure


def draw_table(axes: Axes, result: xr.Dataset, name: str, reach: float) -> AxesImage:
    """R, M or Q, with the darkest colours at ±`reach`."""
    priors, reach = xr.DataArray(result.input_priors.values, dims="cluster"), reach or 1.0
    table = result.M.values.T if name == "M" else (result[name] * priors).sum("cluster").values
    columns = {"R": "teacher's unit $m$", "M": r"cluster $\alpha$", "Q": "unit $l$"}[name]
    image = axes.imshow(table, cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.set(title=captions.label(name), xlabel=columns, ylabel="unit $k$")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for (k, l), value in np.ndenumerate(table if max(table.shape) <= MOST_NUMBERS else []):
        colour = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(l, k, f"{round(value, 3) + 0:g}", color=colour, ha="center", va="center")
    return image
