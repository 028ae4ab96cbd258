"""An activation and its derivatives as numerical functions, for NumPy and for compiled kernels."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen import cache, native
from numerics.codegen.scalar import broadcasting, stable
from numerics.codegen.source import loaded, source
from theory import Activation, x
from theory.activations.pieces import Pieces
from theory.gaussian.moments import factor

_KERNEL = """\
from math import erf
from numpy import arcsinh, arctan, cos, exp, log, maximum, minimum, sin, sqrt, tanh

SIGNATURES = {{"activate": "a C callback"}}

def where(condition, a, b):
    return a if condition else b

{function}
def activate(fields, values, slopes, count, parameters):
    for i in range(count):
        values[i], slopes[i] = g(fields[i], {arguments})
"""


def parameter_symbols(g: Activation) -> dict[sp.Symbol, sp.Symbol]:
    """Names for the parameters that are valid in code, and clash with nothing in it."""
    return {
        symbol: sp.Symbol(f"{symbol}_" if symbol.name.isascii() else f"parameter{i}", real=True)
        for i, symbol in enumerate(g.symbols)
    }


def identity(g: Activation) -> str:
    """All that generated code depends on: the form of g, without the values of its parameters."""
    forms = [g.pieces(order) for order in range(3)]
    return sp.srepr([g.symbols, forms[0].kinks, forms[0].branches, [f.deltas for f in forms]])


def _cases(pieces: Pieces) -> sp.Expr:
    """The function without its deltas. On a jump it takes the mean of both sides."""
    cases = []
    for branch, _, high in pieces.intervals():
        cases.append((branch, x < high))
        if high in pieces.kinks and sp.expand((sides := pieces.sides(high))[0] - sides[1]) != 0:
            middle = sp.Add(*sides) / 2
            cases.append((branch if middle.has(sp.zoo, sp.nan, sp.oo) else middle, x <= high))
    return stable(sp.Piecewise(*cases))


def _source(name: str, g: Activation, values: list[sp.Expr]) -> str:
    renamed = parameter_symbols(g)
    return source(name, [x, *renamed.values()], [value.xreplace(renamed) for value in values])


def factor_source(name: str, g: Activation, orders: tuple[int, ...]) -> str:
    """A function of x and the parameters: the product of those derivatives, without deltas."""
    request = "factor", name, identity(g), orders
    return cache.derived(request, lambda: _source(name, g, [_cases(factor(g, orders))]))


@functools.lru_cache(maxsize=256)
def function(g: Activation, *orders: int) -> Callable[[Any], Array]:
    """The product of derivatives of g on an array, without deltas: `function(g, 1)` is g′."""
    generated, values = broadcasting(loaded(factor_source("g", g, orders))), g.values
    return lambda fields: generated(fields, *values)


def derivatives(g: Activation, orders: list[int], fields: Array) -> list[Array]:
    """Several derivatives on a large array."""
    known = {}
    if kinks(g):  # NumPy chooses between branches slowly
        fields, (activate, parameters) = np.ascontiguousarray(fields), callback(g)
        known = {0: np.empty_like(fields), 1: np.empty_like(fields)}
        addresses = (array.ctypes.data for array in (fields, known[0], known[1]))
        activate(*addresses, fields.size, parameters.ctypes.data)
    return [known[order] if order in known else function(g, order)(fields) for order in orders]


@functools.lru_cache(maxsize=256)
def spikes(g: Activation, *orders: int) -> tuple[tuple[float, float, int], ...]:
    """The place, weight and order of each delta in that product."""
    point = dict(zip(g.symbols, g.values, strict=True))
    deltas = factor(g, orders).deltas
    return tuple((float(d.place.subs(point)), float(d.weight.subs(point)), d.order) for d in deltas)


@functools.lru_cache(maxsize=256)
def kinks(g: Activation) -> tuple[float, ...]:
    """Where the branches of g meet."""
    point = dict(zip(g.symbols, g.values, strict=True))
    return tuple(float(kink.subs(point)) for kink in g.pieces().kinks)


@functools.lru_cache(maxsize=256)
def callback(g: Activation) -> tuple[Any, Array]:
    """A compiled `native.ACTIVATE` that computes g and g′, and the parameters to call it with."""

    def derive() -> str:
        code = _source("g", g, [_cases(g.pieces(0)), _cases(g.pieces(1))])
        body, results = code.rsplit("return [", 1)
        indices = range(len(g.symbols))
        return _KERNEL.format(
            function=f"{body}return ({results.rstrip()[:-1]})\n",
            arguments=", ".join(f"parameters[{i}]" for i in indices),
        )

    module = native.compiled(cache.derived(("callback", identity(g)), derive))
    return native.ACTIVATE(module.activate.address), np.array([*g.values, 0.0])
