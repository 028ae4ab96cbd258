"""Exported modules against the library, whose own tests hold it to quadrature and to SGD."""

import functools
import subprocess
import sys
import types

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import numerics as nm
import theory
from theory.gaussian.moments import FIELD, INTEGRALS

pytestmark = pytest.mark.filterwarnings("ignore:D = .* is small")

RNG = np.random.default_rng(0)
ROOT, MEAN = RNG.normal(0, 0.6, (4, 4)), RNG.normal(0, 0.5, 4)
COV = ROOT @ ROOT.T
MISH = "x*tanh(softplus(β*x)), β=1"
both_targets = pytest.mark.parametrize(
    "target", ["numpy", pytest.param("jax", marks=pytest.mark.slow)]
)


@functools.cache
def module(formula, target="numpy", **model):
    found = types.ModuleType("emitted")
    exec(nm.emit(formula, target, **model), vars(found))
    return found


def expected(g, name, mean, cov):
    """Stein's lemma removes a bare field."""
    orders = INTEGRALS[name]
    kept = [i for i, order in enumerate(orders) if order != FIELD]

    def moment(raised=None):
        return nm.moment(
            g, [orders[i] + (i == raised) for i in kept], mean[kept], cov[kept][:, kept]
        )

    if FIELD not in orders:
        return moment()
    return mean[1] * moment() + sum(cov[1, i] * moment(i) for i in kept)


@both_targets
@pytest.mark.parametrize(
    ("formula", "parameters"),
    [
        ("relu", {}),
        ("max(x, lambda*x), lambda=0.1", {"lambda": 0.3}),
        ("erf", {}),
        (MISH, {"β": 2}),
    ],
)
def test_every_integral_agrees(formula, parameters, target):
    own, g = module(formula, target), theory.activation(formula, **parameters)
    for name, orders in INTEGRALS.items():
        if target == "jax" and len(orders) > 2 and "lambda" in formula:
            continue  # they take long to compile, and are ReLU's several times over
        mean, cov = MEAN[: len(orders)], COV[: len(orders), : len(orders)]
        tolerance = (
            1e-4 if (formula, name) == (MISH, "I3") else 1e-9
        )  # by Sobol, unlike the referee
        found = getattr(own, name)(mean, cov, **parameters)
        assert found == pytest.approx(expected(g, name, mean, cov), abs=tolerance), name
    x = np.array([-800, -1.0, 0, 0.5, 800])
    np.testing.assert_allclose(own.g(x, **parameters), g(x), rtol=1e-13)
    np.testing.assert_allclose(own.dg(x, **parameters), g.derivative(1, x), rtol=1e-13)


@both_targets
@pytest.mark.parametrize("formula", ["relu", "gelu", "elu", "hardtanh", "sin", "softsign"])
@pytest.mark.slow
def test_pairs_at_extremes_and_in_one_call(formula, target):
    laws = [
        ([a * s, b * s * t], [[s * s, rho * s * s * t], [rho * s * s * t, (s * t) ** 2]])
        for a, b in ((0, 0), (0, 0.7), (-0.4, -0.4), (3, -6))
        for s, t in ((1e-4, 1), (1, 1), (3, 0.3), (30, 2))
        for rho in (-1, -0.999999, 0, 0.6, 1)
    ]
    mean, cov = map(np.array, zip(*laws, strict=True))
    for name in ("I2", "I22", "I42"):
        found = getattr(module(formula, target), name)(
            mean.reshape(4, -1, 2), cov.reshape(4, -1, 2, 2)
        )
        true = np.array([nm.moment(formula, INTEGRALS[name], *law) for law in laws])
        # The two routes round the floor on the variances differently.
        tolerance = np.where(abs(np.linalg.det(cov)) < 1e-9 * cov[:, 0, 1] ** 2, 5e-8, 1e-9)
        gaps = abs(np.ravel(found) - true) / (1 + abs(true) + (name == "I2") * cov[:, 0, 0])
        assert (gaps <= tolerance).all(), (name, laws[np.argmax(gaps / tolerance)], gaps.max())


@pytest.mark.slow
def test_four_fields_that_are_nearly_parallel_or_tilted():
    flat = np.array([[1, 0.1], [1, 0.11], [-0.5, 1], [0.3, 0.3]])
    for formula, cov in (("relu", flat @ flat.T), ("elu", COV / 4), ("elu", 9 * COV)):
        true = nm.moment(formula, INTEGRALS["I4"], MEAN, cov)
        assert module(formula).I4(MEAN, cov) == pytest.approx(true, abs=1e-8)


@both_targets
def test_the_kernel(target):
    X = np.vstack([RNG.normal(size=(3, 5)), np.zeros(5)])
    found = module("relu", target).kernel(np.stack([X, -X]), X)
    np.testing.assert_allclose(found, [nm.kernel("relu", s * X, X) for s in (1, -1)], atol=1e-9)


def problem(activation, teacher=None, covariance=(0.3, 1.0, 0.6, 0.8, 0.5, 0.9)):
    rng = np.random.default_rng(1)
    means, w = rng.normal(size=(2, 6)), rng.normal(size=(2, 6))
    labels = [1, -1]
    if teacher:
        units = {"formula": teacher} if "x1" in teacher else {"v": [1, -0.6], "activation": teacher}
        labels = nm.Teacher(w, noise=0.3, **units)
    return (means, labels, covariance, [0.4, 0.6]), nm.Network.random(3, 6, activation)


@pytest.mark.parametrize(
    ("target", "activation", "model", "rule", "tolerance"),
    [
        ("numpy", "relu", {}, {}, 1e-9),
        ("numpy", "relu", {}, {"eta_v": 0.1, "batch": 3, "spherical": True}, 1e-9),
        ("numpy", "erf", {"teacher": "erf"}, {}, 1e-9),
        ("numpy", "relu", {"teacher": "erf"}, {"spherical": True}, 1e-9),
        ("numpy", "erf", {"loss": "(phi - 2*y)^2"}, {}, 1e-9),
        ("numpy", "tanh", {"teacher": "sign(x)"}, {}, 3e-3),
        ("numpy", "elu", {}, {}, 3e-3),
        ("numpy", "relu", {"loss": "logistic"}, {}, 3e-3),
        ("numpy", "erf", {"loss": "huber", "teacher": "sign(x1*x2)"}, {}, 3e-3),
        ("jax", "relu", {}, {}, 1e-9),
        ("jax", "erf", {"teacher": "erf"}, {"spherical": True}, 1e-9),
        ("jax", "tanh", {"loss": "hinge"}, {}, 3e-3),
    ],
)
@pytest.mark.slow
def test_the_rates_agree(target, activation, model, rule, tolerance):
    arguments, network = problem(activation, model.get("teacher"))
    ode, mixture = module(activation, target, **model).ODE(*arguments), nm.Mixture(*arguments)
    start = ode.start(network.w, network.v)
    true = nm.rates(mixture, network, nm.SGD(0.5, 0.1, model.get("loss", "squared"), **rule))
    found = ode.order_parameters(ode.rhs(0, start, 0.5, 0.1, **rule))
    for name, rate in zip("MQvR", found, strict=False):
        np.testing.assert_allclose(rate, true[name], atol=tolerance, rtol=tolerance, err_msg=name)
    assert ode.pmse(start) == pytest.approx(
        nm.evaluate(mixture, network).pmse.item(), rel=tolerance
    )


@pytest.mark.parametrize("covariance", [0.5, 0.3 * np.eye(6) + 0.1], ids=["variance", "matrix"])
def test_a_trajectory_agrees(covariance):
    arguments, network = problem("relu", covariance=covariance)
    ode = module("relu").ODE(*arguments)
    start = ode.start(network.w, network.v)
    end = solve_ivp(ode.rhs, (0, 0.5), start, args=(0.5, 0.1), rtol=1e-8, atol=1e-10).y[:, -1]
    true = nm.integrate(nm.Mixture(*arguments), network, nm.SGD(0.5, 0.1), [0.5], rtol=1e-9)
    for name, value in zip("MQv", ode.order_parameters(end), strict=True):
        np.testing.assert_allclose(value, true[name][0], atol=1e-7)


@pytest.mark.parametrize("formula", ["relu", r"\frac{x}{1 + e^{-x}}"])
def test_the_module_needs_nothing_of_ours(formula, tmp_path):
    (tmp_path / "emitted.py").write_text(nm.emit(formula), encoding="utf-8")
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys('sympy mpmath numba jax theory numerics'.split()))\n"
        "from emitted import *\n"
        "ode = ODE([[1, 0]], [1], 0.5)\n"
        "print(I31([0], [[1]]), len(ode.rhs(0, ode.start([[1, 2]], [1]), 0.1)))"
    )
    run = [sys.executable, "-W", "error::RuntimeWarning", "-c", script]
    slope, size = map(float, subprocess.check_output(run, cwd=tmp_path).split())
    assert (slope, size) == (pytest.approx(0.5), 3)


def test_the_module_of_relu_is_short_and_holds_no_quadrature():
    text = nm.emit("relu")
    assert len(text.splitlines()) < 900 and max(map(len, text.splitlines())) <= 100
    assert "Quadrature" not in text and text.index("def I2(") < text.index("class ODE")


def test_the_module_refuses_what_its_formulas_do_not_cover():
    own = module("max(x, a*x), a=0.1")
    assert own.I31(0, 1) == own.I31([0], [[1]]) == pytest.approx(0.55)
    for call, cause in (
        (lambda: own.I31([0], [[1]], a=2), "hold only where"),
        (lambda: own.I31([0], [[1]], b=2), "unknown parameter"),
        (lambda: own.I22([0, 0], [[1, 2], [2, 1]]), "semi-definite"),
        (lambda: own.I22([0, 0], [[1, 0.5], [0.2, 1]]), "symmetric"),
        (lambda: own.I31([0], [[-1]]), "semi-definite"),
        (lambda: own.I22([0, 0, 0], np.eye(3)), "expected 2"),
        (lambda: own.ODE([[0]], nm.Teacher([[1]]), 1), "is for labels"),
        (lambda: nm.emit("relu", "torch"), "target"),
    ):
        with pytest.raises((ValueError, TypeError), match=cause):
            call()


@pytest.mark.slow
def test_under_a_transformation_what_is_refused_gives_nan():
    for_jax = module("max(x, a*x), a=0.1", "jax")
    with pytest.raises(ValueError, match="hold only where"):
        for_jax.I31([0], [[1]], a=2)
    traced = for_jax.jax.jit(lambda a: for_jax.I31([0], [[1]], a=a))
    assert np.isnan([traced(2.0), for_jax.I22([0, 0], [[1, 2], [2, 1]])]).all()


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        *(("relu", name) for name in ("I1", "I2", "J2", "I43")),
        *((formula, "I22") for formula in ("gelu", "elu", "softsign", "relu(x)*tanh(x)")),
    ],
)
@pytest.mark.slow
def test_gradients_match_differences_also_at_zero_means_and_correlation(formula, name):
    import jax

    integral, n = getattr(module(formula, "jax"), name), len(INTEGRALS[name])

    def function(point):
        root = point[n:].reshape(n, n)
        return integral(point[:n], root @ root.T)

    points = np.array([[*[0] * n, *np.eye(n).flat], [*MEAN[:n], *(3 * ROOT[:n, :n]).flat]])
    gradients = jax.jit(jax.vmap(jax.grad(function)))(points)
    for point, gradient in zip(points, gradients, strict=True):
        np.testing.assert_allclose(gradient, differences(function, point), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "formula", ["softplus(-x)", "expm1(x)", "silu", "where(x > 1, sqrt(x), x)"]
)
@pytest.mark.slow
def test_the_automatic_slope_of_g_is_dg(formula):
    import jax

    own, x = module(formula, "jax"), np.array([-2.0, 0.0, 3.0])
    np.testing.assert_allclose(jax.vmap(jax.grad(own.g))(x), own.dg(x), rtol=1e-12)


@pytest.mark.slow
def test_a_gradient_by_a_parameter_and_through_sampled_jumps():
    import jax

    arguments, network = problem("relu", covariance=0.5)
    own = module("max(x, a*x), a=0.2", "jax", loss="logistic")

    def total(point):
        ode = own.ODE(*arguments, a=point[0])
        return ode.rhs(0, ode.start(point[1] * network.w, network.v), 0.5).sum()

    def true(point):
        scaled = nm.Network(point[1] * network.w, network.v, f"max(x, a*x), a={point[0]}")
        rates = nm.rates(nm.Mixture(*arguments), scaled, nm.SGD(0.5, 0, "logistic"), tolerance=1e-5)
        return (rates.M.sum() + rates.Q.sum() / 0.5 + rates.v.sum()).item()

    point = np.array([0.2, 1.0])
    np.testing.assert_allclose(jax.grad(total)(point), differences(true, point, 0.03), atol=0.01)
