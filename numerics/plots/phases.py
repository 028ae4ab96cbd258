"""The phases of XOR in the plane of σ and κ."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy.interpolate import Akima1DInterpolator

from numerics.plots import sources, style
from numerics.plots.branches import PALETTE

BOTTOM, TOP = 0.002, 0.5


def draw(result: xr.Dataset) -> Figure:
    """Each region is named after the branch that is stable in it."""
    sigma = np.geomspace(result.sigma.min().item(), result.sigma.max().item(), 300)

    def line(kappa: xr.DataArray) -> np.ndarray:
        curve = Akima1DInterpolator(np.log(result.sigma), np.log(kappa), method="makima")
        return np.exp(curve(np.log(sigma), extrapolate=True))

    critical, star = line(result.kappa_c), line(result.kappa_star)
    leave, back = (
        line(result[name].fillna(result.kappa_star)) for name in ("kappa_leave", "kappa_return")
    )
    edges = np.full_like(sigma, TOP), critical, leave, back, np.full_like(sigma, BOTTOM)
    figure, (axes,) = style.panels(1)
    for name, upper, lower in zip(
        ("zero", "aligned", "out of plane", "tilted"), edges, edges[1:], strict=False
    ):
        is_thin = name == "out of plane"
        axes.fill_between(
            sigma, lower, upper, color=PALETTE[name], alpha=0.6 if is_thin else 0.22, linewidth=0
        )
        if not is_thin:
            axes.text(sigma[110], np.sqrt(upper * lower)[110], name, ha="center", va="center")
        elif (upper > 1.01 * lower).any():
            place, arrow = (
                (sigma[-5], np.sqrt(back * star)[-5]),
                {"arrowstyle": "-", "linewidth": 0.5},
            )
            axes.annotate(name, place, (sigma[-55], 1.6 * BOTTOM), ha="center", arrowprops=arrow)
    for symbol, kappa in ((r"$\kappa_c$", critical), (r"$\kappa^*$", star)):
        axes.plot(sigma, kappa, color="black", **style.THEORY)
        axes.annotate(symbol, (sigma[20], kappa[20]), (0, 4), textcoords="offset points")
    axes.set(xscale="log", yscale="log", xlim=sigma[[0, -1]], ylim=(BOTTOM, TOP))
    ticks = [
        tick
        for tick in (0.1, 0.2, 0.3, 0.5, 0.7, 1)
        if sigma[0] <= tick * (1 + 1e-9) and tick <= sigma[-1]
    ]
    axes.set_xticks(ticks, map(str, ticks))
    axes.tick_params("x", which="minor", labelbottom=False)
    axes.set(xlabel=sources.label("sigma"), ylabel=sources.label("kappa"))
    return figure
