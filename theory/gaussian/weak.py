"""Expansions in a weak correlation, for generic functions and any means (B.3–B.7).

Split the covariance into blocks C, within which the variables are correlated, and a small rest V.
The density obeys a heat equation in its covariance, so p = exp(½ Σ V_ab ∂_a ∂_b) p₀, where the
blocks are independent under p₀. Each derivative of p₀ is a polynomial times p₀.
"""

import itertools
from typing import Any

import sympy as sp
from sympy.utilities.iterables import connected_components

from theory.errors import InputError
from theory.gaussian.unevaluated import Expectation


def weak_expansion(
    expr: Any, variables: Any, mean: Any, cov: Any, small: sp.Symbol, order: int = 1
) -> sp.Expr:
    """E[expr] up to `small`**`order`, in expectations over independent blocks of variables.

    The first four arguments are those of `expect`, but `expr` may hold undefined functions. Two
    variables are in different blocks if they are independent at `small` = 0. The functions need
    not be smooth. `doit` evaluates the expectations that remain.
    """
    joint = Expectation.of(expr, variables, mean, cov)
    blocks, terms = _hermite_series(joint, small, order)
    independent = Expectation.of(1, joint.variables, joint.mean, blocks)
    return sp.Add(
        *(
            coefficient * _factorised(independent, part * polynomial)
            for part in sp.Add.make_args(joint.body)
            for coefficient, polynomial in terms
        )
    )


def density_ratio(variables: Any, mean: Any, cov: Any, small: sp.Symbol, order: int = 1) -> sp.Expr:
    """p/p₀ up to `small`**`order`: the bracket of B.3."""
    _, terms = _hermite_series(Expectation.of(1, variables, mean, cov), small, order)
    return sp.Add(*(coefficient * polynomial for coefficient, polynomial in terms))


def _hermite_series(
    law: Expectation, small: sp.Symbol, order: int
) -> tuple[sp.Matrix, list[tuple[sp.Expr, sp.Expr]]]:
    """C, and the terms of p/p₀: each a coefficient and a product of centred variables."""
    if not isinstance(order, int) or order < 0:
        raise InputError(f"order must be a whole number, at least 0, not {order!r}")
    blocks = _blocks(law.cov, small)
    weak = law.cov - blocks
    n = len(law.variables)
    centred = sp.symbols(f"z:{n}", cls=sp.Dummy)
    # The inverse stays a table of symbols until the end, which keeps the polynomials small.
    precision, entries = sp.zeros(n), {}
    for group in blocks.connected_components():
        block = blocks.extract(group, group)
        determinant, adjugate = block.det(method="laplace"), block.adjugate(method="laplace")
        if determinant.subs(small, 0).expand() == 0:
            raise InputError(f"cov must be invertible at {small} = 0")
        for (i, a), (j, b) in itertools.product(enumerate(group), repeat=2):
            precision[a, b] = sp.Dummy()
            entries[precision[a, b]] = adjugate[i, j] / determinant
    score = precision * sp.Matrix(centred)

    def derivative(ratio: sp.Expr, a: int) -> sp.Expr:
        return ratio.diff(centred[a]) - score[a] * ratio

    powers = [sp.S.One]
    for power in range(1, order + 1):
        pairs = itertools.combinations(range(n), 2)
        step = sp.Add(*(weak[a, b] * derivative(derivative(powers[-1], a), b) for a, b in pairs))
        powers.append(sp.expand(step / power))
    gaps = [u - m for u, m in zip(law.variables, law.mean, strict=True)]
    return blocks, [
        (sp.factor(coefficient.xreplace(entries)), sp.Mul(*map(sp.Pow, gaps, degrees)))
        for ratio in powers
        for degrees, coefficient in sp.Poly(ratio, *centred).terms()
    ]


def _blocks(cov: sp.Matrix, small: sp.Symbol) -> sp.Matrix:
    """`cov` without the entries that join variables which are independent at `small` = 0."""
    if not isinstance(small, sp.Symbol):
        raise InputError(f"small must be a symbol, not {small!r}")
    limit = cov.subs(small, 0)
    block = {i: set(group) for group in limit.connected_components() for i in group}
    blocks = sp.Matrix(*cov.shape, lambda a, b: cov[a, b] if b in block[a] else 0)
    slope = (cov - blocks).diff(small).subs(small, 0)
    if sp.Matrix([limit, slope]).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise InputError(
            f"cov must be finite, and its weak entries of order {small}, at {small} = 0"
        )
    return blocks


def _factorised(law: Expectation, product: sp.Expr) -> sp.Expr:
    """E[product], as a product of expectations that are independent of each other."""
    factors = sp.Mul.make_args(product)
    blocks = [[law.variables[i] for i in group] for group in law.cov.connected_components()]
    links = [
        (a, b)
        for a, b in itertools.combinations(factors, 2)
        if any(a.has(*block) and b.has(*block) for block in blocks)
    ]
    groups = connected_components((list(factors), links))
    return sp.Mul(*(law.over(sp.Mul(*group)) for group in groups))
