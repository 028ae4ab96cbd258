"""The saved points of one function, and whether they still hold."""

import functools
import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from numerics.errors import InputError, note
from numerics.results.files import load, save
from numerics.sweeps.executors import READS, Outcome
from numerics.sweeps.fingerprint import fingerprint
from numerics.sweeps.grid import Point, key_of
from numerics.sweeps.reads import ABSENT, FILE, Watched, hash_of
from numerics.writing import PathLike, write

RESULTS = "what the function returns"
REPEATS = 5  # in which a whole number must stay the same, to count as not random


class Store:
    """The points in a `folder`. If they run on a cluster, a file that is not here may be there."""

    def __init__(self, folder: PathLike, function: Watched, is_on_cluster: bool) -> None:
        self.folder, self.function = Path(folder, "points"), function
        self._key, self._is_on_cluster = fingerprint(function.function), is_on_cluster
        self._hash_of = functools.cache(hash_of)
        # It is written anew to retire all points at once, also those beyond this grid.
        self._edition = self.folder / f"{key_of({}, self._key)}.edition"
        self._changes: dict[str, None] = {}

    def file(self, point: Point) -> Path:
        return self.folder / f"{key_of(point, self._key)}.nc"

    def keep(self, point: Point, result: xr.Dataset) -> None:
        reads = json.loads(result.attrs[READS]) | {RESULTS: hash_of(str(self._edition))}
        noted = result.assign_attrs({"point": point, READS: json.dumps(reads)})
        save(noted, self.file(point), overwrite=True)

    def reusable(
        self, points: list[Point], compute: Callable[[Point], Outcome] | None
    ) -> dict[int, xr.Dataset]:
        """The saved results of which no input has changed. If there is a way to `compute` one
        again, that looks for the inputs that cannot be seen."""
        found = {
            i: saved for i, point in enumerate(points) if (saved := self._loaded(point)) is not None
        }
        if found and compute:
            index = [*found][len(found) // 2]
            if _has_changed(found[index], lambda: compute(points[index])):
                write(self._edition, uuid.uuid4().hex.encode(), overwrite=True)
                found, self._changes = {}, {RESULTS: None}
        count = f"Reused {len(found)} of {len(points)} points"
        cause = f" There is a change in {', '.join([*self._changes][:5])}." if self._changes else ""
        if found or cause:
            note(f"{count} from {self.folder}.{cause}")
        elif any(self.folder.glob("*.nc")):
            note(f"{count}: those in {self.folder} had other inputs, or other code.")
        return found

    def _loaded(self, point: Point) -> xr.Dataset | None:
        """None if it is missing, damaged or stale."""
        with suppress(InputError):
            saved = load(self.file(point))
            reads = dict.fromkeys(self.function.reads) | json.loads(saved.attrs[READS])
            changes = [label for label, then in reads.items() if self._now(label, then) != then]
            self._changes |= dict.fromkeys(changes)
            return None if changes else saved
        return None

    def _now(self, label: str, then: str | None) -> str | None:
        if label == RESULTS:
            return hash_of(str(self._edition))
        if not label.startswith(FILE):
            return self.function.reads.get(label)
        now = self._hash_of(label.removeprefix(FILE))
        return then if now == ABSENT and self._is_on_cluster else now


def _has_changed(saved: xr.Dataset, compute: Callable[[], Outcome]) -> bool:
    """Whether a variable differs from its saved value, though it is the same from run to run."""
    if not isinstance(fresh := compute(), xr.Dataset) or {*fresh.variables} != {*saved.variables}:
        return True
    names = [
        name for name in fresh.variables if name != "warning" and _differ(fresh[name], saved[name])
    ]
    for repeat in range(REPEATS):
        is_sure = any(_has_many_digits(fresh[name]) for name in names)
        if not names or (repeat and is_sure) or not isinstance(again := compute(), xr.Dataset):
            break
        names = [name for name in names if name in again and not _differ(again[name], fresh[name])]
    return bool(names)


def _has_many_digits(variable: xr.DataArray) -> bool:
    """A count, or a share of a few trials, may come out the same by chance."""
    return variable.dtype.kind == "f" and bool((variable.round(6) != variable).any())


def _differ(one: xr.DataArray, other: xr.DataArray) -> bool:
    if one.shape == other.shape and {one.dtype.kind, other.dtype.kind} <= {*"fc"}:
        return not np.allclose(one, other, rtol=1e-12, atol=0, equal_nan=True)
    return not one.variable.equals(other.variable)
