"""The job "features": a linear read-out of random features, in place of the network."""

import xarray as xr

import numerics as nm
from mixdyn.experiments.keys import Experiment
from numerics.errors import InputError
from numerics.features.model import require_one_output, require_plain
from numerics.measure.oracle import oracle
from numerics.progress import Progress


def features(experiment: Experiment, progress: Progress) -> xr.Dataset:
    """The features take the network's activation, and its seed for their projection."""
    keys, network, run = experiment.features, experiment.network, experiment.run
    mixture, sgd = experiment.built_mixture(), experiment.sgd.plain("the theory of random features")
    require_one_output(mixture)
    require_plain(sgd)
    if network.bias or experiment.start.settings():
        raise InputError("random features have no bias, and no start given by overlaps")
    if (count := round(min(keys.gamma, 1e18) * mixture.dim)) < 1:
        raise InputError(f"gamma = {keys.gamma:g} leaves no feature at dim = {mixture.dim}")
    F = nm.random_projection(count, mixture.dim, network.seed)
    model = network.activation, keys.order
    if keys.curves:
        result = nm.feature_curves(
            mixture,
            F,
            sgd,
            run.times(),
            *model,
            centred=keys.centred,
            runs=run.runs,
            samples=keys.samples,
            seed=experiment.sample_seed,
            progress=progress,
        )
    else:
        result = nm.random_features(
            mixture,
            F,
            *model,
            centred=keys.centred,
            eta=sgd.eta,
            kappa=sgd.kappa,
            samples=keys.samples,
            seed=experiment.sample_seed,
        )
    if not mixture.has_oracle:
        return result
    result.attrs["method_oracle_error"], result.attrs["accuracy_oracle_error"] = oracle(mixture)[1]
    return result.assign(oracle_error=nm.oracle_error(mixture))
