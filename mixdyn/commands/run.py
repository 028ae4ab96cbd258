"""`mixdyn run`."""

import functools
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

import numerics as nm
from mixdyn import console, summary
from mixdyn.experiments.files import is_result, read
from mixdyn.experiments.flags import from_flags, with_flags
from mixdyn.experiments.jobs import perform
from mixdyn.experiments.trajectories import from_arrays
from mixdyn.options import File, Out, Overwrite
from mixdyn.output import output
from numerics.errors import InputError
from numerics.progress import Progress


@with_flags("network", "mixture", "sgd", "run", "teacher", "start", "tasks")
def command(
    file: File = None, out: Out = None, overwrite: Overwrite = False, *, flags: dict[str, Any]
) -> None:
    """Predict learning curves with the ODE, run SGD beside it, and write result.nc and a figure.

    Each key of an experiment file is also a flag, and flags win. With neither, this trains
    a ReLU network on the XOR mixture.
    """
    with output(out, "run", overwrite) as folder:
        if file and is_result(file) and not flags:
            work = from_result(file)
        else:
            work = from_flags(file, flags)
        result = folder.compute("Running", work)
        folder.keep(result, summary.show)


def from_result(file: Path) -> Callable[[Progress], xr.Dataset]:
    """The job that repeats a saved result: its experiment, or its arrays if that cannot be run."""
    saved = nm.load(file)
    if saved.attrs.get("kind") == "sweep":
        raise InputError(f"{file} is a sweep: run it again with `mixdyn sweep`")
    if "experiment" in saved.attrs:
        with warnings.catch_warnings(action="ignore"):  # the note below says more
            experiment = read(file).experiment()
        with suppress(InputError):
            if experiment.provenance().get("data_sha256") == saved.attrs.get("data_sha256"):
                return functools.partial(perform, experiment)
        console.note(
            "note: the data has changed or is gone. This runs on the mixture that was fitted to "
            "it, without SGD on the samples themselves."
        )
    return functools.partial(from_arrays, saved)
