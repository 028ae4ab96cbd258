"""The words of a rule, as symbols. They stand for one unit and one output, and carry no index."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from theory.activations.parser import parameter, x
from theory.dynamics import symbols as sym
from theory.dynamics.loss import PHI, Y

W, V, BIAS, LAMBDA, H, SLOPE, TIME = map(parameter, ("w", "v", "b", "lambda", "h", "slope", "t"))
TRACE = sp.Symbol("trace", positive=True)  # dot(x, x)/D

# No rule may give these another meaning.
FIXED = {"x": x, "y": Y, "phi": PHI, "D": sym.D, "t": TIME, "lambda": LAMBDA, "h": H}
FIXED |= {"w": W, "v": V, "b": BIAS}
# A rule that has no use of its own for these names gets this one.
USUAL = {"slope": SLOPE, "K": sym.K}
# Constants that mean the same in every rule. They cannot be negative.
RATES = {symbol.name: symbol for symbol in (sym.eta, sym.eta_v, sym.kappa)}

OWN = "own_"  # keeps a rule's names apart from those of the theory and of generated code


def own(name: str) -> sp.Symbol:
    """The symbol of a constant, a vector or a number."""
    return (FIXED | RATES).get(name) or sp.Symbol(OWN + name, real=True)


def field_of(vector: str) -> sp.Symbol:
    """dot(vector, x)/√D."""
    return sp.Symbol(f"lambda_{vector}", real=True)


def overlap_of(first: str, second: str) -> sp.Symbol:
    """dot(first, second)/D, for two vectors of one unit."""
    signs = {"nonnegative": True} if first == second else {"real": True}
    return sp.Symbol(f"dot_{first}_{second}", **signs)


def normal_of(draw: str) -> sp.Symbol:
    """The standard normal from which a draw is made."""
    return sp.Symbol(f"draw_{draw}", real=True)


class Activated(sp.Function):
    """Activated(order, u): g or g′ of u."""

    is_real = True


class OverUnits(sp.Function):
    """A sum over the units."""

    is_real = True


class OfOther(sp.Function):
    """Its argument for the unit whose vector a sum such as sum(lambda*w) adds."""

    is_real = True


class Coin(sp.Function):
    """Coin(p, z): 1 with the chance p, as the standard normal z decides, and otherwise 0."""

    is_real = True

    def _eval_power(self, exponent: sp.Expr) -> Any:
        return self if exponent.is_positive else None

    @property
    def margin(self) -> sp.Expr:
        """What is positive if the coin shows 1."""
        chance, normal = self.args
        return chance - (1 + sp.erf(normal / sp.sqrt(2))) / 2


class Choice(sp.Function):
    """Choice(test, a, b): a if the test is 1, and b if it is 0. The other may even be NaN.

    SymPy would lift the cases of a `Piecewise` out of a sum, and leave its index behind.
    """

    is_real = True

    def _numpycode(self, printer: Any) -> str:
        return "where({} > 0.5, {}, {})".format(*map(printer._print, self.args))


def without_cases(expr: sp.Expr) -> sp.Expr:
    """`expr` with steps and choices in place of each `Piecewise`. Ties keep their side."""

    def chosen(*cases: Any) -> sp.Expr:
        (value, condition), *others = cases
        if not others:
            return value if condition == sp.true else sp.nan
        test, other = _indicator(condition.to_nnf()), chosen(*others)
        if value.is_number and other.is_number:
            return other + test * (value - other)
        return Choice(test, value, other)

    return expr.replace(sp.Piecewise, chosen)


def _indicator(condition: Any) -> sp.Expr:
    if isinstance(condition, sp.And):
        return sp.Mul(*map(_indicator, condition.args))
    if isinstance(condition, sp.Or):
        return 1 - sp.Mul(*(1 - _indicator(part) for part in condition.args))
    if isinstance(condition, sp.Eq | sp.Ne):
        differs = sp.sign(condition.lhs - condition.rhs) ** 2
        return differs if isinstance(condition, sp.Ne) else 1 - differs
    return sp.Heaviside(condition.gts - condition.lts, int(isinstance(condition, sp.Ge | sp.Le)))


def degree(formula: sp.Expr, degrees: Mapping[sp.Expr, float]) -> float:
    """The degree of a formula in words that have these `degrees`; infinite if it is no polynomial
    in them. Any other word is a constant."""
    if formula in degrees or not formula.args:
        return degrees.get(formula, 0)
    parts = [degree(argument, degrees) for argument in formula.args]
    if formula.is_Mul:
        return sum(parts)
    if formula.is_Add or isinstance(formula, OverUnits | OfOther):
        return max(parts)
    if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
        return parts[0] * int(formula.exp)
    return float("inf") if any(parts) else 0


def shown(formula: sp.Expr) -> str:
    """A formula in the words that a rule is typed in, for a message."""
    dot, typed = sp.Function("dot"), dict[sp.Expr, sp.Expr]()
    for symbol in formula.free_symbols:
        kind, _, rest = symbol.name.partition("_")
        if kind in ("own", "draw"):
            typed[symbol] = sp.Symbol(rest)
        elif kind == "lambda" and rest:
            typed[symbol] = dot(sp.Symbol(rest), x) / sp.sqrt(sym.D)
        elif kind == "dot":
            typed[symbol] = dot(*map(sp.Symbol, rest.split("_"))) / sym.D
    plain = (
        formula.replace(Coin, lambda _, normal: normal)
        .replace(Activated, lambda order, u: sp.Function("g" + "'" * int(order))(u))
        .replace(OverUnits, sp.Function("sum"))
        .replace(OfOther, sp.Function("sum"))
        .replace(Choice, sp.Function("where"))
        .replace(sp.Heaviside, lambda u, _: sp.Function("step")(u))
        .xreplace(typed | {TRACE: dot(x, x) / sym.D})
    )
    return str(plain).replace("**", "^")
