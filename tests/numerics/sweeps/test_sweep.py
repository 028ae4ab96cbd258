import functools
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import numerics as nm
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted

sweep = functools.partial(nm.sweep, workers=1)


def toy(width, kappa, log=None):
    if log:
        with open(log, "a") as file:
            file.write(f"{width} ")
    if kappa < 0:
        raise ComputationError("it diverged")
    return xr.Dataset(
        {
            "v": (("time", "unit"), np.full((2, width), kappa)),
            "stable": width > 1,
            "branch": f"b{width}",
            "input_w": ("input_unit", np.ones(width)),
        },
        coords={"time": [0.0, 1.0]},
        attrs={"kind": "toy", "method": "exact", "kappa": kappa, "estimate": width / 10},
    )


GRID = {"width": [1, 3], "kappa": np.array([0.5, 0.25])}


def test_each_key_becomes_a_dimension_and_ragged_shapes_are_padded():
    result = sweep(toy, GRID)
    assert result.v.dims == ("width", "kappa", "time", "unit")
    np.testing.assert_equal(
        result.v.sel(width=1, kappa=0.25, time=1).values, [0.25, np.nan, np.nan]
    )
    np.testing.assert_equal(result.v.sel(width=3, kappa=0.5, time=1).values, [0.5] * 3)
    assert result.stable.values.tolist() == [[False, False], [True, True]]
    assert result.estimate.values.tolist() == [[0.1, 0.1], [0.3, 0.3]]
    assert (result.attrs["kind"], result.attrs["method"]) == ("sweep", "exact")
    assert "input_w" not in result


def test_names_that_clash_and_values_that_are_lists():
    grid = {"sgd.loss": ["a"], "a.seed": [0], "b.seed": [1], "x.sigma": [0.1, [0.1, 0.2]]}
    result = sweep(lambda **point: {"loss": np.sum(point["x.sigma"])}, grid)
    assert result.loss.dims == ("sgd_loss", "a_seed", "b_seed", "sigma")
    assert result.loss.sel(sigma="[0.1, 0.2]").item() == pytest.approx(0.3)


def test_a_failed_point_is_recorded_and_the_others_go_on(tmp_path):
    with pytest.warns(UserWarning, match="2 of 4 points failed. At width = 1, kappa = -1: it div"):
        result = sweep(toy, {"width": [1, 3], "kappa": [-1, 2]})
    assert result.failure.values.tolist() == [["it diverged", ""]] * 2
    assert result.branch.values.tolist() == [["", "b1"], ["", "b3"]]
    np.testing.assert_equal(result.stable.values, [[np.nan, 0], [np.nan, 1]])
    nm.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(nm.load(tmp_path / "result.nc"), result)


def test_a_sweep_in_which_every_point_fails_raises():
    with pytest.raises(ComputationError, match="ZeroDivisionError"):
        sweep(lambda a: 1 / 0, {"a": [1, 2]})
    with pytest.raises(InputError, match="must return a Dataset or a dict"):
        sweep(lambda a: a, {"a": [1, 2]})


def test_warnings_are_kept_and_repeated_on_resuming(tmp_path):
    def doubtful(a):
        if a > 1:
            warnings.warn("D is small", AccuracyWarning, stacklevel=1)
        return {"y": a}

    for _ in range(2):
        with pytest.warns(AccuracyWarning, match="1 of 2 points warned"):
            result = sweep(doubtful, {"a": [1, 2]}, tmp_path)
        assert result.warning.values.tolist() == ["", "D is small"]


def test_only_missing_and_damaged_points_are_computed(tmp_path):
    log = tmp_path / "log"
    function = functools.partial(toy, kappa=0.5, log=str(log))
    sweep(function, {"width": [1]}, tmp_path)
    (damaged,) = (tmp_path / "points").iterdir()
    first = sweep(function, {"width": [1, 2]}, tmp_path)
    damaged.write_bytes(damaged.read_bytes()[:500])
    sweep(function, {"width": [1, 2, 3]}, tmp_path)
    xr.testing.assert_identical(sweep(function, {"width": [1, 2]}, tmp_path), first)
    assert log.read_text() == "1 1 2 2 1 3 2 "  # each resumption checks a finished point first


def test_a_changed_function_does_not_reuse_points(tmp_path):
    def scaled(factor):
        return lambda a: {"y": factor * a}

    functions = [scaled(2), scaled(3), lambda a: {"y": a + 3}, lambda a: {"y": a + 4}]
    assert [sweep(f, {"a": [1]}, tmp_path).y.item() for f in functions] == [2, 3, 4, 5]


def test_an_interrupted_sweep_hands_over_what_is_done(tmp_path):
    def interrupt(fraction):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stop:
        sweep(lambda a: {"y": a}, {"a": [1, 2]}, tmp_path, progress=interrupt)
    np.testing.assert_equal(stop.value.partial.y.values, [1, np.nan])
    assert "interrupted" in stop.value.partial.failure.sel(a=2).item()


KILLED_AT_THREE = """
import os, numerics as nm

def point(a):
    if a == 3 and not os.path.exists("killed"):
        open("killed", "w").close()
        os._exit(9)
    print(a)
    return {"y": a * a}

print(nm.sweep(point, {"a": [1, 2, 3, 4]}, "out", workers=1).y.values)
"""


@pytest.mark.slow
def test_a_killed_script_resumes_where_it_stopped(tmp_path):
    command = [sys.executable, "-u", "-c", KILLED_AT_THREE]
    first, second = (subprocess.run(command, cwd=tmp_path, capture_output=True) for _ in range(2))
    assert (first.returncode, first.stdout) == (9, b"1\n2\n")
    assert second.stdout == b"2\n3\n4\n[ 1  4  9 16]\n"  # 2 again, to look for unseen changes


@pytest.mark.slow
def test_a_worker_that_dies_takes_only_its_point():
    def fragile(a):
        return os._exit(1) if a == 1 else {"y": a, "process": os.getpid()}

    with pytest.warns(UserWarning, match="1 of 4 points failed.*worker process died"):
        result = nm.sweep(fragile, {"a": [1, 2, 3, 4]}, workers=2)
    np.testing.assert_equal(result.y.values, [np.nan, 2, 3, 4])
    assert os.getpid() not in result.process


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "at least one key"),
        ({"a": 3}, "list of values"),
        ({"a": "relu"}, "list of values"),
        ({"a": []}, "distinct values"),
        ({"a": [1, 1.0]}, "distinct values"),
        ({"a": [np.nan]}, "finite"),
        ({"a": [print]}, "finite numbers, text"),
        ({"a": range(10**6), "b": range(10**6)}, "past the limit"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(InputError, match=message):
        sweep(toy, grid)


@pytest.mark.parametrize(("outer", "inner"), [(1, 1), (2, None)])
@pytest.mark.slow
def test_a_sweep_inside_a_swept_function(outer, inner):
    def total(a):
        return {"y": nm.sweep(lambda b: {"y": a * b}, {"b": [1, 2]}, workers=inner).y.sum()}

    assert nm.sweep(total, {"a": [1, 2]}, workers=outer).y.values.tolist() == [3, 6]


@pytest.mark.slow
def test_a_sweep_in_a_thread_of_a_swept_function():
    def total(a):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(sweep, lambda b: {"y": a * b}, {"b": [5]}).result()[["y"]].sum()

    assert sweep(total, {"a": [2]}).y.item() == 10


def test_workers_limit_apples_blas_too():
    def threads(a):
        return {"limit": os.environ["VECLIB_MAXIMUM_THREADS"]}

    assert nm.sweep(threads, {"a": [1]}, workers=2).limit.item() == "1"


@pytest.mark.filterwarnings("ignore:1 of 3 points failed")
@pytest.mark.parametrize("seeds", [[2**127 + 1, 3, 0], [2**63 + 1, -1, 0], [2**62 + 1, 2**62, 0]])
def test_long_seeds_keep_every_digit(seeds, tmp_path):
    def point(seed):
        return xr.Dataset({"next": seed + 1, "y": 1 / seed}, attrs={"used": seed})

    for _ in range(2):  # the second time from the files
        result = sweep(point, {"seed": seeds}, tmp_path)
        nm.save(result, tmp_path / "all.nc", overwrite=True)
        saved = nm.load(tmp_path / "all.nc")
        xr.testing.assert_identical(saved, result)
        assert saved.seed.values.tolist() == seeds
        assert saved.used.values.tolist()[:2] == seeds[:2]
        assert saved.next.sel(seed=seeds[0]).item() == seeds[0] + 1


def test_points_with_times_of_their_own_stay_small(tmp_path):
    def curve(end):
        times = np.geomspace(end / 1e4, end, 100)
        Q = ("time", "unit", "unit2"), np.full((100, 6, 6), end)
        return xr.Dataset({"pmse": ("time", 1 / times), "Q": Q}, {"time": times})

    ends = np.linspace(10, 20, 100)
    result = sweep(curve, {"end": ends})
    assert result.Q.sizes == {"end": 100, "time_index": 100, "unit": 6, "unit2": 6}
    np.testing.assert_allclose(result.pmse * result.time, 1)
    line = nm.plot(result).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata().astype(float), 1 / ends)
    nm.save(result, tmp_path / "all.nc")
    xr.testing.assert_identical(nm.load(tmp_path / "all.nc"), result)
    assert sweep(curve, {"end": ends[:2]}).sizes["time"] == 200  # a few still share one axis


@pytest.mark.parametrize(
    ("grid", "value", "computed", "message"),
    [
        ({"a/b": [1, 2]}, 1.0, "", "cannot be stored"),
        ({"a": ["fine", "a\0b"]}, 1.0, "", "cannot be stored"),
        ({"a": [1, 2]}, print, "x", "cannot be stored"),
        ({"a": range(10**4)}, ("i", np.zeros(10**6)), "x", "size of the gathered sweep"),
    ],
)
def test_what_cannot_be_kept_is_refused_before_the_work(
    grid, value, computed, message, tmp_path, capsys
):
    with pytest.raises(InputError, match=message):
        sweep(lambda **_: print(end="x") or {"y": value}, grid, tmp_path)
    assert capsys.readouterr().out == computed


def test_a_point_that_does_not_fit_the_others_fails_alone():
    def point(a):
        return {"y": np.datetime64("2020-01-01") if a == 2 else 1.0}

    with pytest.warns(UserWarning, match="1 of 3 points failed. At a = 2: .* cannot be gathered"):
        np.testing.assert_equal(sweep(point, {"a": [1, 2, 3]}).y.values, [1, np.nan, 1])


def test_an_array_without_a_dimension_stays_with_its_point():
    result = sweep(lambda a: {"curve": a * np.array([3.0, 1.0, 2.0])}, {"a": [1, 2]})
    assert result.curve.values.tolist() == [[3, 1, 2], [6, 2, 4]]


def test_labels_that_repeat_are_gathered_by_position():
    def point(a):
        return xr.Dataset({"y": ("time", [1, 2, 3])}, {"time": [0, a, a]})

    result = sweep(point, {"a": [1, 2]})
    assert result.time.values.tolist() == [[0, 1, 1], [0, 2, 2]]
    assert result.y.values.tolist() == [[1, 2, 3]] * 2


def test_names_that_a_sweep_uses_itself_are_not_lost():
    result = sweep(lambda a: {"failure": a / 4, "warning": "w", "input_norm": a}, {"a": [1, 2]})
    assert result.point_failure.values.tolist() == [0.25, 0.5]
    assert result.point_warning.values.tolist() == ["w", "w"]
    assert result.input_norm.values.tolist() == [1, 2]
    assert result.failure.values.tolist() == ["", ""]


def test_variables_keep_the_attributes_that_all_points_share():
    result = sweep(lambda a: {"y": ((), a, {"units": "days", "own": a})}, {"a": [1, 2]})
    assert result.y.attrs == {"units": "days"}


@pytest.mark.filterwarnings("ignore:1 of 2 points failed")
def test_bytes_beside_a_failed_point():
    result = sweep(lambda a: {"y": 1 / a, "tag": b"ab"}, {"a": [0, 1]})
    assert result.tag.values.tolist() == [b"", b"ab"]


def test_dates_and_durations_are_the_same_on_resuming(tmp_path):
    def point(a):
        days = np.array(["2020-01-01T00:00:00.000000001", "NaT"], "M8[ns]")
        return {"took": np.timedelta64(1500 * a, "ms"), "when": ("i", days)}

    first, second = (sweep(point, {"a": [1, 2]}, tmp_path) for _ in range(2))
    xr.testing.assert_identical(first, second)
