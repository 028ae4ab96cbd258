"""The search for a counter-example: compare the two sides at a few points."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import sympy as sp

from derivations.checking import integration
from derivations.checking.cases import Case, Limit, cases
from derivations.checking.functions import closed, instantiated, stand_ins
from derivations.checking.points import draw
from derivations.checking.statement import Evidence, Inconclusive, Method, Outcome, Statement
from theory.errors import InputError
from theory.gaussian.unevaluated import Expectation

_DECADES = (1, 2, 3, 4, 6, 8, 12, 20)  # the approach to a limit goes through these powers of 1/10


@dataclass(frozen=True)
class Values:
    """The two sides at one point. A gap under `noise` means nothing."""

    lhs: sp.Float
    rhs: sp.Float
    noise: sp.Float
    method: Method

    @property
    def gap(self) -> sp.Float:
        return abs(self.lhs - self.rhs)

    def shown(self) -> dict[str, str]:
        """The sides, with enough digits to tell them apart."""
        lost = sp.log(max(abs(self.lhs), abs(self.rhs)) / self.gap, 10) if self.gap else 0
        digits = max(5, int(lost) + 3)
        return {"left side": str(self.lhs.n(digits)), "right side": str(self.rhs.n(digits))}


def search(statement: Statement, thorough: bool = False) -> Evidence:
    """Try the statement at its points. If `thorough`, with functions as rich as a proof's."""
    if statement.sampler:
        sides = closed(next(cases(statement)).sides)
        return _compared(_values(sides, {sides[0]: integration.sampled(statement.sampler)}))
    agreeing, obstacles = [], []
    trials = ((case, trial) for case in cases(statement) for trial in range(statement.points))
    for case, trial in trials:
        try:
            found = _trial(statement, case, trial, None if thorough else min(trial + 1, 2))
        except (Inconclusive, InputError) as obstacle:  # the second: a divergent expectation
            obstacles.append(str(obstacle))
            continue
        if found.outcome == Outcome.REFUTED:
            return found
        agreeing.append(found)
    if len(agreeing) < max(1, len(obstacles) / 3):
        raise Inconclusive(obstacles[0])
    method = Method.weakest(*(found.method for found in agreeing))
    detail = next(found.detail for found in agreeing if found.method == method)
    tried = f"{len(agreeing)} of {len(agreeing) + len(obstacles)}" if obstacles else len(agreeing)
    skipped = f"; at the others, {obstacles[0]}" if obstacles else ""
    return Evidence(Outcome.AGREES, method, f"{detail} (trials: {tried}{skipped})")


def _trial(statement: Statement, case: Case, trial: int, terms: int | None) -> Evidence:
    functions = stand_ins(case.sides, terms)
    sides = instantiated(case.sides, functions)
    limit = case.limit
    side = (-1) ** trial if limit and not limit.small.is_positive else 1
    start = {limit.small: sp.Rational(side, 10 ** _DECADES[0])} if limit else {}
    bodies = sp.Tuple(*(function.expr for function in functions.values()))
    hidden = [s for s in bodies.free_symbols if s.name.startswith("#")]
    point = draw(sp.Tuple(sides, *hidden), trial, start)
    sides = sides.xreplace(point)
    if statement.by_rules:
        sides = closed(sides)
    found = _approach(sides, limit, side) if limit else _compared(_values(sides))
    if not found.counterexample:
        return found
    named = {s: value for s, value in point.items() if not s.name.startswith("#")}
    values = {str(s): _decimal(value) for s, value in (case.fixed | named).items()}
    members = {
        str(f(*member.variables)): _decimal(member.expr.xreplace(point))
        for f, member in functions.items()
    }
    return replace(
        found, counterexample=members | dict(sorted(values.items())) | dict(found.counterexample)
    )


def _decimal(value: sp.Expr) -> str:
    """The fractions that are drawn are short decimals, and read better as such."""
    fractions = {number for number in sp.S(value).atoms(sp.Rational) if number.q > 1}
    return str(sp.sstr(sp.S(value).xreplace({q: q.n() for q in fractions}), full_prec=False))


def _values(sides: sp.Tuple, known: dict[sp.Expr, integration.Estimate] | None = None) -> Values:
    integrals = sides.atoms(Expectation, sp.Integral)
    estimates = known or {node: integration.estimate(node) for node in integrals}
    central = {node: found.value for node, found in estimates.items()}
    lhs, rhs = _numbers(sides.xreplace(central))
    # SymPy gives up on a sum that cancels exactly at about this size.
    noise = sp.Float(1e-30) * max(abs(lhs), abs(rhs)) + sp.Float(1e-100)
    for node, found in estimates.items():
        left, right = _numbers(sides.xreplace(central | {node: found.value + found.error}))
        noise += abs(left - lhs) + abs(right - rhs)
    methods = (found.method for found in estimates.values())
    return Values(lhs, rhs, noise, Method.weakest(Method.DIGITS, *methods))


def _numbers(sides: Iterable[sp.Expr]) -> list[sp.Float]:
    numbers = [side.evalf(integration.DIGITS) for side in sides]
    if not all(number.is_Number and number.is_finite for number in numbers):
        raise Inconclusive("a side is not a finite real number")
    return [sp.Float(number, integration.DIGITS) for number in numbers]


def _compared(values: Values) -> Evidence:
    bound = f"{values.noise:.1g}"
    if values.gap > values.noise:
        detail = f"the sides differ by {values.gap:.3g}, and are known to {bound}"
        return Evidence(Outcome.REFUTED, values.method, detail, values.shown())
    return Evidence(Outcome.AGREES, values.method, f"the sides agree within {bound}")


def _approach(sides: sp.Tuple, limit: Limit, side: int) -> Evidence:
    """Measure the power with which the gap falls, on the way to the limit from one side."""
    clear: dict[int, Values] = {}
    for decades in _DECADES:
        small = sp.Rational(side, 10**decades)
        values = _values(sides.xreplace({limit.small: small}))
        if values.gap > 100 * values.noise:
            clear[decades] = values
        elif values.noise > 1e-6 * abs(small) ** limit.order:
            break
        elif decades > 1:
            return Evidence(Outcome.AGREES, Method.ORDER, "the gap is far below the stated error")
    slopes = [
        float(sp.log(clear[a].gap / clear[b].gap, 10)) / (b - a)
        for a, b in itertools.pairwise(clear)
    ]
    if not slopes:
        raise Inconclusive("the integrals are not accurate enough to measure an order")
    detail = f"the gap scales as {limit.symbol}^{round(slopes[-1] / limit.power, 2) + 0:.2f}"
    # A logarithm in the gap would lower the slope by four times this tolerance.
    if slopes[-1] > limit.order - 0.1 / max(clear):
        return Evidence(Outcome.AGREES, Method.ORDER, detail)
    if len(slopes) < 2 or slopes[-1] > limit.order - 0.2 or abs(slopes[-1] - slopes[-2]) > 0.1:
        raise Inconclusive(f"{detail}, which neither meets nor clearly misses the stated order")
    decades, values = next(iter(clear.items()))
    return Evidence(
        Outcome.REFUTED,
        Method.ORDER,
        f"{detail}, not as {limit.symbol}^{limit.order / limit.power:g}",
        {str(limit.symbol): _decimal(sp.Rational(side, 10**decades) ** limit.power)}
        | values.shown(),
    )
