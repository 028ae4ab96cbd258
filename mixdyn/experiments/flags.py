"""The keys of an experiment as the flags of a command."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
import xarray as xr

from mixdyn import console
from mixdyn.experiments.files import read
from mixdyn.experiments.jobs import perform
from mixdyn.experiments.keys import KEYS, short, usual_name
from numerics.progress import Progress

Command = Callable[..., None]


def with_flags(*chosen: str) -> Callable[[Command], Command]:
    """Give a command one flag for each chosen key ("sgd.eta"), or key of a section ("sgd").

    The flags that are used arrive in its argument `flags`, by full key. Where names clash, the
    first keeps its own (--seed), and the others are prefixed (--run-seed). A command may declare
    one itself.
    """
    offered: dict[str, str] = {}
    for key in (key for part in chosen for key in KEYS if part in (key, key.partition(".")[0])):
        offered[key.replace(".", "_") if short(key) in offered else usual_name(key)] = key

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command).parameters
        keys = {name: key for name, key in offered.items() if name not in declared}

        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {key: arguments.pop(name) for name, key in keys.items()}
            command(flags={k: v for k, v in given.items() if v is not None}, **arguments)

        own = [p for p in declared.values() if p.name != "flags"]
        parameters = own + [parameter(name, key) for name, key in keys.items()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


def parameter(name: str, key: str) -> inspect.Parameter:
    """A flag without a default, so that one that is not used leaves the file's value alone."""
    field, flag = KEYS[key], name.replace("_", "-")
    default = field.default[0] if isinstance(field.default, list) else field.default
    shown = f"{default:g}" if isinstance(default, float) else str(default).lower()
    text = f"{field.description}" + ("" if default is None else f" [default: {shown}]")
    if field.annotation in (bool, bool | None):
        annotation: Any = Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=text)]
    else:
        annotation = Annotated[str | None, typer.Option(f"--{flag}", metavar="VALUE", help=text)]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)


def from_flags(file: Path | None, flags: dict[str, Any]) -> Callable[[Progress], xr.Dataset]:
    """The job that a file and flags describe, ready to run."""
    plan = read(file, flags)
    if plan.grid:
        console.note("note: the [sweep] table is left aside; `mixdyn sweep` runs it")
    return functools.partial(perform, plan.experiment())
