"""The fixed points of four ReLUs on XOR: their branches in κ, and the phases in κ and σ."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

import numerics as nm
from numerics.progress import Progress, between
from numerics.scan_runs import near_the_centres, with_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


SIGMA = np.sqrt(0.05)
KAPPAS = np.geomspace(0.001, 0.4, 100)
SHOWN_KAPPAS = (0.001, 0.01, 0.1)  # the weight decays at which the units are drawn
RANGES = {"sigma": [0.1, 0.16, 0.25, 0.37, 0.52, 0.7, 0.9, 1, 1.1], "kappa": [0.002, 0.5]}


def branches(progress: Progress) -> xr.Dataset:
    """The scan at σ² = 0.05, with the ends of SGD at η = 0.1 and D = 200."""
    scan = nm.kappa_scan(
        SIGMA, np.union1d(KAPPAS.round(12), SHOWN_KAPPAS), progress=between(progress, 0, 0.5)
    )
    mixture, network = nm.Mixture.xor(200, SIGMA), near_the_centres(nm.Network.random(4, 200))
    below_kappa_c = scan.sel(kappa=slice(None, float(scan.bifurcation_kappa[0]) / 1.3))
    ends = with_runs(below_kappa_c, mixture, network, nm.SGD(0.1), 4, 0, between(progress, 0.5, 1))
    simulated = {name: ends[name] for name in ends.keys() - scan.keys()}
    return scan.assign(simulated).assign_attrs(ends.attrs)


def draw_branches(scan: xr.Dataset) -> Figure:
    from numerics.plots import branches, planes, style

    with style.paper():
        figure, panels = style.panels(6, columns=3)
        figure.set_figheight(4.5)
        for axes, name in zip(panels, ("pmse", "error", "tilt"), strict=False):
            branches.draw_panel(axes, scan, name)
        for symbol, index, side in ((r"$\kappa_c$", 0, (-11, -9)), (r"$\kappa^*$", 1, (-6, 5))):
            place = float(scan.bifurcation_kappa[index]), float(scan.bifurcation_pmse[index])
            panels[0].annotate(symbol, place, side, textcoords="offset points", ha="center")
        for axes, kappa in zip(panels[3:], SHOWN_KAPPAS, strict=True):
            here = scan.sel(kappa=kappa)
            best = here.isel(branch=int(here.best.argmax("branch")))
            planes.draw_plane(axes, best, reach=1.7)
            axes.set(
                title=rf"$\kappa$ = {kappa:g}: {best.branch_name.item()}",
                xticks=[-1, 0, 1],
                yticks=[-1, 0, 1],
            )
        branches.annotate(figure, scan)
    return figure


def phases(progress: Progress) -> xr.Dataset:
    """The best fixed point in the plane of σ and κ, as η → 0."""
    model = nm.Mixture.xor(6, 1.0), 4, nm.SGD(0)
    return nm.phase_diagram(*model, RANGES, starts=8, progress=progress)
