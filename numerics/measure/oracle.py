"""The least classification error that any classifier can reach on a mixture."""

import functools
import hashlib
from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp
from scipy.special import chdtri, ndtr

from numerics import checks
from numerics.accuracy import Accuracy, warn_if_unresolved
from numerics.checks import Array
from numerics.errors import InputError
from numerics.gaussian.cubature import sobol_normals
from numerics.gaussian.estimates import RULES, STANDARD_ERRORS
from numerics.gaussian.methods import CLOSED_FORM, MONTE_CARLO, SOBOL
from numerics.problem.mixture import Mixture
from theory.dynamics.symbols import sigma
from theory.xor import closed_forms

_known: dict[bytes, tuple[float, Accuracy]] = {}


def oracle_error(mixture: Mixture) -> float:
    """The least classification error on a mixture: that of Bayes's rule, E[1 − max P(label | x)].

    It is 0 if one teacher gives the labels ±1. Other teachers are refused.

    Notes
    -----
    For a shared covariance or isotropic clusters, it integrates over the few coordinates that tell
    the clusters apart. That is good to 2e-5 with up to three of them, and to 1e-3 with more.
    Otherwise it samples whole inputs, and is good to 1e-2. An `AccuracyWarning` says if it falls
    short of that; `compare` states the error that was reached.
    """
    return oracle(mixture)[0]


def oracle(mixture: Mixture, is_quick: bool = False) -> tuple[float, Accuracy]:
    """`oracle_error` and its accuracy. If `is_quick`, the rule is smaller and good to 1e-2 only."""
    if not checks.instance("mixture", mixture, Mixture).has_oracle:
        raise InputError(
            "the oracle's error needs labels ±1 from one teacher, or from none; and inputs that "
            "are not on a manifold, in tasks with constant shares and no heads"
        )
    if mixture.teachers:
        return 0.0, Accuracy("the teacher itself", 0.0)
    if _is_plain_xor(mixture):
        error = float(_of_xor()(np.sqrt(mixture.spectrum.eigenvalues[0, 0])))
        return error, Accuracy(CLOSED_FORM, 1e-15)
    # The points of a sweep mostly share one mixture, whose oracle can cost more than they do.
    digest = hashlib.sha256(bytes(is_quick))
    for array in (mixture.means, mixture.labels, mixture.covariance, mixture.priors):
        digest.update(repr(array.shape).encode() + array.tobytes())
    is_reduced = mixture.shared or mixture.spectrum.isotropic
    if (key := digest.digest()) not in _known:
        _known[key] = _bayes_error(mixture, is_reduced, 16 if is_quick else 1)
    rank = np.linalg.matrix_rank(mixture.means - mixture.means[0]) + (not mixture.shared)
    promised = (2e-5 if rank <= 3 else 1e-3) if is_reduced and not is_quick else 1e-2
    warn_if_unresolved("the oracle's error", _known[key][1].error, promised)
    return _known[key]


def _is_plain_xor(mixture: Mixture) -> bool:
    if mixture.name != "xor" or not (mixture.shared and mixture.spectrum.isotropic):
        return False
    xor, parts = Mixture.xor(mixture.dim, 1), ("means", "labels", "priors")
    is_same = all(np.array_equal(getattr(mixture, part), getattr(xor, part)) for part in parts)
    return is_same and mixture.spectrum.eigenvalues.max() > 0


@functools.cache
def _of_xor() -> Callable[[float], float]:
    """The error as a function of σ, without cancellation where it is tiny."""
    return sp.lambdify(sigma, sp.expand(closed_forms.oracle_error().rewrite(sp.erfc)), "scipy")


def _bayes_error(mixture: Mixture, is_reduced: bool, saving: int) -> tuple[float, Accuracy]:
    belongs, totals = mixture.labels == np.unique(mixture.labels)[:, None], np.zeros(RULES)
    samples = _reduced(mixture, saving) if is_reduced else _whole(mixture)
    for prior, log_likelihood in zip(mixture.priors, samples, strict=True):
        if prior:
            log_likelihood[mixture.priors == 0] = -np.inf
            joint = belongs * mixture.priors @ np.exp(log_likelihood - log_likelihood.max(axis=0))
            wrong = 1 - joint.max(axis=0) / joint.sum(axis=0)
            totals += prior * wrong.reshape(RULES, -1).mean(axis=1)
    error = STANDARD_ERRORS * totals.std(ddof=1) / RULES**0.5 + 0.5 / len(wrong)
    return float(totals.mean()), Accuracy(SOBOL if is_reduced else MONTE_CARLO, error)


def _variances(mixture: Mixture) -> Array:
    """The eigenvalues, each at least its own rounding error and that of the centres. A direction
    without noise then separates the clusters that really differ in it, whatever its unit."""
    spectrum, centres = mixture.spectrum, (2e-15 * np.abs(mixture.means).max(axis=0)) ** 2
    if spectrum.basis is None:
        floor = (
            np.min(centres[centres > 0], initial=1e-30) * 1e-10 if spectrum.isotropic else centres
        )
    else:
        diagonals = np.einsum("...ii->...i", mixture.covariance)
        floor = ((1e-15 * diagonals + centres)[..., None, :] @ spectrum.basis**2)[..., 0, :]
    return np.maximum(spectrum.eigenvalues, floor + 1e-200)


def _points(numbers_each: int, most: int) -> int:
    """A number of points, up to `most`, for which arrays of `numbers_each` stay small."""
    return int(np.clip(2 ** int(np.log2(2**25 / numbers_each)), 2**10, most))


def _reduced(mixture: Mixture, saving: int) -> Iterator[Array]:
    """Log-likelihoods (C, points) for each cluster, from the span of the centres and a radius."""
    variances, rank = _variances(mixture), min(mixture.clusters - 1, mixture.dim)
    variance = np.ones((mixture.clusters, 1)) if mixture.shared else variances
    count = _points(mixture.clusters**2, (2**18 if mixture.shared else 2**20) // saving) // RULES
    normals = np.vstack([sobol_normals(count, rank + 1, seed) for seed in range(RULES)]).T
    # Outside the span only the length of x tells clusters apart, and only by their variances.
    is_radial = np.ptp(variance) > 0
    outside = (
        chdtri(mixture.dim - rank, ndtr(normals[0])) if is_radial and mixture.dim > rank else 0
    )
    normals = normals[1:] if is_radial else normals[:rank]
    squares = np.sum(normals**2, axis=0) + outside if is_radial else 0.0
    for centre, own in zip(mixture.means, variance, strict=True):
        gaps = mixture.spectrum.rotated(centre - mixture.means) / np.sqrt(
            variances if mixture.shared else 1
        )
        # The nearest clusters get the best coordinates of the rule.
        axes = np.linalg.qr(gaps[np.argsort(np.linalg.norm(gaps, axis=1))[1:]].T)[0]
        gaps = gaps @ axes
        distance = (
            own * squares + 2 * np.sqrt(own) * gaps @ normals + np.sum(gaps**2, axis=1)[:, None]
        )
        yield -(distance / variance + mixture.dim * np.log(variance / own)) / 2


def _whole(mixture: Mixture) -> Iterator[Array]:
    """Log-likelihoods (C, points) for each cluster, from samples of the whole input."""
    spectrum, rng, variances = mixture.spectrum, np.random.default_rng(0), _variances(mixture)
    for cluster, centre in enumerate(mixture.means):
        white = rng.standard_normal((_points(mixture.clusters * mixture.dim, 2**16), mixture.dim))
        noise, rows = spectrum.colour(white, cluster), []
        for other, (mean, variance) in enumerate(zip(mixture.means, variances, strict=True)):
            gaps = spectrum.of_cluster(other).rotated(centre - mean + noise)
            rows.append(-(gaps**2 @ (1 / variance) + np.log(variance).sum()) / 2)
        yield np.stack(rows)
