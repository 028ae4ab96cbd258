"""The covariance Σᵅ of the features in each cluster, by Mehler's series in the correlations.

The first term has rank D, and costs P × D to apply. The others are made a tile at a time, so
that no P × P matrix exists until one is asked for.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.errors import InputError
from numerics.features import formulas
from numerics.features.fields import Correlations, Expansion, FeatureFields
from numerics.features.model import AUTO, HIGHEST_ORDER, LOW_SNR, FeatureModel
from numerics.gaussian.moments import Moments

TILE = 512
FIRST_TERMS = 6  # enough for weak correlations; more are computed when a tile needs them
EXACT = 1e-13  # the error left in each entry of a matrix, relative to the mean variance
SINGLE = 1e-8  # if an error this large is allowed, tiles are computed in single precision
PAIRS = 2**13  # two-point moments evaluated at once


class Tile(NamedTuple):
    """Correlations between two ranges of features, with zeros for each feature with itself."""

    rows: slice
    columns: slice
    correlation: Array
    terms: int  # the series is summed up to this power
    strong: tuple[Any, Any]  # the entries for which that is not enough


class FeatureCovariance:
    """The moments of a model's features. `mean` and `variance` have shape (C, P)."""

    def __init__(self, model: FeatureModel) -> None:
        self.model, self.fields = model, FeatureFields.of(model.mixture, model.projection)
        m, s = self.fields.mean, self.fields.sd
        if model.order == LOW_SNR:
            self.series = Expansion.of(model.activation, 0 * m, s, 1)
            self.mean = _low_snr_mean(self.series, m, s)
        else:
            terms = FIRST_TERMS if isinstance(model.order, str) else model.order
            self.series = Expansion.of(model.activation, m, s, terms)
            self.mean = self.series.h[0]
        self.variance = self.series.tail[0]
        self.is_linear = model.order in (1, LOW_SNR) or not self.series.tail[1].any()

    def linear_product(self, vector: Array) -> Array:
        """Σᵅ times a vector for each α, to first order off the diagonal (C.19)."""
        slope, result = self.series.h[1], self.series.tail[1] * vector
        for clusters, rows in self.fields.groups:
            result[clusters] += slope[clusters] * ((slope[clusters] * vector) @ rows @ rows.T)
        return result

    def product(self, vector: Array, accuracy: float = EXACT) -> Array:
        """Σᵅ times a vector for each α, with shape (C, P)."""
        result = self.linear_product(vector)
        for group in [] if self.is_linear else self.fields.groups:
            out = result[group.clusters]
            for tile in self._tiles(group, accuracy):
                i, j, power = tile.rows, tile.columns, tile.correlation.copy()
                # A tile off the diagonal also stands for its transpose.
                sides = [(i, j, power.T)] + [(j, i, power)] * (i != j)
                for h in self.series.h[2 : tile.terms + 1, group.clusters]:
                    power *= tile.correlation
                    for to, of, matrix in sides:
                        out[:, to] += h[:, to] * (
                            (h[:, of] * vector[of]).astype(power.dtype) @ matrix
                        )
                first, second, rest = self._beyond_series(group, tile)
                for to, of in [(first, second), (second, first)][: len(sides)]:
                    np.add.at(out.T, to, (rest * vector[of]).T)
        return result

    def matrix(self, weights: Array) -> Array:
        """Σ_α weights[α] Σᵅ, with shape (P, P)."""
        result = np.diag(weights @ self.variance)
        for group in self.fields.groups:
            used = np.flatnonzero(weights[group.clusters]) + (group.clusters.start or 0)
            for tile in self._tiles(group, EXACT) if len(used) else []:
                i, j, block = tile.rows, tile.columns, np.zeros_like(tile.correlation)
                for h in self.series.h[tile.terms : 0 : -1, used]:
                    block += (weights[used] * h[:, i].T) @ h[:, j]
                    block *= tile.correlation
                block[tile.strong] += weights[used] @ self._beyond_series(group, tile, used)[2]
                result[i, j] += block
                if i != j:
                    result[j, i] += block.T
        return result

    def _tiles(self, group: Correlations, accuracy: float) -> Iterator[Tile]:
        ranges = [slice(k, k + TILE) for k in range(0, len(group.rows), TILE)]
        precision = np.float32 if accuracy >= SINGLE else np.float64
        factors: list[Any] = [group.rows[part].astype(precision, copy=False) for part in ranges]
        for (i, left), (j, right) in itertools.combinations_with_replacement(
            zip(ranges, factors, strict=True), 2
        ):
            correlation = left @ right.T
            if i == j:
                np.fill_diagonal(correlation, 0)
            terms, reach = self._terms(max(correlation.max(), -correlation.min()), accuracy)
            strong = np.nonzero(np.abs(correlation) > reach) if reach else np.empty((2, 0), int)
            yield Tile(i, j, correlation, terms, (strong[0], strong[1]))

    def _terms(self, strongest: float, accuracy: float) -> tuple[int, float | None]:
        """How many terms a tile needs; and, if no number will do, the correlation they reach.

        By Cauchy and Schwarz, the terms beyond n add at most |C|ⁿ⁺¹ tail[n] to an entry.
        """
        if self.model.order != AUTO:
            return len(self.series.h) - 1, None
        allowed = accuracy * self.variance.mean()
        for n in range(1, HIGHEST_ORDER + 1):
            if n == len(self.series.h):
                more = min(4 * (n - 1), HIGHEST_ORDER)
                self.series = Expansion.of(self.model.activation, *self.fields[:2], more)
            tail = self.series.tail[n].max()
            if float(strongest) ** (n + 1) * tail <= allowed:
                return n, None
        return n, (allowed / tail) ** (1 / (n + 1))

    def _beyond_series(
        self, group: Correlations, tile: Tile, clusters: Any = None
    ) -> tuple[Any, Any, Array]:
        """The strong pairs of features, and what their exact covariance adds, for each cluster."""
        clusters = group.clusters if clusters is None else clusters
        pairs = np.stack([tile.strong[0] + tile.rows.start, tile.strong[1] + tile.columns.start])
        means, sds = self.fields.mean[clusters], self.fields.sd[clusters]
        rest = np.zeros((len(means), pairs.shape[1]))
        if not rest.size:
            return pairs[0], pairs[1], rest
        correlation = np.clip(tile.correlation[tile.strong].astype(float), -1, 1)
        moments, series = Moments.of(self.model.activation), self.series.h[:, clusters]
        for alpha, start in itertools.product(range(len(means)), range(0, len(correlation), PAIRS)):
            pair, c = pairs[:, start : start + PAIRS], correlation[start : start + PAIRS]
            s, h = sds[alpha, pair], series[:, alpha, pair]
            cov = s[:, None] * s * np.where(np.eye(2)[:, :, None], 1, c)
            (exact,) = moments((((0,), (0,)),), means[alpha, pair], cov)
            summed = np.polynomial.polynomial.polyval(c, h.prod(axis=1), tensor=False)
            rest[alpha, start : start + PAIRS] = np.where(s.all(axis=0), exact - summed, 0)
        return pairs[0], pairs[1], rest


def _low_snr_mean(series: Expansion, m: Array, s: Array) -> Array:
    """C.14, with each field's own spread for σ."""
    if not s.all() and m[s == 0].any():
        raise InputError('order "low_snr" expands in the noise, but some fields have none')
    return formulas.low_snr_mean(series.h[0], series.h[1], m, np.where(s > 0, s, 1))
