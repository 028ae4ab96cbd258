"""Numerical moments of an activation: by its closed forms where it has them, else by quadrature."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.codegen import activations, cache, native
from numerics.codegen.source import loaded, source
from numerics.errors import ComputationError, InputError
from numerics.integrals import normal
from numerics.integrals.matrices import without_rounding
from numerics.integrals.orthants import FINE, closed_forms
from numerics.integrals.quadrature import Factor, Quadrature
from numerics.integrals.tables import Pattern, tables
from numerics.model.network import ActivationLike
from theory.gaussian import moments as symbolic
from theory.gaussian.terms import of_pieces

MOST_FIELDS = 4
HIGHEST_ORDER = 6
MOST_TERMS = 300  # monomials in an integrand; a longer closed form takes too long to derive


@functools.lru_cache(maxsize=4096)
def _factor_size(g: theory.Activation, orders: tuple[int, ...]) -> tuple[float, int, bool]:
    """The monomials of one factor, the most gates in any, and whether any is a sine."""
    try:
        terms = of_pieces(symbolic.factor(g, orders), theory.x)
    except theory.NoClosedFormError:
        return math.inf, 0, False
    monomials = sum(len(sp.Poly(p, theory.x, domain="EX").terms()) for p in terms.values())
    gates = max((len(gates) for _, gates in terms), default=0)
    return monomials, gates, any(exponent.has(sp.I) for exponent, _ in terms)


def size_of(g: theory.Activation, pattern: Pattern) -> float:
    """The number of monomials that a closed form starts from, or infinity if there is none."""
    monomials, gates, waves = zip(*(_factor_size(g, orders) for orders in pattern), strict=True)
    if sum(gates) > MOST_FIELDS or (any(gates) and any(waves)) or math.inf in monomials:
        return math.inf
    return math.prod(monomials)


def has_closed_form(g: theory.Activation, *patterns: Pattern) -> bool:
    """Whether these moments have closed forms of a workable size."""
    return all(size_of(g, pattern) <= MOST_TERMS for pattern in patterns)


def closed_source(name: str, g: theory.Activation, patterns: tuple[Pattern, ...]) -> str:
    """A function that `closed_forms` can evaluate, for patterns on the same number of fields."""

    def derive() -> str:
        mean, cov = symbolic.statistics(len(patterns[0]))
        upper = [cov[i][j] for i, j in itertools.combinations_with_replacement(range(len(mean)), 2)]
        renamed = activations.parameter_symbols(g)
        values = [symbolic.closed_form(g, pattern).xreplace(renamed) for pattern in patterns]
        return source(name, [sp.Symbol("orthant"), *mean, *upper, *renamed.values()], values)

    return cache.derived(("moments", name, activations.identity(g), patterns), derive)


class Moments:
    """The moments of one activation. `Moments.of(g)` keeps the code that it generates."""

    def __init__(self, g: theory.Activation) -> None:
        self.g, self._values = g, g.values
        derivatives = [activations.function(g, order) for order in range(3)]
        self.quadrature = Quadrature(derivatives, activations.kinks(g), g.growth)
        self._closed_forms: dict[tuple[Pattern, ...], Callable[..., Any] | None] = {}

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def of(g: theory.Activation) -> Moments:
        """The shared instance for `g`."""
        return Moments(g)

    def closed(self, *patterns: Pattern) -> bool:
        """Whether closed forms give these moments."""
        return has_closed_form(self.g, *patterns)

    def method(self, pattern: Pattern) -> str:
        """What gives this moment, in words."""
        if self.closed(pattern):
            return "closed form"
        return "quadrature" if len(pattern) <= 2 else "Sobol cubature"

    def __call__(
        self, patterns: tuple[Pattern, ...], mean: Array, cov: Array, level: int = FINE
    ) -> Array:
        """Shape (patterns, n), for n means (fields, n) and covariances (fields, fields, n).

        A pattern lists the orders of derivative on each field: ((1, 0), (0,)) is E g′g(λ₁) g(λ₂).
        """
        if patterns not in self._closed_forms:
            closed = self.closed(*patterns)
            self._closed_forms[patterns] = (
                _loaded(closed_source("moments", self.g, patterns)) if closed else None
            )
        if (generated := self._closed_forms[patterns]) is None:
            return self.by_quadrature(patterns, mean, cov, level)
        with np.errstate(all="ignore"):
            return closed_forms(
                generated, native.kernels(normal).faces, self._values, mean, cov, level
            )

    def by_quadrature(
        self, patterns: tuple[Pattern, ...], mean: Array, cov: Array, level: int = FINE
    ) -> Array:
        """The same, without using any closed form."""
        integrands = [[self.factor(*orders) for orders in pattern] for pattern in patterns]
        try:
            with np.errstate(all="ignore"):
                return self.quadrature(integrands, mean, cov, level)
        except OverflowError as error:
            raise ComputationError(f"quadrature failed for {self.g}: {error}") from None

    def factor(self, *orders: int) -> Factor:
        """A product of derivatives on one field, for quadrature."""
        spikes = activations.spikes(self.g, *orders)
        return Factor(activations.function(self.g, *orders), tuple(s[:2] for s in spikes))

    def tables(
        self, names: Sequence[str], mean: Array, cov: Array, level: int = FINE
    ) -> dict[str, Array]:
        """The named integrals for all tuples of units, from means (C, K) and covariances."""
        kinds = tuple([symbolic.INTEGRALS[name] for name in names])
        return dict(
            zip(names, tables(functools.partial(self, level=level), kinds, mean, cov), strict=True)
        )


_loaded = functools.lru_cache(maxsize=256)(loaded)


def moment(
    activation: ActivationLike, orders: Sequence[int], mean: ArrayLike, cov: ArrayLike
) -> float:
    """E ∏ᵢ g⁽ᵒʳᵈᵉʳˢ⁽ⁱ⁾⁾(λᵢ) for λ ~ N(`mean`, `cov`), with up to four fields.

    Closed forms are good to about 1e-10, and to 1e-7 at a correlation of ±1. Without one, one or
    two fields are good to 1e-9 by quadrature, and more fields to about 1e-4 by Sobol cubature.
    """
    moments = Moments.of(theory.activation(activation))
    pattern = tuple((checks.count("orders", n, least=0),) for n in np.atleast_1d(orders).tolist())
    size = len(pattern)
    if not 1 <= size <= MOST_FIELDS or max(pattern) > (HIGHEST_ORDER,):
        raise InputError(
            f"orders must be 1 to {MOST_FIELDS} numbers up to {HIGHEST_ORDER}, not {orders}"
        )
    mean, cov = (
        np.atleast_1d(checks.array("mean", mean, 0, 1)),
        np.atleast_2d(checks.array("cov", cov, 0, 1, 2)),
    )
    for name, given, shape in (("mean", mean, (size,)), ("cov", cov, (size, size))):
        if given.shape != shape:
            raise InputError(f"{name} must have shape {shape} to go with orders, not {given.shape}")
    checks.eigensystem("cov", cov)
    batch = mean[:, None], without_rounding(cov)[:, :, None]
    if any(order > 0 for (n,) in pattern for *_, order in activations.spikes(moments.g, n)):
        value = _with_delta_derivatives(moments, pattern, *batch)
    else:
        value = moments((pattern,), *batch).item()
        if math.isnan(value):  # exp(x) on three fields or more, at a large variance
            value = moments.by_quadrature((pattern,), *batch).item()
    # The floor on the variance turns an infinite density into one of about 1e29.
    pinned = any(activations.spikes(moments.g, n) for (n,) in pattern) and np.diag(cov).min() == 0
    if not math.isfinite(value) or (pinned and abs(value) > 1e20):
        raise ComputationError(
            f"the moment {orders} of {moments.g} is not finite at this mean and cov"
        )
    return value


def _with_delta_derivatives(moments: Moments, pattern: Pattern, mean: Array, cov: Array) -> Any:
    """A derivative of a delta is a derivative of the density: it needs the formula in full."""
    g = moments.g
    if not moments.closed(pattern):
        raise InputError(
            f"orders that differentiate a delta function need a closed form, which {g} lacks"
        )
    m, Q = symbolic.statistics(len(pattern))
    point = dict(
        zip([*g.symbols, *m, *sp.flatten(Q)], [*g.values, *mean.flat, *cov.flat], strict=True)
    )
    value = theory.integral(g, [n for (n,) in pattern]).xreplace(sp.sympify(point)).evalf()
    return float(value) if value.is_real else math.nan
