"""The formulas of `theory.features` as functions on arrays, each made when it is first used."""

import functools
from collections.abc import Callable

import sympy as sp

from numerics.checks import Array
from numerics.codegen.scalar import vectorised
from theory.features.symbols import P, a, alpha, b, c2, eta, gamma, kappa, m, sigma, y


@functools.cache
def _formulas() -> dict[str, tuple[list[sp.Expr], sp.Expr]]:
    """The arguments and the expression of each. Importing these modules runs their derivations."""
    from theory.features import low_snr, readout
    from theory.features.readout import M, Phi_mode, Q, S, noise, rho, time

    output = [M[alpha], Q[alpha], y[alpha]]
    return {
        "low_snr_mean": ([a, b, m, sigma], low_snr.mean),
        "signal_share": ([a, b, c2, gamma], low_snr.signal_share),
        "cluster_pmse": (output, readout.cluster_pmse),
        "cluster_error": (output, readout.cluster_error),
        "pmse_per_variance": ([], readout.cluster_pmse.diff(Q[alpha])),
        # Weights are kept as θ = w/√P, so that the output is θ·z.
        "final_weight": ([Phi_mode, rho, kappa], readout.mode_fixed_point / sp.sqrt(P)),
        "weight": ([Phi_mode, rho, kappa, eta, time], readout.mode_mean / sp.sqrt(P)),
        # A mode's variance is linear: dS/dτ = gain × N − decay × S, with N linear in each pmse.
        "decay": ([rho, kappa, eta], -readout.mode_variance_rate.diff(S)),
        "gain": ([eta, P], readout.mode_variance_rate.diff(noise)),
        "noise_per_pmse": (
            [readout.prior[alpha], readout.power[alpha]],
            readout.mode_noise.function.diff(readout.pmse_[alpha]),
        ),
    }


@functools.cache
def _function(name: str) -> Callable[..., Array]:
    return vectorised(*_formulas()[name])


def __getattr__(name: str) -> Callable[..., Array]:
    if name.startswith("_") or name not in _formulas():
        raise AttributeError(name)
    return _function(name)
