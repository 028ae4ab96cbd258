"""Tables of moments over all tuples of units, as sums of the few distinct ones.

I4[k, l, j, n] has K⁴ entries, but depends only on the set of units involved and on which factors
sit on which. So each sorted set of units is visited once. A teacher's label is a sum of products
of single-field functions, each of which adds its fields to such a set.
"""

import collections
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.closed_forms import MOST_TERMS, is_tilted, size_of
from numerics.codegen.kinds import Integers, Vector
from numerics.gaussian.groups import Group
from numerics.gaussian.methods import CLOSED_FORM, QUADRATURE
from theory import Activation
from theory.dynamics.target import LabelForm
from theory.gaussian import moments as symbolic
from theory.gaussian.patterns import Pattern, pattern_of

MOST_FIELDS_WITH_LABEL = 6  # in one closed form, of which four at most can have steps

Factors = tuple[tuple[int, int], ...]  # the ridge and the order of derivative of each


class Product(NamedTuple):
    """One product in f, f² or ∂f/∂ν: of which features, and by which field ν if any."""

    features: tuple[int, ...]
    factors: Factors
    field: tuple[int, ...] = ()


class Sums(NamedTuple):
    """Entry `rows[i]` of the joined tables gains the groups' value `places[i]`, times the
    two coefficients `first[i]` and `second[i]`. A last coefficient of 1 stands in for none."""

    groups: list[Group]
    rows: Array
    places: Array
    first: Array
    second: Array


def orders_of(name: str) -> tuple[int, ...]:
    """The derivatives of g in a table such as I42_ff."""
    return symbolic.orders_of(name) or ()


def shape_of(name: str, form: LabelForm | None, width: int) -> tuple[int, ...]:
    """The axes of a table, after that of the clusters."""
    return (width,) * len(orders_of(name)) + (
        (form.width,) if form and name.endswith("_df") else ()
    )


def _products(name: str, form: LabelForm | None, features: list[int]) -> Iterator[Product]:
    """The products in a table's power of f, or in its slope, from these features less the noise."""
    if not form:
        yield Product((), ())
        return
    ridges = {
        i: _ridges_in(form, i) for i in features if i != len(form.columns) or not form.is_noisy
    }
    if not name.endswith("_df"):
        for chosen in itertools.product(ridges, repeat=name.count("f")):
            yield Product(chosen, tuple((ridge, 0) for i in chosen for ridge in ridges[i]))
        return
    for i, own in ridges.items():
        for place, moved in enumerate(own):
            factors = tuple((ridge, int(n == place)) for n, ridge in enumerate(own))
            yield Product((i,), factors, (form.columns[moved],))


@functools.lru_cache(maxsize=4096)
def _ridges_in(form: LabelForm, feature: int) -> tuple[int, ...]:
    if feature < len(form.functions):
        return (feature,)
    powers = sp.Poly(form.features[feature], *form.ridges).monoms()[0]
    return tuple(ridge for ridge, power in enumerate(powers) for _ in range(power))


def _moment(orders: tuple[int, ...], units: tuple[int, ...], factors: Factors) -> tuple:
    """The distinct units, the distinct ridges, and the pattern on both."""
    distinct, pattern = pattern_of(orders, units)
    ridges, own = pattern_of(tuple(n for _, n in factors), tuple(i for i, _ in factors))
    return distinct, ridges, pattern + own


@functools.lru_cache(maxsize=256)
def method_of(g: Activation, form: LabelForm, name: str) -> str | None:
    """What gives a table, in words; None if only an integral over all fields can."""
    for term in form.terms:
        ridges = term.as_powers_dict().items() if term != 1 else ()
        # The slope of a power would multiply a delta by the jump that it comes from.
        if not all(
            u.is_Symbol and (n == 1 or (n.is_Integer and n > 0 and not _jumps(form, u)))
            for u, n in ridges
        ):
            return None
    orders, kinds = orders_of(name), set[tuple[Pattern, tuple[Activation, ...]]]()
    # Two ridges of each function stand for all that occur alone.
    few = [i for i, f in enumerate(form.functions) if form.functions[:i].count(f) < 2]
    for product in _products(name, form, [*few, *range(len(form.functions), len(form.features))]):
        for units in itertools.product(range(len(orders)), repeat=len(orders)):
            _, ridges, pattern = _moment(orders, units, product.factors)
            kinds.add((pattern, tuple(form.functions[i] for i in ridges)))
    most = 32 if len(orders) > 1 else MOST_TERMS
    numerical = [pattern for pattern, others in kinds if not _is_closed(g, pattern, others, most)]
    if any(len(pattern) > 2 for pattern in numerical):
        return None
    return QUADRATURE if numerical else CLOSED_FORM


def _jumps(form: LabelForm, ridge: sp.Symbol) -> bool:
    return bool(activations.deltas(form.functions[form.ridges.index(ridge)], 1))


def _is_closed(g: Activation, pattern: Pattern, others: tuple[Activation, ...], most: int) -> bool:
    if len(pattern) <= 2:
        return not pattern or size_of(g, pattern, *others) <= MOST_TERMS
    is_short = len(pattern) <= MOST_FIELDS_WITH_LABEL and size_of(g, pattern, *others) <= most
    return is_short and not any(map(is_tilted, (g, *others)))


@functools.lru_cache(maxsize=32)
def sums(
    form: LabelForm | None,
    names: tuple[str, ...],
    width: int,
    first_row: int,
    used: tuple[tuple[bool, ...], ...],
) -> Sums:
    """How to get the named tables, if each cluster has those features that are `used`.
    The teacher's fields follow the `first_row` others. Without a `form` they hold no label."""
    columns, functions = (form.columns, form.functions) if form else ((), ())
    found: dict[tuple, tuple[dict, dict]] = collections.defaultdict(lambda: ({}, {}))
    entries, start = [], 0
    for name in names:
        orders, shape = orders_of(name), (len(used), *shape_of(name, form, width))
        rows = start + np.arange(math.prod(shape)).reshape(shape)
        start += rows.size
        for alpha, is_used in enumerate(used):
            products = _products(name, form, np.flatnonzero(is_used).tolist())
            for product, spread in itertools.product(products, _spreads(len(orders), width)):
                first, second, *_ = (*(alpha * len(is_used) + i for i in product.features), -1, -1)
                distinct, ridges, pattern = _moment(orders, spread, product.factors)
                kind = len(distinct), *(functions[i] for i in ridges)
                units = _sets(width, len(distinct))
                patterns, blocks = found[kind]
                block = blocks.setdefault(
                    (alpha, *(first_row + columns[i] for i in ridges)), len(blocks)
                )
                own = np.atleast_1d(rows[alpha, *units[list(spread)], *product.field])
                which = patterns.setdefault(pattern, len(patterns))
                entries.append((kind, own, which, block * len(own), first, second))
    groups, offsets, size = {}, {}, 0
    for kind, (patterns, blocks) in found.items():
        units, fixed = _sets(width, kind[0]), np.transpose(list(blocks))
        fixed = fixed.repeat(units.shape[1], axis=1)
        sets = np.vstack([fixed[:1], np.tile(units, len(blocks)), fixed[1:]])
        groups[kind], offsets[kind] = Group(tuple(patterns), kind[1:], sets), size
        size += groups[kind].size
    table = [np.empty((4, 0), np.int64)]
    for kind, own, which, column, first, second in entries:
        places = offsets[kind] + which * groups[kind].columns + column + np.arange(len(own))
        table.append(np.array(np.broadcast_arrays(own, places, first, second)))
    return Sums([*groups.values()], *np.hstack(table))


@functools.cache
def _spreads(factors: int, width: int) -> list[tuple[int, ...]]:
    """Each way to put so many factors on the first few units, with at least one on each."""
    every = itertools.product(range(min(factors, width)), repeat=factors)
    return [spread for spread in every if len({*spread}) == 1 + max(spread, default=-1)]


@functools.lru_cache(maxsize=32)
def _sets(width: int, size: int) -> Array:
    """Each sorted set of so many units, as a column."""
    return np.array([*itertools.combinations(range(width), size)], np.int64).T


def add_up(rows: Integers, places: Integers, weights: Vector, values: Vector, out: Vector) -> None:
    """The kernel that turns the values of the groups of `Sums` into the tables."""
    for i in range(len(out)):
        out[i] = 0.0
    for i in range(len(rows)):
        out[rows[i]] += weights[i] * values[places[i]]
