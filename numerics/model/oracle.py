"""The least classification error that any classifier can reach on a mixture."""

import hashlib
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri, ndtr, softmax

from numerics import checks
from numerics.checks import Array
from numerics.integrals.cubature import sobol_normals
from numerics.model.covariance import span
from numerics.model.mixture import Mixture

RIDGE = 1e-12  # relative; a direction without noise then separates the clusters that differ in it

_known: dict[bytes, float] = {}


def oracle_error(mixture: Mixture) -> float:
    """The error of the Bayes classifier, E[1 − max P(label | x)].

    It is good to about 1e-5 for a shared covariance or isotropic clusters, by a Sobol rule on the
    few coordinates that matter. Otherwise it samples whole inputs, and is good to about 2e-3.
    """
    checks.instance("mixture", mixture, Mixture)
    # The points of a sweep mostly share one mixture, whose oracle can cost more than they do.
    digest = hashlib.sha256()
    for array in (mixture.means, mixture.labels, mixture.covariance, mixture.priors):
        digest.update(repr(array.shape).encode() + array.tobytes())
    if (key := digest.digest()) not in _known:
        _known[key] = _bayes_error(mixture)
    return _known[key]


def oracle_accuracy(mixture: Mixture) -> tuple[str, float]:
    """The method of `oracle_error`, and its typical error."""
    return ("Sobol cubature", 1e-5) if _few_coordinates(mixture) else ("Monte Carlo", 2e-3)


def _few_coordinates(mixture: Mixture) -> bool:
    return mixture.shared or mixture.spectrum.isotropic


def _bayes_error(mixture: Mixture) -> float:
    few = _few_coordinates(mixture)
    belongs = mixture.labels[:, None] == np.unique(mixture.labels)
    with np.errstate(divide="ignore"):
        log_priors = np.log(mixture.priors)
    total = 0.0
    for prior, log_likelihood in zip(
        mixture.priors, (_reduced if few else _whole)(mixture), strict=True
    ):
        posterior = softmax(log_likelihood + log_priors, axis=1) @ belongs
        total += prior * np.sort(posterior, axis=1)[:, :-1].sum(axis=1).mean()
    return float(total)


def _variances(mixture: Mixture) -> Array:
    eigenvalues = mixture.spectrum.eigenvalues
    scale = max(eigenvalues.max(), np.abs(mixture.means).max() ** 2) or 1.0
    return np.maximum(eigenvalues, RIDGE * scale)


def _points(numbers_each: int, most: int) -> int:
    return int(np.clip(2 ** int(np.log2(2**25 / numbers_each)), 2**10, most))


def _reduced(mixture: Mixture) -> Iterator[Array]:
    """Log-likelihoods (points, C) for each cluster, from the span of the centres and a radius."""
    variances, centres = _variances(mixture), mixture.spectrum.rotated(mixture.means)
    if mixture.shared:
        centres, variances = centres / np.sqrt(variances), np.ones((mixture.clusters, 1))
    centres, variance = centres @ span(centres).T, variances[:, 0]
    rank = centres.shape[1]
    normals = sobol_normals(_points(mixture.clusters**2, 2**18), rank + 1)
    # Outside the span only the length of x tells clusters apart, and only by their variances.
    radial = np.ptp(variance) > 0 and mixture.dim > rank
    radius = chdtri(mixture.dim - rank, ndtr(normals[:, rank:])) if radial else 0.0
    for centre, own in zip(centres, variance, strict=True):
        noise, gaps = np.sqrt(own) * normals[:, :rank], centre - centres
        distance = np.sum(noise**2, axis=1, keepdims=True) + own * radius
        distance = distance + 2 * noise @ gaps.T + np.sum(gaps**2, axis=1)
        yield -(distance / variance + mixture.dim * np.log(variance)) / 2


def _whole(mixture: Mixture) -> Iterator[Array]:
    """Log-likelihoods (points, C) for each cluster, from samples of the whole input."""
    spectrum, rng = mixture.spectrum, np.random.default_rng(0)
    variances = _variances(mixture)
    for cluster, centre in enumerate(mixture.means):
        white = rng.standard_normal((_points(mixture.clusters * mixture.dim, 2**16), mixture.dim))
        x, columns = centre + spectrum.colour(white, cluster), []
        for other, (mean, variance) in enumerate(zip(mixture.means, variances, strict=True)):
            gaps = spectrum.of_cluster(other).rotated(x - mean)
            columns.append(-(gaps**2 @ (1 / variance) + np.log(variance).sum()) / 2)
        yield np.stack(columns, axis=1)
