"""`moment`: one Gaussian average of an activation, for any input that a user may give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.closed_forms import MOST_FIELDS
from numerics.errors import ComputationError, InputError
from numerics.gaussian.matrices import without_rounding
from numerics.gaussian.moments import Moments, by_quadrature
from numerics.problem.network import ActivationLike
from numerics.progress import shown
from theory.gaussian import moments as symbolic
from theory.gaussian.patterns import Pattern

HIGHEST_ORDER = 6


@shown("The moment")
def moment(
    activation: ActivationLike, orders: Sequence[int], mean: ArrayLike, cov: ArrayLike
) -> float:
    """The Gaussian average of a product of derivatives of an activation g.

    This is E ∏ᵢ gᵢ(λᵢ) for λ ~ N(`mean`, `cov`), where gᵢ is the derivative of order `orders[i]`.
    For example, the orders (1, 0) give E g′(λ₁) g(λ₂).

    Parameters
    ----------
    activation
        A name, a formula in x, a SymPy expression or an `Activation`.
    orders
        One to four numbers from 0 to 6, one for each field.
    mean, cov
        Shapes (n,) and (n, n), for n orders.

    Notes
    -----
    Closed forms are good to about 1e-10, and to 1e-7 at a correlation of ±1. Without one, one or
    two fields are good to 1e-9 by quadrature. More fields take Sobol cubature, which is good to
    about 1e-4, or to 5e-4 if factors have several jumps each.
    """
    moments = Moments.of(theory.activation(activation))
    pattern = tuple((checks.count("orders", n, least=0),) for n in np.atleast_1d(orders).tolist())
    size = len(pattern)
    if not 1 <= size <= MOST_FIELDS or max(pattern) > (HIGHEST_ORDER,):
        raise InputError(
            f"orders must be 1 to {MOST_FIELDS} numbers up to {HIGHEST_ORDER}, not {orders}"
        )
    mean = np.atleast_1d(checks.array("mean", mean, 0, 1))
    cov = np.atleast_2d(checks.array("cov", cov, 0, 1, 2))
    for name, given, shape in (("mean", mean, (size,)), ("cov", cov, (size, size))):
        if given.shape != shape:
            raise InputError(f"{name} must have shape {shape} to go with orders, not {given.shape}")
    checks.eigensystem("cov", cov)
    batch = mean[:, None], without_rounding(cov)[:, :, None]
    if any(order > 0 for (n,) in pattern for *_, order in activations.deltas(moments.g, n)):
        value = _with_delta_derivatives(moments, pattern, *batch)
    else:
        value = moments((pattern,), *batch).item()
        if math.isnan(value):  # exp(x) on three fields or more, at a large variance
            value = by_quadrature(moments.g, (pattern,), *batch).item()
    # The floor on the variance turns an infinite density into one of about 1e29.
    pinned = any(activations.deltas(moments.g, n) for (n,) in pattern) and np.diag(cov).min() == 0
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
