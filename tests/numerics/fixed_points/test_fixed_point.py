"""Fixed points of any mixture, against the ends of trajectories and against plain quadrature."""

import numpy as np
import pytest
from scipy.special import expit

import numerics as nm
from tests.numerics.fixed_points import referee

pytestmark = pytest.mark.filterwarnings("ignore:D = 12 is small")

DIM = 12
XOR = nm.Mixture.xor(DIM, 0.3)
CLASSES = nm.Mixture(np.eye(3, DIM), [0, 1, 2], np.reshape([0.05, 0.1, 0.2], (3, 1, 1)))
UNEVEN = nm.Mixture(np.eye(2, DIM) + 0.1, [1, -1], np.repeat([0.1, 0.5], DIM // 2), [0.3, 0.7])
WEIGHTS = np.sqrt(DIM) * np.pad(referee.CENTRES, [(0, 0), (0, DIM - 2)])
WEIGHTS += np.random.default_rng(0).normal(0, 0.3, WEIGHTS.shape)
RELUS = nm.Network(WEIGHTS, referee.LABELS)


def erfs(**keywords):
    return nm.Network.random(2, DIM, "erf", **keywords)


CASES = {
    "biases": (
        nm.Mixture.three_clusters(DIM, 0.3),
        nm.Network(WEIGHTS[:3], [-1, -1, 1], "relu", [0, 0.2, 2]),
        nm.SGD(0.2, 0.02),
    ),
    "frozen second layer": (XOR, RELUS, nm.SGD(0.2, 0.05, eta_v=0)),
    "a rate for the second layer": (UNEVEN, erfs(), nm.SGD(0.2, 0.05, eta_v=0.5)),
    "classes with their own covariances": (CLASSES, erfs(outputs=3, bias=True), nm.SGD(0.2, 0.05)),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_it_is_where_the_ode_ends_and_so_is_its_continuation(name):
    mixture, network, sgd = CASES[name]
    result = nm.fixed_point(mixture, network, sgd)
    end = nm.integrate(mixture, network, sgd, [4e4], rtol=1e-8).isel(time=-1)
    assert result.stable
    assert result.residual < 1e-11
    for variable in ("M", "Q", "v", "pmse", *["bias"] * (network.bias is not None)):
        np.testing.assert_allclose(result[variable], end[variable], atol=1e-6)

    scan = nm.continuation(result, "kappa", [sgd.kappa, 1.04 * sgd.kappa])
    later = nm.SGD(sgd.eta, 1.04 * sgd.kappa, eta_v=sgd.eta_v)
    end = nm.integrate(mixture, network, later, [4e4], rtol=1e-8).isel(time=-1)
    assert float(scan.pmse[0, 1]) == pytest.approx(float(end.pmse), abs=1e-7)


def test_the_leading_eigenvalue_is_the_rate_of_approach():
    mixture, network, sgd = CASES["classes with their own covariances"]
    result = nm.fixed_point(mixture, network, sgd)
    times = np.array([10, 11]) / (sgd.eta * -float(result.leading_eigenvalue))
    path = nm.integrate(mixture, network, sgd, times, rtol=1e-11)
    gaps = np.abs(path.M - result.M).max(["cluster", "unit"]).values
    assert np.log(gaps[1] / gaps[0]) == pytest.approx(-1, abs=0.05)


def test_the_logistic_loss_is_at_rest_to_the_accuracy_of_its_rule():
    result = nm.fixed_point(XOR, RELUS, nm.SGD(0, 0.05, "logistic"))
    w, v = result.M.values[::2], result.v.values
    normals = np.arctan2(w[1], w[0])
    x, y, weight = referee.samples(0.3, np.append(normals + np.pi / 2, normals - np.pi / 2))
    value, slope = referee.relu(x @ w)
    pull = -y * expit(-y * (value @ v)) * weight
    assert np.abs(x.T @ (pull[:, None] * slope * v) + 0.05 * w).max() < 1e-3
    assert np.abs(pull @ value + 0.05 * v).max() < 1e-3
    assert float(result.loss) == pytest.approx(weight @ np.logaddexp(0, -y * (value @ v)), abs=1e-3)
    assert result.norm.min() > 0.5
    # All four units would have one norm, were it not for the rule.
    assert np.ptp(result.norm.values) / 5 < result.attrs["accuracy_state"] < 0.01


@pytest.mark.slow
def test_cross_entropy_and_its_continuation():
    network, sgd = erfs(outputs=3, bias=True), nm.SGD(0.2, 0.05, "cross_entropy")
    result = nm.fixed_point(CLASSES, network, sgd)
    end = nm.integrate(CLASSES, network, sgd, [20_000])
    assert float(result.loss) == pytest.approx(float(end.loss[0]), abs=1e-7)
    scan = nm.continuation(result, "kappa", [0.05, 0.052])
    # At a minimum, the objective changes with κ only through the decay itself.
    slope = float((result.objective - result.loss) / 0.05)
    assert scan.objective[0].diff("kappa").item() == pytest.approx(0.002 * slope, rel=0.05)


def test_it_goes_on_from_a_trajectory_or_from_a_run():
    sgd = nm.SGD(0.1, 0.1)
    expected = float(nm.xor_fixed_point(0.3, 0.1).pmse)
    for result in (nm.integrate(XOR, RELUS, sgd, [0, 30]), nm.simulate(XOR, RELUS, sgd, [30])):
        found = nm.fixed_point(result, sgd=nm.SGD(0, 0.1))
        assert float(found.pmse) == pytest.approx(expected, abs=1e-11)


def test_newton_finds_a_saddle_whose_dormant_unit_would_grow():
    three = nm.Network(WEIGHTS * np.array([[1], [1], [1], [0]]), [1, 1, -1, 0])
    result = nm.fixed_point(XOR, three, nm.SGD(0, 0.1), method="newton")
    assert not result.stable
    # A small unit grows at |E Δ g(u·x)| − κ, along the best direction u.
    w, v = result.M.values[::2], result.v.values
    x, y, weight = referee.samples(0.3, np.append(0, np.arctan2(w[1], w[0]) + np.pi / 2))
    drive = abs((weight * (referee.relu(x @ w)[0] @ v - y)) @ np.maximum(-x[:, 1], 0))
    assert float(result.leading_eigenvalue) == pytest.approx(drive - 0.1, abs=1e-5)


def test_no_fixed_point_ahead_is_an_error():
    with pytest.raises(nm.DivergenceError, match="smaller eta"):
        nm.fixed_point(
            nm.Mixture.xor(DIM, 1.0),
            nm.Network(WEIGHTS[:1], [1], "linear"),
            nm.SGD(3, 0.1, eta_v=0),
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: (XOR, RELUS), "sgd must be"),
        (
            lambda: (XOR, RELUS, nm.SGD(0, 0.1, eta_v=0.1)),
            "step of v does not shrink with eta: it holds.* eta_v",
        ),
        (lambda: (XOR, nm.Network.random(80, DIM), nm.SGD(0.1, 0.1)), "limit"),
        (lambda: (nm.evaluate(XOR, RELUS),), "must be a trajectory"),
        (lambda: (nm.simulate(XOR, RELUS, nm.SGD(0.1), [1], runs=2),), "several runs"),
        (lambda: (nm.simulate(UNEVEN, erfs(), nm.SGD(0.1), [1]),), "do not determine"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(nm.InputError, match=message):
        nm.fixed_point(*arguments())


@pytest.mark.filterwarnings("ignore:a few eigenvalues dominate")
def test_a_full_covariance_keeps_its_accuracy_when_its_spectrum_is_compressed():
    inputs = nm.Mixture.random(100, 2), nm.Network.random(1, 100, "erf"), nm.SGD(0.2, 0.05)
    result, end = nm.fixed_point(*inputs), nm.integrate(*inputs, [1500])
    assert "Gauss rule" in result.attrs["method_spectrum"]
    np.testing.assert_allclose(result.M, end.M[0], atol=1e-5)
    np.testing.assert_allclose(result.Q, end.Q[0], atol=1e-5)


def test_a_frozen_layer_stays_frozen_in_the_limit_of_small_eta():
    network = nm.Network.random(2, 20, "erf")
    mixture = nm.Mixture(np.eye(2, 20), [1, -1], 0.3)
    start = nm.fixed_point(mixture, network, nm.SGD(0, 0.05, eta_v=0))
    np.testing.assert_array_equal(nm.fixed_point(start).v, network.v)


def test_newton_is_not_started_from_the_wrong_end_of_a_trajectory():
    mixture = nm.Mixture(np.eye(2, 60), [1, -1], np.repeat([0.2, 0.4], 30))
    trajectory = nm.integrate(mixture, nm.Network.random(2, 60, "erf"), nm.SGD(0.1, 0.05), [1])
    with pytest.raises(nm.InputError, match="first network"):
        nm.fixed_point(trajectory, method="newton")
