"""A fixed point with a teacher: its overlaps as tables of colours."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from numerics.plots import sources, style

MOST_NUMBERS = 6  # in a row, up to which they are written out


def draw(result: xr.Dataset) -> Figure:
    """R and Q, averaged over the clusters if those differ."""
    figure, panels = style.panels(2)
    priors = xr.DataArray(result.input_priors.values, dims="cluster")
    tables = {name: (result[name] * priors).sum("cluster").values for name in "RQ"}
    reach = max(np.abs(table).max() for table in tables.values()) or 1.0
    for axes, (name, table) in zip(panels, tables.items(), strict=True):
        image = axes.imshow(table, cmap="RdBu_r", vmin=-reach, vmax=reach)
        columns = "teacher's unit $m$" if name == "R" else "unit $l$"
        axes.set(title=sources.label(name), xlabel=columns, ylabel="unit $k$")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for (k, l), value in np.ndenumerate(table if max(table.shape) <= MOST_NUMBERS else []):
            colour = "white" if abs(value) > 0.6 * reach else "black"
            axes.text(l, k, f"{round(value, 3) + 0:g}", color=colour, ha="center", va="center")
    figure.colorbar(image, ax=panels)
    figure.suptitle(f"pmse {float(result.pmse):.4g}")
    return figure
