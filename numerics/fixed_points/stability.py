"""The stability of a fixed point, in every direction that the weights can move."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.fixed_points.flow import Flow

PROBE = 1e-8  # the size at which a dormant unit is tried out
MOST_ITERATIONS = 300
SLOW = 1e-5  # a rate this small may be what Newton's method leaves of a zero one


class Eigenvalues(NamedTuple):
    """Complex growth rates per unit of ηt, by falling real part. Those within ±`flat` are flat."""

    values: Any
    flat: float

    @property
    def flats(self) -> int:
        return int(np.count_nonzero(np.abs(self.values.real) <= self.flat))

    @property
    def is_stable(self) -> bool:
        return not (self.values.real > self.flat).any()

    @property
    def is_slow(self) -> bool:
        return bool((np.abs(self.values) < SLOW).any())

    def without(self, flats: int) -> Any:
        """The values, less the `flats` whose real parts are nearest to zero."""
        return np.delete(self.values, np.argsort(np.abs(self.values.real))[:flats])

    @property
    def softest(self) -> float:
        """The least size of a real part that is not flat."""
        return float(np.abs(self.without(self.flats).real).min(initial=np.inf))

    @property
    def leading(self) -> float:
        """The largest real part that is not flat, or zero if all are."""
        return float(next(iter(self.without(self.flats).real), 0.0))


def eigenvalues_at(flow: Flow, x: Array, matrix: Array) -> Eigenvalues:
    """The eigenvalues at the fixed point `x`, whose Jacobian is `matrix`."""
    moving, dormant = flow.moving(x), flow.dormant(x)
    parts = [np.linalg.eigvals(matrix[np.ix_(moving, moving)])]
    if flow.field.rule.keeps_norms:  # the field draws each unit back to its sphere, at the rate 1
        parts[0] = parts[0][np.argsort(np.abs(parts[0] + 1))[flow.layout.width :]]
    if not flow.is_noisy:
        parts.append(_outside(flow, x))
    if dormant.any():
        parts.append(np.full(dormant.sum(), growth_of_dormant(flow, x, dormant.argmax())[0]))
    values = np.concatenate(parts).astype(complex)
    return Eigenvalues(values[np.argsort(-values.real, kind="stable")], flow.precision.flat)


def slow_coordinates(flow: Flow, x: Array) -> tuple[Array, Any]:
    """The state, and its coordinates that move. Those held at zero count too if they are slow."""
    if not flow.is_noisy and (np.abs(_outside(flow, x)) < SLOW).any():
        x = flow.with_free_outer_row(x)
    is_free, dormant = flow.moving(x), flow.dormant(x)
    if dormant.any() and growth_of_dormant(flow, x, dormant.argmax())[0] > -SLOW:
        is_free |= flow.is_trained & ~flow.layout.in_S & (flow.layout.factors(~dormant) == 0)
    return x, is_free


def _outside(flow: Flow, x: Array) -> Any:
    """The rates of small weights outside the span of the centres, which obey a linear equation."""
    field, trial, active = flow.with_whole_B().field, x.copy(), flow.active_rows(x)
    trial[flow.outer] = np.eye(len(active))
    field(x)
    rates = field.with_last_averages(trial)[flow.outer] / field.unit_of_time
    return np.linalg.eigvals(rates[:, active][:, :, active]).ravel()


def growth_of_dormant(flow: Flow, x: Array, unit: int) -> tuple[float, Array]:
    """The fastest growth rate of a dormant unit, and the direction of size 1 that has it."""
    probe = _TinyUnit(flow, x, unit)
    is_kinked = any(place == 0 for place, *_ in activations.deltas(flow.field.g, 2))
    rate, direction = probe.by_iteration() if is_kinked else probe.by_eigenvalues()
    return float(rate), direction


class _TinyUnit:
    """A dormant unit with tiny weights. Its rates are proportional to its size."""

    def __init__(self, flow: Flow, x: Array, unit: int) -> None:
        self.flow, self.x, self.unit = flow, x, unit
        # The power of the unit's size in each coordinate: 2 in S[k, k], and 0 in those of others.
        self.degree = np.log2(flow.layout.factors(1 + (np.arange(flow.layout.width) == unit)))
        is_own = (flow.layout.unit == unit) & (self.degree == 1 + flow.layout.in_S)
        self.weights = flow.trained * is_own  # in its squared size

    def velocity(self, directions: Array) -> Array:
        """For rows of directions, the rates of the unit per unit of its size."""
        small = PROBE**self.degree
        return self.flow(self.x + small * directions) * (self.degree > 0) / small

    def rescaled(self, directions: Array) -> Array:
        """The unit's part of each of the `directions`, at size 1."""
        squares = np.where(self.degree == 2, np.abs(directions), directions**2) @ self.weights
        sizes = np.sqrt(np.where(squares > 0, squares, 1))[..., None]
        return directions * (self.degree > 0) / sizes**self.degree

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
        flow, rule, v = self.flow, self.flow.field.rule, self.flow.layout.places.v.ravel()
        starts = self.rescaled(_first_layers(flow))
        # The second layer grows along its drive, which the first layer alone sets.
        drives = self.velocity(starts)[:, v]
        strengths = np.linalg.norm(drives, axis=1)
        starts[:, v] = drives / np.maximum(strengths, 1e-300)[:, None]
        strongest = np.unique(-strengths.round(6), return_index=True)[1][:3]
        rivals = self.rescaled(starts[strongest[strengths[strongest] >= 0.7 * strengths.max()]])
        pace = (3 * strengths.max() + flow.decay + 1e-3) * max(1, rule.pace() / rule.pace("v"))
        if flow.is_noisy:  # its covariance with the other units relaxes at their pace
            flow(self.x)
            active, B = ~flow.dormant(self.x), flow.field.slopes()[0]
            fastest = np.abs(B[:, active][:, :, active]).sum(axis=2).max(initial=0)
            pace += flow.field.modes.noise_rho.max() * fastest
        return self._followed(self._followed(rivals, pace, 1e-5)[1][None], pace, 1e-12)

    def _followed(self, directions: Array, pace: float, tolerance: float) -> tuple[float, Array]:
        """The fastest of several directions, once each has turned to its own fastest."""
        rates = np.full(len(directions), np.inf)
        for _ in range(MOST_ITERATIONS):
            change = self.velocity(directions)
            # Half the derivative of the squared size: quadratic in w and v, and linear in S.
            previous, rates = (
                rates,
                change * np.where(self.degree == 2, 0.5, directions) @ self.weights,
            )
            if not np.abs(rates - previous).max() > tolerance:
                break
            turn = change - rates[:, None] * self.degree * directions
            directions = self.rescaled(directions + turn / pace)
        return rates.max(), directions[rates.argmax()]


def _first_layers(flow: Flow) -> Array:
    """States in which all units point at a centre or a teacher, away from one, or at random."""
    layout, modes, rng = flow.layout, flow.field.modes, np.random.default_rng(0)
    centres = np.vstack([modes.centres, modes.teacher.T])
    variance = 0.01 * flow.is_noisy * np.eye(layout.width)
    rows = np.array([*dict.fromkeys(map(tuple, np.vstack([centres, -centres])))])
    starts = [(row, 0 * variance, 0.0) for row in rows if row.any()]
    lengths = np.where(np.arange(centres.shape[1]) < flow.inner, 1, 0.1)
    biases = (-2.0, -0.5, 0.5, 2.0) * 2 if layout.places.b.size else (0.0,) * 4
    starts += [(rng.standard_normal(len(lengths)) * lengths, variance, bias) for bias in biases]
    return np.array([layout.filled(w[:, None], S, 0, b) for w, S, b in starts])
