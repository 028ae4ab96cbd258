import numpy as np
import pytest

import numerics as nm
from numerics.ode import modes, solutions
from numerics.ode.solver import solve
from numerics.results.datasets import inputs

pytestmark = pytest.mark.filterwarnings(
    "ignore:D = .* is small", "ignore:a few eigenvalues dominate"
)

ROWS = np.array([[1.0, 0.3, -0.4], [-0.6, 0.9, 0.5], [0.2, -1.0, 0.8]])


def problem(dim, activation="relu", bias=False, classes=False, spread="uneven"):
    """M and Q of order 1 that do not depend on D, with the means on different eigenvalues."""
    rng = np.random.default_rng(0)
    means = np.zeros((3, dim))
    means[:, [0, -1]] = [[1.2, 0], [0, 1.0], [-0.8, -0.7]]
    spectrum = np.repeat([0.3, 1.8], dim // 2)
    covariance = {"uneven": spectrum, "each": np.reshape([0.2, 0.6, 1.2], (3, 1, 1))}[spread]
    noise = np.linalg.qr(rng.normal(size=(dim, 3)))[0].T
    w = np.sqrt(dim) * (ROWS @ means + 0.7 * (np.eye(3) + 0.5) @ noise)
    v = np.array([[0.8, -0.2, 0.1], [-0.7, 0.6, 0.3], [0.5, 0.4, -0.9]])
    mixture = nm.Mixture(means, [0, 1, 2] if classes else [1, -1, -1], covariance, [0.5, 0.3, 0.2])
    return mixture, nm.Network(
        w, v if classes else v[:, 0], activation, [0.3, -0.2, 0.1] if bias else None
    )


CASES = {
    "relu": ({}, {}),
    "erf": ({"activation": "erf"}, {}),
    "gelu": ({"activation": "gelu"}, {}),
    "tanh": ({"activation": "tanh"}, {}),
    "kinked": ({"activation": "max(tanh(x), 0) + min(x + 1, 0)/4"}, {}),
    "bias": ({"bias": True}, {}),
    "frozen": ({}, {"eta_v": 0.0}),
    "logistic": ({}, {"loss": "logistic"}),
    "classes": ({"classes": True}, {}),
    "each": ({"spread": "each"}, {}),
    "all": (
        {"bias": True, "classes": True, "spread": "each"},
        {"loss": "cross_entropy", "eta_v": 0.2},
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_the_distance_to_sgd_falls_as_one_over_root_d(case):
    shape, rule = CASES[case]
    sgd, times, distances = nm.SGD(0.5, 0.02, **rule), [1, 2, 3], []
    for dim, runs in ((100, 48), (1600, 12)):
        mixture, network = problem(dim, **shape)
        ode = nm.integrate(mixture, network, sgd, times)
        runs = nm.simulate(mixture, network, sgd, times, runs, method="literal")
        names = [name for name in ("M", "Q", "v", "bias", "pmse", "error", "loss") if name in ode]
        gaps = {name: runs[name] - ode[name] for name in names}
        distances.append(np.sqrt(sum((gap**2).mean() for gap in gaps.values())).item())
    assert distances[0] / distances[1] == pytest.approx(4, rel=0.3)
    # Entry by entry, off-diagonal Q included, what is left is noise.
    for name, gap in gaps.items():
        assert (abs(gap.mean("run")) < 5 * gap.std("run") / np.sqrt(12) + 1.5e-3).all(), name


def test_the_trajectory_starts_at_evaluate_with_the_slope_of_rates():
    mixture, network = problem(60, bias=True)
    sgd, h = nm.SGD(0.5, 0.1), 1e-4
    ode = nm.integrate(mixture, network, sgd, [0, h, 2 * h], rtol=1e-12)
    start, rates = nm.evaluate(mixture, network), nm.rates(mixture, network, sgd)
    for name in ("M", "Q", "v", "bias"):
        a, b, c = ode[name].values
        np.testing.assert_allclose(a, start[name], atol=1e-13)
        np.testing.assert_allclose((4 * b - 3 * a - c) / (2 * h), rates[name], atol=2e-7)
    assert ode.pmse[0] == pytest.approx(start.pmse.item(), abs=1e-13)


def test_the_default_tolerance_holds_on_xor():
    arguments = (
        nm.Mixture.xor(1000, 0.05**0.5),
        nm.Network.random(4, 1000),
        nm.SGD(0.1, 0.01),
        [10, 100, 1000],
    )
    usual, fine = nm.integrate(*arguments), nm.integrate(*arguments, rtol=1e-10)
    assert max(abs(usual[name] - fine[name]).max() for name in ("M", "Q", "v", "pmse")) < 5e-6
    assert usual.M.dims == ("time", "cluster", "unit")
    assert usual.attrs["method_I4"] == "closed form"


@pytest.mark.parametrize("each", [False, True])
def test_a_compressed_spectrum_gives_the_same_trajectory(each, monkeypatch):
    rng, dim = np.random.default_rng(0), 320
    rho = 20 / np.arange(1, dim + 1) ** 1.2
    covariance = [np.diag(rho), np.diag(2 * rho + 0.1)] if each else rho
    mixture = nm.Mixture(rng.normal(size=(2, dim)) / np.sqrt(dim), [1, -1], covariance)
    arguments = mixture, nm.Network.random(2, dim, "erf"), nm.SGD(0.3, 0.001), [1, 10, 30]
    compressed = nm.integrate(*arguments, rtol=1e-8)
    monkeypatch.setattr(
        solutions, "reduce", lambda mixture, network, rule, *_: modes.reduce(mixture, network, rule)
    )
    whole = nm.integrate(*arguments, rtol=1e-8)
    assert 0 < compressed.attrs["accuracy_spectrum"] < 1e-7
    assert "accuracy_spectrum" not in whole.attrs
    assert max(abs(compressed[name] - whole[name]).max() for name in ("M", "Q", "v")) < 1e-6


@pytest.mark.parametrize("solver", [nm.integrate, nm.simulate])
@pytest.mark.filterwarnings("ignore:eta = 3 is near or past")
def test_divergence_stops_at_once_and_keeps_the_trajectory(solver):
    # With v frozen at 1, a linear unit's Q grows at the rate η² − 2η.
    network = nm.Network(np.ones((1, 400)), [1.0], "linear")
    with pytest.raises(nm.DivergenceError, match="diverged at t = ") as caught:
        solver(nm.Mixture.xor(400, 1.0), network, nm.SGD(3.0, eta_v=0), np.arange(1000))
    partial = caught.value.partial
    assert 5 < caught.value.time < 15
    assert partial.time.values.tolist() == list(range(int(caught.value.time) + 1))
    assert np.isfinite(partial.pmse).all()
    assert "diverged" in partial.attrs["stopped"]


@pytest.mark.parametrize("solver", [nm.integrate, nm.simulate])
def test_ctrl_c_keeps_what_is_done(solver):
    def press(fraction):
        if fraction > 1e-4:
            raise KeyboardInterrupt

    mixture, network = nm.Mixture.xor(1000, 0.3), nm.Network.random(2, 1000)
    with pytest.raises(nm.Interrupted) as caught:
        solver(mixture, network, nm.SGD(0.1, 0.01), [0, 1, 1e6], progress=press)
    assert caught.value.partial.time.values.tolist() == [0, 1]


@pytest.mark.parametrize("method", ["RK45", "LSODA"])
def test_the_solver_neither_hangs_nor_succeeds_on_nan(method):
    options = {
        "on_step": lambda t: None,
        "size": lambda y: abs(y).max() / 1e8,
        "rtol": 1e-8,
        "atol": 1e-10,
    }
    times = np.array([0.5, 5.0])
    rows, stop = solve(
        lambda _, y: np.where(y < 1, 1.0, np.nan), np.zeros(1), (0, 5), times, method, **options
    )
    assert stop.reason == "diverged"
    assert np.isfinite(rows).all()
    rows, stop = solve(lambda _, y: -np.sign(y), np.ones(1), (0, 5), times, method, **options)
    assert (len(rows), round(stop.time, 2)) == (2, 1.0)  # one time was reached, then the last state


def test_covariances_that_do_not_commute_are_refused_and_can_be_pooled():
    mixture = nm.Mixture(np.eye(2), [1, -1], [np.diag([1.0, 2.0]), [[1, 0.5], [0.5, 1]]])
    network, sgd = nm.Network.random(2, 2), nm.SGD(0.1)
    with pytest.raises(nm.InputError, match=r"do not commute.*pooled"):
        nm.integrate(mixture, network, sgd, [1])
    np.testing.assert_allclose(mixture.pooled().covariance, [[1, 0.25], [0.25, 1.5]])
    assert nm.integrate(mixture.pooled(), network, sgd, [1]).Q.dims == ("time", "unit", "unit2")


def test_a_result_holds_its_inputs():
    mixture, network = problem(20, "leaky_relu, slope=0.3", bias=True, classes=True, spread="each")
    first = nm.integrate(mixture, network, nm.SGD(0.2, 0.1, eta_v=0.05), [0.5])
    assert nm.integrate(*inputs(first), first.time).identical(first)
