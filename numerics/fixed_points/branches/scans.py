"""`scan` and `continuation`."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.branches.families import Family, spread
from numerics.fixed_points.branches.tables import doubts, lost, scan_result
from numerics.fixed_points.general import problem_of, solved
from numerics.fixed_points.study import Study
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import SGD
from numerics.progress import Progress, shown

Seeds = Iterable[tuple[float, Array]]  # fixed points, each with its place

SEARCHES = 7  # values of the parameter at which a scan searches afresh
FOLLOWED = 2  # of the fixed points that each search finds


@shown("Scanning")
def scan(
    mixture: Mixture,
    width: int,
    sgd: SGD,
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
    `best_kappa` gives the value with the lowest pmse, error or loss.

    Parameters
    ----------
    mixture, sgd
        The data and the learning rule. ``SGD(0, kappa)`` means the limit η → 0.
    width, activation, bias
        The number of hidden units, their activation, and whether they have biases.
    parameter
        "kappa", "eta", "sigma", or a parameter of the activation or the loss. σ is the root of the
        mean variance of an input, and scales every covariance.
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
    diagram = diagram_of(study)
    starts = checks.count("starts", starts) if starts is not None else None
    result = followed(diagram, searched(diagram, starts), progress)
    return result.drop_vars(study.unused_inputs)


def diagram_of(study: Study) -> Diagram:
    """An empty diagram over the only range of a study."""
    ((parameter, values),) = study.ranges.items()
    study.fit_random_rule()
    family = Family(study, parameter, values)
    return Diagram(family, family.place(values))


def searched(diagram: Diagram, starts: int | None) -> Iterator[tuple[float, Array]]:
    """The zero solution if it is one, and the best that searches find at a few places."""
    flow = diagram.family.flow(0.0)
    if flow.field.units_can_fade:
        yield 0.0, np.zeros(flow.layout.size)
    for place in spread(diagram.places, SEARCHES).tolist():
        search = diagram.family.search(place)
        search.add(search.descend(search.random_states(starts or search.usual_starts)), FOLLOWED)
        found = search.solutions(FOLLOWED)
        diagram.starts += search.starts
        yield from ((place, f.point.x) for f in found[:FOLLOWED])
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
        from numerics.fixed_points.xor.scans import from_point

        return from_point(start, parameter, values, progress)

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
            warnings.warn(note, AccuracyWarning, stacklevel=3)
    return result.assign_attrs(starts=diagram.starts)
