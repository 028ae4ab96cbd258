"""How the ODE is handed to the solver: its method, its tolerances, and its restarts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.ode.modes import State
from numerics.ode.solver import solve
from numerics.ode.system import System, pack, unpack
from numerics.results.stops import BLOW_UP, Stop

MOST_IMPLICIT = 1500  # unknowns up to which a stiff solver's Jacobian pays


def finest_rtol(system: System) -> float:
    """A tolerance below this would only resolve the ripples of a Sobol rule."""
    return (1e-5 if system.motion.model.polynomial else 1e-4) if system.is_sampled else 0.0


def legs(
    system: System, state: State, times: Array, rtol: float, progress: Callable[[float], None]
) -> Iterator[tuple[System, list[State], Stop | None]]:
    """The states at `times`, a stretch at a time. A Sobol rule is fitted anew for each stretch."""
    y, now, end = pack(state), 0.0, times[-1]
    size = min(1.0, np.abs(y).max()) or 1.0
    # S is a square, so it needs a finer floor than the weights.
    floor = State(*(np.full(np.shape(part), 1e-2 * size) for part in state))
    atol = rtol * pack(floor._replace(S=floor.S * 0.1 * size))
    limit = BLOW_UP * max(1.0, np.abs(y).max())
    system = system.tuned(state)
    if times[0] == 0:
        yield system, [state], None
    pace = max(system.sgd.eta, system.sgd.second_layer_rate)
    while now < end:
        until = min(end, max(4 * now, 2 / pace)) if system.is_sampled and pace else end
        if now:
            system = system.tuned(unpack(y, state))
        wanted = times[(times > now) & (times <= until)]
        reached, stop = solve(
            start=y,
            span=(now, until),
            times=np.union1d(wanted, until),
            on_step=lambda t: progress(t / end),
            limit=limit,
            rtol=rtol,
            atol=atol,
            **_problem(system, state),
        )
        yield system, [unpack(row, state) for row in reached[: len(wanted)]], stop
        if stop:
            return
        y, now = reached[-1], until


def _problem(system: System, like: State) -> dict[str, Any]:
    """LSODA where its Jacobian is cheap, for long runs are stiff. Otherwise Runge–Kutta."""
    if len(pack(like)) > MOST_IMPLICIT:
        return {"rates": lambda _, y: pack(system.rates(unpack(y, like))), "method": "RK45"}
    drift = replace(system, parts=(system.parts[0].rough(),))
    reusable = system.motion.model.polynomial
    noise: dict[float, Array] = {}

    def rates(t: float, y: Array) -> Array:
        # LSODA evaluates again at each time, to correct a step by about its tolerance. The small
        # and costly η² term need not follow that correction.
        state = unpack(y, like)
        if reusable and t in noise:
            averages = drift.averages(state) | {"N": noise[t]}
        else:
            averages = system.averages(state)
            noise.clear()
            noise[t] = averages["N"]
        return pack(system.rates(state, averages))

    def jacobian(_: float, y: Array) -> Array:
        # Newton's iteration converges as well with a rough rule, and without the η² term.
        steps = 1e-7 * np.maximum(np.abs(y), 1e-2)
        moved = [pack(drift.rates(unpack(row, like))) for row in np.vstack([y, y + np.diag(steps)])]
        return (moved[1:] - moved[0]).T / steps

    return {"rates": rates, "method": "LSODA", "jac": jacobian}
