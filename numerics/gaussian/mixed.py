"""Tables of moments that hold a teacher's label, as sums of moments of single-field functions."""

import collections
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.kinds import Integers, Vector
from numerics.gaussian.closed_forms import MOST_TERMS, is_tilted, size_of
from numerics.gaussian.groups import Group
from numerics.gaussian.methods import CLOSED_FORM, QUADRATURE
from numerics.gaussian.tables import Pattern, pattern_of
from theory import Activation
from theory.dynamics.target import LabelForm
from theory.gaussian import moments as symbolic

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


def shape_of(name: str, form: LabelForm, width: int) -> tuple[int, ...]:
    """The axes of a table, after that of the clusters."""
    return (width,) * len(orders_of(name)) + (form.width,) * name.endswith("_df")


def _products(name: str, form: LabelForm, features: list[int]) -> Iterator[Product]:
    """The products in a table's power of f, or in its slope, from these features less the noise."""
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
    form: LabelForm,
    names: tuple[str, ...],
    width: int,
    first_row: int,
    used: tuple[tuple[bool, ...], ...],
) -> Sums:
    """How to get the named tables, if each cluster has those features that are `used`.
    The teacher's fields follow the `first_row` others."""
    found: dict[tuple, tuple[dict, dict]] = collections.defaultdict(lambda: ({}, {}))
    entries, start, count = [], 0, len(form.features)
    for name in names:
        orders, shape = orders_of(name), (len(used), *shape_of(name, form, width))
        rows = start + np.arange(np.prod(shape)).reshape(shape)
        start += rows.size
        for alpha, is_used in enumerate(used):
            for product in _products(name, form, np.flatnonzero(is_used).tolist()):
                first, second, *_ = (*(alpha * count + i for i in product.features), -1)
                for units in itertools.product(range(width), repeat=len(orders)):
                    distinct, ridges, pattern = _moment(orders, units, product.factors)
                    fields = alpha, *distinct, *(first_row + form.columns[i] for i in ridges)
                    kind = len(distinct), *(form.functions[i] for i in ridges)
                    patterns, sets = found[kind]
                    which = patterns.setdefault(pattern, len(patterns))
                    column = sets.setdefault(fields, len(sets))
                    row = rows[alpha, *units, *product.field]
                    entries.append((kind, row, which, column, first, second))
    groups, offsets, size = [], {}, 0
    for kind, (patterns, sets) in found.items():
        groups.append(Group(tuple(patterns), kind[1:], np.transpose(list(sets))))
        offsets[kind], size = (size, groups[-1].columns), size + groups[-1].size
    table = [
        (row, offsets[kind][0] + which * offsets[kind][1] + column, first, second)
        for kind, row, which, column, first, second in entries
    ]
    return Sums(groups, *np.array(table, np.int64).reshape(-1, 4).T.copy())


def add_up(rows: Integers, places: Integers, weights: Vector, values: Vector, out: Vector) -> None:
    """The kernel that turns the values of the groups of `Sums` into the tables."""
    for i in range(len(out)):
        out[i] = 0.0
    for i in range(len(rows)):
        out[rows[i]] += weights[i] * values[places[i]]
