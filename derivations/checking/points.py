"""The points at which a statement is tried. They depend on nothing but the names of its symbols."""

import random

import numpy as np
import sympy as sp

from derivations.checking.statement import Inconclusive
from theory.gaussian.unevaluated import Expectation

Point = dict[sp.Symbol, sp.Expr]

_ATTEMPTS = 200

# Some trials are all positive or all negative, and later ones go far out and far in.
_SIGNS = {0: 1, 1: -1, 4: 1, 5: -1}
_SCALES = {4: 20, 5: 20, 6: sp.Rational(1, 20), 7: 4}


def draw(expr: sp.Basic, trial: int, given: Point) -> Point:
    """Values for the symbols that are not `given`, at which each covariance is a valid one."""
    symbols = expr.free_symbols - set(given)
    covariances = {sp.ImmutableMatrix(law.cov) for law in expr.atoms(Expectation)}
    for attempt in range(_ATTEMPTS):
        point = {symbol: _value(symbol, trial, attempt) for symbol in symbols}
        if all(_is_valid(cov.xreplace(point | given)) for cov in covariances):
            return point
    raise Inconclusive("no values were found at which each covariance is positive semi-definite")


def _value(symbol: sp.Symbol, trial: int, attempt: int) -> sp.Expr:
    source = random.Random(f"{symbol.name} {trial} {attempt}")
    sign = source.choice((1, -1))
    if attempt < _ATTEMPTS // 20:
        sign = _SIGNS.get(trial, sign)
    size = sp.Rational(source.randint(30, 150), 100)
    if not symbol.name.startswith("#"):  # a steep stand-in would only drown the statement
        size *= _SCALES.get(trial, 1)
    if not symbol.is_nonnegative:
        size /= 2 ** (attempt // 20)  # smaller covariances are more often valid
    whole = source.randint(2, 6)
    for candidate in map(sp.S, (size, *range(whole, whole + 8))):
        for value in (sign * candidate, -sign * candidate):
            if all(
                getattr(value, f"is_{fact}") == true for fact, true in symbol.assumptions0.items()
            ):
                return value
    raise Inconclusive(f"no value was found that fits the assumptions of {symbol}")


def _is_valid(cov: sp.Matrix) -> bool:
    if cov.free_symbols:  # it depends on the variable of an outer expectation
        return True
    entries = np.array(cov, dtype=complex)
    real = np.isfinite(entries).all() and not entries.imag.any()
    return bool(real and np.linalg.eigvalsh(entries.real)[0] >= -1e-14 * abs(entries).max())
