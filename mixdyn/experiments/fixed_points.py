"""The jobs "fixed-point" and "scan": where the dynamics end, and their branches."""

from dataclasses import replace

import numpy as np
import xarray as xr

import numerics as nm
from mixdyn.experiments.keys import Experiment
from numerics import checks
from numerics.checks import Progress
from numerics.errors import InputError
from numerics.fixed_points.branches.runs import near_the_centres, with_runs
from numerics.fixed_points.branches.scans import xor_scan
from numerics.fixed_points.xor.problem import Problem
from numerics.limits import require_within

KAPPAS = (0.001, 0.3)  # the range of a scan in κ, unless another is given


def fixed_point(experiment: Experiment, progress: Progress) -> xr.Dataset:
    """The best fixed point of plain XOR, or else the one that the experiment's network reaches."""
    if (ansatz := ansatz_of(experiment)) != "none":
        return nm.xor_fixed_point(*xor_settings(experiment), ansatz)
    mixture, sgd = experiment.built_mixture(), experiment.sgd.build()
    return nm.fixed_point(mixture, experiment.built_network(mixture), sgd, progress=progress)


def ansatz_of(experiment: Experiment) -> str:
    mixture, sgd, ansatz = experiment.mixture, experiment.sgd.build(), experiment.fixed_point.ansatz
    is_plain = mixture.kind == "xor" and len(mixture.sigma) == 1 and not experiment.network.bias
    is_plain &= not (sgd.changes or experiment.teacher.settings() or experiment.start.settings())
    sgd.require_constant("a fixed point")
    if ansatz == "auto":
        return "symmetric" if is_plain else "none"
    if ansatz != "none" and not is_plain:
        raise InputError(
            f"the ansatz {ansatz} is for XOR with one sigma, the squared loss, plain SGD, no "
            "bias and no teacher; leave it out to start from the network"
        )
    return ansatz


def xor_settings(experiment: Experiment) -> tuple[float, float, int, str, float]:
    network, sgd = experiment.network, experiment.sgd.build()
    return experiment.mixture.sigma[0], sgd.kappa, network.width, network.activation, sgd.eta


def scan(experiment: Experiment, progress: Progress) -> xr.Dataset:
    keys = experiment.scan
    low, high = keys.low, keys.high
    if keys.parameter.lower() == "kappa":
        low, high = KAPPAS[0] if low is None else low, KAPPAS[1] if high is None else high
    if low is None or high is None or low >= high:
        raise InputError(f"a scan in {keys.parameter} needs both low and high, with low < high")
    require_within("points in a scan", checks.count("count", keys.count, least=2), "count")
    spaced = np.geomspace if 0 < 10 * low < high else np.linspace
    values, ansatz = spaced(low, high, keys.count), ansatz_of(experiment)
    checks.count("sgd_runs", keys.sgd_runs, least=0)
    if ansatz == "none":
        start = fixed_point(experiment, None)
        result = nm.continuation(start, keys.parameter, values, progress=progress)
    elif ansatz == "paper":
        raise InputError("a scan follows exact fixed points, which the ansatz paper does not give")
    else:
        result = xor_scan(Problem.of(*xor_settings(experiment)), keys.parameter, values, progress)
    if keys.sgd_runs == 0:
        return result
    mixture, sgd = experiment.built_mixture(), experiment.sgd.build()
    network = experiment.built_network(mixture)
    network = network if ansatz == "none" else near_the_centres(network)
    sgd = replace(sgd, eta=sgd.eta or keys.sgd_eta)
    return with_runs(
        result, mixture, network, sgd, keys.sgd_runs, experiment.network.seed, progress
    )
