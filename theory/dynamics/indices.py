"""Index notation for general K: sums that absorb Kronecker deltas, and their expansion."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator

import sympy as sp

from theory.dynamics.symbols import K, c, d, e, j, l, n

Limit = tuple[sp.Symbol, int, sp.Expr]  # an index, its first value and its last
Monomial = tuple[sp.Expr, tuple[Limit, ...]]  # a product, and the sums that run over it


def total(body: sp.Expr, limit: Limit) -> sp.Expr:
    """Σ body over an index. A Kronecker delta in that index is summed away."""
    index, first, last = limit
    parts = []
    for term in _distribute(body):
        deltas = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.KroneckerDelta)]
        partners = [other for d in deltas if index in d.args for other in set(d.args) - {index}]
        if partners:
            parts.append(term.subs(index, partners[0]))
        elif index in term.free_symbols:
            outside, inside = term.as_independent(index, as_Add=False)
            parts.append(outside * sp.Sum(inside, limit))
        else:
            parts.append(term * (last - first + 1))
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
    return expr.diff(variable).replace(sp.Sum, lambda body, *limits: totals(body, limits))


def totals(body: sp.Expr, limits: Iterable[Limit]) -> sp.Expr:
    """The `total` over each of the limits in turn."""
    for limit in limits:
        body = total(body, limit)
    return body


def index_names(limit: Limit) -> Iterator[sp.Symbol]:
    """Indices for a sum over the units or over the outputs, the usual ones first."""
    usual = (j, n, l) if limit[2] == K else (c, d, e)
    yield from usual
    yield from sp.numbered_symbols(usual[1].name, start=2, integer=True)


def monomials(
    expr: sp.Expr, names: Callable[[Limit], Iterable[sp.Symbol]], holding: Collection[sp.Expr] = ()
) -> list[Monomial]:
    """`expr` multiplied out: all of it, or the parts that are `holding` any of those symbols.
    Each sum gets an index of its own, the first free one of `names`."""

    def expand(node: sp.Expr) -> list[Monomial]:
        if holding and not node.has(*holding):
            return [(node, ())]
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
            taken = expr.free_symbols | body.atoms(sp.Symbol) | set(chosen.values())
            chosen[limit[0]] = next(name for name in names(limit) if name not in taken)
        result.append((body.xreplace(chosen), tuple((chosen[i], a, b) for i, a, b in limits)))
    return result
