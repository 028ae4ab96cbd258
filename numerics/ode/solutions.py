"""Solutions of the ODE at several grades, which differ in all that could make one wrong."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from numerics.accuracy import Accuracy, Report
from numerics.checks import Array
from numerics.gaussian.averages import SOLVER
from numerics.gaussian.normal import FINE
from numerics.measure.snapshots import TINY, Snapshot, can_fade, enlarged
from numerics.ode.field import VectorField
from numerics.ode.modes import reduce
from numerics.ode.trajectory import FINEST_RTOL, Trajectory
from numerics.problem import stretches
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from numerics.results import datasets
from numerics.results.stops import Stop

# The error of a trajectory on XOR, in units of ηρ, if the normal CDFs in N have level 1, 2, ….
NOISE_ERRORS = (1.9e-4, 2e-5, 1e-7)
USUAL_B = 10  # a first guess at the mean size of B, by which ρ is multiplied
SPECTRAL_SHARE = 1 / 30  # of the tolerance, since the error of a Gauss rule persists along a run
ROUGHER = 10  # the ratio of the tolerances of one grade and the next
# A random rule is only so smooth. It matters less if the drift is exact.
RTOL_OF_RANDOM_DRIFT, RTOL_OF_RANDOM_NOISE = 1e-4, 1e-5
# For a stream: the points of one evaluation, and the error of one step, which includes their noise.
STREAMED, RTOL_OF_STREAM = 2048, 3e-4
LOW_RANK = 4  # up to which one fixed rule does better
SHAKE = 2e-15  # the relative change of the start in a check: more than rounding makes in overlaps


class Grade(NamedTuple):
    """How fine the solver's `steps` are, and the `nodes` of the averages. The usual ones are 0.

    Each `draw` has other points in a random rule.
    """

    steps: float
    nodes: float
    draw: int = 0


@dataclass
class Solution:
    """The states along a path, as vectors and as snapshots, and why they end if early."""

    path: Trajectory
    vectors: list[Array]
    snapshots: list[Snapshot]
    stop: Stop | None

    @functools.cached_property
    def stacked(self) -> Snapshot:
        return Snapshot.stacked(self.snapshots)

    @functools.cached_property
    def variables(self) -> datasets.Variables:
        found = datasets.order_parameters(self.path.field.mixture, *self.stacked.true_size())
        return found | datasets.own_numbers(self.path.rule, self.stacked.own)

    @property
    def was_interrupted(self) -> bool:
        return self.stop is not None and self.stop.reason == "interrupted"

    def view_of_schedules(self) -> Report:
        """How far the integrals of the schedules over the solver's steps are from the true ones."""
        steps, gaps = np.array(self.path.steps), []
        for schedule in self.path.schedules:
            seen = stretches.sampled_integral(schedule, steps[:-1], steps[1:])
            true = stretches.integral(schedule, steps[-1])
            gaps.append(abs(seen - true) / max(seen, true) if seen != true else 0.0)
        method = "its integral over the solver's steps, relative to that over other cells"
        return {"schedule": Accuracy(method, max(gaps))} if gaps else {}


class Solver:
    """Solves the ODE at any grade. Each has its own Gauss rule and its own rounding too."""

    def __init__(
        self, mixture: Mixture, network: Network, rule: Rule, times: Array, rtol: float
    ) -> None:
        self.mixture, self.network, self.rule, self.times = mixture, network, rule, times
        self.rtol, self.most = rtol, rule.largest(times[-1])
        self.horizon = USUAL_B * self.most.pace() * times[-1]

    def __call__(self, grade: Grade, progress: Callable[[float], None]) -> Solution:
        while True:
            path = self._trajectory(grade)
            first = (
                [Snapshot.of(self.mixture, self.network, self.rule)] if self.times[0] == 0 else []
            )
            start = [path.variables.state(path.y)[0]] * len(first)
            try:
                stop = path.run(self.times, progress)
            except KeyboardInterrupt:
                stop = Stop("interrupted", path.now)
            path.release_stream()
            is_too_near = self.horizon < path.decay < np.inf
            if not is_too_near or (stop and stop.reason == "interrupted"):
                snapshots = first + path.snapshots[: len(path.vectors)]
                return Solution(path, start + path.vectors, snapshots, stop)
            self.horizon = 4 * path.decay  # with room, since a better rule changes the decay

    def _trajectory(self, grade: Grade) -> Trajectory:
        g, most = self.network.activation, self.most
        fades = can_fade(g, most, has_biases=self.network.bias is not None)
        visible, logs = enlarged(self._start(grade.steps), True, TINY if fades else 0)
        spectral = max(min(self.rtol, 1e-6) * SPECTRAL_SHARE / ROUGHER**grade.steps, 1e-13)
        horizon = self.horizon * (1 + abs(grade.steps))
        modes, state = reduce(self.mixture, visible, most, horizon, spectral, most.has_noise)
        # N enters with the weight ηρ against the drift, so it may be computed that much less well.
        weight = most.pace() * modes.largest_rho / most.batch
        levels = (1 + i for i, error in enumerate(NOISE_ERRORS) if weight * error <= self.rtol)
        field = VectorField.of(
            self.mixture, modes, state, g, most, SOLVER, level=next(levels, FINE)
        )
        x, rtol = field.layout.filled(*state), self.rtol / ROUGHER**grade.steps
        field = field.with_joint(variant=round(2 * grade.nodes) + 3 + 16 * grade.draw)
        stream = None
        if _needs_stream(field):
            count, rtol = int(STREAMED * 4**grade.nodes), RTOL_OF_STREAM / 2**grade.steps
            stream = field.with_joint(count=count, lines=False, streams=True, tries_plane=False)
        elif field.joint and field.rank > 2:
            least = RTOL_OF_RANDOM_NOISE if len(field.averages) > 1 else RTOL_OF_RANDOM_DRIFT
            rtol = max(rtol, least / ROUGHER**grade.steps)
        field = replace(field, averages=tuple(p.finer(4**grade.nodes) for p in field.averages))
        return Trajectory(field, self.rule, x, logs, max(rtol, FINEST_RTOL), grade.steps, stream)

    def _start(self, grade: float) -> Network:
        """The network, shaken in its last digits unless the grade is 0. Twin units stay twins."""
        network = self.network
        if not grade:
            return network
        rng = np.random.default_rng(round(abs(grade + 1)))
        factors = 1 + SHAKE * rng.standard_normal(network.dim)
        return Network(network.w * factors, network.v, network.activation, network.bias)


def _needs_stream(field: VectorField) -> bool:
    """Whether the drift is an integral over more than a few directions."""
    # Without noise, the weights never leave the modes that they start in.
    unused = 0 if field.has_noise else max(field.layout.width - len(field.modes.rho), 0)
    return field.joint is field.averages[0] and field.rank - unused > LOW_RANK
