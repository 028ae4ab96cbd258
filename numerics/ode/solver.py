"""Drives `solve_ivp` so that it neither hangs nor passes off NaN as a solution."""

import collections
import functools
import math
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import scipy.integrate
from numpy.lib import NumpyVersion
from scipy.linalg.blas import ddot  # which has less overhead than NumPy

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.results.stops import Stop

RESTART = "restart"  # the reason for a stop that `needs_restart` asked for
SHORTEST = 1e-100  # LSODA divides by the square of the end, and then never returns
NARROWEST = 1e-10  # of a span beside its end; LSODA takes a much narrower one for empty
WINDOW, MOST_STEPS = 500, 50_000  # give up if, at the pace of the last steps, more would be needed

# Before SciPy 1.17, LSODA keeps its state in global variables, so threads must take turns.
LSODA_TURN = threading.RLock() if NumpyVersion(scipy.__version__) < "1.17.0" else nullcontext()


class _NotFiniteError(ArithmeticError):
    pass


def solve(
    rates: Callable[[float, Array], Array],
    start: Array,
    span: tuple[float, float],
    times: Array,
    method: str,
    on_step: Callable[[float], None],
    size: Callable[[Array], float],
    needs_restart: Callable[[float, Array], bool] = lambda *_: False,
    **options: Any,
) -> tuple[Array, Stop | None]:
    """The solution at those of `times` that were reached, as rows, and why it ended if early.

    In that case one more row holds the last state. It has diverged once its `size` reaches 1.
    It stops with the reason `RESTART` if a time and its state `needs_restart`.
    `options` go to `solve_ivp`.
    """
    if span[1] < SHORTEST or span[1] - span[0] < NARROWEST * span[1]:
        method, options = "RK45", {name: options[name] for name in options.keys() - {"jac"}}
    stops: list[Stop] = []
    last: list[Array] = []
    solvers: list[Any] = []
    zeros, longest_step = np.zeros(len(start)), options.get("max_step", np.inf)
    recent = collections.deque([span[0]], maxlen=WINDOW)

    def checked(t: float, y: Array) -> Array:
        if not math.isfinite(ddot(y, y)) or not math.isfinite(ddot(value := rates(t, y), zeros)):
            raise _NotFiniteError
        return value

    def trouble(solver: Any) -> str | None:
        recent.append(solver.t)
        on_step(solver.t)
        if not size(solver.y) < 1:
            return "diverged"
        # Steps grow as a run settles, so look no further ahead than it has come.
        ahead = min(span[1] - solver.t, max(solver.t, 1e-4 * span[1]))
        pace = (recent[-1] - recent[0]) / WINDOW
        is_capped = pace > longest_step / 10
        if len(recent) == WINDOW and ahead > MOST_STEPS * pace and not is_capped:
            return f"its steps shrank to {pace:.1e}, as where the rates are huge or jump"
        return None

    # A step that fails, unlike one that raises, makes `solve_ivp` return what it has.
    def guard(solver: Any, step: Callable[[], str | None]) -> str | None:
        reason: str | None
        try:
            must_restart = solver.t > span[0] and needs_restart(solver.t, solver.y)
            reason = RESTART if must_restart else step() or trouble(solver)
        except (_NotFiniteError, np.linalg.LinAlgError):
            reason = "diverged"
        except ComputationError as error:
            reason = str(error)
        except KeyboardInterrupt:
            reason = "interrupted"
        if reason:
            solver.status = "failed"
            stops.append(Stop(reason, solver.t))
            last.append(solver.y)
        return reason

    options |= {"method": _guarded(method), "guard": guard, "made": solvers, "t_eval": times}
    try:
        with np.errstate(all="ignore"), LSODA_TURN if method == "LSODA" else nullcontext():
            solution = scipy.integrate.solve_ivp(checked, span, start, **options)
    except _NotFiniteError:
        return start[None], Stop("diverged", span[0])
    finally:
        while solvers:
            _free_work_space(solvers.pop())
    rows = np.reshape(solution.y, (len(start), -1)).T
    return np.vstack([rows, *last]), stops[0] if stops else None


@functools.cache
def _guarded(method: str) -> type:
    """SciPy's solver of that name. It leaves each step to a `guard`, and lists itself in `made`."""

    class Guarded(getattr(scipy.integrate, method)):  # type: ignore[misc]
        def __init__(self, *arguments: Any, guard: Any, made: list[Any], **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.guard = guard
            made.append(self)

        def step(self) -> str | None:
            return self.guard(self, super().step)

    return Guarded


def _free_work_space(solver: Any) -> None:
    """LSODA in SciPy 1.17 and 1.18 never lets go of its arrays, one of which has n² numbers. And a
    solver refers to itself, so its Jacobian would stay until Python next collects garbage."""
    with suppress(AttributeError, ValueError):  # another solver, or a SciPy that is built otherwise
        integrator = solver._lsoda_solver._integrator
        for array in (integrator.rwork, integrator.iwork):
            array.resize(0, refcheck=False)
    vars(solver).clear()
