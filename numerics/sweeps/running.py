"""`sweep`: compute the points that are not saved yet, and gather them all."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import cloudpickle
import xarray as xr

from numerics import checks
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted
from numerics.progress import Progress, shown
from numerics.results.selection import without_inputs
from numerics.sweeps import executors
from numerics.sweeps import grid as grids
from numerics.sweeps.cluster import on_cluster
from numerics.sweeps.executors import READS, Failure, Outcome
from numerics.sweeps.gathering import Trial, gather
from numerics.sweeps.reads import Watched
from numerics.sweeps.store import Store
from numerics.writing import PathLike, require_writable

NOT_RUN = Failure("not run: the sweep was interrupted")


@shown("Sweeping")
def sweep(
    function: Callable[..., xr.Dataset | dict[str, Any]],
    grid: Mapping[str, Iterable[Any]],
    folder: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
) -> xr.Dataset:
    """Call `function(**point)` at every point of a grid, and gather the results.

    Parameters
    ----------
    function
        Returns a Dataset, or a dict of numbers. It may be a lambda, or be defined in a notebook.
    grid
        The values of each argument, such as ``{"width": [4, 8], "kappa": [0.01, 0.1]}``.
    folder
        Where each point is saved as it finishes. A sweep with the same function and folder
        computes only the points that are missing, or whose files, modules or settings have changed.
        It computes one finished point again, to see any change that Python does not report.
    workers
        The number of local processes: by default one per core. With 1, the points run here.
    scheduler
        The address of a dask scheduler, to use in place of local processes.
    progress
        Is called with the fraction done.

    Returns
    -------
    xarray.Dataset
        With a leading dimension for each key of the grid. A point that failed is NaN, with its
        reason in `failure`, and is tried again next time. `warning` has each point's warnings.
        The function's own variables of those names become `point_failure` and `point_warning`.
        Arrays named `input_*` are left out.
    """
    grid = grids.checked(grid)
    points = grids.points(grid)
    try:
        pickled = cloudpickle.dumps(watched := Watched(function))
    except Exception as error:  # pickling runs the code of whatever the function captures
        raise InputError(f"function cannot be sent to a worker: {error}") from None

    trial = Trial(grid, will_be_saved=folder is not None)
    outcomes: list[Outcome] = [NOT_RUN] * len(points)
    store = None if folder is None else Store(folder, watched, scheduler is not None)

    def again(point: grids.Point) -> Outcome:
        return dict(execute(pickled, {0: point}, workers, scheduler))[0]

    try:
        # A function that holds all of its inputs, as an experiment does, needs no such check.
        check = None if getattr(function, "holds_its_inputs", False) else again
        for index, saved in store.reusable(points, check).items() if store else ():
            outcomes[index] = trial.admit(outputs(saved))
        missing = {i: point for i, point in enumerate(points) if outcomes[i] is NOT_RUN}
        if store and missing:
            require_writable(store.file(points[0]), overwrite=True)
        if progress and 0 < len(missing) < len(points):
            progress(1 - len(missing) / len(points))
        with closing(execute(pickled, missing, workers, scheduler)) as finished:
            for count, (index, outcome) in enumerate(finished, len(points) - len(missing) + 1):
                if isinstance(outcome, xr.Dataset):
                    if store:
                        store.keep(points[index], outcome)
                    outcome = trial.admit(outputs(outcome))
                outcomes[index] = outcome
                if progress:
                    progress(count / len(points))
    except KeyboardInterrupt:
        is_empty = all(isinstance(outcome, Failure) for outcome in outcomes)
        raise Interrupted(None if is_empty else gather(grid, outcomes)) from None
    report(points, outcomes)
    return gather(grid, outcomes)


def execute(
    pickled: bytes, points: dict[int, grids.Point], workers: int | None, scheduler: str | None
) -> executors.Outcomes:
    from loky import cpu_count  # unlike os.cpu_count, it respects a batch job's allocation

    if workers is not None and scheduler is not None:
        raise InputError("give workers or a scheduler, not both: a cluster has its own workers")
    workers = cpu_count() if workers is None else checks.count("workers", workers)
    if executors.IS_WORKER.get():
        return executors.in_this_process(pickled, points)
    if scheduler is not None and points:
        return on_cluster(pickled, points, scheduler)
    if workers > 1:
        return executors.in_processes(pickled, points, workers)
    return executors.in_this_process(pickled, points)


def outputs(result: xr.Dataset) -> xr.Dataset:
    """A point without its input arrays, which are large and stay in its own file."""
    # Without a mixture, a single number with such a name is an output of the user's function.
    numbers = {n: v for n, v in result.data_vars.items() if not v.ndim}
    kept = without_inputs(result).assign({} if "input_means" in result else numbers)
    kept.attrs = {
        name: value for name, value in result.attrs.items() if name not in ("point", READS)
    }
    return kept


def report(points: list[grids.Point], outcomes: list[Outcome]) -> None:
    """Say how many points failed or warned. If every point failed, there is no result."""
    pairs = list(zip(points, outcomes, strict=True))
    failed = [(point, o.reason) for point, o in pairs if isinstance(o, Failure)]
    warned = [(point, o.warning.item()) for point, o in pairs if isinstance(o, xr.Dataset)]
    warned = [(point, text) for point, text in warned if text]

    def summary(cases: list[tuple[grids.Point, str]], verb: str) -> str:
        where = ", ".join(f"{key} = {value!r}" for key, value in cases[0][0].items())
        return f"{len(cases)} of {len(points)} points {verb}. At {where}: {cases[0][1]}"

    if len(failed) == len(points):
        is_bad_input = all(isinstance(o, Failure) and o.is_bad_input for o in outcomes)
        raise (InputError if is_bad_input else ComputationError)(summary(failed, "failed"))
    if failed:
        warnings.warn(summary(failed, "failed"), stacklevel=3)
    if warned:
        warnings.warn(summary(warned, "warned"), AccuracyWarning, stacklevel=3)
