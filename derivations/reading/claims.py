"""From the text of a claim to its trees, and from those to SymPy."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import sympy as sp

from derivations.reading.clauses import SIZE, ClauseReader, Premises
from derivations.reading.scopes import Scopes, outside_pairs
from derivations.reading.vocabulary import LETTERS
from derivations.trees.node import Definition, Dependencies, Node, Written, listed, name, node
from derivations.trees.to_sympy import Translator
from theory.errors import InputError
from theory.reading.tokens import greek_name, refuse, tokens

MAX_LENGTH = 4000
READINGS = 4  # each learns more of the names: sums, then tables, then definitions of tables
_LAYOUT = re.compile(
    r"\\(?:label|tag)\{[^{}]*\}|\\(?:begin|end)\{(?:equation|align|aligned|gather)\*?\}"
    r"|&(?=\s*(?:=|\\[lg]eq?\b))|\\\\(?=\s*(?:$|;|&\s*=))"
)


class Link(NamedTuple):
    """One relation of a chain: as it was written, and as the arguments of a `Claim`."""

    written: Written
    arguments: dict[str, Any]


class Key(NamedTuple):
    """A name, an entry or a function, as the left side of a definition."""

    label: str
    is_function: bool
    is_defined: bool
    is_built_in: bool


def key_of(text: str, context: Sequence[Premises]) -> Key | None:
    """What the equation in `text` would define, if its left side is of that form."""
    reader = ClauseReader(None)
    reader.read_clauses(text, context)
    said, tree = reader.said, reader.key()
    scopes = Scopes(said.definitions, [])
    tree, is_call = scopes.settled(tree, ()), tree.op == "call"
    if reader.next.text != "=":
        return None
    if tree.op not in ("name", "entry", "call") or any(u.op != "name" for u in tree.args):
        return None
    keys = (scopes.settled(key, ()) for key, _ in (*said.definitions, *said.equations))
    random = {label for law in reader.laws for label in law.names}
    is_defined = tree.label in {*random, *(key.label for key in keys)}
    return Key(tree.label, is_call, is_defined, is_call and tree.label in LETTERS)


@functools.lru_cache(maxsize=4096)
def stems_of(text: str) -> tuple[str, ...]:
    """The names in `text`, without their scripts."""
    names = (own.text for own in tokens("claim", text, ClauseReader.words) if own.is_name)
    return tuple(greek_name(name).rstrip("0123456789") for name in names)


def titled(text: str) -> tuple[str, str]:
    """The name before a colon, or else the start of the claim; and the claim itself."""
    if label := re.match(r"([^=;:<>\\]+):(?!=)", text):
        return label[1].strip(), text[label.end() :]
    return text.strip()[:60], text


def read_links(text: str, context: Sequence[Premises] = ()) -> list[Link]:
    """A link for each sign in a = b = c. The `context` has clauses that hold besides its own."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a claim must be text of at most {MAX_LENGTH} characters")
    text, usage = _LAYOUT.sub(lambda found: " " * len(found[0]), text), None
    for _ in range(READINGS):
        reader = ClauseReader(usage)
        (sides, signs), usage = reader.relation(text, context), reader.usage
    try:
        return [_link(reader, sides[i], sides[i + 1], sign) for i, sign in enumerate(signs)]
    except RecursionError:
        _refuse(reader, "its definitions go round in a circle; a condition cannot be given")


def _refuse(reader: ClauseReader, cause: str) -> NoReturn:
    refuse("claim", reader.text, 0, cause)


def _link(reader: ClauseReader, left: Node, right: Node, sign: str) -> Link:
    said, (lhs, before), (rhs, after) = reader.said, _split_order(left), _split_order(right)
    if listed([lhs, rhs]).has("order"):
        _refuse(reader, "O(…) must be the one last term of a side")
    scopes = Scopes(said.definitions, said.hypotheses, said.symmetric)
    free = scopes.depends(outside_pairs(listed([lhs, rhs])))
    lhs, rhs = (scopes.settled(side, free) for side in (lhs, rhs))
    # A left side such as dR/dt has become a name by now, and may be defined.
    equations = [(scopes.settled(a, ()), scopes.settled(b, ())) for a, b in said.equations]
    definitions = [*map(scopes.definition, scopes.depends.definitions.values())]
    definitions += [Definition(*pair) for pair in equations if pair[0].op == "name"]
    depends = Dependencies(definitions)
    given = [*_relevant(reader, depends, listed([lhs, rhs]))]
    used = depends.reached(listed([lhs, rhs, *given]))
    written = Written(lhs, rhs, used, given)
    _require_clear(reader, written, depends)

    has_matrix = listed([lhs, rhs]).has("named_matrix", "identity")
    translate = Translator(reader.usage.whole | ({SIZE} if has_matrix else set()))
    swaps = [
        (node("entry", *map(name, "ij"), label=t), node("entry", *map(name, "ji"), label=t))
        for t in said.symmetric
    ]
    facts = [*swaps, *(pair for pair in equations if pair[0].op != "name")]
    errors = [translate(error) for error in (before, after) if error]
    arguments = {
        "lhs": translate(lhs),
        "rhs": translate(rhs),
        "relation": sign,
        "error": min(errors, key=lambda error: abs(error.as_base_exp()[1]), default=None),
        "where": {translate(key): translate(value) for key, value in used},
        "given": [
            *map(translate, given),
            *(sp.Eq(*map(translate, pair), evaluate=False) for pair in facts),
        ],
        "points": [{translate(u): translate(v) for u, v in own.items()} for own in said.points],
    }
    return Link(written, arguments)


def _split_order(side: Node) -> tuple[Node, Node | None]:
    """A side without a last term O(…), and what is in that."""
    if side.op == "order":
        return node("mul", 0), side.args[0]
    if side.op == "add" and side.args[-1].op == "order":
        return side.args[0], side.args[-1].args[0]
    return side, None


def _relevant(reader: ClauseReader, depends: Dependencies, sides: Node) -> Iterator[Node]:
    """The claim's own hypotheses, and those from outside that bear on its names."""
    names, facts = {*depends(sides)}, reader.said.hypotheses
    for _ in facts:
        names = names.union(*(depends(fact) for fact in facts if depends(fact) & names))
    random = {label for law in reader.laws for label in law.names} - depends(sides)
    for fact in facts:
        if fact not in reader.said.outer or (depends(fact) & names and not depends(fact) & random):
            yield fact


def _require_clear(reader: ClauseReader, written: Written, depends: Dependencies) -> None:
    """Refuse names that would be taken for any real number, but were not meant so."""
    sides = listed(written[:2])
    whole = listed([sides, *(value for _, value in written.definitions)])
    # Where nothing is averaged, a variable that is random elsewhere in a file is any number.
    laws = reader.laws if whole.has("mean", "vector_mean") else reader.own_laws
    random = {label for law in laws for label in law.names}
    for label in sorted(depends(sides) & random):
        _refuse(reader, f"{label} is random, but stands outside every E[…]")
    for label in sorted(depends(listed(written.given)) & random):
        _refuse(reader, f"{label} is random, so no hypothesis can bound it; put a step in E[…]")
    ends = listed(end for u in whole.walk() if u.op in ("integral", "at") for end in u.args[2:])
    for side in written[:2]:
        for u in (u for u in reader.leading if u.label in depends(side) - depends(ends)):
            if _binds(side, u.label):
                refuse(
                    "claim", *u.place, f"{u.label} stands outside its integral too; add brackets"
                )
    numbers = {u.label for u in whole.walk() if u.op == "name"}
    for label in sorted({u.label for u in whole.walk() if u.op == "call"}):
        if any(own == label or own.startswith(f"d{label}/") for own in numbers):
            _refuse(reader, f"{label} is a function, but also stands without its argument")
    for body, variable, _ in (
        u.args for u in whole.walk() if (u.op, u.label) == ("derivative", "d")
    ):
        inside, t = depends(body), variable.label
        moving = [own for own in sorted(inside) if f"d{own}/d{t}" in numbers or t not in inside]
        for label in moving:
            _refuse(
                reader,
                f"{label} may depend on {t}; write {label}({t}), or ∂ for a partial derivative",
            )
    for label in sorted(numbers & {*reader.said.symmetric}):
        _refuse(reader, f"{label} is symmetric, but has no indices; say '{label} symmetric matrix'")
    is_explained = "i" in reader.usage.numbers | reader.usage.whole | depends(listed(written.given))
    exponents = listed(u for u in whole.walk() if u.op == "exp")
    if not is_explained and "i" in depends(sides) & depends(exponents):
        _refuse(reader, "claims are about real numbers; write cos and sin, or say 'i real'")
    for call in (
        u
        for u in whole.walk()
        if (meaning := depends.meaning(u)) and len(u.args) != len(meaning.key.args)
    ):
        _refuse(reader, f"{call.label} is used with another number of arguments than it is defined")


def _binds(side: Node, label: str) -> bool:
    variables = (u.args[1] for u in side.walk() if u.op in ("mean", "integral"))
    return any(part.label == label for own in variables for part in own.walk())
