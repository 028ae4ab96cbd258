"""The stability of a fixed point, in every direction that the weights can move."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.fixed_points.flow import Flow
from numerics.ode.modes import State
from numerics.ode.system import pack

PROBE = 1e-8  # the size at which a dormant unit is tried out
MOST_ITERATIONS = 300


class Spectrum(NamedTuple):
    """Complex growth rates per unit of ηt, by falling real part. Those within ±`flat` are flat."""

    values: Any
    flat: float

    @property
    def rising(self) -> int:
        return int(np.count_nonzero(self.values.real > self.flat))

    @property
    def flats(self) -> int:
        return int(np.count_nonzero(np.abs(self.values.real) <= self.flat))

    @property
    def is_stable(self) -> bool:
        return self.rising == 0

    def without(self, flats: int) -> Any:
        """The values, less the `flats` whose real parts are nearest to zero."""
        return np.delete(self.values, np.argsort(np.abs(self.values.real))[:flats])

    @property
    def leading(self) -> float:
        """The largest real part that is not flat, or zero if all are."""
        return float(next(iter(self.without(self.flats).real), 0.0))


def spectrum(flow: Flow, x: Array, matrix: Array | None = None) -> Spectrum:
    """The eigenvalues at the fixed point `x`, whose Jacobian is `matrix`."""
    matrix = flow.jacobian(x) if matrix is None else matrix
    moving, dormant = flow.moving(x), flow.dormant(x)
    parts = [np.linalg.eigvals(matrix[np.ix_(moving, moving)])]
    if not flow.is_noisy:
        parts.append(_outside(flow, x))
    if dormant.any():
        parts.append(np.full(dormant.sum(), waking(flow, x, dormant.argmax())[0]))
    values = np.concatenate(parts).astype(complex)
    return Spectrum(values[np.argsort(-values.real, kind="stable")], flow.precision.flat)


def _outside(flow: Flow, x: Array) -> Any:
    """The rates of small weights outside the span of the centres, which obey a linear equation."""
    system, trial, awake = flow.system, x.copy(), ~flow.dormant(x)
    flow.outer(trial)[:] = np.eye(len(awake))
    rates = pack(system.rates(flow.state(trial), system.averages(flow.state(x)))) / system.sgd.eta
    return np.linalg.eigvals(flow.outer(rates)[:, awake][:, :, awake]).ravel()


def waking(flow: Flow, x: Array, unit: int) -> tuple[float, Array]:
    """The fastest growth rate of a dormant unit, and the direction of size 1 that has it.

    With a kink at zero there is no Jacobian: the rates are proportional to the unit's size, but
    not linear. So the unit is followed from several directions, and rescaled after each step.
    """
    is_it = np.arange(len(flow.like.v)) == unit
    own, small = flow.spread(~is_it) == 0, flow.spread(np.where(is_it, PROBE, 1))
    degree = np.log2(flow.spread(np.where(is_it, 2, 1)))

    def velocity(direction: Array) -> Array:
        return flow(x + small * direction) * own / small

    def rescaled(direction: Array) -> tuple[float, Array]:
        size = flow.sizes(direction)[unit]
        return size, direction * flow.spread(np.where(is_it, 1 / size, 1))

    def followed(direction: Array, tolerance: float) -> tuple[float, Array]:
        rate = np.inf
        for _ in range(MOST_ITERATIONS):
            change = velocity(direction)
            # The derivative of the squared size, which is quadratic in w and v and linear in S.
            ahead, behind = (flow.sizes(direction + t * change)[unit] ** 2 for t in (1e-3, -1e-3))
            previous, rate = rate, (ahead - behind) / 4e-3
            if not abs(rate - previous) > tolerance:
                break
            direction = rescaled(direction + (change - rate * degree * direction) / pace)[1]
        return rate, direction

    # The second layer of a new unit grows along its drive, which its first layer alone sets.
    starts = {}
    for first in (rescaled(start * own)[1] for start in _first_layers(flow)):
        drive = flow.state(velocity(first)).v
        if (strength := float(np.linalg.norm(drive))) > 0:
            first = pack(flow.state(first)._replace(v=drive / strength))
        starts[round(strength, 6)] = rescaled(first)[1]
    sgd, strongest = flow.system.sgd, sorted(starts, reverse=True)
    pace = (3 * strongest[0] + sgd.kappa + 1e-3) * max(1, sgd.eta / sgd.second_layer_rate)
    tried = [followed(starts[s], 1e-5) for s in strongest[:3] if s >= 0.7 * strongest[0]]
    rate, direction = followed(max(tried, key=lambda found: found[0])[1], 1e-12)
    return float(rate), direction


def _first_layers(flow: Flow) -> list[Array]:
    """States in which all units point at a centre, away from one, or in a random direction."""
    like, centres = flow.like, flow.system.modes.centres
    rng = np.random.default_rng(0)
    variance = np.broadcast_to(0.01 * flow.is_noisy * np.eye(len(like.v)), like.S.shape)
    rows = np.unique(np.vstack([centres, -centres]) + 0.0, axis=0)
    starts = [(row, 0 * variance, 0.0) for row in rows if row.any()]
    lengths = np.where(np.arange(len(like.w)) < flow.inner, 1, 0.1)
    biases = (-2.0, -0.5, 0.5, 2.0) * 2 if len(like.b) else (0.0,) * 4
    starts += [(rng.standard_normal(len(like.w)) * lengths, variance, bias) for bias in biases]
    ones = np.ones(len(like.v))
    return [
        pack(State(np.outer(w, ones), S, 0 * like.v, np.full(len(like.b), b))) for w, S, b in starts
    ]
