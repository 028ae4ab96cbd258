"""The fixed points of four ReLUs on XOR: their branches in κ, and the phases in κ and σ."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

import numerics as nm
from numerics.fixed_points.branches.runs import near_the_centres, with_runs
from numerics.fixed_points.branches.scans import xor_scan
from numerics.fixed_points.xor.problem import Problem
from numerics.results import datasets
from theory.xor import ansatz
from theory.xor.closed_forms import aligned_branch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Progress = Callable[[float], None]

SIGMA = np.sqrt(0.05)
KAPPAS = np.geomspace(0.001, 0.4, 100)
SHOWN = (0.001, 0.01, 0.1)  # the weight decays at which the units are drawn
SIGMAS = np.append(np.geomspace(0.1, 0.85, 13), [0.92, 0.96, 1.0, 1.05, 1.1])


def branches(progress: Progress) -> xr.Dataset:
    """The scan at σ² = 0.05, with the ends of SGD at η = 0.1 and D = 200."""
    scan = nm.kappa_scan(
        SIGMA, np.union1d(KAPPAS.round(12), SHOWN), progress=lambda done: progress(done / 2)
    )
    mixture, network = nm.Mixture.xor(200, SIGMA), near_the_centres(nm.Network.random(4, 200))
    alive = scan.sel(kappa=slice(None, float(scan.bifurcation_kappa[0]) / 1.3))
    ends = with_runs(
        alive, mixture, network, nm.SGD(0.1), 4, 0, lambda done: progress((1 + done) / 2)
    )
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
        for axes, kappa in zip(panels[3:], SHOWN, strict=True):
            here = scan.sel(kappa=kappa)
            best = here.isel(branch=int(here.best.argmax("branch")))
            planes.draw_plane(axes, best, reach=1.7)
            axes.set(
                title=rf"$\kappa$ = {kappa:g}: {best.branch_name.item()}",
                xticks=[-1, 0, 1],
                yticks=[-1, 0, 1],
            )
        branches.legend(figure, scan)
    return figure


def phases(progress: Progress, sigmas: np.ndarray = SIGMAS) -> xr.Dataset:
    """For each σ, where the zero solution and the aligned one lose their stability.

    At large σ the aligned units first leave the plane, at `kappa_leave`. The tilted branch is
    then stable only below `kappa_return`. Elsewhere those two are NaN.
    """
    rows = []
    for sigma in sigmas:
        scan = xor_scan(
            Problem.of(sigma, 0.002, 4, "relu", 0), "kappa", [0.002, 0.05], is_thorough=False
        )
        kappa_c = float(aligned_branch().kappa_c.subs(ansatz.sigma, sigma))
        rows.append({"kappa_c": kappa_c, **_critical(scan)})
        progress(len(rows) / len(sigmas))
    lines = {name: ("sigma", [row[name] for row in rows]) for name in rows[0]}
    settings = {"mixture": "xor", "width": 4, "activation": "relu", "eta": 0.0}
    return xr.Dataset(lines, {"sigma": sigmas}, datasets.stamp("phases") | settings)


def _critical(scan: xr.Dataset) -> dict[str, float]:
    def highest(branch: str, multiplicity: int) -> float:
        on = (scan.bifurcation_on & (scan.branch_name == branch)).any("branch")
        return float(
            scan.bifurcation_kappa.where(on & (scan.bifurcation_multiplicity == multiplicity)).max()
        )

    star, leave = highest("aligned", 2), highest("aligned", 1)
    return {
        "kappa_star": star,
        "kappa_leave": leave if leave > star else np.nan,
        "kappa_return": highest("tilted", 1) if leave > star else np.nan,
    }
