"""The text of a rule, line by line. It is parsed, and never run.

line = name "=" formula | name ("+=" | "-=") formula | name "~" law | kind name "=" formula
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy as sp

from theory.activations.parser import FormulaReader
from theory.dynamics.symbols import D, K
from theory.errors import InputError
from theory.reading.functions import STAIRS
from theory.reading.tokens import greek_name
from theory.rules import words
from theory.rules.words import Activated, Choice, Coin, OfOther, OverUnits, own, shown

MAX_LENGTH = 4000  # characters
_LINE = re.compile(
    r"(?:(?P<kind>vector|number)\s+)?\\?(?P<name>[^\W\d]\w*)\s*"
    r"(?P<sign>[-−–+]=|:?=(?!=)|←|<-|[~∼])\s*(?P<formula>.*)",
    re.IGNORECASE | re.DOTALL,
)
_LAW = re.compile(r"(bernoulli|normal|n|𝒩)\s*(\(.*\))", re.IGNORECASE | re.DOTALL)
_FUNCTIONS = ("g", "sum", "dot")


class Along(NamedTuple):
    """What a factor multiplies: the input "x", a vector by its name, or for a number "".
    A vector `of_others` is summed over all units."""

    vector: str
    of_others: bool = False

    @property
    def symbol(self) -> sp.Expr:
        return own(self.vector) if self.vector else sp.S.One


NUMBER, INPUT = Along(""), Along("x")
Linear = dict[Along, sp.Expr]  # a sum of factors times vectors


class Range(NamedTuple):
    """A parameter of a law, which must lie between 0 and `most`."""

    meaning: str
    formula: sp.Expr
    most: float


@dataclass
class Reading:
    """What the lines of a rule say. The names in `given` are constants.

    Attributes
    ----------
    vectors, numbers
        The start of each. That of a vector is a multiple of w.
    changes
        The step of each block that has one.
    """

    given: Collection[str]
    vectors: dict[str, sp.Expr] = field(default_factory=lambda: {"w": sp.S.One})
    numbers: dict[str, sp.Expr] = field(default_factory=dict)
    changes: dict[str, sp.Expr] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)
    draws: list[str] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    meanings: dict[str, Any] = field(default_factory=lambda: dict(words.FIXED))

    def add(self, line: str) -> None:
        """Take in the next line."""
        if not (match := _LINE.fullmatch(line)):
            raise InputError(
                f"cannot read the line {line!r} of the rule: it must be a definition such as "
                "e = phi - y, a step such as w -= h*x/sqrt(D), a draw such as r ~ Bernoulli(p), "
                "or further state such as vector m = 0"
            )
        kind, name, sign, formula = match.groups()
        name, is_step = greek_name(name), sign[0] in "-−–+"
        if kind and (is_step or sign in "~∼"):
            raise InputError(f"{kind} {name} needs its start, as in {kind} {name} = 0")
        if not kind and name in (*self.vectors, *self.numbers, "v", "b") and sign not in "~∼":
            value = self._number(formula)
            change = (value if sign == "+=" else -value) if is_step else value - own(name)
            self.changes[name] = self.changes.get(name, 0) + change
        elif is_step:
            raise InputError(
                f"{name} has a step, but is not w, v or b: first declare it, as in "
                f"vector {name} = 0 or number {name} = 0"
            )
        elif kind:
            self._declare(kind.lower(), name, self._number(formula))
        else:
            self._define(name, self._drawn(name, formula) if sign in "~∼" else self._read(formula))

    def _read(self, formula: str) -> Any:
        reader = _RuleReader(formula, self)
        value = reader.item()
        if reader.next.text:
            reader.unexpected("an operator")
        return value

    def _number(self, formula: str) -> sp.Expr:
        return _RuleReader(formula, self).expression(self._read(formula))

    def _define(self, name: str, meaning: Any) -> None:
        require_free(name)
        if name in (*self.meanings, *self.given):
            raise InputError(f"{name} gets a meaning twice: in the rule, or as a constant")
        if name in self.constants:
            raise InputError(f"the rule uses {name} before the line that defines it")
        self.meanings[name] = meaning

    def _declare(self, kind: str, name: str, start: sp.Expr) -> None:
        if name in words.RATES or (kind == "vector" and "_" in name):
            raise InputError(f"a {kind} cannot be called {name}")
        self._define(name, own(name))
        allowed = {*map(own, self.constants), K}
        if kind == "vector":
            self.vectors[name] = start = sp.expand_mul(start / words.W)
        else:
            self.numbers[name], allowed = start, allowed | {words.V, words.BIAS}
        if not start.free_symbols <= allowed or start.has(OverUnits, Activated):
            possible = "0 or a multiple of w" if kind == "vector" else "a formula in constants"
            raise InputError(f"the start of the {kind} {name} must be {possible}")

    def _drawn(self, name: str, law: str) -> sp.Expr:
        match = _LAW.fullmatch(law)
        given = self._read(match[2]) if match else ()
        arguments = given if isinstance(given, tuple) else (given,)
        is_coin = bool(match and match[1].lower() == "bernoulli")
        if len(arguments) != (1 if is_coin else 2) or not all(
            isinstance(argument, sp.Expr) for argument in arguments
        ):
            raise InputError(f"{name} ~ {law}: a draw is Bernoulli(chance) or N(mean, variance)")
        self.draws.append(name)
        if is_coin:
            (chance,) = arguments
            self.ranges.append(Range(f"the chance of {name}", chance, 1))
            # Only a constant can be checked before the run.
            if not (chance.is_number or chance in map(own, self.constants)):
                chance = sp.Min(sp.Max(chance, 0), 1)
            return Coin(chance, words.normal_of(name))
        self.ranges.append(Range(f"the variance of {name}", arguments[1], float("inf")))
        return arguments[0] + sp.sqrt(arguments[1]) * words.normal_of(name)

    def linear(self, expr: sp.Expr) -> Linear:
        """`expr` by the vectors in it. Raises `InputError` unless it is linear in those."""
        vectors = {own(name): Along(name) for name in ("x", *self.vectors)}
        if expr in vectors:
            return {vectors[expr]: sp.S.One}
        if not (held := [part for part in expr.args if part.has(*vectors)]):
            return {NUMBER: expr} if expr != 0 else {}
        if expr.is_Mul and len(held) == 1:
            rest = sp.Mul(*(part for part in expr.args if part not in held))
            return {along: rest * factor for along, factor in self.linear(held[0]).items()}
        if isinstance(expr, OverUnits):
            return _added(_over_units(*term) for term in self.linear(held[0]).items())
        if expr.is_Add:
            return _added(term for part in expr.args for term in self.linear(part).items())
        if isinstance(expr, Choice) and expr.args[0] not in held:
            first, second = map(self.linear, expr.args[1:])
            return {
                along: Choice(expr.args[0], first.get(along, 0), second.get(along, 0))
                for along in first | second
            }
        raise InputError(
            f"the rule does not close: {shown(expr)} acts on each component of a vector. A vector "
            "may only be multiplied by a number, be added, or stand in dot(a, b)"
        )

    def dot(self, left: sp.Expr, right: sp.Expr) -> sp.Expr:
        """The product of two vectors, in fields and overlaps of order one."""
        first, second = self.linear(left), self.linear(right)
        if NUMBER in first | second or any(along.of_others for along in first | second):
            raise InputError("dot takes two vectors such as x and w; put any sum outside it")
        order = [*self.vectors, "x"]

        def product(*names: str) -> sp.Expr:
            one, other = sorted(names, key=order.index)
            if other != "x":
                return D * words.overlap_of(one, other)
            if one == "x":
                return D * words.TRACE
            return sp.sqrt(D) * (words.LAMBDA - words.BIAS if one == "w" else words.field_of(one))

        terms = (first[a] * second[b] * product(a.vector, b.vector) for a in first for b in second)
        return sp.Add(*terms)


def _over_units(along: Along, factor: sp.Expr) -> tuple[Along, sp.Expr]:
    if along in (NUMBER, INPUT) or along.of_others:
        return along, OverUnits(factor)
    return Along(along.vector, of_others=True), factor if factor.is_number else OfOther(factor)


def _added(terms: Iterator[tuple[Along, sp.Expr]]) -> Linear:
    total: Linear = {}
    for along, factor in terms:
        total[along] = total.get(along, 0) + factor
    return {along: factor for along, factor in total.items() if factor != 0}


def require_free(name: str) -> None:
    """Refuse a name that a rule cannot give to anything of its own."""
    if name in (*words.FIXED, *_FUNCTIONS):
        raise InputError(f"{name} has its own meaning in every rule; choose another name")
    if not (name.isascii() and name.isidentifier()):
        raise InputError(
            f"the name {name!r} must be of Latin letters and digits, or a Greek letter"
        )


def read(text: str, given: Collection[str]) -> Reading:
    """All lines of a rule. One goes on while a bracket is open."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the rule has {len(text)} characters; the limit is {MAX_LENGTH}")
    reading, line = Reading(given), ""
    for part in re.split(r"[\r\n;]", re.sub(r"#[^\r\n]*|\ufeff", "", text)):
        line = f"{line} {part}".strip()
        if line and line.count("(") <= line.count(")"):
            reading.add(line)
            line = ""
    if line:
        reading.add(line)
    return reading


class _RuleReader(FormulaReader):
    """Reads one right side. Its names differ by their case, for B is not the bias b."""

    subject = "rule"

    def __init__(self, text: str, reading: Reading) -> None:
        self.reading = reading
        known = frozenset(name.lower() for name in (*reading.meanings, *reading.given))
        super().__init__(text, "x", known, {"sum": OverUnits, "dot": reading.dot, **STAIRS})
        self.parameters = frozenset()  # `name` has dealt with them before `FormulaReader` can

    def name(self) -> Any:
        reading, token = self.reading, self.next
        word, following = greek_name(token.text), self.tokens[1].text
        if word == "g":
            return self._activated()
        if word in reading.meanings:
            self.pop()
            return reading.meanings[word]
        if word not in reading.given:
            is_known = self.is_function(token) or word == "pi" or (word, following) == ("e", "^")
            if word in words.USUAL:
                self.pop()
                return words.USUAL[word]
            if is_known or following == "." or (following == "(" and word not in words.RATES):
                return self._known()
        require_free(word)
        self.pop()
        if word not in reading.constants:
            reading.constants.append(word)
        return own(word)

    def _known(self) -> sp.Expr:
        """A function or a number that an activation may hold too."""
        token, value = self.next, super().name()
        if value.is_Symbol and value.name == token.text.lower():  # LaTeX reads that as a product
            self.fail(f"{token.text} is no function; for a product, write *", token)
        return value

    def _activated(self) -> sp.Expr:
        token, order = self.pop(), 0
        while self.take("'"):
            order += 1
        if order > 1:
            self.fail("a rule may hold g and g', but no higher derivative", token)
        power, arguments = self.function_power(), self.operand(token)
        if len(arguments) != 1:
            self.fail("g takes one argument", token)
        return self.apply(sp.Pow, self.apply(Activated, sp.Integer(order), *arguments), power)

    def expression(self, value: Any) -> Any:
        number = super().expression(value)
        if not isinstance(number, sp.Expr):
            self.fail("a keyword cannot stand here", self.last)
        return words.without_cases(number)

    def build(self, function: Any, *arguments: Any) -> Any:
        value = super().build(function, *arguments)
        if isinstance(value, sp.Expr) and (value := words.without_cases(value)).has(sp.nan):
            raise InputError("the cases need a last one, for all that is left")
        return value
