"""The variables that the solver integrates, and the error that it may make in each."""

from collections.abc import Callable

import numpy as np

from numerics.checks import Array
from numerics.ode.field import VectorField

SMALL = 1e-2  # a unit of less than this size is followed by its direction and the log of its size
SMALLEST = 1e-8  # a smaller unit is evaluated at this size, where its rates are still linear
FLOOR = 1e-2  # of its scale, below which a coordinate's error is absolute, unless it is a seed


class SolverVariables:
    """The variables that the solver integrates.

    At first they are the state itself. Once a unit is small, they are each unit's direction and
    then the logs of their sizes, which stay accurate however far a unit fades.

    Sizes are in `scales`, the amounts of each coordinate that change a field by 1 at most.
    """

    def __init__(self, field: VectorField, start: Array) -> None:
        self.field, self.layout, modes = field, field.layout, field.modes
        rho, noise_rho = (
            np.atleast_2d(r.T).max(axis=0, initial=1) for r in (modes.rho, modes.noise_rho)
        )
        reach = np.maximum(rho, np.max(modes.centres**2, axis=0))
        # A rule may divide by a number of its own, so a small start shows what size matters.
        own = np.abs(start[self.layout.places.own])
        own = np.where(own > 0, np.minimum(own, 1), 1)
        self.scales = self.layout.filled(
            reach[:, None] ** -0.5, 1 / noise_rho[:, None, None], 1, 1, own
        )
        self.floors = np.where(self.layout.in_S, FLOOR / 10, FLOOR)  # S is a square
        squares = np.where(self.layout.in_S, self.scales, self.scales**2)
        self.weights = self.layout.filled(1, modes.share[:, None, None], 1, 1) / squares
        self.weights *= ~self.layout.in_S | (self.layout.unit == self.layout.other)

    def start(self, x: Array, logs: Array) -> Array:
        """The variables for a state whose units are really smaller by the factors exp(`logs`)."""
        sizes = np.sqrt(self.layout.squared_norms(x, self.weights))
        if not self.field.units_can_fade or not ((sizes > 0) & (sizes < SMALL)).any():
            return x
        sizes = np.where(sizes > 0, sizes, 1)
        return np.append(x / self.layout.factors(sizes), logs + np.log(sizes))

    def state(self, y: Array) -> tuple[Array, Array]:
        """The inverse of `start`, with no unit below `SMALLEST`."""
        if len(y) == self.layout.size:
            return y, np.zeros(self.layout.width)
        x, logs = y[: self.layout.size], y[self.layout.size :]
        visible = np.maximum(logs, np.log(SMALLEST))
        return x * self.layout.factors(np.exp(visible)), logs - visible

    def rates(self, field: Callable[[Array], Array], y: Array) -> Array:
        """dy/dt under a vector field of the state."""
        layout = self.layout
        if len(y) == layout.size:
            return field(y)
        x = y[: layout.size]
        factors = layout.factors(np.maximum(np.exp(y[layout.size :]), SMALLEST))
        change = field(x * factors) / factors
        along = np.bincount(layout.unit, self.weights * np.where(layout.in_S, 0.5, x) * change)
        growth = np.append(along / (layout.squared_norms(x, self.weights) + 1e-300), 0)
        return np.append(change - (growth[layout.unit] + growth[layout.other]) * x, growth[:-1])

    def atol(self, y: Array, rtol: float) -> Array:
        """The error to allow in each variable near zero."""
        floors = self.floors * self.scales
        if len(y) == self.layout.size:
            # A large second layer magnifies the errors of the first.
            gain = np.abs(y[self.layout.places.v]).max(initial=1.0)
            size = min(1 / gain, np.abs(y / self.scales).max()) or 1.0
            return rtol * floors * self.layout.factors(np.full(self.layout.width, max(size, 1e-8)))
        # Rounding in the averages does not shrink with a unit.
        allowed = np.maximum(rtol, 1e-13 / np.maximum(np.exp(y[self.layout.size :]), SMALLEST))
        worse = np.maximum(allowed[self.layout.unit], np.append(allowed, 0)[self.layout.other])
        return np.append(floors * worse, allowed)

    def scales_of(self, y: Array) -> Array:
        """The scale of each variable."""
        return np.append(self.scales, np.ones(len(y) - self.layout.size))
