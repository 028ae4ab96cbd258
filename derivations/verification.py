"""The two entry points: `verify` for claims and equations, `check_rates` for rates in code."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derivations import paper
from derivations.checking.claim import Claim, parsed
from derivations.checking.judge import Judge
from derivations.checking.statement import Outcome
from derivations.documents.derivation import LATEX, MARKDOWN, Derivation
from derivations.documents.files import Line, claim_lines, claims_in_script
from derivations.documents.marks import ENCODING
from derivations.equation import Equation, Result, judged, unchecked
from derivations.reading.claims import titled
from derivations.reading.clauses import Premises
from numerics.progress import Progress, shown
from theory.errors import InputError

if TYPE_CHECKING:
    from numerics import Mixture, Rule

Subject = Claim | str | os.PathLike[str]
_Item = Claim | Equation | Line | Derivation

TIME_LIMIT = 60.0


@shown("Checking")
def verify(
    *subjects: Subject,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress = None,
    given: str | Sequence[str] = (),
    encoding: str | None = None,
) -> list[Result]:
    """Check claims, derivations, or equations of the paper. With no subjects, all of those.

    Parameters
    ----------
    subjects
        Each is a `Claim` or its text, an equation such as "B.20", an appendix such as "C", or the
        path of a file. Of a .tex or .md file, each step of each displayed equation is checked. A
        .py file is run, and the claims that it leaves at its top level are checked. Any other
        file has a claim on each line.
    time_limit
        Seconds for each statement. With None there is no limit.
    progress
        Called with the fraction that is done.
    given
        Clauses, such as "q > 0; z ~ N(0, 1)", that hold for all that is read from text.
    encoding
        That of the files, such as "cp1250". By default it is detected.

    Returns
    -------
    A `Result` for each claim, step or equation, in order.
    """
    judge, clauses = Judge(time_limit), _clauses(given)
    ENCODING.set(encoding)
    found = [item for subject in subjects for item in _resolved(subject, clauses, judge)]
    items, results = found if subjects else list(paper.equations()), []
    count = sum(len(item) if isinstance(item, Derivation) else 1 for item in items)
    for result in (result for item in items for result in _results(item, clauses, judge)):
        results.append(result)
        if progress:
            progress(len(results) / count)
    return results


def check_rates(
    function: Callable[..., Mapping[str, Any]],
    mixture: "Mixture",
    width: int,
    sgd: "Rule",
    activation: Any = "relu",
    *,
    states: int = 12,
    seed: int = 0,
) -> Result:
    """Compare equations of motion that you derived by hand with `numerics.rates`.

    Parameters
    ----------
    function
        Takes any of M, Q, R, T, v and bias by name, and any of the rule's constants and numbers,
        such as eta and kappa. It returns a dict with the time derivatives of some of M, Q, R, v,
        bias and those numbers, laid out as in a result. If it does not take v, the second layer is
        all ones. It is tried at several T, and several values of each constant that it takes.
    mixture
        The inputs and their labels. Its covariance must be isotropic.
    width, activation
        The number of hidden units, and their activation.
    sgd
        The learning rule, without schedules or vectors of its own.
    states, seed
        The number of random networks at which the rates are compared, and their seed.

    Returns
    -------
    A `Result` whose verdict is "agrees" or "refuted". Its `diagnosis` says which rate is wrong, in
    which entries, and at which order in η and κ.
    """
    from derivations.rates import compare_rates  # brings the numerical libraries

    return compare_rates(function, mixture, width, sgd, activation, states, seed)


def _clauses(given: str | Sequence[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError(f'given must be text, such as "q > 0; z ~ N(0, 1)", not {given!r}')
    parsed("0 = 0", "given", [*map(Premises, texts)])  # so that a fault in them is found at once
    return [*texts]


def _results(item: _Item, given: Sequence[str], judge: Judge) -> Iterable[Result]:
    if isinstance(item, Derivation):
        return item.results()
    if not isinstance(item, Line):
        return [judged(item, judge.settle, judge.slip)]
    try:
        result = judged(claim_from(item.text, given), judge.settle, judge.slip)
    except InputError as error:
        result = unchecked(Outcome.UNREAD, str(error))
    return [result.at(item.place, name=titled(item.text)[0])]


def claim_from(text: str, given: Sequence[str]) -> Claim:
    """Like `Claim.parse`, under further clauses."""
    name, text = titled(text)
    return parsed(text, name, [*map(Premises, given)])


def _resolved(subject: Subject, given: Sequence[str], judge: Judge) -> Sequence[_Item]:
    if isinstance(subject, Claim):
        return [subject]
    if not isinstance(subject, str | os.PathLike):
        raise InputError(f"expected a Claim, an equation or a file of claims, not {subject!r}")
    is_named = str(subject).lower().endswith((".py", ".txt", *LATEX, *MARKDOWN))
    if isinstance(subject, os.PathLike) or is_named or os.path.isfile(subject):
        path = Path(subject)
        if path.suffix.lower() in (*LATEX, *MARKDOWN):
            return [Derivation(path, given, judge)]
        return claims_in_script(path) if path.suffix == ".py" else claim_lines(path)
    if re.search("[=<>≤≥]", subject):
        return [claim_from(subject, given)]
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
        f"there is no equation {subject!r}; the equations are {known}, and no file has that name"
    )
