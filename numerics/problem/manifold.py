"""Inputs that are a function of fewer latent variables, and teachers that read those."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import theory
from numerics.checks import Array
from numerics.codegen import activations
from numerics.problem.covariance import Spectrum
from numerics.problem.labelling import Labelling

NULL = 1e-14  # eigenvalues of the inputs' covariance below this share of the largest are rounding
SEEN = 1e-11  # a field with less than this share of its variance hidden is all seen


@dataclass(frozen=True, eq=False)
class Manifold:
    """x = ψ(Fc/√L) − `offset`, for latent variables c ~ N(0, I).

    Attributes
    ----------
    cross
        Cov(x, c), of shape (D, L).
    order
        The lowest power beyond the first in ψ's Hermite series, or 0 if ψ is linear.
    """

    projection: Array
    activation: theory.Activation
    offset: Array
    cross: Array
    order: int

    @property
    def latent_dim(self) -> int:
        return self.projection.shape[1]

    def inputs(self, latent: Array) -> Array:
        """x for rows of c."""
        fields = latent @ self.projection.T / np.sqrt(self.latent_dim)
        return activations.function(self.activation, 0)(fields) - self.offset

    def is_like(self, other: Manifold | None) -> bool:
        """Whether both give the same inputs."""
        if other is None or other.activation != self.activation:
            return False
        pairs = (self.projection, other.projection), (self.offset, other.offset)
        return all(np.array_equal(*pair) for pair in pairs)

    def seen_from_inputs(self, latent: Labelling, mean: Array, spectrum: Spectrum) -> Labelling:
        """A teacher of the latent variables, for Gaussian inputs with these moments.

        Each of its fields is its regression on the input, plus a part that no input shows.
        """
        rho = np.broadcast_to(spectrum.eigenvalues[0], len(mean))
        inverse_sd = np.where(rho > NULL * rho.max(), rho, np.inf) ** -0.5
        whitened = spectrum.rotated(latent.w @ self.cross.T) * inverse_sd
        w = spectrum.unrotated(whitened * inverse_sd)
        whole = latent.w @ latent.w.T
        variances, axes = np.linalg.eigh(whole - whitened @ whitened.T)
        is_hidden = (
            variances > SEEN * np.einsum("mi,mn,ni->i", axes, whole, axes) + NULL * whole.max()
        )
        hidden = axes[:, is_hidden] * np.sqrt(variances[is_hidden])
        return latent._replace(w=w, bias=latent.bias - w @ mean, hidden=hidden)
