"""What a formula may hold, and how large it may be."""

from collections.abc import Mapping

import sympy as sp
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom

from theory.errors import InputError
from theory.reading.functions import SMOOTH

MAX_LENGTH = 500  # characters
MAX_NODES = 400  # once named activations are written out
MAX_DEGREE = 16  # of one exponent, and of a product of powers
MAX_NUMBER = 10**30

SWITCHES = (sp.Max, sp.Min, sp.Abs, sp.sign, sp.Heaviside, sp.Piecewise)
_LOGIC = (ExprCondPair, Relational, BooleanAtom, sp.And, sp.Or, sp.Not, sp.ITE)
_ARITHMETIC = (sp.Symbol, sp.Number, sp.NumberSymbol, sp.Add, sp.Mul, sp.Pow)


def exact(value: float) -> sp.Rational:
    """The decimal that a float prints as: 1/10 for 0.1, and not its binary neighbour."""
    return sp.Rational(repr(value))


def require_small(expr: sp.Basic) -> None:
    """Refuse an expression with too many nodes, without visiting more than that many."""
    for count, _ in enumerate(sp.preorder_traversal(expr)):
        if count >= MAX_NODES:
            raise InputError(f"the formula is too long: it has more than {MAX_NODES} operations")


def degree(expr: sp.Basic) -> float:
    """A bound on the degree of the polynomials that expanding `expr` could make."""
    if expr.is_Atom or expr.is_number:
        return float(expr.is_Symbol and expr.name == "x")
    if expr.is_Pow and expr.exp.is_number and expr.exp.is_real:
        return degree(expr.base) * abs(float(expr.exp))
    degrees = [degree(argument) for argument in expr.args]
    return sum(degrees) if expr.is_Mul else max(degrees)


def build(function: type[sp.Basic], *arguments: sp.Basic) -> sp.Basic:
    """`function(*arguments)`, unless that is too large to work with or is not a real number."""
    if function is sp.Pow and arguments[1].is_number and abs(arguments[1]) > MAX_DEGREE:
        raise InputError(f"the exponent {arguments[1]} is past the limit of {MAX_DEGREE}")
    try:
        expr = function(*arguments)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"the formula is not a real function: {error}") from None
    require_small(expr)
    if degree(expr) > MAX_DEGREE:
        raise InputError(f"the degree of the formula is past the limit of {MAX_DEGREE}")
    if expr.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise InputError(f"the formula is not real and finite: a part of it is {expr}")
    if isinstance(expr, sp.Expr) and expr.is_number and expr != 0:
        value = expr.evalf()
        if not value.is_real:
            raise InputError(f"the formula is not real: it holds the number {expr}")
        too_fine = expr.is_Rational and expr.q > MAX_NUMBER**10
        if abs(value) > MAX_NUMBER or abs(value) < 1 / MAX_NUMBER or too_fine:
            raise InputError(f"the formula holds a number outside 1e-30 to 1e30: {sp.N(expr, 3)}")
    return expr


def rebuild(expr: sp.Basic, replacements: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """`expr` with symbols replaced and decimals made exact, vetting each node on the way up."""
    if isinstance(expr, sp.erfc):
        return rebuild(1 - sp.erf(*expr.args), replacements)
    if not isinstance(expr, SMOOTH + SWITCHES + _LOGIC + _ARITHMETIC):
        raise InputError(f"an activation cannot hold {type(expr).__name__}, as in {expr}")
    if expr.is_Float:
        return exact(float(expr))
    if expr.is_Atom:
        return replacements.get(expr, expr)
    return build(expr.func, *(rebuild(argument, replacements) for argument in expr.args))
