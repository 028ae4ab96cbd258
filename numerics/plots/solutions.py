"""The fixed points that a search found, side by side."""

import xarray as xr
from matplotlib.figure import Figure

from numerics.plots import captions, overlaps, planes, style

MOST = 6


def draw(result: xr.Dataset) -> Figure:
    """The first few: the units in the plane of the clusters, or their overlaps with a teacher.
    With heads there is no one output to draw in that plane."""
    table = "R" if "R" in result else "M" if "task" in result.v.dims else None
    if "solution" not in result.dims:
        return overlaps.draw(result, table) if table else planes.draw(result)
    count = min(result.sizes["solution"], MOST)
    figure, panels = style.panels(3 * (count > 1) * (1 + (count > 3)) or 1)
    figure.set_figheight(2.35 * (1 + (count > 3)) + 0.5 + 0.8 * (count == 1))
    for index, axes in enumerate(panels):
        if index >= count:
            axes.remove()
            continue
        one = result.isel(solution=index)
        if table:
            overlaps.draw_table(axes, one, table, float(abs(result[table]).max()))
        else:
            planes.draw_plane(axes, one)
        verdict = f"{float(one.share):.0%} of starts" if one.stable else "unstable"
        axes.set_title(f"{one['name'].item()}, {verdict}\nobjective {float(one.objective):.7g}")
    if not table:
        planes.legend(figure, result)
    shown = f"\nthe lowest {count} of {result.sizes['solution']}" * (
        count < result.sizes["solution"]
    )
    figure.suptitle(captions.model(result, 120 if count > 1 else 58) + shown)
    return figure
