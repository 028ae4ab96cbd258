"""The jobs that an experiment can ask for, with its key `run.job`."""

from collections.abc import Callable

import xarray as xr

from mixdyn.experiments import features, fixed_points, trajectories
from mixdyn.experiments.keys import Experiment
from numerics import checks
from numerics.errors import ComputationError, Interrupted

Progress = Callable[[float], None] | None
Job = Callable[[Experiment, Progress], xr.Dataset]

# A sweep draws a job's pmse and error as theory, and its pmse_sgd and error_sgd as simulation.
JOBS: dict[str, Job] = {
    "trajectory": trajectories.trajectory,
    "features": features.features,
    "fixed-point": fixed_points.fixed_point,
    "scan": fixed_points.scan,
}


def job_of(experiment: Experiment) -> Job:
    return JOBS[checks.choice("job", experiment.run.job.replace("_", "-"), JOBS)]


def perform(experiment: Experiment, progress: Progress = None) -> xr.Dataset:
    """Run an experiment's job. The result, even a partial one, records the experiment."""
    job, provenance = job_of(experiment), experiment.provenance()
    try:
        return job(experiment, progress).assign_attrs(provenance)
    except (ComputationError, Interrupted) as stop:
        if stop.partial is not None:
            stop.partial = stop.partial.assign_attrs(provenance)
        raise
