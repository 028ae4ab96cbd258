"""Formulas in index notation as compiled loops, for arrays of any size."""

import re
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np
import sympy as sp

from numerics.codegen import native
from numerics.codegen.kinds import fields_of, flat, kinds_of, lane_zeros
from numerics.codegen.products import product
from numerics.codegen.source import Printer, loaded
from theory.activations.overflow import largest
from theory.dynamics import symbols as sym

Indices = tuple[sp.Symbol, ...]
Formulas = Mapping[str, tuple[sp.Expr, Indices]]  # each result, and the indices of its axes

# What each index runs over, with the outermost loops first. Points come in lanes.
RANGES = {
    "alpha": "clusters",
    "tau": "modes",
    "nu": "groups",
    "beta": "clusters",
    **dict.fromkeys("kljno", "units"),
    "row": "rows",  # of all vectors: the units', the rule's own and a teacher's
    **dict.fromkeys("cde", "outputs"),
    "i": "rank",
    "r": "inputs",  # of a read-out, or of a teacher
    "s": "points",
}


_LONG = {"units", "rows", "modes", "rank", "outputs", "points"}  # worth a matrix product
_SIZES = {sym.K.name: "units", sym.outputs.name: "outputs"}


class Row(sp.Function):
    """An index such as k + K, along an axis of rows."""

    is_integer = True


def _family(index: sp.Symbol) -> str:
    """The entry of `RANGES` for an index, which may end in a number."""
    return index.name.rstrip("0123456789")


def _axis(index: sp.Expr) -> str:
    return "rows" if isinstance(index, Row) else RANGES[_family(index)]


def _running(indices: Any) -> Indices:
    return in_order(sp.Tuple(*indices).free_symbols - {sym.K})


def in_order(indices: Any) -> Indices:
    """Indices in the order of `RANGES`, so that equal subexpressions look equal."""
    return tuple(sorted(set(indices), key=lambda i: (list(RANGES).index(_family(i)), i.name)))


def _free(expr: sp.Expr) -> Indices:
    entries = expr.atoms(sp.Indexed, sp.KroneckerDelta)
    return _running(i for e in entries for i in (e.indices if e.is_Indexed else e.args))


class _Loops(Printer):
    """Collects the lines of a kernel. Each sum gets a table of its own, and is made once.

    A result without indices is a local variable, and any other symbol an argument.
    """

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.tables: dict[str, tuple[str, ...]] = {}
        self.numbers: set[str] = set()
        self.sizes: set[str] = set()
        self.products: dict[str, tuple[str, str, str, int]] = {}  # the arguments of each `product`
        self._open: list[str] = []  # the loops that the last lines are in
        self._written: set[sp.Expr] = set()  # within those
        self._local: set[str] = set()
        self._made: dict[tuple[Any, ...], sp.Expr] = {}

    def _print_Indexed(self, entry: sp.Indexed) -> str:
        axes = self.tables[entry.base.name] = tuple(map(_axis, entry.indices))
        self.sizes.update(axes)
        place, *others = (str(i.args[0] if isinstance(i, Row) else i) for i in entry.indices)
        for index, axis in zip(others, axes[1:], strict=True):
            place = f"({place}) * {axis} + {index}"
        return f"{entry.base.name}[{re.sub(rf'(?<![a-z]){sym.K}', 'units', place)}]"

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        if size := _SIZES.get(symbol.name):
            self.sizes.add(size)
            return f"float({size})"
        self.numbers |= {symbol.name} - self._local
        return symbol.name

    def _print_KroneckerDelta(self, delta: sp.Expr) -> str:
        return "where({} == {}, 1.0, 0.0)".format(*delta.args)

    def _loop(self, index: sp.Symbol) -> str:
        self.sizes.add(_axis(index))
        return f"for {index} in range({_axis(index)})"

    def assign(self, name: str, indices: Indices, expr: sp.Expr, fold: Any = None) -> sp.Expr:
        """Fill a table with `expr`, or with its sum or maximum over an index: ("sum", j)."""
        value = self.doprint(hoisted := self._hoisted(expr))
        entry = sp.IndexedBase(name)[indices] if indices else sp.Symbol(name, real=True)
        self._local |= set() if indices else {name}
        running = dict.fromkeys(i for index in indices for i in _running([index]))
        loops, target = [*map(self._loop, running)], self._print(entry)
        if fold:
            kind, index = fold
            value = f"{kind}({value} {self._loop(index)})"
            value += ".sum()" if _axis(index) == "points" else ""
        # Short loops cost more to start than to run, so neighbours share theirs where they may.
        read = {e for e in hoisted.atoms(sp.Indexed) if e.base in {e.base for e in self._written}}
        is_apart = not read <= self._written or name in {e.base.name for e in self._written}
        if fold or is_apart or loops != self._open or "points" in map(_axis, running):
            self.lines += ["    " * (1 + depth) + f"{line}:" for depth, line in enumerate(loops)]
            self._open, self._written = [] if fold else loops, set()
        self._written |= {entry} if indices else set()
        self.lines.append("    " * (1 + len(loops)) + f"{target} = {value}")
        return entry

    def _hoisted(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with tables in place of its sums and maxima."""
        if isinstance(expr, largest):
            return self._folded("max", self._hoisted(expr.args[0]), expr.args[1])
        if isinstance(expr, sp.Sum):
            factors, left = sp.Mul.make_args(self._hoisted(expr.function)), set(expr.variables)
            while left:
                # The index whose sum leaves the smallest table goes first.
                parts = {i: sp.Mul(*(f for f in factors if i in _free(f))) for i in in_order(left)}
                left.remove(index := min(parts, key=lambda i: len(_free(parts[i]))))
                others = (f for f in factors if index not in _free(f))
                factors = (*others, self._folded("sum", parts[index], index))
            return sp.Mul(*factors)
        has_sums = expr.has(sp.Sum, largest)
        return expr.func(*map(self._hoisted, expr.args)) if has_sums else expr

    def _folded(self, kind: str, body: sp.Expr, index: sp.Symbol) -> sp.Expr:
        if (key := (kind, body, index)) not in self._made:
            free, name = tuple(i for i in _free(body) if i != index), f"_{len(self._made)}"
            if kind == "sum" and (sides := _sides(body, index)):
                self._made[key] = self._product(name, *sides, index)
            else:
                self._made[key] = self.assign(name, free, body, (kind, index))
        return self._made[key]

    def _product(self, name: str, left: sp.Expr, right: sp.Expr, index: sp.Symbol) -> sp.Expr:
        """The sum of `left` × `right` over an index, by a call of the matrix product."""
        shared = tuple(i for i in _free(left) if i in _free(right) and i != index)
        tables, axes = [], shared
        for side, factor in (("left", left), ("right", right)):
            own = tuple(i for i in _free(factor) if i not in (*shared, index))
            layout, axes = (*shared, *own, index), (*axes, *own)
            is_ready = factor.is_Indexed and factor.indices == layout
            entry = factor if is_ready else self.assign(name + side, layout, factor)
            self._print(entry)  # which makes it an argument
            tables.append(entry.base.name)
        self.products[f"product{name}"] = tables[0], tables[1], name, len(shared)
        self.lines.append(f"    run(product{name})")
        self._open, self._written = [], set()
        return sp.IndexedBase(name)[axes]


def _sides(body: sp.Expr, index: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The two factors of `body`, if its sum over the index is a product of sizeable matrices."""
    factors = sp.Mul.make_args(body)
    widest = max((set(_free(factor)) for factor in factors), key=len)
    left = sp.Mul(*(factor for factor in factors if set(_free(factor)) <= widest))
    right = sp.Mul(*(factor for factor in factors if not set(_free(factor)) <= widest))
    others = set(_free(right))
    axes = [index], widest - others, others - widest
    is_large = all(_LONG & {*map(_axis, own)} for own in axes)
    # A sum of lanes over another index is done well enough as it stands.
    is_in_lanes = "points" in map(_axis, (widest | others) - {index})
    return (left, right) if is_large and not is_in_lanes else None


def loops_source(formulas: Formulas) -> str:
    """A kernel that fills the table of each formula in turn. X[i, j] has the axes (i, j).

    Formulas whose names have the same first word fill parts of one table.
    """
    code = _Loops()
    for name, (expr, indices) in formulas.items():
        code.assign(name.split()[0], indices, expr)
    arguments = [f"{name}: {_annotation(axes)}" for name, axes in code.tables.items()]
    arguments += [f"{name}: float" for name in sorted(code.numbers)]
    arguments += [f"{name}: int" for name in sorted(code.sizes)]
    arguments += [f"{name}: Runnable" for name in code.products]
    header = (
        f'FAST, TRACED, PRODUCTS = ("fill",), {{"fill": 0}}, {code.products}',
        f"def fill({', '.join(arguments)}):",
    )
    return "\n".join([*header, *code.lines, "    return"])


def _annotation(axes: tuple[str, ...]) -> str:
    element = "lanes" if "points" in axes else "float64"
    return f"Annotated[None, Kind({element!r}, {len(axes)}, {axes})]"


def inputs_of(source: str) -> list[str]:
    """The names of the tables and numbers of a kernel."""
    return list(fields_of(loaded(source)))


def bound(source: str, arrays: MutableMapping[str, Any]) -> native.Call:
    """Bind a kernel of `loops_source` to the named `arrays`. Results that have no array there yet
    are added to it. So may be the lengths of axes, such as "units"."""
    function = loaded(source)
    sizes = {axis: arrays[axis] for axis in {*RANGES.values()} & arrays.keys()}
    tables = {name: kind for name, kind in kinds_of(function).items() if kind and kind.axes}
    for name in tables.keys() & arrays.keys():
        for axis, size in zip(tables[name].axes, arrays[name].shape, strict=False):
            if sizes.setdefault(axis, size) != size:
                raise TypeError(f"{name} has {size} {axis}, but another table has {sizes[axis]}")
    scratch: dict[str, Any] = {}
    for name in tables.keys() - arrays.keys():
        shape = [sizes[axis] for axis in tables[name].axes]
        table = lane_zeros(*shape) if tables[name].element == "lanes" else np.zeros(shape)
        (scratch if name.startswith("_") else arrays)[name] = table
    known = {**arrays, **scratch}
    for name, (*operands, shared) in function.__globals__["PRODUCTS"].items():
        left, right, out = (
            flat(known[n]) if tables[n].element == "lanes" else known[n] for n in operands
        )
        known[name] = product(left, right, out, shared)
    return native.Call(function, **known | sizes)
