"""A claim as text: a relation, and then clauses, separated by semicolons, commas or words.

x ~ N(m, q)    s > 0    0 < t < pi    t in (0, pi)    n integer    u = a/b    g(x) = erf(x)
Q symmetric    A matrix    u vector    sigma function    l label    try s = 3.7
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from derivations.reading.arithmetic import is_matrix
from derivations.reading.averages import Law
from derivations.reading.integrals import IntegralReader
from derivations.reading.names import Usage
from derivations.reading.spelling import nesting
from derivations.reading.vocabulary import INTEGER_KINDS, KINDS, WORDS
from derivations.trees.node import Definition, Dependencies, Node, name, node
from theory.reading.tokens import Token

RELATIONS = ("=", "<", "<=", ">", ">=")
SIZE = "n"  # of every matrix
_SEPARATORS = (";", ",", "where", "with", "for", "given", "and", "if")
_INDEX_LETTERS = {*"ijklmn", "mu", "nu"}


class Premises(NamedTuple):
    """Clauses from outside a claim. Their averages are under the laws in the texts `given`, if
    those have any."""

    text: str
    given: Sequence[str] = ()


@dataclass
class Clauses:
    """What the clauses say. Of two definitions of one name, the later holds."""

    definitions: list[Definition] = field(default_factory=list)
    hypotheses: list[Node] = field(default_factory=list)
    equations: list[tuple[Node, Node]] = field(default_factory=list)  # any that define no name
    symmetric: list[str] = field(default_factory=list)
    points: list[dict[Node, Node]] = field(default_factory=list)
    outer: list[Node] = field(default_factory=list)  # the hypotheses that come from outside


class _Clause(NamedTuple):
    source: Premises
    tokens: list[Token]
    is_outer: bool


class ClauseReader(IntegralReader):
    def __init__(self, known: Usage | None) -> None:
        super().__init__(known)
        self.said = Clauses()
        self.own_laws: list[Law] = []  # those that do not come from outside

    def relation(self, text: str, context: Sequence[Premises]) -> tuple[list[Node], list[str]]:
        """The sides of a = b = c and the signs between them, once all clauses have been read."""
        self.read_clauses(text, context)
        sides, signs = [self.term()], list[str]()
        while sign := self.take(*RELATIONS):
            signs.append(sign)
            sides.append(self.term())
        if not signs:
            self.unexpected("= or an inequality")
        self._finish()
        return sides, signs

    def read_clauses(self, text: str, context: Sequence[Premises]) -> None:
        """All but the relation itself, which comes next."""
        main, *others = self.split(text)
        outer = [_Clause(own, tokens, True) for own in context for tokens in self.split(own.text)]
        inner = [_Clause(Premises(text), tokens, False) for tokens in others]
        # Matrices must be known before the laws that use them, and laws before any mean.
        for clause in sorted(outer + inner, key=lambda clause: _reading_order(clause.tokens)):
            self._read(clause)
        self.start(text)
        self.tokens = main

    def _finish(self) -> None:
        self.take(".")
        if self.next.text:
            self.unexpected("an operator, or ; before the next clause")

    def split(self, text: str) -> list[list[Token]]:
        """The tokens of each clause. A list of names stays with what follows, as in a, b > 0."""
        self.start(text)
        found, depth = [list[Token]()], 0
        for token, after in zip(self.tokens, [*self.tokens[1:], self.tokens[-1]], strict=True):
            word, last = token.text.lower(), found[-1]
            depth += nesting(word)
            is_list = last and not {t.text for t in last} & {*RELATIONS, "~", "!=", "in", *KINDS}
            is_in_list = word in (",", "and") and (is_list or (last and last[0].text == "try"))
            is_call = (word, after.text) == ("where", "(")
            is_call &= bool(is_list or not last or last[-1].text in "=+-*")
            if not word or (depth == 0 and word in _SEPARATORS and not is_in_list and not is_call):
                last.append(Token("", token.start, token.start))
                found.append([])
            elif word not in ("all", "is") and (last or word != "."):
                last.append(token._replace(text=",") if is_in_list and depth == 0 else token)
        return [clause for clause in found if len(clause) > 1] or found[:1]

    def _laws_in(self, texts: Sequence[str]) -> Iterator[Law]:
        for text in texts:
            for tokens in self.split(text):
                if _reading_order(tokens) == 1:
                    self.tokens = tokens
                    yield from self.declared_laws()

    def _read(self, clause: _Clause) -> None:
        texts = [token.text.lower() for token in clause.tokens]
        if len(texts) < 2:
            return
        laws, count = self.laws, len(self.said.hypotheses)
        self.laws = _latest([*self._laws_in(clause.source.given)]) or laws
        self.start(clause.source.text)
        self.tokens = [*clause.tokens]
        if self.take("try"):
            self.said.points.append({})
            while not self.said.points[-1] or self.take(","):
                symbol = self.expression(self.atom())
                self.require("=")
                self.said.points[-1][symbol] = self.term()
        elif _reading_order(clause.tokens) == 1:
            new = self.declared_laws()
            if any({*law.names} & {*old.names} for law in new for old in self.own_laws):
                self.fail("a variable is declared twice", self.last)
            self.own_laws += [] if clause.is_outer else new
            laws = _latest(laws + new)
        elif texts[-2] in KINDS or texts[0] in KINDS:
            self._declaration()
        elif "=" in texts:
            self._definition()
        else:
            self._hypothesis()
        self._finish()
        self.laws = laws
        self.said.outer += self.said.hypotheses[count:] if clause.is_outer else []

    def _declaration(self) -> None:
        """Names and what they are, in either order; "whole n >= 0" also gives a hypothesis."""
        if (kind := self.take(*KINDS)) and any(t.text in RELATIONS for t in self.tokens):
            self.usage.whole |= {self.next.text} if kind in INTEGER_KINDS else set()
            self._hypothesis()
            return
        labels = [self.label()[2]]
        while self.take(","):
            labels.append(self.label()[2])
        kinds = [kind] if kind else []
        while kind := self.take(*KINDS):
            kinds.append(kind)
        for label in labels:
            self._declare(label, *kinds)

    def _declare(self, label: str, *kinds: str) -> None:
        if "matrix" in kinds or "vector" in kinds:
            columns = name(SIZE) if "matrix" in kinds else 1
            self.matrices[label] = node("named_matrix", name(SIZE), columns, label=label)
            self.matrices["I"] = node("identity", name(SIZE))
        if "symmetric" in kinds:
            self.said.symmetric.append(label)
            self.usage.tables.add(label)
        if "function" in kinds:
            self.usage.functions.add(label)
            self.usage.own.setdefault(label, ())
        if {*kinds} & {*INTEGER_KINDS, "real", "positive"}:
            self.usage.numbers.add(label)
            self.usage.bare.add(label)
        self.usage.labels |= {label} if "label" in kinds else set()
        self.usage.whole |= {label} if {*kinds} & {*INTEGER_KINDS} else set()
        for kind, sign in (("positive", ">"), ("whole", ">=")):
            self.said.hypotheses += [node(sign, name(label), 0)] if kind in kinds else []

    def key(self) -> Node:
        """The left side of a definition, in which f(x) is a function whatever is known of f."""
        texts = [token.text for token in self.tokens]
        end = texts.index("=") if "=" in texts else -1
        if not self.next.is_name or self.is_function(self.next) or texts[end - 1] != ")":
            return self.term()
        before, label = [*self.tokens], self.label()[2]
        if self.next.text != "(":
            self.tokens = before
            return self.term()
        slots = tuple(map(self.expression, self.arguments()))
        self.usage.functions.add(label)
        self.usage.own[label] = slots if all(slot.op == "name" for slot in slots) else ()
        return node("call", *slots, label=label)

    def _definition(self) -> None:
        start, texts = self.next, self.ahead(len(self.tokens) + 3)
        if start.is_name and texts[1] == "=" and texts[2].lower() in WORDS and not texts[3]:
            label, slot, _ = self.plain_name(), name("u"), self.pop()  # as in g = relu
            self._declare(label, "function")
            value = self.apply(WORDS[self.pop().text.lower()], slot)
            self.said.definitions.append(Definition(node("call", slot, label=label), value))
            return
        key = self.placed(self.key(), start)
        self.require("=")
        rest = {token.text for token in self.tokens}
        value = self.term()
        if key.op == "name" and is_matrix(value):
            self.matrices[key.label] = value
        elif key.op == "call":
            key = self._as_family(key, value)
            self.said.definitions.append(Definition(key, value.rewritten(self._in_steps)))
        elif key.op == "name" or (key.op == "entry" and key.label not in rest):
            self.said.definitions.append(Definition(key, value))
            self.usage.numbers.add(key.label)
            self._note_general(key, rest)
        else:
            self.said.equations.append((key, value))

    def _as_family(self, key: Node, value: Node) -> Node:
        """Hₙ(x) = … defines Hₘ too, if n stands in its value, and Hₘ is not defined itself."""
        stem, _, script = key.label.partition("_")
        others = {u for u in self.best.called - self.best.own.keys() if u.startswith(f"{stem}_")}
        is_family = stem in self.best.families or others
        if not (self.known and is_family and script in Dependencies()(value)):
            return key
        self.usage.families.add(stem)
        return node("call", *key.args, name(script), label=f"{stem}_")

    def _note_general(self, key: Node, in_value: set[str]) -> None:
        """uᵢ = aᵢ + b defines uⱼ too, if that is used and has no definition of its own."""
        stem, _, script = key.label.partition("_")
        letters = {u.label for u in key.args} or (
            {script} if script in _INDEX_LETTERS else {*script}
        )
        others = {"_".join([stem, "".join(own)]) for own in self.best.subscripts.get(stem, ())}
        is_needed = key.op == "entry" or others - self.best.numbers - {key.label}
        if self.known and is_needed and letters and letters <= _INDEX_LETTERS & in_value:
            self.usage.indices |= letters

    def _in_steps(self, part: Node) -> Node:
        """Cases as steps, which can be differentiated, if each value is defined everywhere."""
        if part.op != "cases" or any(u.op == "log" or _may_fail(u) for u in part.walk()):
            return part
        pairs = [*zip(part.args[::2], map(self.expression, part.args[1::2]), strict=True)]
        return functools.reduce(
            lambda rest, pair: pair[0] * pair[1] + (-pair[1] + 1) * rest,
            pairs[-2::-1],
            pairs[-1][0],
        )

    def _hypothesis(self) -> None:
        subjects = [self.term()]
        while self.take(","):
            subjects.append(self.term())
        if self.take("in"):
            self._membership(subjects)
            return
        if self.next.text not in (*RELATIONS[1:], "!="):
            self.unexpected("a relation such as > or ~")
        while relation := self.take(*RELATIONS[1:], "!="):
            other = self.term()
            self.said.hypotheses += [
                self.placed(node(relation, u, other), self.last) for u in subjects
            ]
            subjects = [other]

    def _membership(self, subjects: list[Node]) -> None:
        if (kind := self.next.text) in ("N", "Z", "R"):
            self.pop()
            kinds = [{"N": "whole", "Z": "integer", "R": "real"}[kind]]
            kinds += (
                ["positive"] if self.take_script("^", "+") or self.take_script("_", "+") else []
            )
            for subject in subjects:
                self._declare(str(subject.label), *kinds)
            return
        is_closed = (self.take("[", "(") or self.unexpected("an interval")) == "["
        if self.text[self.last.start] == "\\":
            self.fail("this is a set, but only an interval can be read", self.last)
        low = self.term()
        self.require(",")
        high = self.term()
        last = self.take("]", ")") or self.unexpected("the end of the interval")
        for u in subjects:
            self.said.hypotheses.append(node(">=" if is_closed else ">", u, low))
            self.said.hypotheses.append(node("<=" if last == "]" else "<", u, high))


def _may_fail(part: Node) -> bool:
    """Whether it is a root or an inverse of something that varies."""
    if part.op != "pow" or not part.args[0].has("name"):
        return False
    return part.args[1].op != "number" or part.args[1].label < 0 or part.args[1].label % 1 != 0


def _latest(laws: list[Law]) -> list[Law]:
    """Without those whose variables are declared again later."""
    return [
        law
        for i, law in enumerate(laws)
        if not any({*law.names} & {*later.names} for later in laws[i + 1 :])
    ]


def _reading_order(clause: list[Token]) -> int:
    texts = [token.text for token in clause]
    has_matrix = {"matrix", "vector"} & {*texts} or any(
        t.endswith(("matrix}", "array}")) for t in texts
    )
    if "~" in texts and "=" not in texts:
        return 1
    return 0 if has_matrix or "label" in texts or "=[[" in "".join(texts) else 2
