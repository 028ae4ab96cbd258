"""Python source from SymPy expressions, by `lambdify`, and functions from that source."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.special
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from numerics.codegen.contraction import contract

NUMPY_NAMES = [
    *("sqrt", "exp", "log", "sin", "cos", "tanh", "sinh", "cosh", "arctan", "arcsinh", "arcsin"),
    *("arccos", "arctan2", "sign", "maximum", "minimum", "where", "eye"),
]
SCIPY_NAMES = ["erf", "erfc", "ndtr"]


class Printer(NumPyPrinter):
    """Prints bare names, so that one source serves NumPy, numba and exported modules."""

    def __init__(self) -> None:
        super().__init__(
            {"fully_qualified_modules": False, "allow_unknown_functions": True, "order": "none"}
        )

    def _print(self, expr: Any, **settings: Any) -> str:
        constant = isinstance(expr, sp.Expr) and expr.is_number
        if constant and not (expr.is_Rational and max(abs(expr.p), expr.q) < 10**6):
            return repr(float(expr)) if expr > 0 or expr.is_Atom else f"({float(expr)!r})"
        return super()._print(expr, **settings)

    def _call(self, name: str, arguments: Sequence[Any]) -> str:
        return f"{name}({', '.join(map(self._print, arguments))})"

    def _nested(self, name: str, arguments: Sequence[Any]) -> str:
        return functools.reduce(lambda a, b: f"{name}({a}, {b})", map(self._print, arguments))

    def _print_Function(self, expr: sp.Function) -> str:
        return self._call(type(expr).__name__, expr.args)

    _print_erf = _print_erfc = _print_maximum = _print_minimum = _print_Function

    def _print_Max(self, expr: sp.Max) -> str:
        return self._nested("maximum", expr.args)

    def _print_Min(self, expr: sp.Min) -> str:
        return self._nested("minimum", expr.args)

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        code = self._print(expr.args[-1].expr)
        for value, condition in reversed(expr.args[:-1]):
            code = f"where({self._print(condition)}, {self._print(value)}, {code})"
        return code

    def _print_Relational(self, expr: sp.Rel) -> str:
        return f"({self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)})"

    def _print_And(self, expr: sp.And) -> str:
        return f"({' & '.join(map(self._print, expr.args))})"

    def _print_Or(self, expr: sp.Or) -> str:
        return f"({' | '.join(map(self._print, expr.args))})"

    def _print_NormalCDF(self, expr: sp.Function) -> str:
        if len(expr.args) > 1:
            raise NotImplementedError("CDFs of several variables are computed as faces")
        return self._call("ndtr", expr.args)

    def _print_Orthant(self, expr: sp.Function) -> str:
        return self._call("orthant", expr.args)

    def _print_Face(self, expr: sp.Function) -> str:
        return f"{self._print(expr.args[0])}[{expr.args[1]}]"


def source(name: str, arguments: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> str:
    """A function of `arguments` that returns the list of `values`, sharing their common parts."""

    def shared(exprs: list[sp.Expr]) -> Any:
        return sp.cse(exprs, sp.numbered_symbols("_t"), order="none")

    function = sp.lambdify(
        arguments, list(values), [{}], Printer(), use_imps=False, cse=shared, docstring_limit=0
    )
    return inspect.getsource(function).replace("_lambdifygenerated", name, 1)


def loaded(code: str) -> Callable[..., Any]:
    """The last function that `code` defines, running on NumPy arrays."""
    names: dict[str, Any] = {name: getattr(np, name) for name in NUMPY_NAMES}
    names |= {name: getattr(scipy.special, name) for name in SCIPY_NAMES}
    names |= {"contract": contract, "__name__": __name__}
    exec(compile(code, "<generated>", "exec"), names)
    return next(value for value in reversed(names.values()) if inspect.isfunction(value))
