"""From a statement in index notation to scalar cases, in plain real symbols."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from derivations.algebra.averages import Average
from derivations.algebra.canonical import SumOthers
from derivations.algebra.definitions import rebound, unfold
from derivations.checking.statement import Statement
from theory.dynamics.symbols import g
from theory.gaussian.unevaluated import Expectation

_ACTIVATION, _ARGUMENT = sp.Function("g"), sp.Dummy("u", real=True)


@dataclass(frozen=True)
class Limit:
    """The limit of an expansion: `symbol` = `small`**`power`, and the error is `small`**`order`."""

    symbol: sp.Symbol
    small: sp.Symbol
    power: int
    order: int


@dataclass(frozen=True)
class Case:
    """The two sides, with the sizes and indices that had to be `fixed` to write them out."""

    sides: sp.Tuple
    fixed: dict[sp.Symbol, sp.Expr]
    limit: Limit | None

    @property
    def gap(self) -> sp.Expr:
        return self.sides[0] - self.sides[1]


def cases(statement: Statement) -> Iterator[Case]:
    """The statement itself if it has no sums, and otherwise small instances of it."""
    definitions = {**statement.where, **statement.at}
    sides = unfold(sp.Tuple(statement.lhs, statement.rhs), definitions)
    given = {key: value for key, value in statement.at.items() if key.is_Symbol}
    indexed = statement.at or sides.has(sp.Sum, SumOthers, sp.KroneckerDelta)
    for chosen in _choices(sides, statement.error) if indexed else [{}]:
        scalar = unfold(sides, definitions | chosen) if chosen else sides
        if scalar.has(Average):
            scalar = unfold(scalar.replace(_is_average, lambda a: a.gaussian()), definitions)
        scalar = statement.conventions.applied(scalar).replace(g, _as_derivative)
        scalar, limit = _in_small(_real(_bound_apart(scalar)), statement.error)
        yield Case(scalar, given | chosen, limit)


def _choices(sides: sp.Tuple, error: sp.Expr | None) -> list[dict[sp.Symbol, sp.Expr]]:
    """Values for the sizes and the free indices: first with indices apart, then all equal."""
    free = sides.free_symbols - (error or sp.S.One).free_symbols
    limits = sp.Tuple(*(total.limits for total in sides.atoms(sp.Sum)))
    slots = sp.Tuple(*(entry.indices for entry in sides.atoms(sp.Indexed, sp.KroneckerDelta)))
    sizes = sorted(limits.free_symbols & free, key=str)
    indices = sorted(slots.free_symbols & free - set(sizes), key=str)
    apart = {index: 1 + n % 2 for n, index in enumerate(indices)}
    apart |= {size: 3 + n % 2 for n, size in enumerate(sizes)}
    equal = dict.fromkeys(indices, 1) | dict.fromkeys(sizes, 2)
    return [apart] if apart == equal else [apart, equal]


def _is_average(node: sp.Basic) -> bool:
    return isinstance(node, Average)


def _as_derivative(order: sp.Integer, argument: sp.Expr) -> sp.Expr:
    if order == 0:
        return _ACTIVATION(argument)
    return sp.Subs(_ACTIVATION(_ARGUMENT).diff(_ARGUMENT, order), _ARGUMENT, argument)


def _bound_apart(expr: sp.Basic) -> sp.Basic:
    """Rename the variables of integration, so that a value given to a parameter misses them."""

    def renamed(node: sp.Expr) -> sp.Expr:
        inner = [part for part in node.args[0].atoms(Expectation, sp.Integral) if part != node]
        names = {
            variable: sp.Symbol(f"#{len(inner)}.{i}", real=True)
            for i, variable in enumerate(node.variables)
        }
        node = rebound(node, names)
        return node.over(node.body) if isinstance(node, Expectation) else node

    return expr.replace(lambda node: isinstance(node, Expectation | sp.Integral), renamed)


def _real(expr: sp.Basic) -> sp.Basic:
    """Make each entry a symbol, each symbol real, and each variance positive.

    Symbols of one name become one, as in `theory.expect`.
    """
    expr = expr.xreplace(
        {e: sp.Symbol(str(e), **e.base.assumptions0) for e in expr.atoms(sp.Indexed)}
    )
    variances = {entry for law in expr.atoms(Expectation) for entry in law.cov.diagonal()}
    facts: dict[str, dict[str, bool]] = {}
    for symbol in expr.atoms(sp.Symbol):
        extra = {"positive": True} if symbol in variances else {"real": True}
        facts.setdefault(symbol.name, {}).update(symbol.assumptions0 | extra)
    return expr.xreplace(
        {
            s: sp.Dummy(**facts[s.name]) if s.is_Dummy else sp.Symbol(s.name, **facts[s.name])
            for s in expr.atoms(sp.Symbol)
            if not (s.is_Dummy and s.is_real)
        }
    )


def _in_small(sides: sp.Tuple, error: sp.Expr | None) -> tuple[sp.Tuple, Limit | None]:
    """Write the symbol of the error as a power of one that tends to zero, and has no roots."""
    if error is None:
        return sides, None
    base, exponent = error.as_base_exp()
    symbol = next((s for s in sides.free_symbols if s.name == base.name), base)
    roots = [p.exp.q for p in sides.atoms(sp.Pow) if p.base == symbol and p.exp.is_Rational]
    power = math.lcm(exponent.q, *roots) * int(sp.sign(exponent))
    one_sided = power != 1 or symbol.is_nonnegative
    small = sp.Symbol("#small", positive=True) if one_sided else sp.Symbol("#small", real=True)
    value = -small if symbol.is_nonpositive else small
    return sides.xreplace({symbol: value**power}), Limit(base, small, power, int(exponent * power))
