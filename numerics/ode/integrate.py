"""The ODE's trajectory from a network, with the error that a second solution shows."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import Accuracy, Report, warn_if_unresolved, worst
from numerics.errors import InputError
from numerics.gaussian.estimates import MOST_WORK
from numerics.measure.expected import Effort
from numerics.measure.scores import OFTEN, Scores, as_variables, fill_scores, scores, unscored
from numerics.measure.snapshots import require_storable
from numerics.measure.validity import (
    finite_dim_excess,
    warn_if_unstable,
    warn_of_finite_dim,
    warn_of_strain,
)
from numerics.ode.checking import checks_of, distance, gaps_of, score_gaps
from numerics.ode.solutions import Grade, Solution, Solver
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import Progress, between, shown
from numerics.results import datasets
from numerics.results.stops import Stop, keeping
from theory import Activation
from theory.dynamics.model import Model

CHECKED = "a second solution, with other steps and other nodes"
ALLOWED = 1e4  # the default tolerance, in units of rtol: what a random rule can reach
USUAL_GRADES, MOST_GRADES = 2, 4  # of refinement; the second for a tolerance that was asked for
SHARE_OF_STAGE = 0.3  # of the progress
GAIN_OF_GRADE, COST_OF_GRADE = 2.7, 5  # for a stream: the factors in its error and in its work


@shown("The ODE")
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
        Called with the fraction done. Without it, a terminal or a notebook shows a bar.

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
    in_scores = wanted if tolerance else max(allowed, wanted)
    job = _Integration(solver, model, effort, allowed, in_scores, finest)

    def so_far() -> xr.Dataset | None:
        if not job.solution or not job.solution.snapshots:
            return None
        snapshots = job.solution.stacked
        reached = times[: len(snapshots.M)]
        found = job.found or unscored(mixture, model, snapshots)
        variables, measured = as_variables(mixture, snapshots, found, in_scores, sgd, reached)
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
    in_scores: float  # the same for their scores
    finest: int  # the grade at which it ends anyway
    solution: Solution | None = None
    found: Scores = field(default_factory=dict)
    accuracy: Report = field(default_factory=dict)

    def run(self, progress: Progress) -> Stop | None:
        """Solve, check and score, at ever finer grades. Returns why it ended if early."""
        solved: dict[Grade, Solution] = {}
        count = itertools.count()

        def stage(whole: Progress) -> Callable[[float], None]:
            # How many there will be is not known, so each takes a share of what is left.
            left = (1 - SHARE_OF_STAGE) ** next(count)
            return between(whole, 1 - left, 1 - left * (1 - SHARE_OF_STAGE))

        def solve(grade: Grade) -> Solution:
            if grade not in solved:
                solved[grade] = self.solver(grade, stage(progress))
            return solved[grade]

        level, best = 0.0, solve(Grade(0, 0))
        while True:
            self.solution, self.found, self.accuracy = best, {}, {}
            others = [] if best.stop else checks_of(best, level, solve)
            stop = next((other.stop for other in others if other.was_interrupted), best.stop)
            more = 0 if stop else self._levels(best, level, distance(best, others) / self.allowed)
            if not more:
                self._score(best, stage(None if stop else progress))
                more = 0 if stop else self._levels(best, level, self._add_gaps(best, others))
            if not more:
                break
            if (finer := solve(Grade(level + more, level + more))).stop:
                self._score(best, between(None))
                stop, others = finer.stop if finer.was_interrupted else None, [finer]
                break
            level, best = level + more, finer
        last = best.snapshots[-1] if best.snapshots else None
        diverged = stop is not None and stop.reason == "diverged"
        warn_if_unstable(self.solver.mixture, self.solver.network, self.solver.most, last, diverged)
        if not stop:
            self._state_accuracy(best, others)
            between(progress)(1.0)
        return stop

    @property
    def _subject(self) -> tuple[Mixture, Activation, Model]:
        return self.solver.mixture, self.solver.network.activation, self.model

    def _score(self, solution: Solution, progress: Callable[[float], None]) -> None:
        if solution.snapshots:
            self.found = unscored(self.solver.mixture, self.model, solution.stacked)
            fill_scores(self.found, *self._subject, solution.stacked, progress, self.effort)

    def _add_gaps(self, solution: Solution, others: list[Solution]) -> float:
        """Add to the scores' errors. Returns the factor by which the gaps are too large."""
        if any(other.stop for other in others):
            return 0.0
        measure = functools.partial(scores, *self._subject, effort=self.effort.for_differences())
        excess = 0.0
        for name, score in self.found.items():
            gaps = score_gaps(
                name, score.values, solution, others, measure, self.effort.tolerance / 4
            )
            room = self.in_scores * np.maximum(np.abs(score.values), 1)
            excess = max(excess, np.max(gaps / np.maximum(room - score.errors, room / 2)))
            self.found[name] = score._replace(errors=score.errors + gaps)
        return excess

    def _state_accuracy(self, solution: Solution, others: list[Solution]) -> None:
        gaps = {name: Accuracy(CHECKED, gap) for name, gap in gaps_of(solution, others).items()}
        self.accuracy = _integrals(solution) | gaps | solution.view_of_schedules()
        warn_if_unresolved("the trajectory", distance(solution, others), self.allowed)
        if "schedule" in self.accuracy:
            warn_if_unresolved("a schedule", self.accuracy["schedule"].error, self.allowed / 100)

    def _levels(self, solution: Solution, level: float, excess: float) -> float:
        """How many grades to go up from a `level`, at which the error is too large by a factor."""
        if excess <= 1:
            return 0
        if not solution.path.stream:
            return min(1, self.finest - level)
        needed = np.ceil(2 * math.log(1.1 * min(excess, 1e3), GAIN_OF_GRADE)) / 2
        budget = MOST_WORK * (1 if self.finest == USUAL_GRADES else 10)
        affordable = np.floor(2 * math.log(budget / solution.path.work, COST_OF_GRADE)) / 2
        return max(min(needed, affordable, self.finest - level), 0)


def _integrals(solution: Solution) -> Report:
    """The method and the error of each kind of integral, early and at the end."""
    vectors, path = solution.vectors, solution.path
    chosen = (vectors[i] for i in {len(vectors) // 8, len(vectors) - 1})
    return worst(*((path.stream or path.field.fitted_at(x)).accuracy(x) for x in chosen))
