import dataclasses

import numpy as np
import pytest
from scipy import stats
from scipy.special import erf

import numerics as nm

XOR, NET, RULE = nm.Mixture.xor(60, 0.5), nm.Network.random(2, 60), nm.SGD(0.1)
MEANS = np.eye(2, 3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nm.Mixture([1, 2], [1, -1], 1), "means"),
        (lambda: nm.Mixture([[1, 2], [1]], [1, -1], 1), "means"),
        (lambda: nm.Mixture(MEANS * np.nan, [1, -1], 1), "means"),
        (lambda: nm.Mixture(MEANS, [1], 1), "labels"),
        (lambda: nm.Mixture(MEANS, [1, 2], 1), "labels"),
        (lambda: nm.Mixture(MEANS, [1, -1], -1), "covariance must be positive"),
        (lambda: nm.Mixture(MEANS, [1, -1], [1, 1]), "covariance has shape"),
        (lambda: nm.Mixture(MEANS, [1, -1], 2 - np.eye(3)), "covariance must be positive"),
        (lambda: nm.Mixture(MEANS, [1, -1], np.tri(3)), "covariance must be symmetric"),
        (lambda: nm.Mixture(MEANS, [1, -1], 1, [1, 1]), "priors"),
        (lambda: nm.Mixture.xor(10, -1), "sigma"),
        (lambda: nm.Mixture.xor(10, [1, 1]), "sigma"),
        (lambda: nm.Mixture.xor(1, 1), "dim"),
        (lambda: nm.Mixture.xor(10**12, 1), "limit"),
        (lambda: nm.Mixture.random(10**6), "limit"),
        (lambda: nm.Mixture.three_clusters(10, 1, "hihg"), "did you mean 'high'"),
        (lambda: nm.Mixture.fit(np.eye(4), [0, 0, 1, 1], [2]), "positive"),
        (lambda: nm.Mixture.fit(np.eye(4), [0, 0, 1, 1], [0, 1]), "positive"),
        (lambda: nm.Mixture.fit(np.eye(4), [0, 1]), "classes"),
        (lambda: nm.Network(MEANS, [1]), "v has 1"),
        (lambda: nm.Network(MEANS, [1, np.inf]), "v must be finite"),
        (lambda: nm.Network(MEANS, [1, 1], bias=[0]), "bias"),
        (lambda: nm.Network(MEANS, [1, 1], "step(x)"), "jump"),
        (lambda: nm.Network(MEANS, [1, 1], "a*x"), "no value"),
        (lambda: nm.Network.random(10**6, 10), "limit"),
        (lambda: nm.SGD(-0.1), "eta"),
        (lambda: nm.SGD(0.1, np.nan), "kappa"),
        (lambda: nm.SGD(0.1, loss="hinged"), "did you mean 'hinge'"),
        (lambda: nm.evaluate(XOR, nm.Network.random(2, 61)), "dim"),
        (lambda: nm.evaluate(XOR, nm.Network.random(2, 60, outputs=2)), "v has shape"),
        (lambda: nm.rates(NET, XOR, RULE), "mixture"),
        (lambda: nm.rates(XOR, NET, nm.SGD(0.1, loss="cross_entropy")), "logistic"),
        (lambda: nm.simulate(XOR, NET, nm.SGD(0.1, loss="cross_entropy"), [1]), "logistic"),
        (lambda: nm.integrate(XOR, NET, RULE, [0, 2, 1]), "times must increase"),
        (lambda: nm.integrate(XOR, NET, RULE, []), "times"),
        (lambda: nm.simulate(XOR, NET, RULE, [-1, 1]), "times"),
        (lambda: nm.simulate(XOR, NET, RULE, [1], runs=0), "runs"),
        (lambda: nm.simulate(XOR, [NET, NET], RULE, [1], runs=3), "runs"),
        (lambda: nm.simulate(XOR, NET, RULE, [1e13]), "limit"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises(nm.InputError, match=cause):
        make()


def test_inputs_are_immutable():
    w = np.ones((1, 2))
    network = nm.Network(w, [1])
    w[0, 0] = 5
    assert network.w[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        XOR.means[0, 0] = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        network.v = [2]


def test_fit_recovers_a_mixture():
    truth = nm.Mixture([[1, 0], [0, 2], [-1, 1]], [0, 1, 2], [[1, 0.5], [0.5, 2]], [0.5, 0.3, 0.2])
    X, classes = truth.sample(200_000)
    fitted = nm.Mixture.fit(X, classes, positive=[0, 2])
    assert fitted.labels.tolist() == [1, -1, 1]
    for name in ("means", "covariance", "priors"):
        np.testing.assert_allclose(getattr(fitted, name), getattr(truth, name), atol=0.02)
    assert nm.Mixture.fit(X, classes, pooled=False).covariance.shape == (3, 2, 2)


@pytest.mark.parametrize(
    ("activation", "outputs"), [("relu", None), ("relu", 3), ("sin", None), ("mish", 3)]
)
def test_evaluate_agrees_with_a_test_set(activation, outputs):
    rng, n = np.random.default_rng(0), 1_000_000
    roots = rng.normal(0, 0.5, (3, 5, 5))
    mixture = nm.Mixture(
        rng.normal(size=(3, 5)),
        [0, 1, 2] if outputs else [1, -1, 1],
        roots @ roots.mT,
        [0.2, 0.5, 0.3],
    )
    network = nm.Network(
        rng.normal(size=(3, 5)),
        rng.normal(size=(3, 3) if outputs else 3),
        activation,
        [0.2, 0, -0.4],
    )
    X, labels = mixture.sample(n)
    g = {
        "relu": lambda u: np.maximum(u, 0),
        "sin": np.sin,
        "mish": lambda u: u * np.tanh(np.logaddexp(0, u)),
    }[activation]
    phi = g(X @ network.w.T / np.sqrt(5) + network.bias) @ network.v
    if outputs:
        squares = np.sum((phi - np.eye(3)[labels]) ** 2, axis=1)
        guess = np.argmax(phi + 1e-12 * rng.random(phi.shape), axis=1)
        loss = np.log(np.exp(phi).sum(axis=1)) - phi[np.arange(n), labels]
    else:
        squares = (phi - labels) ** 2
        guess = np.sign(phi + 1e-12 * rng.normal(size=n))
        loss = np.logaddexp(0, -labels * phi)
    found = nm.evaluate(mixture, network, "cross_entropy" if outputs else "logistic")
    for name, sample in {"pmse": squares / 2, "error": guess != labels, "loss": loss}.items():
        assert found[name].item() == pytest.approx(
            sample.mean(), abs=4 * sample.std() / np.sqrt(n)
        ), name


@pytest.mark.parametrize("variance", [0.025, 0.05, 0.1, 1])
def test_the_aligned_network_is_the_oracle_of_xor(variance):
    exact = (1 - erf(0.5 / np.sqrt(variance)) ** 2) / 2
    mixture = nm.Mixture.xor(60, np.sqrt(variance))
    network = nm.Network(8 * mixture.means, mixture.labels)
    assert nm.oracle_error(mixture) == pytest.approx(exact, abs=1e-15)
    unnamed = nm.Mixture(mixture.means, mixture.labels, variance)  # so it is integrated
    assert nm.oracle_error(unnamed) == pytest.approx(exact, abs=1e-5)
    assert nm.evaluate(mixture, network).error.item() == pytest.approx(
        exact, abs=min(3e-5, 1e-2 * exact)
    )
    assert nm.integrate(mixture, network, RULE, [0]).error.item() == pytest.approx(
        exact, abs=min(1e-3, 0.05 * exact)
    )


def test_a_silent_network_guesses():
    assert nm.evaluate(XOR, nm.Network(NET.w, [0, 0])).error == 0.5


@pytest.mark.parametrize("rotated", [False, True])
def test_an_oracle_that_can_only_use_the_variances(rotated):
    """With equal means and the variances 1 and 2 in five directions, it thresholds a radius."""
    threshold = 10 * np.log(2)
    exact = (stats.chi2.sf(threshold, 5) + stats.chi2.cdf(threshold / 2, 5)) / 2
    if rotated:
        R = stats.ortho_group.rvs(6, random_state=0)
        mixture = nm.Mixture(np.zeros((2, 6)), [1, -1], [R * ([s] * 5 + [3]) @ R.T for s in (1, 2)])
    else:
        mixture = nm.Mixture(np.zeros((2, 5)), [1, -1], [[[1]], [[2]]])
    assert nm.oracle_error(mixture) == pytest.approx(exact, abs=2e-3 if rotated else 1e-6)


@pytest.mark.parametrize(
    ("mixture", "eta", "words"),
    [
        (nm.Mixture.xor(10, 0.5), 0.1, "D = 10 is small"),
        (nm.Mixture(XOR.means, XOR.labels, [30] + [0.1] * 59), 0.1, "eigenvalues dominate"),
        (nm.Mixture.three_clusters(60, 0.5, "high"), 0.01, "a centre lies"),
    ],
)
def test_strain_is_announced(mixture, eta, words):
    with pytest.warns(nm.AccuracyWarning, match=words):
        nm.integrate(mixture, nm.Network.random(2, mixture.dim), nm.SGD(eta), [0])
