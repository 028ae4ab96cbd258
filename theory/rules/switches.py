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
from theory.rules.words import LAMBDA, Activated, Coin, OfOther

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
    kinks, bends, renamed = list[sp.Expr](), list[sp.Expr](), activation_symbols(g)
    for node in sp.postorder_traversal(sp.Tuple(*(signal.formula for signal in rule.signals))):
        if isinstance(node, sp.Heaviside | sp.sign | sp.Abs | sp.Max | sp.Min):
            kinks += deciders(node)
        elif isinstance(node, Coin) and node.args[1] in rule.sampled_normals:
            kinks.append(node.margin)
        elif isinstance(node, Activated) and node.args[1] != LAMBDA:
            at = renamed | {x: node.args[1]}
            kinks += [(x - kink).xreplace(at) for kink in g.pieces().kinks]
            bends += [u.xreplace(at) for u in smoothness.bends(sp.Tuple(*g.pieces().branches), x)]
        elif isinstance(node, sp.sin | sp.cos):
            kinks.append(sp.sin(node.args[0]))
        elif isinstance(node, sp.log) or (node.is_Pow and smoothness.is_curved(node)):
            inner = node.exp if node.is_Pow and node.base.is_number else node.args[0]
            # As in 1/√(ε + h²), such a function can be as narrow as it likes where h vanishes.
            kinks += [power.base for power in sp.ordered(inner.atoms(sp.Pow)) if power.exp.is_even]
            bends.append(inner if node.args[0].is_number else 3 * sp.log(abs(inner) + TINY))
        elif isinstance(node, SMOOTH):
            bends.append(node.args[0])
    return Switches(*(_varying(rule, tests) for tests in (kinks, bends)))


def _varying(rule: Steps, tests: list[sp.Expr]) -> list[sp.Expr]:
    """The distinct tests that differ from sample to sample, each for one unit."""
    own = (test.replace(OfOther, lambda term: term) for test in tests)
    return list(dict.fromkeys(test for test in own if test.has(*rule.random)))
