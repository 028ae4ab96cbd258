"""The ends of SGD runs, to set beside a scan."""

import warnings

import numpy as np
import xarray as xr

from numerics import checks
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted
from numerics.fixed_points.branches.families import spread
from numerics.fixed_points.names import tilts
from numerics.fixed_points.study import Study
from numerics.problem.covariance import span
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from numerics.progress import Progress
from numerics.simulation.simulate import simulate

VALUES = 7  # of the parameter, spread over the scan
RELAXATIONS = 10.0  # the length of a run, in times of the slowest approach to the fixed point


def near_the_centres(network: Network) -> Network:
    """A network for XOR with its units moved to the centres in turn, so that it learns all four.

    From a random start, four units seldom do.
    """
    turn = np.arange(network.width) % 4
    w = network.w / 2
    w[:, :2] += np.sqrt(network.dim) * Mixture.xor(2, 0).means[turn]
    return Network(w, np.where(turn < 2, 1.0, -1.0), network.activation, network.bias)


def with_runs(
    scan: xr.Dataset,
    mixture: Mixture,
    network: Network,
    sgd: Rule,
    runs: int,
    seed: int = 0,
    progress: Progress = None,
) -> xr.Dataset:
    """`scan` with pmse_sgd, error_sgd and so on, over `sgd_value` of the parameter and run."""
    parameter = scan.attrs["parameter"]
    chosen = spread(scan[parameter].values, VALUES)
    study = Study(mixture, network, sgd)
    setups = {value: study.inputs(**{parameter: value}) for value in chosen}
    setups = {value: s for value, s in setups.items() if s[2].pace() * s[2].decay > 0}
    if not setups:
        raise InputError("SGD runs need a positive eta and kappa, or they never come to rest")
    checks.count("runs", runs)
    ends = []
    try:
        for index, (value, (data, start, rule)) in enumerate(setups.items()):
            slowest = -scan.leading_eigenvalue.where(scan.best).sel({parameter: value}).sum().item()
            time = RELAXATIONS / (rule.pace() * np.clip(slowest, rule.decay / 10, rule.decay))
            end = simulate(data, start, rule.with_noise(), [time], runs, seed).isel(
                time=0, drop=True
            )
            if scan.angle.notnull().any():
                centres = data.means @ span(data.means).T
                end["tilt"] = (
                    ("run", "unit"),
                    tilts(np.linalg.pinv(centres) @ end.M.values, centres),
                )
            kept = [name for name in ("pmse", "error", "loss", "tilt") if name in end]
            ends.append(end[kept].assign_coords(sgd_time=time, sgd_eta=rule.pace()))
            if slowest < rule.decay / 10:
                message = f"SGD at {parameter} = {value:g} may not have settled by t = {time:.3g}"
                warnings.warn(message, AccuracyWarning, stacklevel=2)
            if progress:
                progress((index + 1) / len(setups))
    except KeyboardInterrupt:
        raise Interrupted(scan) from None
    except ComputationError as error:
        raise ComputationError(f"an SGD run beside the scan failed: {error}", scan) from None
    gathered = xr.concat(ends, "sgd_value", coords="all").assign_coords(sgd_value=list(setups))
    simulated = {f"{name}_sgd": values for name, values in gathered.items()}
    return scan.assign(simulated).assign_attrs(sgd_dim=mixture.dim, sgd_seed=seed)
