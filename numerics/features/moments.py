"""The moments of the features in each cluster, and the Gaussian mixture that shares them."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.errors import InputError
from numerics.features import results
from numerics.features.covariance import FeatureCovariance
from numerics.features.model import FeatureModel
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike


def feature_moments(
    mixture: Mixture,
    projection: ArrayLike,
    activation: ActivationLike = "relu",
    order: int | str = "auto",
    *,
    covariance: bool = True,
) -> xr.Dataset:
    """The moments of the random features z = ψ(Fx/√D) in each cluster of a mixture.

    For C clusters and P features, the result holds `mean` and `variance` with shape (C, P), and
    `covariance` with shape (C, P, P).

    Parameters
    ----------
    projection
        F, with shape (P, D). Its rows may have any norms.
    order
        "auto" is exact. A number cuts the series in the correlations of the fields off the
        diagonal, where 1 is the paper's C.19. "low_snr" is the leading order of C.14, which
        also expands the means and the variances.
    covariance
        False leaves out the matrices.
    """
    model = FeatureModel.of(mixture, projection, activation, order, centred=False)
    if checks.instance("covariance", covariance, bool):
        model.require_dense("the covariance")
        require_within("numbers in one array", mixture.clusters * model.features**2, "C × P × P")
    moments, dims = FeatureCovariance(model), ("cluster", "feature")
    variables: results.Variables = {
        "mean": (dims, moments.mean),
        "variance": (dims, moments.variance),
    }
    if covariance:
        matrices = np.stack([moments.matrix(alone) for alone in np.eye(mixture.clusters)])
        variables["covariance"] = (*dims, "feature2"), matrices
    return results.result("feature_moments", variables, model)


def equivalent_mixture(
    mixture: Mixture,
    projection: ArrayLike,
    activation: ActivationLike = "relu",
    order: int | str = "auto",
    *,
    centred: bool = True,
) -> Mixture:
    """The Gaussian mixture whose clusters have the means and covariances of the random features.

    This is the Gaussian equivalent model (the paper's C.15). A linear read-out has the same pmse on
    it as on the real features. If `centred`, its overall mean is zero. The other arguments are
    those of `feature_moments`.
    """
    checks.instance("centred", centred, bool)
    if checks.instance("mixture", mixture, Mixture).teachers:
        raise InputError("with a teacher, the Gaussian equivalent is a Mixture.hidden_manifold")
    moments = feature_moments(mixture, projection, activation, order)
    means = moments["mean"].values
    return Mixture(
        means - centred * mixture.priors @ means,
        mixture.labels,
        moments["covariance"].values,
        mixture.priors,
        name=f"Gaussian equivalent of {moments.attrs['activation']} features of {mixture.name}",
        classes=mixture.classes,
    )
