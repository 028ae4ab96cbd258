"""Biases and typed rules in exported modules, along a trajectory."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import numerics as nm
from tests.numerics.export.test_emit import module, problem

pytestmark = pytest.mark.filterwarnings("ignore:D = .* is small")

RULES = {
    "momentum on the sphere": nm.Rule(
        "vector m = 0; m += h*x/sqrt(D) - m/D; w -= eta*h*x/sqrt(D) + 0.3*m/D",
        eta="0.5/(1 + t)",
        spherical=True,
    ),
    "alignment": nm.Rule(
        "e = phi - y; w -= eta*e*B*g'(lambda)*x/sqrt(D); v -= eta*e*g(lambda)/D; b -= e*B/D",
        eta=0.5,
        B=[1, -0.6, 0.3],
        batch=2,
    ),
    "adagrad": nm.Rule("number s = 0.5; s += sum(h^2)*dot(x, x)/D^2; w -= h*x/sqrt(D*s)"),
    "dropout": nm.Rule(
        "r ~ Bernoulli(p); w -= (sum(r*v*g(lambda)) - y)*r*v*g'(lambda)*x/sqrt(D)", p=0.7
    ),
    "anchored and clipped": nm.Rule(
        "vector a = w; z ~ N(0, 1); u = h + dot(a, x)/sqrt(D)/5 + z/9;"
        "w -= clip(u, -0.3, 0.3)*x/sqrt(D) + dot(w, a)/D*(w - a)/D"
    ),
    "scheduled SGD": nm.SGD("0.5*(t < 0.2) + 0.1", 0.1, gradient_flow=True),
}


@pytest.mark.parametrize(
    "name",
    [name if name == "alignment" else pytest.param(name, marks=pytest.mark.slow) for name in RULES],
)
def test_a_trajectory_agrees(name):
    arguments, start = problem("erf", "erf")
    network, rule = nm.Network(start.w, start.v, "erf", [0.3, -0.2, 0.5]), RULES[name]
    ode = module("erf", teacher="erf", bias=True, rule=rule).ODE(*arguments)
    rtol, atol = (1e-4, 3e-3) if "clipped" in name else (1e-8, 2e-6)
    state = ode.start(network.w, network.v, network.bias)
    end = solve_ivp(ode.rhs, (0, 0.5), state, rtol=rtol, atol=rtol / 100).y[:, -1]
    true = nm.integrate(nm.Mixture(*arguments), network, rule, [0.5], rtol=rtol).isel(time=0)
    for variable, value in zip(
        ("M", "Q", "v", "R", "bias"), ode.order_parameters(end), strict=True
    ):
        np.testing.assert_allclose(value, true[variable], atol=atol, err_msg=variable)
    assert ode.pmse(end) == pytest.approx(true.pmse.item(), abs=atol)
    if name == "adagrad":
        np.testing.assert_allclose(ode.numbers(end)["s"], true.s, atol=atol)


def test_constants_are_checked():
    arguments, network = problem("erf", "erf")
    ode = module("erf", teacher="erf", rule=RULES["dropout"]).ODE(*arguments)
    state = ode.start(network.w, network.v)
    for call, cause in (
        (lambda: ode.rhs(0, state, p=2), "invalid"),
        (lambda: ode.rhs(0, state, eta=2), "constants are"),
        (lambda: ode.rhs(0, state[1:]), "no state"),
        (lambda: ode.start(network.w, network.v, network.v), "no biases"),
        (lambda: nm.emit("erf", loss="hinge", rule=RULES["dropout"]), "has the loss"),
    ):
        with pytest.raises((ValueError, TypeError), match=cause):
            call()
