"""A teacher's label as compiled calls."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen import activations, native
from numerics.codegen.kinds import LANES
from numerics.codegen.source import loaded, over_columns, source
from theory.activations.overflow import without_overflow
from theory.dynamics.target import LabelForm


def features(form: LabelForm, fields: Array, out: Array, lanes: bool = True) -> list[native.Call]:
    """The calls that put the form's features in the rows of `out`, from a field for each ridge."""
    calls, start = [], 0
    for function, run in itertools.groupby(form.functions):
        rows = slice(start, start := start + len(list(run)))
        calls.append(activations.compiled(function, fields[rows], out[None, rows], lanes))
    return calls + of_ridges(form, form.terms, out, out[start:], lanes)


def of_ridges(
    form: LabelForm, formulas: Sequence[sp.Expr], values: Array, out: Array, lanes: bool = True
) -> list[native.Call]:
    """The call, if any, that puts `formulas` of the first `values` in the rows of `out`."""
    if not formulas:
        return []
    count, shape = len(form.functions), (-1, LANES) if lanes else (-1,)
    kernel = loaded(_source(form.ridges, tuple(formulas), "LaneMatrix" if lanes else "Matrix"))
    inputs, outputs = values[:count].reshape(count, *shape), out.reshape(len(formulas), *shape)
    return [native.Call(kernel, inputs=inputs, outputs=outputs, parameters=np.empty(0))]


@functools.lru_cache(maxsize=256)
def _source(ridges: tuple[sp.Symbol, ...], formulas: tuple[sp.Expr, ...], kind: str) -> str:
    code = source("terms", ridges, [without_overflow(formula) for formula in formulas])
    return over_columns(code, len(ridges), len(formulas), kind)
