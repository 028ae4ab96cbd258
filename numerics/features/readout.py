"""Where online SGD on random features ends (section D)."""

import functools
import warnings
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import warn_if_unresolved
from numerics.checks import Array
from numerics.errors import AccuracyWarning, InputError
from numerics.features import formulas, results
from numerics.features.model import FeatureModel
from numerics.features.noise import Eigenbasis, NoiseModes
from numerics.features.real_error import real_error
from numerics.features.regression import Regression
from numerics.features.simulation import Sampler, measured
from numerics.features.solver import solve
from numerics.features.structure import Structure
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.progress import shown

FINEST = 1e-12
BINS = 80


@shown("Random features")
def random_features(
    mixture: Mixture,
    projection: ArrayLike,
    activation: ActivationLike = "relu",
    order: int | str = "auto",
    *,
    centred: bool = True,
    kappa: float = 0.0,
    eta: float = 0.0,
    tolerance: float = 5e-4,
    error_tolerance: float | None = None,
    samples: int = 0,
    seed: int = 0,
) -> xr.Dataset:
    """The final pmse and classification error of a linear read-out of random features.

    The output is w·z/√P, for the P features z = ψ(Fx/√D) of an input x from the mixture. A
    teacher must be a sum of functions of one field each; the errors are then there only for labels
    ±1, and `error_gaussian` is not.

    Parameters
    ----------
    projection, activation
        F, with shape (P, D), such as `random_projection` gives; and ψ.
    order
        "auto" computes the features' covariance exactly. `feature_moments` lists the others.
    centred
        Subtract from z its mean over the mixture, as the paper's section D does.
    kappa, eta
        SGD steps by w ← w − (η/√P) Δ z − (ηκ/P) w. The default is the limit η → 0, that is
        least squares. If that has many solutions, w is the one of least norm.
    tolerance
        The error in pmse at which iterating stops. The attribute `accuracy_pmse` estimates it.
    error_tolerance
        How well to measure `error`, which is sampled. By default to 1e-3, or as well as a few
        seconds allow. The attribute `accuracy_error` says how well it was.
    samples, seed
        Also test w on this many further inputs, as `pmse_sampled` and `error_sampled`, with a
        histogram of the output.

    Returns
    -------
    xarray.Dataset
        `pmse`, and `pmse_excess`, the part of it that is due to η. The `error` on real features,
        and `error_gaussian`, which a Gaussian output would have (D.11). The mean weights
        `w` and the `offset` taken from z. The output's mean `M` and variance `Q` in each cluster.
        `largest_stable_eta`, unless κ > 0 and η = 0.

    Raises
    ------
    DivergenceError
        If η is past the largest stable rate, which the message gives.
    """
    model = FeatureModel.of(mixture, projection, activation, order, centred)
    kappa, eta = checks.non_negative("kappa", kappa), checks.non_negative("eta", eta)
    samples = checks.count("test samples", samples, least=0)
    seed = checks.count("seed", seed, least=0)
    if checks.non_negative("tolerance", tolerance) < FINEST:
        raise InputError(f"tolerance must be at least {FINEST:g}, but is {tolerance:g}")
    error_tolerance = None if error_tolerance is None else checks.tolerance(error_tolerance)

    problem = Regression(model, kappa)
    structure, modes = Structure(problem), None
    if not kappa:
        modes = NoiseModes.coarse(problem, structure)
    elif eta:
        basis = Eigenbasis(problem, "a finite eta with weight decay")
        modes, _ = basis.resolve(np.empty((0, len(basis.rho))))
    if modes:
        modes.require_stable(eta)

    theta, Q, method, accuracy = solve(problem, structure, tolerance)
    if accuracy > tolerance:
        warnings.warn(
            f"the features are so nearly dependent that rounding limits the pmse to about "
            f"±{accuracy:.1g}; a small kappa makes the problem well posed",
            AccuracyWarning,
            stacklevel=2,
        )
    w, Q = theta * np.sqrt(model.features), np.maximum(Q, 0)
    M = formulas.output_mean(w=w, mu=problem.means, P=model.features)
    noise, kicks = 0 * Q, None
    if modes and eta:
        S = modes.final_variances(eta, problem.kicking(theta, M, Q))
        noise, kicks = modes.output_variance(S), functools.partial(modes.kicks, S[None])
    scores, about = problem.scores(theta, M, Q + noise), dict[str, Any]()
    if mixture.has_classes:
        (scores["error"],), sampling = real_error(
            problem, theta[None], kicks, error_tolerance, seed
        )
        about = results.about_errors(sampling, model)
    of_series = problem.error_of_series(theta)
    accuracy += of_series
    warn_if_unresolved("the pmse", of_series, tolerance)

    variables: results.Variables = {name: ((), value) for name, value in scores.items()}
    variables |= {
        "pmse_excess": ((), mixture.priors @ noise * formulas.pmse_per_variance()),
        "w": (("feature",), w),
        "offset": (("feature",), problem.offset),
        "M": (("cluster",), M),
        "Q": (("cluster",), Q + noise),
    }
    if modes:
        variables["largest_stable_eta"] = (), modes.largest_stable_eta
    if samples:
        variables |= _sampled(Sampler(model, problem.offset, seed), theta, samples)
    settings = {
        "eta": eta,
        "kappa": kappa,
        "tolerance": tolerance,
        "samples": samples,
        "seed": seed,
    }
    methods = {"method_pmse": method, "accuracy_pmse": accuracy} | about
    return results.result("features", variables, model, **settings, **methods)


def _sampled(sampler: Sampler, theta: Array, samples: int) -> results.Variables:
    """The scores on real features, and the joint density of the output and the label."""
    output, y = map(np.concatenate, zip(*sampler.outputs(theta, samples), strict=True))
    pmse, error = measured([(output, y)])
    if not sampler.mixture.has_classes:
        return {"pmse_sampled": ((), pmse)}
    edges = np.histogram_bin_edges(output, BINS)
    counts = [np.histogram(output[y == label], edges)[0] for label in (-1, 1)]
    return {
        "pmse_sampled": ((), pmse),
        "error_sampled": ((), error),
        "density_sampled": (("label", "bin"), counts / (samples * np.diff(edges))),
        "label": (("label",), [-1, 1]),
        "output_sampled": (("bin",), (edges[1:] + edges[:-1]) / 2),
    }
