"""Where an experiment comes from: a TOML file, a saved result, or a mapping."""

import json
import os
import re
import tomllib
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numerics as nm
from mixdyn.experiments.keys import Experiment, resolved, spelling
from numerics.content import as_text, read_bytes
from numerics.errors import InputError
from numerics.writing import PathLike

Source = PathLike | Mapping[str, Any] | None
ENCODING = "mixture.encoding"


class Plan(NamedTuple):
    """The values that were given, by full key, and the values to sweep over."""

    values: dict[str, Any]
    grid: dict[str, Any]

    def experiment(self) -> Experiment:
        return Experiment.of(self.values)


def read(source: Source, changes: Mapping[str, Any] | None = None) -> Plan:
    """The plan in `source`, with some keys changed. An `encoding` there is also its own."""
    changed, more = plan_of(changes or {}, Path())
    if source is None or isinstance(source, Mapping):
        values, grid = plan_of(source or {}, Path())
    elif is_result(source):
        attributes = nm.load(source).attrs
        if "experiment" not in attributes:
            raise InputError(f"{source} was not made from an experiment, so it has no keys")
        values, grid = plan_of(json.loads(attributes["experiment"]), Path())
        if "data_sha256" in attributes and not grid:
            warn_if_changed(values, attributes["data_sha256"])
    elif Path(source).suffix.lower() in (".csv", ".tsv", ".npz", ".gz"):
        raise InputError(f"{source} is not an experiment file; for data, use --data {source}")
    else:
        content = read_bytes(Path(source), "bytes in an experiment file")
        try:
            values, grid = plan_of(parse(content, changed.get(ENCODING)), Path(source).parent)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        if "mixture.data" not in values | grid | changed | more:
            changed.pop(ENCODING, None)
    return Plan(values | changed, {k: v for k, v in grid.items() if k not in changed} | more)


def warn_if_changed(values: Mapping[str, Any], checksum: str) -> None:
    with suppress(InputError):  # a missing file is reported where it is needed
        if Experiment.of(values).provenance().get("data_sha256") != checksum:
            message = "the data file has changed since this result was computed"
            warnings.warn(message, nm.AccuracyWarning, stacklevel=4)


def is_result(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".nc"


def parse(content: bytes, encoding: Any = None) -> dict[str, Any]:
    text = as_text(content, encoding and str(encoding)).replace("\xa0", " ")
    if not text.strip():
        raise InputError("it is empty")
    lines = text.split("\n")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("its brackets are nested too deeply") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1] if place else lines[-1]
        raise InputError(
            f"it is not valid TOML: {error}\n    {line.strip()[:200]}\n"
            "Numbers take a decimal point, words straight quotes, and Windows paths 'single' ones."
        ) from None


def plan_of(tables: Mapping[str, Any], folder: Path) -> Plan:
    """The plan in some tables of keys. A data file's path is taken as relative to `folder`."""
    swept = [table for name, table in tables.items() if spelling(name) == "sweep"]
    if len(swept) > 1 or not all(isinstance(table, Mapping) for table in swept):
        raise InputError("sweep must be one table, of keys and their lists of values")
    values = resolved({name: table for name, table in tables.items() if spelling(name) != "sweep"})
    grid = resolved(swept[0] if swept else {})

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return list(map(absolute, path))
        is_path = isinstance(path, str | os.PathLike) and path
        return os.path.abspath(folder / os.path.expanduser(path)) if is_path else path

    for table in (values, grid):
        if "mixture.data" in table:
            table["mixture.data"] = absolute(table["mixture.data"])
    return Plan(values, grid)
