"""The Gaussian fields u = Fx/√D within each cluster (C.5, C.6), and ψ's series around them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import theory
from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import ComputationError
from numerics.features import formulas
from numerics.gaussian.moments import Moments
from numerics.limits import require_within
from numerics.problem.mixture import Mixture

CHUNK = 128  # fields in one quadrature, few enough to stay in the processor's cache
ROUNDING = 1e-13  # the share of a variance below which the rest of a series counts as zero


class Correlations(NamedTuple):
    """Clusters whose fields have the same correlations, C_ij = rows[i] · rows[j]."""

    clusters: slice
    rows: Array


class FeatureFields(NamedTuple):
    """Means and standard deviations with shape (C, P), and the correlations in factors."""

    mean: Array
    sd: Array
    groups: list[Correlations]

    @classmethod
    def of(cls, mixture: Mixture, projection: Array) -> FeatureFields:
        """Each row of F keeps its true norm."""
        spectrum, root = mixture.spectrum, np.sqrt(mixture.dim)
        mean = formulas.field_mean(F=projection, mu=root * mixture.means, D=mixture.dim)
        if spectrum.isotropic:
            rows, norms = _unit_rows(projection)
            sd = np.sqrt(spectrum.eigenvalues) * norms / root
            return cls(mean, np.broadcast_to(sd, mean.shape), [Correlations(slice(None), rows)])
        count = len(spectrum.eigenvalues)
        require_within("numbers in one array", count * projection.size, "covariances × P × D")
        rotated = np.broadcast_to(spectrum.rotated(projection), (count, *projection.shape))
        sds, groups = [], []
        for alpha, eigenvalues in enumerate(spectrum.eigenvalues):
            rows, norms = _unit_rows(rotated[alpha] * np.sqrt(eigenvalues))
            if spectrum.basis is not None and not spectrum.commuting:
                rows = rows @ spectrum.basis[alpha].T  # in one basis, clusters can be averaged
            sds.append(norms / root)
            groups.append(
                Correlations(slice(None) if count == 1 else slice(alpha, alpha + 1), rows)
            )
        return cls(mean, np.broadcast_to(sds, mean.shape), groups)


def _unit_rows(matrix: Array) -> tuple[Array, Array]:
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return matrix / np.where(norms > 0, norms, 1)[:, None], norms


class Expansion(NamedTuple):
    """ψ(m + sζ) = Σₙ h[n] Heₙ(ζ)/√n!, with h[0] its mean.

    `tail[n]` is the variance in the terms beyond n, so `tail[0]` is the exact variance.
    """

    h: Array
    tail: Array

    @classmethod
    def of(cls, psi: theory.Activation, mean: Array, sd: Array, order: int) -> Expansion:
        """Arrays with shape (order + 1, *mean.shape)."""
        require_within("numbers in one array", (order + 1) * mean.size, "terms × C × P")
        fields, which = np.unique(mean + 1j * sd, return_inverse=True)
        function, quadrature = activations.function(psi, 0), Moments.of(psi).quadrature
        h, squares = np.zeros((order + 1, len(fields))), np.zeros(len(fields))
        centre, noisy = function(fields.real), np.flatnonzero(fields.imag > 0)
        with np.errstate(all="ignore"):
            for part in (noisy[k : k + CHUNK] for k in range(0, len(noisy), CHUNK)):
                # Without ψ(m), a small variance is not lost beside a large mean.
                change = [lambda u, part=part: function(u) - centre[part, None]]
                try:
                    found = quadrature.hermite(change, fields[part].real, fields[part].imag, len(h))
                except OverflowError as error:
                    raise ComputationError(f"quadrature failed for {psi}: {error}") from None
                h[:, part], squares[part] = found[0][:, 0].T, found[1][:, 0]
            tail = squares - np.cumsum(h**2, axis=0)
            h[0] += centre
            if not np.isfinite(tail + h[0] ** 2).all():
                raise ComputationError(
                    f"the moments of {psi} overflow on fields of size {np.abs(fields).max():.3g}; "
                    "scale down the inputs or the projection"
                )
        tail[tail < ROUNDING * squares] = 0
        which = which.reshape(mean.shape)
        return cls(h[:, which], tail[:, which])
