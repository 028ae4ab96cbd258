"""The paper's figures, each computed afresh."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import xarray as xr

import numerics as nm
from derivations.figures import agreement, bifurcations, regimes, scans

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Entry(NamedTuple):
    """`compute` is given a function to call with the fraction done, and `draw` its result."""

    caption: str
    compute: Callable[[Callable[[float], None]], xr.Dataset]
    draw: Callable[[xr.Dataset], Figure] = nm.plot


FIGURES = {
    "7": Entry("The ODE and SGD on a random mixture", agreement.random_mixture, agreement.draw),
    "8": Entry("The ODE and SGD on a fit to FashionMNIST", agreement.fashion, agreement.draw),
    "9": Entry("The error of random features on XOR against σ", scans.against_noise),
    "10": Entry("A network and random features on three clusters", regimes.three_clusters),
    "headline": Entry(
        "A network, random features and the oracle against D", scans.against_dimension
    ),
    "kernel": Entry("Random features approach kernel regression", scans.towards_kernel),
    "kappa": Entry(
        "The fixed points of XOR against κ", bifurcations.branches, bifurcations.draw_branches
    ),
    "phases": Entry("The phases of XOR in σ and κ", bifurcations.phases),
}
