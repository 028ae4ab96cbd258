"""Gauss's product rule along the principal axes of the fields, for a smooth integrand.

It has no random part, so it keeps the symmetries of a fixed point to rounding.
"""

import functools
from typing import Any

import numpy as np
from scipy.special import roots_hermitenorm

from numerics.checks import Array
from numerics.gaussian.integrands import BLOCK_OF_POINTS, Integrand
from numerics.gaussian.lines import Laws

ORDERS = np.unique(np.geomspace(2, 6000, 40).astype(int)).tolist()  # of one axis
MOST_POINTS = 2**19
_axis_rule = functools.cache(roots_hermitenorm)


@functools.lru_cache(maxsize=256)
def _points(orders: tuple[int, ...], least: float) -> Array | None:
    """Rows of z with a weight appended, if that is above the `least`. They fill whole blocks."""
    rows = np.ones((1, 1))
    for z, weights in map(_axis_rule, orders):
        products = np.outer(rows[:, -1], weights / weights.sum())
        old, new = np.nonzero(products > least)
        if len(old) > MOST_POINTS:
            return None
        rows = np.column_stack([rows[old, :-1], z[new], products[old, new]])
    return np.vstack([rows, np.zeros((-len(rows) % BLOCK_OF_POINTS, rows.shape[1]))])


class ProductRule:
    """Each axis gets the order that reaches the `tolerance`. Each `variant` has more nodes."""

    def __init__(self, integrand: Integrand, tolerance: float, variant: int) -> None:
        self.integrand, self.tolerance, self.variant = integrand, tolerance, variant
        self._orders: dict[tuple, int] = {}

    def points(self, laws: Laws) -> Array | None:
        """Those for these fields, or None if there would be too many."""
        # An order depends on v, and on how far its axis moves each kind of field.
        moves = np.abs(laws.root).max(axis=0)[:, :, None] * self.integrand.kinds[:, None]
        v, orders = _rounded_up(np.abs(laws.v).max() + 0.5), []
        for row in _rounded_up(moves.max(axis=0) + 1e-4).tolist():
            if (key := (v, *row)) not in self._orders:
                self._orders[key] = self._order(laws, v, self.integrand.kinds @ row)
            orders.append(self._orders[key] + self.variant * (1 + self._orders[key] // 6))
        return _points(tuple(orders), self.tolerance / 10 ** (5 + self.variant))

    def _order(self, like: Laws, v: float, moves: Array) -> int:
        """The first order that the next two confirm, on lines through made-up networks of that
        size. The real one would not do: its integrand may happen to vanish."""
        rng, sums = np.random.default_rng(0), []
        lines = Laws(*(np.concatenate([part] * 3) for part in like))
        lines.mean[:] = rng.standard_normal(lines.mean.shape)
        lines.root[..., 0] = moves * rng.choice([-1, -0.4, 0.7, 1], lines.mean.shape)
        lines.v[:] = v * rng.uniform(-1, 1, lines.v.shape)
        for order in ORDERS:
            points = _points((order,) + (1,) * (self.integrand.rank - 1), 1e-30)
            sums.append(self.integrand.at_points(lines, [points], weighted=True))
            gap = np.ptp(sums[-3:], axis=0).max()
            if len(sums) > 2 and gap <= self.tolerance * np.abs(sums[-1]).max():
                break
        return ORDERS[len(sums) - 3]


def _rounded_up(sizes: Array) -> Any:
    return 2 ** (np.ceil(3 * np.log2(sizes)) / 3)
