"""The fixed point of any mixture, network and learning rule."""

import xarray as xr

from numerics import checks
from numerics.errors import ComputationError
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.records import with_eigenvalues
from numerics.fixed_points.settling import FixedPoint, nearest, settle
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from numerics.progress import Progress, shown
from numerics.results import datasets
from numerics.results.restarts import problem_of

METHODS = ("dynamics", "newton")


@shown("The fixed point")
def fixed_point(
    start: Mixture | xr.Dataset,
    network: Network | None = None,
    sgd: Rule | None = None,
    *,
    method: str = "dynamics",
    progress: Progress = None,
) -> xr.Dataset:
    """The fixed point that the ODE reaches, with its stability.

    Call it as ``fixed_point(mixture, network, sgd)``, or as ``fixed_point(result)`` to go on from
    the end of a trajectory, of one run of a simulation, or from another fixed point. In the second
    form, `sgd` may replace the result's rule. ``SGD(0, kappa)`` means the limit η → 0.

    Parameters
    ----------
    method
        "dynamics" follows the ODE until it rests, and then solves. "newton" solves at once, so it
        needs a start near the fixed point, but finds unstable ones too.
    progress
        Called with the fraction done of the longest time that may be needed.

    Raises
    ------
    ComputationError
        If no fixed point is reached.
    """
    method = checks.choice("method", method, METHODS)
    mixture, network, sgd = problem_of(start, network, sgd, method)
    point = solved(mixture, network, sgd, method, progress=progress)
    variables, accuracy = with_eigenvalues(point)
    if not sgd.descends:
        del variables["objective"]
    return datasets.result("fixed_point", variables, mixture, network, sgd, accuracy, method=method)


def solved(
    mixture: Mixture,
    network: Network,
    sgd: Rule,
    method: str,
    least_kappa: float | None = None,
    progress: Progress = None,
) -> FixedPoint:
    """The point that `fixed_point` describes."""
    flow, x = Flow.of(mixture, network, sgd, least_kappa)
    if method == "dynamics":
        return settle(flow, x, progress=progress)
    point = nearest(flow.fitted_at(x), x)
    if point is None:
        raise ComputationError(
            'Newton\'s method found no fixed point near this start; use method="dynamics"'
        )
    return point
