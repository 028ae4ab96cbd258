"""Trajectories whose drift is an integral over many fields, for which each step takes new points.

Huber's loss with a far threshold is the squared loss, but mixdyn cannot know that. So the exact
moments of the squared loss referee the points.
"""

import numpy as np
import pytest

import numerics as nm
from benchmarks import bench_losses
from numerics.codegen.products import product
from numerics.gaussian.points import Stream
from numerics.ode import trajectory

pytestmark = pytest.mark.filterwarnings("ignore:D = .* is small")

DIM, FAR = 200, "huber, delta=1000"
XOR, TIMES = nm.Mixture.xor(DIM, 0.3), np.linspace(0, 40, 5)
TEACHER = nm.Mixture.gaussian(nm.Teacher.random(2, DIM, "erf", 0.1))
LOGISTIC = nm.SGD(0.3, 0.01, "logistic")


def require_within_stated_errors(found, exact):
    assert found.method_a == "Sobol cubature"
    for name in ("M", "Q", "v", "pmse"):
        gap = abs(found[name] - exact[name]).max()
        assert gap <= found.attrs[f"accuracy_{name}"] + exact.attrs[f"accuracy_{name}"], name


@pytest.mark.parametrize(
    ("mixture", "network", "keywords"),
    [
        (XOR, nm.Network.random(6, DIM), {}),
        (XOR, nm.Network.random(6, DIM, bias=True), {"eta": "0.3*(t < 15) + 0.05"}),
        (TEACHER, nm.Network.random(5, DIM, "erf"), {}),
        (TEACHER, nm.Network.random(5, DIM, "erf", 1e-3), {"spherical": True}),
    ],
    ids=["xor", "biases and a schedule", "teacher", "tiny sphere"],
)
def test_the_stated_errors_hold(mixture, network, keywords):
    found, exact = (
        nm.integrate(mixture, network, nm.SGD(**{"eta": 0.3} | keywords, loss=loss), TIMES)
        for loss in (FAR, "squared")
    )
    require_within_stated_errors(found, exact)


def test_a_tighter_tolerance_refines():
    network, times = nm.Network.random(5, DIM, "erf"), [2, 10]
    exact = nm.integrate(TEACHER, network, nm.SGD(0.3), times)
    usual, fine = (
        nm.integrate(TEACHER, network, nm.SGD(0.3, loss=FAR), times, tolerance=tolerance)
        for tolerance in (None, 5e-4)
    )
    require_within_stated_errors(fine, exact)
    assert abs(fine.Q - exact.Q).max() < abs(usual.Q - exact.Q).max() / 2


def test_the_logistic_loss_agrees_with_a_page_of_numpy(monkeypatch):
    monkeypatch.setattr(bench_losses, "TIMES", np.linspace(0, 100, 3))
    mixture, network = bench_losses.XOR, bench_losses.start(8)
    found = nm.integrate(mixture, network, bench_losses.LOGISTIC, bench_losses.TIMES)
    M, Q = bench_losses.by_numpy(mixture, network, 8192, 0.5)
    assert abs(found.M - M).max() < 1e-3
    assert abs(found.Q - Q).max() < 1e-3


def test_twin_units_stay_twins():
    start = nm.Network.random(6, DIM)
    twins = nm.Network(start.w[[0, 1, 2, 3, 4, 5, 0]], start.v[[0, 1, 2, 3, 4, 5, 0]])
    found = nm.integrate(XOR, twins, LOGISTIC, TIMES)
    assert abs(found.M[..., 0] - found.M[..., 6]).max() < 1e-6


def test_weights_that_fade_keep_their_error():
    found = nm.integrate(XOR, nm.Network.random(6, DIM), nm.SGD(1, 1, "logistic"), [100, 1000])
    assert found.Q[-1].max() < 1e-200
    np.testing.assert_allclose(found.loss, np.log(2), atol=1e-12)
    assert 0 < found.error[-1] < 0.5


@pytest.mark.slow
def test_a_long_run_goes_on_with_a_stiff_solver(monkeypatch):
    monkeypatch.setattr(trajectory, "MOST_STREAMED", 2)
    methods, solve = set(), trajectory.solve
    monkeypatch.setattr(trajectory, "solve", lambda **k: methods.add(k["method"]) or solve(**k))
    start, times = nm.Network.random(3, DIM, "erf"), [1e3, 1e4]
    found = nm.integrate(TEACHER, start, nm.SGD(0.3, 0.05, FAR), times)
    assert methods == {"RK23", "LSODA"}
    require_within_stated_errors(found, nm.integrate(TEACHER, start, nm.SGD(0.3, 0.05), times))


def test_successive_passes_of_a_stream_make_one_long_rule():
    stream = Stream(256, 3, (0,))
    passes = np.array([piece.copy() for _ in range(64) for piece in stream])
    moments = np.stack([passes, passes**2 - 1, np.maximum(passes, 0) - (2 * np.pi) ** -0.5])
    # Independent passes would gain a factor of 8.
    assert abs(moments.mean(axis=(1, 2))).max() < moments.mean(axis=2).std() / 12


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 5), (8, 4)])
def test_the_compiled_product(rows, columns):
    rng, out = np.random.default_rng(0), np.empty((2, rows, columns))
    left, right = rng.normal(size=(2, rows, 7)), rng.normal(size=(2, columns, 7))
    product(left, right, out, shared=1)()
    np.testing.assert_allclose(out, left @ right.mT, atol=1e-14)
