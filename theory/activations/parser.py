"""Formulas in x, as people type them or paste them from code or LaTeX.

text = [header] formula {("," | ";") name "=" sum}, where a header is "g(x) =" or "lambda x:".
"""

import difflib
import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp

from theory.activations.catalogue import ALIASES, NAMED, TORCH_FORMULAS, TORCH_KEYWORDS
from theory.activations.vetting import MAX_LENGTH, build, exact, rebuild
from theory.errors import InputError
from theory.reading.functions import BRANCHING, FUNCTIONS
from theory.reading.grammar import Reader
from theory.reading.tokens import Token, is_latex

x = sp.Symbol("x", real=True)

_CONSTANTS = {"pi": sp.pi, "e": sp.E, "true": sp.true, "false": sp.false, "none": sp.nan}
_FROM_CODE: dict[str, Any] = {
    **dict.fromkeys(["pow", "power"], lambda u, n: build(sp.Pow, u, n)),
    "zeros_like": lambda _: sp.S.Zero,
    "ones_like": lambda _: sp.S.One,
    **dict.fromkeys(["float", "tensor", "array", "asarray"], lambda u: u),
    **dict.fromkeys(["ndtr", "phi"], lambda u: (1 + sp.erf(u / sp.sqrt(2))) / 2),
    "logaddexp": lambda a, b: sp.log(sp.exp(a) + sp.exp(b)),
    "rsqrt": lambda u: 1 / sp.sqrt(u),
}
_MODULES = {"np", "numpy", "jnp", "jax", "lax", "torch", "nn", "functional", "f", "math"}
_MODULES |= {"scipy", "special", "tf", "sp", "sympy"}
_HEADER = re.compile(
    r"(?:return\s+|(?:[\w\\]+\s*=\s*)?lambda\s+(\w+)\s*(?:,([^:]*))?:|[\\\w{}]+\((\w)\)\s*:?=)\s*"
)
# Greek letters in a row are a product, as in βx, but one may have a subscript. He_2 is two tokens.
_PLAIN_NAME = re.compile(r"(?<![A-Za-z])(?![Hh]e_\d)(?:[A-Za-z]|[^\W\d_](?=[_0-9]))[A-Za-z0-9_]*")
WORDS = sorted({*FUNCTIONS, *BRANCHING, *NAMED, *ALIASES} - {"he", "indicator"})


class _Keyword(NamedTuple):
    name: str
    value: Any


def parameter(name: str) -> sp.Symbol:
    """The symbol of a parameter. Names are the same in any letter case."""
    return sp.Symbol(name.lower(), real=True)


def unknown_word(word: str) -> InputError:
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
    variable, defaults = "x", dict[str, float]()
    if header := _HEADER.match(text.strip()):
        text, variable = text.strip()[header.end() :], header[1] or header[3] or "x"
        defaults = parse(f"x, {header[2] or ''}")[1]
    assigned = {name.lower() for name in re.findall(r"[,;]\s*\\?(\w+)\s*=", text)}
    reader = FormulaReader(text, variable, given | assigned | {*defaults}, functions or {})
    return reader.expression(reader.item()), defaults | reader.assignments()


def without_values(text: str) -> str:
    """A formula without the values that follow it."""
    for match in re.finditer(r"[,;]\s*(?:\\?\w+\s*=|$)", text):
        before = text[: match.start()]
        is_in_header = before.lstrip().startswith("lambda") and ":" in text[match.start() :]
        if before.count("(") == before.count(")") and not is_in_header:
            return before.strip()
    return text


@functools.cache
def named(name: str) -> tuple[sp.Expr, dict[str, float]]:
    """A named activation, with the default values of its parameters."""
    return parse(NAMED[ALIASES.get(name, name)])


def applied(name: str, arguments: list[sp.Expr], keywords: Mapping[str, Any]) -> sp.Expr:
    """A named activation at its first argument. Others, and `keywords`, set its parameters."""
    name = ALIASES.get(name, name)
    keywords = {key: value for key, value in keywords.items() if key != "inplace"}
    if name == "gelu" and keywords.pop("approximate", sp.false) in ("tanh", sp.true):
        name = "gelu_tanh"
    body, defaults = parse(TORCH_FORMULAS[name]) if name in TORCH_FORMULAS else named(name)
    values = {key: exact(value) for key, value in defaults.items()}
    keywords = {TORCH_KEYWORDS.get(key, key): value for key, value in keywords.items()}
    if len(arguments) > 1 + len(values) or keywords.keys() - values.keys():
        raise InputError(f"{name} takes the arguments ({', '.join(['x', *values])})")
    values |= dict(zip(["x", *values], arguments, strict=False)) | keywords
    return rebuild(body, {parameter(key): value for key, value in values.items()})


class FormulaReader(Reader):
    """Reads a formula in the `variable`, in which any other name is a parameter."""

    def __init__(
        self, text: str, variable: str, parameters: frozenset[str], functions: Mapping[str, Any]
    ) -> None:
        self.variable, self.parameters = variable.lower(), parameters - {variable}
        self.functions = {**FUNCTIONS, **_FROM_CODE, **functions}
        self.has_jax = bool(re.search(r"\bjax\.nn\.", text))
        names = () if is_latex(text) else _PLAIN_NAME.findall(text)
        super().__init__(text, {*WORDS, *self.functions, *parameters, "pi", *map(str.lower, names)})
        if "floor" in functions:  # whole numbers can be equal for a while
            self.comparisons = self.comparisons | {"==": sp.Eq, "!=": sp.Ne}
            self.tokens = [
                token._replace(text="==") if text[token.start : token.end] == "==" else token
                for token in self.tokens
            ]

    def whole_division(self, operator: str, dividend: Any, divisor: Any) -> Any:
        if "floor" not in self.functions:
            return super().whole_division(operator, dividend, divisor)
        function = self.functions["mod" if operator == "%" else "floor_divide"]
        return self.evaluate(operator, function, [*map(self.expression, (dividend, divisor))])

    def build(self, function: Any, *arguments: Any) -> Any:
        return build(function, *arguments)

    def is_function(self, token: Token) -> bool:
        word = token.text.lower()
        return word in (*WORDS, *self.functions) and word != "phi"

    def assignments(self) -> dict[str, float]:
        """The values that follow the formula, as in ", beta=2", up to the end of the text."""
        values: dict[str, float] = {}
        while self.take(",", ";") and self.next.text:
            if not self.next.is_name or self.tokens[1].text != "=":
                self.unexpected("a parameter and its value, as in beta=2")
            name = self.pop().text.lower()
            self.require("=")
            value = self.expression(self.sum())
            if not value.is_number or name in values:
                self.fail(f"{name} needs exactly one value, and it must be a number", self.last)
            values[name] = float(value)
        if self.next.text:
            self.unexpected("an operator")
        return values

    def item(self) -> Any:
        """A condition; Python's "a if condition else b"; or in a call, a keyword."""
        if self.next.is_name and self.tokens[1].text == "=" and self.last.text in ("(", ","):
            name, _ = self.pop().text.lower(), self.pop()
            is_text = self.next.text[:1] in ("'", '"')
            return _Keyword(name, self.pop().text[1:-1] if is_text else self.condition())
        value = self.condition()
        if not self.take("if"):
            return value
        condition = self.condition()
        self.require("else")
        return self.evaluate("if", BRANCHING["where"], [condition, value, self.item()])

    def atom(self) -> Any:
        """An atom, and any methods that are called on it, as in x.clamp(min=0)."""
        value = super().atom()
        while self.take("."):
            if not self.is_function(self.next) or self.tokens[1].text != "(":
                self.fail(f"{self.next.text!r} is not mathematics, and code is not run")
            method = self.pop()
            is_empty = self.tokens[1].text == ")" and self.take("(") and self.take(")")
            value = self.call(method, [value, *([] if is_empty else self.arguments())])
        return value

    def name(self) -> Any:
        while self.next.text.lower() in _MODULES - self.parameters and self.tokens[1].text == ".":
            del self.tokens[:2]
        if not self.next.is_name:
            self.unexpected("a name")
        token = self.pop()
        word, is_called = token.text.lower(), self.next.text == "("
        if word == self.variable or (word in self.parameters and not (is_called and word in WORDS)):
            return x if word == self.variable else parameter(word)
        if self.is_function(token) or (is_called and token.text in ("Phi", "Φ")):
            order = [self.single()] if word == "he" and self.take("_") else []
            power = self.function_power()
            return self.apply(sp.Pow, self.call(token, order + self.operand(token)), power)
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if is_called and not (self.is_latex or word in ("y", "t", "phi")):
            raise unknown_word(token.text)
        if word == "x":
            self.fail(f"the variable is {self.variable}, so x cannot be a parameter", token)
        if self.is_latex and self.take("_"):
            word += f"_{self.single()}"
        return parameter(word)

    def call(self, token: Token, items: list[Any]) -> sp.Expr:
        word = token.text.lower().replace("φ", "phi")
        keywords = dict(item for item in items if isinstance(item, _Keyword))
        arguments = [item for item in items if not isinstance(item, _Keyword)]
        if word in BRANCHING:
            return self.evaluate(word, BRANCHING[word], arguments)
        arguments = [self.expression(argument) for argument in arguments]
        if word in ("clip", "clamp"):  # None stands for no bound
            keywords = {key.removeprefix("a_"): value for key, value in keywords.items()}
            bounds = dict(zip(("min", "max"), arguments[1:], strict=False)) | keywords
            arguments, keywords = (
                arguments[:1],
                {k: v for k, v in bounds.items() if v is not sp.nan},
            )
        if word in self.functions:
            return self.evaluate(
                word, functools.partial(self.functions[word], **keywords), arguments
            )
        if word == "gelu" and self.has_jax:
            keywords.setdefault("approximate", sp.true)  # JAX's default, unlike PyTorch's
        return self.evaluate(word, applied, [word, arguments, keywords])

    def evaluate(self, word: str, function: Any, arguments: list[Any]) -> sp.Expr:
        """`function(*arguments)`, with any failure reported as an error in the call of `word`."""
        try:
            value = function(*arguments)
        except InputError as error:
            self.fail(str(error), self.last)
        except (TypeError, ValueError, AttributeError, KeyError, NotImplementedError):
            self.fail(f"{word} cannot take these arguments", self.last)
        return self.apply(sp.Add, value)
