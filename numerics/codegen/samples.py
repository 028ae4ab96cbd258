"""The formulas that are evaluated on samples: at the points of a quadrature, or in a simulation.

There g0 and g1 are tables of g and g′ of the units' own fields.
"""

import functools
from typing import Any

import sympy as sp

from numerics.codegen.equations import Names, kernel_source, loss_symbols, parameters
from numerics.codegen.loops import Formulas, Row, bound
from numerics.codegen.native import Call
from numerics.codegen.source import over_columns, source
from theory import Activation, x
from theory.activations.overflow import without_overflow
from theory.dynamics import symbols as sym
from theory.dynamics.averages import averages, without_draws
from theory.dynamics.loss import PHI, Loss, Y
from theory.dynamics.model import Model, replaced
from theory.dynamics.symbols import alpha, k, o
from theory.rules import words
from theory.rules.reading import INPUT, NUMBER
from theory.rules.switches import activates_elsewhere, activation_symbols, switches

POINT, _axis = sp.symbols("s i", integer=True)
_weight, _z, _features = map(sp.IndexedBase, ("weight", "z", "features"))
_inverse_root = sp.Symbol("inverse_root", positive=True)  # 1/√D
FIT = "fit_phi", "fit_rest", "fit_square", "fit_cross"


def needed(model: Model, g: Activation) -> tuple[Activation, ...]:
    """g, if the formulas of this model hold it written out. Otherwise one kernel serves any g."""
    return (g,) if activates_elsewhere(model.rule) else ()


def _loss_formulas(model: Model, names: Names) -> Formulas:
    """The "loss" and its "slope", for the outputs phi and the labels y of each sample α."""
    formulas = {
        "loss": (model.sample_loss, ()),
        "slope": (model.on_output(model.loss.slope), model.target.per_output()),
    }
    return _on_samples(model, {name: formulas[name] for name in names}, (alpha,), ())


def _with_gradients(model: Model, formulas: Formulas) -> dict[str, Any]:
    """The formulas, after those of φ, the slope and h as far as they need them."""
    # By the chain rule, a sample's gradients are those of a linear loss with the same slope.
    linear = model.target.summed(model.slope(sym.e) * model.phi(sym.e), sym.e)
    output, found = model.target.per_output(), dict(formulas)
    line = sp.IndexedBase("gain")[alpha] * model.phi() + sp.IndexedBase("offset")[alpha, *output]
    slope = model.on_output(model.loss.slope) - (line if FIT[0] in formulas else 0)
    for table, formula, indices in (
        (sym.h, model.gradient(linear, sym.field[k]), (k,)),
        (sym.slope, slope, output),
        (sym.phi, model.output(), output),
    ):
        if any(expr.has(table.label) for expr, _ in found.values()):
            found = {table.name: (formula, indices)} | found
    return found


def _at_points(model: Model, formulas: Formulas, *g: Activation) -> dict[str, Any]:
    """Formulas for each point s, after all that they need."""
    formulas = _with_gradients(model, formulas)
    if model.target.has_teacher:
        term = sp.IndexedBase("coefficients")[alpha, sym.r] * _features[sym.r]
        formulas = {"y": (sp.Sum(term, (sym.r, 1, sp.Symbol("n"))), ())} | formulas
    return _on_samples(model, formulas, (alpha,), (POINT,), *g)


def point_formulas(model: Model, names: Names, *g: Activation) -> Formulas:
    """Averages as sums over points s, which have a `weight`.

    In place of B there is hz = E s z, for a drive s and the normals z that give the fields. If the
    names hold `FIT`, the loss's slope loses a line in φ, and those sums serve to fit that line.
    """
    rule, tables, integrands = model.rule, dict[str, Any](), dict[str, Any](averages(model))
    phi, rest, output = model.phi(), model.slope(), model.target.per_output()
    integrands |= {
        n: (part, output) for n, part in zip(FIT, (phi, rest, phi**2, phi * rest), strict=True)
    }
    for drive in rule.drives:
        integrands[f"hz{drive.number}"] = model.entry(drive) * _z[_axis], (k, _axis)
    chosen = {name: integrands[name] for name in names}
    for signal in rule.signals:
        formula = model.indexed(signal.formula, signal.per_output)
        if signal.is_drive and without_draws(model, formula) == formula:
            is_used = any(integrand.has(signal.table) for integrand, _ in chosen.values())
            tables |= (
                {signal.table.name: (formula, (k,))} if is_used and formula != sym.h[k] else {}
            )
            continue

        def meaning(unit: sp.Symbol, *_: sp.Symbol, formula: sp.Expr = formula) -> sp.Expr:
            return formula.xreplace({k: unit})

        chosen = {n: (replaced(e, signal.table, meaning), axes) for n, (e, axes) in chosen.items()}
    means = {name: (without_draws(model, expr), axes) for name, (expr, axes) in chosen.items()}
    chosen = {name: mean for name, mean in means.items() if mean[0] != 0}  # sums start at zero
    formulas = _at_points(model, tables | chosen, *g)
    for name, (_, axes) in chosen.items():
        total = sp.Sum(_weight[POINT] * formulas[name][0], (POINT, 1, sp.Symbol("n")))
        formulas[name] = total, (alpha, *axes)
    return formulas


def switch_formulas(model: Model, _: Names, g: Activation) -> Formulas:
    """The rule's `switches`, as tables "kink0", …, "bend0", … over the units and the outputs."""
    found, axes = switches(model.rule, g), (k, *model.target.per_output())
    formulas = {
        f"{kind}{i}": (model.indexed(test, per_output=True), axes)
        for kind, tests in (("kink", found.kinks), ("bend", found.bends))
        for i, test in enumerate(tests)
    }
    return _at_points(model, formulas, g)


def step_formulas(model: Model, names: Names, *g: Activation) -> Formulas:
    """What one sample does to weights in units of √D, literally.

    A row gains `push` times the input, and is multiplied by `keep`. If the names hold "mix", it
    gains the product of that matrix and all rows instead. A number gains its `change_…`, but
    the biases only if the names hold "b".
    """
    formulas: dict[str, Any] = {}
    for block, terms in model.rule.literal.items():
        if block == "b" and block not in names:
            continue
        for along, literal in terms.items():
            factor = model.indexed(literal.xreplace({sym.D: _inverse_root**-2}), block == "v")
            if along == NUMBER:
                entry = model.entry_of(block)
                change = factor * model.share_of_step(block)
                formulas[f"change_{entry.base}"] = change, entry.indices
            elif along == INPUT:
                formulas[f"push {block}"] = factor * _inverse_root, (Row(model.row(block)),)
            elif "mix" not in names:
                formulas[f"keep {block}"] = 1 + factor, (Row(model.row(block)),)
            else:
                name, rows = f"mix {block} {along.vector}", (block, k, along.vector, o)
                factor *= 1 if along.of_others else sp.KroneckerDelta(k, o)
                indices = Row(model.row(*rows[:2])), Row(model.row(*rows[2:]))
                formulas[name] = formulas.get(name, [0])[0] + factor, indices
    head = {"head": (model.head, (k,))} if model.target.has_heads else {}
    return _on_samples(model, head | _with_gradients(model, formulas), (), (), *g)


def _on_samples(
    model: Model, formulas: Formulas, before: tuple, after: tuple, *g: Activation
) -> dict[str, Any]:
    """The formulas with the indices `before` and `after` on all that differs between samples."""
    rule = model.rule
    of_cluster = {"y", "head", "member"}  # these tables are the same at all of its points
    varying = of_cluster | {"g0", "g1", "z", "features", "trace"}
    varying |= {word.name for word in rule.random}
    varying |= {drive.table.name for drive in rule.drives}

    def entry(name: str, indices: Any, varies: bool = True) -> sp.Expr:
        axes = *before, *(i for i in indices if i != alpha), *(after if varies else ())
        name = "fields" if name == "lambda" else name  # a word of Python
        return sp.IndexedBase(name)[axes] if axes else sp.Symbol(name, real=True)

    def converted(expr: sp.Expr) -> sp.Expr:
        expr = expr.replace(words.Coin, lambda *parts: sp.Heaviside(words.Coin(*parts).margin))
        expr = without_overflow(expr).replace(sym.g, activated)
        entries = {table.label: entry(table.name, ()) for table in (sym.phi, sym.y, sym.slope)}
        for e in expr.atoms(sp.Indexed):
            is_steady = e.base.name in of_cluster
            entries[e] = (
                entry(e.base.name, e.indices, not is_steady) if e.base.name in varying else e
            )
        return expr.xreplace(entries)

    def activated(order: sp.Integer, u: sp.Expr) -> sp.Expr:
        if u.is_Indexed and u.base == sym.field:
            return sp.IndexedBase(f"g{order}")[u.indices]
        formula = words.without_cases(g[0].pieces(int(order)).for_numbers())
        return formula.xreplace(activation_symbols(g[0])).xreplace({x: u})

    return {n: (converted(expr), (*before, *axes, *after)) for n, (expr, axes) in formulas.items()}


def loss_call(model: Model, name: str, arrays: dict[str, Any]) -> Call:
    """The call that fills `arrays[name]`, the "loss" or its "slope", from "phi" and "y"."""
    arrays |= parameters(model.loss)
    return bound(kernel_source(_loss_formulas, model, (name,)), arrays)


@functools.cache
def loss_switches_source(loss: Loss) -> str:
    """A kernel from rows of outputs and labels to rows of the loss's kinks, and then its bends."""
    renamed = loss_symbols(loss)
    tests = [without_overflow(test).xreplace(renamed) for test in (*loss.kinks, *loss.bends)]
    code = source("switches", [PHI, Y, *renamed.values()], tests)
    return over_columns(code, 2, len(tests), "LaneMatrix")
