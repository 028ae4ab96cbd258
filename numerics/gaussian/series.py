"""One- and two-point moments of a smooth activation, for all units at once, by Mehler's series.

The trapezoid rule gives each field's Hermite coefficients. It converges exponentially for a smooth
function, and its nodes are the same for all fields, so the work is one matrix product.
"""

import functools

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.kinds import LANES, flat, lane_zeros
from numerics.gaussian.matrices import correlation
from numerics.gaussian.moments import Moments
from theory import Activation
from theory.gaussian.moments import INTEGRALS

SIZES = ((48, 16), (80, 40), (160, 96), (320, 256), (640, 640))  # nodes, and terms of the series
REACH = 10.5  # standard deviations
SINGLES, PAIRS = ("I1", "I31", "J1"), ("I2", "I22", "I42", "J2")
_LEFT, _RIGHT = np.transpose([INTEGRALS[name] for name in PAIRS])


@functools.cache
def _rule(nodes: int, terms: int) -> tuple[Array, Array]:
    """The nodes ζ, and their weights times Heₙ(ζ)/√n! for each n."""
    z = np.linspace(-REACH, REACH, nodes)
    rows = [0 * z, np.exp(-z * z / 2) * (z[1] - z[0]) / np.sqrt(2 * np.pi)]
    for n in range(terms - 1):
        rows.append((z * rows[-1] - np.sqrt(n) * rows[-2]) / np.sqrt(n + 1))
    return z, np.ascontiguousarray(np.transpose(rows[1:]))


class Series:
    """Fills the `tables` of `SINGLES` and `PAIRS`, for means (C, K) and covariances (C, K, K)."""

    def __init__(self, g: Activation, mean: Array, cov: Array, tables: dict[str, Array]) -> None:
        self.g, self.mean, self.cov, self.tables = g, mean, cov, tables
        is_fit = g.growth < 1e-3 and tables.keys() <= {*SINGLES, *PAIRS}
        self.finest = Moments.of(g).finest if is_fit else 0.0
        self._buffers = functools.cache(self._new_buffers)

    def _new_buffers(self, nodes: int) -> tuple:
        shape = *self.mean.shape, nodes // LANES
        fields, values = lane_zeros(*shape), lane_zeros(3, *shape)
        return flat(fields), flat(values), activations.compiled(self.g, fields, values)

    def __call__(self) -> bool:
        """False if the nodes cannot resolve g, or if Parseval's bound leaves a pair in doubt."""
        sd, links = correlation(self.cov)
        diagonal = np.arange(sd.shape[1])
        links[:, diagonal, diagonal] = 0
        for nodes, terms in SIZES:
            z, weights = _rule(nodes, terms)
            if not sd.max() * (z[1] - z[0]) < 0.4 * self.finest:
                continue
            fields, values, activate = self._buffers(nodes)
            np.add(self.mean[..., None], sd[..., None] * z, out=fields)
            activate()
            series, squares = values @ weights, values**2 @ weights[:, 0]
            tails = np.sqrt(np.abs(squares - np.einsum("pakn,pakn->pak", series, series)))
            tail = (tails / (np.sqrt(squares) + 1e-300)).max(axis=0)
            if (tail[:, :, None] * tail[:, None] * np.abs(links) ** terms).max() > 1e-12:
                continue
            powers = np.broadcast_to(links[..., None], (*links.shape, terms - 1)).cumprod(axis=-1)
            left, right = series[_LEFT], series[_RIGHT]
            pairs = np.einsum("pakn,pajn,akjn->pakj", left[..., 1:], right[..., 1:], powers)
            pairs += left[..., None, 0] * right[..., None, :, 0]
            pairs[..., diagonal, diagonal] = values[_LEFT] * values[_RIGHT] @ weights[:, 0]
            for name, table in zip(SINGLES + PAIRS, (*series[..., 0], *pairs), strict=True):
                if name in self.tables:
                    self.tables[name][:] = table
            return True
        return False
