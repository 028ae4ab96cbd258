"""What one step of a rule does to each block: literally, and in the limit D → ∞.

The blocks are vectors (w, and the rule's own) and numbers (v, b, and the rule's own). A rule has a
limit that closes if the step of a vector is s x/√D + Σ c vector/D, and that of a number c/D, where
the factors s and c depend on the input only through the fields.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.loss import PHI, Y
from theory.errors import InputError
from theory.rules import powers, words
from theory.rules.reading import INPUT, NUMBER, Along, Linear, read, require_free
from theory.rules.words import BIAS, LAMBDA, SLOPE, Activated, Coin, H, OverUnits, V, own

SGD = """
w -= eta*(h*x/sqrt(D) + kappa*w/D)
b -= eta*(h + kappa*b)/D
v -= eta_v*(slope*g(lambda) + kappa*v)/D
"""
MOST_DRAWS = 2  # in one product of a signal, if their mean is to be taken by formula

Shapes = tuple[tuple[str, int], ...]  # each constant's axes: 0; 1 for units; 2 for outputs too


class Signal(NamedTuple):
    """A part of a step that differs from sample to sample, with the name of its `mean`.

    One that multiplies the input is a *drive*, whose mean is a, a2, …. The others' are u, u2, ….
    """

    mean: str
    formula: sp.Expr
    per_output: bool = False
    of_others: bool = False

    @property
    def is_drive(self) -> bool:
        return self.mean.startswith("a")

    @property
    def number(self) -> str:
        """What tells its averages from those of other signals: "" for the first, then "2", …"""
        return self.mean[1:]

    @property
    def slope(self) -> str:
        """The name of the mean of a drive's slope by the fields."""
        return f"B{self.number}" if self.is_drive else ""

    @property
    def table(self) -> sp.IndexedBase:
        """Its symbol on one sample."""
        if self.is_drive:
            return sym.h if self.formula == H else sp.IndexedBase(f"s{self.number or 1}")
        return sp.IndexedBase(f"f{self.number}")


class Coefficient(NamedTuple):
    """A factor of a step in the limit: `plain` + `gain` × `signal`.

    The plain part does not depend on the sample, and the gain on nothing but constants.
    """

    plain: sp.Expr
    gain: sp.Expr
    signal: Signal | None

    @property
    def whole(self) -> sp.Expr:
        return self.plain + (self.gain * self.signal.formula if self.signal else 0)


class Steps:
    """A rule, read from its text. `steps_of` makes each only once, so equal ones are identical.

    Attributes
    ----------
    vectors, numbers
        The start of w and of the rule's own blocks. That of a vector is a multiple of w.
    constants
        The number of axes of each.
    clocks
        The symbols that stand for formulas in t, and those formulas.
    literal, limits
        For each block that moves, the factor of each vector in its step.
    """

    def __init__(self, text: str, shapes: Shapes) -> None:
        self.text, self.shapes = text, shapes
        for name, _ in shapes:
            require_free(name)
        reading = read(text, dict(shapes))
        self.vectors, self.numbers, self.ranges = reading.vectors, reading.numbers, reading.ranges
        self.constants = {name: dict(shapes).get(name, 0) for name in reading.constants}
        self.normals = tuple(map(words.normal_of, reading.draws))
        self.clocks: dict[sp.Symbol, sp.Expr] = {}
        self.literal = {
            block: {along: self._with_clocks(factor) for along, factor in terms.items()}
            for block, change in reading.changes.items()
            if (terms := _of_its_kind(block, reading.linear(change), block in self.vectors))
        }
        if not self.literal:
            raise InputError("the rule has no step, such as w -= eta*h*x/sqrt(D)")
        self.signals: list[Signal] = []
        # Vectors first, so that a number can share their signals.
        blocks = [block for block in (*self.vectors, "v", "b", *self.numbers) if block in self]
        self.limits = {block: self._limit(block) for block in blocks}
        wholes = (term.whole for terms in self.limits.values() for term in terms.values())
        for jump in sp.ordered(sp.Tuple(*wholes).atoms(sp.Heaviside, sp.sign)):
            if jump.has(words.TRACE) and not jump.has(*self.random):
                raise InputError(
                    f"{words.shown(jump)} jumps with the length of x alone. The theory knows only "
                    "its mean, and near that its fluctuations would decide"
                )
        for block in blocks:
            if INPUT in self.literal[block] and not self.drives:
                raise powers.too_small(block, self.literal[block][INPUT], *_wanted(INPUT))

    def __repr__(self) -> str:
        return f"Steps({self.text!r}, {self.shapes})"

    def __reduce__(self) -> tuple:
        return steps_of, (self.text, self.shapes)

    def __contains__(self, block: str) -> bool:
        """Whether a block has a step."""
        return block in self.literal

    @functools.cached_property
    def tables(self) -> dict[str, str]:
        """v, b and the rule's own numbers, each with its name in the equations."""
        return {name: own(name).name for name in ("v", "b", *self.numbers)}

    @property
    def scalars(self) -> list[sp.Symbol]:
        """The constants that all units share, and the clocks."""
        return [*(own(name) for name, axes in self.constants.items() if not axes), *self.clocks]

    def _with_clocks(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with a clock for each of its largest parts that vary with t alone."""
        steady = {*self.scalars, words.TIME}

        def is_clock(part: sp.Expr) -> bool:
            return part.free_symbols <= steady and not part.has(Activated, OverUnits, Coin)

        if not expr.has(words.TIME, sp.floor):
            return expr
        if is_clock(expr):
            clocks = {formula: clock for clock, formula in self.clocks.items()}
            clock = clocks.get(expr, sp.Symbol(f"clock{len(clocks) + 1}", real=True))
            self.clocks[clock] = expr
            return clock
        if isinstance(expr, sp.floor):
            raise InputError(f"only a formula in t may be rounded, not {words.shown(expr.args[0])}")
        parts = list(expr.args)
        if expr.is_Add or expr.is_Mul:
            together = expr.func(*filter(is_clock, parts))
            parts = [together, *itertools.filterfalse(is_clock, parts)]
        return expr.func(*map(self._with_clocks, parts))

    def _limit(self, block: str) -> dict[Along, Coefficient]:
        terms = self.literal[block]
        limits = {along: powers.limit(block, terms[along], *_wanted(along)) for along in terms}
        if not any(limit != 0 for limit in limits.values()):
            along = next(iter(terms))
            raise powers.too_small(block, terms[along], *_wanted(along))
        return {a: self._factor(block, a, limit) for a, limit in limits.items() if limit != 0}

    def _factor(self, block: str, along: Along, limit: sp.Expr) -> Coefficient:
        gain, rest = self._without_gain(limit)
        plain = sp.S.Zero
        if along != INPUT:
            plain, rest = rest.as_independent(*self.random, as_Add=True)
            if rest == 0 and not plain.has(Activated):
                return Coefficient(gain * plain, gain, None)
            # g is evaluated where the averages are, whatever its argument.
            plain, rest = (
                (sp.S.Zero, plain + rest) if plain.has(Activated) else (gain * plain, rest)
            )
            more, rest = self._without_gain(rest)
            gain *= more
        kind, is_drive = (rest, block == "v", along.of_others), along == INPUT
        known = (s for s in self.signals if s[1:] == kind and (s.is_drive or not is_drive))
        if not (signal := next(known, None)):
            alike = sum(s.is_drive == is_drive for s in self.signals)
            mean = ("a" if is_drive else "u") + (str(alike + 1) if alike else "")
            self.signals.append(signal := Signal(mean, *kind))
        return Coefficient(plain, gain, signal)

    def _without_gain(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        factors = sp.Mul.make_args(sp.factor_terms(expr))
        is_gain = [f.free_symbols <= {*self.scalars} and not f.has(Activated) for f in factors]
        gain = sp.Mul(*itertools.compress(factors, is_gain))
        return gain, sp.Mul(*(f for f, kept in zip(factors, is_gain, strict=True) if not kept))

    @property
    def random(self) -> list[sp.Symbol]:
        """The words that differ from sample to sample, even in the limit."""
        return [LAMBDA, H, SLOPE, PHI, Y, *map(words.field_of, self.vectors), *self.normals]

    @property
    def drives(self) -> list[Signal]:
        """The signals that multiply the input."""
        return [signal for signal in self.signals if signal.is_drive]

    @functools.cached_property
    def noises(self) -> dict[str, tuple[Signal, Signal]]:
        """The name of the mean of each product of two drives."""
        pairs = itertools.combinations_with_replacement(self.drives, 2)
        return {"N" + (f"{s.number or 1}{r.number}" if r.number else ""): (s, r) for s, r in pairs}

    @functools.cached_property
    def drift(self) -> tuple[str, ...]:
        """The names of the averages of first order in the step: a and B of each drive, and u."""
        return tuple(name for s in self.signals for name in (s.mean, s.slope) if name)

    @functools.cached_property
    def mixes_rows(self) -> bool:
        """Whether the step of a vector holds another vector, or another unit's."""
        steps = self.literal.items()
        return any(a not in (INPUT, NUMBER, Along(block)) for block, terms in steps for a in terms)

    def holds(self, *parts: sp.Expr) -> bool:
        """Whether a step has any of these words."""
        return any(
            factor.has(*parts) for terms in self.literal.values() for factor in terms.values()
        )

    def signals_hold(self, *parts: sp.Expr) -> bool:
        """Whether a signal has any of these words."""
        return any(signal.formula.has(*parts) for signal in self.signals)

    @functools.cached_property
    def overlaps(self) -> dict[sp.Symbol, tuple[int, int]]:
        """The overlaps that the steps hold, each with the places of its two vectors."""
        pairs = itertools.combinations_with_replacement(enumerate(self.vectors), 2)
        every = {words.overlap_of(one, other): (i, j) for (i, one), (j, other) in pairs}
        return {overlap: pair for overlap, pair in every.items() if self.holds(overlap)}

    @functools.cached_property
    def read_vectors(self) -> dict[sp.Symbol, int]:
        """The fields of own vectors that the signals hold, each with the place of its vector."""
        fields = {words.field_of(name): place for place, name in enumerate(self.vectors)}
        return {field: place for field, place in fields.items() if self.signals_hold(field)}

    @functools.cached_property
    def sampled_normals(self) -> list[sp.Symbol]:
        """Those of the `normals` that must be integrated over. The others enter the signals as
        polynomials, with laws that the sample does not affect, so formulas give their means."""

        def is_polynomial(normal: sp.Symbol, formula: sp.Expr) -> bool:
            coins = {coin for coin in formula.atoms(Coin) if coin.args[1] == normal}
            if any(coin.args[0].has(*self.random) for coin in coins):
                return False
            return words.degree(formula, dict.fromkeys([normal, *coins], 1)) <= MOST_DRAWS

        formulas = [signal.formula for signal in self.signals]
        return [n for n in self.normals if not all(is_polynomial(n, f) for f in formulas)]

    @functools.cached_property
    def per_unit(self) -> set[sp.Symbol]:
        """The words that have a value for each unit. All units share one of the rule's numbers,
        unless its start or its step holds such a word outside of a sum."""
        found = {LAMBDA, H, V, BIAS, *self.normals, *self.overlaps}
        found |= {*map(words.field_of, self.vectors)}
        found |= {own(name) for name, axes in self.constants.items() if axes}
        for _, name in itertools.product(self.numbers, repeat=2):
            formulas = sp.Tuple(self.numbers[name], *self.literal.get(name, {}).values())
            if formulas.replace(OverUnits, lambda _: sp.Dummy()).has(*found):
                found.add(own(name))
        return found

    def gains(self, *blocks: str) -> Iterator[sp.Expr]:
        """The constants in front of what drives these blocks: for SGD, their learning rates."""
        for block in blocks:
            for along, factor in self.limits.get(block, {}).items():
                if along in (INPUT, NUMBER):
                    yield factor.gain

    @property
    def unit_of_time(self) -> sp.Expr:
        """The η by which the time ηt of fixed points is measured. Without one, w's gain."""
        if self.constants.get("eta") == 0:
            return sym.eta
        return abs(next(self.gains("w"), sp.S.One))


@functools.cache
def steps_of(text: str, shapes: Shapes) -> Steps:
    """The rule that `text` states. Raises `InputError` if it has no limit, or does not close."""
    return Steps(text, shapes)


def _wanted(along: Along) -> tuple[sp.Expr, sp.Expr]:
    """What a factor multiplies, and the power of D that it must have."""
    return along.symbol, -sp.S.Half if along == INPUT else -sp.S.One


def _of_its_kind(block: str, terms: Linear, is_vector: bool) -> Linear:
    for along, factor in terms.items():
        if (along == NUMBER) == is_vector:
            kind, other = ("vector", "number") if is_vector else ("number", "vector")
            term = words.shown(factor * along.symbol)
            raise InputError(f"{block} is a {kind}, but the term {term} of its step is a {other}")
    return terms


SGD_STEPS = steps_of(SGD, tuple((name, 0) for name in sorted(words.RATES)))
