"""Tables of moments over all tuples of units, from the few distinct ones.

I4[k, l, j, n] has K⁴ entries, but depends only on the set of units involved and on which factors
sit on which. So each sorted set of units is visited once, and the tables are gathered from that.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

Orders = tuple[int, ...]
Pattern = tuple[Orders, ...]  # for each distinct field, the orders of the factors on it


def pattern_of(orders: Orders, units: tuple[int, ...]) -> tuple[tuple[int, ...], Pattern]:
    """The distinct `units` in order, and the factors that each carries."""
    distinct = tuple(sorted(set(units)))
    on = [sorted(n for n, u in zip(orders, units, strict=True) if u == unit) for unit in distinct]
    return distinct, tuple(map(tuple, on))


def patterns(kinds: tuple[Orders, ...], size: int) -> tuple[Pattern, ...]:
    """Every way to spread the factors of one of the `kinds` over exactly `size` fields."""
    spreads = (
        pattern_of(orders, units)[1]
        for orders in kinds
        for units in itertools.product(range(size), repeat=len(orders))
    )
    return tuple(sorted({pattern for pattern in spreads if len(pattern) == size}))


@functools.lru_cache(maxsize=32)
def layout(kinds: tuple[Orders, ...], width: int) -> tuple[list[Any], list[Any]]:
    """The patterns and the sets of units to evaluate, and where each entry of a table is found."""
    groups = []
    places: dict[tuple[tuple[int, ...], Pattern], int] = {}
    for size in range(1, min(width, max(map(len, kinds))) + 1):
        needed, sets = patterns(kinds, size), list(itertools.combinations(range(width), size))
        groups.append((needed, np.array(sets).T))
        for pattern, units in itertools.product(needed, sets):
            places[units, pattern] = len(places)
    gathers = []
    for orders in kinds:
        tuples = itertools.product(range(width), repeat=len(orders))
        found = [places[pattern_of(orders, units)] for units in tuples]
        gathers.append(np.reshape(found, (width,) * len(orders)))
    return groups, gathers


def on_columns(function: Callable[..., Any], mean: Any, cov: Any, *more: float) -> Any:
    """A closed form as (patterns, n), for means (fields, n) and covariances (fields, fields, n)."""
    with np.errstate(all="ignore"):
        values = function(*mean, *cov[np.triu_indices(len(mean))], *more)
    return np.array([value + np.zeros(mean.shape[1]) for value in values])


def tables(
    evaluate: Callable[..., Any], kinds: tuple[Orders, ...], mean: Any, cov: Any
) -> list[Any]:
    """One table (C, K, …, K) for each kind, for fields with means (C, K) and covariances (C, K, K).

    `evaluate(patterns, mean, cov)` takes shapes (fields, points) and (fields, fields, points), and
    returns (patterns, points).
    """
    clusters, width = mean.shape
    groups, gathers = layout(kinds, width)
    mean, cov = mean.T, cov.transpose(1, 2, 0)
    values = []
    for needed, units in groups:
        size = len(units)
        batch = mean[units].reshape(size, -1), cov[units[:, None], units].reshape(size, size, -1)
        values.append(evaluate(needed, *batch).reshape(-1, clusters))
    distinct = np.concatenate(values).T
    return [distinct.take(gather, axis=1) for gather in gathers]
