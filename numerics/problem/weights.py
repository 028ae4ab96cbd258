"""Weights that have given overlaps with a mixture."""

import numpy as np
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.problem.covariance import span
from numerics.problem.mixture import Mixture


def weights_with(
    mixture: Mixture, Q: ArrayLike, R: ArrayLike | None, M: ArrayLike | None, seed: int
) -> Array:
    """w (K, D) with these overlaps. R and M, where they are None, are as small as they can be."""
    if not checks.instance("mixture", mixture, Mixture).shared:
        raise InputError("Q needs one covariance for all clusters; use mixture.pooled()")
    if R is not None and not mixture.teachers:
        raise InputError("R is the overlap with a teacher, but the mixture has none")
    Q, spectrum = checks.array("Q", Q, 2), mixture.spectrum
    width, rho = len(Q), spectrum.eigenvalues[0] * np.ones(mixture.dim)
    teacher = spectrum.rotated(mixture.teacher_w[: mixture.teacher_units])
    shapes = {"Q": (width, width), "R": (width, len(teacher)), "M": (mixture.clusters, width)}
    given = {
        n: checks.array(n, x, 2) for n, x in zip("QRM", (Q, R, M), strict=True) if x is not None
    }
    for name in (name for name in given if given[name].shape != shapes[name]):
        raise InputError(f"{name} must have shape {shapes[name]}, not {given[name].shape}")
    checks.eigensystem("Q", Q)

    # In the coordinates u = √Ω w/√D, all three overlaps are plain products.
    sd = np.sqrt(np.maximum(rho, 1e-24 * (rho.max() or 1)))
    rows = {"R": teacher * sd, "M": spectrum.rotated(mixture.means) / sd}
    fixed = np.vstack([np.empty((0, mixture.dim)), *(rows[n] for n in rows if n in given)])
    wanted = np.vstack(
        [np.empty((0, width)), *(given[n].T if n == "R" else given[n] for n in rows if n in given)]
    )
    lengths = np.linalg.norm(fixed, axis=1, keepdims=True).clip(1e-300)
    within = (np.linalg.pinv(fixed / lengths, rtol=1e-12) @ (wanted / lengths)).T
    if not np.allclose(fixed @ within.T, wanted, 1e-7, 1e-7 * np.abs(wanted).max(initial=0)):
        raise InputError(
            "no weights have these M and R: the directions that they refer to depend on each other"
        )
    values, vectors = np.linalg.eigh(Q - within @ within.T)
    if values[0] < -1e-9 * np.abs(Q).max():
        raise InputError(
            "no weights have these overlaps: Q is smaller than R and M alone would make it, by "
            f"{-values[0]:.3g} along one direction"
        )
    kept = values > 1e-13 * np.abs(Q).max()
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    taken = span(np.vstack([*rows.values()]))
    # The user may have drawn those from this very stream, so there are as many to spare.
    drawn = rng.standard_normal((width + len(taken), mixture.dim)) * np.sqrt(rho)
    others = span(np.vstack([taken, drawn]))[len(taken) :]
    if kept.sum() > len(others):
        raise InputError(
            f"dim {mixture.dim} is too small to hold {width} units with these overlaps"
        )
    w = (within + vectors[:, kept] * np.sqrt(values[kept]) @ others[: kept.sum()]) / sd
    return np.sqrt(mixture.dim) * spectrum.unrotated(w)
