"""Narrow windows, steep units, faded weights and odd units: each result is within its stated error.

The expected values were computed without mixdyn. Weights are in units of √D.
"""

import numpy as np
import pytest
from scipy.special import ndtr

import numerics as nm
from benchmarks import audit
from numerics.gaussian import estimates

pytestmark = pytest.mark.filterwarnings("ignore:D = .* is small")

DIM = 100
AXES, XOR = np.sqrt(DIM) * np.eye(DIM), nm.Mixture.xor(DIM, 0.05**0.5)
ON_THE_CENTRES = nm.Network(np.sqrt(DIM) * XOR.means, XOR.labels)


def two_clusters(sigma):
    return nm.Mixture(np.outer([1, -1], np.eye(DIM)[0]), [1, -1], sigma**2)


@pytest.mark.parametrize(
    ("sigma", "size", "bias", "error"), [(1, 10, 3, 0.4546691), (2, 4, 2, 0.4886299)]
)
def test_a_narrow_window_is_found(sigma, size, bias, error):
    network = nm.Network(np.outer([size, size, 0], AXES[0]), [1, -1, -1], "tanh", [bias, -bias, 5])
    found = nm.evaluate(nm.Mixture.three_clusters(DIM, sigma), network)
    assert found.error.item() == pytest.approx(error, abs=5e-8)


@pytest.mark.parametrize("sigma", [0.5, 7, 60])
def test_every_wave_is_counted(sigma):
    troughs = np.pi * np.arange(-1001, 1001, 2)
    error = np.sum(ndtr((troughs + np.pi - 1) / sigma) - ndtr((troughs - 1) / sigma))
    found = nm.evaluate(two_clusters(sigma), nm.Network(AXES[:1], [1], "sin"))
    assert abs(found.error - error) <= found.accuracy_error < 1e-9


@pytest.mark.parametrize(
    ("activation", "size", "v", "rate", "digits"),
    [
        ("relu", 10, 10, -0.51379979, 8),
        ("hardtanh", 30, 3, 0.0329, 4),
        ("hardtanh", 100, 3, 0.0099, 4),
    ],
)
def test_a_steep_unit_is_not_softened(activation, size, v, rate, digits):
    network = nm.Network(size * AXES[:1], [v], activation)
    found = nm.rates(two_clusters(1), network, nm.SGD(1, loss="logistic"))
    assert round(found.Q.item(), digits) == rate
    assert found.accuracy_Q < 1e-10 * size**2


def test_weights_that_fade_do_not_turn():
    found = nm.integrate(XOR, ON_THE_CENTRES, nm.SGD(0.1, 0.5), [700, 1000, 10_000], tolerance=1e-5)
    # SGD's noise fades with the weights, so it keeps the error above the oracle's 0.00156.
    np.testing.assert_allclose(found.error, 0.001627, atol=5e-6)
    assert found.Q[-1].max() < 1e-250


@pytest.mark.parametrize("size", [1e-200, 1e-20, 1e3])
def test_the_error_of_relus_ignores_their_size(size):
    start = nm.Network.random(2, DIM)
    usual, scaled = (nm.evaluate(XOR, nm.Network(s * start.w, s * start.v)) for s in (1, size))
    assert abs(scaled.error - usual.error) < 1e-10


@pytest.mark.parametrize("shift", [0, 1e6])
def test_the_oracle_ignores_units_and_origin(shift):
    mixture = nm.Mixture(np.array([[0, 0.1], [0, -0.1]]) + shift, [1, -1], [1e12, 0.01])
    assert nm.oracle_error(mixture) == pytest.approx(ndtr(-1), abs=1e-8)


@pytest.mark.parametrize(
    ("width", "activation", "sgd", "time"),
    [(4, "relu", nm.SGD(0.1, 5), 1000), (8, "gelu", nm.SGD(0.5, 0.02), 1e5)],
)
@pytest.mark.parametrize("method", ["literal", "reduced"])
def test_a_decaying_run_is_not_divergent(width, activation, sgd, time, method):
    mixture, network = nm.Mixture.xor(20, 0.05**0.5), nm.Network.random(width, 20, activation)
    found = nm.simulate(mixture, network, sgd, [time], method=method)
    assert 0 < found.pmse.item() <= 0.5


def test_a_column_that_varies_by_rounding_is_constant():
    assert not nm.standardise([[0.3, 1], [0.1 + 0.2, 2]])[:, 0].any()


@pytest.mark.parametrize("loss", ["logistic", "hinge", "huber"])
@pytest.mark.parametrize("activation", ["relu", "silu"])
def test_rank_two_keeps_the_symmetry(activation, loss):
    network = nm.Network(1.3 * ON_THE_CENTRES.w, 1.1 * XOR.labels, activation)
    found = nm.rates(nm.Mixture.xor(DIM, 0.4), network, nm.SGD(0.5, 0.02, loss))
    for values in (found.M.values.diagonal(), found.Q.values.diagonal(), found.v * XOR.labels):
        assert np.ptp(np.asarray(values)) < 1e-11
    assert max(found.accuracy_M, found.accuracy_Q, found.accuracy_v) < 1e-10


def test_a_tolerance_is_met_or_warned_of(monkeypatch):
    arguments = XOR, nm.Network.random(4, DIM), nm.SGD(0.5, loss="logistic")
    rough, fine = nm.rates(*arguments), nm.rates(*arguments, tolerance=1e-6)
    assert fine.accuracy_M < min(rough.accuracy_M / 3, 1e-5 * abs(fine.M).max())
    assert abs(rough.Q - fine.Q).max() < rough.accuracy_Q
    monkeypatch.setattr(estimates, "MOST_WORK", 1e6)
    with pytest.raises(nm.AccuracyWarning, match="could not be resolved to the tolerance 1e-12"):
        nm.rates(*arguments, tolerance=1e-12)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_trajectory_is_within_its_stated_errors(activation):
    arguments = XOR, nm.Network.random(3, DIM, activation), nm.SGD(0.5, 0.01), [1, 10, 100]
    usual, fine = nm.integrate(*arguments), nm.integrate(*arguments, tolerance=1e-4, rtol=1e-9)
    for name in ("M", "Q", "v", "pmse", "error"):
        stated = usual.attrs[f"accuracy_{name}"] + fine.attrs[f"accuracy_{name}"]
        assert abs(usual[name] - fine[name]).max() < stated, name


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 9, 11, 13, 18, 19, 22, 33])
@pytest.mark.slow
def test_a_sample_of_the_audit(seed):
    for finding in audit.single_evaluations(seed):
        assert finding.excess <= 1, finding
        assert not finding.warned, finding
