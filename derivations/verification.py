"""`verify`: from names of equations, files and claims to results."""

import contextlib
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from derivations import paper
from derivations.checking.judge import Judge
from derivations.checking.statement import Claim
from derivations.equation import Equation, Result, judged
from theory.errors import InputError

Subject = Claim | str | os.PathLike[str]

TIME_LIMIT = 60.0


def verify(
    *subjects: Subject,
    time_limit: float | None = TIME_LIMIT,
    progress: Callable[[float], None] | None = None,
) -> list[Result]:
    """Check claims, or equations of the paper. With no subjects, check all of the paper.

    Parameters
    ----------
    subjects
        Each is a `Claim`, an equation such as "B.20", an appendix such as "C", or the path of a
        Python file. The file is run, and the claims that it leaves at its top level are checked.
    time_limit
        Seconds for each statement. With None there is no limit, and no worker process.
    progress
        Called with the fraction that is done.
    """
    with Judge(time_limit) as judge:
        found = [item for subject in subjects for item in _resolved(subject)]
        items = found if subjects else list(paper.equations())
        results = []
        for item in items:
            results.append(judged(item, judge.settle))
            if progress:
                progress(len(results) / len(items))
    return results


def _resolved(subject: Subject) -> list[Equation] | list[Claim]:
    if isinstance(subject, Claim):
        return [subject]
    if not isinstance(subject, str | os.PathLike):
        raise InputError(f"expected a Claim, an equation or a file of claims, not {subject!r}")
    if isinstance(subject, os.PathLike) or subject.endswith(".py") or os.path.isfile(subject):
        return _claims_in(Path(subject))
    wanted = re.sub(r"^([A-Z])\.?(?=\d)", r"\1.", subject.strip("() ").upper())
    appendices: dict[str, list[Equation]] = {}
    for equation in paper.equations():
        if equation.name == wanted:
            return [equation]
        appendices.setdefault(equation.name.partition(".")[0], []).append(equation)
    if wanted in appendices:
        return appendices[wanted]
    known = ", ".join(f"{group[0].name} to {group[-1].name}" for group in appendices.values())
    raise InputError(
        f"there is no equation {subject!r}; the equations are {known}, "
        "and a file of claims ends in .py"
    )


def _claims_in(path: Path) -> list[Claim]:
    if not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    try:
        # As for a script, its neighbours can be imported. What it prints must not spoil --json.
        with _importing_from(path.parent), contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{error}") from error
    claims = list(dict.fromkeys(_claims_among(names)))
    if not claims:
        raise InputError(f'{path} has no claims; give one a name, as in `c = Claim("c", lhs, rhs)`')
    return claims


def _claims_among(value: object, depth: int = 4) -> Iterator[Claim]:
    if isinstance(value, Claim):
        yield value
    elif depth and isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _claims_among(item, depth - 1)


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    before = sys.path.copy()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path[:] = before
