"""The stability of a fixed point, in every direction that the weights can move."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow

PROBE = 1e-8  # the size at which a dormant unit is tried out
MOST_ITERATIONS = 300


class Eigenvalues(NamedTuple):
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


def eigenvalues_at(flow: Flow, x: Array, matrix: Array | None = None) -> Eigenvalues:
    """The eigenvalues at the fixed point `x`, whose Jacobian is `matrix`."""
    matrix = flow.jacobian(x) if matrix is None else matrix
    moving, dormant = flow.moving(x), flow.dormant(x)
    parts = [np.linalg.eigvals(matrix[np.ix_(moving, moving)])]
    if flow.field.sgd.spherical:  # the field draws each unit back to its sphere, at the rate 1
        parts[0] = parts[0][np.argsort(np.abs(parts[0] + 1))[flow.layout.width :]]
    if not flow.is_noisy:
        parts.append(_outside(flow, x))
    if dormant.any():
        parts.append(np.full(dormant.sum(), waking(flow, x, dormant.argmax())[0]))
    values = np.concatenate(parts).astype(complex)
    return Eigenvalues(values[np.argsort(-values.real, kind="stable")], flow.precision.flat)


def _outside(flow: Flow, x: Array) -> Any:
    """The rates of small weights outside the span of the centres, which obey a linear equation."""
    field, trial, awake = flow.field.with_joint(whole_B=True), x.copy(), ~flow.dormant(x)
    trial[flow.outer] = np.eye(len(awake))
    field(x)
    rates = field.with_last_averages(trial)[flow.outer] / field.sgd.eta
    return np.linalg.eigvals(rates[:, awake][:, :, awake]).ravel()


def waking(flow: Flow, x: Array, unit: int) -> tuple[float, Array]:
    """The fastest growth rate of a dormant unit, and the direction of size 1 that has it."""
    probe = _TinyUnit(flow, x, unit)
    is_kinked = any(place == 0 for place, *_ in activations.spikes(flow.field.g, 2))
    rate, direction = probe.by_iteration() if is_kinked else probe.by_eigenvalues()
    return float(rate), direction


class _TinyUnit:
    """A dormant unit with tiny weights. Its rates are proportional to its size."""

    def __init__(self, flow: Flow, x: Array, unit: int) -> None:
        self.flow, self.x, self.unit = flow, x, unit
        # The power of the unit's size in each coordinate: 2 in S[k, k], and 0 in those of others.
        self.degree = np.log2(flow.layout.factors(1 + (np.arange(flow.layout.width) == unit)))

    def velocity(self, direction: Array) -> Array:
        """The rates of the unit, per unit of its size."""
        small = PROBE**self.degree
        return self.flow(self.x + small * direction) * (self.degree > 0) / small

    def rescaled(self, direction: Array) -> Array:
        """The unit's part of `direction`, at size 1."""
        size = self.flow.sizes(direction)[self.unit] or 1
        return direction * (self.degree > 0) / size**self.degree

    def by_eigenvalues(self) -> tuple[float, Array]:
        """For a smooth g the rates are linear."""
        is_noise = self.flow.layout.in_S
        own = (self.degree == 1) & (self.flow.is_noisy | ~is_noise)
        matrix = self.flow.jacobian(self.x, own | (is_noise & self.flow.is_noisy))
        values, vectors = np.linalg.eig(matrix[np.ix_(own, own)])
        direction, fastest = np.zeros(len(own)), values.real.argmax()
        direction[own] = vectors[:, fastest].real
        return values.real[fastest], self.rescaled(direction)

    def by_iteration(self) -> tuple[float, Array]:
        """With a kink at zero they are not, so the unit is followed from several directions."""
        flow, starts = self.flow, {}
        for first in map(self.rescaled, _first_layers(flow)):
            # The second layer grows along its drive, which the first layer alone sets.
            drive = flow.state(self.velocity(first)).v
            if (strength := float(np.linalg.norm(drive))) > 0:
                first[flow.layout.places.v] = drive / strength
            starts[round(strength, 6)] = self.rescaled(first)
        sgd, strongest = flow.field.sgd, sorted(starts, reverse=True)
        pace = (3 * strongest[0] + sgd.kappa + 1e-3) * max(1, sgd.eta / sgd.second_layer_rate)
        if flow.is_noisy:  # its covariance with the other units relaxes at their pace
            flow(self.x)
            awake, B = ~flow.dormant(self.x), flow.field.space.arrays["B"]
            fastest = np.abs(B[:, awake][:, :, awake]).sum(axis=2).max(initial=0)
            pace += flow.field.modes.noise_rho.max() * fastest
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
    """States in which all units point at a centre or a teacher, away from one, or at random."""
    layout, modes, rng = flow.layout, flow.field.modes, np.random.default_rng(0)
    centres = np.vstack([modes.centres, modes.teacher.T])
    variance = 0.01 * flow.is_noisy * np.eye(layout.width)
    rows = np.unique(np.vstack([centres, -centres]) + 0.0, axis=0)
    starts = [(row, 0 * variance, 0.0) for row in rows if row.any()]
    lengths = np.where(np.arange(centres.shape[1]) < flow.inner, 1, 0.1)
    biases = (-2.0, -0.5, 0.5, 2.0) * 2 if layout.places.b.size else (0.0,) * 4
    starts += [(rng.standard_normal(len(lengths)) * lengths, variance, bias) for bias in biases]
    return [layout.filled(w[:, None], S, 0, b) for w, S, b in starts]
