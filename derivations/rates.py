"""`check_rates`: equations of motion that were derived by hand, against mixdyn's own."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

import numerics as nm
from derivations.checking.statement import Evidence, Method, Outcome, Statement
from derivations.equation import Check, Equation, Result, Role
from numerics import checks
from numerics.checks import Array
from numerics.problem.covariance import span
from numerics.results import datasets
from numerics.results.selection import without_inputs
from theory.errors import InputError
from theory.rules import words

VARIABLES = ("M", "Q", "R", "T", "v", "bias")
GREEK = {"eta": "η", "kappa": "κ"}
Order = tuple[int, int]  # the powers of η and of κ
TRUE_ORDERS: tuple[Order, ...] = ((0, 0), (0, 1), (1, 0), (1, 1), (2, 0))  # a rate has no others
DOUBT = " (going by the size of the gap: let the function take eta and kappa to be sure)"
ROUNDING = 1e-8  # relative to the terms of a rate


class Term(NamedTuple):
    """One order of a rate, at every state.

    `parts` are mixdyn's terms, by their own orders: several, if η or κ could not be varied. `gap`
    is the user's term less their sum. A gap smaller than `error` counts as zero.
    """

    parts: dict[Order, Array]
    gap: Array
    error: Array

    @property
    def is_wrong(self) -> Array:
        return ~(np.abs(self.gap) <= self.error)

    @classmethod
    def stacked(cls, terms: list[Term]) -> Term:
        parts = {order: np.array([t.parts[order] for t in terms]) for order in terms[0].parts}
        return cls(parts, np.array([t.gap for t in terms]), np.array([t.error for t in terms]))


def compare_rates(
    function: Callable[..., Mapping[str, Any]],
    mixture: nm.Mixture,
    width: int,
    sgd: nm.Rule,
    activation: Any,
    states: int,
    seed: int,
) -> Result:
    """See `derivations.check_rates`."""
    checks.instance("sgd", sgd, nm.Rule).require_constant("check_rates")
    names = _arguments(function, sgd)
    if not checks.instance("mixture", mixture, nm.Mixture).spectrum.isotropic:
        raise InputError("M and Q obey closed equations only if the covariance is isotropic")
    mixture.tasks.require_constant("check_rates")
    if len(sgd.steps.vectors) > 1:
        raise InputError("M and Q obey closed equations only if the rule has no vector of its own")
    if not (sgd.unit_of_time or (isinstance(sgd, nm.SGD) and "eta" in names)):
        raise InputError("at eta = 0 every rate is zero: give a positive eta")
    is_sgd = isinstance(sgd, nm.SGD)
    sgd = sgd.with_one_rate() if isinstance(sgd, nm.SGD) else sgd
    tried, each = [], []
    for index in range(checks.count("states", states)):
        rng = np.random.default_rng([seed, index])
        inputs = _with_other_overlaps(mixture, rng) if "T" in names and index % 2 else mixture
        network = _random_network(inputs, width, activation, names, sgd, index, rng)
        tried.append(_state(inputs, network))
        rule = sgd if is_sgd else _varied(sgd, network, names, rng)
        terms_of = _terms if is_sgd else _terms_of_typed
        each.append(terms_of(function, names, tried[-1], inputs, network, rule))
    found = []
    for rate, orders in each[0].items():
        terms = {order: Term.stacked([own[rate][order] for own in each]) for order in orders}
        label = f"d{rate}/dt"
        statement = Statement(label, sp.Symbol(f"your {label}"), sp.Symbol(label))
        evidence = _evidence(rate, terms, tried, names if is_sgd else None)
        found.append(Check(Role.STATED, statement, evidence))
    faults = [check.evidence.detail for check in found if not check.evidence.passed]
    name = getattr(function, "__name__", "rates")
    source = Equation(name, "", stated=[check.statement for check in found])
    verdict = Outcome.REFUTED if faults else Outcome.AGREES
    return Result(name, verdict.value, Method.RATES.value, source, found, "; ".join(faults) or None)


def _arguments(function: Any, rule: nm.Rule) -> list[str]:
    """The variables, constants and numbers that the function takes. With **kwargs, that is all but
    the biases and any rate that only follows eta."""
    if not callable(function):
        raise InputError(f"the first argument must be a function, not {function!r}")
    offered = *VARIABLES, *rule.constants, *rule.steps.numbers
    parameters = inspect.signature(function).parameters.values()
    for p in parameters:
        is_needed = p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        if is_needed and p.name not in offered:
            known = ", ".join(offered)
            raise InputError(f"the function takes {p.name}, but can be given only {known}")
    named = [p.name for p in parameters if p.name in offered]
    if any(p.kind == p.VAR_KEYWORD for p in parameters):
        constants = rule.parameters if isinstance(rule, nm.SGD) else rule.constants
        named += [name for name in VARIABLES if name != "bias"] + [*constants, *rule.steps.numbers]
    return [*dict.fromkeys(named)]


def _varied(rule: nm.Rule, network: nm.Network, names: list[str], rng: Any) -> nm.Rule:
    """With other values for the named constants and numbers, since a 1 or a 0 would hide a slip.
    Constants only shrink, so that a chance stays one."""
    taken = {name: value for name, value in rule.constants.items() if name in names}
    rule = rule.changed(**{n: np.multiply(v, rng.uniform(0.6, 1)) for n, v in taken.items()})
    starts = {}
    for name, start in zip(rule.steps.numbers, rule.starts(network)[1], strict=True):
        count = network.width if words.own(name) in rule.steps.per_unit else 1
        if name in names:
            starts[words.own(name).name] = np.where(start, start, 1) * rng.uniform(0.5, 2, count)
    return rule.holding(starts)


def _with_other_overlaps(mixture: nm.Mixture, rng: np.random.Generator) -> nm.Mixture:
    """With the units of each teacher mixed and scaled, since T = I would hide a slip in T."""

    @functools.cache
    def mixed(old: nm.Teacher) -> nm.Teacher:
        w = (np.eye(old.width) + rng.uniform(-0.5, 0.5, (old.width, old.width))) @ old.w
        return nm.Teacher(w, old.v, old.activation, old.noise, formula=old.formula, bias=old.bias)

    return mixture.with_labels([*map(mixed, mixture.teachers)]) if mixture.teachers else mixture


def _random_network(
    mixture: nm.Mixture,
    width: int,
    activation: Any,
    names: list[str],
    sgd: nm.Rule,
    index: int,
    rng: np.random.Generator,
) -> nm.Network:
    """A network whose units overlap with the centres and each other. `index` sets its scale."""
    basis, seed = span(np.vstack([mixture.means, mixture.teacher_w])), int(rng.integers(2**31))
    like = nm.Network.random(width, mixture.dim, activation, 1, seed, outputs=mixture.outputs)
    shared = rng.standard_normal(mixture.dim) * (index % 3) * rng.choice([-1, 1], (width, 1))
    inside = rng.standard_normal((width, len(basis))) @ basis * np.sqrt(mixture.dim)
    w = like.w + shared + inside
    sizes = np.exp(rng.uniform(-0.5, 0.5, (width, 1))) * (1, 0.3, 2.5, 1)[index % 4]
    w *= (1 if sgd.keeps_norms else sizes) / np.sqrt(np.mean(w**2, axis=1, keepdims=True))
    bias = rng.standard_normal(width) if "bias" in names else None
    return nm.Network(w, like.v if "v" in names else 1 + 0 * like.v, like.activation, bias)


def _powers(settings: list[tuple[float, float]], orders: Any) -> Array:
    """ηᵃκᵇ, with a row for each (η, κ) and a column for each order (a, b)."""
    return np.array([[eta**a * kappa**b for a, b in orders] for eta, kappa in settings])


def _state(mixture: nm.Mixture, network: nm.Network) -> dict[str, Array]:
    here = nm.evaluate(mixture, network, tolerance=1)
    return {name: here[name].values for name in VARIABLES if name in here}


def _terms(
    function: Callable[..., Any],
    names: list[str],
    state: dict[str, Array],
    mixture: nm.Mixture,
    network: nm.Network,
    sgd: nm.Rule,
) -> dict[str, dict[Order, Term]]:
    """Each rate at one state, by its orders. Rates are polynomials in η and κ, so the orders are
    separated exactly at values near 1, however small the η of `sgd` is."""
    settings = [(1.0, 0.0), (2.0, 0.0), (3.0, 0.0), (1.0, 1.0), (2.0, 1.0)]
    ours = [nm.rates(mixture, network, sgd.changed(eta=e, kappa=k)) for e, k in settings]
    etas = (0.25, 0.5, 0.75, 1.0) if "eta" in names else (sgd.constants["eta"],)
    kappas = (0.0, 0.5, 1.0) if "kappa" in names else (sgd.decay,)
    grid = [*itertools.product(etas, kappas)]
    orders = [*itertools.product(range(len(etas)), range(len(kappas)))]
    rules = (sgd.changed(eta=e, kappa=k).constants for e, k in grid)
    theirs = [_called(function, names, state | rule, ours[0]) for rule in rules]
    fit = np.linalg.inv(_powers(grid, orders))
    weights = fit @ _powers(grid, TRUE_ORDERS)  # of each of our orders in each that is fitted
    weights[np.abs(weights) < 1e-10 * np.abs(weights).max(axis=0)] = 0
    found = {}
    for rate in theirs[0]:
        values = np.array([result[rate].values for result in ours])
        true = np.tensordot(np.linalg.inv(_powers(settings, TRUE_ORDERS)), values, 1)
        true[np.abs(true) < 1e-13 * np.abs(values).max()] = 0
        expected = np.tensordot(_powers(grid, TRUE_ORDERS), true, 1)
        given = np.array([own[rate] for own in theirs])
        gaps = np.tensordot(fit, given - expected, 1)
        # The integrals are the same at each setting, so their error scales as the terms do.
        share = ROUNDING + 10 * ours[0].attrs[f"accuracy_{rate}"] / (np.abs(values[0]).max() or 1)
        sizes = np.abs(true).reshape(len(TRUE_ORDERS), -1).max(axis=1)
        largest = np.abs(np.nan_to_num([expected, given], posinf=0, neginf=0)).max()
        errors = share * np.abs(weights) @ sizes + 1e-10 * largest
        found[rate] = {
            order: Term(
                {o: weight * part for o, weight, part in zip(TRUE_ORDERS, row, true, strict=True)},
                gap,
                np.full(gap.shape, error),
            )
            for order, row, gap, error in zip(orders, weights, gaps, errors, strict=True)
        }
    return found


def _terms_of_typed(
    function: Callable[..., Any],
    names: list[str],
    state: dict[str, Array],
    mixture: nm.Mixture,
    network: nm.Network,
    rule: nm.Rule,
) -> dict[str, dict[Order, Term]]:
    """Each rate at one state, as one term. A typed rule need be no polynomial in its constants, so
    its parts are only the drift, of first order in the step, and the noise."""
    whole, drift = (nm.rates(mixture, network, own) for own in (rule, rule.without_noise()))
    numbers = datasets.own_numbers(rule, rule.starts(network)[1]).items()
    known = state | rule.constants | {name: values for name, (_, values) in numbers}
    found = {}
    for rate, given in _called(function, names, known, whole).items():
        true, first = whole[rate].values, drift[rate].values
        stated = whole.attrs[f"accuracy_{rate}"]
        error = 10 * stated + ROUNDING * np.abs([first, true]).max()
        noise = np.where(np.abs(true - first) > error, true - first, 0)
        parts = {(1, 0): true - noise, (2, 0): noise}
        found[rate] = {(0, 0): Term(parts, given - true, np.full(true.shape, error))}
    return found


def _called(
    function: Callable[..., Any], names: list[str], known: dict[str, Any], like: Any
) -> dict[str, Array]:
    """What the function returns, which must fit mixdyn's rates, `like`."""
    for name, parameter in inspect.signature(function).parameters.items():
        if name in names and name not in known and parameter.default is parameter.empty:
            raise InputError(f"the function takes {name}, but this model has no teacher")
    rates = function(**{name: np.copy(known[name])[()] for name in names if name in known})
    possible = [str(name) for name in without_inputs(like).data_vars if name != "T"]
    if not isinstance(rates, Mapping) or not rates or not {*rates} <= {*possible}:
        listed = ", ".join(possible)
        raise InputError(f"the function must return a dict with the rates of some of {listed}")
    for name, rate in rates.items():
        if (shape := np.shape(rate)) != like[name].shape:
            raise InputError(f"the rate of {name} has the shape {shape}, not {like[name].shape}")
    return {name: np.asarray(rate, float) for name, rate in rates.items()}


def _evidence(
    rate: str, terms: dict[Order, Term], states: list[dict[str, Array]], names: list[str] | None
) -> Evidence:
    """The verdict on one rate. `names` are those that the function takes, if the rule is SGD."""
    wrong = {order: term for order, term in terms.items() if term.is_wrong.any()}
    if not wrong:
        varied = " and ".join(letter for name, letter in GREEK.items() if name in (names or ()))
        detail = f"d{rate}/dt agrees at {len(states)} states"
        detail += f", at each order in {varied}" if varied else ""
        variances = np.array([np.einsum("...kk->...k", state["Q"]) for state in states])
        extent = f"{variances.min():.2g} ≤ Q[k,k] ≤ {variances.max():.2g}"
        return Evidence(Outcome.AGREES, Method.RATES, detail, range=extent)
    faults = (f"d{rate}/dt {_fault(order, t, _entries(rate, t))}" for order, t in wrong.items())
    if names is None:
        faults = (fault.removesuffix(DOUBT) for fault in faults)
    term = next(iter(wrong.values()))
    state, *entry = map(int, np.argwhere(term.is_wrong)[0])
    true = sum(part[state, *entry] for part in term.parts.values())
    example = {name: str(values.round(4).tolist()) for name, values in states[state].items()}
    example["entry"] = f"{rate}{entry}"
    example |= {"left side": f"{true + term.gap[state, *entry]:.8g}", "right side": f"{true:.8g}"}
    return Evidence(Outcome.REFUTED, Method.RATES, "; ".join(dict.fromkeys(faults)), example)


def _entries(rate: str, term: Term) -> str:
    """The entries in which a term is wrong, in words."""
    if rate not in ("Q", "R"):
        return "in all entries" if term.is_wrong.any(axis=0).all() else "in some entries"
    on = np.eye(term.gap.shape[-2], term.gap.shape[-1]) > 0
    sides = [word for word, part in (("on", on), ("off", ~on)) if (term.is_wrong & part).any()]
    return f"{' and '.join(sides)} the diagonal"


def _fault(order: Order, term: Term, entries: str) -> str:
    """At which order a rate is wrong, and by how much."""
    if not np.isfinite(term.gap).all():
        return f"is not finite {entries}"
    gap = term.gap[term.is_wrong]
    parts = {o: part[term.is_wrong] for o, part in term.parts.items() if part[term.is_wrong].any()}
    if not parts:
        return f"has a term of order {_monomial(order)} that does not belong, {entries}"
    for own, part in parts.items():
        slope = gap @ part / (part @ part)
        if np.abs(gap - slope * part).max() <= 1e-3 * np.abs(gap).max():
            ratio = round(1 + slope, 6) + 0.0
            size = f"yours is {ratio:.7g} times the true term"
            return f"is wrong {entries} at order {_monomial(own)}: {size}"
    # Otherwise, the smallest term that is about as large as the gap.
    sizes = {o: float(np.linalg.norm(gap) / np.linalg.norm(part)) for o, part in parts.items()}
    likely = max(sizes, key=lambda o: sizes[o] if sizes[o] < 3 else -sizes[o])
    fault = f"is wrong {entries} at order {_monomial(likely)}, by {sizes[likely]:.2%} of that term"
    return fault + DOUBT if len(parts) > 1 else fault


def _monomial(order: Order) -> str:
    powers = zip(GREEK.values(), order, strict=True)
    return "".join(letter + ("", "²", "³")[n - 1] for letter, n in powers if n) or "1"
