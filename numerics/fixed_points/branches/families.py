"""A flow as a function of one parameter."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.fixed_points.flow import VANISHING, Flow
from numerics.problem.mixture import Mixture
from numerics.problem.rule import SGD
from theory import Activation

SPAN = 3.0  # the length of the parameter's range, beside weights of size 1


def parameter_name(parameter: str, g: Activation) -> str:
    """One of kappa, eta, sigma, or a parameter of the activation."""
    name = checks.choice(
        "parameter", parameter, dict.fromkeys(["kappa", "eta", "sigma", *g.parameters])
    )
    if name in ("kappa", "eta", "sigma") and name in g.parameters:
        raise InputError(
            f"{name} is also a parameter of the activation {g}: give that another name"
        )
    return name


def value_of(parameter: str, mixture: Mixture, g: Activation, sgd: SGD) -> float:
    """The parameter's present value. σ is the root of the mean variance of an input."""
    variances = np.broadcast_to(mixture.spectrum.eigenvalues.mean(axis=1), mixture.clusters)
    own = {"kappa": sgd.kappa, "eta": sgd.eta, "sigma": float(np.sqrt(mixture.priors @ variances))}
    return (own | dict(zip(g.parameters, g.values, strict=True)))[parameter]


def varied(flow: Flow, parameter: str, present: float, value: float) -> Flow:
    """`flow`, with the parameter moved from `present` to `value`. Any Sobol rule stays as it is."""
    field = flow.field
    if parameter == "kappa":
        return flow.changed(sgd=replace(field.sgd, kappa=value))
    if parameter == "eta":
        return flow.changed(sgd=replace(field.sgd, eta=value or VANISHING))
    if parameter == "sigma":
        modes, factor = field.modes, (value / present) ** 2
        return flow.changed(
            modes=modes._replace(rho=factor * modes.rho, noise_rho=factor * modes.noise_rho)
        )
    g = field.g.with_parameters(**{parameter: value})
    g.require_trainable()
    return flow.changed(averages=tuple(replace(part, g=g) for part in field.averages))


class Family:
    """Flows by *place*, which runs from 0 to `SPAN` as the parameter runs from `low` to `high`.

    Places are logarithmic in a parameter that is positive throughout.
    """

    def __init__(self, flow_at: Callable[[float], Flow], low: float, high: float) -> None:
        self.low, self.high = low, high
        self._ends = self._warp(np.array([low, high]))
        self.flow = functools.lru_cache(maxsize=64)(lambda place: flow_at(self.value(place)))

    def _warp(self, values: Array | float) -> Array:
        return np.log(values) if self.low > 0 else np.asarray(values)

    def place(self, values: Array | float) -> Array:
        return np.interp(self._warp(values), self._ends, [0, SPAN])

    def value(self, place: float) -> float:
        """A place outside the range counts as its nearer end, so the parameter stays valid."""
        warped = np.interp(place, [0, SPAN], self._ends)
        return float(np.clip(np.exp(warped) if self.low > 0 else warped, self.low, self.high))

    def __call__(self, point: Array) -> Array:
        """The rates at a state with a place appended."""
        return self.flow(point[-1])(point[:-1])

    def derivative(self, point: Array) -> Array:
        """The Jacobian, with a last column for the place."""
        flow, step = self.flow(point[-1]), np.zeros(len(point))
        step[-1] = flow.precision.step * (1 if point[-1] < SPAN / 2 else -1)
        along = (self(point + step) - self(point)) / step[-1]
        return np.column_stack([flow.jacobian(point[:-1]), along * flow.moving(point[:-1])])
