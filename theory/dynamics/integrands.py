"""What an integral over all the fields must know of a model: its fields, kinks and growth."""

from __future__ import annotations

import functools

import sympy as sp

from theory.activations.activation import Activation
from theory.activations.vetting import degree
from theory.dynamics import smoothness
from theory.dynamics.loss import PHI, Y
from theory.dynamics.model import Model
from theory.dynamics.target import LabelForm
from theory.rules import words
from theory.rules.switches import activates_elsewhere, switches


def average_shapes(
    model: Model, width: int, outputs: tuple[int, ...]
) -> dict[str, tuple[int, ...]]:
    """The axes within a cluster of the mean of each signal, and of each noise."""
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(model.rule.noises, (width, width))
    for signal in model.rule.signals:
        more = outputs if signal.per_output else (width,) if signal.of_others else ()
        shapes[signal.mean] = width, *more
    return shapes


def extra_fields(model: Model, width: int) -> dict[str, slice]:
    """The places, after the units', of what else a joint integral takes for fields: those of the
    rule's own vectors, its draws, and the trace, which has no variance but differs by cluster."""
    rule, found = model.rule, dict[str, slice]()
    for place, word in enumerate([*rule.read_vectors, *rule.sampled_normals], 1):
        found[word.name] = slice(place * width, (place + 1) * width)
    end = (1 + len(found)) * width
    return found | ({"trace": slice(end, end + 1)} if rule.signals_hold(words.TRACE) else {})


def functions_of(g: Activation, form: LabelForm | None) -> tuple[Activation, ...]:
    """g, and the other functions that a teacher applies to single fields."""
    return tuple(dict.fromkeys([g, *(form.functions if form else ())]))


@functools.lru_cache(maxsize=256)
def has_kinks(g: Activation, model: Model) -> bool:
    """Whether the signals jump or have kinks."""
    form = model.target.form
    deltas = (function.pieces(2).deltas for function in functions_of(g, form))
    return bool(
        any(deltas) or model.loss.kinks or label_switches(form)[0] or switches(model.rule, g).kinks
    )


@functools.lru_cache(maxsize=256)
def label_switches(form: LabelForm | None) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The kinks and the bends that a teacher's terms add to those of its ridges."""
    terms, ridges = (sp.Tuple(*form.terms), form.ridges) if form else (sp.Tuple(), ())
    return smoothness.kinks(terms, *ridges), smoothness.bends(terms, *ridges)


@functools.lru_cache(maxsize=256)
def growth(g: Activation, model: Model | None, form: LabelForm | None) -> tuple[float, float]:
    """Bounds on the power, and on the exponential rate, with which the root of the loss grows."""
    functions = functions_of(g, form)
    power = max(1.0, *(degree(branch) for f in functions for branch in f.pieces().branches))
    outer = max([1.0, *(_power(term, form.ridges) for term in form.terms)]) if form else 1.0
    outer *= max(1.0, _power(model.loss.formula, (PHI, Y)) / 2) if model else 1.0
    if model and activates_elsewhere(model.rule):
        outer *= power
    for signal in model.rule.signals if model else ():
        # As in SGD, a signal of the second degree is the usual one.
        formula = signal.formula.replace(words.Activated, lambda _, u: u)
        outer = max(outer, _power(formula, tuple(model.rule.random)) / 2)  # type: ignore[union-attr]
    return power * outer, outer * max(function.growth for function in functions)


def _power(formula: sp.Expr, variables: tuple[sp.Symbol, ...]) -> float:
    """A bound on the power with which a formula grows. An exponential counts as a high one."""
    outside_logs = formula.replace(sp.log, lambda u: sp.Add(*u.free_symbols))
    is_fast = outside_logs.has(sp.exp, sp.cosh, sp.sinh)
    return 24 if is_fast else degree(outside_logs.xreplace({u: sp.Dummy("x") for u in variables}))
