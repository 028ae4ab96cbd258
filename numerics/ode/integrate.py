"""The ODE's prediction: its rates at one network, and its trajectory from there."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array, Progress
from numerics.errors import ComputationError, InputError
from numerics.integrals.orthants import FINE
from numerics.model.mixture import Mixture
from numerics.model.network import SGD, Network, require_match
from numerics.model.strain import warn_of_strain
from numerics.ode.averages import ONCE, Accuracy
from numerics.ode.modes import reduce
from numerics.ode.stepping import finest_rtol, legs
from numerics.ode.system import System, pack
from numerics.results import datasets
from numerics.results.measure import measured, require_storable, worst
from numerics.results.stops import Stop

# What each level of the normal CDFs in N costs a trajectory, in units of ηρ, as measured on XOR.
NOISE_ERRORS = (1.9e-4, 2e-5, 1e-7)


def rates(mixture: Mixture, network: Network, sgd: SGD) -> xr.Dataset:
    """The time derivatives of M, Q, v and the biases at `network`, in the limit D → ∞.

    The result holds them under those names. The η² term is included.
    """
    require_match(mixture, network)
    checks.instance("sgd", sgd, SGD)
    modes, state = reduce(mixture, network)
    system = System.of(mixture, modes, network.activation, network.width, sgd, effort=ONCE)
    with np.errstate(all="ignore"):
        system = system.tuned(state)
        change = system.rates(state)
        M, Q = system.order_parameter_rates(state, change)
    if not np.isfinite(pack(change)).all():
        raise ComputationError("the rates overflow: the weights or the covariance are too large")
    variables = datasets.order_parameters(M, Q, change.v, change.b)
    return datasets.result("rates", variables, mixture, network, sgd, system.accuracy(state))


def integrate(
    mixture: Mixture,
    network: Network,
    sgd: SGD,
    times: ArrayLike,
    *,
    rtol: float = 1e-6,
    progress: Progress = None,
) -> xr.Dataset:
    """The ODE's M, Q, v, pmse and classification error at `times`, from `network` at t = 0.

    Parameters
    ----------
    times
        Increasing, in units of D steps.
    rtol
        The solver's tolerance for one step. M, Q and v come out about that accurate. With a Sobol
        rule in play, which is coarser, it is at least 1e-5; with another loss, 1e-4.
    progress
        Called with the fraction done.

    Raises
    ------
    DivergenceError, ComputationError, Interrupted
        With the trajectory so far as their `partial`.
    """
    require_match(mixture, network)
    checks.instance("sgd", sgd, SGD)
    times = checks.times(times)
    if not 1e-13 <= checks.non_negative("rtol", rtol) <= 1e-2:
        raise InputError(f"rtol must lie between 1e-13 and 1e-2, but is {rtol}")
    require_storable(mixture, network, len(times))
    # The eigenvalues of B, by which ρ is multiplied, rarely average more than 10.
    modes, state = reduce(mixture, network, horizon=10 * sgd.eta * times[-1])
    system = System.of(
        mixture,
        modes,
        network.activation,
        network.width,
        sgd,
        level=_level(sgd, modes.noise_rho, rtol),
    )
    rtol = max(rtol, finest_rtol(system))
    warn_of_strain(mixture, network, sgd)

    rows, reports, stop = [], [], None
    try:
        for tuned, states, stop in legs(system, state, times, rtol, progress or (lambda _: None)):
            rows += [(*tuned.order_parameters(s), s.v, s.b) for s in states]
            if states and not stop:
                reports += [
                    tuned.accuracy(states[i]) for i in sorted({len(states) // 8, len(states) - 1})
                ]
    except KeyboardInterrupt:
        stop = Stop("interrupted", times[max(len(rows) - 1, 0)])
    if stop and not rows:
        stop.raise_with(None, "the ODE")
    variables, accuracy = measured(
        mixture, network.activation, sgd.loss, *map(np.stack, zip(*rows, strict=True))
    )
    accuracy = worst(accuracy, *reports)
    if modes.error:
        accuracy["spectrum"] = Accuracy(f"Gauss rule with {len(modes.share)} nodes", modes.error)
    result = datasets.result("ode", variables, mixture, network, sgd, accuracy, rtol=rtol)
    result = result.assign_coords(time=times[: len(rows)])
    if stop:
        stop.raise_with(result, "the ODE")
    return result


def _level(sgd: SGD, rho: Array, rtol: float) -> int:
    """N enters with the weight ηρ against the drift, so it may be computed that much less well."""
    weight = sgd.eta * rho.max()
    return next((i for i, error in enumerate(NOISE_ERRORS) if weight * error <= rtol), FINE)
