"""The state of the ODE as named blocks, and as one vector."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array


class State(NamedTuple):
    """The blocks of a state. Its rows are the K units' first layer, and then K for each of the
    rule's own vectors.

    Attributes
    ----------
    w, S
        Shapes (modes, rows) and (groups, rows, rows).
    v, b
        The second layer, and the biases: (K,), or (0,) if there are none.
    own
        A row of K for each of the rule's own numbers.
    """

    w: Array
    S: Array
    v: Array
    b: Array
    own: Array


class Layout:
    """Where the blocks of a state lie in a vector. That holds the upper triangle of each S, and
    one entry for each of the rule's numbers that `is_shared` by all units.

    Attributes
    ----------
    places
        A `State` with the position of each entry in the vector.
    unit, other
        The unit that each coordinate belongs to; and for S[k, l] also that of l, or else K.
    """

    def __init__(self, like: State, is_shared: Sequence[bool] = ()) -> None:
        self.width, self.rows = width, rows = len(like.v), like.w.shape[1]
        first, second = np.triu_indices(rows)
        sizes = [like.w.size, len(like.S) * len(first), like.v.size, like.b.size]
        sizes += [1 if shared else width for shared in is_shared]
        self.size = sum(sizes)
        w, upper, v, b, *numbers = np.split(np.arange(self.size), np.cumsum(sizes)[:-1])
        S = np.empty(like.S.shape, int)
        S[:, first, second] = S[:, second, first] = upper.reshape(len(S), len(first))
        own = np.array([np.broadcast_to(places, width) for places in numbers], int)
        self.places = State(
            w.reshape(like.w.shape), S, v.reshape(like.v.shape), b, own.reshape(-1, width)
        )
        units, of_row = np.arange(width), np.arange(rows) % width
        of_v = units.reshape(-1, *[1] * (like.v.ndim - 1))
        lower, higher = np.minimum.outer(of_row, of_row), np.maximum.outer(of_row, of_row)
        self.unit = self.filled(of_row, lower, of_v, units[: len(b)], units).astype(int)
        self.other = self.filled(width, higher, width, width, width).astype(int)

    def filled(self, w: Any, S: Any, v: Any, b: Any, own: Any = 0) -> Array:
        """The vector of a state with these blocks, which are broadcast."""
        vector = np.empty(self.size)
        for places, block in zip(self.places, (w, S, v, b, own), strict=True):
            vector[places] = block
        return vector

    def widened(self, more: int) -> State:
        """`places` with `more` rows, and with a bias for each row even if there are none.

        They index the vector followed by a zero and then the weights w and the biases of those
        rows. All other added entries point to the zero.
        """
        (w, S, v, _, own), rows = self.places, self.rows + more
        shapes = (len(w), rows), (len(S), rows, rows), v.shape, rows, own.shape
        wide = State(*(np.full(shape, self.size) for shape in shapes))
        for block, part in zip(wide, self.places, strict=True):
            block[tuple(map(slice, part.shape))] = part
        wide.w[:, self.rows :] += 1 + np.arange(len(w) * more).reshape(len(w), more)
        wide.b[self.rows :] += 1 + len(w) * more + np.arange(more)
        return wide

    def state(self, vector: Array) -> State:
        """A copy of a vector's blocks."""
        return State(*(vector[places] for places in self.places))

    def factors(self, per_unit: Any) -> Array:
        """The factor by which each coordinate grows if each unit is scaled by its own."""
        padded = np.concatenate([per_unit, [1.0]])
        return padded[self.unit] * padded[self.other]

    @functools.cached_property
    def in_S(self) -> Any:
        """Which coordinates belong to S, and so grow with the square of the weights."""
        return self.other < self.width

    @functools.cached_property
    def links(self) -> Any:
        """Three rows: the places of each S[k, l] with k < l, and those of S[k, k] and S[l, l]."""
        S, (k, l) = self.places.S, np.triu_indices(self.rows, 1)
        return np.reshape([S[:, k, l], S[:, k, k], S[:, l, l]], (3, len(S) * len(k)))

    def squared_norms(self, vector: Array, weights: Array) -> Array:
        """For each unit, Σ weight × square over its weights. A variance in S is a square."""
        terms = weights * np.where(self.in_S, np.abs(vector), vector * vector)
        terms[self.links[0]] = 0
        return np.bincount(self.unit, terms, self.width)
