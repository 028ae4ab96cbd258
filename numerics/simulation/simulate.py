"""Many runs of online SGD, spread over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import Accuracy
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.measure.scores import Scores, as_variables, fill_scores, seconds_to_score, unscored
from numerics.measure.snapshots import Snapshot, require_storable
from numerics.measure.validity import warn_if_unstable, warn_of_strain
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import Progress, between, shown
from numerics.results import datasets
from numerics.results.stops import Stop, keeping
from numerics.simulation.chains import Literal, Reduced, Samples
from numerics.simulation.runs import Run, rows_of
from numerics.simulation.samples import ManifoldTest, checked_samples, errors_on

CHUNK = 10**8  # operations between two looks at Ctrl-C
E_FOLDS = 20  # by which a unit may fade or grow between two looks at it
PER_SECOND, RECORD_SECONDS = 2e9, 1e-4  # rough speeds of operations and of records, for progress


@shown("SGD")
def simulate(
    mixture: Mixture,
    network: Network | Sequence[Network],
    sgd: Rule,
    times: ArrayLike,
    runs: int = 1,
    seed: int = 0,
    method: str = "auto",
    *,
    threads: int | None = None,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    weights: bool = False,
    progress: Progress = None,
) -> xr.Dataset:
    """Train a network by online SGD at finite D, on fresh samples at each step.

    Parameters
    ----------
    network
        The start of every run, or a list with one start for each run.
    sgd
        An `SGD`, or any other `Rule`.
    times
        Increasing, in units of D steps. Each is rounded to a whole step.
    runs
        The number of independent runs. A list of networks sets it.
    seed
        Fixes the inputs of each run, however many runs or threads there are.
    method
        "literal" updates every weight. "reduced" is the same process for isotropic clusters, at a
        cost that does not depend on D; it gives way to "literal" if D is too small for it. "auto"
        takes "reduced" where it is exact.
    threads
        By default, one for each core.
    data
        Real samples (X, classes) to draw the inputs from, with replacement. They are dealt into
        five folds, and each run in turn leaves one out. The scores are those on that fold, and
        `pmse_train` and so on are those on the rest. M and Q still refer to the mixture.
    weights
        Also return each run's last first layer, as `w` (run, unit, component), and any vectors of
        the rule under their names. That takes the method "literal".
    progress
        Called with the fraction done.

    Returns
    -------
    xarray.Dataset
        The variables of `evaluate`, such as `M`, `Q`, `v`, `pmse` and `error`, and any numbers of
        the rule, over `run` and `time`. On a hidden manifold those scores assume Gaussian fields,
        while `pmse_sampled` and `error_sampled` are measured on real inputs.

    Raises
    ------
    DivergenceError, Interrupted
        With the trajectories so far as their `partial`.
    """
    runs, seed = checks.count("runs", runs), checks.count("seed", seed, least=0)
    starts = _starts(mixture, network, runs)
    first, times = starts[0], checks.times(times)
    model = mixture.model(checks.instance("sgd", sgd, Rule).loss)
    sgd.require_noise()
    sgd.require_fit(starts)
    mixture.tasks.require_valid(times)
    total = times[-1] * mixture.dim * len(starts) * sgd.batch
    require_within("steps", total, "runs × time × dim" + (" × batch" if sgd.batch > 1 else ""))
    rows, weights = rows_of(sgd, first.width), checks.flag("weights", weights)
    if weights:
        require_within(
            "numbers in one array", len(starts) * rows * mixture.dim, "runs × width × dim"
        )
    require_storable(mixture, first, len(starts) * len(times))
    threads = _cores() if threads is None else checks.count("threads", threads)
    samples = None if data is None else checked_samples(mixture, data)
    chain = _chain(mixture, rows, method, samples, weights)
    most = sgd.largest(times[-1])
    warn_of_strain(mixture)

    marks = np.rint(times * mixture.dim).astype(np.int64)
    ensemble = _Ensemble(chain, starts, sgd, marks, seed, samples, weights)
    operations = total * chain.cost(rows) / min(threads, len(starts))
    scoring = 0 if samples else seconds_to_score(mixture, first.width, len(starts) * len(times))
    training = operations / PER_SECOND + RECORD_SECONDS * len(starts) * len(times)
    share = training / (training + scoring)
    settings = {"seed": seed, "runs": len(starts), "method": type(chain).__name__.lower()}
    settings["data_rows"] = 0 if samples is None else len(samples.X)
    inputs = network if isinstance(network, Network) else starts
    found: Scores = {}

    def work() -> Stop | None:
        stop = ensemble.train(threads, between(progress, 0, share))
        last = ensemble.records[0][-1].snapshot if ensemble.records[0] else None
        warn_if_unstable(mixture, first, most, last, bool(ensemble.divergences))
        if not samples and ensemble.started:
            snapshots, report = ensemble.snapshots(), between(None if stop else progress, share, 1)
            found.update(unscored(mixture, model, snapshots))
            fill_scores(found, mixture, first.activation, model, snapshots, report)
        return stop

    def so_far() -> xr.Dataset | None:
        if not ensemble.started:
            return None
        snapshots = ensemble.snapshots()
        known = {} if samples else found or unscored(mixture, model, snapshots)
        reached = times[: snapshots.M.shape[1]]
        variables, accuracy = as_variables(mixture, snapshots, known, rule=sgd, times=reached)
        variables |= ensemble.last_vectors()
        for name, values in ensemble.on_samples().items():
            if name.startswith("accuracy_"):
                bound = Accuracy("real inputs, to four standard errors", np.nanmax(values))
                accuracy[name.removeprefix("accuracy_")] = bound
            else:
                variables[name] = ("run", "time"), values
        result = datasets.result(
            "simulation", variables, mixture, inputs, sgd, accuracy, **settings
        )
        return datasets.over_time(result.assign_coords(run=ensemble.started), mixture, reached)

    return keeping(work, so_far, "SGD")


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, int(wanted) if wanted.isdigit() else allowed or 1)


def _starts(mixture: Mixture, network: Any, runs: int) -> list[Network]:
    starts = list(network) if isinstance(network, list | tuple) else [network] * runs
    if runs not in (1, checks.count("runs", len(starts))):
        raise InputError(f"runs is {runs}, but network lists {len(starts)} starts")
    for start in starts:
        require_match(mixture, start)
    if len({(start.width, start.activation, start.bias is None) for start in starts}) > 1:
        raise InputError("every network must have the same width, activation and use of biases")
    return starts


def _chain(
    mixture: Mixture, rows: int, method: str, samples: Samples | None, weights: bool
) -> Literal | Reduced:
    method = checks.choice("method", method, ("auto", "literal", "reduced"))
    exact = mixture.spectrum.isotropic and samples is None and not mixture.manifold
    if method == "reduced" and not exact:
        raise InputError(
            'method "reduced" is exact only for isotropic Gaussian clusters; use "literal"'
        )
    if method == "reduced" and weights:
        raise InputError('method "reduced" keeps only the overlaps of the weights; use "literal"')
    if (
        method != "literal"
        and exact
        and not weights
        and (chain := Reduced(mixture)).degrees(rows) > 1
    ):
        return chain
    return Literal(mixture, samples)


class _Record(NamedTuple):
    snapshot: Snapshot
    on_samples: dict[str, float]


class _Ensemble:
    """The runs of one simulation. When one diverges, the others stop at that step."""

    def __init__(
        self,
        chain: Literal | Reduced,
        starts: list[Network],
        rule: Rule,
        marks: Any,
        seed: int,
        samples: Samples | None,
        keeps_vectors: bool,
    ) -> None:
        self.chain, self.starts, self.rule, self.marks = chain, starts, rule, marks
        self.seed, self.samples, self.keeps_vectors = seed, samples, keeps_vectors
        self.test = ManifoldTest(chain.mixture, seed) if chain.mixture.manifold else None
        self.vectors: dict[int, Array] = {}  # of each run that has reached the end
        self.records: list[list[_Record]] = [[] for _ in starts]
        self.done = np.zeros(len(starts))
        self.divergences: list[tuple[int, int]] = []  # the step and the run
        self.halted = False

    @property
    def started(self) -> list[int]:
        """The numbers of the runs that have a record."""
        return [number for number, records in enumerate(self.records) if records]

    def snapshots(self) -> Snapshot:
        """Their states, over run and time."""
        return Snapshot(*_padded([[r.snapshot for r in self.records[n]] for n in self.started]))

    def on_samples(self) -> dict[str, Array]:
        """Their scores on any samples, over run and time."""
        runs = [[record.on_samples for record in self.records[n]] for n in self.started]
        columns = _padded([[tuple(scores.values()) for scores in run] for run in runs])
        return dict(zip(runs[0][0], columns, strict=True))

    def last_vectors(self) -> datasets.Variables:
        """w and the rule's own vectors, if they are wanted and every run has reached the end."""
        if len(self.vectors) < len(self.starts):
            return {}
        stacked = np.stack([self.vectors[number] for number in self.started], axis=1)
        dims = "run", "unit", "component"
        return {name: (dims, v) for name, v in zip(self.rule.steps.vectors, stacked, strict=True)}

    def _run(self, number: int) -> Run:
        seed = np.random.SeedSequence(self.seed, spawn_key=(number,))
        probabilities = self.chain.probabilities
        if self.samples:
            is_trained_on = ~self.samples.held_out(number)
            probabilities = is_trained_on / is_trained_on.sum()
        return Run(self.chain, self.starts[number], self.rule, seed, probabilities)

    def _train(self, number: int) -> None:
        run = self._run(number)
        # A unit must not fade or grow out of the range of doubles between two looks at it.
        most = self.rule.largest(self.marks[-1] / self.chain.mixture.dim)
        pace = max(most.pace(*most.steps.limits), 1e-300) * max(most.decay, 1)
        steady = max(100, E_FOLDS * self.chain.mixture.dim / pace)
        cost = most.batch * self.chain.cost(rows_of(most, run.network.width))
        chunk = max(1, int(min(CHUNK / cost, steady)))
        for mark in self.marks.tolist():
            while run.steps < mark:
                if self.halted or any(run.steps > step for step, _ in self.divergences):
                    return
                if not run.advance(min(chunk, mark - run.steps)):
                    self.divergences.append((run.steps, number))
                    return
                self.done[number] = run.steps / self.marks[-1]
            errors = errors_on(self.samples, run, number) if self.samples else {}
            errors |= self.test.scores(run, mark / self.chain.mixture.dim) if self.test else {}
            # At the start, the network itself also knows weights whose squares underflow.
            at_start = not run.steps and not self.samples
            start = self.chain.mixture, run.network, self.rule
            snapshot = Snapshot.of(*start) if at_start else run.snapshot()
            self.records[number].append(_Record(snapshot, errors))
        if self.keeps_vectors:
            self.vectors[number] = run.vectors()

    def train(self, threads: int, progress: Callable[[float], None]) -> Stop | None:
        """Fill `records`, and say why if they end early."""
        self._run(0)  # compiles, once, where Ctrl-C can reach it
        pool = ThreadPoolExecutor(min(threads, len(self.starts)))
        try:
            waiting = {pool.submit(self._train, number) for number in range(len(self.starts))}
            while waiting:
                finished, waiting = wait(waiting, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                progress(float(self.done.mean()))
        except KeyboardInterrupt:
            return Stop("interrupted", 0.0)
        finally:
            self.halted = True
            pool.shutdown(cancel_futures=True)
        if not self.divergences:
            return None
        step, number = min(self.divergences)
        self.records = [records[: np.searchsorted(self.marks, step)] for records in self.records]
        return Stop("diverged", step / self.chain.mixture.dim, f" in run {number}")


def _padded(records: Sequence[Sequence[tuple[Any, ...]]]) -> list[Array]:
    """An array (run, time, …) for each entry of a record, with NaN where a run was cut short."""
    shape = len(records), max(map(len, records))
    columns = [np.full((*shape, *np.shape(entry)), np.nan) for entry in records[0][0]]
    for run, rows in enumerate(records):
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column[run, : len(rows)] = values
    return columns
