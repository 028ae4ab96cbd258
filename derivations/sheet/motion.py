"""The sheet's equations of motion, with the meaning of each name in them."""

from collections.abc import Iterator

import sympy as sp

import theory
from derivations.report.printers import InTurn
from derivations.report.statements import Block, Formula, Heading, Paragraph
from theory.activations.parser import parameter
from theory.dynamics.loss import read_loss
from theory.dynamics.symbols import K, r, teacher_fields
from theory.dynamics.symbols import g as generic
from theory.dynamics.teacher import read_teacher, with_values
from theory.gaussian.moments import FIELD, orders_of
from theory.gaussian.unevaluated import Expectation
from theory.rules.steps import SGD_STEPS, Steps

_ISOTROPIC = (
    "Cluster α has the weight P[α] and the covariance σ²I, and c[α,β] is the product of two "
    "centres. There the fields λ have the means M[α,k] and the covariance Q. Time is steps/D."
)
_MODES = (
    "These are for the eigenmode τ of the covariance, with the eigenvalue ρ. M is the mean of m "
    "over the modes, and Q that of ρq. In cluster α the fields have the mean M and the "
    "covariance Q."
)
_TEACHER = (
    "The label is y = f + σ_y ξ, with ξ a standard normal. The teacher's fields ν have the "
    "means M_teacher, and the covariance T among themselves and R with λ. An integral whose name "
    "ends in f, ff or df has the further factor f, f² or ∂f/∂ν[r]."
)
_SIGNALS = (
    "For each signal s that multiplies x, less its constant factor, a = E s, B = E ∂s/∂λ and "
    "N = E ss. The mean of any other signal is a u. A name that the equations need for themselves "
    "ends in _rule where it is the rule's."
)


def definition(name: str) -> sp.Expr:
    """What an integral is the mean of, to print: the text around it says under which law."""
    orders = orders_of(name) or ()
    fields = sp.symbols(f"lambda_1:{len(orders) + 1}") if len(orders) > 1 else [sp.Symbol("lambda")]
    factors = (u if n == FIELD else generic(n, u) for n, u in zip(orders, fields, strict=True))
    return Expectation.of(InTurn(*factors), fields, [0] * len(fields), sp.eye(len(fields)))


def motion(
    g: theory.Activation, loss: str, teacher: str | None, modes: bool, rule: Steps
) -> Iterator[Block]:
    """The equations for isotropic inputs; or with `modes`, for an eigenmode of any covariance."""
    yield Heading(1, "Equations of motion")
    if obstacle := g.obstacle_to_training:
        yield Paragraph("", f"There are none: {obstacle}.")
        return
    equations = theory.equations_of_motion(
        loss, teacher=bool(teacher), isotropic=not modes, rule=rule
    )
    yield Paragraph("", _MODES if modes else _ISOTROPIC)
    parsed = read_loss(loss)
    values = ", ".join(f"{name} = {value:g}" for name, value in parsed.parameters.items())
    yield Paragraph("", f"For the output and the label y{values and ', with ' + values}:")
    yield _equal(sp.Symbol("loss"), parsed.formula)
    if teacher:
        yield Paragraph("", _TEACHER)
        yield from (_equal(lhs, rhs) for lhs, rhs in _label(teacher))
    if rule is not SGD_STEPS:
        yield from _typed(rule)
    yield Paragraph("", "The rates, and the averages within a cluster that they hold:")
    yield from (_equal(equation.lhs, equation.rhs) for equation in equations.values())
    tables = sp.Tuple(*equations.values()).atoms(sp.IndexedBase)
    stems = sorted({table.name.partition("_")[0] for table in tables}, key=lambda n: (-len(n), n))
    # Those of one or two fields are in the sheet already.
    if more := [n for n in stems if orders_of(n) and (n in ("I43", "I4") or n.startswith("G"))]:
        yield Paragraph("", "The further indices of an integral say which fields it takes.")
        yield from (_equal(sp.Symbol(n), definition(n)) for n in more)


def _typed(rule: Steps) -> Iterator[Block]:
    """A typed rule, and what its equations' new names mean."""
    lines = (line.partition("#")[0].strip() for line in rule.text.splitlines())
    yield Paragraph("", f"The rule: {'; '.join(filter(None, lines))}")
    notes = [_SIGNALS]
    for place, name in list(enumerate(rule.vectors))[1:]:
        offset = place * K
        notes.append(f"The index k + {offset} stands for the vector {name} of unit k.")
    if len(rule.vectors) > 1:
        notes.append("For such a j, B[α,k,j] is zero unless a B with the vector's name gives it.")
    yield Paragraph("", " ".join(notes))


def _equal(lhs: sp.Basic, rhs: sp.Basic) -> Formula:
    return Formula(lhs, "=", rhs, None, {})


def _label(teacher: str) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """f, and the activation of any units in it."""
    found, f, nu = read_teacher(teacher), sp.Symbol("f"), sp.IndexedBase("nu")
    if isinstance(found, theory.Activation):
        unit, weight = sp.Function("g_teacher"), sp.IndexedBase("v_teacher")
        yield f, sp.Sum(weight[r] * unit(nu[r]), (r, 1, teacher_fields))
        yield unit(theory.x), with_values(found).expr
    else:
        formula, width = found
        yield f, formula.xreplace({parameter(f"x{i}"): nu[i] for i in range(1, width + 1)})
