"""One solution of the ODE, in segments, each with the method and the tolerances that suit it."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg.blas import idamax

from numerics.checks import Array
from numerics.measure.snapshots import Snapshot
from numerics.ode.escapes import HIDDEN, SaddleWatch, Seeds
from numerics.ode.field import VectorField
from numerics.ode.solver import RESTART, solve
from numerics.ode.thresholds import MOST_TRIES, Crossings
from numerics.ode.variables import SolverVariables
from numerics.problem.rule import Rule
from numerics.problem.schedule import Schedule
from numerics.problem.stretches import Stretch, is_constant, stretches
from numerics.results.stops import BLOW_UP, Stop
from theory.rules.switches import thresholds

MOST_IMPLICIT = 1500  # unknowns up to which a stiff solver's Jacobian pays
STALE = 0.1  # the relative change of the state after which a Jacobian is computed anew
LARGE_NOISE = 0.1  # ηρ
E_FOLDS = 5  # of a hidden mode, after which its rate is measured again
FREE_STARTS = 10  # of the solver, beyond which each gets a smaller share of the tolerance
SHORTER = 0.7  # of the longest step that a schedule allows, at each finer grade
FINEST_RTOL = 3e-14  # SciPy's solvers take none below 100 roundings
LOOK_EVERY = 8  # steps, at whether the variables and their tolerances still suit the state
ATOL_DRIFT = 30  # the factor by which a tolerance may become too fine or too coarse
EXACT_STEP, LONGEST_STEP = 1e-7, 3e-3  # of a Jacobian's differences; the second for a random rule
MOST_STREAMED = 10  # steps for each unknown, both behind and ahead: the price of some Jacobians
STREAM_STEPS = 16  # at least, while the time grows fourfold
SEED_STEPS = 512  # after which the rounding in seeds is measured again


class Trajectory:
    """The solution from the state `x`, whose units are really smaller by the factors exp(`logs`).

    Tiny coordinates of the start are followed to a relative error; at a `grade` above 1, all are.
    A `stream` is the same field with new points at each evaluation. It serves in place of the
    `field` until the run proves long and stiff.

    Attributes
    ----------
    vectors, snapshots
        The states at the times that were asked for.
    steps
        The times at which the solver's steps ended.
    decay
        The largest s for which a mode of the spectrum has changed by exp(∓sρ), that is ∫η|B|.
    met_a_saddle
        Whether it lingered where rounding may decide when it leaves.
    """

    def __init__(
        self,
        field: VectorField,
        rule: Rule,
        x: Array,
        logs: Array,
        rtol: float,
        grade: float,
        stream: VectorField | None = None,
    ) -> None:
        self.field, self.rule, self.rtol, self.stream = field, rule, rtol, stream
        self.streams, self.work = stream is not None, 0.0
        self.schedules = _schedules(rule, field)
        self.stream_steps = STREAM_STEPS * 2 ** (grade / 3)  # the error goes as the step cubed
        self.shortening = SHORTER ** max(grade, 0)
        self.variables = SolverVariables(field, x)
        self.now, self.y = 0.0, self.variables.start(x, logs)
        self.limit = BLOW_UP * max(1.0, np.abs(x).max())
        self.pace = field.rule.pace(*rule.steps.limits)
        relative = np.abs(self.y[: len(x)] / self.variables.scales)
        is_tiny = (relative > 0) & (relative < HIDDEN * min(relative.max(), 1))
        # A random rule's own error is a far larger seed.
        self.is_exact = not field.joint or field.rank <= 2
        is_seed = (is_tiny | (grade > 1)) & ~field.layout.in_S & self.is_exact
        self.seeds = Seeds(is_seed, lean=np.where(is_tiny, (-1) ** round(grade) if grade else 0, 0))
        self.crossings = Crossings() if thresholds(rule.steps) else None
        self.vectors: list[Array] = []
        self.snapshots: list[Snapshot] = []
        self.steps, self.decay, self.met_a_saddle = [0.0], 0.0, False

    def run(self, times: Array, progress: Callable[[float], None]) -> Stop | None:
        """Record the states at those `times` that are positive, and say why if they end early."""
        watch = SaddleWatch(times[-1])
        parts = stretches(self.schedules, times[-1])
        # Each start costs the solver a few rough steps, whose errors add up.
        self.rtol = max(self.rtol / max(len(parts) / FREE_STARTS, 1), FINEST_RTOL)
        for stretch in parts:
            watch.reset()
            while self.now < stretch.end:
                stop = self._segment(stretch, times, watch, progress)
                if stop and stop.reason != RESTART:
                    return stop
        return None

    def release_stream(self) -> None:
        """Note the `work` of any stream, and free its arrays: a wide network's take 100 MB."""
        if self.stream:
            self.work, self.stream = self.stream.space.arrays.get("work", 1), replace(self.stream)

    def _segment(
        self, stretch: Stretch, times: Array, watch: SaddleWatch, progress: Callable[[float], None]
    ) -> Stop | None:
        """Solve until the variables, their tolerances or the method no longer suit the state; and
        for a random rule, which is fitted anew, until the time has grown fourfold."""
        variables, now, until = self.variables, self.now, stretch.end
        x, logs = variables.state(self.y)
        y = self.y if len(self.y) > len(x) else variables.start(x, logs)
        field = self.stream if self.stream and self.streams else self.field.fitted_at(x)
        system = _System(field, variables, self.seeds, self.rule, stretch)
        lapse = max(now, 1 / self.pace) if self.pace else 0.0
        self.seeds.measure(functools.partial(system.rates, now), y, lapse)
        if self.field.joint and self.pace:
            until = min(until, max(4 * now, 2 / self.pace))
        usual_atol, scales = variables.atol(y, self.rtol), variables.scales
        can_watch = self.is_exact and len(x) <= MOST_IMPLICIT

        def rate_of_escape(t: float, y: Array, change: Array) -> float:
            speed = _largest(change[: len(x)] / scales)
            return watch.rate_of_escape(t, speed, system.eta(t), lambda: system.growth(t, y))

        with np.errstate(all="ignore"):
            escape = rate_of_escape(now, y, system.rates(now, y)) if can_watch else 0.0
        longest = stretch.longest_step * self.shortening
        options: dict[str, Any] = system.usual_method() | {"max_step": longest}
        if self.streams and self.pace:
            options |= self._steps_of_stream(longest, until - now)
        if escape:
            # Radau's method errs by (step × rate)⁵/7200 in each e-fold, of which there are some 30.
            options = system.exact_method() | {"max_step": 3 * self.rtol**0.2 / escape}
            until = min(until, now + min(E_FOLDS / escape, stretch.longest_step))
            watch.e_folds += escape * (until - now)
            self.met_a_saddle = True
        if crossings := self.crossings:
            crossings.start(system.thresholds, now, y)
            until, options["max_step"] = np.minimum(crossings.limits, (until, options["max_step"]))
        count, last_t, last_y = itertools.count(1), now, y

        def needs_restart(t: float, y: Array) -> bool:
            nonlocal last_t, last_y
            if crossings and crossings.is_rejected(t, y):
                return True
            change, last_t, last_y = (y - last_y) / (t - last_t), t, y.copy()
            if can_watch and not escape and rate_of_escape(t, y, change):
                watch.reset()
                return True
            if (steps := next(count)) % LOOK_EVERY:
                return False
            if self.streams and self._is_too_long(stretch, longest):
                self.streams = False
                return True
            if len(self.seeds.places) and (steps >= SEED_STEPS or self.seeds.have_faded(y)):
                return True
            if len(y) == len(x):
                return len(variables.start(y, np.zeros(1))) > len(y)
            return np.abs(np.log(variables.atol(y, self.rtol) / usual_atol)).max() > np.log(
                ATOL_DRIFT
            )

        def on_step(t: float) -> None:
            if self.field.modes.error:
                self.decay += system.rate_of_decay() * (t - self.steps[-1])
            self.steps.append(t)
            progress(t / times[-1])

        atol = self.seeds.atol(usual_atol, self.rtol)
        if self.streams:  # its noise does not shrink with a coordinate
            atol[: len(x)] /= variables.floors
        wanted = times[(times > now) & (times <= until)]
        reached, stop = solve(
            start=y,
            span=(now, until),
            times=np.union1d(wanted, until),
            on_step=on_step,
            size=lambda y: _largest(y if len(y) == len(x) else variables.state(y)[0]) / self.limit,
            needs_restart=needs_restart,
            rtol=self.rtol,
            atol=atol,
            **options,
        )
        self.now, self.y = stop.time if stop else until, reached[-1]
        recorded = reached[: min(len(wanted), len(reached) - bool(stop))]
        if crossings and (crossings.back or (not stop and crossings.is_rejected(until, self.y))):
            assert crossings.back
            self.now, self.y, _ = crossings.back
            recorded = recorded[: np.searchsorted(wanted, self.now, side="right")]
            self.steps = [t for t in self.steps if t <= self.now]
            if crossings.tries > MOST_TRIES:
                stop = Stop("the state crosses a threshold of the rule too often", self.now)
        for x, logs in map(variables.state, recorded):
            self.snapshots.append(self.field.snapshot(x, logs))
            self.vectors.append(x)
        return stop

    def _steps_of_stream(self, longest: float, span: float) -> dict[str, float]:
        """Early errors grow the most, so there the steps are shorter than the tolerance asks."""
        step = min(longest, max(3 * self.now, 2 / self.pace) / self.stream_steps)
        last = np.diff(self.steps[-3:]).max(initial=0) or np.inf
        return {"max_step": step, "first_step": min(step, span, last)}

    def _is_too_long(self, stretch: Stretch, longest: float) -> bool:
        """Whether a stiff solver on a fixed rule would do better than the stream from here."""
        most = MOST_STREAMED * self.field.layout.size
        if len(self.steps) < most or self.field.layout.size > MOST_IMPLICIT:
            return False
        step = (self.steps[-1] - self.steps[-1 - LOOK_EVERY]) / LOOK_EVERY
        return step < longest / 2 and stretch.end - self.steps[-1] > most * step


def _largest(values: Array) -> float:
    """The largest size. Each step asks for it, and NumPy takes ten times as long."""
    return abs(values[idamax(values)])


def _schedules(rule: Rule, field: VectorField) -> tuple[Schedule, ...]:
    """The distinct ones of the rule's constants and of the tasks' shares."""
    return tuple(dict.fromkeys([*rule.schedules.values(), *field.mixture.tasks.schedules]))


class _System:
    """The rates of the solver's variables and their Jacobian, within one stretch of time."""

    def __init__(
        self,
        field: VectorField,
        variables: SolverVariables,
        seeds: Seeds,
        rule: Rule,
        stretch: Stretch,
    ) -> None:
        self.field, self.variables, self.seeds, self.stretch = field, variables, seeds, stretch
        places, self.tasks = list(rule.scalars), field.mixture.tasks
        self.schedules = [(places.index(name), s) for name, s in rule.schedules.items()]
        # Most schedules are steps, which need to be read only once.
        self._varies = not all(is_constant(s, stretch) for s in _schedules(rule, field))
        self._set: set[VectorField] = set()
        self._eta: float | None = None
        self._pace, self._fastest = rule.pace_of_values(), rule.pace_of_values(*rule.steps.limits)

    def at(self, field: VectorField, t: float) -> VectorField:
        """The field, with its scheduled constants and priors set to those at a time."""
        if self._varies or field not in self._set:
            self._set.add(field)
            first, last = self.stretch.first, self.stretch.last
            # At the ends, rounding may give the value beyond a jump.
            t = min(max(t, first), last) if self._varies else (first + last) / 2
            for place, schedule in self.schedules:
                field.values[place] = schedule(t)
            if self.tasks.schedules:
                field.priors[:] = self.tasks.priors_at(t)
        return field

    def eta(self, t: float) -> float:
        """The largest learning rate."""
        if self._varies or self._eta is None:
            self._eta = self._fastest(self.at(self.field, t).values)
        return self._eta

    def rates(self, t: float, y: Array, field: VectorField | None = None) -> Array:
        """dy/dt, by the whole field unless another is given."""
        change = self.variables.rates(self.at(field or self.field, t), y)
        if len(self.seeds.places):
            change[self.seeds.places] += self.seeds.push
        return change

    def thresholds(self, t: float, y: Array) -> Array:
        """The values of those of the rule."""
        self.rates(t, y)
        return self.field.kernels.thresholds()

    def rate_of_decay(self) -> float:
        """η|B| at the last evaluation, summed over the clusters."""
        sizes = np.linalg.norm(self.field.slopes(), axis=(2, 3)).sum(axis=0)
        return self._pace(self.field.values) * (self.field.priors @ sizes)

    def growth(self, t: float, y: Array) -> float:
        """The rate of the mode that grows fastest."""
        return np.linalg.eigvals(self._jacobian(self.field, t, y)).real.max()

    def _sizes(self, y: Array) -> Array:
        return np.maximum(np.abs(y), 0.1 * self.variables.scales_of(y))

    def _jacobian(self, field: VectorField, t: float, y: Array) -> Array:
        # A random rule needs long steps, but none that moves a field's mean by its spread.
        spread, distance = (
            field.modes.largest_rho**0.5,
            np.abs(field.modes.centres).max(initial=1e-9),
        )
        step = (
            np.clip(0.03 * spread / distance, EXACT_STEP, LONGEST_STEP)
            if field.joint
            else EXACT_STEP
        )
        steps, field = self.seeds.differences(step * self._sizes(y)), self.at(field, t)
        if len(y) == field.layout.size:
            return field.jacobian(y, steps, order=1)
        rates = functools.partial(np.apply_along_axis, lambda y: self.variables.rates(field, y), 1)
        return field.jacobian(y, steps, order=1, rates=rates)

    def exact_method(self) -> dict[str, Any]:
        """A stiff solver of fixed order, which treats a tiny mode as well as a large one."""
        jacobian = functools.partial(self._jacobian, self.field)
        return {"rates": self.rates, "method": "Radau", "jac": jacobian}

    def usual_method(self) -> dict[str, Any]:
        """LSODA where its Jacobian is cheap, for long runs are stiff. Otherwise Runge–Kutta."""
        field = self.field
        if field.joint and field.joint.streams:
            # Its stages have nearly equal weights, so it wastes few points.
            return {"rates": self.rates, "method": "RK23"}
        if field.layout.size > MOST_IMPLICIT:
            return {"rates": self.rates, "method": "RK45"}
        # Where the η² term is large, a Jacobian without it would keep the steps short.
        is_large = field.rule.pace() * field.modes.largest_rho / field.rule.batch > LARGE_NOISE
        is_whole = not field.joint and (is_large or not field.has_noise)
        drift = field if is_whole else field.drift()
        last, known, noises = np.nan, dict[str, Any](), list(field.rule.steps.noises)

        def rates(t: float, y: Array) -> Array:
            # LSODA evaluates again at each time, to correct a step by about its tolerance. The
            # small and costly η² term need not follow that correction.
            nonlocal last
            if t == last and not drift.joint and drift is not field:
                for name in noises:
                    drift.space.arrays[name][:] = field.space.arrays[name]
                return self.rates(t, y, drift)
            last = t
            return self.rates(t, y)

        def jacobian(t: float, y: Array) -> Array:
            eta = self.at(drift, t).values.copy()
            # LSODA asks every few steps, but an old matrix serves unless a step has just failed.
            serves = known and t > known["t"] and np.allclose(eta, known["eta"], STALE, 0)
            if not (serves and (np.abs(y - known["y"]) < STALE * self._sizes(y)).all()):
                known.update(y=y.copy(), eta=eta, matrix=self._jacobian(drift, t, y))
            known["t"] = t
            return known["matrix"]

        return {"rates": rates, "method": "LSODA", "jac": jacobian}
