"""Where a formula in several variables has kinks, and where it curves most."""

from collections.abc import Iterable

import sympy as sp

from theory.activations.pieces import deciders
from theory.activations.vetting import SWITCHES
from theory.reading.functions import SMOOTH


def kinks(formula: sp.Expr, *variables: sp.Symbol) -> list[sp.Expr]:
    """Smooth functions, between whose zeros `formula` is smooth and any sine or cosine in it
    runs through half a period at most."""
    tests = [test for node in formula.atoms(*SWITCHES) for test in deciders(node)]
    tests += [sp.sin(wave.args[0]) for wave in formula.atoms(sp.sin, sp.cos)]
    return _distinct_cases(tests, variables)


def bends(formula: sp.Expr, *variables: sp.Symbol) -> list[sp.Expr]:
    """The arguments of its exponentials, roots and the like. It curves most near their zeros."""
    inner = [call.args[0] for call in formula.atoms(*SMOOTH)]
    inner += [p.exp if p.base.is_number else p.base for p in formula.atoms(sp.Pow) if is_curved(p)]
    return _distinct_cases((u for u in inner if not u.has(*SMOOTH)), variables)


def is_curved(power: sp.Pow) -> bool:
    """Whether a power is no polynomial in its base."""
    return not (power.exp.is_Integer and power.exp > 0)


def _smooth_cases(expr: sp.Expr) -> list[sp.Expr]:
    """`expr` with each abs, max and min replaced by each of its branches in turn."""
    for node in expr.atoms(sp.Abs, sp.Max, sp.Min):
        branches = (node.args[0], -node.args[0]) if isinstance(node, sp.Abs) else node.args
        return [case for b in branches for case in _smooth_cases(expr.xreplace({node: b}))]
    return [expr]


def _distinct_cases(exprs: Iterable[sp.Expr], variables: tuple[sp.Symbol, ...]) -> list[sp.Expr]:
    cases = (case for expr in exprs for case in _smooth_cases(expr) if case.has(*variables))
    return list(sp.ordered({-case if case.could_extract_minus_sign() else case for case in cases}))
