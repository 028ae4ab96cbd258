"""What is asserted, and what a check finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from derivations.algebra.canonical import Conventions
from derivations.algebra.definitions import Definitions
from theory.errors import InputError, MixdynError
from theory.gaussian.unevaluated import Expectation, scalar


class Method(StrEnum):
    """How a statement was settled, from the strongest way to the weakest."""

    PROOF = "symbolic proof"
    CASES = "symbolic check of small cases"
    DIGITS = "mpmath at 30 digits"
    CUBATURE = "cubature in double precision"
    ORDER = "measured order of convergence"
    SAMPLING = "simulation with a confidence bound"
    NONE = "none"

    @classmethod
    def weakest(cls, *methods: Method) -> Method:
        return max(methods, key=list(cls).index, default=cls.NONE)


class Outcome(StrEnum):
    PROVED = "proved"
    AGREES = "agrees"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Evidence:
    """What a check found. A counter-example maps names to values, the two sides among them."""

    outcome: Outcome
    method: Method
    detail: str
    counterexample: Mapping[str, str] | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in (Outcome.PROVED, Outcome.AGREES)


class Inconclusive(MixdynError):
    """A way of checking does not apply. The message says why."""


@dataclass(frozen=True, eq=False)
class Statement:
    """lhs = rhs + O(error), for all values of its symbols and all of its undefined functions.

    Attributes
    ----------
    where
        What its names mean.
    at
        The sizes at which its sums are written out, and whatever else only such a case has.
    points
        How many points are tried in the search for a counter-example.
    provable
        False where a proof would take too long.
    by_rules
        False if a side came from `theory.expect`. Expectations are then integrated, not proved.
    sampler
        Draws independent samples whose mean is `lhs`, from a NumPy generator.
    """

    name: str
    lhs: sp.Expr
    rhs: sp.Expr
    error: sp.Expr | None = None
    _: KW_ONLY
    where: Definitions = field(default_factory=dict)
    at: Definitions = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)
    points: int = 2
    provable: bool = True
    by_rules: bool = True
    sampler: Callable[[Any], Any] | None = None


class Claim(Statement):
    """An identity lhs = rhs, or an expansion lhs = rhs + O(`error`), for `verify` to check.

    It is asserted for all real values that the assumptions of its symbols allow, and for all
    smooth choices of its undefined functions.

    Parameters
    ----------
    lhs, rhs
        SymPy expressions, which may hold `E`.
    error
        A power of one symbol: `eps**2` as ε → 0, or `1/D` as D → ∞.
    where
        Definitions of symbols, functions or entries, such as `{f(x): sympy.Max(x, 0)}`.
    """

    def __init__(
        self,
        name: str,
        lhs: Any,
        rhs: Any,
        error: Any = None,
        *,
        where: Mapping[Any, Any] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the first argument of a Claim is its name, not {name!r}")
        if not isinstance(where, Mapping | None):
            raise InputError(f"where must map names to their definitions, not {where!r}")
        super().__init__(
            name,
            _exact("lhs", lhs),
            _exact("rhs", rhs),
            None if error is None else _power(error),
            where={_key(key): _exact("where", value) for key, value in (where or {}).items()},
            points=8,
        )


def E(expr: Any, variables: Any, mean: Any = None, cov: Any = None) -> sp.Expr:
    """E[expr] for `variables` ~ N(`mean`, `cov`), left as it is written.

    The arguments are those of `theory.expect`. By default the variables are standard normal.
    """
    size = len(sp.flatten([variables]))
    mean = [0] * size if mean is None else mean
    return Expectation.of(expr, variables, mean, sp.eye(size) if cov is None else cov)


def _exact(name: str, value: Any) -> sp.Expr:
    expr = scalar(name, value)
    if expr.has(sp.Order):
        raise InputError(f"{name} holds an O(...); give it as the error, as in error=eps**2")
    if expr.has(sp.nan, sp.zoo):
        raise InputError(f"{name} is not finite: {expr}")
    return expr.xreplace({number: _fraction(number) for number in expr.atoms(sp.Float)})


def _fraction(number: sp.Float) -> sp.Rational:
    """What a float was meant to be. Taking a rounded √2 at its word would refute a true claim."""
    decimal = sp.Rational(f"{float(number):.12g}")
    for candidate in (decimal, sp.Rational(number).limit_denominator(10_000)):
        if abs(candidate - number) <= 4e-16 * abs(number):
            return candidate
    raise InputError(
        f"{number} looks like a rounded number; write it exactly, as in sympy.sqrt(2) or sympy.pi"
    )


def _power(error: Any) -> sp.Expr:
    expr = _exact("error", error)
    base, exponent = expr.as_base_exp()
    if not base.is_Symbol or not exponent.is_Rational:
        raise InputError(f"error must be a power of one symbol, such as eps**2 or 1/D, not {expr}")
    return expr


def _key(key: Any) -> sp.Expr:
    slots = key.args[1:] if isinstance(key, sp.Indexed) else getattr(key, "args", ())
    known = isinstance(key, sp.Symbol | sp.Indexed | AppliedUndef)
    if not known or not all(slot.is_Symbol for slot in slots):
        raise InputError(f"where can define a symbol, f(x) or w[i], but not {key!r}")
    return key
