"""The mean over fresh draws, of an expression in index notation that is a polynomial in them.

Draws of different units are independent. So the mean of a product is a sum over the partitions of
its factors, in which each part has one unit, and counts with the cumulant of its size.
"""

import functools
from collections.abc import Collection

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from theory.dynamics.indices import index_names, monomials, totals
from theory.rules.words import Coin


def mean_over_draws(expr: sp.Expr, normals: Collection[sp.IndexedBase]) -> sp.Expr:
    """The mean over the entries of these tables, and over the coins that they decide."""
    if not expr.has(*normals):
        return expr
    terms = []
    for body, limits in monomials(expr, index_names, holding=normals):
        for table in normals:
            rest, product = body.as_independent(table.label, as_Add=False)
            powers = product.as_powers_dict().items() if product.has(table) else ()
            body = rest * _mean([draw for draw, power in powers for _ in range(power)])
        terms.append(totals(body, limits))
    return sp.Add(*terms)


def _mean(draws: list[sp.Expr]) -> sp.Expr:
    """The mean of a product of draws from one law."""
    if not draws:
        return sp.S.One
    units = [(draw.args[1] if isinstance(draw, Coin) else draw).indices[0] for draw in draws]

    def part(places: list[int]) -> sp.Expr:
        first, *others = dict.fromkeys(units[place] for place in places)
        is_one_unit = sp.Mul(*(sp.KroneckerDelta(first, other) for other in others))
        return is_one_unit * _cumulant(draws[places[0]], len(places))

    return sp.Add(*(sp.Mul(*map(part, parts)) for parts in multiset_partitions(len(draws))))


def _cumulant(draw: sp.Expr, order: int) -> sp.Expr:
    if not isinstance(draw, Coin):
        return sp.Integer(order == 2)
    return _coin_cumulant(order)(draw.args[0])


@functools.cache
def _coin_cumulant(order: int) -> sp.Lambda:
    """By the recursion κₙ₊₁ = p(1 − p) dκₙ/dp."""
    p = sp.Dummy("p")
    if order == 1:
        return sp.Lambda(p, p)
    return sp.Lambda(p, sp.factor(p * (1 - p) * _coin_cumulant(order - 1)(p).diff(p)))
