"""Least squares on the features: Ωᶻ and Φ (D.1), and the scores of given weights (D.9–D.11)."""

import numpy as np

from numerics.checks import Array
from numerics.features import formulas
from numerics.features.covariance import FeatureCovariance
from numerics.features.labels import LabelMoments
from numerics.features.model import FeatureModel, require_one_output
from numerics.problem.mixture import Mixture

CANCELLED = 1e-14  # a sum this small beside its terms is zero
TIE = 1e-9  # an output this close to zero, with no spread, is a tie


class Regression:
    """Ωᶻ = Σ_α priors[α] (Σᵅ + means[α] means[α]ᵀ), where `means` are less the `offset`."""

    def __init__(self, model: FeatureModel, kappa: float) -> None:
        require_one_output(model.mixture)
        self.covariance, self.kappa = FeatureCovariance(model), kappa
        self.priors, raw = model.mixture.priors, self.covariance.mean
        self.offset = self.priors @ raw * model.centred
        # Left as it is, rounding would pass for a signal wherever there is no other.
        self.rounding = CANCELLED * (np.abs(raw) + np.sqrt(self.covariance.variance)).max(axis=0)
        self.means = self._significant(raw - self.offset)
        self.labels = labels = LabelMoments.of(self.covariance)
        self.Phi = self._significant(
            self.priors @ (labels.mean[:, None] * self.means + labels.cross)
        )

    def _significant(self, values: Array) -> Array:
        return values * (np.abs(values) > self.rounding).any()

    def pooled(self, vector: Array, products: Array) -> Array:
        """(Ωᶻ + κ) times a vector, from its `products` with each Σᵅ."""
        between = (self.priors * (self.means @ vector)) @ self.means
        return self.priors @ products + between + self.kappa * vector

    def matrix(self) -> Array:
        """Ωᶻ, with shape (P, P)."""
        result = self.covariance.matrix(self.priors)
        result += (self.priors * self.means.T) @ self.means
        return result

    def cluster_pmse(self, theta: Array, M: Array, Q: Array) -> Array:
        """The pmse within each cluster, which is the last axis, for an output θ·z with those
        moments. The label's own variation adds to the variance of their difference."""
        variance = Q + self.labels.variance - 2 * theta @ self.labels.cross.T
        return np.maximum(formulas.cluster_pmse(M, variance, self.labels.mean), 0)

    def kicking(self, theta: Array, M: Array, Q: Array) -> Array:
        """The same with the noise of the labels: what sets the size of SGD's steps."""
        return self.cluster_pmse(theta, M, Q) + self.labels.noise * formulas.pmse_per_variance()

    def scores(self, theta: Array, M: Array, Q: Array) -> dict[str, Array]:
        """pmse; and without a teacher, the error of a Gaussian output."""
        mixture = self.covariance.model.mixture
        found = {"pmse": self.cluster_pmse(theta, M, Q) @ self.priors}
        return found | (
            {} if mixture.teachers else {"error_gaussian": gaussian_error(mixture, M, Q)}
        )

    def error_of_series(self, theta: Array) -> float:
        """The most by which the end of the labels' series can move the pmse of any θ."""
        return float(np.max(np.abs(theta) @ (self.priors @ self.labels.error)))


def gaussian_error(mixture: Mixture, M: Array, Q: Array) -> Array:
    """The error of a Gaussian output. A tie counts as half an error."""
    tie = np.maximum(np.abs(M), np.sqrt(np.abs(Q)) / 100) < TIE
    means, variances = np.atleast_2d(np.where(tie, 0, M), np.maximum(Q, np.finfo(float).tiny))
    error = formulas.error(M=means, Q=variances, p=mixture.priors, y=mixture.labels)
    return error.reshape(M.shape[:-1])
