"""Scalar expressions as functions on arrays."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from numerics.checks import Array
from numerics.codegen.source import loaded, source
from theory.activations.overflow import stable


def vectorised(arguments: Sequence[sp.Symbol], expr: sp.Expr) -> Callable[..., Array]:
    """`expr` as a function of `arguments`, in their order, with their broadcast shape.

    Large exponentials do not overflow where they cancel. Only the chosen case of a `Piecewise`
    matters, so NumPy's warnings are off: check the result for finiteness.
    """
    names = sp.symbols(f"a:{len(arguments)}", real=True)
    renamed = sp.sympify(expr).xreplace(dict(zip(arguments, names, strict=True)))
    return broadcasting(loaded(source("function", names, [stable(renamed)])))


def broadcasting(generated: Callable[..., Sequence[Array]]) -> Callable[..., Array]:
    """Wrap a generated function so that it returns its first value, in the shape of the arguments
    even if that value is a constant."""

    def function(*values: ArrayLike) -> Array:
        arrays = [np.asarray(value, dtype=float) for value in values]
        with np.errstate(all="ignore"):
            result = np.asarray(generated(*arrays)[0], dtype=float)
        shape = np.broadcast(*arrays).shape
        return result if result.shape == shape else np.broadcast_to(result, shape).copy()

    return function
