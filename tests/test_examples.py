import numpy as np
import pytest

from examples import (
    best_schedule,
    committee,
    decaying_rate,
    logistic_xor,
    phase_retrieval,
    three_clusters_bias,
)


@pytest.mark.parametrize(("kappa", "size"), [(0.05, np.log(4)), (0.13, 0)])
@pytest.mark.slow
def test_the_published_output_under_the_logistic_loss(kappa, size):
    assert logistic_xor.learned_output(kappa) == pytest.approx(size, abs=1e-3)


@pytest.mark.slow
def test_four_units_learn_xor_three_times_in_32():
    runs, share = 1000, 3 / 32
    assert logistic_xor.share_that_learns(runs) == pytest.approx(
        share, abs=3 * np.sqrt(share * (1 - share) / runs)
    )


@pytest.mark.slow
def test_a_bias_lowers_the_error_on_three_clusters():
    without, with_bias = (
        three_clusters_bias.final_errors("low", bias, width=8) for bias in (False, True)
    )
    assert with_bias[2] < without[2] / 2
    np.testing.assert_allclose(with_bias[::2], with_bias[1::2], atol=0.005)


@pytest.mark.parametrize(("activation", "eta", "time"), [("erf", 1.0, 250), ("relu", 0.5, 100)])
def test_a_committee_specialises(activation, eta, time):
    result = committee.curves(activation, eta, time, runs=1)
    np.testing.assert_allclose([result.R[-1], result.R_sgd[0, -1]], [np.eye(2)] * 2, atol=0.01)


def test_phase_retrieval_has_its_threshold():
    below, above = (phase_retrieval.curves(eta, runs=0).R[-1].item() for eta in (0.05, 0.2))
    assert below > 0.98 > 0.01 > above


def test_a_decaying_rate_beats_a_constant_one():
    constant, decaying = (decaying_rate.curves(eta, 0).pmse[-1] for eta in (1.0, "1/(1 + t/10)"))
    assert decaying < constant / 30


@pytest.mark.slow
def test_an_optimised_schedule_beats_the_best_constant_rate():
    function = best_schedule.pmse_and_gradient()
    constant, schedule = best_schedule.optimised(function, 1), best_schedule.optimised(function)
    assert schedule.pmse < 0.75 * constant.pmse
    for found in (constant, schedule):
        mean, error = best_schedule.simulated(found.rates)
        assert mean == pytest.approx(found.pmse, abs=4 * error + 0.02 * found.pmse)
