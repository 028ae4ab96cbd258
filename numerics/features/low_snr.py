"""The constants of C.13, and the performance that they imply at low snr as D → ∞."""

import functools
import math
from collections.abc import Callable
from typing import TypeAlias, TypeGuard

import numpy as np
import sympy as sp
import xarray as xr
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import ComputationError, InputError
from numerics.features import formulas
from numerics.features.model import require_one_output
from numerics.features.regression import CANCELLED, gaussian_error
from numerics.gaussian.moments import Moments
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.results import datasets
from theory.features import kernels, symbols
from theory.features.symbols import POWERS

Kernel: TypeAlias = Callable[[Array, Array], ArrayLike]

NAMES = {symbols.a: "a", symbols.b: "b", symbols.c2: "c2", symbols.d2: "d2"}
STEP = 1e-7  # ε/σ² in C.22, where its bias and its rounding error are about equal


def feature_constants(
    source: ActivationLike | Kernel, sigma: float, dim: int | None = None
) -> dict[str, float]:
    """The constants that describe random features at a low signal-to-noise ratio, by name.

    They are a = E ψ(σζ), b = E ζψ(σζ), c2 = E ψ(σζ)² and d2 = E ζψ(σζ)², for the activation ψ and
    a standard normal ζ (the paper's C.13).

    `source` is an activation, or a kernel alone: a function K(X, Y) like `kernel`, of inputs in
    `dim` dimensions, that rotations leave unchanged. A kernel gives c2 and the sizes of a and b
    (C.20–C.22), their squares to about 1e-7 of c2, but neither their signs nor d2.
    """
    if not checks.non_negative("sigma", sigma):
        raise InputError("sigma must be positive: the constants expand in the noise")
    if _is_kernel(source):
        values = _of_kernel(source, sigma, checks.count("dim", dim, least=2))
    else:
        values = _of_activation(theory.activation(source), sigma)
    if not all(map(math.isfinite, values.values())):
        raise ComputationError(f"the constants are not finite at sigma = {sigma:g}: {values}")
    return values


def _is_kernel(source: object) -> TypeGuard[Kernel]:
    return callable(source) and not isinstance(source, theory.Activation | sp.Basic)


def _of_activation(psi: theory.Activation, sigma: float) -> dict[str, float]:
    # He₀ = 1 and He₁ = ζ, so the constants are the first Hermite coefficients of ψ and ψ².
    powers = [activations.function(psi, 0), activations.function(psi, 0, 0)]
    with np.errstate(all="ignore"):
        (h,), (squares,) = Moments.of(psi).quadrature.hermite(
            powers, np.zeros(1), np.full(1, sigma), 2
        )
    h[np.abs(h) < CANCELLED * np.sqrt(squares)[:, None]] = 0
    return {NAMES[name]: float(h[q - 1, p]) for name, (p, q) in POWERS.items()}


def _of_kernel(function: Kernel, sigma: float, dim: int) -> dict[str, float]:
    def on_plane(plane: Array, xx: float, yy: float, xy: float) -> float:
        along = xy / np.sqrt(xx)
        x, y = (
            np.sqrt([[dim]])
            * [[np.sqrt(xx), 0], [along, np.sqrt(max(yy - xy * (xy / xx), 0))]]
            @ plane
        )
        value = checks.array("the kernel's value", function(x[None], y[None]), 0, 1, 2)
        if value.size != 1:
            raise InputError(f"a kernel of two single rows must be one number, not {value.shape}")
        return value.item()

    K = sp.Function("K")
    identities = kernels.identities(K)
    found = []
    for plane in (
        np.eye(2, dim),
        np.linalg.qr(np.random.default_rng(0).normal(size=(dim, 2)))[0].T,
    ):
        evaluate = sp.lambdify(
            [symbols.sigma, kernels.epsilon],
            [identities[name] for name in (symbols.a**2, symbols.b**2, symbols.c2)],
            {"K": functools.partial(on_plane, plane)},
        )
        found.append(np.array(evaluate(sigma, STEP * sigma**2)))
    (a2, b2, c2), slack = found[0], 100 * STEP * np.abs(found).max()
    if np.ptp(found, axis=0).max() > slack:
        raise InputError(
            "C.20–C.22 need a kernel that rotations leave unchanged, but this one changes"
        )
    if min(a2, b2, c2 - a2 - b2) < -slack:
        raise InputError(
            f"the kernel is not positive: it gives a² = {a2:g}, b² = {b2:g}, c² = {c2:g}"
        )
    a, b = (math.sqrt(square) if square > STEP * c2 / 10 else 0.0 for square in (a2, b2))
    return {"a": a, "b": b, "c2": float(c2)}


def low_snr_limit(
    mixture: Mixture, source: ActivationLike | Kernel = "relu", gamma: float = math.inf
) -> xr.Dataset:
    """The pmse and error of γD centred random features as D → ∞, with the centres held fixed.

    The features then act like a linear read-out of x, with the noise σ² divided by `share`. The
    default γ = ∞ is the kernel. At a finite D, features do better once γ/(Dσ⁴) is not small.
    `source` is an activation or a kernel, as in `feature_constants`. The clusters must share the
    covariance σ²I. The result holds `pmse`, `error`, `share` and those constants.
    """
    require_one_output(mixture)
    if mixture.teachers:
        raise InputError("the low-snr limit needs a label for each cluster, not a teacher")
    variances = mixture.spectrum.eigenvalues
    if np.ptp(variances) > 0:
        raise InputError(
            "the low-snr limit needs the covariance σ²I in every cluster; use random_features"
        )
    sigma = float(np.sqrt(variances.max()))
    if gamma != math.inf and not checks.non_negative("gamma", gamma):
        raise InputError("gamma must be positive")
    constants = feature_constants(source, sigma, mixture.dim)
    a, b, c2 = (constants[name] for name in ("a", "b", "c2"))
    share = float(b != 0)
    if b and gamma < math.inf:
        # A linear ψ leaves no noise, and rounding must not make that negative.
        share = float(formulas.signal_share(a, b, max(c2, (a**2 + b**2) * (1 + CANCELLED)), gamma))

    # In units of the noise the weights are a combination of the centres, so C numbers fix them.
    centres = (mixture.means - mixture.priors @ mixture.means) * np.sqrt(share) / sigma
    gram, priors = centres @ centres.T, mixture.priors
    amounts = np.linalg.solve(np.eye(len(gram)) + priors[:, None] * gram, priors * mixture.labels)
    weights = amounts @ centres
    M, Q = centres @ weights, np.full(len(gram), weights @ weights)
    pmse = np.maximum(formulas.cluster_pmse(M, Q, mixture.labels), 0) @ mixture.priors
    error = gaussian_error(mixture, M, Q)

    inputs, described = datasets.mixture_inputs(mixture)
    numbers = {"pmse": pmse, "error": error, "share": share, **constants}
    name = "a kernel, through a, b and c2" if _is_kernel(source) else str(theory.activation(source))
    settings = {"activation": name, "gamma": float(gamma), "method_pmse": "C.14 in the limit D → ∞"}
    return xr.Dataset(
        numbers | inputs, attrs=datasets.stamp("low_snr_limit") | described | settings
    )
