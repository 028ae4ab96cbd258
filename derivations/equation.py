"""An equation of the paper, and the verdict that its checks add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from derivations.algebra.definitions import Definitions
from derivations.checking.claim import Claim
from derivations.checking.statement import Evidence, Method, Outcome, Statement


class Role(StrEnum):
    """Which group of an `Equation` a statement is in."""

    STATED = "stated"
    CORRECTED = "corrected"
    WITHOUT = "without"
    STEP = "step"
    BESIDE = "beside"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class PaperSection(NamedTuple):
    title: str
    notation: str


@dataclass(frozen=True)
class Equation:
    """One numbered equation. It stores statements, and never a verdict.

    Attributes
    ----------
    defines
        The names that it introduces.
    stated
        What it asserts as transcribed, with its assumptions in force.
    corrected
        A full replacement for `stated`, whose right sides come from `theory`.
    without
        For each assumption, by its name, what would be asserted if it were dropped.
    steps
        Further true statements: the derivation, and ties to the formulas that `numerics` runs.
    beside
        Statements that are checked but leave the verdict alone, such as one from the text.
    note
        What is corrected, or how the equation is read.
    """

    name: str
    title: str
    _: KW_ONLY
    defines: Definitions = field(default_factory=dict)
    stated: Sequence[Statement] = ()
    corrected: Sequence[Statement] = ()
    without: Sequence[Statement] = ()
    steps: Sequence[Statement] = ()
    beside: Sequence[Statement] = ()
    note: str = ""
    section: PaperSection | None = None

    def statements(self) -> Iterator[tuple[Role, Statement]]:
        groups = (self.stated, self.corrected, self.without, self.steps, self.beside)
        for role, group in zip(Role, groups, strict=True):
            yield from ((role, statement) for statement in group)


class Check(NamedTuple):
    """One statement, and what was found about it."""

    role: Role
    statement: Statement
    evidence: Evidence


@dataclass(frozen=True, repr=False)
class Result:
    """What `verify` or `check_rates` found for one equation or claim.

    Attributes
    ----------
    equation
        Its number or its name. For a step of a derivation, its label, or else its file and line.
    verdict
        For a claim: "proved", "agrees", "refuted" or "undecided"; in a file also "unread" or
        "definition". For an equation of the paper: "holds", "assumes", "corrected" or
        "definition", or else "refuted" or "undecided".
    method
        The weakest method on which the verdict rests, such as "symbolic proof".
    source
        What was checked, with its `title` and its `note`.
    checks
        For each statement that was checked: its `role`, the `statement` and the `evidence`.
    diagnosis, correction
        For a refuted claim: what is wrong, and the claim without that slip, which has passed the
        search for a counter-example. They are None if no slip was found. For a line of a file
        that is unread, or may be a definition or a condition, `diagnosis` gives the reason.
    file, line, label
        Where it stands, if it comes from a file of text; and its label in LaTeX, if it has one.
    """

    equation: str
    verdict: str
    method: str
    source: Equation
    checks: Sequence[Check]
    diagnosis: str | None = None
    correction: Statement | None = None
    file: str | None = None
    line: int | None = None
    label: str | None = None

    def at(self, place: Place, label: str | None = None, name: str = "") -> Result:
        """The same for a line of a file."""
        name = name or label or str(place)
        source = replace(self.source, name=name)
        return replace(self, equation=name, source=source, label=label, **place._asdict())

    @property
    def passed(self) -> bool:
        """Whether everything that is claimed true was found to be."""
        return self.verdict not in (Outcome.REFUTED, Outcome.UNDECIDED, Outcome.UNREAD)

    @property
    def assumptions(self) -> list[str]:
        """The conditions without which the equation was shown to fail."""
        refuted = _having(self.checks, Outcome.REFUTED)
        return [check.statement.name for check in refuted if check.role == Role.WITHOUT]

    @property
    def counterexample(self) -> dict[str, str] | None:
        """The first counter-example that was found: values by name, and the two sides."""
        found = (
            check.evidence.counterexample for check in self.checks if check.role != Role.BESIDE
        )
        return next((dict(values) for values in found if values), None)

    @property
    def range(self) -> str:
        """For a verdict of "agrees", the range of the values that were tried. Otherwise empty."""
        ranges = (check.evidence.range for check in self.checks if self.verdict == Outcome.AGREES)
        return "; ".join(dict.fromkeys(filter(None, ranges)))

    def as_dict(self) -> dict[str, Any]:
        """The result as plain data, as `mixdyn verify --json` prints it."""
        return {
            "equation": self.equation,
            "file": self.file,
            "line": self.line,
            "label": self.label,
            "verdict": self.verdict,
            "method": self.method,
            "title": self.source.title,
            "note": self.source.note,
            "assumptions": self.assumptions,
            "counterexample": self.counterexample,
            "range": self.range,
            "read_as": next((repr(s) for s in self.source.stated if isinstance(s, Claim)), None),
            "diagnosis": self.diagnosis,
            "correction": self.correction and repr(self.correction),
            "checks": [
                {"role": role, "name": statement.name, **vars(evidence)}
                for role, statement, evidence in self.checks
            ],
        }

    def __repr__(self) -> str:
        more = remark(self)
        return f"<{self.equation}: {self.verdict} ({self.method}){f'; {more}' if more else ''}>"


def remark(result: Result) -> str:
    """What is wrong, or where the sides agree; empty if neither is known."""
    return (result.diagnosis or "").partition("\n")[0] or (result.range and f"for {result.range}")


def unchecked(verdict: str, reason: str | None = None) -> Result:
    """The result for a line that asserts nothing that could be checked."""
    return Result("", str(verdict), Method.NONE.value, Equation("", ""), [], reason)


def judged(
    subject: Equation | Claim,
    settle: Callable[[Statement], Evidence],
    diagnose: Callable[[Statement], tuple[str, Statement] | None] = lambda _: None,
) -> Result:
    """Settle each statement of an equation, or a user's claim, and draw the verdict."""
    is_claim = isinstance(subject, Claim)
    equation = (
        Equation(subject.name, "", stated=subject.links) if isinstance(subject, Claim) else subject
    )
    checks = [
        Check(role, statement, settle(statement)) for role, statement in equation.statements()
    ]
    verdict, grounds = _verdict_of_links(checks) if is_claim else _verdict(checks)
    method = Method.weakest(*(check.evidence.method for check in grounds))
    slip = diagnose(grounds[0].statement) if is_claim and verdict == Outcome.REFUTED else None
    return Result(equation.name, verdict, method.value, equation, checks, *(slip or ()))


def _verdict_of_links(checks: Sequence[Check]) -> tuple[str, Sequence[Check]]:
    """A chain is as good as its worst link."""
    order = Outcome.REFUTED, Outcome.UNDECIDED, Outcome.AGREES, Outcome.PROVED
    worst = next(outcome for outcome in order if _having(checks, outcome))
    return worst.value, _having(checks, worst)


def _verdict(checks: Sequence[Check]) -> tuple[str, Sequence[Check]]:
    """The verdict, and the checks that it rests on."""
    stated, corrected, without, steps, _ = (
        [check for check in checks if check.role == role] for role in Role
    )
    replaced = corrected and _having(stated, Outcome.REFUTED)
    main = corrected if replaced else stated
    claimed = [*main, *corrected, *steps]
    if failed := _having(claimed, Outcome.REFUTED):
        return Outcome.REFUTED.value, failed
    if unknown := _having([*claimed, *without], Outcome.UNDECIDED):
        return Outcome.UNDECIDED.value, unknown
    if replaced:
        return "corrected", main
    if not stated:
        return "definition", []
    return "assumes" if _having(without, Outcome.REFUTED) else "holds", main


def _having(checks: Sequence[Check], outcome: Outcome) -> list[Check]:
    return [check for check in checks if check.evidence.outcome == outcome]
