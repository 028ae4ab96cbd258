"""Index notation for general K: sums that absorb Kronecker deltas, and their expansion."""

import itertools
from collections.abc import Callable, Iterable

import sympy as sp

Limit = tuple[sp.Symbol, int, sp.Expr]  # an index, its first value and its last
Monomial = tuple[sp.Expr, tuple[Limit, ...]]  # a product, and the sums that run over it


def total(body: sp.Expr, limit: Limit) -> sp.Expr:
    """Σ body over an index. A Kronecker delta in that index is summed away."""
    index = limit[0]
    if not body.has(sp.KroneckerDelta):
        outside, inside = body.as_independent(index, as_Add=False)
        return outside * sp.Sum(inside, limit) if body != 0 else body
    parts = []
    for term in _distribute(body):
        deltas = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.KroneckerDelta)]
        partners = [other for d in deltas if index in d.args for other in set(d.args) - {index}]
        if partners:
            parts.append(term.subs(index, partners[0]))
        else:
            outside, inside = term.as_independent(index, as_Add=False)
            parts.append(outside * sp.Sum(inside, limit))
    return sp.Add(*parts)


def _distribute(expr: sp.Expr) -> list[sp.Expr]:
    """The terms of `expr`, opening only the brackets that hide a Kronecker delta."""
    if not expr.has(sp.KroneckerDelta) or not (expr.is_Add or expr.is_Mul):
        return [expr]
    opened = [_distribute(argument) for argument in expr.args]
    if expr.is_Add:
        return list(itertools.chain(*opened))
    return [sp.Mul(*factors) for factors in itertools.product(*opened)]


def derivative(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """∂expr/∂variable, where either may carry indices."""
    return expr.diff(variable).replace(sp.Sum, lambda body, *limits: _totals(body, limits))


def _totals(body: sp.Expr, limits: Iterable[Limit]) -> sp.Expr:
    for limit in limits:
        body = total(body, limit)
    return body


def monomials(expr: sp.Expr, names: Callable[[Limit], Iterable[sp.Symbol]]) -> list[Monomial]:
    """`expr` multiplied out. Each sum gets an index of its own, the first free one of `names`."""

    def expand(node: sp.Expr) -> list[Monomial]:
        if node.is_Add:
            return [term for argument in node.args for term in expand(argument)]
        if isinstance(node, sp.Sum):
            fresh = {index: sp.Dummy(integer=True) for index in node.variables}
            limits = tuple((fresh[index], first, last) for index, first, last in node.limits)
            return [(body, limits + inner) for body, inner in expand(node.function.subs(fresh))]
        if node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp > 1):
            factors = node.args if node.is_Mul else [node.base] * int(node.exp)
            return [
                (sp.Mul(*(body for body, _ in choice)), sum((limits for _, limits in choice), ()))
                for choice in itertools.product(*map(expand, factors))
            ]
        return [(node, ())]

    result = []
    for body, limits in expand(expr):
        chosen: dict[sp.Symbol, sp.Symbol] = {}
        for limit in limits:
            taken = expr.free_symbols | set(chosen.values())
            chosen[limit[0]] = next(name for name in names(limit) if name not in taken)
        result.append((body.xreplace(chosen), tuple((chosen[i], a, b) for i, a, b in limits)))
    return result
