"""Teachers, against published values and against averages over the inputs themselves."""

import re

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import erf, ndtri
from scipy.stats import qmc

import numerics as nm
from benchmarks.bench_teacher import by_hand
from numerics.results.datasets import inputs

pytestmark = pytest.mark.filterwarnings(
    "ignore:D = .* is small", "ignore:a few eigenvalues dominate"
)


def committee(width, activation, Q=None, R=None, noise=0.0):
    """By default the student is the teacher."""
    mixture = nm.Mixture.gaussian(nm.Teacher.random(width, 50, activation, noise))
    Q, R = (np.eye(width) if given is None else given for given in (Q, R))
    return mixture, nm.Network.from_overlaps(mixture, Q, R, activation=activation)


@pytest.mark.parametrize(("width", "teacher_width", "scale"), [(1, 1, 1), (2, 3, 0.01), (5, 2, 5)])
def test_the_rates_of_erf_are_saad_and_sollas(width, teacher_width, scale):
    rng = np.random.default_rng(0)
    teacher = nm.Teacher(rng.normal(size=(teacher_width, 12)), noise=0.3)
    network = nm.Network(rng.normal(0, scale, (width, 12)), np.ones(width), "erf")
    start = nm.evaluate(mixture := nm.Mixture.gaussian(teacher), network)
    found = nm.rates(mixture, network, nm.SGD(0.7))
    dQ, dR = by_hand(*(start[name].values.copy() for name in "QRT"), 0.7, 0.3)
    np.testing.assert_allclose(found.Q, dQ, rtol=0, atol=1e-12)
    np.testing.assert_allclose(found.R, dR, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("width", "activation", "largest", "error"),
    [
        (1, "erf", np.pi * np.sqrt(5 / 3), 1e-6),
        (2, "erf", 2.306828, 1e-6),
        (1, "relu", 2, 1e-3),
        (2, "relu", 3 - np.sqrt(3), 1e-3),
    ],
)
def test_the_largest_stable_rate(width, activation, largest, error):
    def growth(eta):
        point = nm.fixed_point(*committee(width, activation), nm.SGD(eta, eta_v=0), method="newton")
        return point.eigenvalues.values[0]

    found = brentq(growth, 0.9 * largest, 1.1 * largest, xtol=error / 10)
    assert found == pytest.approx(largest, abs=error)


@pytest.mark.parametrize(
    ("width", "activation", "ratio"),
    [(1, "erf", 0.052405), (2, "erf", 0.117126), (1, "relu", 1 / 12), (2, "relu", 0.201923)],
)
def test_the_pmse_that_label_noise_leaves(width, activation, ratio):
    """With ReLU the next term is of relative order σ_y, so two sizes extrapolate it away."""
    sizes, sgd = np.array([2e-3, 1e-3]), nm.SGD(0.5, eta_v=0)
    ends = [nm.fixed_point(*committee(width, activation, noise=s), sgd).pmse for s in sizes]
    coarse, fine = np.array(ends) / sizes**2
    assert 2 * fine - coarse == pytest.approx(ratio, abs=2e-6)


@pytest.mark.parametrize("K", [2, 3])
def test_the_symmetric_plateau(K):
    start = committee(K, "erf", np.full((K, K), 0.3), np.full((K, K), 0.25))
    found = nm.fixed_point(*start, nm.SGD(0, eta_v=0), method="newton")
    np.testing.assert_allclose(found.Q, 1 / (2 * K - 1), atol=1e-9)
    np.testing.assert_allclose(found.R, (K * (2 * K - 1)) ** -0.5, atol=1e-9)
    assert found.pmse == pytest.approx(K / 6 - K**2 / np.pi * np.arcsin(1 / (2 * K)), abs=1e-10)
    assert not found.stable
    assert "error" not in found


def test_the_plateau_at_a_finite_rate_and_its_continuation():
    start = committee(2, "erf", np.full((2, 2), 0.34), np.full((2, 2), 0.41))
    found = nm.fixed_point(*start, nm.SGD(0.5, eta_v=0), method="newton")
    for name, value in {"Q": 0.339579, "R": 0.410158, "pmse": 0.014677}.items():
        np.testing.assert_allclose(found[name], value, atol=5e-7)
    assert not found.stable
    branch = nm.continuation(found, "eta", [0, 0.5]).isel(branch=0)
    np.testing.assert_allclose(branch.Q[:, 0, 1], [1 / 3, 0.339579], atol=5e-7)


@pytest.mark.parametrize(("eta", "R", "noise"), [(0.05, 0.3, 0), (0.2, 0.9, 0.7)])
def test_phase_retrieval_on_the_sphere(eta, R, noise):
    start = committee(1, "x^2", R=[[R]], noise=noise)
    found = nm.rates(*start, nm.SGD(eta, eta_v=0, spherical=True))
    published = R * (4 * (1 - 6 * eta) * (1 - R**2) - 2 * eta * noise**2)
    assert found.R.item() / eta == pytest.approx(published, abs=1e-12)
    assert abs(found.Q.item()) < 1e-13


def test_a_fixed_point_on_the_sphere():
    found = nm.fixed_point(
        *committee(1, "x^2", R=[[0.3]], noise=0.5), nm.SGD(0.1, eta_v=0, spherical=True)
    )
    assert (found.Q.item(), found.R.item() ** 2) == pytest.approx((1, 1 - 0.05 / 1.6), abs=1e-10)
    assert found.eigenvalues.values == pytest.approx([-3.2 * found.R.item() ** 2], abs=1e-6)


UNITS = {
    "relu": (lambda u: np.maximum(u, 0), lambda u: u > 0),
    "erf": (lambda u: erf(u / 2**0.5), lambda u: np.exp(-u * u / 2) * (2 / np.pi) ** 0.5),
    "tanh": (np.tanh, lambda u: np.cosh(u) ** -2.0),
}
SLOPES = {
    "squared": lambda phi, y: phi - y,
    "log(cosh(phi - y))": lambda phi, y: np.tanh(phi - y),
    "max(0, k - y*phi), k=0.5": lambda phi, y: -y * (y * phi < 0.5),
    "-y*phi": lambda phi, y: -y,
}
FORMULAS = {
    "x1*x2 + 1": lambda a, b: a * b + 1,
    "hermite(3, x1)/3 - x2": lambda a, b: (a**3 - 3 * a) / 3 - b,
    "max(x1, x2)": np.maximum,
    "sign(x1 - 2*x2 + 0.3)": lambda a, b: np.sign(a - 2 * b + 0.3),
    "sign(x1*x2)": lambda a, b: np.sign(a * b),
    "sign(x1) + 2*tanh(x2)": lambda a, b: np.sign(a) + 2 * np.tanh(b),
    "sign(x1^2 + x2^2 - 1)": lambda a, b: np.sign(a * a + b * b - 1),
    "sin(x1*x2)": lambda a, b: np.sin(a * b),
}
CASES = [
    ("x1*x2 + 1", "relu", "squared", 0.3, "closed form$"),
    ("hermite(3, x1)/3 - x2", "erf", "-y*phi", 0.3, "closed form$"),
    ("max(x1, x2)", "relu", "squared", 0, "closed form$"),
    ("sign(x1 - 2*x2 + 0.3)", "erf", "squared", 0, "closed form$"),
    ("sign(x1*x2)", "relu", "squared", 0, "closed form and"),
    ("sign(x1) + 2*tanh(x2)", "tanh", "squared", 0.3, "quadrature"),
    ("sign(x1*x2)", "erf", "max(0, k - y*phi), k=0.5", 0, "a lattice"),
    ("sign(x1^2 + x2^2 - 1)", "relu", "squared", 0, "a lattice"),
    ("sin(x1*x2)", "tanh", "log(cosh(phi - y))", 0.3, "a lattice"),
]


@pytest.mark.parametrize(("formula", "activation", "loss", "noise", "method"), CASES)
@pytest.mark.slow
def test_a_formula_against_the_mean_step(formula, activation, loss, noise, method):
    """With a full covariance, centres off the origin, biases, and a teacher for each cluster."""
    rng, D, (g, slope) = np.random.default_rng(1), 4, UNITS[activation]
    root = np.eye(D) + rng.normal(0, 0.3, (D, D))
    centres = rng.normal(0, 0.4, (2, D))
    P = [0.3, 0.7]
    W, w, v, b = rng.normal(0, 0.5, (4, D)), rng.normal(0, 0.5, (3, D)), *rng.normal(0, 0.7, (2, 3))
    teachers = [nm.Teacher(2 * rows, formula=formula, noise=noise) for rows in np.split(W, 2)]
    mixture = nm.Mixture(centres, teachers, Omega := root @ root.T, P)
    z, sums = ndtri(qmc.Sobol(D + 1, rng=0).random(2**19) + 2.0**-31), []
    for centre, teacher in zip(centres, np.split(W, 2), strict=True):
        x = centre + z[:, :D] @ root.T
        fields, clean = x @ w.T + b, FORMULAS[formula](*teacher @ x.T)
        phi = g(fields) @ v
        pull = SLOPES[loss](phi, clean + noise * z[:, D])
        h = pull[:, None] * v * slope(fields)
        scores = np.sum((phi - clean) ** 2) / 2, np.heaviside(-phi * clean, 0.5).sum()
        sums.append((h.T @ x, h.T @ h, pull @ g(fields), *scores))
    hx, hh, by_v, pmse, error = (
        np.tensordot(P, part, 1) / len(z) for part in zip(*sums, strict=True)
    )
    half = -hx @ Omega @ w.T
    expected = {"M": -centres @ hx.T, "R": -hx @ Omega @ W.T, "v": -by_v}
    expected["Q"] = half + half.T + hh * np.sum(Omega**2) / D

    network = nm.Network(2 * w, v, activation, b)
    found, measured = nm.rates(mixture, network, nm.SGD(1, 0, loss)), nm.evaluate(mixture, network)
    for name, value in expected.items():
        np.testing.assert_allclose(
            found[name], value, atol=3e-4 + 1e-3 * abs(value).max(), err_msg=name
        )
    assert re.match(method, found.method_Q)
    assert measured.pmse == pytest.approx(pmse, rel=2e-3)
    assert ("error" in measured) == (formula.startswith("sign") and not noise)
    assert measured.get("error", error) == pytest.approx(error, abs=5e-4)


@pytest.mark.parametrize("formula", ["sign(x1 - 0.2)", "abs(x1) + sin(2*x1)"])
def test_moments_and_the_integral_over_all_fields_agree(formula):
    """A Huber loss with a distant threshold is the squared loss, but takes the other route."""
    mixture = nm.Mixture.xor(3, 0.8).with_labels(nm.Teacher.random(1, 3, formula=formula))
    network = nm.Network.random(1, 3, "relu", seed=3)
    first, second = (
        nm.rates(mixture, network, nm.SGD(1, 0, s)) for s in ("squared", "huber, delta=99")
    )
    assert "plane" in second.method_Q
    assert max(abs(first[name] - second[name]).max() for name in "MQRv") < 1e-10


def test_the_error_of_a_perceptron_is_its_angle():
    mixture = nm.Mixture.gaussian(nm.Teacher.random(1, 9, formula="sign(x)"), np.arange(1.0, 10))
    T = nm.evaluate(mixture, nm.Network.random(1, 9)).T.item()
    for angle in (1e-6, 1.0, 3.0):
        R = [[np.sqrt(2 * T) * np.cos(angle)]]
        found = nm.evaluate(mixture, nm.Network.from_overlaps(mixture, [[2]], R, activation="tanh"))
        assert found.error.item() == pytest.approx(angle / np.pi, abs=1e-9)


def test_a_start_has_its_overlaps():
    mixture = nm.Mixture.random(30, 2).with_labels(nm.Teacher.random(3, 30))
    given = {
        "Q": [[3, 0.5], [0.5, 2]],
        "R": [[0.1, 0.2, 0], [0, 0, -0.3]],
        "M": [[0.1, 0], [0, 0.2]],
    }
    found = nm.evaluate(mixture, nm.Network.from_overlaps(mixture, **given))
    for name, value in given.items():
        np.testing.assert_allclose(found[name], value, atol=1e-10)
    with pytest.raises(nm.InputError, match="no weights have these overlaps"):
        nm.Network.from_overlaps(mixture, [[0.1]], [[1, 0, 0]])


@pytest.mark.slow
def test_a_saved_result_runs_again(tmp_path):
    teachers = [
        nm.Teacher.random(2, 20, "leaky_relu, slope=0.2", 0.1),
        nm.Teacher.random(1, 20, formula="x^2", seed=1),
    ]
    mixture = nm.Mixture.xor(20, [0.5, 0.6, 0.7, 0.8]).with_labels(teachers * 2)
    sgd = nm.SGD("0.3/(1 + t)", loss="(phi - y)^2/c, c=4", batch=3, spherical=True)
    first = nm.compare(mixture, nm.Network.random(2, 20), sgd, [0, 1], 2)
    nm.save(first, tmp_path / "result.nc")
    loaded = nm.load(tmp_path / "result.nc")
    assert nm.compare(*inputs(loaded), loaded.time, 2).identical(first)
    assert first.R_sgd.dims == ("run", "time", "cluster", "unit", "teacher_unit")
    assert first.T.shape == (4, 3, 3)
    assert "$R_{km}$" in [axes.get_ylabel() for axes in nm.plot(loaded).axes]


def test_a_teacher_labels_real_samples():
    X, classes = nm.Mixture(np.eye(2, 60), [0, 1], np.linspace(0.2, 1.5, 60)).sample(30_000)
    mixture = nm.Mixture.fit(X, classes).with_labels(nm.Teacher.random(1, 60, formula="sign(x1)"))
    found = nm.compare(
        mixture, nm.Network.random(2, 60, "erf"), nm.SGD(0.5), [10], 12, data=(X, classes)
    )
    for name in ("pmse", "error"):
        np.testing.assert_allclose(found[f"{name}_data"].mean("run"), found[name], rtol=0.08)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda w: nm.Teacher(w, formula="x1*x3"),
            "holds x3, but w gives only the fields x1 to x2",
        ),
        (lambda w: nm.Teacher(w, formula="3"), "does not depend on x1"),
        (lambda w: nm.Teacher(w, formula="log(x1*x2)"), "not real"),
        (lambda w: nm.Teacher(w, formula="sqrt(x1)"), "real"),
        (lambda w: nm.Teacher(w, formula="x1 +"), "cannot read"),
        (lambda w: nm.Teacher(w, [1, 1], formula="x1"), "not both"),
        (lambda w: nm.Teacher(w, [1]), "v has 1 units"),
        (lambda w: nm.Teacher(w, noise=-1), "noise"),
        (lambda w: nm.Mixture.xor(4, 1).with_labels(nm.Teacher(w)), "dim 3"),
        (lambda w: nm.Mixture(w, [nm.Teacher(w), 1], 1), "one for each of 2"),
        (lambda w: nm.oracle_error(nm.Mixture.gaussian(nm.Teacher(w))), "labels ±1"),
        (lambda w: nm.equivalent_mixture(nm.Mixture.gaussian(nm.Teacher(w)), w), "hidden_manifold"),
    ],
)
def test_what_is_not_a_teacher_is_refused(make, cause):
    with pytest.raises(nm.InputError, match=cause):
        make(np.eye(2, 3))


def test_overlaps_are_met_beside_a_teacher_from_the_same_random_stream():
    mixture = nm.Mixture.gaussian(nm.Teacher(np.random.default_rng(0).standard_normal((2, 200))))
    found = nm.evaluate(mixture, nm.Network.from_overlaps(mixture, np.eye(2)))
    np.testing.assert_allclose(found.Q.squeeze(), np.eye(2), atol=1e-12)
