"""The paper's form of the equations of motion is the one that is integrated, for every K."""

import pytest
import sympy as sp

from derivations.algebra.averages import BY_PARTS, I
from derivations.algebra.canonical import Conventions, SumOthers, canonical
from derivations.algebra.definitions import unfold
from derivations.paper import arranged
from derivations.paper.arranged import CONVENTIONS, MOTION, MOTION_AVERAGES, over_clusters
from theory.dynamics.symbols import K, Q, alpha, j, k, l, m, n, rho, tau, v, w

RATES = {"dm": MOTION.dm(), "dq": MOTION.dq(), "dv": MOTION.of(v[k])}


def remainder(rate, integrated):
    """A rate in the paper's form less one of `Motion`. Zero proves them equal, for every
    activation, width and number of clusters."""
    difference = unfold(over_clusters(rate) - integrated, MOTION_AVERAGES | BY_PARTS)
    return canonical(difference, CONVENTIONS)


@pytest.mark.parametrize("name", ["dm", "dq", "dv"])
def test_the_two_forms_are_equal(name):
    assert remainder(getattr(arranged, name), RATES[name]) == 0


@pytest.mark.parametrize(
    ("name", "slip"),
    [
        ("dm", {I["I22"][alpha, k, j]: I["I32"][alpha, k, j]}),
        ("dm", {Q[j, j]: Q[k, k]}),
        ("dq", {m[tau, alpha, l]: m[tau, alpha, k]}),
        ("dq", {rho[tau]: rho[tau] ** 2}),
    ],
)
def test_the_proof_fails_for_a_changed_equation(name, slip):
    assert remainder(getattr(arranged, name).xreplace(slip), RATES[name]) != 0


def over(body, *indices):
    return sp.Sum(body, *((index, 1, K) for index in indices))


R = sp.IndexedBase("R")
KNOWN = Conventions(symmetric=(Q,), orthogonal=(R,))


@pytest.mark.parametrize(
    ("expr", "is_zero"),
    [
        (over(v[j], j) ** 2 - over(v[j] * v[n], j, n), True),
        (over(v[j], j) ** 2 - over(v[j] ** 2, j), False),
        (over(Q[j, n] * v[j], j, n) - over(Q[j, n] * v[n], j, n), True),
        (over(w[j, n] * v[j], j, n) - over(w[j, n] * v[n], j, n), False),
        (SumOthers(v[j], (j, 1, K), k) + v[k] - over(v[n], n), True),
        (over(R[j, k] * R[j, n] * v[n], j, n) - v[k], True),
        (over(R[k, j] * R[j, n] * v[n], j, n) - v[k], False),
        (over(R[j, k] ** 2, j) + over(v[k], j) - 1 - K * v[k], True),
        (sp.Sum(v[j], (j, 1, n), (n, 1, K)) - sp.Sum(v[n], (n, 1, K), (j, 1, K)), False),
    ],
)
def test_the_normal_form_is_zero_exactly_when_the_written_out_sum_is(expr, is_zero):
    turn = sp.Matrix([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3
    written_out = KNOWN.applied(unfold(expr, {K: 3, k: 2, R: turn}))
    assert (sp.expand(written_out) == 0) == is_zero
    assert (canonical(expr, KNOWN) == 0) == is_zero
