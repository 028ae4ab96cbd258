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
from numerics.gaussian.quadrature import hermite_weights, mehler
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
    weights = np.exp(-z * z / 2) * (z[1] - z[0]) / np.sqrt(2 * np.pi)
    return z, np.column_stack([*hermite_weights(z, weights, terms)])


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
            left, right = squares[_LEFT, ..., None], squares[_RIGHT, :, None]
            pairs, bound = mehler(
                series[_LEFT, :, :, None], series[_RIGHT, :, None], left, right, links
            )
            if (bound > 1e-12 * np.sqrt(left) * np.sqrt(right)).any():
                continue
            pairs[..., diagonal, diagonal] = values[_LEFT] * values[_RIGHT] @ weights[:, 0]
            for name, table in zip(SINGLES + PAIRS, (*series[..., 0], *pairs), strict=True):
                if name in self.tables:
                    self.tables[name][:] = table
            return True
        return False
