"""Writes an integrand as a sum of polynomial × exp(quadratic) × steps, normal CDFs and deltas."""

import functools
import itertools
from typing import NamedTuple

import sympy as sp

from theory.activations.parser import x
from theory.activations.pieces import Pieces, split
from theory.activations.vetting import SWITCHES
from theory.errors import InputError, NoClosedFormError
from theory.gaussian.cdf import NormalCDF

STEP = -1
MAX_TERMS = 2000


class Gate(NamedTuple):
    """θ(form + offset + noise × ζ) for `order` STEP, else δ⁽ᵒʳᵈᵉʳ⁾(form + offset).

    `form` is linear in the variables, and ζ is a standard normal of the gate's own:
    with noise 1, the step averages to Φ(form + offset), and the delta to φ(form + offset).
    """

    form: sp.Expr
    offset: sp.Expr
    order: int = STEP
    noise: int = 0


Shape = tuple[sp.Expr, tuple[Gate, ...]]  # the exponent and the gates
Terms = dict[Shape, sp.Expr]  # the polynomial that multiplies each shape
Variables = tuple[sp.Symbol, ...]


def add(*summands: Terms) -> Terms:
    """The sum, with like terms collected."""
    total: Terms = {}
    for shape, polynomial in itertools.chain(*(summand.items() for summand in summands)):
        total[shape] = total.get(shape, 0) + polynomial
    expanded = {shape: sp.expand(polynomial) for shape, polynomial in total.items()}
    return {shape: polynomial for shape, polynomial in expanded.items() if polynomial != 0}


def multiply(left: Terms, right: Terms) -> Terms:
    """The product, with steps along one direction merged."""
    if len(left) * len(right) > MAX_TERMS:
        raise NoClosedFormError(f"the closed form would have more than {MAX_TERMS} terms")
    return add(
        *(
            {(a + b, gates): sign * p * q}
            for (a, these), p in left.items()
            for (b, those), q in right.items()
            for sign, gates in _merge(these + those)
        )
    )


def _merge(gates: tuple[Gate, ...]) -> list[tuple[int, tuple[Gate, ...]]]:
    """A product of gates, as a signed sum of products with one step at most in each direction."""
    steps = [i for i, gate in enumerate(gates) if gate.order == STEP and not gate.noise]
    for i, j in itertools.combinations(steps, 2):
        a, b = gates[i], gates[j]
        rest = tuple(gate for k, gate in enumerate(gates) if k not in (i, j))
        if a.form == b.form:
            return _merge((*rest, Gate(a.form, sp.Min(a.offset, b.offset))))
        if a.form == -b.form:
            beyond = _merge((*rest, Gate(a.form, sp.Min(a.offset, -b.offset))))
            return _merge((*rest, a)) + [(-sign, merged) for sign, merged in beyond]
    return [(1, tuple(sorted(gates, key=sp.default_sort_key)))]


def _term(polynomial: sp.Expr | int, *gates: Gate, exponent: sp.Expr = sp.S.Zero) -> Terms:
    return {(exponent, gates): sp.sympify(polynomial)}


def of_pieces(pieces: Pieces, u: sp.Symbol) -> Terms:
    """The terms of a function in pieces, at the variable `u`."""
    parts = [_term(d.weight, Gate(u, -d.place, d.order)) for d in pieces.deltas]
    for branch, low, high in pieces.intervals():
        for (exponent, gates), polynomial in of(branch.xreplace({x: u}), (u,)).items():
            # Steps open to the right, so that they are shared, unless the term grows that way:
            # then the difference of two huge tails would lose every digit.
            side = -1 if _opens_left(exponent, u, low, high) else 1
            start, end = (low, high) if side == 1 else (high, low)
            window = _term(1) if start.is_infinite else _term(1, Gate(side * u, -side * start))
            if not end.is_infinite:
                window = add(window, _term(-1, Gate(side * u, -side * end)))
            parts.append(multiply({(exponent, gates): polynomial}, window))
    return add(*parts)


def with_densities_as_gates(terms: Terms, u: sp.Symbol) -> Terms:
    """Each exp(−(au + b)²/2) as a delta with noise. It then shares an orthant with the erf
    whose derivative it is, which keeps formulas short."""
    parts = []
    for (exponent, gates), polynomial in terms.items():
        if exponent.coeff(u, 2) != 0 and not exponent.has(sp.I):
            a = sp.powdenest(sp.sqrt(-2 * exponent.coeff(u, 2)), force=True)
            b = -exponent.coeff(u, 1) / a
            polynomial *= sp.sqrt(2 * sp.pi) * sp.exp(sp.expand(exponent.coeff(u, 0) + b**2 / 2))
            exponent, gates = sp.S.Zero, (*gates, Gate(a * u, b, order=0, noise=1))
        parts.append({(exponent, gates): polynomial})
    return add(*parts)


def _opens_left(exponent: sp.Expr, u: sp.Symbol, low: sp.Expr, high: sp.Expr) -> bool:
    """Whether exp(exponent) between `low` and `high` needs steps θ(c − u), and not θ(u − c)."""
    if not exponent.has(u) or high.is_infinite:
        return False
    slope, curvature = exponent.coeff(u, 1), exponent.coeff(u, 2)
    if low.is_finite and (curvature.is_positive or (curvature == 0 and not slope.is_number)):
        raise NoClosedFormError(f"exp({exponent}) on an interval has no stable closed form")
    return bool(low.is_infinite or slope.is_positive)


def of(expr: sp.Expr, variables: Variables) -> Terms:
    """The terms of `expr`. Raises `NoClosedFormError` if it is not of this kind."""
    present = expr.free_symbols & set(variables)
    if not present or expr.is_Symbol:
        return add(_term(expr))
    kinked = any(switch.has(*present) for switch in expr.atoms(*SWITCHES))
    if len(present) == 1 and kinked and not expr.has(sp.DiracDelta, NormalCDF):
        (u,) = present
        if (pieces := _pieces(expr, u)) is not None:
            return of_pieces(pieces, u)
    if expr.is_Add:
        return add(*(of(term, variables) for term in expr.args))
    if expr.is_Mul:
        return functools.reduce(multiply, (of(factor, variables) for factor in expr.args))
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return functools.reduce(multiply, [of(expr.base, variables)] * int(expr.exp))
    if expr.is_Pow and expr.base.is_positive and not expr.base.has(*variables):
        return _exponential(expr.exp * sp.log(expr.base), variables)
    if isinstance(expr, sp.exp):
        return _exponential(expr.args[0], variables)
    if isinstance(expr, sp.sin | sp.cos | sp.sinh | sp.cosh):
        _linear(expr.args[0], variables)
        return of(expr.func(x).rewrite(sp.exp).xreplace({x: expr.args[0]}), variables)
    if isinstance(expr, sp.erf | sp.erfc):
        sign = 1 if isinstance(expr, sp.erf) else -1
        cdf = Gate(*_linear(sp.sqrt(2) * sign * expr.args[0], variables), noise=1)
        return add(_term(2, cdf), _term(-1 if sign == 1 else 0))
    if isinstance(expr, NormalCDF) and len(expr.args) == 1:
        return _term(1, Gate(*_linear(expr.args[0], variables), noise=1))
    if isinstance(expr, sp.Heaviside | sp.DiracDelta):
        return _step_or_delta(expr, variables)
    if isinstance(expr, SWITCHES):
        return of(in_steps(expr), variables)
    raise NoClosedFormError(f"no rule gives the Gaussian expectation of {expr}")


def _pieces(expr: sp.Expr, u: sp.Symbol) -> Pieces | None:
    """`expr` in pieces, if they lie the same way for all values of its other symbols."""
    others = sorted(expr.free_symbols - {u}, key=str)
    if x in others:
        return None
    values = {s: sp.Rational(-7 if s.is_negative else 7, 19 + i) for i, s in enumerate(others)}
    try:
        pieces, conditions = split(expr.xreplace({u: x}), values)
    except (InputError, TypeError):
        return None
    inexact = others and any(kink.has(sp.Float) for kink in pieces.kinks)
    return None if conditions or inexact else pieces


def in_steps(expr: sp.Expr) -> sp.Expr:
    """A switch on several variables, or on parameters, written with `Heaviside`."""
    if isinstance(expr, sp.Piecewise):
        (value, test), *others = expr.args
        if not isinstance(test, sp.Gt | sp.Ge | sp.Lt | sp.Le) or not others:
            raise NoClosedFormError(f"write the condition {test} with Heaviside steps")
        step = sp.Heaviside(test.gts - test.lts)
        return step * value + (1 - step) * sp.Piecewise(*others)
    if isinstance(expr, sp.Abs | sp.sign):
        u = expr.args[0]
        return (2 * sp.Heaviside(u) - 1) * (u if isinstance(expr, sp.Abs) else 1)
    return expr.rewrite(sp.Heaviside)


def _exponential(exponent: sp.Expr, variables: Variables) -> Terms:
    exponent = sp.expand(exponent)
    if not exponent.is_polynomial(*variables) or sp.total_degree(exponent, *variables) > 2:
        raise NoClosedFormError(f"the exponent {exponent} is not quadratic")
    return _term(1, exponent=exponent)


def _linear(expr: sp.Expr, variables: Variables) -> tuple[sp.Expr, sp.Expr]:
    """The linear form and the offset whose sum is `expr`."""
    offset, form = sp.expand(expr).as_independent(*variables, as_Add=True)
    if not form.is_polynomial(*variables) or sp.total_degree(form, *variables) != 1:
        raise NoClosedFormError(f"{expr} is not linear in the variables")
    return form, offset


def _step_or_delta(expr: sp.Expr, variables: Variables) -> Terms:
    """A step or a delta, scaled so that equal ones look equal."""
    form, offset = _linear(expr.args[0], variables)
    slope = next(form.coeff(u) for u in variables if form.has(u))
    scale = abs(slope) if slope.is_nonzero else sp.S.One
    order = STEP if isinstance(expr, sp.Heaviside) else int((*expr.args, 0)[1])
    return _term(scale ** -(order + 1), Gate(sp.expand(form / scale), offset / scale, order))
