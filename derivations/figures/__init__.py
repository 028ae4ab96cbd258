"""The paper's figures, each computed afresh."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import xarray as xr

import numerics as nm
from derivations.figures import agreement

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
}
