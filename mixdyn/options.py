"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    Path | None,
    typer.Argument(metavar="FILE", help="An experiment file, or a result.nc to run again."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The output folder. By default, a new one under results/."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that already exist.")]
Saved = Annotated[Path, typer.Argument(metavar="RESULT.nc", help="A saved result.")]
Variables = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Which variables, such as pmse,M,Q.")
]

# For the commands on fixed points, whose defaults suit the theory rather than a simulation.
Width = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The number K of hidden units. [default: 4]")
]
Eta = Annotated[
    str | None,
    typer.Option(
        metavar="VALUE", help="The learning rate; 0 is the limit of small ones. [default: 0]"
    ),
]
MODEL_KEYS = (
    *(f"network.{name}" for name in ("activation", "bias", "scale", "seed")),
    "mixture",
    "sgd",
    "teacher",
    "tasks",
)


def variable_names(listed: str | None) -> list[str] | None:
    """The names in the value of --variables."""
    return [name.strip() for name in listed.split(",")] if listed else None


def job_keys(job: str, width: str | None, eta: str | None) -> dict[str, str]:
    """The keys that a command on fixed points sets: its job, and any --width and --eta."""
    given = {"run.job": job, "network.width": width, "sgd.eta": eta}
    return {key: value for key, value in given.items() if value is not None}
