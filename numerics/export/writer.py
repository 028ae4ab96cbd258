"""Functions as text that is meant to be read."""

import ast
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from numerics.codegen.einsum import on_arrays
from numerics.codegen.loops import Formulas
from numerics.codegen.source import Printer
from theory.activations.overflow import expm1, maximum, minimum

WIDTH = 100
MOST_SUMMANDS = 200  # in one bracket: Python's parser recurses once for each
# The length of each index of the theory, in generated code.
LENGTHS = {
    "alpha": "len(trace)",
    "beta": "len(trace)",
    "tau": "len(rho)",
    "s": "weight.shape[1]",
    "i": "len(rows)",
}
LENGTHS |= dict.fromkeys("rn", "len(v_teacher)")
# What `ODE` offers to generated functions, besides the rule's own words and the averages.
OFFERED = re.compile(
    r"[KmqtPvby]|rho|mean|cov|values|v_teacher|sigma_y|trace|width|n_batch|eta|eta_v|kappa"
    r"|(own|dot)_\w+|clock\d+|[aBuN]\d*"
)


class _Readable(Printer):
    """Keeps π and short roots as they are written, and terms in their usual order."""

    def __init__(self) -> None:
        super().__init__()
        self._settings["order"] = None

    def _print(self, expr: Any, **settings: Any) -> str:
        if expr in (sp.pi, sp.sqrt(2), sp.sqrt(sp.pi)):
            return str(expr)
        if isinstance(expr, sp.Pow) and expr.exp.is_Integer and expr.exp < 0:
            return f"1/{self.parenthesize(expr.base**-expr.exp, 50)}"
        if isinstance(expr, sp.Add) and len(terms := expr.args) > MOST_SUMMANDS:
            halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            return " + ".join(f"({self._print(sp.Add(*half))})" for half in halves)
        if isinstance(expr, sp.Abs):  # its slope at zero is then the mean of both sides
            return self._call("maximum", (expr.args[0], -expr.args[0]))
        return super()._print(expr, **settings)


def code(expr: sp.Basic) -> str:
    """An expression as code, in a form whose automatic derivative is right where branches meet."""
    seams = (call for call in expr.atoms(expm1) if isinstance(-call.args[0], sp.Abs))
    inner = {call: (-call.args[0]).args[0] for call in seams}
    odd = {
        call: (expm1(-maximum(u, 0)) - expm1(minimum(u, 0))) / sp.sign(u)
        for call, u in inner.items()
        if expr.has(sp.sign(u))
    }
    return _Readable().doprint(expr.xreplace(odd))


def statement(start: str, value: str, indent: int = 4) -> str:
    """`start` and then `value`, in brackets over several lines if it is long."""
    margin = " " * indent
    if len(line := f"{margin}{start} {value}") <= WIDTH:
        return line
    if value[0] in "[{":
        (opening, closing), value = (value[0], value[-1]), value[1:-1]
    else:
        opening, closing = "()"
    rows, room = [""], WIDTH - indent - 4
    for piece in _terms(value, room, 0):
        rows[-1:] = [rows[-1] + piece] if len(rows[-1] + piece) <= room else [rows[-1], piece]
    body = (f"{margin}    {row.strip()}" for row in rows if row)
    return "\n".join([f"{margin}{start} {opening}", *body, margin + closing])


def _terms(text: str, room: int, deepest: int) -> Iterator[str]:
    """Terms or items that fit the `room`, parted in as few brackets as will do."""
    depths = [*itertools.accumulate((c in "([{") - (c in ")]}") for c in text)]
    gaps = (gap.start() for gap in re.finditer(r" (?=[-+] )|(?<=,) ", text))
    cuts = [0, *(gap for gap in gaps if depths[gap] <= deepest), len(text)]
    for piece in (text[a:b] for a, b in itertools.pairwise(cuts)):
        yield from (
            [piece] if len(piece) <= room or deepest > 20 else _terms(piece, room, deepest + 1)
        )


def array_named(text: str) -> sp.IndexedBase:
    """A table that prints as this code."""
    return sp.IndexedBase(sp.Symbol(text))


def assigned(formulas: Formulas) -> list[str]:
    """The lines that compute each table, with all of its axes even if the formula lacks some."""
    whole = {}
    for name, (expr, axes) in formulas.items():
        shape = ", ".join(LENGTHS.get(index.name, "K") for index in axes)
        is_whole = {*axes} <= sp.sympify(expr).free_symbols
        whole[name] = expr if is_whole else expr + array_named(f"np.zeros([{shape}])")[axes], axes
    return [statement(f"{name} =", code(value)) for name, value in on_arrays(whole).items()]


def by_keywords(name: str, summary: str, lines: Sequence[str]) -> str:
    """A function that takes by name whatever of the `OFFERED` its lines read before they set it."""
    body, wanted, known = "\n".join(lines), list[str](), set[str]()
    for line in ast.parse(textwrap.dedent(body)).body:
        words = [node for node in ast.walk(line) if isinstance(node, ast.Name)]
        read = sorted({word.id for word in words if isinstance(word.ctx, ast.Load)} - known)
        wanted += filter(OFFERED.fullmatch, read)
        known |= {word.id for word in words}
    return function(name, [*wanted, "**_"], summary, lines)


def function(
    name: str, arguments: Sequence[Any], summary: str, lines: Sequence[str], *decorators: str
) -> str:
    """A definition with a docstring of one line, if there is a `summary`."""
    header = textwrap.fill(
        f"def {name}({', '.join(map(str, arguments))}):", WIDTH, subsequent_indent=" " * 8
    )
    return "\n".join([*decorators, header, *[f'    """{summary}"""'] * bool(summary), *lines])
