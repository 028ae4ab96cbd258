"""The schedule of η with the least final pmse, by gradients through the ODE in JAX.

One erf unit learns a noisy teacher. For another activation, change `ACTIVATION`.
"""

import importlib.util
import tempfile
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from scipy.optimize import minimize

import numerics as nm

ACTIVATION, DIM, TIME, STEPS, STAGES = "erf", 1000, 20.0, 400, 10
TEACHER = nm.Teacher.random(1, DIM, ACTIVATION, noise=0.3)
NETWORK = nm.Network(nm.Network.random(1, DIM).w, [1.0], ACTIVATION)


class Best(NamedTuple):
    """A rate for each stage of the run, and the pmse at its end."""

    rates: np.ndarray
    pmse: float


def exported():
    """What `mixdyn derive erf --teacher erf --target jax --emit model.py` writes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.py")
        path.write_text(nm.emit(ACTIVATION, "jax", teacher=ACTIVATION), encoding="utf-8")
        spec = importlib.util.spec_from_file_location("model", path)
        spec.loader.exec_module(model := importlib.util.module_from_spec(spec))
    return model


def pmse_and_gradient():
    """A compiled function from the log η of equal stages to the log of the last pmse."""
    ode, dt = exported().ODE(np.zeros((1, DIM)), TEACHER, 1.0), TIME / STEPS

    def step(state, eta):  # the midpoint rule
        middle = state + dt / 2 * ode.rhs(0, state, eta, eta_v=0)
        return state + dt * ode.rhs(0, middle, eta, eta_v=0), None

    def log_pmse(logs):
        etas = jax.numpy.exp(logs).repeat(STEPS // STAGES)
        return jax.numpy.log(ode.pmse(jax.lax.scan(step, ode.start(NETWORK.w, NETWORK.v), etas)[0]))

    return jax.jit(jax.value_and_grad(log_pmse))


def optimised(function, stages=STAGES):
    """The best schedule with so many different rates."""

    def tied(logs):
        value, gradient = function(logs.repeat(STAGES // stages))
        return value, np.reshape(gradient, (stages, -1)).sum(axis=1)

    found = minimize(tied, np.full(stages, -0.5), jac=True, bounds=[(-5, 1)] * stages)
    return Best(np.exp(found.x), np.exp(found.fun))


def simulated(rates, runs=200):
    """The mean final pmse of SGD under a schedule, and its standard error."""
    length, changes = TIME / len(rates), np.diff(rates, prepend=0)
    eta = " + ".join(f"{change:.6f}*(t >= {i * length})" for i, change in enumerate(changes))
    ends = nm.simulate(nm.Mixture.gaussian(TEACHER), NETWORK, nm.SGD(eta, eta_v=0), [TIME], runs)
    return ends.pmse.mean().item(), ends.pmse.std().item() / runs**0.5


if __name__ == "__main__":
    function = pmse_and_gradient()
    for best in (optimised(function, 1), optimised(function)):
        print(f"η = {best.rates.round(2)}")
        print("  pmse {:.5f}; SGD {:.5f} ± {:.5f}".format(best.pmse, *simulated(best.rates)))
