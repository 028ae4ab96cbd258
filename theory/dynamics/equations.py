"""The equations of motion as named SymPy equations, to be read or printed."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Protocol, runtime_checkable

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.averages import averages, factors_in, in_moments
from theory.dynamics.isotropic import for_isotropic
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import K, alpha, beta, k, l, m, n, q, tau
from theory.dynamics.target import Target
from theory.errors import InputError
from theory.rules import words
from theory.rules.steps import SGD_STEPS, Steps, steps_of

Sides = dict[str, tuple[sp.Expr, sp.Expr]]  # of each named equation


@runtime_checkable
class RuleLike(Protocol):
    """What the equations need of a `numerics.Rule`."""

    @property
    def steps(self) -> Steps: ...

    @property
    def options(self) -> dict:
        """Its loss, batch and so on, where they are not the usual ones."""


class Equations(Mapping[str, sp.Eq]):
    """Named equations. In a notebook they render as mathematics."""

    def __init__(self, equations: Mapping[str, sp.Eq]) -> None:
        self._equations = dict(equations)

    def __getitem__(self, name: str) -> sp.Eq:
        return self._equations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._equations)

    def __len__(self) -> int:
        return len(self._equations)

    def __repr__(self) -> str:
        return "\n".join(f"{equation.lhs} = {equation.rhs}" for equation in self.values())

    def _repr_latex_(self) -> str:
        rows = (f"{sp.latex(eq.lhs)} &= {sp.latex(eq.rhs)}" for eq in self.values())
        return r"$$\begin{aligned}" + r"\\".join(rows) + r"\end{aligned}$$"


def equations_of_motion(
    loss: str = "squared",
    *,
    many_outputs: bool = False,
    bias: bool = False,
    shared: bool = True,
    teacher: bool = False,
    batch: int | sp.Symbol = 1,
    spherical: bool = False,
    gradient_flow: bool = False,
    isotropic: bool = False,
    rule: str | RuleLike | Steps | None = None,
    heads: bool = False,
) -> Equations:
    """The equations of motion for general K, in index form. η, η_v and κ may depend on t.

    The keys "m", "q", "v" (and "b") give time derivatives, for the eigenmode τ of the covariance.
    "a", "B", "N", "u" and "loss" give the averages within cluster α that those use: in the
    paper's integrals for a quadratic loss, and otherwise as E(...). Unless the covariance is
    `shared`, each mode has an eigenvalue for each cluster.

    With a `teacher`, y = f(ν) + σ_y ξ. Its fields are numbered from K + 1, and "r" is the rate of
    q[τ, k, n] for such an n. "B_teacher" is B[α, k, K + r]. The other arguments are those of
    `numerics.SGD`; on the sphere, "Lambda" is the decay that keeps each unit there.

    For `isotropic` inputs of variance σ², the keys "M", "Q" and "R" take the densities' place.
    Then c[α, β] is the product of two centres, and M_teacher the means of the teacher's fields.

    A `rule` is a `numerics.Rule`, whose loss, batch and flags then hold; or its text, in which each
    constant is one number. Its own vectors are the rows from K + 1, before any teacher's: for a
    vector p the keys are "m_p", "q_wp", "q_pp" and "r_p". Its own numbers have their names.
    Further signals have the averages "a2", "B2", "N12" and "u2", and so on.

    With `heads`, v has a column c for each task, and member[α, c] is 1 for the task of cluster α.
    """
    if isotropic and not shared:
        raise InputError("isotropic inputs have one variance, so it must be shared")
    if heads and many_outputs:
        raise InputError("a head has one output, so heads do not go with many_outputs")
    if teacher and many_outputs:
        raise InputError("a teacher has one output, so it does not go with many_outputs")
    if not (
        isinstance(batch, sp.Symbol) or (isinstance(batch, numbers.Integral) and int(batch) > 0)
    ):
        raise InputError(f"batch must be a positive whole number or a symbol, not {batch!r}")
    options = {"loss": loss, "batch": batch, "spherical": spherical, "gradient_flow": gradient_flow}
    if isinstance(rule, RuleLike):
        steps, options = rule.steps, options | rule.options
    elif isinstance(rule, str | Steps | None):
        steps = steps_of(rule, ()) if isinstance(rule, str) else rule or SGD_STEPS
    else:
        raise InputError(f"rule must be a Rule or its text, not {rule!r}")
    model = Model.of(
        str(options["loss"]), Target(many_outputs, bool(teacher), has_heads=heads), steps
    )
    motion = Motion(model, shared, sp.oo if options["gradient_flow"] else sp.S(options["batch"]))
    sides = _of_vectors(motion, bool(options["spherical"]))
    if isotropic:
        sides = dict(for_isotropic(name, *pair) for name, pair in sides.items())
    for name, table in steps.tables.items():
        if name != "b" or bias:
            sides[table] = _in_time(model.entry_of(name)), motion.of(model.entry_of(name))
    sides |= {"head": (model.second_layer(k), model.head)} if heads else {}
    sides |= _of_averages(motion)
    sides = {name: _as_typed(steps, pair, isotropic, bias) for name, pair in sides.items()}
    return Equations(_with_own_names(sides))


def _in_time(entry: sp.Indexed) -> sp.Expr:
    return sp.Derivative(entry, sp.Symbol("t"))


def _of_vectors(motion: Motion, is_on_sphere: bool) -> Sides:
    """The rates of the densities; and the means over the modes that those rates hold."""
    model, rates = motion.model, Sides()
    vectors = {name: "" if name == "w" else f"_{name}" for name in model.rule.vectors}
    for name, suffix in vectors.items():
        rates[f"m{suffix}"] = m[tau, beta, model.row(name)], motion.dm(model.row(name))
    for one, other in itertools.combinations_with_replacement(vectors, 2):
        rows = model.row(one, k), model.row(other, l)
        rates["q" if other == "w" else f"q_{one}{other}"] = q[tau, *rows], motion.dq(*rows)
    for name, suffix in vectors.items() if model.target.has_teacher else ():
        rates[f"r{suffix}"] = q[tau, model.row(name), n], motion.dr(model.row(name))
    sides = {
        name: (_in_time(entry), motion.on_sphere(rate, entry) if is_on_sphere else rate)
        for name, (entry, rate) in rates.items()
    }
    if is_on_sphere:
        norm = (sp.Sum(side.xreplace({l: k}), (tau, 1, sym.D)) for side in rates["q"])
        sides["Lambda"] = sym.Lambda[k], motion.shrinking(*norm)
    for word, places in model.rule.overlaps.items():
        overlap = sp.Sum(q[tau, *(k + place * K for place in places)], (tau, 1, sym.D)) / sym.D
        sides[word.name] = model.indexed(word), overlap
    return sides


def _of_averages(motion: Motion) -> Sides:
    """The averages, after any signals that they hold."""
    model, sides = motion.model, Sides()
    for name, (integrand, indices) in averages(model).items():
        if name in model.rule.noises and motion.batch == sp.oo:
            continue
        if factors_in(model, name) < math.inf:
            value = in_moments(model, name)
        else:
            value = sp.Function("E")(model.written_out(integrand) if name[0] == "u" else integrand)
        sides[name] = sp.IndexedBase(name)[alpha, *indices], value
    held = sp.Tuple(*(value for _, value in sides.values()))
    entries = [model.entry(drive) for drive in model.rule.drives if held.has(drive.table)]
    return {entry.base.name: (entry, model.written_out(entry)) for entry in entries} | sides


def _as_typed(
    steps: Steps, pair: tuple[sp.Expr, sp.Expr], isotropic: bool, bias: bool
) -> tuple[sp.Expr, sp.Expr]:
    """Both sides with formulas in t for the clocks, and a draw in place of each coin."""
    sides = sp.Tuple(*pair).xreplace(steps.clocks).xreplace({words.TIME: sp.Symbol("t")})
    sides = sides.replace(words.Coin, lambda _, draw: draw).replace(
        words.Choice, sp.Function("where")
    )
    known = {entry: 0 for entry in sides.atoms(sp.Indexed) if entry.base == sym.b and not bias}
    return tuple(sides.xreplace(known | ({sym.trace[alpha]: sym.sigma**2} if isotropic else {})))


def _with_own_names(sides: Sides) -> dict[str, sp.Eq]:
    """The rule's constants, numbers and draws get the names that they were typed with. One that the
    theory uses too ends in _rule."""
    everything = sp.Tuple(*(sp.Tuple(*pair) for pair in sides.values()))
    symbols = everything.atoms(sp.Symbol)
    taken, names = {*sides, *map(str, symbols)}, dict[str, str]()
    for symbol in symbols:
        kind, _, name = symbol.name.partition("_")
        if kind in ("own", "draw"):
            names[symbol.name] = f"{name}_rule" if name in taken else name
    renamed = {symbol: sp.Symbol(names[symbol.name]) for symbol in symbols if symbol.name in names}
    tables = (table for table in everything.atoms(sp.IndexedBase) if table.name in names)
    renamed |= {table: sp.IndexedBase(names[table.name]) for table in tables}
    return {
        names.get(name, name): sp.Eq(*(side.xreplace(renamed) for side in pair), evaluate=False)
        for name, pair in sides.items()
    }
