import sys

import matplotlib
import numpy as np
import pytest
import xarray as xr

import numerics as nm
from numerics.errors import InputError

TIMES = [0.0, 1, 2]
SIZES = {"run": 4, "time": 3, "cluster": 4, "unit": 3, "unit2": 3, "output": 2}


def result(kind, **dims):
    rng = np.random.default_rng(0)
    variables = {
        name: (spec.split(), rng.uniform(1, 2, [SIZES[dim] for dim in spec.split()]))
        for name, spec in dims.items()
    }
    return xr.Dataset(variables, {"time": TIMES}, {"kind": kind})


def test_theory_is_a_line_and_sgd_its_mean_with_a_band():
    both = result("comparison", pmse="time", pmse_sgd="run time")
    (axes,) = nm.plot(both).axes
    line, points = axes.lines
    assert (line.get_linestyle(), points.get_linestyle()) == ("-", "None")
    np.testing.assert_array_equal(line.get_xydata(), np.c_[TIMES, both.pmse])
    np.testing.assert_allclose(points.get_ydata(), both.pmse_sgd.mean("run"))
    top = (both.pmse_sgd.mean("run") + both.pmse_sgd.std("run", ddof=1)).max()
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(float(top))


def test_a_simulation_alone_is_drawn_as_points():
    simulation = result("simulation", pmse="run time")
    for drawn in (simulation, nm.sweep(lambda a: simulation, {"a": [1, 2]}, workers=1)):
        assert [line.get_linestyle() for line in nm.plot(drawn).axes[0].lines] == ["None"]


@pytest.mark.parametrize(
    ("name", "dims", "curves"),
    [
        ("M", "time cluster unit", 12),
        ("Q", "time unit unit2", 6),
        ("Q", "time cluster unit unit2", 24),
        ("v", "time unit output", 6),
        ("bias", "run time unit", 3),
        ("loss", "time", 1),
    ],
)
def test_each_distinct_entry_gets_a_curve(name, dims, curves):
    (axes,) = nm.plot(result("ode", **{name: dims})).axes
    assert len({tuple(line.get_ydata()) for line in axes.lines}) == curves


def test_a_trajectory_cut_short_at_its_start_can_be_drawn(tmp_path):
    start = result("simulation", pmse="run time", v="run time unit").isel(time=[0], run=[0])
    nm.plot(start, tmp_path / "figure.svg", log_time=True)
    assert b"<svg" in (tmp_path / "figure.svg").read_bytes()


def test_a_sweep_shows_each_point_at_its_own_last_time():
    def point(width, until):
        runs = [[9, width * until - 1], [9, width * until + 1]]
        return xr.Dataset({"pmse_sgd": (("run", "time"), runs)}, {"time": [0, until]})

    (axes,) = nm.plot(nm.sweep(point, {"until": [1, 5], "width": [4, 2, 3]}, workers=1)).axes
    assert [bars.lines[0].get_xydata().tolist() for bars in axes.containers] == [
        [[2, 2], [3, 3], [4, 4]],
        [[2, 10], [3, 15], [4, 20]],
    ]
    standard_error = axes.containers[0].lines[2][0].get_segments()[0][:, 1] - 2
    np.testing.assert_allclose(standard_error, [-1, 1])


def test_text_stays_text_and_nothing_global_changes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)
    monkeypatch.setitem(matplotlib.rcParams, "font.size", 31)
    grid = {"$a$": [r"$\bad{$", "b"], "g": [r"$\frac$", "_x"]}
    nm.plot(nm.sweep(lambda **_: {"$y^$": 1}, grid, workers=1), tmp_path / "figure.pdf")
    assert matplotlib.rcParams["font.size"] == 31


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("rates", {}, "has no plot"),
        ("ode", {"x": "eta"}, "no option 'x'"),
        ("ode", {"variables": ["w"]}, r"has \['pmse'\] to draw"),
        ("ode", {"path": "figure.doc"}, "pdf, png, svg"),
    ],
)
def test_bad_requests(kind, options, message):
    with pytest.raises(InputError, match=message):
        nm.plot(result(kind, pmse="time"), **options)
