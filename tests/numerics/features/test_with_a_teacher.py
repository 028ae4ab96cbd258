"""Random features on labels that depend on the input, against least squares and SGD on samples."""

import numpy as np
import pytest

import mixdyn as md
from mixdyn.cli import main

D = 8
F, W = md.random_projection(60, D, seed=3), np.random.default_rng(0).normal(size=(2, D))
COVARIANCES = [np.linspace(0.3, 2, D), np.ones(D)]


@pytest.mark.parametrize(
    "teachers",
    [
        [
            md.Teacher(W, [1, -2], "relu", 0.3, bias=[0.5, 0]),
            md.Teacher(W, formula="max(x1, x2) + 1"),
        ],
        md.Teacher(W[:1], formula="sign(x1 - 0.3)"),
    ],
    ids=["regression", "classes"],
)
def test_the_read_out_is_that_of_least_squares_on_samples(teachers):
    """With 60 features of 8 inputs, it learns much of what is not linear in the teacher."""
    mixture = md.Mixture(np.eye(D)[:2], teachers, COVARIANCES, [0.3, 0.7])
    result = md.random_features(mixture, F, kappa=1e-3, samples=200_000)
    X, y = mixture.sample(400_000, seed=1)
    z = np.maximum(X @ F.T / np.sqrt(D), 0)
    z -= z.mean(axis=0)
    theta = np.linalg.solve(z.T @ z / len(z) + 1e-3 * np.eye(60), z.T @ y / len(z))
    noise = 0.3 * mixture.teachers[0].noise ** 2
    assert result.pmse.item() == pytest.approx(
        (np.mean((z @ theta - y) ** 2) - noise) / 2, rel=0.01
    )
    assert result.pmse_sampled.item() == pytest.approx(result.pmse.item(), rel=0.015)
    assert ("error" in result) == mixture.has_classes
    if mixture.has_classes:
        assert result.error.item() == pytest.approx(np.mean(y * (z @ theta) < 0), abs=3e-3)


def test_the_curve_is_that_of_a_linear_unit_on_the_hidden_manifold():
    """Two routes that share only the features' covariance. For a linear teacher both are exact."""
    projection, teacher = md.random_projection(200, 100), md.Teacher.random(1, 100, "linear", 0.5)
    sgd, times = md.SGD(0.8, 0.01), np.array([1, 10, 100])
    curves = md.feature_curves(md.Mixture.gaussian(teacher), projection, sgd, times, "tanh", runs=8)
    manifold = md.Mixture.hidden_manifold(projection, teacher, "tanh")
    start = md.Network(np.zeros((1, 200)), [1], "linear")
    ode = md.integrate(manifold, start, sgd.changed(eta_v=0), times / 2)
    np.testing.assert_allclose(curves.pmse, ode.pmse, rtol=3e-4)
    np.testing.assert_allclose(curves.pmse_sgd.mean("run"), curves.pmse, rtol=0.15)


def test_the_command_takes_a_teacher(tmp_path, capsys):
    assert not main(["features", "--dim", "30", "--teacher-width", "2", "--out", str(tmp_path)])
    assert "pmse" in capsys.readouterr().out and (tmp_path / "figure.png").exists()


def test_a_product_of_fields_is_refused():
    with pytest.raises(md.InputError, match="hidden_manifold"):
        md.random_features(md.Mixture.gaussian(md.Teacher(W, formula="x1*x2")), F)


def test_what_is_drawn_with_one_seed_is_unrelated():
    rows = [
        md.random_projection(1, 2000),
        md.Teacher.random(1, 2000).w,
        md.Network.random(1, 2000).w,
    ]
    assert np.abs(np.corrcoef(np.vstack(rows)) - np.eye(3)).max() < 0.1


@pytest.mark.parametrize(
    ("shares", "heads", "cause"), [(["t", 1], False, "constant shares"), ([1, 1], True, "no heads")]
)
def test_the_low_snr_limit_refuses_what_it_would_ignore(shares, heads, cause):
    tasks = md.Mixture.of_tasks([md.Mixture.xor(D, 0.3)] * 2, shares, heads)
    with pytest.raises(md.InputError, match=cause):
        md.low_snr_limit(tasks, "relu", 2)
