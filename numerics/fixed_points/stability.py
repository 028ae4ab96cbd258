"""The stability of a fixed point, in every direction that the weights can move."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow
from numerics.ode.modes import State
from numerics.ode.system import pack

# The sizes at which a dormant unit is tried out. At a kink the differences are only one-sided.
PROBE, KINK_PROBE = 1e-6, 1e-8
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
    """The fastest growth rate of a dormant unit, and the direction of size 1 that has it."""
    probe = _Probe(flow, x, unit)
    is_kinked = any(place == 0 for place, *_ in activations.spikes(flow.g, 2))
    rate, direction = probe.by_iteration() if is_kinked else probe.by_eigenvalues()
    return float(rate), direction


class _Probe:
    """A dormant unit with tiny weights. Its rates are proportional to its size."""

    def __init__(self, flow: Flow, x: Array, unit: int) -> None:
        self.flow, self.x, self.unit = flow, x, unit
        # The power of the unit's size in each coordinate: 2 in S[k, k], and 0 in those of others.
        self.degree = np.log2(flow.spread(1 + (np.arange(len(flow.like.v)) == unit)))

    def velocity(self, direction: Array, size: float = KINK_PROBE) -> Array:
        small = size**self.degree
        return self.flow(self.x + small * direction) * (self.degree > 0) / small

    def rescaled(self, direction: Array) -> Array:
        return (
            direction
            * (self.degree > 0)
            / (self.flow.sizes(direction)[self.unit] or 1) ** self.degree
        )

    def by_eigenvalues(self) -> tuple[float, Array]:
        """For a smooth g the rates are linear."""
        degrees = self.flow.state(self.degree)
        basis = np.eye(len(self.x))[pack(degrees._replace(S=degrees.S * self.flow.is_noisy)) == 1]
        columns = [(self.velocity(row, PROBE) - self.velocity(-row, PROBE)) / 2 for row in basis]
        values, vectors = np.linalg.eig(basis @ np.transpose(columns))
        fastest = values.real.argmax()
        return values.real[fastest], self.rescaled(vectors[:, fastest].real @ basis)

    def by_iteration(self) -> tuple[float, Array]:
        """With a kink at zero they are not, so the unit is followed from several directions."""
        flow, starts = self.flow, {}
        for first in map(self.rescaled, _first_layers(flow)):
            # The second layer grows along its drive, which the first layer alone sets.
            drive = flow.state(self.velocity(first)).v
            if (strength := float(np.linalg.norm(drive))) > 0:
                first = pack(flow.state(first)._replace(v=drive / strength))
            starts[round(strength, 6)] = self.rescaled(first)
        sgd, strongest = flow.system.sgd, sorted(starts, reverse=True)
        pace = (3 * strongest[0] + sgd.kappa + 1e-3) * max(1, sgd.eta / sgd.second_layer_rate)
        if flow.is_noisy:  # its covariance with the other units relaxes at their pace
            awake, B = ~flow.dormant(self.x), flow.system.averages(flow.state(self.x))["B"]
            pace += flow.system.modes.noise_rho.max() * np.abs(B[:, awake][:, :, awake]).sum(2).max(
                initial=0
            )
        rivals = (starts[strength] for strength in strongest[:3] if strength >= 0.7 * strongest[0])
        _, best = max(
            (self._followed(start, pace, 1e-5) for start in rivals), key=lambda end: end[0]
        )
        return self._followed(best, pace, 1e-12)

    def _followed(self, direction: Array, pace: float, tolerance: float) -> tuple[float, Array]:
        rate = np.inf
        for _ in range(MOST_ITERATIONS):
            change = self.velocity(direction)
            # The derivative of the squared size, which is quadratic in w and v and linear in S.
            ahead, behind = (
                self.flow.sizes(direction + t * change)[self.unit] for t in (1e-3, -1e-3)
            )
            previous, rate = rate, (ahead**2 - behind**2) / 4e-3
            if not abs(rate - previous) > tolerance:
                break
            direction = self.rescaled(direction + (change - rate * self.degree * direction) / pace)
        return rate, direction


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
