"""A rate or a decay as a formula in the time t."""

import functools
import re
from typing import Any

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen.scalar import vectorised
from numerics.errors import InputError
from theory.activations.parser import parameter, parse, x
from theory.reading.functions import STAIRS

T = parameter("t")
ROUNDING = 1e-12  # of a time that a user has computed, as 0.1 * 7


class Schedule:
    """A `formula` in the time `T`, which messages call the `subject`. Unless it is `signed`, it
    must not be negative."""

    def __init__(self, subject: str, formula: sp.Expr, signed: bool = False) -> None:
        self.subject, self.formula, self.least = subject, formula, -np.inf if signed else 0.0
        self._function = vectorised([T], formula)

    def __call__(self, times: Any) -> Array:
        """Its values."""
        values = self._function(times)
        # Rounding must not carry a time past the end of a formula's domain.
        for nudge in (1 - ROUNDING, 1 + ROUNDING):
            if (is_valid := (values >= self.least) & np.isfinite(values)).all():
                return values
            values = np.where(is_valid | np.isinf(values), values, self._function(times * nudge))
        for i in np.flatnonzero(~((values > self.least - 1e-14) & np.isfinite(values)))[:1]:
            demand = "finite" if self.least else "finite and not negative"
            raise InputError(
                f"{self.subject} must be {demand}, but is {values.flat[i]:g} "
                f"at t = {np.ravel(times)[i]:g}"
            )
        return np.maximum(values, self.least)


@functools.lru_cache(maxsize=256)
def read_schedule(name: str, text: str, signed: bool = False) -> Schedule:
    """The schedule of a setting. It may use the `STAIRS`, % and //, as well as all that an
    activation may."""
    subject = f"{name} = {text!r}"
    try:
        formula, values = _parsed(text)
    except InputError as error:
        raise InputError(f"{name} must be a number or a formula in t: {error}") from None
    for stray in sp.ordered(formula.free_symbols - {T, *map(parameter, values)}):
        raise InputError(f"{subject} must be a number or a formula in t, but it holds {stray}")
    for stray in values.keys() - (set(map(str, formula.free_symbols)) - {"t"}):
        raise InputError(f"{subject} has no parameter {stray!r}")
    numbers = {parameter(key): sp.Float(value) for key, value in values.items()}
    return Schedule(subject, formula.xreplace(numbers), signed)


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[sp.Expr, dict[str, float]]:
    formula, values = parse(text, functions=STAIRS)
    # After a header such as "lambda t:", the parser calls the variable x.
    return formula if re.search(r"\bx\b", text) else formula.xreplace({x: T}), values
