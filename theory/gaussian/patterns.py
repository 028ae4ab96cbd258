"""Which factors of a moment sit on which of its distinct fields."""

import itertools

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
