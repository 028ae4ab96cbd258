"""Where points are computed: in this process, or in one process per core.

Each executor yields (index, outcome) as points finish. Results travel back to the caller, so
workers need no shared disk.
"""

import contextvars
import json
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import NamedTuple

import xarray as xr
from threadpoolctl import threadpool_limits

from numerics.errors import InputError, MixdynError
from numerics.sweeps.grid import Point


class Failure(NamedTuple):
    """Why a point has no result."""

    reason: str
    is_bad_input: bool = False


Outcome = xr.Dataset | Failure
Outcomes = Generator[tuple[int, Outcome], None, None]

RESERVED = ("failure", "warning")  # variables of the sweep itself
READS = "point_reads"  # the attribute that says what a point has read

# Warning filters and BLAS threads belong to the process, which a dask worker's threads share.
ONE_AT_A_TIME = threading.RLock()

# A sweep inside a worker's point stays there: the other workers have points of their own.
IS_WORKER = contextvars.ContextVar("is_worker", default=False)

DEPRECATIONS = DeprecationWarning, PendingDeprecationWarning, FutureWarning

# threadpoolctl cannot reach Apple's BLAS, which reads this when it is loaded.
WORKER_ENVIRONMENT = {"VECLIB_MAXIMUM_THREADS": "1"}


def attempt(pickled: bytes, point: Point) -> Outcome:
    """Compute one point. BLAS gets one thread, since its rounding depends on how many it has."""
    with ONE_AT_A_TIME, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            function = pickle.loads(pickled)  # made by this sweep, never read from a file
            with threadpool_limits(1), function.watching() as reads:
                result = function(**point)
            if not isinstance(result, xr.Dataset | dict):
                kind = type(result).__name__
                raise InputError(f"the function must return a Dataset or a dict, not a {kind}")
            result = xr.Dataset(result) if isinstance(result, dict) else result
        except MixdynError as error:
            return Failure(str(error) or repr(error), isinstance(error, InputError))
        except Exception as error:  # whatever befalls one point, the others go on
            return Failure(f"{type(error).__name__}: {error}")
    result = result.assign_attrs({READS: json.dumps(reads)})
    result = result.rename({name: f"point_{name}" for name in RESERVED if name in result})
    about_the_point = (w for w in caught if not issubclass(w.category, DEPRECATIONS))
    return result.assign(warning="; ".join(dict.fromkeys(str(w.message) for w in about_the_point)))


def attempt_as_worker(pickled: bytes, point: Point) -> Outcome:
    context = contextvars.copy_context()
    context.run(IS_WORKER.set, True)
    return context.run(attempt, pickled, point)


def in_this_process(pickled: bytes, points: dict[int, Point]) -> Outcomes:
    """Compute the points here; or in one worker, if a sweep in another thread is running here.

    Waiting for that sweep could take for ever, since its function may have started this one.
    """
    if not ONE_AT_A_TIME.acquire(blocking=False):
        yield from in_processes(pickled, points, 1)
        return
    try:
        for index, point in points.items():
            yield index, attempt(pickled, point)
    finally:
        ONE_AT_A_TIME.release()


def in_processes(pickled: bytes, points: dict[int, Point], workers: int) -> Outcomes:
    """Each worker is a pool of its own, so that one that dies takes only its point with it."""
    from loky import ProcessPoolExecutor

    waiting = list(reversed(points))
    idle: list[ProcessPoolExecutor] = []
    busy: dict[Future[Outcome], tuple[int, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                new = {
                    "initializer": set_up_worker,
                    "initargs": (os.getpid(),),
                    "env": WORKER_ENVIRONMENT,
                }
                pool = idle.pop() if idle else ProcessPoolExecutor(1, **new)
                index = waiting.pop()
                busy[pool.submit(attempt_as_worker, pickled, points[index])] = index, pool
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                index, pool = busy.pop(future)
                if isinstance(error := future.exception(), BrokenExecutor):
                    yield index, Failure("the worker process died, perhaps for lack of memory")
                else:
                    idle.append(pool)
                    yield index, Failure(repr(error)) if error else future.result()
    finally:
        for pool in [*idle, *(pool for _, pool in busy.values())]:
            pool.shutdown(kill_workers=bool(busy))


def set_up_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and exit if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere, the parent's id outlives it
        threading.Thread(target=watch, daemon=True).start()
