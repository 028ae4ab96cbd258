"""The covariances of a mixture's clusters, in a common eigenbasis where they have one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within

COMMUTING = 1e-8  # the relative size of what a common eigenbasis may leave off the diagonal


@dataclass(frozen=True)
class Spectrum:
    """Ωᵅ = basis · diag(eigenvalues[α]) · basisᵀ.

    Attributes
    ----------
    eigenvalues
        Shape (C, D). Either length is 1 if nothing varies along it.
    basis
        Eigenvectors as columns: None for the standard basis, (D, D) for a common one, and
        (C, D, D) if the covariances do not commute.
    """

    eigenvalues: Array
    basis: Array | None = None

    @classmethod
    def of(cls, covariance: Array, clusters: int, dim: int) -> Spectrum:
        """Check the shape and the positivity of `covariance`, and diagonalise it."""
        shapes = [(), (dim,), (dim, dim), (clusters, 1, 1), (clusters, dim), (clusters, dim, dim)]
        if covariance.shape not in shapes:
            raise InputError(
                f"covariance has shape {covariance.shape}; expected a variance, a diagonal "
                f"{shapes[1]}, a matrix {shapes[2]}, or for each cluster a variance {shapes[3]}, "
                f"a diagonal {shapes[4]} or a matrix {shapes[5]}"
            )
        if covariance.ndim < 2 or has_diagonals(covariance):
            return cls._diagonal(np.atleast_2d(covariance))
        matrices = covariance.reshape(-1, *covariance.shape[-2:])
        require_within("dim of a covariance matrix", matrices.shape[-1], "dim")
        diagonals = np.einsum("aii->ai", matrices)
        if np.count_nonzero(matrices) == np.count_nonzero(diagonals):
            return cls._diagonal(diagonals)
        values, vectors = zip(*(checks.eigensystem("covariance", m) for m in matrices), strict=True)
        if len(matrices) == 1:
            return cls(values[0][None], vectors[0])
        return cls._common(matrices) or cls(np.stack(values), np.stack(vectors))

    @classmethod
    def _diagonal(cls, variances: Array) -> Spectrum:
        if variances.min() < 0:
            raise InputError(
                f"covariance must be positive semi-definite, but holds {variances.min():g}"
            )
        return cls(variances[:, :1] if np.ptp(variances, axis=1).max() == 0 else variances)

    @classmethod
    def _common(cls, matrices: Array) -> Spectrum | None:
        # If they commute, the eigenvectors of a generic combination are those of each.
        sizes = np.maximum(np.abs(matrices).max(axis=(1, 2)), np.finfo(float).tiny)
        weights = np.random.default_rng(0).uniform(1, 2, len(matrices))
        basis = checks.eigensystem("covariance", np.tensordot(weights / sizes, matrices, 1))[1]
        eigenvalues = []
        for matrix in matrices:
            image, scales = basis.T @ matrix @ basis, np.sqrt(matrix.diagonal() @ basis**2)
            eigenvalues.append(image.diagonal())
            allowed = COMMUTING * np.outer(scales, scales) + 1e-30 * scales.max() ** 2
            if (np.abs(image - np.diag(eigenvalues[-1])) > allowed).any():
                return None
        return cls(np.maximum(eigenvalues, 0.0), basis)

    @property
    def commuting(self) -> bool:
        """Whether all clusters share their eigenvectors."""
        return self.basis is None or self.basis.ndim == 2

    @property
    def isotropic(self) -> bool:
        """Whether every covariance is a multiple of the identity."""
        return self.eigenvalues.shape[1] == 1

    def rotated(self, rows: Array) -> Array:
        """Row vectors in the eigenbasis; one copy for each cluster if they do not commute."""
        return rows if self.basis is None else rows @ self.basis

    def unrotated(self, rows: Array) -> Array:
        """The inverse of `rotated`, for covariances that commute."""
        return rows if self.basis is None else rows @ self.basis.T

    def overlap(self, rows: Array) -> Array:
        """rows · Ωᵅ · rowsᵀ, with shape (C or 1, len(rows), len(rows))."""
        if self.isotropic:
            return self.eigenvalues[:, :, None] * (rows @ rows.T)
        return (root := self.root(rows)) @ root.mT

    def root(self, rows: Array) -> Array:
        """A factor of `overlap`, with shape (C or 1, len(rows), any)."""
        rotated = np.linalg.qr(rows.T).R.T if self.isotropic else self.rotated(rows)
        return rotated * np.sqrt(self.eigenvalues)[:, None, :]

    def of_cluster(self, cluster: int) -> Spectrum:
        """The spectrum of one cluster alone."""
        basis = self.basis if self.basis is None or self.commuting else self.basis[cluster]
        return Spectrum(self.eigenvalues[[cluster % len(self.eigenvalues)]], basis)

    def colour(self, white: Array, cluster: int) -> Array:
        """Rows of standard normals, turned into the noise of one cluster."""
        own = self.of_cluster(cluster)
        noise = white * np.sqrt(own.eigenvalues)
        return noise if own.basis is None else noise @ own.basis.T


def has_diagonals(covariance: Array) -> bool:
    """Whether it has a diagonal for each cluster. A square array is one matrix."""
    return covariance.ndim == 2 and len(covariance) != covariance.shape[1]


def for_each_cluster(covariances: Sequence[Array], clusters: Sequence[int], dim: int) -> Array:
    """Several mixtures' covariances as that of all their clusters, in the smallest shape."""
    diagonals, matrices = list[Any](), list[Any]()
    for covariance, count in zip(covariances, clusters, strict=True):
        if covariance.ndim < 2 or has_diagonals(covariance) or covariance.shape[-1] == 1:
            rows = np.atleast_2d(covariance[..., 0] if covariance.ndim == 3 else covariance)
            diagonals += [*np.broadcast_to(rows, (count, rows.shape[1]))]
            matrices += [None] * count
        else:
            diagonals += [None] * count
            matrices += [*np.broadcast_to(covariance, (count, dim, dim))]
    if all(matrix is None for matrix in matrices):
        table = np.array(np.broadcast_arrays(*diagonals))
        if table.shape[1] == 1 or len(table) != dim:
            return table[..., None] if table.shape[1] == 1 else table
    require_within("numbers in one array", len(matrices) * dim**2, "C × D × D")
    pairs = zip(diagonals, matrices, strict=True)
    return np.array([np.eye(dim) * row if matrix is None else matrix for row, matrix in pairs])


def span(vectors: Array) -> Array:
    """Orthonormal rows that span the rows of `vectors`, by Gram–Schmidt in their order."""
    basis = np.empty((0, vectors.shape[1]))
    for vector in vectors:
        rest = vector - basis @ vector @ basis
        if np.linalg.norm(rest) > 1e-14 * np.linalg.norm(vector):
            rest -= basis @ rest @ basis
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return basis
