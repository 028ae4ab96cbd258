"""Searches, scans and phases of rules that descend no objective."""

import numpy as np
import pytest

import numerics as nm

DIM = 20
LINEAR = nm.Mixture.gaussian(nm.Teacher(np.sqrt(DIM) * np.eye(1, DIM), [1], "linear"))
# The gradient passes two filters, so a mode obeys λ(λ + a)² + ηa² = 0. At η = 2a, λ = ±ia.
DELAYED = """
    vector s = 0; vector m = 0
    s += a*h*x/sqrt(D) - a*s/D
    m += a*(s - m)/D
    w -= eta*m/D
"""
OJA = "w += eta*(y*x/sqrt(D) - c*w/D)"


@pytest.mark.filterwarnings("ignore:no stable fixed point")
@pytest.mark.parametrize(
    ("parameter", "values", "hopf"), [("eta", [0.5, 2], 1.4), ("a", [0.2, 1], 0.5)]
)
def test_a_hopf_bifurcation(parameter, values, hopf):
    rule = nm.Rule(DELAYED, eta=1, a=0.7, gradient_flow=True)
    found = nm.scan(LINEAR, 1, rule, parameter, values, "linear", starts=3)
    assert found.bifurcation_type.item() == "Hopf"
    gap = abs(found[f"bifurcation_{parameter}"].item() - hopf)
    assert gap < found.attrs[f"accuracy_bifurcation_{parameter}"] < 1e-7
    assert "objective" not in found


def test_a_search_with_noise():
    # R = 1/c, and the noise adds η E y²/2c to Q.
    found = nm.find_fixed_points(LINEAR, 1, nm.Rule(OJA, eta=0.4, c=2), "linear")
    assert (found.R.item(), found.Q.item()) == pytest.approx((0.5, 0.25 + 0.1), abs=1e-10)
    assert found.share.item() == 1


def test_the_best_constant_has_the_lowest_test_loss():
    # pmse = ½(1 − 1/c)² + η/4c
    found = nm.scan(LINEAR, 1, nm.Rule(OJA, eta=0.4, c=2), "c", [0.5, 1, 3], "linear", starts=3)
    assert found.best_c.item() == pytest.approx(1 / 0.9, abs=1e-4)


@pytest.mark.slow
def test_the_phases_of_a_typed_rule():
    rule, ranges = (
        nm.Rule(DELAYED, eta=1, a=1, gradient_flow=True),
        {"a": [0.5, 1], "eta": [0.5, 3]},
    )
    found = nm.phase_diagram(LINEAR, 1, rule, ranges, "linear", starts=2)
    assert found.phase.values.tolist() == [["1 unit", "none"]] * 2
    gap = abs(found.boundary_eta - 2 * found.boundary_a).max()
    assert gap < found.accuracy_boundary_eta + 2 * found.accuracy_boundary_a < 1e-6
    assert set(found.boundary_type.values.ravel()) == {"Hopf"}


def test_a_rule_that_leaves_w_alone_is_refused():
    with pytest.raises(nm.InputError, match="must move it"):
        nm.find_fixed_points(LINEAR, 1, nm.Rule("v -= (phi - y)*g(lambda)/D"))
