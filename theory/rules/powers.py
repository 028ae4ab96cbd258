"""Counting powers of D: what is left of a step as D grows."""

import sympy as sp

from theory.dynamics.symbols import D
from theory.errors import InputError
from theory.rules.words import Choice, OfOther, OverUnits, W, overlap_of, shown

GUARD = sp.Float(1e-100)  # stands for the ε in 1/(ε + √D |h|), which still keeps 0/0 away


def leading(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The power p and the factor c with which expr ~ c Dᵖ. Zero has the power −∞."""
    if not expr.has(D):
        return sp.S.Zero if expr != 0 else -sp.oo, expr
    if expr == D:
        return sp.S.One, sp.S.One
    if expr.is_Pow and expr.exp.is_number:
        power, factor = leading(expr.base)
        if expr.exp < 0 and expr.base.is_Add and not factor.is_positive and factor.is_nonnegative:
            factor += GUARD
        return power * expr.exp, factor**expr.exp
    if isinstance(expr, sp.Heaviside | sp.sign):
        power, factor = leading(expr.args[0])
        if sp.expand(expr.args[0] / D**power).has(D):
            raise InputError(
                f"the terms of {shown(expr)} have different powers of D. The smaller would still "
                "decide a tie, so leave it out, and write < or <="
            )
        return sp.S.Zero, expr.func(factor, *expr.args[1:])
    if isinstance(expr, Choice):
        power, branches = _largest(expr.args[1:])
        return power, Choice(leading(expr.args[0])[1], *branches)
    if expr.is_Mul:
        parts = [leading(part) for part in expr.args]
        return sp.Add(*(power for power, _ in parts)), sp.Mul(*(factor for _, factor in parts))
    if expr.is_Add or isinstance(expr, OverUnits | OfOther | sp.Abs | sp.Max | sp.Min):
        power, factors = _largest(expr.args)
    else:
        power, factors = sp.S.Zero, [_limit_inside(expr, argument) for argument in expr.args]
    factor = expr.func(*factors)
    if sp.expand(factor) != 0 and not factor.has(sp.zoo, sp.nan):
        return power, factor
    # The largest terms have cancelled.
    if expr.is_Add and (expanded := sp.expand(expr)) != expr:
        return leading(expanded)
    raise InputError(
        f"cannot take the limit of {shown(expr)} as D grows: write it to first order in 1/D"
    )


def _largest(exprs: tuple[sp.Expr, ...]) -> tuple[sp.Expr, list[sp.Expr]]:
    """The highest power among them, and the factor that each has at that power."""
    parts = [leading(expr) for expr in exprs]
    highest = max(power for power, _ in parts)
    return highest, [factor if power == highest else sp.S.Zero for power, factor in parts]


def _limit_inside(call: sp.Expr, argument: sp.Expr) -> sp.Expr:
    power, factor = leading(argument)
    if power > 0:
        cure = "" if factor.is_number else f": multiply {shown(argument)} by {shown(D**-power)}"
        raise InputError(f"{shown(call)} has no limit as D grows{cure}")
    return factor if power == 0 else sp.S.Zero


def limit(block: str, factor: sp.Expr, vector: sp.Expr, power: sp.Expr) -> sp.Expr:
    """c, where the step of a block holds `factor` × `vector`, and that factor ~ c D^`power`."""
    found, value = leading(factor)
    if found > power:
        terms = sp.Add.make_args(sp.expand_mul(factor, deep=False))
        term = max(terms, key=lambda term: leading(term)[0])
        is_rescaled = vector == W and factor.has(overlap_of("w", "w"))
        hint = ". To keep the norm of w, pass spherical=True" if is_rescaled else ""
        raise InputError(
            f"the step of {block} has no limit as D grows: multiply its term "
            f"{shown(term * vector)} by {shown(D ** (power - found))}{hint}"
        )
    return value if found == power else sp.S.Zero


def too_small(block: str, factor: sp.Expr, vector: sp.Expr, power: sp.Expr) -> InputError:
    """The error for a term whose `limit` is zero, and which the rule needs."""
    return InputError(
        f"the term {shown(factor * vector)} in the step of {block} does nothing as D grows: "
        f"multiply it by {shown(D ** (power - leading(factor)[0]))}"
    )
