"""Typed rules against the values of their authors' own code, and against exact solutions."""

import numpy as np
import pytest

import numerics as nm
from tests.numerics.rules.by_hand import CASES

D = 100
AXES = np.sqrt(D) * np.eye(D)


def inputs(width=1, **teacher):
    return nm.Mixture.gaussian(nm.Teacher(AXES[:width], **teacher))


def solved(name, mixture, network, times, **constants):
    rule = nm.Rule(CASES[name].text, **CASES[name].constants | constants)
    return nm.integrate(mixture, network, rule, times, rtol=1e-9)


def from_zero(width, activation):
    return nm.Network(np.zeros((width, D)), np.ones(width), activation)


def methods(result):
    return {how for name, how in result.attrs.items() if name.startswith("method_I")}


def test_feedback_alignment():
    """Refinetti et al., "Align, then memorise"."""
    mixture = inputs(2, activation="erf")
    Q, R = [[0.5, 0.1], [0.1, 0.3]], [[0.1, 0.02], [-0.03, 0.05]]
    start = nm.Network.from_overlaps(mixture, Q, R, v=[0.3, -0.2], activation="erf")
    result = solved("alignment", mixture, start, [10, 50, 200])
    np.testing.assert_allclose(result.pmse, [0.02581987, 0.01494335, 0.00663496], atol=1e-8)
    assert methods(result) == {"closed form"}


@pytest.mark.slow
def test_dropout():
    result = solved("dropout", inputs(activation="erf", noise=0.2), from_zero(2, "erf"), [5])
    found = result.Q[0, 0, 0], result.Q[0, 0, 1], result.R[0, 0, 0]
    np.testing.assert_allclose(found, [0.2820492, 0.2113090, 0.4626625], atol=1e-7)
    assert methods(result) == {"closed form"}


@pytest.mark.slow
def test_an_extra_gradient_finds_what_sgd_cannot():
    """Arnaboldi et al., "Repetita iuvant"."""
    mixture = inputs(formula="x1^3 - 3*x1")
    start = nm.Network.from_overlaps(mixture, [[1]], [[0]])
    result = solved("extra gradient", mixture, start, [50], rho=0.1, eta=0.01)
    np.testing.assert_allclose([result.R.item(), result.Q.item()], [-0.056525, 0.673972], atol=1e-6)
    plain = solved("extra gradient", mixture, start, [50], rho=0, eta=0.01)
    assert abs(plain.R.item()) < 1e-6


def test_adagrad_norm():
    """Collins-Woodfin et al., "The high line"."""
    mixture = inputs(activation="linear", noise=1)
    result = solved("adagrad", mixture, from_zero(1, "linear"), [1, 10])
    np.testing.assert_allclose(result.pmse, [0.5977733, 0.0868936], atol=1e-7)
    np.testing.assert_allclose(result.s**-0.5, [0.6206005, 0.2577635], atol=1e-7)


def test_momentum():
    mixture = inputs(activation="linear", noise=0.2)
    result = solved("momentum", mixture, from_zero(1, "linear"), [2, 10])
    np.testing.assert_allclose(result.pmse, [0.0936176, 0.0108442], atol=1e-7)


def test_hebb():
    times = np.array([1e-3, 1, 1e3])
    result = solved("hebb", inputs(formula="sign(x1)"), from_zero(1, "linear"), times)
    R = 0.7 * np.sqrt(2 / np.pi) * times
    np.testing.assert_allclose(result.R[:, 0, 0], R, rtol=1e-8)
    np.testing.assert_allclose(result.Q[:, 0, 0], R**2 + 0.7**2 * times, rtol=1e-8)


@pytest.mark.parametrize(("Q", "overlap"), [(1, 0.3), (1e-8, -0.9), (1e8, 0.999999), (2, 0)])
def test_the_rates_of_the_perceptron_rule(Q, overlap):
    """By hand: it errs with the chance arccos(ρ)/π, and E[|ν|; wrong] = (1 − ρ)/√(2π)."""
    mixture = inputs(formula="sign(x1)")
    start = nm.Network.from_overlaps(mixture, [[Q]], [[overlap * Q**0.5]], activation="linear")
    found = nm.rates(mixture, start, nm.Rule(CASES["perceptron"].text))
    pull = (1 - overlap) / np.sqrt(2 * np.pi)
    for name, true in (("R", pull), ("Q", np.arccos(overlap) / np.pi - 2 * Q**0.5 * pull)):
        assert abs(found[name].item() - true) <= found.attrs[f"accuracy_{name}"] + 1e-15
        assert found[name].item() == pytest.approx(true, rel=1e-6)


@pytest.mark.parametrize(("test", "moves"), [("<", False), ("<=", True)])
def test_a_tie_falls_as_it_is_typed(test, moves):
    rule = nm.Rule(f"w += (y*lambda {test} 0)*y*x/sqrt(D)")
    start = inputs(formula="sign(x1)"), from_zero(1, "linear")
    assert (nm.rates(*start, rule).Q.item() == pytest.approx(1)) == moves
    assert (nm.simulate(*start, rule, [1]).Q.item() > 0) == moves
