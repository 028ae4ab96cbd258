"""An experiment over a grid of its keys."""

import functools
import json
from typing import Any

import xarray as xr

import numerics as nm
from mixdyn.experiments.files import Plan
from mixdyn.experiments.jobs import perform, require_effect
from mixdyn.experiments.keys import Experiment, short, usual_name
from numerics.data.reading import Samples
from numerics.errors import InputError, Interrupted
from numerics.progress import Progress
from numerics.sweeps import grid as grids
from numerics.writing import PathLike


class Sweep:
    """A grid of experiments. Making it checks the keys of every point, and reads their data."""

    def __init__(self, plan: Plan) -> None:
        if not plan.grid:
            raise InputError(
                'nothing to sweep: add a [sweep] table, such as "sgd.eta" = [0.1, 0.2]'
            )
        self.grid = grids.checked(plan.grid)
        self.values = {key: value for key, value in plan.values.items() if key not in self.grid}
        self.samples: dict[str, Samples | None] = {}
        checksums = []
        for point in grids.points(self.grid):
            experiment = Experiment.of(self.values | point)
            require_effect(experiment, self.grid)
            if experiment.mixture.source not in self.samples:
                self.samples[experiment.mixture.source] = experiment.mixture.read()
                checksums.append(experiment.provenance().get("data_sha256", ""))
        self.provenance = {"experiment": json.dumps(self.values | {"sweep": self.grid})}
        if any(checksums):
            self.provenance["data_sha256"] = " ".join(checksums)

    def run(
        self,
        folder: PathLike | None,
        workers: int | None,
        scheduler: str | None,
        progress: Progress = None,
    ) -> xr.Dataset:
        # The samples travel with the function, so workers never need to see their file.
        function = functools.partial(
            at_point, json.dumps(self.values, sort_keys=True), self.samples
        )
        vars(function).update(holds_its_inputs=True)
        grid = {k if usual_name(k) == short(k) else usual_name(k): v for k, v in self.grid.items()}
        try:
            return self.stamped(nm.sweep(function, grid, folder, workers, scheduler, progress))
        except Interrupted as stop:
            raise Interrupted(
                None if stop.partial is None else self.stamped(stop.partial)
            ) from None

    def stamped(self, result: xr.Dataset) -> xr.Dataset:
        return result.drop_vars(self.provenance, errors="ignore").assign_attrs(self.provenance)


def at_point(values: str, samples: dict[str, Samples | None], /, **point: Any) -> xr.Dataset:
    one_thread = {"run.threads": 1}  # the other cores have points of their own
    experiment = Experiment.of(one_thread | json.loads(values) | point)
    experiment.mixture.read(already=samples[experiment.mixture.source])
    return perform(experiment)
