"""The jobs "fixed-point", "scan" and "phases": where the dynamics end, and how that changes."""

from typing import Any

import numpy as np
import xarray as xr

import numerics as nm
from mixdyn.experiments.keys import Experiment
from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.fixed_points.branches.scans import scanned
from numerics.fixed_points.xor.problem import XorStudy
from numerics.limits import require_within
from numerics.progress import Progress
from numerics.scan_runs import near_the_centres, with_runs

DEFAULT_RANGES = {"kappa": (0.001, 0.3), "sigma": (0.1, 1.0), "eta": (0.0, 1.0)}


def fixed_point(experiment: Experiment, progress: Progress) -> xr.Dataset:
    """Every fixed point if a search is asked for; or the best of plain XOR; or else the one that
    the experiment's network reaches."""
    keys = experiment.fixed_point
    if keys.search or keys.saddles or keys.search_starts:
        model, seed = _search_arguments(experiment), experiment.network.seed
        return nm.find_fixed_points(**model, saddles=keys.saddles, seed=seed)
    if (ansatz := _ansatz(experiment)) != "none":
        return nm.xor_fixed_point(**_xor_arguments(experiment), ansatz=ansatz)
    return _reached(experiment, progress)


def _reached(experiment: Experiment, progress: Progress) -> xr.Dataset:
    mixture, sgd = experiment.built_mixture(), experiment.sgd.build()
    return nm.fixed_point(mixture, experiment.built_network(mixture), sgd, progress=progress)


def _ansatz(experiment: Experiment) -> str:
    """The ansatz to use, with auto decided."""
    mixture, sgd, ansatz = experiment.mixture, experiment.sgd.build(), experiment.fixed_point.ansatz
    changes = sgd.changes.keys() if isinstance(sgd, nm.SGD) else {"rule"}
    is_xor = mixture.kind == "xor" and len(mixture.sigma) == 1 and changes <= {"loss"}
    is_xor &= not any(
        keys.settings() for keys in (experiment.teacher, experiment.start, experiment.tasks)
    )
    sgd.require_constant("a fixed point")
    if ansatz == "auto":
        return "symmetric" if is_xor and not (changes or experiment.network.bias) else "none"
    if ansatz != "none" and not is_xor:
        raise InputError(
            f"the ansatz {ansatz} is for XOR with one sigma, plain SGD and no teacher; leave it out"
        )
    return ansatz


def _xor_arguments(experiment: Experiment) -> dict[str, Any]:
    network, sgd = experiment.network, experiment.sgd.plain("the ansatz")
    rule = {
        "sigma": experiment.mixture.sigma[0],
        "kappa": sgd.kappa,
        "eta": sgd.eta,
        "loss": sgd.loss,
    }
    return rule | network.model_dump(include={"width", "activation", "bias"})


def _search_arguments(experiment: Experiment) -> dict[str, Any]:
    if (ansatz := experiment.fixed_point.ansatz) != "auto":
        raise InputError(
            f"a search starts from many networks, so it cannot take the ansatz {ansatz}"
        )
    mixture, sgd = experiment.built_mixture(), experiment.sgd.build()
    v = None if sgd.tuned(eta=1).trains("v") else experiment.built_network(mixture).v
    shape = experiment.network.model_dump(include={"width", "activation", "bias"})
    return shape | {
        "mixture": mixture,
        "sgd": sgd,
        "v": v,
        "starts": experiment.fixed_point.search_starts,
    }


def _values(parameter: str, ends: list[Any], count: int, needed: str) -> Array:
    """`count` values between two `ends`, with defaults for None. `needed` is for the error."""
    usual = DEFAULT_RANGES.get(parameter.lower(), (None, None))
    low, high = (own if end is None else end for end, own in zip(ends, usual, strict=True))
    if low is None or high is None or low >= high:
        raise InputError(f"the range of {parameter} needs {needed}, with the lower first")
    require_within("points in a scan", checks.count("count", count, least=2), "count")
    return (np.geomspace if 0 < 10 * low <= high else np.linspace)(low, high, count)


def scan(experiment: Experiment, progress: Progress) -> xr.Dataset:
    """Branches of fixed points: those of the ansatz, for plain XOR; or else those of a search. With
    the ansatz none, a start, or a rule and no search_starts: those through the network's end."""
    keys, ansatz = experiment.scan, _ansatz(experiment)
    values = _values(keys.parameter, [keys.low, keys.high], keys.count, "both low and high")
    checks.count("sgd_runs", keys.sgd_runs, least=0)
    if ansatz == "paper":
        raise InputError("a scan follows exact fixed points, which the ansatz paper does not give")
    is_from_network = experiment.sgd.rule and not experiment.fixed_point.search_starts
    if experiment.fixed_point.ansatz == "none" or experiment.start.settings() or is_from_network:
        result = nm.continuation(
            _reached(experiment, None), keys.parameter, values, progress=progress
        )
    elif ansatz == "none":
        model = _search_arguments(experiment)
        result = nm.scan(**model, parameter=keys.parameter, values=values, progress=progress)
    else:
        study = XorStudy(**_xor_arguments(experiment), ranges={keys.parameter: values})
        result = scanned(study, progress=progress)
    if keys.sgd_runs == 0:
        return result
    mixture, sgd = experiment.built_mixture(), experiment.sgd.build()
    network = experiment.built_network(mixture)
    network = network if ansatz == "none" else near_the_centres(network)
    sgd = sgd if sgd.unit_of_time else sgd.changed(eta=keys.sgd_eta)
    return with_runs(
        result, mixture, network, sgd, keys.sgd_runs, experiment.network.seed, progress
    )


def phases(experiment: Experiment, progress: Progress) -> xr.Dataset:
    keys, ranges = experiment.phases, {}
    for axis, parameter, ends in (("x", keys.x, keys.x_range), ("y", keys.y, keys.y_range)):
        if len(pair := [*(ends or (None, None))]) != 2 or parameter in ranges:
            raise InputError("x and y must be two parameters, and each range two numbers: low,high")
        ranges[parameter] = _values(parameter, pair, keys.lines, f"two numbers as {axis}_range")
    return nm.phase_diagram(**_search_arguments(experiment), ranges=ranges, progress=progress)
