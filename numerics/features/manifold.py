"""The Gaussian equivalent of a hidden manifold: its inputs are random features of the latents."""

import numpy as np
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.features.covariance import FeatureCovariance
from numerics.features.model import AUTO, FeatureModel
from numerics.limits import require_within
from numerics.problem.manifold import Manifold
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike

ROUNDING = 1e-12  # of a feature's spread, below which a Hermite coefficient is zero


def with_moments(
    projection: ArrayLike, latent_dim: int, activation: ActivationLike, centred: bool
) -> tuple[Manifold, Array, Array]:
    """The manifold, and the mean and the covariance of its inputs."""
    F = checks.array("projection", projection, 2)
    if F.shape[1] != latent_dim:
        hint = "; transpose it" if len(F) == latent_dim else ""
        raise InputError(
            f"projection must have the shape (D, {latent_dim}), as the teacher reads {latent_dim} "
            f"latent variables, but has {F.shape}{hint}"
        )
    require_within("dim of a covariance matrix", len(F), "the number of rows of the projection")
    latent = Mixture(np.zeros((1, latent_dim)), [1], 1.0)
    model = FeatureModel.of(latent, F, activation, AUTO, centred)
    moments = FeatureCovariance(model)
    h, sd = moments.series.h[:, 0], np.sqrt(moments.variance[0])
    h = np.where(np.abs(h) > ROUNDING * sd, h, 0)
    order = 0 if moments.is_linear else 2 if h[2].any() else 3
    cross = h[1, :, None] * moments.fields.groups[0].rows
    offset = h[0] if centred else np.zeros(len(F))
    manifold = Manifold(F, model.activation, offset, cross, order)
    return manifold, h[0] - offset, moments.matrix(np.ones(1))
