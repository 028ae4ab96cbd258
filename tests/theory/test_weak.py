"""The weak-correlation expansion, against exact Gaussian expectations."""

import pytest
import sympy as sp

from theory import InputError, expect, weak_expansion
from theory.gaussian.unevaluated import Expectation

x, y, z, u = sp.symbols("x y z u", real=True)
eps = sp.Symbol("epsilon", real=True)
f, g = sp.symbols("f g", cls=sp.Function)

VARIABLES, MEAN = (x, y, z, u), (1, -2, sp.S.Half, 3)
# The blocks are {x, z}, {y} and {u}. One entry within a block depends on ε, and one between two
# blocks is of second order.
COV = [
    [2, eps, 1 + eps, -eps],
    [eps, 3, 2 * eps, eps**2],
    [1 + eps, 2 * eps, 1, 0],
    [-eps, eps**2, 0, 1],
]


def first_wrong_order(gap):
    return next(n for n in range(6) if sp.expand(gap.diff(eps, n).subs(eps, 0)) != 0)


@pytest.mark.parametrize("order", range(4))
def test_the_error_is_of_exactly_the_next_order(order):
    cov = [[2, eps, 1], [eps, 3, -2 * eps], [1, -2 * eps, 1]]
    arguments = (sp.exp(x + y / 2) * (1 + z), (x, y, z), MEAN[:3], cov)
    gap = weak_expansion(*arguments, eps, order).doit() - expect(*arguments)
    assert first_wrong_order(gap) == order + 1


def test_blocks_may_interleave_and_the_integrand_need_not_factorise():
    arguments = (sp.exp(x - y + u) * z + x * y * u**2, VARIABLES, MEAN, COV)
    assert first_wrong_order(weak_expansion(*arguments, eps).doit() - expect(*arguments)) == 2


def test_steps_need_no_derivative():
    steps = sp.Heaviside(x) * sp.Heaviside(y)
    expansion = weak_expansion(steps, (x, y), (0, 0), [[1, eps], [eps, 1]], eps, 5).doit()
    sheppard = sp.Rational(1, 4) + sp.asin(eps) / (2 * sp.pi)
    assert sp.expand(expansion - sheppard.series(eps, 0, 6).removeO()) == 0


def test_generic_functions_leave_one_expectation_for_each_block():
    expansion = weak_expansion(f(x) * g(z) * f(y), VARIABLES, MEAN, COV, eps)
    assert {mean.variables for mean in expansion.atoms(Expectation)} <= {(x, z), (y,), (u,)}


def test_an_expectation_binds_its_variables():
    mean = Expectation.of(x**2, x, x, 1)
    assert mean.subs(x, 3).doit() == 10
    assert Expectation.of(f(x), x, y, 1).free_symbols == {y}


@pytest.mark.parametrize(
    ("cov", "small", "order", "cause"),
    [
        ([[1, eps], [eps, 1]], eps, -1, "order"),
        ([[1, eps], [eps, 1]], 0.1, 1, "small"),
        ([[1, 1 - eps], [1 - eps, 1]], eps, 1, "invertible"),
        ([[1, sp.sqrt(eps)], [sp.sqrt(eps), 1]], eps, 1, "of order epsilon"),
    ],
)
def test_bad_input_is_named(cov, small, order, cause):
    with pytest.raises(InputError, match=cause):
        weak_expansion(f(x) * g(y), (x, y), (0, 0), cov, small, order)
