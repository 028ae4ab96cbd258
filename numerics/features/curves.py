"""Learning curves of random features: the prediction, beside online SGD."""

import functools
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import warn_if_unresolved
from numerics.checks import Array
from numerics.errors import InputError
from numerics.features import formulas, results
from numerics.features.model import FeatureModel, require_plain
from numerics.features.noise import Eigenbasis
from numerics.features.real_error import real_error
from numerics.features.regression import Regression
from numerics.features.simulation import Sampler, measured, train
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import SGD
from numerics.progress import Progress, between, shown
from numerics.results.stops import Stop, keeping

AFTER_A_STOP = 5000  # test samples, few so that Ctrl-C is answered soon
SERIES_TOLERANCE = 1e-4  # in the pmse, of the covariance with a teacher
PER_DECADE = 60  # times at which the noise is integrated; its relative error is then about 1e-4


@shown("Learning curves")
def feature_curves(
    mixture: Mixture,
    projection: ArrayLike,
    sgd: SGD,
    times: ArrayLike,
    activation: ActivationLike = "relu",
    order: int | str = "auto",
    *,
    centred: bool = True,
    error_tolerance: float | None = None,
    runs: int = 0,
    samples: int = 50_000,
    seed: int = 0,
    progress: Progress = None,
) -> xr.Dataset:
    """pmse and classification error over time, for the read-out of `random_features` from w = 0.

    Parameters
    ----------
    projection, activation, order, centred, error_tolerance
        As in `random_features`.
    sgd
        Its `eta` and `kappa`. The loss must be the squared one.
    times
        Increasing, in units of D steps, as for networks.
    runs, samples, seed
        Also run SGD on the real features this many times, and test it on `samples` fresh inputs.
    progress
        Called with the fraction of SGD that is done.

    Returns
    -------
    xarray.Dataset
        The predicted means over runs, `pmse`, `error` and `error_gaussian`; their limits, such
        as `pmse_final`; `largest_stable_eta`; and `pmse_sgd` and `error_sgd` over run and time.

    Raises
    ------
    DivergenceError
        If η is past the largest stable rate, which the message gives, or if a run diverges.
    Interrupted
        With the prediction and the runs so far as its `partial`.
    """
    model = FeatureModel.of(mixture, projection, activation, order, centred)
    times, runs = checks.times(times), checks.count("runs", runs, least=0)
    samples, seed = checks.count("test samples", samples), checks.count("seed", seed, least=0)
    require_plain(checks.instance("sgd", sgd, SGD))
    if not sgd.eta:
        raise InputError("a learning curve of random features needs a positive eta")
    error_tolerance = None if error_tolerance is None else checks.tolerance(error_tolerance)
    model.require_dense("a learning curve")
    require_within("steps", runs * times[-1] * mixture.dim, "runs × time × dim")
    require_within(
        "numbers in one array", (runs + 1) * len(times) * model.features, "runs × times × P"
    )

    problem = Regression(model, sgd.kappa)
    tau = times * mixture.dim / model.features
    variables, about = _predicted(problem, sgd, tau, error_tolerance, seed)
    settings = {"eta": sgd.eta, "kappa": sgd.kappa, "runs": runs, "samples": samples, "seed": seed}
    result = results.result("feature_curves", variables, model, **settings)
    result = result.assign_coords(time=times).assign_attrs(about)
    if not runs:
        return result

    sampler, steps = Sampler(model, problem.offset, seed), runs * times[-1] * mixture.dim
    theta, tested = np.empty(0), None

    def work() -> Stop | None:
        nonlocal theta, tested
        share = between(progress, 0, steps / (steps + samples))
        theta, stop = train(sampler, sgd, times, runs, share)
        if not stop:
            tested = _with_runs(result, sampler, theta, samples)
            between(progress)(1.0)
        return stop

    def so_far() -> xr.Dataset:
        return tested or _with_runs(result, sampler, theta, min(samples, AFTER_A_STOP))

    return keeping(work, so_far, "SGD")


def _with_runs(result: xr.Dataset, sampler: Sampler, theta: Array, samples: int) -> xr.Dataset:
    """Add the scores of θ (run, time, P). They are NaN at times that the runs did not reach."""
    if not theta.size:
        return result
    coords = {"run": np.arange(len(theta)), "time": result.time[: theta.shape[1]]}
    pmse, error = (
        xr.DataArray(values, coords) for values in measured(sampler.outputs(theta, samples))
    )
    scores = {"pmse_sgd": pmse} | ({"error_sgd": error} if sampler.mixture.has_classes else {})
    return result.assign(scores).assign_attrs(samples=samples)


def _predicted(
    problem: Regression, sgd: SGD, tau: Array, tolerance: float | None, seed: int
) -> tuple[results.Variables, dict[str, Any]]:
    """The curves at the times τ = steps/P, and the attributes of any classification error."""
    mixture, basis = problem.covariance.model.mixture, Eigenbasis(problem, "a learning curve")
    Phi, rho = problem.Phi @ basis.vectors, basis.rho
    # The noise remembers the whole curve, so it is followed from well before any mode has moved.
    fastest = formulas.decay(rho, sgd.kappa, sgd.eta).max(initial=0)
    decades = np.log10(max(100 * fastest * tau[-1], 1))
    grid = np.union1d([0, *tau], tau[-1] * np.logspace(-decades, 0, int(PER_DECADE * decades) + 1))
    weights = np.vstack(
        [
            formulas.weight(Phi, rho, sgd.kappa, sgd.eta, grid[:, None]),
            formulas.final_weight(Phi, rho, sgd.kappa),
        ]
    )
    modes, Q = basis.resolve(weights)
    modes.require_stable(sgd.eta)
    M = weights @ (problem.means @ basis.vectors).T
    theta = weights @ basis.vectors.T
    quiet = problem.kicking(theta, M, Q)
    S = np.vstack(
        [modes.variances(sgd.eta, grid, quiet[:-1]), modes.final_variances(sgd.eta, quiet[-1])]
    )
    kept = np.append(np.searchsorted(grid, tau), -1)
    scores = problem.scores(theta[kept], M[kept], Q[kept] + modes.output_variance(S[kept]))
    warn_if_unresolved("the pmse", problem.error_of_series(theta), SERIES_TOLERANCE)
    kicks, about = functools.partial(modes.kicks, S[kept]), dict[str, Any]()
    if mixture.has_classes:
        scores["error"], sampling = real_error(problem, theta[kept], kicks, tolerance, seed)
        about = results.about_errors(sampling, problem.covariance.model)
    variables: results.Variables = {"largest_stable_eta": ((), modes.largest_stable_eta)}
    for name, values in scores.items():
        variables |= {name: (("time",), values[:-1]), f"{name}_final": ((), values[-1])}
    return variables, about
