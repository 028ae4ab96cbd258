"""The formulas of `theory.features` as functions on arrays."""

import functools
from collections.abc import Callable, Sequence

import sympy as sp
from numpy.typing import ArrayLike

from numerics.checks import Array
from numerics.codegen.scalar import vectorised
from theory.features import low_snr, readout
from theory.features.readout import M, Phi_mode, Q, S, noise, rho, time
from theory.features.symbols import P, a, alpha, b, c2, eta, gamma, kappa, m, sigma, y


def _function(arguments: Sequence[sp.Expr], expr: sp.Expr) -> Callable[..., Array]:
    """`vectorised`, put off until the first call so that importing stays quick."""
    generated = functools.cache(lambda: vectorised(arguments, expr))

    def function(*values: ArrayLike) -> Array:
        return generated()(*values)

    return function


low_snr_mean = _function([a, b, m, sigma], low_snr.mean)
signal_share = _function([a, b, c2, gamma], low_snr.signal_share)

cluster_pmse = _function([M[alpha], Q[alpha], y[alpha]], readout.cluster_pmse)
cluster_error = _function([M[alpha], Q[alpha], y[alpha]], readout.cluster_error)

# Weights are kept as θ = w/√P, so that the output is θ·z.
final_weight = _function([Phi_mode, rho, kappa], readout.mode_fixed_point / sp.sqrt(P))
weight = _function([Phi_mode, rho, kappa, eta, time], readout.mode_mean / sp.sqrt(P))

# The variance of a mode is linear: dS/dτ = gain × N − decay × S, with N linear in each pmse.
decay = _function([rho, kappa, eta], -readout.mode_variance_rate.diff(S))
gain = _function([eta, P], readout.mode_variance_rate.diff(noise))
noise_per_pmse = _function(
    [readout.prior[alpha], readout.power[alpha]],
    readout.mode_noise.function.diff(readout.pmse_[alpha]),
)
