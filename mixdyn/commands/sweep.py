"""`mixdyn sweep`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import numerics as nm
from mixdyn import console, summary
from mixdyn.experiments.files import read
from mixdyn.experiments.flags import with_flags
from mixdyn.experiments.keys import Experiment
from mixdyn.experiments.sweeps import Sweep
from mixdyn.options import Overwrite
from mixdyn.output import RESULT, RESULTS, output
from numerics.errors import ComputationError, InputError
from numerics.plots.sweeps import curves_of
from numerics.progress import progress_bar
from numerics.results.datasets import stamp


@with_flags(*Experiment.model_fields)
def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An experiment with a [sweep] table.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder. By default, results/FILE."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes. By default, one per core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this dask scheduler.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    flags: dict[str, Any],
) -> None:
    """Run a grid of experiments, and gather them in result.nc.

    Each point is saved as it finishes. To resume, give the same command again.
    """
    sweep = Sweep(read(file, flags))
    out = out or RESULTS / file.stem
    with output(out, file.stem, overwrite or is_same_sweep(out / RESULT, sweep)) as folder:
        with progress_bar("Sweeping", console.note) as progress:
            result = sweep.run(out, workers, scheduler, progress)
        if curves_of(result):
            folder.keep(result, summary.show_sweep)
        else:  # points such as whole scans have no one number to show
            replace(folder, figures=()).keep(result)
    if (result.failure != "").any():
        raise ComputationError(f"some points failed: see the variable failure in {out / RESULT}")


def is_same_sweep(path: Path, sweep: Sweep) -> bool:
    """Whether a file holds this sweep, whole or in part. Replacing it then loses nothing."""
    with suppress(InputError):
        attributes = nm.load(path).attrs
        expected = sweep.provenance | stamp("sweep")
        return all(attributes.get(name) == value for name, value in expected.items())
    return False
