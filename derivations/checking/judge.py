"""Running the checks of a statement within a time limit."""

from __future__ import annotations

import math
import numbers
import time
from collections.abc import Callable
from dataclasses import replace

import loky

from derivations.checking.proofs import prove
from derivations.checking.refutation import search
from derivations.checking.statement import Evidence, Inconclusive, Method, Outcome, Statement
from theory.errors import InputError, NoClosedFormError

Check = Callable[[Statement], Evidence]


class Judge:
    """Settles statements in a worker process, since SymPy can only be stopped by ending it.

    With no `time_limit`, in seconds for each statement, they are settled in this process.
    """

    def __init__(self, time_limit: float | None) -> None:
        valid = isinstance(time_limit, numbers.Real) and 0 < time_limit < math.inf
        if time_limit is not None and not valid:
            raise InputError(f"the time limit must be a positive number, not {time_limit!r}")
        self._time_limit = time_limit
        self._worker: loky.ProcessPoolExecutor | None = None

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def settle(self, statement: Statement) -> Evidence:
        """The strongest evidence that can be had. No proof overrules a counter-example."""
        allowed = self._time_limit or 0.0
        tried, spent = self._run(search, statement, allowed / 2)
        if tried.outcome == Outcome.REFUTED:
            return tried
        argued, _ = self._run(prove, statement, allowed - spent)
        if argued.outcome != Outcome.UNDECIDED:
            return argued
        return replace(tried, detail=f"{tried.detail}; {argued.detail}")

    def _run(self, check: Check, statement: Statement, seconds: float) -> tuple[Evidence, float]:
        if self._time_limit is None:
            return _guarded(check, statement), 0.0
        if self._worker is None:
            self._worker = loky.ProcessPoolExecutor(1, env={"SYMPY_CACHE_SIZE": "100000"})
            self._worker.submit(_undecided, "").result()  # its imports are not on the clock
        start = time.monotonic()
        try:
            found = self._worker.submit(_guarded, check, statement).result(seconds)
        except Exception as error:
            self._stop()
            stage = "the proof" if check is prove else "the numerical check"
            fault = "ran out of time" if isinstance(error, TimeoutError) else f"failed: {error}"
            found = _undecided(f"{stage} {fault}")
        return found, min(time.monotonic() - start, seconds)

    def _stop(self) -> None:
        if self._worker is not None:
            self._worker.shutdown(kill_workers=True)
            self._worker = None


def _guarded(check: Check, statement: Statement) -> Evidence:
    """A statement on which SymPy breaks down is undecided. It must not stop the others."""
    try:
        return check(statement)
    except Inconclusive as obstacle:
        return _undecided(str(obstacle))
    except NoClosedFormError:
        return _undecided("no proof, as an expectation has no closed form")
    except Exception as error:
        return _undecided(f"{type(error).__name__}: {error}")


def _undecided(reason: str) -> Evidence:
    return Evidence(Outcome.UNDECIDED, Method.NONE, reason)
