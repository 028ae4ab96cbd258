"""Python source from SymPy expressions, by `lambdify`, and functions from that source."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import scipy.special
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from numerics.codegen import kinds

NUMPY_NAMES = [
    *("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "arctan", "arcsinh"),
    *("maximum", "minimum", "where", "eye", "floor"),
]
SCIPY_NAMES = ["erf", "erfc", "ndtr"]


class Part(sp.Function):
    """One entry of the tuple that a call returns."""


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

    def _print_Heaviside(self, expr: sp.Function) -> str:
        u, at_zero = self._print(expr.args[0]), float(expr.args[1])
        return f"where({u} < 0, 0.0, where({u} > 0, 1.0, {at_zero}))"

    def _print_sign(self, expr: sp.Function) -> str:
        return "where({0} < 0, -1.0, where({0} > 0, 1.0, 0.0))".format(self._print(expr.args[0]))

    def _print_Part(self, expr: sp.Function) -> str:
        return f"{self._print(expr.args[0])}[{expr.args[1]}]"


def source(name: str, arguments: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> str:
    """A function of `arguments` that returns the tuple of `values`, sharing their common parts."""

    def shared(exprs: Sequence[sp.Expr]) -> Any:
        steps, results = sp.cse(list(exprs), sp.numbered_symbols("_t"), order="none")
        return steps, tuple(results)

    function = sp.lambdify(
        arguments, tuple(values), [{}], Printer(), use_imps=False, cse=shared, docstring_limit=0
    )
    return inspect.getsource(function).replace("_lambdifygenerated", name, 1)


@functools.lru_cache(maxsize=1024)
def loaded(code: str, *modules: ModuleType) -> Callable[..., Any]:
    """The last function that `code` defines. It may use the names of the `modules`."""
    names: dict[str, Any] = {n: v for module in (kinds, *modules) for n, v in vars(module).items()}
    names |= {name: getattr(np, name) for name in NUMPY_NAMES}
    names |= {name: getattr(scipy.special, name) for name in SCIPY_NAMES}
    names["contract"] = functools.partial(np.einsum, optimize=True)
    exec(compile(code, "<generated>", "exec"), names)
    names["SOURCE"] = code
    return names[re.findall(r"^def (\w+)", code, re.MULTILINE)[-1]]


def over_columns(code: str, rows: int, results: int, kind: str) -> str:
    """A kernel that applies the function `code` to each column of its `inputs`, a "Matrix" or a
    "LaneMatrix" with so many `rows`. Further arguments come from its `parameters`."""
    function = loaded(code)
    arguments = [f"inputs[{row}, i]" for row in range(rows)]
    arguments += [f"parameters[{n}]" for n in range(function.__code__.co_argcount - rows)]
    targets = "".join(f"outputs[{row}, i], " for row in range(results))
    return (
        f"{code}\ndef apply(inputs: {kind}, outputs: {kind}, parameters: Vector):\n"
        "    for i in range(inputs.shape[1]):\n"
        f"        {targets}= {function.__name__}({', '.join(arguments)})\n"
    )
