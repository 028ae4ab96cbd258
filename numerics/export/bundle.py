"""Copies into an exported module the definitions that it uses, and no others."""

import ast
import collections
import functools
import symtable
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HERE = Path(__file__).parent
_SHARED = ("signals", "parameters", "tables", "patterns", "stein", "orthants")
_OWN = {"numpy": ("on_numpy",), "jax": ("on_jax", "jax_quadrature")}
_LIBRARY = ("matrices", "cubature", "quadrature", "normal")
_ARRAYS = (
    "abs sqrt exp expm1 log log1p sin cos tanh arctan arcsinh maximum minimum where eye pi floor"
)
_IMPORTS = (
    f"from numpy import {', '.join(_ARRAYS.split())}\nfrom scipy.special import erf, erfc, ndtr"
)


class _Definition(NamedTuple):
    file: Path
    node: ast.stmt
    text: str


def _defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        return [n.id for t in node.targets for n in ast.walk(t) if isinstance(n, ast.Name)]
    return [node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else []


def _unguarded(text: str) -> str:
    """A function without the tests by which it skips work, since JAX cannot branch on a value."""

    class Unguarded(ast.NodeTransformer):
        def visit_If(self, node: ast.If) -> list[ast.stmt]:
            self.generic_visit(node)
            return [] if isinstance(node.test, ast.UnaryOp) else node.body

    return ast.unparse(Unguarded().visit(ast.parse(text))) if ".any():" in text else text


def _used(code: str) -> set[str]:
    """The global names that some code reads."""

    def names(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (
            s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()
        )
        for child in table.get_children():
            yield from names(child)

    return {*names(symtable.symtable(code, "module", "exec"))}


@functools.cache
def _sources(target: str) -> tuple[dict[str, _Definition], dict[str, tuple[str, str]]]:
    """The definitions on offer, of which the first of a name wins; and what can be imported."""
    runtime = (_HERE / "runtime" / f"{name}.py" for name in ("interface", *_SHARED, *_OWN[target]))
    files = [*runtime, *(_HERE.parent / "gaussian" / f"{name}.py" for name in _LIBRARY)]
    definitions, statements = dict[str, _Definition](), [*ast.parse(_IMPORTS).body]
    for file in files:
        lines = (text := file.read_text(encoding="utf-8")).splitlines()
        statements += (body := ast.parse(text).body)
        for node in body:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            own = "\n".join(lines[first - 1 : node.end_lineno])
            definition = _Definition(file, node, _unguarded(own) if file.stem == "normal" else own)
            definitions = dict.fromkeys(_defined(node), definition) | definitions
    imports = {
        alias.asname or alias.name: (getattr(node, "module", ""), ast.unparse(alias))
        for node in statements
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    if target == "jax":
        moved = {"numpy": "jax.numpy", "scipy.special": "jax.scipy.special"}
        imports = {name: (moved.get(m, m), alias) for name, (m, alias) in imports.items()}
        imports["np"] = "", "jax.numpy as np"
    return definitions, imports


def banner(text: str) -> str:
    """A comment that starts a part of a module."""
    return "\n".join(f"# {line}".rstrip() for line in f"--- {text}".splitlines())


def bundled(formulas: str, exported: list[str], target: str) -> tuple[str, str, str]:
    """The imports; the decorators, which must precede the `formulas`; and all else that they and
    the `exported` names need."""
    definitions, imports = _sources(target)
    own = {name for node in ast.parse(formulas).body for name in _defined(node)}
    needed, open_ = set[str](), {*exported} | _used(formulas)
    while open_ := open_ - needed - own:
        needed |= open_
        open_ = {used for n in open_ & definitions.keys() for used in _used(definitions[n].text)}
    chosen = {definitions[name] for name in needed & definitions.keys()}
    return _imports([imports[n] for n in needed - definitions.keys() if n in imports]), *_texts(
        chosen
    )


def _texts(chosen: set[_Definition]) -> tuple[str, str]:
    """The text of the decorators and that of the other definitions, with a banner for each file."""
    # What is particular to a target comes last, since it gives the others' functions new names.
    order = sorted(chosen, key=lambda d: (_rank(d.file), d.node.lineno))
    early = [d for d in order if {*_defined(d.node)} & {"_integral", "_or_numerical"}]
    parts, files = [], set()
    for file, _, text in (d for d in order if d not in early):
        title = ast.get_docstring(ast.parse(file.read_text(encoding="utf-8"))) or ""
        parts.append(text if file in files else f"{banner(title)}\n\n{text}")
        files.add(file)
    return "\n\n\n".join(d.text for d in early), "\n\n\n".join(parts)


def _rank(file: Path) -> int:
    order = ["interface", *_SHARED, "normal", *_LIBRARY, *_OWN["jax"]]
    return order.index(file.stem) if file.stem in order else len(order)


def _imports(wanted: list[tuple[str, str]]) -> str:
    named = collections.defaultdict(list)
    for module, alias in sorted(wanted):
        named[module].append(alias)
    lines = [f"import {alias}" for alias in named.pop("", [])]
    for module, aliases in named.items():
        line = f"from {module} import {', '.join(aliases)}"
        listed = textwrap.indent(textwrap.fill(", ".join(aliases), 96), "    ")
        lines.append(line if len(line) <= 100 else f"from {module} import (\n{listed}\n)")
    return "\n".join(lines)
