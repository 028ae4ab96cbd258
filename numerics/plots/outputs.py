"""The output of random features for each label: D.11's Gaussians, over the real histogram."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from numerics.plots import style

LABEL_COLOURS = {1: style.colour(0), -1: style.colour(1)}


def draw(result: xr.Dataset) -> Figure:
    """The area on the wrong side of zero is the classification error."""
    if "input_labels" not in result:
        return _draw_weights(result)
    figure, (axes,) = style.panels(1)
    M, sd = result.M.values, np.sqrt(result.Q.values)
    reach = max(np.max(np.abs(M) + 3.5 * sd), 1.2)
    spread = sd > reach / 1000  # a narrower cluster is drawn as a vertical line
    x = np.linspace(-reach, reach, 4001)[:, None]
    densities = np.exp(-(((x - M[spread]) / sd[spread]) ** 2) / 2) / sd[spread] / np.sqrt(2 * np.pi)
    for label, colour in LABEL_COLOURS.items():
        priors = result.input_priors.values * (result.input_labels.values == label)
        name = f"$y = {label:+d}$"
        axes.plot(
            x, densities @ priors[spread], color=colour, label=f"theory, {name}", **style.THEORY
        )
        for place in M[~spread & (priors > 0)]:
            axes.axvline(place, color=colour, **style.THEORY)
        if "density_sampled" in result:
            heights, text = result.density_sampled.sel(label=label), f"real features, {name}"
            axes.fill_between(
                result.output_sampled, heights, step="mid", color=colour, label=text, **style.BAND
            )
    axes.axvline(0, **style.REFERENCE)
    axes.set(
        xlabel=r"output $w \cdot z / \sqrt{P}$",
        ylabel="density",
        xlim=(-reach, reach),
        ylim=(0, None),
    )
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _draw_weights(result: xr.Dataset) -> Figure:
    """With a teacher the output is no mixture of Gaussians by label, so this shows the read-out."""
    figure, (axes,) = style.panels(1)
    axes.hist(result.w.values, "auto", density=True, color=style.colour(0))
    axes.set(xlabel="weight $w_i$", ylabel="density", title=f"pmse {float(result.pmse):.4g}")
    return figure
