"""The job "trajectory": learning curves from the ODE and from SGD."""

import xarray as xr

import numerics as nm
from mixdyn.experiments.keys import Experiment
from numerics import checks
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.progress import Progress
from numerics.results.datasets import inputs
from numerics.simulation.samples import checked_samples, error_of_the_fit


def trajectory(experiment: Experiment, progress: Progress) -> xr.Dataset:
    run = experiment.run
    times, sgd = run.times(), experiment.sgd.build()
    mixture = experiment.built_mixture()
    network: nm.Network | list[nm.Network] = experiment.built_network(mixture)
    if run.starts == "independent":
        size = checks.count("runs", run.runs) * experiment.network.width * mixture.dim
        require_within("numbers in one array", size, "runs × width × dim")
        network = [experiment.built_network(mixture, start) for start in range(run.runs)]
    samples = None if mixture.tasks.given else experiment.mixture.samples()
    result = nm.compare(
        mixture,
        network,
        sgd,
        times,
        runs=run.runs,
        seed=experiment.sample_seed,
        method=run.method,
        ode=run.ode,
        tolerance=run.tolerance,
        data=samples if run.on_data else None,
        threads=run.threads,
        progress=progress,
    )
    if samples and not run.on_data and not mixture.teachers:
        error, accuracy = error_of_the_fit(mixture, checked_samples(mixture, samples))
        result["oracle_error_data"] = error
        result.attrs["method_oracle_error_data"], result.attrs["accuracy_oracle_error_data"] = (
            accuracy
        )
    return result


def from_arrays(saved: xr.Dataset, progress: Progress) -> xr.Dataset:
    """The curves of a saved result, computed again from the mixture and the weights it holds."""
    kind, attributes = saved.attrs.get("kind"), saved.attrs
    if kind not in ("ode", "simulation", "comparison"):
        raise InputError(f"a result of kind {kind!r} has no learning curves to run again")
    if attributes.get("data_rows"):
        raise InputError("this result was trained on real samples, which it does not hold")
    mixture, network, sgd = inputs(saved)
    assert sgd is not None
    if kind == "ode":
        assert isinstance(network, nm.Network)
        effort = {name: attributes[name] for name in ("rtol", "tolerance") if name in attributes}
        return nm.integrate(mixture, network, sgd, saved.time, **effort, progress=progress)
    runs, seed = attributes.get("runs", 0), attributes.get("seed", 0)
    arguments = mixture, network, sgd, saved.time, runs, seed, attributes.get("method", "auto")
    if kind == "simulation":
        return nm.simulate(*arguments, progress=progress)
    tolerance = attributes.get("tolerance")
    return nm.compare(*arguments, ode="pmse" in saved, tolerance=tolerance, progress=progress)
