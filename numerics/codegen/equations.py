"""Asks `theory` for its equations of motion, and turns them into code. None is written here."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import sympy as sp

from numerics.codegen import activations, cache
from numerics.codegen.loops import Formulas, Row, loops_source
from theory import Activation
from theory.dynamics import symbols as sym
from theory.dynamics.averages import averages, in_moments
from theory.dynamics.loss import Loss
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import K, S, alpha, j, k, l, tau, w
from theory.rules.descent import penalty
from theory.rules.switches import activation_symbols, thresholds

Names = tuple[str, ...]

_group, _row = sp.symbols("nu row", integer=True)
dw, dS = sp.IndexedBase("dw"), sp.IndexedBase("dS")


def _on_groups(expr: sp.Expr) -> sp.Expr:
    """S lives on groups of modes, whose eigenvalues are `noise_rho`."""
    return expr.xreplace({sym.rho: sp.IndexedBase("noise_rho"), tau: _group})


def law_formulas(motion: Motion, names: Names) -> Formulas:
    """The order parameters and their rates, and the "mean" and the "cov" of the fields.

    No rule matters to these, so they take all rows for units.
    """
    pair = (k, l) if motion.shared else (alpha, k, l)
    M, Q, noise = (sp.IndexedBase(name) for name in ("M", "Q", "Q_noise"))
    formulas = {
        "M": (motion.M, (alpha, k)),
        "Q_noise": (_on_groups(motion.Q_noise), pair),
        "Q": (motion.Q + noise[pair] + sp.IndexedBase("Q_hidden")[k, l], pair),
        "mean": (M[alpha, k] + sym.b[k], (alpha, k)),
        "cov": (Q[pair], (alpha, k, l)),
        "dM": (motion.rate_of(motion.M), (alpha, k)),
        "dQ": (motion.rate_of(motion.Q) + _on_groups(motion.rate_of(motion.Q_noise)), pair),
    }
    return {name: formulas[name] for name in names}


def rate_formulas(motion: Motion, names: Names) -> Formulas:
    """The named parts of an evaluation: the "overlaps" that the rule reads, the "rates" of all
    blocks, the decay "Lambda" that holds a unit on its sphere, the rates "on_sphere", and
    the values of the rule's "thresholds"."""
    parts = {"overlaps": _overlaps, "rates": _rates, "Lambda": _shrinking, "on_sphere": _on_sphere}
    parts["thresholds"] = _thresholds
    formulas = (item for name in names for item in parts[name](motion).items())
    return {name: _in_rows(name, *formula) for name, formula in formulas}


def _overlaps(motion: Motion) -> Formulas:
    formulas = {}
    for word, (one, other) in motion.model.rule.overlaps.items():
        means, noise = motion.overlap(k + one * K, k + other * K)
        formulas[word.name] = means + _on_groups(noise), (k,)
    return formulas


def _thresholds(motion: Motion) -> Formulas:
    model, axes = motion.model, (alpha, k, *motion.model.target.per_output())
    tests = (model.indexed(test, per_output=True) for test in thresholds(model.rule))
    return {f"threshold{i}": (test, axes) for i, test in enumerate(tests)}


def _rates(motion: Motion) -> Formulas:
    """Of S, only the blocks on and above the diagonal."""
    model, formulas = motion.model, dict[str, Any]()
    for name in filter(model.rule.__contains__, model.rule.vectors):
        formulas[f"dw {name}"] = motion.of(w[tau, model.row(name)]), (tau, model.row(name))
    for one, other in itertools.combinations_with_replacement(model.rule.vectors, 2):
        rows = model.row(one, k), model.row(other, l)
        formulas[f"dS {one} {other}"] = _on_groups(motion.dS(*rows)), (_group, *rows)
    for entry in map(model.entry_of, model.rule.tables):
        formulas[f"d{entry.base}"] = motion.of(entry), entry.indices
    return formulas


def _shrinking(motion: Motion) -> Formulas:
    means, noise = motion.overlap()
    norm = means + _on_groups(noise)
    rate = motion.rate_of(means) + _on_groups(motion.rate_of(noise))
    # This term vanishes on the sphere, and draws back to it what rounding has moved.
    excess = motion.model.rule.unit_of_time * (norm - sp.IndexedBase("squared_radius")[k])
    return {"Lambda": (motion.shrinking(norm, rate + excess), (k,))}


def _on_sphere(motion: Motion) -> Formulas:
    formulas: dict[str, Any] = {"dw": (motion.on_sphere(dw[tau, k], w[tau, k]), (tau, k))}
    for name in motion.model.rule.vectors:
        indices = _group, k, motion.model.row(name, l)
        formulas[f"dS {name}"] = motion.on_sphere(dS[indices], S[indices]), indices
    return formulas


def _in_rows(name: str, expr: sp.Expr, indices: tuple[sp.Expr, ...]) -> tuple[sp.Expr, Any]:
    """A formula in which the tables of vectors are indexed by rows, as are the sums over j."""

    def rows(table: str, indices: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
        if table not in ("w", "S", "dw", "dS"):
            return indices
        return indices[0], *(index if index == _row else Row(index) for index in indices[1:])

    expr = sp.sympify(expr).xreplace({j: _row})
    entries = {e: e.base[rows(e.base.name, e.indices)] for e in expr.atoms(sp.Indexed)}
    return expr.xreplace(entries), rows(name.split()[0], indices)


def moment_formulas(model: Model, names: Names) -> Formulas:
    """Averages within each cluster, from tables of moments."""
    return {n: (in_moments(model, n), (alpha, *averages(model)[n].indices)) for n in names}


def table_formulas(model: Model, names: Names) -> Formulas:
    """`moment_formulas`, with each slope B as one table over the fields of all rows."""
    slopes = [drive.slope for drive in model.rule.drives if drive.slope in names]
    by_teacher = [f"{name}_teacher" for name in slopes if model.target.has_teacher]
    formulas = {}
    for name, (expr, indices) in moment_formulas(model, (*names, *by_teacher)).items():
        if name in (*slopes, *by_teacher):
            first = model.rows if name in by_teacher else 0
            indices = *indices[:-1], Row(first + indices[-1])
        if expr != 0:
            formulas[name.replace("_", " ")] = expr, indices
    return formulas


@functools.cache
def kernel_source(
    formulas: Callable[..., Formulas], subject: Model | Motion, names: Names, *g: Activation
) -> str:
    """The source of a kernel for `loops.bound`, which computes `formulas(subject, names, *g)`."""
    # Neither repr nor `identity` holds the values of parameters.
    request = formulas.__name__, repr(subject), names, *map(activations.identity, g)
    renamed = loss_symbols((subject if isinstance(subject, Model) else subject.model).loss)

    def derive() -> str:
        found = formulas(subject, names, *g).items()
        return loops_source({name: (expr.xreplace(renamed), axes) for name, (expr, axes) in found})

    return cache.derived(request, derive)


def loss_symbols(loss: Loss) -> dict[sp.Symbol, sp.Symbol]:
    """Names for the parameters of a loss in kernels, which clash with nothing."""
    return {symbol: sp.Symbol(f"parameter{i}") for i, symbol in enumerate(loss.symbols)}


def parameters(loss: Loss, *g: Activation) -> dict[str, float]:
    """The values of the parameters of a loss and any activation, by their names in kernels."""
    found = dict(zip(map(str, loss_symbols(loss).values()), loss.values, strict=True))
    for function in g:
        found |= zip(map(str, activation_symbols(function).values()), function.values, strict=True)
    return found


@functools.cache
def objective() -> Callable[[float, float, float], float]:
    """What SGD descends as η → 0, from the test loss, the trained weights' squared norm and κ."""
    loss, squared_norm = sp.symbols("loss squared_norm")
    return sp.lambdify([loss, squared_norm, sym.kappa], loss + penalty(squared_norm))
