"""`mixdyn verify`."""

import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

from derivations import Result
from derivations.report import formats, outline
from derivations.verification import TIME_LIMIT, claim_from, verify
from mixdyn import console
from numerics.progress import progress_bar
from numerics.writing import require_writable, write

REPORTS = {"report.tex": formats.latex, "report.md": formats.markdown}


def command(
    subjects: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EQUATION or FILE ...]",
            help="A .tex or .md file, a file of claims, B.20, or C for a whole appendix. "
            "By default, the paper.",
        ),
    ] = None,
    claim: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help='A claim, such as "E[x^4] = 3; x ~ N(0, 1)".'),
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="CLAUSES", help='What holds throughout, such as "q > 0".'),
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show every step of an equation.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.tex and report.md there.")
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time allowed for each statement.")
    ] = TIME_LIMIT,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="That of the files.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an old report.")] = False,
) -> None:
    """Check the equations of the paper, or your own claims and derivations.

    In LaTeX or Markdown, each step of each displayed equation is checked. A text file has a claim
    on each line. Only a .py file is run as Python.
    The exit status is 1 if a statement that is claimed true is refuted, undecided or unread.
    """
    subjects, given = subjects or [], given or []
    claims = [claim_from(text, given) for text in claim or []]
    files = {report / name: render for name, render in REPORTS.items()} if report else {}
    for path in files:
        require_writable(path, overwrite)
    with progress_bar("Checking", console.note) as progress:
        results = verify(
            *subjects,
            *claims,
            time_limit=time_limit,
            progress=progress,
            given=given,
            encoding=encoding,
        )
    if as_json:
        print(json.dumps([result.as_dict() for result in results], indent=2))
    else:
        is_specific = any(len(subject) > 1 for subject in subjects)  # one letter is an appendix
        show(results, each=bool(claims) or is_specific, steps=steps)
    for path, render in files.items():
        write(path, render(outline.document(results)).encode(), overwrite)
        console.note(f"Wrote {path}")
    if not all(result.passed for result in results):
        raise typer.Exit(1)


def show(results: list[Result], each: bool, steps: bool) -> None:
    """Print the derivations that were asked for or that failed, and then the verdicts."""
    blocks: list[outline.Block] = []
    for result in outline.worst_first(results):
        # Of a file, the table is enough for what has passed without a remark.
        is_routine = len(results) > 1 and result.line and not result.source.note
        if steps or not result.passed or (each and not is_routine):
            heading, *rest = (outline.derivation if steps else outline.brief)(result)
            section = result.source.section
            blocks += [
                heading,
                *([outline.Paragraph("", section.notation)] if section and steps else []),
                *rest,
            ]
    if len(results) > 1:
        blocks += [outline.summary(results), outline.tally(results)]
    console.say(formats.text(blocks, min(100, shutil.get_terminal_size((100, 24)).columns)))
