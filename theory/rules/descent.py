"""What the form of a rule says of its dynamics: whether it descends a loss, and what it moves."""

import functools

import sympy as sp

from theory.dynamics.loss import PHI, Loss, Y
from theory.dynamics.symbols import kappa
from theory.rules.reading import INPUT, NUMBER, Along
from theory.rules.steps import Coefficient, Steps
from theory.rules.words import BIAS, LAMBDA, SLOPE, Activated, H, OverUnits, V


def penalty(squared_norm: sp.Expr) -> sp.Expr:
    """What SGD's decay adds to the loss, given Σ (|w|²/D + b² + v²) over what is trained."""
    return kappa * squared_norm / 2


@functools.lru_cache(maxsize=256)
def descent(rule: Steps, loss: Loss) -> tuple[sp.Expr, ...]:
    """The decay κ and the rate of each block that has a step, if the rule is SGD on that loss,
    however it is typed. Otherwise nothing."""
    first = rule.limits.get("w", {})
    if len(rule.vectors) > 1 or rule.numbers or not {INPUT} <= {*first} <= {INPUT, Along("w")}:
        return ()
    g, slope = Activated(0, LAMBDA), loss.slope if rule.holds(PHI, Y) else SLOPE
    h = V * slope * Activated(1, LAMBDA)

    def rate(block: str, along: Along, gradient: sp.Expr) -> sp.Expr:
        whole = rule.limits[block][along].whole if along in rule.limits[block] else sp.S.Zero
        return sp.cancel(-whole.xreplace({H: h, SLOPE: slope, OverUnits(V * g): PHI}) / gradient)

    eta = rate("w", INPUT, h)
    decay = rate("w", Along("w"), eta)
    gradients = {"v": slope * g + decay * V, "b": h + decay * BIAS}
    found = decay, eta, *(rate(name, NUMBER, gradients[name]) for name in "vb" if name in rule)
    return found if sp.Tuple(*found).free_symbols <= {*rule.scalars} else ()


@functools.lru_cache(maxsize=256)
def moving(rule: Steps, zeros: frozenset[sp.Symbol]) -> frozenset[str]:
    """The blocks whose steps are not zero when these constants are."""
    at = dict.fromkeys(zeros, sp.S.Zero)
    return frozenset(
        block
        for block, factors in rule.limits.items()
        if any(factor.whole.xreplace(at) != 0 for factor in factors.values())
    )


@functools.lru_cache(maxsize=256)
def not_slowed(rule: Steps, small: frozenset[sp.Symbol]) -> list[str]:
    """The blocks whose steps do not shrink in proportion as these constants do."""
    epsilon = sp.Dummy(positive=True)

    def shrinks(factor: Coefficient) -> bool:
        whole = sp.factor_terms(factor.whole.xreplace(dict.fromkeys(small, epsilon)))
        return whole.as_powers_dict().get(epsilon, 0) >= 1

    return [
        name for name, factors in rule.limits.items() if not all(map(shrinks, factors.values()))
    ]
