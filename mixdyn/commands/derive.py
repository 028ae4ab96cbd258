"""`mixdyn derive`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

import derivations
import numerics as nm
import theory
from derivations.report import formats
from derivations.sheet.figure import draw
from derivations.sheet.sections import sheet
from mixdyn import console
from mixdyn.experiments.values import assignments
from mixdyn.options import Overwrite
from numerics.codegen import cache
from numerics.errors import InputError
from numerics.plots import style
from numerics.problem.constants import shapes_of
from numerics.writing import require_writable, write
from theory.rules.steps import SGD_STEPS, steps_of


def command(
    formula: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA",
            help='A name such as gelu, or a formula: "x*sigmoid(beta*x), beta=2".',
        ),
    ],
    loss: Annotated[
        str, typer.Option(metavar="TEXT", help="A name, or a formula in phi and y.")
    ] = "squared",
    teacher: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The activation of its units, or a formula in x1, x2, …"),
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A typed step, in place of SGD's.")
    ] = None,
    constants: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Those of the rule: 'B=[1, -1]'. --emit needs them all."),
    ] = None,
    modes: Annotated[
        bool, typer.Option("--modes", help="Give the equations of motion for each eigenmode.")
    ] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX document.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Draw g, g′, the Hermite spectrum and the kernel."),
    ] = None,
    emit: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="Write a stand-alone module.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="For --emit: numpy (the default) or jax.")
    ] = None,
    bias: Annotated[
        bool, typer.Option("--bias", help="For --emit: the units have biases.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Print an activation's derivatives, moments, Hermite series and equations of motion.

    Parameters stay symbolic. They need values only for --plot and --emit.
    """
    g = theory.activation(formula)
    if target and not emit:
        raise InputError("--target says which module --emit writes; add --emit FILE.py")
    if bias and not emit:
        raise InputError("--bias is for the module that --emit writes; add --emit FILE.py")
    if constants and rule is None:
        raise InputError("--constants belong to a rule; add --rule TEXT")
    steps = SGD_STEPS if rule is None else steps_of(rule, shapes_of(assignments(constants or "")))
    for path in filter(None, (emit, plot)):
        _ = g.values  # raises if a parameter has no value
        require_writable(path, overwrite)
    typed = nm.Rule(rule, loss, **assignments(constants or "")) if rule and emit else None
    module = emit and nm.emit(
        g, target or "numpy", loss=loss, teacher=teacher, bias=bias, rule=typed
    )
    width = shutil.get_terminal_size((100, 24)).columns

    def typeset() -> str:
        blocks = sheet(g, loss, teacher, modes, steps)
        if latex:
            return formats.latex(blocks, "The theory of an activation").rstrip()
        return formats.text(blocks, width)

    code_version = cache.fingerprint(Path(derivations.__file__).parent)
    request = "sheet", str(g), loss, teacher, modes, steps, latex, width, code_version
    text = cache.derived(request, typeset)
    if plot:
        style.save(draw(g), plot, overwrite)
    if emit and module:
        write(emit, module.encode(), overwrite)
    console.say(text)
    for path in filter(None, (emit, plot)):
        console.note(f"Wrote {path}")
