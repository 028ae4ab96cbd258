"""The folder that a command writes to: checked first, and given any partial result."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import numerics as nm
from mixdyn import console
from numerics.errors import ComputationError
from numerics.plots import style
from numerics.progress import progress_bar
from numerics.writing import explained, require_writable

RESULTS = Path("results")
RESULT = "result.nc"
STOPPED = "stopped.nc"


@dataclass
class Output:
    """Where a command puts its result, and the file names of its figures."""

    folder: Path
    figures: Sequence[str]
    overwrite: bool
    unsaved: xr.Dataset | None = None

    def compute(
        self, doing: str, work: Callable[[Callable[[float], None]], xr.Dataset]
    ) -> xr.Dataset:
        """The result of the `work`, with a progress bar. From then on, Ctrl-C does not lose it."""
        with progress_bar(doing, console.note) as progress:
            self.unsaved = work(progress)
        return self.unsaved

    def keep(
        self,
        result: xr.Dataset,
        show: Callable[[xr.Dataset], None] = lambda _: None,
        draw: Callable[[xr.Dataset], Figure] = nm.plot,
    ) -> None:
        """Save a result, show it and draw it. Saving is first, as a closed pipe stops the rest."""
        nm.save(result, self.folder / RESULT, overwrite=self.overwrite)
        self.unsaved = None
        show(result)
        console.say(f"Wrote {self.folder / RESULT}")
        for name in self.figures:
            style.save(draw(result), self.folder / name, self.overwrite)
            console.say(f"Wrote {self.folder / name}")


@contextmanager
def output(
    out: Path | None, name: str, overwrite: bool, figures: Sequence[str] = ("figure.png",)
) -> Iterator[Output]:
    """Wrap a command's work. If it fails or is interrupted, the part that was done is saved."""
    is_new = out is None or not out.exists()
    folder = out or fresh_folder(name)
    place = Output(folder, figures, overwrite)
    try:
        for file in (RESULT, *figures):
            require_writable(folder / file, overwrite)
        yield place
    except (ComputationError, KeyboardInterrupt) as stop:
        if (done := getattr(stop, "partial", place.unsaved)) is not None:
            partial = done.copy()
            partial.attrs.setdefault("stopped", str(stop) or "interrupted")
            # A part never takes the place of an earlier result, which may be whole.
            path = folder / (STOPPED if (folder / RESULT).exists() else RESULT)
            nm.save(partial, path, overwrite=overwrite)
            console.note(
                f"Stopped early. What was done{extent(partial)} is in {path}; see `mixdyn plot`."
            )
        raise
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


def extent(partial: xr.Dataset) -> str:
    """How far a result got, in brackets. The ODE may have got further than the runs."""
    facts = [f"{partial.sizes['run']} run(s)"] if "run" in partial.dims else []
    if "time" in partial.dims and {"pmse", "pmse_sgd"} & {*partial}:
        last = next((s for s in ("_data", "_sgd") if f"pmse{s}" in partial), "")
        pmse = partial[f"pmse{last}"]
        known = partial.get(f"Q{last}", pmse).notnull()
        known = known.any([dim for dim in known.dims if dim not in pmse.dims])
        facts.append(f"t up to {partial.time.where(known).max().item():g}")
        facts += ["some errors not yet measured"] * bool((known & pmse.isnull()).any())
    return f" ({', '.join(facts)})" if facts else ""


def fresh_folder(name: str) -> Path:
    """results/NAME-1, or the first such folder that does not exist yet."""
    with explained(RESULTS):
        RESULTS.mkdir(exist_ok=True)
        for number in itertools.count(1):
            folder = RESULTS / f"{name}-{number}"
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder
