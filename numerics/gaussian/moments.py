"""Numerical moments of an activation: by its closed forms where it has them, else by quadrature."""

from __future__ import annotations

import functools

import numpy as np

import theory
from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.closed_forms import closed_source, has_closed_form
from numerics.codegen.source import loaded
from numerics.errors import ComputationError
from numerics.gaussian import normal
from numerics.gaussian.methods import CLOSED_FORM, QUADRATURE, SOBOL
from numerics.gaussian.normal import FINE
from numerics.gaussian.quadrature import Factor, Quadrature
from theory.gaussian import moments as symbolic
from theory.gaussian.patterns import Pattern


class Moments:
    """The moments of one activation. `Moments.of(g)` keeps the panels of its quadrature."""

    def __init__(self, g: theory.Activation) -> None:
        self.g = g
        self.quadrature = quadrature_for(frozenset([g]))

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def of(g: theory.Activation) -> Moments:
        """The shared instance for `g`."""
        return Moments(g)

    @functools.cached_property
    def finest(self) -> float:
        """The length of g's narrowest feature: 0 if it has a kink."""
        return 0.0 if activations.kinks(self.g) else float(np.diff(self.quadrature.mesh(32)).min())

    def closed(self, *patterns: Pattern) -> bool:
        """Whether closed forms give these moments."""
        return has_closed_form(self.g, *patterns)

    def method(self, pattern: Pattern) -> str:
        """What gives this moment, in words."""
        if self.closed(pattern):
            return CLOSED_FORM
        return QUADRATURE if len(pattern) <= 2 else SOBOL

    def __call__(
        self, patterns: tuple[Pattern, ...], mean: Array, cov: Array, level: int = FINE
    ) -> Array:
        """Shape (patterns, n), for n means (fields, n) and covariances (fields, fields, n).

        A pattern lists the orders of derivative on each field: ((1, 0), (0,)) is E g′g(λ₁) g(λ₂).
        """
        if not self.closed(*patterns):
            return by_quadrature(self.g, patterns, mean, cov, level)
        generated = loaded(closed_source("moments", self.g, patterns), normal)
        with np.errstate(all="ignore"):
            values = generated(*mean, *cov[np.triu_indices(len(mean))], level, *self.g.values)
        return np.array([value + np.zeros(mean.shape[1]) for value in values])

    def factor(self, *orders: int) -> Factor:
        """A product of derivatives on one field, for quadrature."""
        deltas = activations.deltas(self.g, *orders)
        return Factor(activations.function(self.g, *orders), tuple(s[:2] for s in deltas))


@functools.lru_cache(maxsize=64)
def quadrature_for(functions: frozenset[theory.Activation]) -> Quadrature:
    """Rules that resolve all of these functions."""
    derivatives = [activations.function(g, order) for g in functions for order in range(3)]
    landmarks = sorted({place for g in functions for place in activations.landmarks(g)})
    return Quadrature(derivatives, landmarks, max(g.growth for g in functions))


def by_quadrature(
    g: theory.Activation,
    patterns: tuple[Pattern, ...],
    mean: Array,
    cov: Array,
    level: int = FINE,
    others: tuple[theory.Activation, ...] = (),
) -> Array:
    """What calling `Moments` gives, but without closed forms. The last fields may carry the
    functions `others` in place of g."""
    fields = (symbolic.on_fields(g, pattern, *others) for pattern in patterns)
    integrands = [[Moments.of(f).factor(*orders) for f, orders in own] for own in fields]
    try:
        with np.errstate(all="ignore"):
            return quadrature_for(frozenset([g, *others]))(integrands, mean, cov, level)
    except OverflowError as error:
        raise ComputationError(f"quadrature failed for {g}: {error}") from None
