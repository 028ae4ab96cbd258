"""Symbolic proofs: by the algebra of sums, or by closed forms for generic functions."""

import itertools
from collections import defaultdict

import sympy as sp

from derivations.algebra.canonical import canonical
from derivations.algebra.definitions import unfold
from derivations.checking.cases import Case, Limit, cases
from derivations.checking.functions import closed, degree, instantiated, stand_ins, undefined
from derivations.checking.refutation import search
from derivations.checking.statement import Evidence, Inconclusive, Method, Outcome, Statement
from theory.gaussian.cdf import NormalCDF
from theory.gaussian.unevaluated import Expectation

_SMOOTH = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.erf, sp.erfc, NormalCDF)


def prove(statement: Statement) -> Evidence:
    """Prove the statement, or raise `Inconclusive`."""
    if not (statement.provable and statement.by_rules) or statement.sampler:
        raise Inconclusive("no proof was tried")
    gap = unfold(statement.lhs - statement.rhs, statement.where)
    if canonical(gap, statement.conventions) == 0:
        detail = "by linearity and the algebra of sums, for all functions and sizes"
        return Evidence(Outcome.PROVED, Method.PROOF, detail)
    instances = list(cases(statement))
    sides = instances[0].sides
    if any(degree(sides, f) == sp.oo for f in undefined(sides)):
        raise Inconclusive("no proof applies, since it is not a polynomial in its functions")
    if not all(map(_holds, instances)):
        # Sums of two exponentials can satisfy a false identity of a higher degree.
        if undefined(sides) and not (found := search(statement, thorough=True)).passed:
            return found
        raise Inconclusive("SymPy did not reduce the difference to zero")
    names = ", ".join(map(str, undefined(sides)))
    detail = f"for all smooth {names}" if names else "from closed forms"
    if not statement.at and not instances[0].fixed:
        return Evidence(Outcome.PROVED, Method.PROOF, detail)
    sizes = (", ".join(f"{s} = {n}" for s, n in case.fixed.items()) for case in instances)
    return Evidence(Outcome.AGREES, Method.CASES, f"{detail}, at {'; and at '.join(sizes)}")


def _holds(case: Case) -> bool:
    gap = closed(instantiated(case.gap, stand_ins(case.sides)))
    if gap.has(sp.Integral, sp.Sum) and not gap.has(Expectation):
        gap = gap.doit()
    return all(map(_vanishes, _taylor(gap, case.limit) if case.limit else [gap]))


def _taylor(gap: sp.Expr, limit: Limit) -> list[sp.Expr]:
    """The derivatives at the limit that must vanish for the gap to be of the stated order."""
    small, order = limit.small, limit.order
    if not _is_analytic(gap, small):
        gap, denominator = sp.together(gap).as_numer_denom()
        rest, poles = sp.factor_terms(denominator).as_coeff_exponent(small)
        if not _is_analytic(gap / rest, small):
            raise Inconclusive(f"the sides are not known to be smooth in {limit.symbol}")
        order += poles
    derivatives = itertools.accumulate(range(1, order), lambda d, _: d.diff(small), initial=gap)
    return [derivative.xreplace({small: sp.S.Zero}) for derivative in derivatives]


def _is_analytic(expr: sp.Expr, small: sp.Symbol) -> bool:
    if expr == small or not expr.has(small):
        return True
    if not all(_is_analytic(argument, small) for argument in expr.args):
        return False
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return True
    if isinstance(expr, sp.Pow | sp.log | sp.asin | sp.acos):
        at_limit = expr.args[0].xreplace({small: sp.S.Zero})
        return not _vanishes(at_limit if isinstance(expr, sp.Pow | sp.log) else at_limit**2 - 1)
    return isinstance(expr, (sp.Add, sp.Mul, *_SMOOTH))


def _vanishes(expr: sp.Expr) -> bool:
    """Whether SymPy can reduce `expr` to zero. Sorting by exponentials keeps the work small."""
    expr = expr.xreplace({cdf: cdf.rewrite(sp.erf) for cdf in expr.atoms(NormalCDF)})
    rests = {power: sp.cancel(sp.together(part)) for power, part in _by_exponent(expr).items()}
    rest = sp.Add(*(part * sp.exp(power) for power, part in rests.items()))
    return rest == 0 or sp.simplify(rest) == 0


def _by_exponent(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """`expr` as Σ coefficient × exp(exponent)."""
    if isinstance(expr, sp.exp):
        return {sp.expand(expr.args[0]): sp.S.One}
    is_power = expr.is_Pow and expr.exp.is_Integer and expr.exp > 0
    if not expr.has(sp.exp) or not (expr.is_Add or expr.is_Mul or is_power):
        return {sp.S.Zero: expr}
    parts = [_by_exponent(part) for part in ([expr.base] * expr.exp if is_power else expr.args)]
    terms = defaultdict(list)
    if expr.is_Add:
        for power, coefficient in itertools.chain(*(part.items() for part in parts)):
            terms[power].append(coefficient)
    else:
        for choice in itertools.product(*(part.items() for part in parts)):
            powers, coefficients = zip(*choice, strict=True)
            terms[sp.Add(*powers)].append(sp.Mul(*coefficients))
    return {power: sp.Add(*coefficients) for power, coefficients in terms.items()}
