"""A module is right for each parameter and teacher that it accepts, and in the tails."""

import mpmath as mp
import numpy as np
import pytest

import numerics as nm
import theory
from numerics.export import trial
from tests.numerics.export.test_emit import both_targets, module

LAW = [0.3, 0.3], np.ones((2, 2))


@both_targets
@pytest.mark.parametrize(
    ("formula", "given"), [("(exp(a*x) - 1)/a, a=1", {"a": 1e-8}), ("celu", {"alpha": 1e9})]
)
def test_terms_that_cancel_at_other_parameters(formula, given, target):
    assert module(formula, target).I2(*LAW, **given) == pytest.approx(1.09, abs=3e-8)


def test_a_value_that_was_not_tested_is_refused():
    own = module("(exp(a*x) - 1)/a, a=1")
    low, high = own.RANGES["a"][-1]
    assert high / low > 1e9 and f"{low:g} to {high:g}" in own.__doc__
    for value in (0, 1e-12, 1e3, np.nan):
        with pytest.raises(ValueError, match="tested only within"):
            own.I2(*LAW, a=value)


@both_targets
@pytest.mark.parametrize(("beta", "true"), [(4, 0.19843), (1e4, 0.197240)])
def test_a_sharper_activation(beta, true, target):
    own = module("(1 + tanh(beta*x))*x/2, beta=1", target)
    assert own.J1([0.3], [[4]], beta=beta) == pytest.approx(true, abs=6e-6)


@both_targets
def test_a_narrow_feature_that_moves(target):
    own = module("tanh(a*(x - c)), a=1, c=0", target)
    density = np.exp(-(1.7**2) / 2) / np.sqrt(2 * np.pi)
    assert own.I31([0], [[1]], a=900, c=1.7) == pytest.approx(2 * density, rel=2e-6)


@pytest.mark.parametrize("name", ["gelu_tanh", "gelu", "tanh", "silu", "mish", "elu", "softplus"])
def test_the_tails_keep_their_digits(name):
    g = theory.activation(name)
    for order in (0, 1):
        formula = g.pieces(order).as_expr().xreplace(g.point)
        for place in (-15, -9, 9, 15):
            with mp.workdps(400):
                true = float(formula.xreplace({theory.x: place}).evalf(400))
            assert g.derivative(order, [place])[0] == pytest.approx(true, rel=1e-12, abs=0)


def test_a_module_has_those_tails():
    assert module("gelu_tanh").g(-9) == pytest.approx(-1.3e-28, rel=0.04, abs=0)


@pytest.mark.parametrize(
    "other",
    [{"activation": "tanh"}, {"activation": "leaky_relu, slope=0.3"}, {"formula": "x1^2"}],
    ids=str,
)
def test_another_teacher_is_refused(other):
    own, w = module("erf", teacher="leaky_relu, slope=0.2"), np.ones((1, 3))
    own.ODE(0 * w, nm.Teacher(w, activation="max(x, x/5)", bias=[0.4]), 1)
    with pytest.raises(ValueError, match="made for the teacher leaky_relu"):
        own.ODE(0 * w, nm.Teacher(w, **other), 1)


def test_a_module_that_fails_its_test_is_not_written(monkeypatch):
    true = trial.by_quadrature
    monkeypatch.setattr(trial, "by_quadrature", lambda *law: true(*law) + 1e-6)
    with pytest.raises(nm.ComputationError, match="fails its test"):
        nm.emit("x^2 + x/7")


@both_targets
def test_what_the_designer_of_an_activation_asks(target):
    own, relu = module("tanh", target), module("relu", target)
    assert own.gain() == pytest.approx(1.5925374, abs=6e-8)
    weights, biases = own.edge_of_chaos()
    assert (weights, biases) == pytest.approx((2.1533026, 0.1509646), abs=6e-8)
    assert own.chi1(1, weights) == pytest.approx(1, abs=1e-12)
    assert own.fixed_variance(*own.edge_of_chaos(0.37)) == pytest.approx(0.37, rel=1e-9)
    found = [relu.fixed_variance(*layer) for layer in ((1, 3), (1, 0), (2, 0), (2.1, 0))]
    assert found == pytest.approx([6, 0, 1, np.inf], rel=1e-9)
    # Cho and Saul's kernels at a right angle, and for one input with itself.
    np.testing.assert_allclose(relu.ntk([1, 1], [[1, -1], [1, 1]]), [[0.5 / np.pi, 1]], atol=1e-7)
