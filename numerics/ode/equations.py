"""Asks `theory` for its formulas, and turns them into code. No equation is written here."""

import functools

import sympy as sp

from numerics.codegen import cache
from numerics.codegen.indexed import Formulas, Program, indexed_source
from numerics.codegen.overflow import without_overflow
from theory.dynamics import symbols as sym
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import alpha, k, l, tau

Names = tuple[str, ...]

_s = sp.Symbol("s", integer=True)  # a point of a cubature rule


def state_formulas(motion: Motion, names: Names) -> Formulas:
    """The rates of change of the state, and the order parameters that it gives."""
    pair = (k, l) if motion.shared else (alpha, k, l)
    formulas = {
        "dw": (motion.dw, (tau, k)),
        "dS": (motion.dS, (tau, k, l)),
        "dm": (motion.dm, (tau, sym.beta, k)),
        "dq": (motion.dq, (tau, k, l)),
        "dv": (motion.dv, (k, *motion.model.per_output())),
        "db": (motion.db, (k,)),
        "M": (motion.M, (alpha, k)),
        "Q": (motion.Q, pair),
        "Q_noise": (motion.Q_noise, pair),
        "dM": (motion.rate_of(motion.M), (alpha, k)),
        "dQ": (motion.rate_of(motion.Q), pair),
        "dQ_noise": (motion.rate_of(motion.Q_noise), pair),
    }
    return {name: formulas[name] for name in names}


def moment_formulas(model: Model, names: Names) -> Formulas:
    """Averages within each cluster, from tables of moments."""
    integrands = model.integrands
    return {n: (model.in_moments(integrands[n][0]), (alpha, *integrands[n][1])) for n in names}


def sample_formulas(model: Model, names: Names) -> Formulas:
    """Averages within each cluster, as sums over points s at which g0, g1, g2 hold g, g′, g″.

    "phi" and "h" are values at the points instead, which the averages take as inputs. "kink" is
    the average of what multiplies g″ in B, for use on points that sit on a kink.
    """
    integrands = model.integrands
    curvature = sp.KroneckerDelta(sym.j, k) * sym.g(2, sym.field[k])
    integrands["kink"] = (integrands["B"][0].coeff(curvature), (k,))
    pointwise = {"phi": (model.output(), model.per_output()), "h": (model.h, (k,))}
    formulas = {}
    for name in names:
        expr, indices = (pointwise | integrands)[name]
        if name in pointwise:
            formulas[name] = (_at_points(expr), (alpha, *indices, _s))
        else:
            formulas[name] = (sp.Add(*map(_average, sp.Add.make_args(expr))), (alpha, *indices))
    return formulas


def _average(term: sp.Expr) -> sp.Expr:
    fixed, varying = _at_points(term).as_independent(_s, as_Add=False)
    points = sp.Symbol("points")
    return fixed * sp.Sum(varying, (_s, 1, points)) / points


def _at_points(expr: sp.Expr) -> sp.Expr:
    expr = without_overflow(expr)
    entries = {
        f: sp.IndexedBase(f"g{f.args[0]}")[alpha, *f.args[1].indices, _s] for f in expr.atoms(sym.g)
    }
    varying = (x for x in expr.atoms(sp.Indexed) if x.base in (sym.phi, sym.h))
    entries |= {x: x.base[alpha, *x.indices, _s] for x in varying}
    return expr.xreplace({sym.phi.label: sym.phi[alpha, _s], **entries})


@functools.cache
def program(kind: str, subject: Model | Motion, names: Names) -> Program:
    """The code of the named formulas of one kind: "state", "moment" or "sample"."""
    return Program(program_source(kind, kind, subject, names), names)


def program_source(name: str, kind: str, subject: Model | Motion, names: Names) -> str:
    """Its source, as a function called `name`."""

    def derive() -> str:
        if isinstance(subject, Motion):
            return indexed_source(name, state_formulas(subject, names))
        formulas = moment_formulas if kind == "moment" else sample_formulas
        return indexed_source(name, formulas(subject, names))

    return cache.derived((name, kind, subject, names), derive)
