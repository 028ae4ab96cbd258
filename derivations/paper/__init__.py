"""Appendices B–D of Refinetti, Goldt, Krzakala and Zdeborová, "Classifying high-dimensional
Gaussian mixtures: Where kernel methods fail and neural networks succeed" (ICML 2021).

Each section is a module with a list `EQUATIONS`. Its docstring gives its title, then its notation.
"""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from derivations.equation import Equation, PaperSection

# One more name here enrols a section in `mixdyn verify`, in the report and in the tests.
SECTIONS = [
    "lemmas",
    "step",
    "motion",
    "xor",
    "fields",
    "low_snr",
    "relu",
    "kernels",
    "readout",
    "aligned",
]


def equations() -> Iterator[Equation]:
    """All equations in order. Each section is built when it is first reached."""
    for name in SECTIONS:
        module = import_module(f"{__name__}.{name}")
        title, _, notation = (inspect.getdoc(module) or "").partition("\n")
        section = PaperSection(title.rstrip("."), " ".join(notation.split()))
        yield from (replace(equation, section=section) for equation in module.EQUATIONS)
