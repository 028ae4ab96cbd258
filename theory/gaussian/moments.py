"""The Gaussian moments of an activation, such as the paper's integrals (B.21, B.24)."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy as sp

from theory.activations.activation import Activation, activation
from theory.activations.parser import x
from theory.activations.pieces import Pieces
from theory.errors import InputError
from theory.gaussian import terms
from theory.gaussian.orthants import explicit
from theory.gaussian.rules import average

FIELD = -1  # in place of an order of derivative: the field λ itself

# The order of derivative of each factor. I1, I2, J1 and J2 have no names in the paper.
INTEGRALS = {
    "I1": (0,),
    "I2": (0, 0),
    "I31": (1,),
    "I32": (1, FIELD),
    "I22": (1, 0),
    "I3": (1, FIELD, 0),
    "I42": (1, 1),
    "I43": (1, 1, 0),
    "I4": (1, 1, 0, 0),
    "J1": (2,),
    "J2": (2, 0),
}


def integral_name(orders: tuple[int, ...]) -> str:
    """The name of any product, by falling orders: that in `INTEGRALS`, or as G10x for g′gλ."""
    names = {known: name for name, known in INTEGRALS.items()} | {(): "I0"}
    return names.get(orders) or "G" + "".join("x" if n == FIELD else str(n) for n in orders)


def orders_of(name: str) -> tuple[int, ...] | None:
    """The inverse of `integral_name`, or None for any other name. A suffix such as _f is left
    aside."""
    stem = name.partition("_")[0]
    if re.fullmatch("G[012x]+", stem):
        return tuple(FIELD if letter == "x" else int(letter) for letter in stem[1:])
    return (INTEGRALS | {"I0": ()}).get(stem)


# For each distinct field, the orders of the factors on it: ((1, 0), (1,)) is g′g(λ₁) g′(λ₂).
Pattern = tuple[tuple[int, ...], ...]


def statistics(n: int) -> tuple[list[sp.Symbol], list[list[sp.Symbol]]]:
    """The symbols m_i and Q_ij for the mean and the covariance of n fields."""

    def entry(i: int, j: int) -> sp.Symbol:
        name = f"Q_{min(i, j) + 1}{max(i, j) + 1}"
        return sp.Symbol(name, positive=True) if i == j else sp.Symbol(name, real=True)

    mean = [sp.Symbol(f"m_{i + 1}", real=True) for i in range(n)]
    return mean, [[entry(i, j) for j in range(n)] for i in range(n)]


def factor(g: Activation, orders: Sequence[int]) -> Pieces:
    """The product of derivatives of g on one field."""
    kinks = g.pieces().kinks
    identity = Pieces(kinks, (x,) * (len(kinks) + 1))
    return functools.reduce(operator.mul, (identity if n == FIELD else g.pieces(n) for n in orders))


def on_fields(g: Activation, pattern: Pattern, *others: Activation) -> list[tuple[Activation, Any]]:
    """Each field's function and orders. The last fields carry the `others` in place of g."""
    return list(zip([*[g] * (len(pattern) - len(others)), *others], pattern, strict=True))


def _fields(pattern: Pattern) -> terms.Variables:
    return sp.symbols(f"Lambda_1:{len(pattern) + 1}", real=True)


def integrand(
    g: Activation, pattern: Pattern, *others: Activation
) -> tuple[terms.Terms, terms.Variables]:
    """The terms of a moment's integrand, and its fields."""
    fields = _fields(pattern)
    factors = itertools.starmap(factor, on_fields(g, pattern, *others))
    return functools.reduce(terms.multiply, map(terms.of_pieces, factors, fields)), fields


def closed_form(g: Activation, pattern: Pattern) -> sp.Expr:
    """A moment in the symbols of `statistics`, arranged for numerical evaluation."""
    return average(*integrand(g, pattern), *statistics(len(pattern)))


def short_form(
    g: Activation,
    pattern: Pattern,
    mean: Sequence[sp.Expr],
    cov: Sequence[Sequence[sp.Expr]],
    *others: Activation,
    named: Callable[[sp.Expr], sp.Expr] | None = None,
) -> sp.Expr:
    """A moment in as few orthants as possible, for printing. See `on_fields` for `others`.

    If there is a way for sums to be `named`, the mean of each polynomial and of its slopes is.
    """
    fields = _fields(pattern)
    factors = []
    for i, (own, u) in enumerate(zip(on_fields(g, pattern, *others), fields, strict=True)):
        found = terms.with_densities_as_gates(terms.of_pieces(factor(*own), u), u)
        if named:
            found = {
                shape: _about_the_mean(p, u, mean[i], cov[i][i], named)
                for shape, p in found.items()
            }
        factors.append(found)
    product = functools.reduce(terms.multiply, factors)
    return average(product, fields, [*mean], [[*row] for row in cov])


def _about_the_mean(
    polynomial: sp.Expr, u: sp.Symbol, mean: sp.Expr, variance: sp.Expr, named: Callable
) -> sp.Expr:
    """Its Hermite series, whose coefficients are the means of its derivatives."""
    series, hermite, before = sp.S.Zero, sp.S.One, sp.S.Zero
    for n in range(sp.degree(polynomial, u) + 1):
        slope = average({(sp.S.Zero, ()): polynomial.diff(u, n)}, (u,), [mean], [[variance]])
        series += named(sp.expand(slope)) * hermite / sp.factorial(n)
        hermite, before = (u - mean) * hermite - n * variance * before, hermite
    return series


def integral(g: str | sp.Expr | Activation, which: str | Sequence[int]) -> sp.Expr:
    """E ∏ᵢ g⁽ᵒʳᵈᵉʳˢ⁽ⁱ⁾⁾(λᵢ) in closed form, in the symbols m_i and Q_ij.

    `which` lists the orders, or names an integral: I31, I32, I22, I3, I42, I43 or I4 of the
    paper, or I1 = E g, I2 = E gg, J1 = E g″, J2 = E g″g.
    """
    if isinstance(which, str) and which not in INTEGRALS:
        raise InputError(f"unknown integral {which!r}; the known ones are {', '.join(INTEGRALS)}")
    orders = INTEGRALS[which] if isinstance(which, str) else which
    pattern = tuple((n,) for n in orders) if isinstance(orders, Iterable) else ()
    if not pattern:
        raise InputError(f"which must name an integral or list one order or more, not {which!r}")
    return explicit(closed_form(activation(g), pattern))
