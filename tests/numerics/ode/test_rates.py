"""`rates` against the mean SGD step, integrated over the inputs without Stein's lemma."""

import functools
import itertools

import numpy as np
import pytest
from scipy.special import erf, expit, softmax

import numerics as nm

FUNCTIONS = {
    "relu": (lambda u: np.maximum(u, 0), lambda u: np.heaviside(u, 0.5)),
    "erf": (lambda u: erf(u / np.sqrt(2)), lambda u: np.sqrt(2 / np.pi) * np.exp(-u * u / 2)),
    "tanh": (np.tanh, lambda u: 1 - np.tanh(u) ** 2),
    "max(tanh(x), 0)": (lambda u: np.tanh(np.maximum(u, 0)), lambda u: (u > 0) / np.cosh(u) ** 2),
}


def panels(ends, nodes):
    x, weights = np.polynomial.legendre.leggauss(nodes)
    half = np.diff(ends)[..., None] / 2
    points = ends[..., :-1, None] + half * (1 + x)
    return points.reshape(*ends.shape[:-1], -1), (half * weights).reshape(*ends.shape[:-1], -1)


def mean_step(mixture, network, sgd, averages):
    """The rates from E h xᵀ, E h hᵀ, E ∂loss/∂v and E h in each cluster."""
    D, eta, w = mixture.dim, sgd.eta, network.w
    rho = np.broadcast_to(mixture.spectrum.eigenvalues, (mixture.clusters, D))
    hx, hh, u, h = (np.array(part) for part in zip(*averages, strict=True))
    P = mixture.priors
    dw = -eta * (np.sqrt(D) * np.tensordot(P, hx, 1) + sgd.kappa * w)
    drift = np.einsum("ki,ai,li->akl", dw, rho, w) / D
    Q = drift + drift.mT + eta**2 * np.einsum("b,bkl,ai,bi->akl", P, hh, rho, rho) / D
    expected = {
        "M": mixture.means @ dw.T / np.sqrt(D),
        "Q": Q[0] if mixture.shared else Q,
        "v": -sgd.constants["eta_v"] * (np.tensordot(P, u, 1) + sgd.kappa * network.v),
    }
    return expected | (
        {} if network.bias is None else {"bias": -eta * (P @ h + sgd.kappa * network.bias)}
    )


def assert_rates(mixture, network, sgd, averages, tolerance):
    found = nm.rates(mixture, network, sgd)
    for name, value in mean_step(mixture, network, sgd, averages).items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=tolerance, err_msg=name)
    return found


def factor_averages(mixture, network, name):
    """Unit k sees the inputs 0, 1 and k + 2, so given the first two the units are independent."""
    (g, slope), v, K = FUNCTIONS[name], network.v, network.width
    W, sd = network.w / np.sqrt(mixture.dim), np.sqrt(mixture.covariance)
    z, dz = np.polynomial.hermite_e.hermegauss(48)
    shared, mass = np.array(list(itertools.product(z, z))), np.outer(dz, dz).ravel() / (2 * np.pi)
    for centre, y in zip(mixture.means, mixture.labels, strict=True):
        x01 = centre[:2] + sd[:2] * shared
        units = []
        for k in range(K):
            mean, spread = x01 @ W[k, :2] + W[k, k + 2] * centre[k + 2], W[k, k + 2] * sd[k + 2]
            kink = np.clip(-mean / spread, -8.5, 8.5)
            t, dt = panels(np.stack([-8.5 + 0 * kink, kink, 8.5 + 0 * kink], axis=1), 48)
            field = mean[:, None] + spread * t
            values = {"g": g(field), "s": slope(field), "x": centre[k + 2] + sd[k + 2] * t}
            units.append((values, dt * np.exp(-t * t / 2) / np.sqrt(2 * np.pi)))

        @functools.cache
        def given(k, kinds, units=units):
            values, weights = units[k]
            return np.sum(weights * np.prod([values[kind] for kind in kinds], axis=0), axis=1)

        def E(*factors, errors=1, times=1.0, y=y, given=given):
            """E[Δ^errors × times × factors]."""
            if errors:
                more = (
                    v[j] * E(*factors, (j, "g"), errors=errors - 1, times=times) for j in range(K)
                )
                return sum(more) - y * E(*factors, errors=errors - 1, times=times)
            groups = itertools.groupby(sorted(factors), key=lambda factor: factor[0])
            return mass @ (
                times * np.prod([given(k, tuple(f[1] for f in fs)) for k, fs in groups], axis=0)
            )

        hx = [
            [*(E((k, "s"), times=x) for x in x01.T), *(E((k, "s"), (j, "x")) for j in range(K))]
            for k in range(K)
        ]
        hh = [[E((k, "s"), (l, "s"), errors=2) for l in range(K)] for k in range(K)]
        yield v[:, None] * hx, np.outer(v, v) * hh, [E((k, "g")) for k in range(K)], 0


@pytest.mark.parametrize(
    ("name", "width", "tolerance"),
    [
        ("relu", 1, 1e-10),
        ("relu", 3, 1e-10),
        ("relu", 8, 1e-10),
        ("erf", 8, 1e-10),
        ("tanh", 4, 1e-4),
        ("max(tanh(x), 0)", 4, 2e-4),
    ],
)
def test_regular_covariance(name, width, tolerance):
    rng, D = np.random.default_rng(width), width + 2
    mixture = nm.Mixture(rng.normal(0, 0.6, (2, D)), [1, -1], rng.uniform(0.6, 1.3, D), [0.3, 0.7])
    w = np.hstack([rng.normal(0, 0.5, (width, 2)), np.diag(rng.uniform(0.7, 1.2, width))])
    network, sgd = nm.Network(w * np.sqrt(D), rng.normal(0, 0.7, width), name), nm.SGD(0.9, 0.05)
    found = assert_rates(
        mixture, network, sgd, list(factor_averages(mixture, network, name)), tolerance
    )
    assert found.identical(nm.rates(mixture, network, sgd))


def plane_averages(mixture, network, sgd, name):
    """For D = 2, by Gauss panels that end on each unit's kink and on each crossing of two."""
    g, slope = FUNCTIONS[name]
    W, v = network.w / np.sqrt(2), network.v.reshape(network.width, -1)
    b = np.zeros(network.width) if network.bias is None else network.bias
    sds = np.sqrt(np.broadcast_to(mixture.spectrum.eigenvalues, (mixture.clusters, 2)))
    for centre, sd, y in zip(mixture.means, sds, mixture.targets, strict=True):
        A, m = W * sd, W @ centre + b
        live = np.flatnonzero(A[:, 1])
        pairs = (list(pair) for pair in itertools.combinations(live, 2))
        corners = [
            np.linalg.solve(A[p], -m[p])[0] for p in pairs if abs(np.linalg.det(A[p])) > 1e-9
        ]
        grid = np.linspace(-8, 8, 17)
        s, ds = panels(np.unique(np.clip([*grid, *corners], -8, 8)), 12)
        kinks = -(m[live] + s[:, None] * A[live, 0]) / A[live, 1]
        t, dt = panels(np.sort(np.hstack([np.tile(grid, (len(s), 1)), np.clip(kinks, -8, 8)])), 12)
        z = np.stack(np.broadcast_arrays(s[:, None], t), axis=-1).reshape(-1, 2)
        mass = (ds[:, None] * dt).ravel() * np.exp(-np.sum(z * z, axis=1) / 2) / (2 * np.pi)
        x = centre + sd * z
        phi = g(x @ W.T + b) @ v
        error = {
            "squared": phi - y,
            "logistic": -y * expit(-y * phi),
            "cross_entropy": softmax(phi, axis=1) - y,
        }[sgd.loss]
        h = error @ v.T * slope(x @ W.T + b)
        u = (mass * g(x @ W.T + b).T @ error).reshape(network.v.shape)
        yield mass * h.T @ x, mass * h.T @ h, u, mass @ h


@pytest.mark.parametrize("name", ["relu", "erf"])
@pytest.mark.parametrize("sigma", [0.7, 0.0])
def test_singular_covariance(name, sigma):
    a, b = np.array([0.8, 1.1]), np.array([-0.5, 0.9])
    w = np.array([a, a, 2.5 * a, -0.7 * a, b, -b, [0.3, -1.2], [0, 0]])
    network = nm.Network(w, [0.5, -0.3, 0.4, 0.8, -0.9, 0.2, 0.6, 0.0], name)
    mixture, sgd = nm.Mixture.xor(2, sigma), nm.SGD(1.0, 0.1)
    assert_rates(mixture, network, sgd, list(plane_averages(mixture, network, sgd, name)), 5e-8)


def test_a_zero_unit_has_the_mean_of_both_slopes():
    mixture, sgd = nm.Mixture.three_clusters(2, 0.7), nm.SGD(1.0)
    network = nm.Network([[0.8, 1.1], [0, 0]], [0.5, 0.7])
    expected = mean_step(mixture, network, sgd, list(plane_averages(mixture, network, sgd, "relu")))
    np.testing.assert_allclose(nm.rates(mixture, network, sgd).M, expected["M"], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "loss", "outputs", "tolerance"),
    [
        ("relu", "squared", None, 5e-8),
        ("relu", "squared", 3, 5e-8),
        ("erf", "squared", 3, 1e-9),
        ("relu", "logistic", None, 1e-4),
        ("erf", "logistic", None, 1e-4),
        ("relu", "cross_entropy", 3, 1e-4),
    ],
)
def test_biases_losses_classes_and_a_covariance_for_each_cluster(name, loss, outputs, tolerance):
    rng = np.random.default_rng(1)
    covariances = [np.diag(d) for d in rng.uniform(0.2, 1.0, (3, 2))]
    mixture = nm.Mixture(
        rng.normal(size=(3, 2)), [0, 1, 2] if outputs else [1, -1, -1], covariances, [0.5, 0.3, 0.2]
    )
    v = rng.normal(size=(4, 3) if outputs else 4)
    network = nm.Network(rng.normal(size=(4, 2)), v, name, rng.normal(0, 0.5, 4))
    sgd = nm.SGD(0.8, 0.05, loss, eta_v=0.3)
    found = assert_rates(
        mixture, network, sgd, list(plane_averages(mixture, network, sgd, name)), tolerance
    )
    assert found.Q.dims == ("cluster", "unit", "unit2")
    assert found.identical(nm.rates(mixture, network, sgd))


def test_a_rotation_changes_nothing():
    rng = np.random.default_rng(0)
    R = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    means, w, rho = rng.normal(size=(2, 6)), rng.normal(size=(3, 6)), rng.uniform(0, 2, (2, 6))
    rho[:, 1:4] = rho[:, :1]
    plain, turned = (
        nm.rates(
            nm.Mixture(means @ T, [1, -1], [T.T * r @ T for r in rho]),
            nm.Network(w @ T, [1, -1, 0.5]),
            nm.SGD(0.5),
        )
        for T in (np.eye(6), R)
    )
    for name in ("M", "Q", "v"):
        np.testing.assert_allclose(turned[name], plain[name], atol=1e-11)


@pytest.mark.slow
def test_a_wide_network_reports_the_error_of_its_noise_term():
    """Splitting each unit in four changes neither the network nor the noise of the whole."""
    mixture, narrow = nm.Mixture.xor(50, 1.0), nm.Network.random(4, 50, seed=2)
    wide = nm.Network(narrow.w.repeat(4, axis=0), narrow.v.repeat(4) / 4)

    def noise(network):
        once, twice = (nm.rates(mixture, network, nm.SGD(eta)) for eta in (1, 2))
        return (twice.Q - 2 * once.Q).values / 2, once.attrs

    (exact, _), (sampled, attrs) = noise(narrow), noise(wide)
    assert attrs["method_N"] == "Sobol cubature"
    assert np.abs(sampled[::4, ::4] - exact / 16).max() < min(3 * attrs["accuracy_N"], 1e-3)


@pytest.mark.parametrize(("loss", "outputs"), [("logistic", None), ("cross_entropy", 3)])
def test_huge_outputs_do_not_overflow(loss, outputs):
    """Without noise, each cluster is one point, so the mean step can be written down."""
    rng = np.random.default_rng(3)
    mixture = nm.Mixture(rng.normal(size=(3, 2)), [0, 1, 2] if outputs else [1, -1, -1], 0.0)
    network, sgd = nm.Network.random(3, 2, "erf", outputs=outputs), nm.SGD(1.0, 0, loss)
    network = nm.Network(network.w, 5000 + 2000 * network.v, "erf")
    assert_rates(mixture, network, sgd, list(plane_averages(mixture, network, sgd, "erf")), 1e-7)
