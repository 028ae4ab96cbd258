"""Formulas as people type them. The text is read by this grammar, and never run as Python.

text       = formula {("," | ";") name "=" sum}
condition  = comparison {("&" | "|" | "and" | "or") comparison}
comparison = sum {("<" | "<=" | ">" | ">=") sum}
sum        = product {("+" | "-") product}
product    = signed {("*" | "/") signed}
signed     = ("+" | "-") signed | number power | power
power      = atom [("^" | "**") signed]
atom       = number | name | name "(" arguments ")" | "(" arguments ")" | "|" sum "|"
"""

import difflib
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.activations.catalogue import ALIASES, NAMED
from theory.activations.vetting import MAX_LENGTH, MAX_NESTING, SMOOTH, build, rebuild
from theory.errors import InputError

x = sp.Symbol("x", real=True)

_TOKEN = re.compile(
    r"\s*(?:([0-9]+\.?[0-9]*(?:[eE][+-]?[0-9]+)?|\.[0-9]+(?:[eE][+-]?[0-9]+)?)"
    r"|([^\W\d_]\w*)|(\*\*|<=|>=|[-+*/^(),;=<>&|]))"
)
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "²": "^2", "³": "^3", "π": "pi"}
)
_CONSTANTS = {"x": x, "pi": sp.pi, "e": sp.E, "true": sp.true, "false": sp.false}
_COMPARISONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{function.__name__: function for function in SMOOTH},
    **dict.fromkeys(["max", "maximum"], lambda a, b, *more: sp.Max(a, b, *more)),
    **dict.fromkeys(["min", "minimum"], lambda a, b, *more: sp.Min(a, b, *more)),
    **dict.fromkeys(["heaviside", "step"], sp.Heaviside),
    **dict.fromkeys(["clip", "clamp"], lambda u, low, high: sp.Min(sp.Max(u, low), high)),
    "abs": sp.Abs,
    "sign": sp.sign,
    "sqrt": lambda u: sp.sqrt(u),
    "ln": sp.log,
    "log1p": lambda u: sp.log(1 + u),
    "expm1": lambda u: sp.exp(u) - 1,
    "erfc": lambda u: 1 - sp.erf(u),
    "arctan": sp.atan,
    "arcsinh": sp.asinh,
}
_BRANCHING: dict[str, Callable[..., sp.Expr]] = {
    "piecewise": sp.Piecewise,
    "where": lambda condition, a, b: sp.Piecewise((a, condition), (b, True)),
}
WORDS = sorted({*_FUNCTIONS, *_BRANCHING, *NAMED, *ALIASES})


def parameter(name: str) -> sp.Symbol:
    """The symbol of a parameter. Names are the same in any letter case."""
    return sp.Symbol(name.lower(), real=True)


def unknown(word: str) -> InputError:
    """The error for a word that means nothing here."""
    close = difflib.get_close_matches(word.lower(), WORDS, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the known ones are {', '.join(WORDS)}"
    return InputError(f"unknown function or activation {word!r}; {hint}")


def parse(
    text: str, given: frozenset[str] = frozenset(), functions: Mapping[str, Any] | None = None
) -> tuple[sp.Expr, dict[str, float]]:
    """The expression in `x` that `text` spells, and the values that it gives its parameters.

    `given` names parameters that get their values elsewhere, so that one may be called `e`.
    `functions` adds words to the grammar.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula has {len(text)} characters; the limit is {MAX_LENGTH}")
    assigned = {name.lower() for name in re.findall(r"[,;]\s*(\w+)\s*=", text)}
    reader = _Reader(text, given | assigned, {**_FUNCTIONS, **(functions or {})})
    return reader.expression(reader.condition()), reader.assignments()


@functools.cache
def named(name: str) -> tuple[sp.Expr, dict[str, float]]:
    """A named activation, with the default values of its parameters."""
    return parse(NAMED[ALIASES.get(name, name)])


class _Reader:
    """A recursive-descent parser: one method for each rule of the grammar."""

    def __init__(self, text: str, parameters: frozenset[str], functions: dict[str, Any]) -> None:
        self.text = text.translate(_TYPOGRAPHY).strip()
        self.parameters, self.functions = parameters - {"x"}, functions
        self.depth = 0
        self.tokens: list[str] = []
        position = 0
        while position < len(self.text):
            match = _TOKEN.match(self.text, position)
            if match is None:
                character = self.text[position:].lstrip()[0]
                self.fail(f"the character {character!r} is not mathematics, and code is not run")
            self.tokens.append(match.group().strip())
            position = match.end()
        self.tokens.append("")

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"cannot read the formula {self.text!r}: {cause}")

    def unexpected(self, expected: str) -> NoReturn:
        found = repr(self.tokens[0]) if self.tokens[0] else "the end"
        self.fail(f"expected {expected}, but found {found}")

    def take(self, *options: str) -> str | None:
        return self.tokens.pop(0).lower() if self.tokens[0].lower() in options else None

    def require(self, token: str) -> None:
        if not self.take(token):
            self.unexpected(repr(token))

    def expression(self, value: Any) -> sp.Expr:
        """`value` as a number: a condition counts as 1 where it holds, and 0 elsewhere."""
        if isinstance(value, sp.Expr):
            return value
        if not isinstance(value, Boolean):
            self.fail("a pair in brackets belongs in piecewise(...)")
        return sp.Piecewise((1, value), (0, True))

    def apply(self, function: Any, *arguments: Any) -> Any:
        return build(function, *map(self.expression, arguments))

    def assignments(self) -> dict[str, float]:
        values: dict[str, float] = {}
        while self.take(",", ";") and self.tokens[0]:
            if not self.tokens[0].isidentifier() or self.tokens[1] != "=":
                self.unexpected("a parameter and its value, as in beta=2")
            name = self.tokens.pop(0).lower()
            self.require("=")
            value = self.expression(self.sum())
            if not value.is_number or name in values:
                self.fail(f"{name} needs exactly one value, and it must be a number")
            values[name] = float(value)
        if self.tokens[0]:
            self.unexpected("an operator")
        return values

    def condition(self) -> Any:
        value = self.comparison()
        if operator := self.take("&", "and", "|", "or"):
            operands = [value, self.comparison()]
            while self.take(operator):
                operands.append(self.comparison())
            if any(isinstance(operand, sp.Expr | tuple) for operand in operands):
                self.fail(f"{operator!r} joins comparisons, such as x > 0")
            return build(sp.And if operator in ("&", "and") else sp.Or, *operands)
        return value

    def comparison(self) -> Any:
        left, links = self.sum(), []
        while operator := self.take(*_COMPARISONS):
            right = self.sum()
            links.append(self.apply(_COMPARISONS[operator], left, right))
            left = right
        return sp.And(*links) if links else left

    def sum(self) -> Any:
        value = self.product()
        while operator := self.take("+", "-"):
            term = self.expression(self.product())
            value = self.apply(sp.Add, value, term if operator == "+" else -term)
        return value

    def product(self) -> Any:
        value = self.signed()
        while operator := self.take("*", "/"):
            if operator == "*":
                value = self.apply(sp.Mul, value, self.signed())
            else:
                divisor = self.signed(juxtapose=False)
                value = self.apply(sp.Mul, value, self.apply(sp.Pow, divisor, sp.S.NegativeOne))
        return value

    def signed(self, juxtapose: bool = True) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep")
        if sign := self.take("+", "-"):
            value = self.expression(self.signed(juxtapose)) * (-1 if sign == "-" else 1)
        else:
            starts_with_number = self.tokens[0][:1] in tuple("0123456789.")
            value = self.power()
            after = self.tokens[0].lower()
            if starts_with_number and after not in ("and", "or") and re.match(r"[^\W\d]|\(", after):
                if not juxtapose:
                    self.fail("1/2x and x^2y can be read in two ways; add brackets or *")
                value = self.apply(sp.Mul, value, self.power())
        self.depth -= 1
        return value

    def power(self) -> Any:
        base = self.atom()
        if self.take("^", "**"):
            exponent = self.signed(juxtapose=False)
            return (
                self.apply(sp.exp, exponent) if base is sp.E else self.apply(sp.Pow, base, exponent)
            )
        return base

    def atom(self) -> Any:
        if self.take("("):
            items = self.arguments()
            return items[0] if len(items) == 1 else tuple(items)
        if self.take("|"):
            inner = self.sum()
            self.require("|")
            return self.apply(sp.Abs, inner)
        token = self.tokens[0]
        if re.match(r"[0-9.]", token):
            if re.search(r"[eE][+-]?0*[1-9][0-9]{2}", token):
                self.fail(f"the number {token} is outside 1e-30 to 1e30")
            return build(sp.Add, sp.Rational(self.tokens.pop(0)))
        if not token.isidentifier():
            self.unexpected("a number, a name or a bracket")
        word = self.tokens.pop(0).lower()
        if self.take("("):
            return self.call(token)
        if word in _CONSTANTS and word not in self.parameters:
            return _CONSTANTS[word]
        if word in WORDS and word not in self.parameters:
            self.fail(f"{word} is a function here; write {word}(x)")
        return parameter(word)

    def arguments(self) -> list[Any]:
        items = [self.condition()]
        while self.take(","):
            items.append(self.condition())
        self.require(")")
        return items

    def call(self, token: str) -> sp.Expr:
        word = token.lower()
        if word == "x" or word in self.parameters - set(WORDS):
            self.fail(f"{word} is not a function; for a product write {word}*(...)")
        if word not in (*WORDS, *self.functions):
            raise unknown(token)
        arguments = self.arguments()
        if word in _BRANCHING:
            return self.expression(self.wrap(word, _BRANCHING[word], arguments))
        arguments = [self.expression(argument) for argument in arguments]
        if word in self.functions:
            return self.wrap(word, self.functions[word], arguments)
        body, defaults = named(word)
        if len(arguments) > 1 + len(defaults):
            self.fail(f"{word} takes the arguments ({', '.join(['x', *defaults])})")
        values = {parameter(name): sp.Rational(repr(value)) for name, value in defaults.items()}
        return rebuild(body, values | dict(zip([x, *values], arguments, strict=False)))

    def wrap(self, word: str, function: Any, arguments: list[Any]) -> sp.Expr:
        try:
            value = function(*arguments)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            self.fail(f"{word} cannot take the arguments {tuple(arguments)}")
        return build(sp.Add, self.expression(value))
