"""The gradient of a final pmse with respect to η, through the ODE in JAX; and by it, the best η.

One erf unit learns a noisy teacher. For another activation, change `ACTIVATION`.
"""

import importlib.util
import math
import tempfile
from pathlib import Path

import jax
import numpy as np

import numerics as nm

ACTIVATION, TIME, STEPS = "erf", 20.0, 400
TEACHER = nm.Teacher.random(1, 50, ACTIVATION, noise=0.3)
NETWORK = nm.Network(nm.Network.random(1, 50).w, [1.0], ACTIVATION)


def exported():
    """What `mixdyn derive erf --teacher erf --target jax --emit model.py` writes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.py")
        path.write_text(nm.emit(ACTIVATION, "jax", teacher=ACTIVATION), encoding="utf-8")
        spec = importlib.util.spec_from_file_location("model", path)
        spec.loader.exec_module(model := importlib.util.module_from_spec(spec))
    return model


def pmse_and_slope():
    """A compiled function from η to the pmse at `TIME` and its derivative."""
    ode, dt = exported().ODE(np.zeros((1, 50)), TEACHER, 1.0), TIME / STEPS

    def final_pmse(eta):
        def step(carry, _):  # of Adams and Bashforth, which needs one rate a step
            state, before, weight = carry
            rate = ode.rhs(0, state, eta, eta_v=0)
            return (state + dt * (rate + weight * (rate - before)), rate, 0.5), None

        start = ode.start(NETWORK.w, NETWORK.v)
        return ode.pmse(jax.lax.scan(step, (start, 0 * start, 0.0), length=STEPS)[0][0])

    return jax.jit(jax.value_and_grad(final_pmse))


if __name__ == "__main__":
    function, eta = pmse_and_slope(), 0.4
    for _ in range(12):
        pmse, slope = function(eta)
        print(f"η = {eta:.4f}: pmse {pmse:.6f}, dpmse/dη {slope:+.6f}")
        eta *= math.exp(-0.1 * eta * slope / pmse)  # descent in log pmse and log η
