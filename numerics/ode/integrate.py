"""The ODE's trajectory from a network, with the error that a second solution shows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.gaussian.accuracy import Accuracy, Report, warn_if_unresolved, worst
from numerics.gaussian.expected import Effort
from numerics.measure.scores import (
    OFTEN,
    Scores,
    as_variables,
    fill_scores,
    scores,
    seconds_to_score,
    unscored,
)
from numerics.measure.snapshots import Snapshot, require_storable
from numerics.measure.validity import (
    finite_dim_excess,
    warn_if_unstable,
    warn_of_finite_dim,
    warn_of_strain,
)
from numerics.ode.solutions import Grade, Solution, Solver
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import Progress, between
from numerics.results import datasets
from numerics.results.stops import Stop, keeping
from theory.dynamics.model import Model

CHECKED = "a second solution, with other steps and other nodes"
ALLOWED = 1e4  # the default tolerance, in units of rtol: what a random rule can reach
USUAL_GRADES, MOST_GRADES = 2, 4  # of refinement; the second for a tolerance that was asked for
MARGIN = 3  # on the distance between two solutions, since the second has an error of its own


def integrate(
    mixture: Mixture,
    network: Network,
    sgd: Rule,
    times: ArrayLike,
    *,
    rtol: float = 1e-6,
    tolerance: float | None = None,
    progress: Progress = None,
) -> xr.Dataset:
    """The learning curve of SGD in the limit D → ∞: the ODE, solved from `network` at t = 0.

    Parameters
    ----------
    sgd
        An `SGD`, or any other `Rule`.
    times
        Increasing, in units of D steps.
    rtol
        The solver's tolerance for one step. With exact averages, M, Q and v come out about that
        accurate. Averages by a quasi-random rule are coarser, so they raise it to 1e-5 or 1e-4.
    tolerance
        The error to allow in M, Q, v and the scores, relative where they exceed 1; by default
        10⁴ `rtol`. Steps and rules are refined until it is met, or else a warning says so.
    progress
        Called with the fraction done.

    Returns
    -------
    xarray.Dataset
        The variables of `evaluate`, such as `M`, `Q`, `v`, `pmse` and `error`, and any numbers of
        the rule, over `time`. The attributes `accuracy_M`, `accuracy_pmse` and so on bound the
        error of each. `finite_dim_excess` estimates how much more the noise of SGD adds to the
        last pmse at this D.

    Raises
    ------
    DivergenceError, ComputationError, Interrupted
        With the trajectory so far as their `partial`.
    """
    require_match(mixture, network)
    model, times = mixture.model(checks.instance("sgd", sgd, Rule).loss), checks.times(times)
    if not 1e-13 <= checks.non_negative("rtol", rtol) <= 1e-2:
        raise InputError(f"rtol must lie between 1e-13 and 1e-2, but is {rtol}")
    settings, allowed, finest = {"rtol": rtol}, ALLOWED * rtol, USUAL_GRADES
    if tolerance is not None:
        settings["tolerance"], allowed, finest = checks.tolerance(tolerance), tolerance, MOST_GRADES
    sgd.require_fit([network])
    mixture.tasks.require_valid(times)
    require_storable(mixture, network, len(times))
    warn_of_strain(mixture)
    solver = Solver(mixture, network, sgd, times, min(rtol, allowed / 100))
    # Along a trajectory, scores by a Sobol rule get no finer than the user's own tolerance.
    wanted = min(OFTEN.tolerance, tolerance or 1)
    aim, plane_tolerance = min(OFTEN.aim, wanted), min(OFTEN.plane_tolerance, allowed / 10)
    effort = OFTEN._replace(tolerance=wanted / 2, aim=aim, plane_tolerance=plane_tolerance)
    job = _Integration(solver, model, effort, allowed, finest)

    def so_far() -> xr.Dataset | None:
        if not job.solution or not job.solution.snapshots:
            return None
        snapshots = job.solution.stacked
        reached = times[: len(snapshots.M)]
        found = job.found or unscored(mixture, model, snapshots)
        variables, measured = as_variables(
            mixture, snapshots, found, wanted if tolerance else max(allowed, wanted), sgd, reached
        )
        accuracy = job.accuracy | measured | job.solution.path.field.modes.accuracy
        excess = finite_dim_excess(
            mixture.at(reached[-1]), network.activation, solver.most, snapshots.at(-1)
        )
        warn_of_finite_dim(mixture, excess)
        result = datasets.result("ode", variables, mixture, network, sgd, accuracy, **settings)
        return datasets.over_time(result, mixture, reached).assign_attrs(finite_dim_excess=excess)

    return keeping(lambda: job.run(progress), so_far, "the ODE")


@dataclass
class _Integration:
    """The work of `integrate`, which keeps the best that it has so far."""

    solver: Solver
    model: Model
    effort: Effort
    allowed: float  # the distance between two solutions at which refining ends
    finest: int  # the grade at which it ends anyway
    solution: Solution | None = None
    found: Scores = field(default_factory=dict)
    accuracy: Report = field(default_factory=dict)

    def run(self, progress: Progress) -> Stop | None:
        """Solve, check and score. Returns why it ended if early."""
        mixture, network = self.solver.mixture, self.solver.network
        scoring = seconds_to_score(mixture, network.width, len(self.solver.times))
        share = 1 / (1 + scoring)  # the solutions take about a second
        solution, other = self._refined(between(progress, 0, share))
        stop = other.stop if other and other.was_interrupted else solution.stop
        last = solution.snapshots[-1] if solution.snapshots else None
        diverged = stop is not None and stop.reason == "diverged"
        warn_if_unstable(mixture, network, self.solver.most, last, diverged)
        if not last:
            return stop
        subject = mixture, network.activation, self.model
        self.found = unscored(mixture, self.model, solution.stacked)
        report = between(None if stop else progress, share, (2 + share) / 3)
        fill_scores(self.found, *subject, solution.stacked, report, self.effort)
        if stop or not other:
            return stop
        gaps = {name: Accuracy(CHECKED, gap) for name, gap in _gaps(solution, other).items()}
        self.accuracy = _integrals(solution) | gaps | solution.view_of_schedules()
        warn_if_unresolved("the trajectory", _distance(solution, other), self.allowed)
        if "schedule" in self.accuracy:
            warn_if_unresolved("a schedule", self.accuracy["schedule"].error, self.allowed / 100)
        if not other.stop:
            measure = functools.partial(scores, *subject, effort=self.effort)
            self.found = _with_gaps(self.found, solution, other, measure, self.effort.tolerance / 4)
        between(progress)(1.0)
        return None

    def _refined(self, progress: Progress) -> tuple[Solution, Solution | None]:
        """The first solution that is near enough to its checks, and the furthest of those."""
        solved: dict[Grade, Solution] = {}

        def solve(grade: Grade) -> Solution:
            if grade not in solved:
                done = 1 - 0.5 ** len(solved)
                solved[grade] = self.solver(grade, between(progress, done, (1 + done) / 2))
            return solved[grade]

        best = self.solution = solve(Grade(0, 0))
        if best.stop:
            return best, None
        for level in range(self.finest + 1):
            if (solution := solve(Grade(level, level))).stop:
                return best, solution
            best = self.solution = solution
            other = _furthest_check(solution, level, solve)
            if other.was_interrupted or _distance(solution, other) <= self.allowed:
                break
        return best, other


def _furthest_check(solution: Solution, level: int, solve: Callable[[Grade], Solution]) -> Solution:
    """A check with coarser steps can be better by chance, and then hides the error. So it has finer
    ones, unless a random rule makes those costly, or rounding in the averages stalls them."""
    check = solve(Grade(level + 1, level - 1)) if solution.path.is_exact else None
    if not check or (check.stop and not check.was_interrupted):
        return solve(Grade(level - 1, level - 1))
    if check.stop or not (solution.path.met_a_saddle or level > 0):
        return check
    # Past a saddle, or where errors grew enough to need refining, they are as good as random.
    # Then one check is too few.
    second = solve(Grade(level + 2, level))
    is_usable = second.was_interrupted or not second.stop
    return max(check, second, key=functools.partial(_distance, solution)) if is_usable else check


def _bound(ours: Array, theirs: Array | float, rtol: float) -> Array:
    """The error of values that a second solution has as `theirs`. Two may agree by chance, so
    whatever moves is also allowed the error of one step. A square, such as the pmse, falls more
    quickly than its error does."""
    sizes = np.sqrt(np.abs(ours)) * np.sqrt(np.abs(ours).max(initial=0))
    return MARGIN * np.abs(ours - theirs) + np.where(ours == theirs, 1e-14, rtol) * sizes


def _gaps(first: Solution, second: Solution, relative: bool = False) -> dict[str, float]:
    """The largest error of each order parameter. It is infinite if the second ends early."""
    gaps = {}
    for name, (_, ours) in first.variables.items():
        theirs = np.inf if second.stop else second.variables[name][1]
        gap = float(np.max(_bound(ours, theirs, first.path.rtol)))
        gaps[name] = gap / max(np.abs(ours).max(), 1) if relative else gap
    return gaps


def _distance(first: Solution, second: Solution) -> float:
    return max(_gaps(first, second, relative=True).values())


def _with_gaps(
    found: Scores,
    solution: Solution,
    other: Solution,
    measure: Callable[..., Scores],
    negligible: float,
) -> Scores:
    """The scores, with the distance to those of a second solution added to their errors.

    The classification error is costly, so where the units' moves beside their own sizes are
    `negligible`, those stand in for the distance.
    """
    first, second = solution.stacked, other.stacked
    (count, width), fields = first.log_w.shape, first.M.shape[-1]
    sd = np.sqrt(np.einsum("...kk->...k", first.Q)).reshape(count, -1, fields)
    largest_v = np.abs(first.v).reshape(count, width, -1).max(axis=2, keepdims=True)
    gap = Snapshot(*map(np.subtract, first, second))
    with np.errstate(all="ignore"):
        moves = [
            gap.M / sd,
            gap.Q.reshape(count, -1, fields, fields) / sd[..., None] / sd[..., None, :],
            gap.v.reshape(count, width, -1) / largest_v,
            gap.on_fields(gap.bias)[:, None] / sd,
            gap.log_w,
        ]
    moved = np.nan_to_num(np.abs(np.hstack([move.reshape(count, -1) for move in moves]))).max(1)
    result = {}
    for name, score in found.items():
        gaps = (MARGIN * moved + solution.path.rtol) * np.minimum(1, 5 * score.values)
        far = (gaps > negligible) | (not name.startswith("error"))
        theirs = measure(second.at(far), names=(name,))[name].values
        gaps[far] = _bound(score.values[far], theirs, solution.path.rtol)
        result[name] = score._replace(errors=score.errors + gaps)
    return result


def _integrals(solution: Solution) -> Report:
    """The method and the error of each kind of integral, early and at the end."""
    vectors = solution.vectors
    chosen = (vectors[i] for i in {len(vectors) // 8, len(vectors) - 1})
    return worst(*(solution.path.field.fitted_at(x).accuracy(x) for x in chosen))
