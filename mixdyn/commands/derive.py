"""`mixdyn derive`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

import numerics as nm
import theory
from derivations.report import formats
from derivations.report.activation import sheet
from mixdyn import console
from mixdyn.output import Overwrite
from numerics.codegen import cache
from numerics.results.writing import write


def command(
    formula: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA",
            help='A name such as gelu, or a formula: "x*sigmoid(beta*x), beta=2".',
        ),
    ],
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX document.")] = False,
    emit: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Write a module that needs only NumPy and SciPy."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print an activation's derivatives, moments, kernel and equations of motion.

    Parameters stay symbolic. They need values only for --emit.
    """
    g = theory.activation(formula)
    if emit:
        write(emit, nm.emit(g).encode(), overwrite)
    width = shutil.get_terminal_size((100, 24)).columns

    def typeset() -> str:
        if latex:
            return formats.latex(sheet(g), "The theory of an activation").rstrip()
        return formats.text(sheet(g), width)

    typesetters = cache.fingerprint(Path(formats.__file__).parent)
    console.say(cache.derived(("sheet", str(g), latex, width, typesetters), typeset))
    if emit:
        console.note(f"Wrote {emit}")
