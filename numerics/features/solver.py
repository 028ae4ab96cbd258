"""The weights at which SGD settles as η → 0: (Ωᶻ + κ) θ = Φ with θ = w/√P (D.6)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg

from numerics.checks import Array
from numerics.features import formulas
from numerics.features.covariance import TILE
from numerics.features.regression import Regression
from numerics.features.structure import Structure

WEAK = 0.15  # the largest `Structure.coupling` at which iterating beats a matrix
MOST_PASSES = 30
NULL = 1e-13  # eigenvalues below this share of the largest are rounding


class FinalWeights(NamedTuple):
    """θ, the output's variance Q in each cluster, and an estimate of the error in pmse."""

    theta: Array
    Q: Array
    method: str
    accuracy: float


def solve(problem: Regression, structure: Structure, tolerance: float) -> FinalWeights:
    """Without a P × P matrix if the structure allows it. Singular: the θ of least norm."""
    covariance = problem.covariance
    features, dim = covariance.model.projection.shape
    if not problem.Phi.any():
        return FinalWeights(problem.Phi, np.zeros(len(problem.means)), "Φ = 0, so w = 0", 0.0)
    solution = None
    if features > dim and covariance.is_linear:
        solution = _first_order(problem, structure)
    elif features > max(dim, TILE) and structure.coupling() < WEAK:
        solution = _corrected(problem, structure, tolerance)
    return solution or _dense(problem)


def _first_order(problem: Regression, structure: Structure) -> FinalWeights | None:
    if (theta := structure.solve(problem.Phi)) is None:
        return None
    return FinalWeights(theta, structure.product(theta) @ theta, "conjugate gradients", 0.0)


def _corrected(problem: Regression, structure: Structure, tolerance: float) -> FinalWeights | None:
    """Minimise the true objective over a growing set of directions that `structure` proposes.

    Each direction costs one pass over all pairs of features. The last one needs none: it is
    so short that the structure's own value for its square is good enough.
    """
    residual, directions, products = problem.Phi, np.empty((0, len(problem.Phi))), []
    theta, product, last_gain = 0 * residual, 0 * problem.means, 0.0
    for passes in range(MOST_PASSES):
        if (step := structure.solve(residual, reduction=1e-4)) is None:
            return None
        gain = float(step @ residual) / 2
        # The gain falls by the square of the structure's relative error with each pass.
        if passes and (accuracy := gain * np.sqrt(min(gain / last_gain, 1))) <= tolerance:
            Q = product @ (theta + 2 * step) + structure.product(step) @ step
            method = f"conjugate directions, {passes} pass(es) over the pairs of features"
            return FinalWeights(theta + step, Q, method, float(accuracy))
        step, last_gain = step / np.sqrt(gain), gain
        directions = np.vstack([directions, step])
        products.append(problem.covariance.product(step, accuracy=tolerance / 100))
        images = np.array(
            [problem.pooled(*pair) for pair in zip(directions, products, strict=True)]
        )
        amounts = np.linalg.lstsq(directions @ images.T, directions @ problem.Phi)[0]
        theta, product = amounts @ directions, np.tensordot(amounts, products, 1)
        residual = problem.Phi - amounts @ images
    return None


def _dense(problem: Regression) -> FinalWeights:
    problem.covariance.model.require_dense("with fields as strongly correlated as these, D.6")
    matrix = problem.matrix()
    theta, method, accuracy = _by_cholesky(matrix, problem), "Cholesky", 0.0
    if theta is None:
        rho, vectors = eigenmodes(matrix)
        Phi = problem.Phi @ vectors
        weights = formulas.final_weight(Phi, rho, problem.kappa)
        theta, method = vectors @ weights, "eigendecomposition"
        # What the faintest modes still give is a measure of what those beyond them would.
        accuracy = float((Phi * weights)[rho < 100 * NULL * rho[-1]].sum() / 2)
    return FinalWeights(theta, problem.covariance.product(theta) @ theta, method, accuracy)


def _by_cholesky(matrix: Array, problem: Regression) -> Array | None:
    """The solution, unless the matrix is close to singular."""
    shifted = matrix.copy(order="F")
    shifted[np.diag_indices_from(shifted)] += problem.kappa
    norm = scipy.linalg.norm(shifted, 1)
    factor, failed = scipy.linalg.lapack.dpotrf(shifted, overwrite_a=True)
    if failed or scipy.linalg.lapack.dpocon(factor, norm)[0] < 100 * NULL:
        return None
    return scipy.linalg.cho_solve((factor, False), problem.Phi, check_finite=False)


def eigenmodes(matrix: Array) -> tuple[Array, Array]:
    """The eigenvalues that are not zero, in rising order, and their vectors as columns."""
    rho, vectors = np.linalg.eigh(matrix)
    # Negative eigenvalues can only be errors, so they show how large the errors are.
    first = np.searchsorted(rho, max(NULL * rho[-1], -3 * rho[0]), side="right")
    return rho[first:], vectors[:, first:]
