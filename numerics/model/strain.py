"""Warnings for problems on which SGD will stray from the limit D → ∞."""

import warnings

import numpy as np

from numerics.codegen import activations
from numerics.errors import AccuracyWarning
from numerics.model.mixture import Mixture
from numerics.model.network import SGD, Network, overlaps

FEW_DIMENSIONS = 50
CURVATURE = {"squared": 1.0, "logistic": 0.25, "cross_entropy": 0.5}  # the most ∂²loss/∂φ² can be


def warn_of_strain(mixture: Mixture, network: Network, sgd: SGD) -> None:
    """Say what strains the theory, and what to expect."""
    for message in filter(
        None, (_dimension(mixture), _distance(mixture), _rate(mixture, network, sgd))
    ):
        warnings.warn(message, AccuracyWarning, stacklevel=3)


def _dimension(mixture: Mixture) -> str | None:
    if mixture.dim < FEW_DIMENSIONS:
        return (
            f"D = {mixture.dim} is small: expect single SGD runs to stray from the ODE by about "
            f"1/√D = {mixture.dim**-0.5:.2f} in M, Q and v, and more where they leave a plateau"
        )
    rho = mixture.spectrum.eigenvalues.mean(axis=0)
    effective = rho.sum() ** 2 / (rho @ rho) if len(rho) > 1 and rho.any() else mixture.dim
    if effective < FEW_DIMENSIONS:
        return (
            f"a few eigenvalues dominate the covariance, so it acts like D = {effective:.0f}, not "
            f"{mixture.dim}: expect the mean pmse of SGD to follow the ODE, but M and Q of single "
            "runs to stray from it"
        )
    return None


def _distance(mixture: Mixture) -> str | None:
    """The limit holds the centres fixed as D grows, so it drops their part of the noise of SGD."""
    share = np.mean(mixture.means**2, axis=1).max()
    if share > 0.5 and mixture.dim >= FEW_DIMENSIONS:
        return (
            f"a centre lies at a distance of {share**0.5:.2g} √D, so single steps along it are not "
            "small: expect SGD to be noisier than the ODE, and to leave plateaus at other times"
        )
    return None


def _rate(mixture: Mixture, network: Network, sgd: SGD) -> str | None:
    """One step moves the output by η |x|²/D Σ v²g′² times the error; past 2, it overshoots."""
    spread = mixture.spectrum.eigenvalues.mean(axis=1) + np.mean(mixture.means**2, axis=1)
    M, Q = overlaps(mixture, network)
    mean, variance = M + (0 if network.bias is None else network.bias), np.einsum("akk->ak", Q)
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    slopes = activations.function(network.activation, 1)(
        mean[..., None] + np.sqrt(variance)[..., None] * nodes
    )
    norms = np.sum(network.v.reshape(network.width, -1) ** 2, axis=1) / (network.outputs or 1)
    gain = mixture.priors * spread @ (slopes**2 @ weights) @ norms / weights.sum()
    gain *= sgd.eta * CURVATURE[sgd.loss]
    if gain > 1.5:
        return (
            f"eta = {sgd.eta:g} is near or past the rate of {2 * sgd.eta / gain:.3g} at which SGD "
            "starts out unstable: expect large noise, or divergence. If the inputs are raw data, "
            "standardise them"
        )
    return None
