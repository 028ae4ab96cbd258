"""The inputs from which to go on where a result ended."""

import numpy as np
import xarray as xr

from numerics import checks
from numerics.errors import InputError
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.results import datasets

UNEVEN = "a covariance that is not a multiple of the identity"
STARTS = ("ode", "simulation", "comparison", "fixed_point", "fixed_points")


def problem_of(
    start: Mixture | xr.Dataset, network: Network | None, sgd: Rule | None, method: str
) -> tuple[Mixture, Network, Rule]:
    """The inputs that the arguments of `fixed_point` stand for."""
    if isinstance(start, xr.Dataset):
        if network is not None:
            raise InputError("a result brings its own network; to change the rule, pass sgd=…")
        mixture, initial, stored = _inputs(start)
        network = _at_end(start, mixture, initial, stored, sgd in (None, stored), method)
        start, sgd = mixture, sgd or stored
    network = checks.instance("network", network, Network)
    require_match(start, network)
    return start, network, checks.instance("sgd", sgd, Rule)


def _inputs(result: xr.Dataset) -> tuple[Mixture, object, Rule | None]:
    if result.attrs.get("kind") not in STARTS or "M" not in result:
        raise InputError("the result must be a trajectory with M, Q and v, or a fixed point")
    if "input_w" not in result:  # it comes from a search
        return datasets.stored_mixture(result), None, datasets.stored_rule(result)
    return datasets.inputs(result)


def _at_end(
    result: xr.Dataset,
    mixture: Mixture,
    initial: object,
    rule: Rule | None,
    is_same_rule: bool,
    method: str,
) -> Network:
    """A network whose dynamics pass through the last state of `result`."""
    end = result.isel(time=-1, missing_dims="ignore")
    for name in {"run", "solution"} & {*end.M.dims}:
        if end.sizes[name] > 1:
            raise InputError(
                f"the result has several {name}s: choose one, as in result.isel({name}=0)"
            )
        end = end.isel({name: 0})
    has_own_state = is_same_rule and rule is not None and rule.has_own_state
    if mixture.spectrum.isotropic and mixture.spectrum.eigenvalues.max() > 0 and not has_own_state:
        return _with_overlaps(mixture, end)
    case = "a rule with state of its own" if has_own_state else UNEVEN
    if result.attrs["kind"] == "simulation" or not is_same_rule or not isinstance(initial, Network):
        raise InputError(
            f"for {case}, M and Q do not determine the "
            "weights: start from a network, or from an ODE trajectory under its own rule"
        )
    if method != (result.attrs["method"] if result.attrs["kind"] == "fixed_point" else "dynamics"):
        raise InputError(
            f"for {case}, this result can only be "
            f'reached again from its first network, which method="{method}" would not do'
        )
    return initial


def _with_overlaps(mixture: Mixture, end: xr.Dataset) -> Network:
    """A network with these overlaps, which is all that matters if the covariance is isotropic."""
    if not np.isfinite(end.M).all():
        raise InputError("this run has diverged: its last state is not finite")
    variances = mixture.spectrum.eigenvalues[:, 0]
    # They are the overlaps of the widest cluster, which all clusters may as well share.
    widest = end.isel(cluster=variances.argmax()) if "cluster" in end.Q.dims else end
    alike = mixture.with_covariance(variances.max())
    R, bias = widest.get("R"), end.get("bias")
    return Network.from_overlaps(alike, widest.Q, R, end.M, end.v, end.attrs["activation"], bias)
