"""The constants of a rule: numbers, formulas in t and tables; and formulas in those."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from numerics import checks
from numerics.codegen.source import loaded, source
from numerics.problem.schedule import Schedule, T, read_schedule
from theory.reading.tokens import greek_name
from theory.rules import words
from theory.rules.steps import Shapes


def shapes_of(constants: Mapping[str, Any]) -> Shapes:
    """The number of axes of each constant."""
    return tuple(sorted((greek_name(name), np.ndim(value)) for name, value in constants.items()))


def checked(name: str, value: Any, listed: bool = True) -> Any:
    """A constant as a float, as the text of a schedule, or as tuples."""
    if isinstance(value, str):
        schedule = schedule_of(name, value.strip())
        start = float(schedule(np.zeros(())))
        return value.strip() if schedule.formula.free_symbols else start
    if name in words.RATES and not (listed and isinstance(value, list | tuple | np.ndarray)):
        return checks.non_negative(name, value)
    values = checks.array(name, value, 0, 1, 2)
    if name in words.RATES and values.size:
        checks.non_negative(name, values.min())
    rows = values.tolist()
    return tuple(map(tuple, rows)) if values.ndim == 2 else tuple(rows) if values.ndim else rows


def schedule_of(name: str, text: str) -> Schedule:
    """The schedule of a constant. Only a rate cannot be negative."""
    return read_schedule(name, text, signed=name not in words.RATES)


@functools.lru_cache(maxsize=256)
def clock_of(formula: sp.Expr, values: tuple[tuple[str, Any], ...]) -> float | Schedule:
    """A formula in t and in constants with these values, as a schedule."""
    known = {n: v.formula if isinstance(v, Schedule) else sp.Float(v) for n, v in values}
    whole = formula.xreplace({s: known[s.name] for s in formula.free_symbols - {T}})
    whole = whole.replace(words.Choice, lambda test, a, b: sp.Piecewise((a, test > 0.5), (b, True)))
    schedule = Schedule(words.shown(formula), whole, signed=True)
    return schedule if whole.has(T) else float(schedule(np.zeros(())))


@functools.lru_cache(maxsize=1024)
def function_of(formulas: tuple[sp.Expr, ...], names: tuple[str, ...]) -> Callable[..., Any]:
    """The formulas as one function of the symbols with those names."""
    plain = {
        symbol: sp.Symbol(symbol.name, real=True) for symbol in sp.Tuple(*formulas).free_symbols
    }
    arguments = [sp.Symbol(name, real=True) for name in names]
    if not formulas:
        return lambda *_: ()
    return loaded(source("values", arguments, [formula.xreplace(plain) for formula in formulas]))
