"""The averages within a cluster that the equations of motion hold, and their sums of moments."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import sympy as sp

from theory.dynamics.indices import index_names, monomials
from theory.dynamics.loss import PHI, Y
from theory.dynamics.model import Model, replaced
from theory.dynamics.symbols import alpha, df, field, g, j, k, l, phi, r, sigma_y, y
from theory.errors import NoClosedFormError
from theory.gaussian.moments import FIELD, integral_name
from theory.rules import words
from theory.rules.draws import mean_over_draws
from theory.rules.steps import Signal
from theory.rules.words import LAMBDA, SLOPE, Activated, H

MOST_FACTORS = 4  # in a moment: normal CDFs reach four dimensions


class ClusterMean(NamedTuple):
    """The mean of an `integrand` within cluster α: a table with these further `indices`."""

    integrand: sp.Expr
    indices: tuple[sp.Symbol, ...]


@functools.lru_cache(maxsize=256)
def averages(model: Model) -> dict[str, ClusterMean]:
    """The test "loss", and the averages of the rule: for a drive s, the means a = E s,
    B = E ∂s/∂λ and N = E ss; for any other signal its mean u.

    A suffix gives the fields of a slope B that are not the first layer's, as in B_teacher.
    """
    found: dict[str, ClusterMean] = {}
    for drive in model.rule.drives:
        found |= {drive.mean: ClusterMean(model.entry(drive), (k,))} | _slopes(model, drive)
    for name, (first, second) in model.rule.noises.items():
        found[name] = ClusterMean(model.entry(first, k) * model.entry(second, l), (k, l))
    for signal in model.rule.signals:
        found.setdefault(signal.mean, ClusterMean(entry := model.entry(signal), entry.indices))
    return found | {"loss": ClusterMean(model.sample_loss, ())}


def _slopes(model: Model, drive: Signal) -> dict[str, ClusterMean]:
    entry = model.entry(drive)
    by_field, by_label = sp.Derivative(entry, field[j]), sp.Derivative(entry, y.label)
    if _factors(model, drive) < math.inf or drive.formula == H:
        formula = model.written_out(entry)
        by_field, by_label = model.gradient(formula, field[j]), formula.diff(y.label)
    found = {drive.slope: ClusterMean(by_field, (k, j))}
    for word in model.rule.read_vectors:
        slope = sp.Derivative(entry, sp.IndexedBase(word.name)[j])
        found[drive.slope + word.name.removeprefix("lambda")] = ClusterMean(slope, (k, j))
    if model.target.has_teacher:
        found[f"{drive.slope}_teacher"] = ClusterMean(by_label * df[r], (k, r))
    return found


@functools.lru_cache(maxsize=1024)
def factors_in(model: Model, name: str) -> float:
    """The most factors in the moments that an average is a sum of; infinite if it is none."""
    rule, name = model.rule, name.partition("_")[0]
    if name == "loss":
        return 2 if model.has_moments else math.inf
    signals = rule.noises.get(name) or [s for s in rule.signals if name in (s.mean, s.slope)]
    factors = sum(_factors(model, signal) for signal in signals)
    return factors if factors <= MOST_FACTORS else math.inf


def _factors(model: Model, signal: Signal) -> float:
    """The most factors of g, g′, λ and a teacher's label in one product of a signal."""
    rule, formula, is_taught = model.rule, signal.formula, int(model.target.has_teacher)
    in_slope = 1 if model.has_moments else math.inf
    degrees = {LAMBDA: 1, PHI: 1, Y: is_taught, SLOPE: in_slope, H: 1 + in_slope}
    degrees |= {
        call: 1 if call.args[1] == LAMBDA else math.inf for call in formula.atoms(Activated)
    }
    degrees |= dict.fromkeys(rule.sampled_normals, math.inf)
    factors = words.degree(formula, degrees)
    # The tables hold f, f² and ∂f/∂ν, and a drive is both squared and differentiated.
    labels = words.degree(formula, dict.fromkeys([Y, SLOPE, H], is_taught))
    is_tabled = factors <= MOST_FACTORS and labels <= (1 if signal.is_drive else 2)
    # The slope by another vector's field would need a table of its own.
    return factors if is_tabled and not rule.read_vectors else math.inf


def slopes_in(signal: Signal) -> float:
    """The most factors g′ in one product of a signal."""
    return words.degree(signal.formula, {H: 1, Activated(1, LAMBDA): 1})


def without_draws(model: Model, expr: sp.Expr) -> sp.Expr:
    """The mean of `expr` over those draws that need not be sampled."""
    exact = (normal for normal in model.rule.normals if normal not in model.rule.sampled_normals)
    return mean_over_draws(expr, [sp.IndexedBase(normal.name) for normal in exact])


def in_moments(model: Model, name: str) -> sp.Expr:
    """The average of that name, in tables of moments that `integral_name` names.

    With a teacher, I31_f is E g′f, I42_ff is E g′g′f², I31_df is E g′ ∂f/∂ν, and so on.
    """
    integrand = averages(model)[name].integrand
    if factors_in(model, name) == math.inf:
        raise NoClosedFormError(f"{name} does not split into moments under the loss {model.loss}")
    expr = replaced(without_draws(model, model.written_out(integrand)), phi, model.output)
    terms = []
    for body, limits in monomials(expr, index_names) if expr != 0 else ():
        constant, random = body.as_independent(g, field.label, as_Add=False)
        term = _with_label(model, constant, random)
        outside, inside = term.as_independent(*(limit[0] for limit in limits), as_Add=False)
        terms.append(outside * sp.Sum(inside, *limits) if limits else term)
    return sp.Add(*terms)


def _with_label(model: Model, rest: sp.Expr, product: sp.Expr) -> sp.Expr:
    """E[rest × product], where only a teacher's label is random in `rest`."""
    if rest.has(df):
        return rest / df[r] * _moment(product, "df", r)
    constant, power = rest.as_coeff_exponent(y.label) if model.target.has_teacher else (rest, 0)
    noise = sigma_y[alpha] ** 2 * _moment(product) if power == 2 else 0
    return constant * (_moment(product, "f" * int(power)) + noise)


def _moment(product: sp.Expr, label: str = "", *more: sp.Symbol) -> sp.Expr:
    """E[product × label] as an entry of the table of its integral."""
    if product == 1 and not label:
        return product
    factors = []  # the order and the unit of each
    for factor, power in product.as_powers_dict().items() if product != 1 else ():
        order, entry = factor.args if isinstance(factor, g) else (FIELD, factor)
        factors += [(int(order), entry.indices[0])] * power
    factors.sort(key=lambda factor: (-factor[0], factor[1].name))
    name = integral_name(tuple(order for order, _ in factors)) + (f"_{label}" if label else "")
    return sp.IndexedBase(name)[alpha, *(unit for _, unit in factors), *more]
