"""Where the signals of a rule jump or bend, so that a quadrature can end its panels there."""

import functools
from typing import NamedTuple

import sympy as sp

from theory.activations.activation import Activation
from theory.activations.parser import x
from theory.activations.pieces import deciders
from theory.dynamics import smoothness
from theory.reading.functions import SMOOTH
from theory.rules.steps import Steps
from theory.rules.words import BIAS, LAMBDA, Activated, Coin, H, OfOther, OverUnits, V, own

TINY = sp.Rational(1, 10**30)  # keeps a logarithm finite


class Switches(NamedTuple):
    """Formulas in the words of a rule. The signals are smooth between the zeros of the `kinks`,
    of which the inner come first, and curve most near those of the `bends`."""

    kinks: list[sp.Expr]
    bends: list[sp.Expr]


def activation_symbols(g: Activation) -> dict[sp.Symbol, sp.Symbol]:
    """Names for the parameters of g that are no word of any rule."""
    return {symbol: sp.Symbol(f"activation{i}", real=True) for i, symbol in enumerate(g.symbols)}


@functools.cache
def activates_elsewhere(rule: Steps) -> bool:
    """Whether the rule applies g or g′ to anything but a unit's own field."""
    factors = (factor for terms in rule.literal.values() for factor in terms.values())
    return any(call.args[1] != LAMBDA for factor in factors for call in factor.atoms(Activated))


@functools.lru_cache(maxsize=256)
def switches(rule: Steps, g: Activation) -> Switches:
    """Those that the rule adds to the kinks of the loss, of a teacher and of g(λ)."""
    found = _switches(rule, [signal.formula for signal in rule.signals], g)
    return Switches(*([test for test in tests if test.has(*rule.random)] for tests in found))


@functools.cache
def thresholds(rule: Steps) -> list[sp.Expr]:
    """Formulas in the state, at whose zeros the rates may jump or have a narrow pulse."""
    terms = (term for factors in rule.limits.values() for term in factors.values())
    found = _switches(rule, [term.whole for term in terms], None)
    # Where a switch depends on the sample too, it passes the sample's mean about there.
    tests = (test.replace(Activated, lambda *_: 0) for test in (*found.kinks, *found.bends))
    typical = (test.xreplace(dict.fromkeys(rule.random, 0)) for test in tests)
    # Clocks alone are schedules, whose pulses are known in advance.
    state = {V, BIAS, *rule.overlaps, *map(own, rule.numbers)}
    return [
        test
        for test in dict.fromkeys(map(sp.sympify, typical))
        if not test.has(sp.nan, sp.zoo, sp.log, Coin)
        and (test.has(*state) or (test.has(*rule.clocks) and test.has(*rule.per_unit)))
    ]


@functools.cache
def compares_units(rule: Steps) -> bool:
    """Whether a signal jumps where one unit's field passes a sum over all units."""
    jumps = sp.Tuple(*(signal.formula for signal in rule.signals)).atoms(sp.Heaviside, sp.sign)
    return any(
        jump.has(OverUnits) and jump.replace(OverUnits, lambda _: sp.Dummy()).has(LAMBDA, H)
        for jump in jumps
    )


def _switches(rule: Steps, formulas: list[sp.Expr], g: Activation | None) -> Switches:
    kinks, bends = list[sp.Expr](), list[sp.Expr]()
    for node in sp.postorder_traversal(sp.Tuple(*formulas)):
        if isinstance(node, sp.Heaviside | sp.sign | sp.Abs | sp.Max | sp.Min):
            kinks += deciders(node)
        elif isinstance(node, Coin) and node.args[1] in rule.sampled_normals:
            kinks.append(node.margin)
        elif isinstance(node, Activated) and node.args[1] != LAMBDA:
            bends.append(node.args[1])
            if g is not None:
                at, pieces = activation_symbols(g) | {x: node.args[1]}, g.pieces()
                kinks += [(x - kink).xreplace(at) for kink in pieces.kinks]
                bends[-1:] = [
                    u.xreplace(at) for u in smoothness.bends(sp.Tuple(*pieces.branches), x)
                ]
        elif isinstance(node, sp.sin | sp.cos):
            kinks.append(sp.sin(node.args[0]))
        elif isinstance(node, sp.log) or (node.is_Pow and smoothness.is_curved(node)):
            is_exponential = node.args[0].is_number
            bends.append(node.exp if is_exponential else 3 * sp.log(abs(node.args[0]) + TINY))
        elif isinstance(node, SMOOTH):
            bends.append(node.args[0])
    # A bend that turns, as in exp(−u²) or 1/√(ε + u²), can hide a narrow peak where u vanishes.
    powers = sp.ordered(sp.Tuple(*bends).atoms(sp.Pow))
    kinks += [power.base for power in powers if power.exp.is_even and power.exp > 0]
    # Each is a test for one unit.
    distinct = (dict.fromkeys(t.replace(OfOther, lambda u: u) for t in ts) for ts in (kinks, bends))
    return Switches(*map(list, distinct))
