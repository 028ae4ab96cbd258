"""Scans of smooth activations, their transitions and their stated errors."""

import numpy as np
import pytest
from scipy.integrate import quad

import numerics as nm
from benchmarks import plain_fixed_points
from tests.numerics.fixed_points.test_scans import SIGMA, aligned

GOLU, DIM = "x*exp(-exp(-x))", 20
XOR = nm.Mixture.xor(DIM, 0.3)


@pytest.fixture(scope="module")
def one_unit():
    teacher = nm.Teacher(np.sqrt(DIM) * np.eye(1, DIM), [1], GOLU, 0.3)
    return nm.scan(nm.Mixture.gaussian(teacher), 1, nm.SGD(1), "kappa", [0.01, 0.2], GOLU, starts=8)


def test_one_unit_with_a_noisy_teacher(one_unit):
    best = one_unit.isel(kappa=0, branch=int(one_unit.best[:, 0].argmax("branch")))
    found = [best[name].item() for name in ("Q", "R", "v", "pmse")]
    np.testing.assert_allclose(found, [1.63908108, 1.25793823, 0.70676194, 0.00618995], atol=6e-9)
    exact = plain_fixed_points.one_unit(eta=1, kappa=0.01, noise=0.3)
    for name, value in zip(("Q", "R", "v", "pmse"), found, strict=True):
        assert abs(value - exact[name]) < one_unit.attrs[f"accuracy_{name}"] < 1e-9


def test_its_zero_solution_turns_stable_where_the_linear_terms_say(one_unit):
    overlap = quad(lambda z: z * z * np.exp(-np.exp(-z) - z * z / 2), -6, 12, epsabs=1e-13)[0]
    exact = overlap / np.sqrt(2 * np.pi) / np.e
    assert (
        abs(one_unit.bifurcation_kappa - exact).min() < one_unit.accuracy_bifurcation_kappa < 1e-7
    )


@pytest.mark.slow
def test_the_aligned_branch_of_golu_keeps_its_name_and_its_fold():
    found = nm.kappa_scan(0.3, [0.005, 0.006, 0.05, 0.2], 4, GOLU, eta=1)
    best = found.isel(kappa=1, branch=int(found.best[:, 1].argmax("branch")))
    assert best.branch_name == "aligned"
    assert best.tilt.max() < 1e-6
    folds = found.bifurcation_kappa[found.bifurcation_type == "fold"]
    assert folds.item() == pytest.approx(0.118, abs=5e-4)
    assert found.notes == []


def test_the_best_branch_of_silu_jumps_to_zero_below_its_fold():
    found = nm.kappa_scan(SIGMA, [0.08, 0.11], activation="silu")
    assert found.transition_kappa.item() == pytest.approx(0.08708238, abs=6e-9)
    assert found.accuracy_transition_kappa < 1e-8
    names = found.branch_name[found.transition_branches[0]].values.tolist()
    assert names == ["aligned", "zero"]
    assert found.transition_objective[0].diff("side").item() == pytest.approx(0, abs=1e-10)
    lines = nm.plot(found).axes[0].lines
    assert any(list(line.get_xdata()) == [found.transition_kappa.item()] * 2 for line in lines)


@pytest.mark.parametrize("offset", [0, 1e-9, -1e-9])
def test_a_bifurcation_among_the_values(offset):
    critical = aligned("kappa_c", 0.3)
    found = nm.kappa_scan(0.3, [0.1, critical + offset, 0.3])
    assert found.bifurcation_kappa.item() == pytest.approx(critical, abs=1e-10)


@pytest.mark.slow
def test_a_best_point_that_few_starts_reach_is_seen_as_that():
    found = nm.scan(XOR, 4, nm.SGD(0), "kappa", [0.0903, 0.091], GOLU, starts=200).isel(kappa=0)
    listed = nm.find_fixed_points(XOR, 4, nm.SGD(0, 0.0903), GOLU, starts=200, seed=1)
    assert listed.sizes["solution"] == 6
    assert found.share[found.best].item() == pytest.approx(0.1, abs=0.06)
    assert found.share.max() == pytest.approx(0.42, abs=0.1)


def test_the_general_scan_finds_what_that_of_xor_does():
    kappas = [0.01, 0.02]  # the aligned branch is unstable here, and joins the others further up
    own, general = nm.kappa_scan(0.3, kappas), nm.scan(XOR, 4, nm.SGD(0), "kappa", kappas)
    assert own.branch_name.values.tolist() == ["zero", "aligned", "tilted"]
    for pmse in own.pmse:
        assert abs(general.pmse - pmse).max("kappa").min() < 1e-10
