"""Teachers that read latent variables."""

import numpy as np
import pytest

import mixdyn as md
from numerics.results.datasets import inputs
from tests.numerics.rules.by_hand import CASES


def published():
    rng = np.random.default_rng(0)
    F = rng.standard_normal((400, 100))
    F *= 10 / np.linalg.norm(F, axis=1, keepdims=True)
    B, w = rng.standard_normal((2, 100)), rng.standard_normal((2, 400))
    return md.Mixture.hidden_manifold(F, md.Teacher(B)), md.Network(w, [0.5, 0.5], "erf")


def test_the_hidden_manifold():
    """Goldt et al."""
    result = md.integrate(*published(), md.SGD(0.2), [1, 10, 100])
    np.testing.assert_allclose(result.pmse, [0.365428, 0.157719, 0.068602], atol=2e-6)


@pytest.mark.parametrize(
    ("activation", "centred"), [("sign(x)", False), ("relu", True), ("x + x^2", False)]
)
def test_the_overlaps_are_those_of_real_fields(activation, centred):
    """Second moments need no Gaussian equivalence, so this holds at any size."""
    rng, count = np.random.default_rng(1), 400_000
    F, B, w = rng.normal(size=(7, 5)), rng.normal(size=(1, 5)), rng.normal(size=(1, 7))
    teacher = md.Teacher(B, activation="linear", bias=[0.7])
    mixture = md.Mixture.hidden_manifold(F, teacher, activation, centred=centred)
    c = rng.normal(size=(count, 5))
    X = md.activation(activation)(c @ F.T / np.sqrt(5))
    errors = (
        (X - centred * X.mean(axis=0)) @ w[0] / np.sqrt(7) - c @ B[0] / np.sqrt(5) - 0.7
    ) ** 2 / 2
    found = md.evaluate(mixture, md.Network(w, [1], "linear"))
    assert found["T"].item() == pytest.approx(np.mean(B**2), rel=1e-12)
    assert found.pmse.item() == pytest.approx(errors.mean(), abs=5 * errors.std() / count**0.5)
    X, y = mixture.sample(count)
    again = np.mean((X @ w[0] / np.sqrt(7) - y) ** 2) / 2
    assert found.pmse.item() == pytest.approx(again, abs=5 * errors.std() / count**0.5)


@pytest.mark.filterwarnings("ignore:a few eigenvalues")
@pytest.mark.parametrize("features", [60, 300])
def test_power_law_random_features_have_their_exact_solution(features):
    """With more features than latent variables, their covariance is singular."""
    rng, scales = np.random.default_rng(0), np.arange(1.0, 151) ** -1
    F, b = rng.normal(size=(features, 150)) * scales * 10, rng.normal(size=150) * scales * 10
    mixture = md.Mixture.hidden_manifold(F, md.Teacher([b], activation="linear"), "linear")
    start, times = md.Network(np.zeros((1, features)), [1], "linear"), np.array([1, 1e2, 1e4])
    result = md.integrate(mixture, start, md.SGD(1, eta_v=0, gradient_flow=True), times, rtol=1e-8)
    rho, modes = np.linalg.eigh(F.T @ F / 150)
    true = np.exp(-2 * np.outer(times, rho)) @ (b @ modes) ** 2 / 150 / 2
    np.testing.assert_allclose(result.pmse, true, rtol=1e-5, atol=1e-10)


def manifold_tasks():
    mixture, network = published()
    other = md.Teacher(np.roll(mixture.teachers[0].w, 1, axis=1), [1, -1], noise=0.2, bias=[0.5, 0])
    tasks = md.Mixture.of_tasks([mixture, mixture.with_labels(other)], ["t < 4", 0.5], heads=True)
    return tasks, md.Network(network.w, [[0.5, 0.3], [0.5, -0.3]], "erf")


@pytest.mark.slow
@pytest.mark.parametrize("start", [published, manifold_tasks])
@pytest.mark.parametrize(
    "rule", [md.SGD(0.2), md.Rule(CASES["alignment"].text, eta=0.2, B=[1, -1])]
)
def test_the_ode_follows_sgd_on_real_inputs(start, rule):
    result = md.compare(*start(), rule, [1, 5, 20], runs=24)
    assert result.attrs["method"] == "literal"
    np.testing.assert_allclose(result.pmse_sgd.mean("run"), result.pmse, atol=0.006)
    np.testing.assert_allclose(result.R_sgd.mean("run"), result.R, atol=0.015)
    bound = result.attrs["accuracy_pmse_sampled"]
    np.testing.assert_allclose(result.pmse_sampled_sgd.mean("run"), result.pmse, atol=bound + 0.004)


@pytest.mark.slow
def test_real_inputs_show_where_the_equivalence_fails():
    """Squares of 8 latent variables span their quadratic forms, which no Gaussian input knows."""
    rng = np.random.default_rng(0)
    teacher = md.Teacher(np.ones((1, 8)), formula="x1^2 - 1")
    mixture = md.Mixture.hidden_manifold(rng.normal(size=(200, 8)), teacher, "x^2", centred=True)
    start = md.Network(np.zeros((1, 200)), [1], "linear")
    with pytest.warns(md.AccuracyWarning, match="8 latent variables are few"):
        result = md.compare(mixture, start, md.SGD(0.02, eta_v=0), [200])
    assert result.pmse.item() > 0.99 > 0.01 > result.pmse_sampled_sgd.item()


@pytest.mark.slow
def test_a_fixed_point_keeps_the_error_that_no_input_explains():
    mixture = published()[0]
    B = mixture.teachers[0].w[0] / 10
    linear = mixture.with_labels(md.Teacher([10 * B], activation="linear"))
    F = mixture.manifold.projection / 10
    cross, covariance = np.sqrt(2 / np.pi) * F @ B, 2 / np.pi * np.arcsin((F @ F.T).clip(-1, 1))
    np.fill_diagonal(covariance, 1)
    least = (B @ B - cross @ np.linalg.solve(covariance, cross)) / 2
    point = md.fixed_point(
        linear, md.Network(np.zeros((1, 400)), [1], "linear"), md.SGD(0.4, eta_v=0)
    )
    assert point.pmse.item() == pytest.approx(least / (1 - 0.4 / 2), rel=1e-6)


def test_a_manifold_from_keys_is_saved_whole(tmp_path):
    keys = {"latent": 40, "dim": 120, "teacher_width": 1, "folding": "tanh", "shares": [1, "t"]}
    md.save(md.run(**keys, width=1, activation="erf", time=1, points=1, runs=1), tmp_path / "a.nc")
    saved = md.load(tmp_path / "a.nc")
    again = md.compare(*inputs(saved), saved.time)
    for name in ("pmse_by_task", "T", "pmse_sampled_sgd"):
        np.testing.assert_allclose(again[name], saved[name], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: md.Mixture.hidden_manifold(m.manifold.projection.T, m.teachers[0]), "transpose"),
        (lambda m: m.with_labels([1]), "needs a teacher"),
        (
            lambda m: md.Mixture.of_tasks([m, md.Mixture.gaussian(md.Teacher.random(1, 400))]),
            "share",
        ),
        (lambda m: md.scan(m, 1, md.SGD(0, 0.1), "sigma", [1, 2]), "no sigma"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(md.InputError, match=cause):
        call(published()[0])
