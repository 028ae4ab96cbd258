"""JAX's gradients hold the term of each kink and jump that moves."""

import numpy as np
import pytest

import numerics as nm
from benchmarks import audit_export
from tests.numerics.export.test_emit import module

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:D = .* is small")]
jax = pytest.importorskip("jax")

DATA, W = ([[1.0], [-1.0]], [1, -1], 0.25), [[1.0]]
TELU = "x*tanh(exp(x))"


def test_the_kink_of_the_hinge_moves_with_the_second_layer():
    ode = module(TELU, "jax", loss="hinge").ODE(*DATA)
    slope = jax.grad(lambda v: ode.order_parameters(ode.rhs(0, ode.start(W, v), 1))[2][0])
    assert slope(np.ones(1)).item() == pytest.approx(-0.385, abs=1e-3)


def test_the_gradient_of_a_final_pmse_under_the_hinge():
    ode = module(TELU, "jax", loss="hinge").ODE(*DATA)

    def final_pmse(eta):
        def step(state, _):
            return state + 0.1 * ode.rhs(0, state + 0.05 * ode.rhs(0, state, eta), eta), None

        return ode.pmse(jax.lax.scan(step, ode.start(W, [0.5]), length=20)[0])

    inputs = nm.Mixture(*DATA), nm.Network(W, [0.5], TELU)
    true = [nm.integrate(*inputs, nm.SGD(eta, 0, "hinge"), [2]).pmse.item() for eta in (0.99, 1.01)]
    assert jax.grad(final_pmse)(1.0) == pytest.approx((true[1] - true[0]) / 0.02, rel=0.01)


@pytest.mark.parametrize("threshold", [0.3, 0.0, -1.5])
def test_a_threshold(threshold):
    own = module("where(x > t, tanh(x), tanh(t)), t=0.3", "jax")
    true = -np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi) / np.cosh(threshold) ** 2
    assert jax.grad(lambda t: own.I31([0], [[1]], t=t))(threshold) == pytest.approx(true, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "model", "width"),
    [
        ("where(x > t, x, t + (x - t)/5), t=0.3", {"loss": "hinge"}, 3),
        ("tanh(a*x), a=1", {"loss": "logistic", "teacher": "sign(x1)"}, 1),
        ("erf(a*x), a=1", {"rule": nm.Rule("w -= sign(h - 0.1)*x/sqrt(D); v -= slope/D")}, 2),
    ],
    ids=["two kinds of kink", "a label that jumps", "a rule that jumps"],
)
def test_rates_against_differences_of_the_library(formula, model, width):
    own = module(formula, "jax", **model)
    assert (
        audit_export.gradient_of_rates(own, formula, np.random.default_rng(0), width, **model)
        < 0.01
    )


def test_the_slope_in_a_tail():
    assert jax.grad(module("elu", "jax").g)(-40.0) == pytest.approx(np.exp(-40), rel=1e-12, abs=0)


def test_a_threshold_on_the_state_has_no_gradient():
    rule = nm.Rule("w -= (dot(w, w)/D < c)*h*x/sqrt(D)", c=2)
    ode = module("linear", "jax", rule=rule).ODE(*DATA)
    with pytest.raises(TypeError, match="passes a threshold"):
        jax.grad(lambda c: ode.rhs(0, ode.start(W, [1.0]), c).sum())(2.0)
