"""`kappa_scan`, and other scans of XOR."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics.checks import Array
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.branches.families import SPAN
from numerics.fixed_points.branches.scans import diagram_of, followed, searched
from numerics.fixed_points.xor.problem import XorStudy
from numerics.fixed_points.xor.search import aligned_point, search_xor
from numerics.problem.network import ActivationLike
from numerics.progress import Progress, shown

PLACES = (0.0, SPAN / 2, SPAN)  # at which XOR is searched afresh


@shown("Scanning")
def kappa_scan(
    sigma: float,
    kappas: ArrayLike,
    width: int = 4,
    activation: ActivationLike = "relu",
    eta: float = 0.0,
    *,
    loss: str = "squared",
    bias: bool = False,
    progress: Progress = None,
) -> xr.Dataset:
    """The branches of fixed points of the XOR mixture, as the weight decay varies.

    The result is laid out as that of `scan`. It always includes the aligned branch, whose units
    point at the centres, even where that is unstable.

    Parameters
    ----------
    sigma
        The standard deviation of each input around its centre.
    kappas
        Two or more weight decays, each at least 1e-6.
    width, activation, bias
        The number of hidden units, which is even and at least 4; their activation; and whether
        they have biases.
    eta, loss
        The learning rate, where 0 means the limit η → 0; and the loss, as in `SGD`.
    progress
        Called with the fraction done.

    Raises
    ------
    Interrupted
        With the branches so far as its `partial`.
    """
    study = XorStudy(sigma, 1.0, width, activation, eta, loss, bias, {"kappa": kappas})
    return xor_scan(study, progress)


def from_point(
    start: xr.Dataset, parameter: str, values: ArrayLike, progress: Progress
) -> xr.Dataset:
    """The scan with the settings of a result of `xor_fixed_point`."""
    names = "sigma", "kappa", "width", "activation", "eta", "loss_function"
    sigma, kappa, width, activation, eta, loss = (start.attrs[name] for name in names)
    rest = loss, "bias" in start, {parameter: values}
    return xor_scan(XorStudy(sigma, kappa, width, activation, eta, *rest), progress)


def xor_scan(study: XorStudy, progress: Progress = None) -> xr.Dataset:
    """The branches of XOR over the only range of a study."""
    diagram = diagram_of(study)
    return followed(diagram, _seeds(diagram), progress)


def _seeds(diagram: Diagram) -> Iterator[tuple[float, Array]]:
    """The zero solution, an aligned one, and the best that a search finds at a few values."""
    family = diagram.family
    yield 0.0, np.zeros(family.flow(0.0).layout.size)
    for place in PLACES:
        if point := aligned_point(family.search(place)):
            yield place, point.x
    for place in PLACES:
        search_xor(search := family.search(place), is_free=True)
        diagram.starts += search.starts
        yield from ((place, found.point.x) for found in search.solutions(wanted=1)[:1])
        diagram.check(place, search)
    if family.study.network.bias is not None:
        yield from searched(diagram, None)
