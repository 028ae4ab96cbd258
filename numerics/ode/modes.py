"""The state of the ODE: a finite-D network, reduced to a few modes of the covariance.

The mean weights matter only along a few directions: `w` holds them, in units of √D. The rest of
the weights, and the noise that SGD adds, matter through their covariance `S` in each group of
modes. With a single eigenvalue that is exact: the directions span the centres, and
the weights of any teacher. Without noise the directions span the weights too, and there is no `S`:
a covariance of low rank would leave its domain at every step of a solver.

A spectrum with many eigenvalues is replaced by the nodes of a Gauss rule, because solutions
depend smoothly on the eigenvalue ρ: they are mixtures of exp(−sρ).
"""

from typing import NamedTuple

import numpy as np

from numerics.accuracy import Accuracy, Report
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.ode.layout import State
from numerics.problem.covariance import span
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule

SPECTRAL_TOLERANCE = 1e-7
WORTH_COMPRESSING = 0.8  # the largest share of the modes that a Gauss rule may keep
FEW_EIGENVALUES = 8  # no Gauss rule would have fewer nodes
RATES_PER_DECADE = 4  # of s, at which a Gauss rule is tried on exp(−sρ)


class Modes(NamedTuple):
    """Eigenvalues have shape (n,), or (n, C) if each cluster has a covariance of its own.

    Attributes
    ----------
    centres, rho
        The centres (C, n) along the n directions of `State.w`, and the eigenvalue of each.
    share, noise_rho
        For each group of `State.S`, its share of all D modes, and its eigenvalue.
    trace
        The mean eigenvalue in each cluster.
    teacher
        The weights (n, fields) of a teacher along those directions.
    error
        The largest relative error of a sum over the spectrum; zero if nothing was compressed.
    """

    centres: Array
    rho: Array
    share: Array
    noise_rho: Array
    trace: Array = np.empty(0)
    teacher: Array = np.empty((0, 0))
    error: float = 0.0

    def scaled(self, factor: float) -> "Modes":
        """With each covariance multiplied."""
        return self._replace(
            rho=factor * self.rho, noise_rho=factor * self.noise_rho, trace=factor * self.trace
        )

    @property
    def largest_rho(self) -> float:
        """The largest eigenvalue."""
        return max(self.rho.max(initial=0), self.noise_rho.max(initial=0))

    @property
    def accuracy(self) -> Report:
        """What a result says of the compression."""
        method = f"Gauss rule with {len(self.share) or len(self.rho)} nodes"
        return {"spectrum": Accuracy(method, self.error)} if self.error else {}


def reduce(
    mixture: Mixture,
    network: Network,
    rule: Rule,
    horizon: float | None = None,
    tolerance: float = SPECTRAL_TOLERANCE,
    noise: bool = True,
) -> tuple[Modes, State]:
    """The modes of a mixture, and the state in which a rule starts from a network.

    With a `horizon`, the largest s in exp(−sρ) that matters, a long spectrum is compressed to
    that `tolerance`. Without `noise`, the state has no S.
    """
    spectrum = mixture.spectrum
    if not spectrum.commuting:
        raise InputError(
            "the clusters' covariances do not commute, so the ODE does not close; use "
            "mixture.pooled() for their mean, or simulate, which takes any covariances"
        )
    centres = spectrum.rotated(np.vstack([mixture.means, mixture.teacher_w]))
    w = spectrum.rotated(network.w) / np.sqrt(mixture.dim)
    rho = spectrum.eigenvalues.T
    groups = [slice(None)] if spectrum.isotropic else _eigenspaces(rho)
    reduced, (multiples, own) = None, rule.starts(network)
    if horizon and len(groups) > FEW_EIGENVALUES:
        reduced = _compressed(centres, w, rho, horizon, tolerance)
    if reduced is None:
        size = 20 * len(groups) * multiples.size**2
        require_within("numbers in one array", size, "20 × modes × K²")
    modes, mean, S = reduced or _exact(centres, w, rho, groups, noise)
    if not noise:
        modes, S = modes._replace(share=modes.share[:0], noise_rho=modes.noise_rho[:0]), S[:0]
    centres, teacher = np.split(modes.centres, [mixture.clusters])
    trace = np.broadcast_to(rho.mean(axis=0), mixture.clusters)
    modes = modes._replace(centres=centres, trace=trace, teacher=teacher.T)
    if mixture.shared:
        modes = modes._replace(rho=modes.rho[:, 0], noise_rho=modes.noise_rho[:, 0])
    # Each vector starts at a multiple of w.
    vectors, factors = len(multiples), multiples.ravel()
    mean, S = (
        np.tile(mean, vectors) * factors,
        np.tile(S, (vectors,) * 2) * np.outer(factors, factors),
    )
    bias = np.empty(0) if network.bias is None else network.bias
    return modes, State(mean, S, network.v, bias, own)


def _eigenspaces(rho: Array) -> list:
    """The indices of the modes, grouped by eigenvalues that agree to 12 digits."""
    digits, exponents = np.frexp(rho)
    rounded = np.ldexp(np.round(digits, 12), exponents)
    group = np.unique(rounded, axis=0, return_inverse=True)[1].ravel()
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def _exact(
    centres: Array, w: Array, rho: Array, groups: list, noise: bool
) -> tuple[Modes, Array, Array]:
    """The modes, w and S, with one group of S for each eigenspace."""
    parts = []
    for group in groups:
        block, value = w[:, group], rho[group].mean(axis=0)
        directions = centres[:, group] if noise else np.vstack([centres[:, group], block])
        basis = span(directions) if block.shape[1] > 1 else np.ones((1, 1))
        mean, share = basis @ block.T, block.shape[1] / w.shape[1]
        rest = block - mean.T @ basis
        along = basis @ centres[:, group].T
        values = np.tile(value, (len(basis), 1))
        parts.append((along, values, [share], [value], mean, [rest @ rest.T / share]))
    along, values, share, noise_rho, mean, S = map(np.concatenate, zip(*parts, strict=True))
    return Modes(along.T, values, share, noise_rho), mean, S


def _compressed(
    centres: Array, w: Array, rho: Array, horizon: float, tolerance: float
) -> tuple[Modes, Array, Array] | None:
    """The modes, w and S on the nodes of Gauss rules, or None if the spectra allow none."""
    # One number must fix a mode's eigenvalue in every cluster.
    rows = np.column_stack([rho, np.full(len(rho), rho[rho > 0].min(initial=1))])
    if np.linalg.matrix_rank(rows / np.abs(rows).max(axis=1, keepdims=True), rtol=1e-10) > 2:
        return None
    rows, values, error = _gauss_rule(np.vstack([centres, w]), rho, horizon, tolerance)
    uniform = np.full((1, len(rho)), len(rho) ** -0.5)
    roots, noise_rho, noise_error = _gauss_rule(uniform, rho, horizon, tolerance)
    modes = Modes(
        rows[: len(centres)], values, roots[0] ** 2, noise_rho, error=max(error, noise_error)
    )
    return modes, rows[len(centres) :].T, np.zeros((len(noise_rho), len(w), len(w)))


def _gauss_rule(
    rows: Array, rho: Array, horizon: float, tolerance: float
) -> tuple[Array, Array, float]:
    """Fewer modes with nearly the same Σ rows f(ρ) rowsᵀ, by block Lanczos in log ρ.

    The Ritz vectors of a block Krylov space are the nodes of a matrix-valued Gauss rule.
    """
    leading = rho[:, np.ptp(rho, axis=0).argmax()]
    logs = np.log(leading + 1 / horizon)
    slowest = min(0.1 / rho.max(), horizon / 10)
    # Beyond 40/ρ, the slowest mode has decayed to rounding.
    fastest = max(min(horizon, 40 / rho[rho > 0].min()), 10 * slowest)
    count = round(RATES_PER_DECADE * np.log10(fastest / slowest)) + 1
    rates = np.append(0, np.geomspace(slowest, fastest, count))
    lengths = np.linalg.norm(rows, axis=1)
    unit = rows[lengths > 0] / lengths[lengths > 0, None]
    target = _spectral_sums(unit, rho, rates)
    # Each row is judged by its own size, in M and in Q alike.
    sizes = np.sqrt(np.einsum("pnii->pni", target).max(axis=1)) + 1e-150
    scales = sizes[:, None, :, None] * sizes[:, None, None, :]
    basis, block = np.empty((0, len(rho))), unit
    while len(unit) and len(basis) + len(block) < WORTH_COMPRESSING * len(rho):
        for _ in range(2):
            block = block - block @ basis.T @ basis
        _, singular, directions = np.linalg.svd(block, full_matrices=False)
        fresh = directions[singular > 1e-9]
        if not len(fresh):
            break
        basis, block = np.vstack([basis, fresh]), fresh * (logs - logs.mean())
        # Singular values keep the digits of eigenvalues that are 1e-12 of the largest.
        modes = np.linalg.svd(basis * np.sqrt(leading), full_matrices=False).U.T[::-1] @ basis
        values = modes**2 @ rho
        gaps = np.abs(_spectral_sums(unit @ modes.T, values, rates) - target)
        error = float((gaps / scales).max())
        if error < tolerance:
            return rows @ modes.T, values, error
    return rows, rho, 0.0


def _spectral_sums(rows: Array, rho: Array, rates: Array) -> Array:
    """Σ rows f(ρ) rowsᵀ for f = exp(−sρ), as in M, and then for f = ρ exp(−sρ), as in Q."""
    decays = [(column, np.exp(-rate * column)) for rate in rates for column in rho.T]
    return np.array(
        [[rows * (c**power * decay) @ rows.T for c, decay in decays] for power in (0, 1)]
    )
