"""The figures of random features, at small sizes."""

import numpy as np
import pytest

import numerics as nm
from derivations.figures import regimes, scans


def quiet(_):
    pass


def drawn_again(result, folder):
    nm.save(result, folder / "result.nc")
    return nm.plot(nm.load(folder / "result.nc"))


def test_noise(tmp_path):
    result = scans.against_noise(quiet, dim=60, gammas=[2, 4], sigmas=[0.1, 0.2, 0.4])
    assert (result.error_gaussian.diff("sigma") > 0).all()
    assert (result.error_gaussian.diff("gamma") < 0).all()
    assert abs(result.error_gaussian - result.error_sampled).max() < 0.015
    assert abs(result.error_fast - result.error_fast_sgd).max() < 0.02
    assert len(drawn_again(result, tmp_path).axes) == 2


@pytest.mark.slow
def test_features_fail_where_a_network_does_not(tmp_path):
    result = scans.against_dimension(quiet, dims=[25, 400], gammas=[2])
    assert result.error[0, 1] > result.error[0, 0] + 0.1
    assert (result.network_error_sgd.median("run") < 2 * result.oracle_error).all()
    assert len(drawn_again(result, tmp_path).axes[0].lines) == 4


def test_ctrl_c_keeps_the_points_that_are_done(tmp_path):
    def interrupt(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(nm.Interrupted) as caught:
        scans.towards_kernel(interrupt, dim=8, gammas=[1, 32, 64], training=200)
    partial = caught.value.partial
    assert partial.pmse[0] > partial.pmse[1] > 0
    assert np.isnan(partial.pmse[2])
    drawn_again(partial, tmp_path)


@pytest.mark.filterwarnings("ignore:D = 30 is small")
@pytest.mark.slow
def test_three_regimes(tmp_path):
    result = regimes.three_clusters(quiet, dim=30, sgd_time=100)
    low, high, mixed = result.readout_error.isel(time=-1).values
    assert high < 1e-6 < mixed < low
    assert (
        abs(result.readout_error - result.readout_error_sgd).sel(time=slice(30, 101)).max() < 0.05
    )
    assert len(drawn_again(result, tmp_path).axes) == 12
