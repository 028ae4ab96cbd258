"""`scan`, `kappa_scan` and `continuation`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted, warn
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.branches.families import Family, spread
from numerics.fixed_points.branches.tables import doubts, lost, scan_result
from numerics.fixed_points.general import solved
from numerics.fixed_points.study import Study
from numerics.fixed_points.xor.problem import XorStudy
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import Rule
from numerics.progress import Progress, shown
from numerics.results.restarts import problem_of

Seeds = Iterable[tuple[float, Array]]  # fixed points, each with its place

SEARCHES = 7  # values of the parameter at which a scan searches afresh
FOLLOWED = 2  # of the best fixed points that each search finds
XOR_SEARCHES, XOR_WORK = 3, 512  # the same for XOR; and the most starts times units in each


@shown("Scanning")
def scan(
    mixture: Mixture,
    width: int,
    sgd: Rule,
    parameter: str,
    values: ArrayLike,
    activation: ActivationLike = "relu",
    bias: bool = False,
    *,
    starts: int | None = None,
    v: ArrayLike | None = None,
    progress: Progress = None,
) -> xr.Dataset:
    """The branches of fixed points of any model, stable and unstable, as one parameter varies.

    They start from the search of `find_fixed_points`, at up to seven of the `values`. The variables
    of a fixed point get the dimensions branch and `parameter`, and are NaN where a branch does not
    exist. With "kappa", `bifurcation_kappa` lists the bifurcations, the highest first, and
    `transition_kappa` the values at which two branches trade places as the best. `best_kappa` gives
    the value with the lowest pmse, error or loss.

    Parameters
    ----------
    mixture, sgd
        The data and the learning rule. ``SGD(0, kappa)`` means the limit η → 0.
    width, activation, bias
        The number of hidden units, their activation, and whether they have biases.
    parameter
        "sigma", a constant of the rule such as "kappa" or "eta", or a parameter of the activation
        or the loss. σ is the root of the mean variance of an input, and scales every covariance.
    values
        Two or more values of the parameter, all different.
    starts
        The number of random starts of each search.
    v
        The second layer, if the rule freezes it; ones by default.
    progress
        Called with the fraction done.

    Raises
    ------
    Interrupted
        With the branches so far as its `partial`.
    """
    study = Study.of_width(mixture, width, sgd, activation, bias, v, {parameter: values})
    starts = checks.count("starts", starts) if starts is not None else None
    return scanned(study, starts, progress).drop_vars(study.unused_inputs)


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

    The result is laid out as that of `scan`. Without biases it follows fewer branches: the best,
    the zero solution, and that of the units on the centres.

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
    return scanned(study, progress=progress)


def scanned(study: Study, starts: int | None = None, progress: Progress = None) -> xr.Dataset:
    """The branches over the only range of a study."""
    ((parameter, values),) = study.ranges.items()
    study.fit_random_rule()
    family = Family(study, parameter, values)
    diagram = Diagram(family, family.place(values))
    return followed(diagram, _seeds(diagram, starts), progress)


def _seeds(diagram: Diagram, starts: int | None) -> Iterator[tuple[float, Array]]:
    """The zero solution and one on the centres, if there are such; and at a few places, the best
    that a search finds and the one that it finds most often."""
    family, network = diagram.family, diagram.family.study.network
    if family.flow(0.0).field.units_can_fade:
        yield 0.0, np.zeros(family.flow(0.0).layout.size)
    for place in spread(diagram.places, XOR_SEARCHES).tolist():
        if point := family.search(place).aligned():
            yield place, point.x
    is_wide = not isinstance(family.study, XorStudy) or network.bias is not None
    wanted = FOLLOWED if is_wide else 1
    for place in spread(diagram.places, SEARCHES if is_wide else XOR_SEARCHES).tolist():
        search = family.search(place)
        usual = search.usual_starts
        count = usual if is_wide else min(usual // 2, XOR_WORK // network.width)
        search.explore(starts or count, wanted, commonest=is_wide)
        search.explore_near_the_centres()
        found = search.solutions(wanted, commonest=is_wide)
        common = sorted(found, key=lambda f: f.count)[-1:] if is_wide else []
        yield from ((place, f.point.x) for f in found[:wanted] + common)
        diagram.check(place, search)


@shown("Following the branch")
def continuation(
    start: xr.Dataset, parameter: str, values: ArrayLike, *, progress: Progress = None
) -> xr.Dataset:
    """The branches that pass through the fixed point `start`, or leave it, as a parameter varies.

    The result is laid out as that of `scan`, but `best` is only the best of these branches.
    If `start` comes from `xor_fixed_point`, the other branches of XOR are searched for too.

    Parameters
    ----------
    start
        A result of `fixed_point` or `xor_fixed_point`, or one solution of `find_fixed_points`.
    parameter, values
        "sigma", a constant of the rule such as "kappa" or "eta", or a parameter of the activation
        or the loss; and its values.
    progress
        Called with the fraction done.
    """
    kind = checks.instance("start", start, xr.Dataset).attrs.get("kind")
    if kind not in ("fixed_point", "fixed_points"):
        raise InputError(
            "start must be a result of fixed_point, xor_fixed_point or find_fixed_points"
        )
    if "ansatz" in start.attrs:
        names = "sigma", "kappa", "width", "activation", "eta", "loss_function"
        model: list[Any] = [
            *(start.attrs[name] for name in names),
            "bias" in start,
            {parameter: values},
        ]
        return scanned(XorStudy(*model), progress=progress)

    mixture, network, sgd = problem_of(start, None, None, start.attrs["method"])
    study = Study(mixture, network, sgd, {parameter: values})
    ((parameter, values),) = study.ranges.items()
    is_there = mixture.spectrum.isotropic and not sgd.has_own_state  # the network is the point
    method = "newton" if is_there else start.attrs["method"]
    x = study.adopt(solved(mixture, network, sgd, method, study.least_kappa))
    present = study.values[parameter]
    family = Family(study, parameter, np.append(values, present))
    seeds = [(float(family.place(present)), x)]
    result = followed(Diagram(family, family.place(values)), seeds, progress)
    return result.assign_attrs(start=present)


def followed(diagram: Diagram, seeds: Seeds, progress: Progress) -> xr.Dataset:
    """The result of following every seed."""

    def on_point() -> None:
        # How many branches there are is not known in advance.
        if progress:
            found = sum(len(branch.points) for branch in diagram.branches)
            progress(1 - np.exp(-found / (1.5 * len(diagram.places))))

    diagram.on_point = on_point
    try:
        for place, x in seeds:
            diagram.add(place, x)
        diagram.fill_gaps()
        result = scan_result(diagram)
    except KeyboardInterrupt:
        if (partial := scan_result(diagram, is_whole=False)) is not None:
            partial.attrs["notes"] = ["interrupted: branches and stable points may be missing"]
        raise Interrupted(partial) from None
    if result is None:
        raise ComputationError(
            "no branch reaches the values that were asked for: " + "; ".join(doubts(diagram, {}))
        )
    for note in result.attrs["notes"]:
        if note not in lost(diagram, stable=False):
            warn(note, AccuracyWarning)
    return result.assign_attrs(starts=diagram.starts)
