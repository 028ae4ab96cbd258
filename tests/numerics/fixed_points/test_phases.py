import numpy as np
import pytest
import xarray as xr

import numerics as nm
from numerics.solvers.boundaries import Transition, joined
from tests.numerics.fixed_points import referee

DIM = 400


def assert_sgd_agrees(point, sigma, activation, eta, margin):
    """SGD from near the centres, which knows nothing of the fixed point."""
    w = np.random.default_rng(0).normal(0, 0.2, (4, DIM))
    w[:, :2] += np.sqrt(DIM) * referee.CENTRES
    size = 1.2 if point.phase != "zero" else 0.3
    network, kappa = nm.Network(size * w, size * referee.LABELS, activation), float(point.kappa)
    times = np.linspace(10, 12, 10) / (eta * kappa)
    runs = nm.simulate(nm.Mixture.xor(DIM, sigma), network, nm.SGD(eta, kappa), times, 2, threads=1)
    assert float(runs.pmse.mean()) == pytest.approx(float(point.pmse), abs=margin)


@pytest.mark.slow
def test_kappa_and_eta_for_relu_with_each_phase_confirmed_by_sgd(tmp_path):
    ranges = {"eta": [0.3, 0.6], "kappa": [0.008, 0.08, 0.3]}
    found = nm.phase_diagram(nm.Mixture.xor(6, 0.3), 4, nm.SGD(0.1), ranges, starts=12)
    assert found.phase.values.tolist() == [["tilted", "aligned", "zero"]] * 2
    for kappa in ranges["kappa"]:
        assert_sgd_agrees(found.sel(eta=0.6, kappa=kappa), 0.3, "relu", 0.6, 1e-3)
    scan = nm.kappa_scan(0.3, [0.008, 0.3], eta=0.6)
    at_the_edge = found.boundary_kappa.values[found.boundary_eta == 0.6]
    np.testing.assert_allclose(sorted(at_the_edge), sorted(scan.bifurcation_kappa)[-2:], atol=1e-8)
    nm.save(found, tmp_path / "phases.nc")
    assert nm.load(tmp_path / "phases.nc").identical(found)


@pytest.mark.slow
def test_a_typed_formula_loses_to_zero_where_their_objectives_cross():
    g, ranges = "x*erfc(-x)/2", {"sigma": [0.2, 0.4], "kappa": [0.05, 0.25]}
    found = nm.phase_diagram(nm.Mixture.xor(6, 0.3), 4, nm.SGD(0), ranges, g, starts=12)
    assert found.phase.values.tolist() == [["aligned", "zero"]] * 2
    for kappa in ranges["kappa"]:
        assert_sgd_agrees(found.sel(sigma=0.4, kappa=kappa), 0.4, g, 0.1, 3e-3)
    assert {*found.boundary_type.values.ravel()} == {"crossing"}
    sigma, kappa = float(found.boundary_sigma[0, 2]), float(found.boundary_kappa[0, 2])
    guess = nm.Network(2 * referee.CENTRES, referee.LABELS)
    there = nm.xor_fixed_point(sigma, kappa, 4, g, guess=guess)
    assert there.pmse < 0.45
    assert float(there.objective) == pytest.approx(0.5, abs=1e-10)


def test_an_island_is_a_closed_curve_and_a_strip_is_two():
    places = [0.0, 1.0, 2.0], [0.0, 1.0, 2.0]
    island = [
        Transition((at, 1.0)[:: 1 - 2 * axis], axis, phases, "fold")
        for axis in (0, 1)
        for at, phases in ((0.5, ("sea", "land")), (1.5, ("land", "sea")))
    ]
    (curve,), unpaired = joined(island, places)
    (x, y), (dx, dy) = curve.points[:-1].T, np.diff(curve.points, axis=0).T
    assert not unpaired
    assert len(x) == 4
    assert curve.phases[0] == ("land" if x @ dy > y @ dx else "sea")
    strip = [
        Transition((at, row), 0, phases, "fold")
        for row in places[1]
        for at, phases in ((0.4, ("sea", "land")), (0.5, ("land", "sea")))
    ]
    assert [{*curve.points[:, 0]} for curve in joined(strip, places)[0]] == [{0.4}, {0.5}]


def test_saved_critical_lines_load_as_a_phase_diagram(tmp_path):
    lines = {
        "kappa_c": [0.23, 0.15, 0.092, 0.085],
        "kappa_star": [0.017, 0.027, 0.012, 0.0105],
        "kappa_leave": [np.nan, np.nan, 0.013, 0.0135],
        "kappa_return": [np.nan, np.nan, 0.009, 0.0046],
    }
    settings = {"kind": "phases", "mixture": "xor", "width": 4, "activation": "relu", "eta": 0.0}
    old = xr.Dataset({n: ("sigma", v) for n, v in lines.items()}, {"sigma": [0.1, 0.5, 1, 1.1]})
    nm.save(old.assign_attrs(settings), tmp_path / "old.nc")
    diagram = nm.load(tmp_path / "old.nc")
    assert diagram.attrs["kind"] == "phase_diagram"
    xr.testing.assert_equal(diagram[[*lines]], old)
    key = nm.plot(diagram).axes[0].get_legend().texts
    assert [text.get_text() for text in key[:4]] == ["zero", "aligned", "tilted", "out of plane"]


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"kappa": [0.1, 0.2]}, "two ranges"),
        ({"kappa": [0.1, 0.2], "Kappa": [0.1, 0.2]}, "two different"),
        ({"kappa": [0.1, 0.2], "width": [2, 4]}, "parameter"),
        ({"kappa": [0.1, 0.2], "sigma": [-1, 1]}, "negative"),
        ({"kappa": np.arange(200), "sigma": np.arange(200)}, "limit"),
    ],
)
def test_bad_ranges(ranges, message):
    with pytest.raises(nm.InputError, match=message):
        nm.phase_diagram(nm.Mixture.xor(6, 0.3), 4, nm.SGD(0), ranges)
