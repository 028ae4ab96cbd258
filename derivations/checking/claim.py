"""A user's claim. Its arguments are validated here, and its truth is left to `verify`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from derivations.algebra.canonical import Conventions
from derivations.algebra.definitions import unfold
from derivations.algebra.points import At
from derivations.algebra.symmetries import Swap, known_swaps, swap_of
from derivations.checking.calculus import AVERAGES, clash, slope
from derivations.checking.statement import Hypothesis, Inconclusive, Statement
from derivations.reading.claims import read_links, titled
from derivations.reading.clauses import RELATIONS, Premises
from derivations.report.statements import reading
from theory.activations.vetting import SWITCHES
from theory.errors import InputError
from theory.gaussian.unevaluated import scalar


class Claim(Statement):
    """An identity lhs = rhs, or an expansion lhs = rhs + O(`error`), for `verify` to check.

    It is asserted for all real values that the hypotheses and the assumptions of its symbols allow,
    and for all smooth choices of its undefined functions. `Claim.parse` reads one from text.

    Parameters
    ----------
    name
        What results and reports call it.
    lhs, rhs
        SymPy expressions, which may hold `E`, or matrices. For an inequality, give it as `lhs`
        alone: ``Claim("Jensen", E(f(x), x)**2 <= E(f(x)**2, x))``.
    error
        A power of one symbol: `eps**2` as ε → 0, or `1/D` as D → ∞.
    where
        Definitions of symbols, functions or entries, such as `{f(x): sympy.Max(x, 0)}`.
    given
        Hypotheses: inequalities, `sympy.Ne(a, b)`, or a symmetry: `sympy.Eq(Q[i, j], Q[j, i])`.
    points
        More values to try, such as `[{x: 3.7}]`.
    relation
        Between two sides: "=", "<", "<=", ">" or ">=".
    """

    _then: Sequence[Claim] = ()

    def __init__(
        self,
        name: str,
        lhs: Any,
        rhs: Any = None,
        error: Any = None,
        *,
        where: Mapping[Any, Any] | None = None,
        given: Any = (),
        points: Iterable[Mapping[Any, Any]] = (),
        relation: str = "=",
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the first argument of a Claim is its name, not {name!r}")
        if not isinstance(where, Mapping | None):
            raise InputError(f"where must map names to their definitions, not {where!r}")
        if rhs is None and isinstance(lhs, Relational):
            lhs, rhs, relation = lhs.lhs, lhs.rhs, lhs.rel_op.replace("==", "=")
        if relation not in RELATIONS or (error is not None and relation != "="):
            raise InputError(f"the relation must be one of {RELATIONS}, and = for an expansion")
        sides = _sides(_exact("lhs", lhs, True), _exact("rhs", rhs, True), relation)
        meanings = {_key(key): _exact("where", value) for key, value in (where or {}).items()}
        hypotheses, swaps = _hypotheses(given, meanings)
        _require_value(sp.Tuple(*sides), meanings)
        swaps += known_swaps(sp.Tuple(*sides, *meanings.values()))
        super().__init__(
            name,
            *sides,
            None if error is None else _power(error),
            where=meanings,
            conventions=Conventions(swaps=tuple(dict.fromkeys(swaps))),
            relation=relation,
            given=hypotheses,
            is_hunted=True,
            points=[*map(_point, [points] if isinstance(points, Mapping) else points)],
        )

    @classmethod
    def parse(cls, text: str, name: str | None = None) -> Claim:
        """Read a claim from plain text or LaTeX. The text is never run as Python.

        Print the claim to see how it was read.

        Parameters
        ----------
        text
            A relation, and then any clauses that declare variables, hypotheses or definitions:
            `"E[max(x, 0)] = s/sqrt(2*pi); x ~ N(0, s^2); s > 0"`. It may start with a name and a
            colon. In a chain a = b = c, each step is checked.
        name
            What results call the claim. By default, the name in the text, or else its start.
        """
        if not isinstance(text, str):
            raise InputError(f"a claim must be text, not {text!r}")
        title, text = titled(text)
        return parsed(text, name or title)

    @property
    def links(self) -> tuple[Claim, ...]:
        """A claim for each sign of a = b = c. Any other claim is its own one link."""
        return (self, *self._then)

    def __repr__(self) -> str:
        return "; and ".join(map(reading, self.links))


def parsed(text: str, name: str, context: Sequence[Premises] = ()) -> Claim:
    """The claim in `text`, under the further clauses of the `context`."""
    first, *others = (
        Claim(name or "claim", **arguments).changed(written=written)
        for written, arguments in read_links(text, context)
    )
    return first.changed(written=first.written, _then=others)


def _require_value(sides: sp.Tuple, meanings: Mapping[Any, sp.Expr]) -> None:
    def taken(node: sp.Expr) -> sp.Expr:
        if isinstance(node, At):
            body, variable, point = node.args
            return node if body.has(sp.Derivative) else body.xreplace({variable: point})
        is_plain = not node.expr.has(*AVERAGES) and all(
            n.is_Integer for _, n in node.variable_count
        )
        return functools.reduce(slope, node.variables, node.expr) if is_plain else node.expr

    whole = sp.Tuple(sides, *meanings.values())
    if not whole.has(sp.DiracDelta, sp.Derivative) or not whole.has(sp.DiracDelta, *SWITCHES):
        return
    plain = unfold(At.of(sides), {key: At.of(value) for key, value in meanings.items()})
    with contextlib.suppress(Inconclusive):
        if clash(plain.replace(lambda node: isinstance(node, At | sp.Derivative), taken)):
            raise InputError(
                "a step times a delta at one point has no value, since that depends on how each is "
                "smoothed; state the claim for a smooth function, or integrate by parts"
            )


def _sides(lhs: sp.Expr, rhs: sp.Expr, relation: str) -> tuple[sp.Expr, sp.Expr]:
    if lhs.is_Matrix and rhs == 0:
        rhs = sp.ZeroMatrix(*lhs.shape)
    if len({side.shape if side.is_Matrix else () for side in (lhs, rhs)}) > 1:
        raise InputError("the two sides must both be numbers, or matrices of one shape")
    if lhs.is_Matrix and relation != "=":
        raise InputError("an inequality compares numbers, not matrices")
    return lhs, rhs


def _hypotheses(given: Any, meanings: dict[Any, sp.Expr]) -> tuple[list[Hypothesis], list[Swap]]:
    """The inequalities and the symmetries. Equations that define a name are added to `meanings`."""
    hypotheses, swaps = [], []
    for fact in _facts(given):
        if not isinstance(fact, sp.Eq):
            gap = fact.lhs - fact.rhs if isinstance(fact, sp.Ne) else fact.gts - fact.lts
            hypotheses.append(Hypothesis(_exact("given", gap), fact.rel_op.replace("<", ">")))
        elif swap := swap_of(*fact.args):
            swaps.append(swap)
        elif isinstance(fact.lhs, sp.Symbol | sp.Indexed) and not fact.rhs.has(fact.lhs):
            meanings[_key(fact.lhs)] = _exact("given", fact.rhs)
        else:
            raise InputError(f"solve the hypothesis {fact.lhs} = {fact.rhs} for one of its symbols")
    return hypotheses, swaps


def _facts(given: Any) -> Iterator[Relational]:
    if isinstance(given, list | tuple | set | sp.And):
        for part in given.args if isinstance(given, sp.And) else given:
            yield from _facts(part)
    elif isinstance(given, Relational):
        yield given
    elif given is False or given is sp.false:
        raise InputError("a hypothesis is false as it stands; for an equation write sympy.Eq(a, b)")
    elif given is True:
        raise InputError("a hypothesis is Python's True; for a != b write sympy.Ne(a, b)")
    elif given is not sp.true:
        raise InputError(f"given must list inequalities or equations, not {given!r}")


def _point(values: Any) -> dict[str, sp.Expr]:
    if not isinstance(values, Mapping):
        raise InputError(f"points must list values by symbol, as in [{{x: 3.7}}], not {values!r}")
    point = {str(key): scalar("a point", value) for key, value in values.items()}
    if not all(value.is_number and value.is_real for value in point.values()):
        raise InputError(f"a point must hold real numbers, not {values!r}")
    return {name: sp.nsimplify(v, rational=True) if v.is_Float else v for name, v in point.items()}


def _exact(name: str, value: Any, may_be_matrix: bool = False) -> sp.Expr:
    is_matrix = may_be_matrix and isinstance(value, sp.MatrixBase | sp.MatrixExpr)
    expr = sp.sympify(value) if is_matrix else scalar(name, value)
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
