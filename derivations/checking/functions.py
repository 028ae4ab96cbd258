"""Undefined functions, and the sums of exponentials that stand in for them.

An identity that is a polynomial of degree d in a function f is fixed by its values on sums of d
exponentials: polarisation makes it linear in each of d functions, and exponentials span a dense
set. So if it holds for c₁ exp(s₁u) + … + c_d exp(s_d u) with symbolic c and s, it holds for all f.
"""

import functools
from collections.abc import Mapping

import sympy as sp
from sympy.core.function import AppliedUndef

from derivations.checking.statement import Inconclusive
from theory.errors import NoClosedFormError
from theory.gaussian.unevaluated import Expectation

Functions = Mapping[sp.FunctionClass, sp.Lambda]

_LINEAR = (Expectation, sp.Integral, sp.Derivative, sp.Subs)


def undefined(expr: sp.Basic) -> dict[sp.FunctionClass, int]:
    """The undefined functions of `expr`, and how many arguments each takes."""
    return {call.func: len(call.args) for call in sorted(expr.atoms(AppliedUndef), key=str)}


@functools.lru_cache(maxsize=65536)
def degree(expr: sp.Basic, f: sp.FunctionClass) -> sp.Expr:
    """The degree of `expr` as a polynomial in f, which is ∞ if it is not one."""
    inner = [degree(argument, f) for argument in expr.args]
    if not any(inner):
        return sp.S(int(expr.func == f))
    if expr.is_Add or isinstance(expr, sp.Tuple):
        return max(inner)
    if expr.is_Mul:
        return sum(inner)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return inner[0] * expr.exp
    return inner[0] if isinstance(expr, _LINEAR) and not any(inner[1:]) else sp.oo


def stand_ins(expr: sp.Basic, terms: int | None = None) -> Functions:
    """A function with symbolic parameters for each undefined one.

    It is a sum of exponentials: `terms` of them, or as many as a proof needs. Where `expr` is not
    a polynomial in the function it is a bounded one, so that expectations still converge.
    """
    result = {}
    for f, arity in undefined(expr).items():
        arguments = sp.symbols(f"u_1:{arity + 1}" if arity > 1 else "u,", real=True)
        needed = degree(expr, f)
        shape, count = (_bounded, 1) if needed == sp.oo else (sp.exp, terms or int(needed))
        parts = []
        for n in range(count):
            size, *rates = (sp.Symbol(f"#{f}.{n}.{i}", real=True) for i in range(arity + 1))
            parts.append(size * shape(sum(s * u for s, u in zip(rates, arguments, strict=True))))
        result[f] = sp.Lambda(arguments, sp.Add(*parts))
    return result


def _bounded(u: sp.Expr) -> sp.Expr:
    return sp.tanh(u + sp.S.Half)


def instantiated(expr: sp.Basic, functions: Functions) -> sp.Basic:
    """`expr` for these functions, with its derivatives carried out."""

    def visit(node: sp.Expr) -> sp.Expr:
        if isinstance(node, AppliedUndef):
            return functions[node.func](*node.args)
        if isinstance(node, sp.Subs):
            return node.expr.xreplace(dict(zip(node.variables, node.point, strict=True)))
        if node.expr.has(sp.Piecewise):
            raise Inconclusive("SymPy drops the deltas of a Piecewise; use Max, Abs or Heaviside")
        body = closed(node.expr)
        if body.has(Expectation):
            raise Inconclusive("the derivative of an expectation that has no closed form")
        return body.diff(*node.variable_count)

    kinds = AppliedUndef | sp.Subs | sp.Derivative
    return expr.replace(lambda node: isinstance(node, kinds), visit)


def closed(expr: sp.Basic) -> sp.Basic:
    """`expr` with each expectation in closed form, where it has one."""
    return expr.replace(lambda node: isinstance(node, Expectation), _closed_form)


@functools.lru_cache(maxsize=4096)
def _closed_form(expectation: Expectation) -> sp.Expr:
    if jumps(expectation) and (fewer := _without_a_dependent(expectation)) is not None:
        return closed(fewer)
    steps = expectation.body.atoms(sp.sign, sp.Heaviside)
    split = {step: _by_factors(step, expectation.variables) for step in steps}
    try:
        value = expectation.xreplace(split).doit()
    except NoClosedFormError:
        return _term_by_term(expectation)
    # A curved kink is placed numerically, and its digits would then pass for exact ones.
    return expectation if value.has(sp.Float) else value


def jumps(expectation: Expectation) -> list[sp.Expr]:
    """What changes sign where the body jumps."""
    body = expectation.body
    gaps = [step.args[0] for step in body.atoms(sp.sign, sp.Heaviside)]
    return gaps + [test.lhs - test.rhs for test in body.atoms(sp.core.relational.Relational)]


def _without_a_dependent(expectation: Expectation) -> sp.Expr | None:
    """The same over fewer variables, if one is fixed by those before it. A step may then sit right
    on its jump, where the rules would take it for a half."""
    cov, mean, variables = expectation.cov, expectation.mean, expectation.variables
    for n in range(cov.rows):
        if sp.expand(cov[: n + 1, : n + 1].det(method="berkowitz")) == 0:
            weights = cov[:n, :n].LUsolve(cov[:n, n]) if n else []
            pulls = (w * (u - m) for w, u, m in zip(weights, variables, mean, strict=False))
            body = expectation.body.xreplace({variables[n]: sp.expand(mean[n] + sum(pulls))})
            return expectation.over(body) if body != expectation.body else None
    return None


def _by_factors(step: sp.Expr, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    """The sign of a product of random factors, as a product of signs. They are zero too rarely
    for an expectation to feel a step's value there."""
    factors = sp.Mul.make_args(step.args[0])
    random = [factor for factor in factors if factor.has(*variables)]
    if len(random) < 2 or not all(f.is_number or f in variables for f in factors):
        return step
    sign = sp.Mul(*map(sp.sign, factors))
    return sign if isinstance(step, sp.sign) else (1 + sign) / 2


def _term_by_term(expectation: Expectation) -> sp.Expr:
    """The same as a sum of expectations, if each is then over fewer variables."""
    terms = sp.Add.make_args(sp.expand(expectation.body, deep=False))
    terms = sp.Add.make_args(sp.Add(*map(sp.expand_mul, terms)))
    parts = [term.as_independent(*expectation.variables, as_Add=False) for term in terms]
    means = [expectation.over(part) for _, part in parts]
    if any(getattr(mean, "variables", ()) == expectation.variables for mean in means):
        return expectation
    return closed(sp.Add(*(weight * mean for (weight, _), mean in zip(parts, means, strict=True))))
