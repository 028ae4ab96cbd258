"""Expressions in index notation as functions on arrays: sums become `einsum`."""

import inspect
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from numerics.checks import Array
from numerics.codegen.overflow import largest
from numerics.codegen.source import loaded, source

Indices = tuple[sp.Symbol, ...]
Formulas = Mapping[str, tuple[sp.Expr, Indices]]  # each result, and the indices of its axes

# Axes stand in this order, so that equal subexpressions look equal. Each has a letter in einsum.
_AXES = {"alpha": "a", "tau": "t", "beta": "b", **{name: name for name in "kljncdes"}}


class _Contract(sp.Function):
    def _numpycode(self, printer: Any) -> str:
        subscripts, *operands = self.args
        return f"contract({subscripts.name!r}, {', '.join(map(printer._print, operands))})"


class _View(sp.Function):
    def _numpycode(self, printer: Any) -> str:
        code = printer._print(self.args[1])
        return (code if self.args[1].is_Symbol else f"({code})") + self.args[0].name


def _ordered(indices: Any) -> Indices:
    rank = {name: i for i, name in enumerate(_AXES)}
    return tuple(sorted(set(indices), key=lambda i: (rank.get(i.name, len(rank)), str(i))))


def _contract(operands: Sequence[tuple[sp.Expr, Indices]], result: Indices) -> sp.Expr:
    spare = iter(string.ascii_uppercase)
    everything = _ordered(index for _, indices in operands for index in indices)
    letter = {i: _AXES.get(str(i)) or next(spare) for i in everything}
    inputs = ",".join("".join(letter[i] for i in indices) for _, indices in operands)
    subscripts = f"{inputs}->{''.join(letter[i] for i in result)}"
    return _Contract(Str(subscripts), *(code for code, _ in operands))


def _aligned(code: sp.Expr, indices: Indices, target: Indices) -> sp.Expr:
    """`code` with its axes in the order of `target`, ready to broadcast against it."""
    wanted = tuple(index for index in target if index in indices)
    if len(wanted) < len(indices):
        code = _contract([(code, indices)], wanted)
    elif wanted != indices:
        code = _View(Str(f".transpose{tuple(map(indices.index, wanted))}"), code)
    if wanted == target[len(target) - len(wanted) :]:
        return code
    return _View(Str(f"[{', '.join(':' if i in wanted else 'None' for i in target)}]"), code)


def _lowered(expr: sp.Expr) -> tuple[sp.Expr, Indices]:
    """`expr` as operations on whole arrays, and the index of each axis of the result."""
    if isinstance(expr, sp.Indexed):
        return sp.Symbol(expr.base.name), expr.indices
    if isinstance(expr, sp.KroneckerDelta):
        return sp.Function("eye")(sp.Symbol("K")), expr.args
    if expr.is_Atom:
        return (sp.Symbol(expr.name) if expr.is_Symbol else expr), ()
    if isinstance(expr, largest):
        code, indices = _lowered(expr.args[0])
        axis = indices.index(expr.args[1])
        return _View(Str(f".max(axis={axis})"), code), indices[:axis] + indices[axis + 1 :]
    if isinstance(expr, sp.Sum):
        factors = [_lowered(factor) for factor in sp.Mul.make_args(expr.function)]
        arrays = [factor for factor in factors if factor[1]]
        present = {index for _, indices in arrays for index in indices}
        if not present >= set(expr.variables):
            raise NotImplementedError(f"{expr} sums over an index that it does not use")
        free = _ordered(present - set(expr.variables))
        return sp.Mul(
            *(code for code, indices in factors if not indices), _contract(arrays, free)
        ), free
    parts = [_lowered(argument) for argument in expr.args]
    free = _ordered(index for _, indices in parts for index in indices)
    return expr.func(*(_aligned(code, indices, free) for code, indices in parts)), free


def indexed_source(name: str, formulas: Formulas) -> str:
    """A function that takes each array and each scalar by name, and returns the results in order.

    The array of X[i, j] has the axes (i, j). A Kronecker delta needs the scalar K for its size.
    """
    values = [_aligned(*_lowered(expr), indices) for expr, indices in formulas.values()]
    return source(name, sorted(sp.Tuple(*values).free_symbols, key=str), values)


class Program:
    """Generated formulas. Call it with arrays by name: it takes those that it needs."""

    def __init__(self, code: str, results: Sequence[str]) -> None:
        self._function: Callable[..., list[Array]] = loaded(code)
        self.inputs = tuple(inspect.signature(self._function).parameters)
        self.results = tuple(results)

    def __call__(self, **arrays: Any) -> dict[str, Array]:
        values = self._function(*[arrays[name] for name in self.inputs])
        return dict(zip(self.results, values, strict=True))
