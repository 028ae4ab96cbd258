"""The theory of one activation, as the blocks of a report."""

import itertools
from collections.abc import Iterator

import sympy as sp

import theory
from derivations.report.outline import Block, Formula, Heading, Paragraph
from numerics.integrals.moments import has_closed_form
from theory.dynamics.symbols import g as generic
from theory.features.kernels import kernel
from theory.features.low_snr import POWERS, constants
from theory.features.symbols import sigma, zeta
from theory.gaussian.cdf import Face
from theory.gaussian.moments import FIELD, INTEGRALS, closed_form, statistics
from theory.gaussian.unevaluated import Expectation

ONE_POINT = ("I1", "I31", "J1")
TWO_POINT = ("I2", "I22", "I42", "J2", "I32")
FEW_FACES = 3  # a moment with more gives them names
TAKEN = {"a", "b", "c", "d", "m", "s", "s_1", "s_2", "rho", "sigma", "theta", "zeta", "u"}


def sheet(g: theory.Activation) -> Iterator[Block]:
    """g and its derivatives, its moments, the constants of C.13, its kernel, and the ODE."""
    renamed = {s: sp.Symbol(f"{s}_g", real=True) for s in g.symbols if s.name in TAKEN}
    yield Heading(1, f"The activation {g}")
    if renamed:
        names = ", ".join(f"{old} is written {new}" for old, new in renamed.items())
        yield Paragraph("", f"To tell the parameters from other symbols, {names}.")
        values = {f"{name}_g" if name in TAKEN else name: v for name, v in g.parameters.items()}
        given = {name: value for name, value in values.items() if value is not None}
        g = theory.activation(g.expr.xreplace(renamed), **given)
    if g.conditions:
        yield Paragraph("", f"These formulas hold where {' and '.join(map(str, g.conditions))}.")
    for order in range(3):
        yield _equal(generic(order, theory.x), g.derivative(order))

    yield Heading(1, "One-point moments")
    yield Paragraph("", "λ has mean m and standard deviation s. Φ is the normal CDF.")
    yield from _moments(g, ONE_POINT)
    yield Heading(1, "Two-point moments")
    yield Paragraph(
        "",
        "λ₁ and λ₂ have means m₁ and m₂, standard deviations s₁ and s₂, and correlation ρ. "
        "Φ₂(h, k, ρ) is the CDF of two standard normals with that correlation.",
    )
    yield from _moments(g, TWO_POINT)
    yield from _features(g)
    yield from _motion(g)


def _equal(lhs: sp.Basic, rhs: sp.Basic) -> Formula:
    return Formula(lhs, "=", rhs, None, {})


def _expectation(body: sp.Expr, *variables: sp.Symbol) -> sp.Expr:
    """E[body], to print: the text around it says under which law."""
    return Expectation.of(body, variables, [0] * len(variables), sp.eye(len(variables)))


def _definition(name: str) -> sp.Expr:
    orders = INTEGRALS[name]
    fields = sp.symbols(f"lambda_1:{len(orders) + 1}") if len(orders) > 1 else [sp.Symbol("lambda")]
    factors = (u if n == FIELD else generic(n, u) for n, u in zip(orders, fields, strict=True))
    return _expectation(sp.Mul(*factors, evaluate=False), *fields)


def _moments(g: theory.Activation, names: tuple[str, ...]) -> Iterator[Block]:
    size = len(INTEGRALS[names[0]])
    mean, cov = statistics(size)
    sd = sp.symbols("s_1 s_2", positive=True) if size == 2 else [sp.Symbol("s", positive=True)]
    plain = {cov[i][i]: sd[i] ** 2 for i in range(size)}
    plain |= (
        {cov[0][1]: sp.Symbol("rho") * sd[0] * sd[1]} if size == 2 else {mean[0]: sp.Symbol("m")}
    )
    labels: dict[sp.Expr, sp.Symbol] = {}
    numerical = []
    for name in names:
        pattern = tuple((n,) for n in INTEGRALS[name])
        if not has_closed_form(g, pattern):
            numerical.append(name)
            yield _equal(sp.Symbol(name), _definition(name))
            continue
        value = closed_form(g, pattern)
        faces = list(sp.ordered(value.atoms(Face)))
        spelled = {face: _tidy(face.explicit().xreplace(plain)) for face in faces}
        if len(faces) > FEW_FACES:
            for face, text in spelled.items():
                spelled[face] = labels.setdefault(
                    text, sp.Symbol(f"{'FG'[size - 1]}_{len(labels) + 1}")
                )
        # The moment is linear in its faces.
        marks = {face: sp.Dummy() for face in faces}
        linear = value.xreplace(marks).xreplace(plain)
        terms = [sp.factor(linear.diff(mark)) * spelled[face] for face, mark in marks.items()]
        rest = _tidy(sp.expand_mul(linear.xreplace(dict.fromkeys(marks.values(), 0))))
        yield Paragraph(name, "")
        yield _equal(_definition(name), sp.Add(*terms, rest))
    if labels:
        yield Paragraph("Where", "")
        yield from itertools.starmap(_equal, ((label, text) for text, label in labels.items()))
    if numerical:
        yield Paragraph("", f"No closed form: {', '.join(numerical)} come from quadrature.")


def _tidy(expr: sp.Expr) -> sp.Expr:
    """Cancel what is under each root and in each exponent, and leave the rest as it is."""

    def simplified(node: sp.Expr) -> sp.Expr:
        if node.is_Pow:
            return sp.factor_terms(sp.cancel(node.base)) ** node.exp
        return node.func(*(sp.factor_terms(sp.together(argument)) for argument in node.args))

    def wanted(node: sp.Expr) -> bool:
        return isinstance(node, sp.exp | theory.NormalCDF) or (
            node.is_Pow and not node.exp.is_Integer
        )

    return expr.replace(wanted, simplified)


def _features(g: theory.Activation) -> Iterator[Block]:
    yield Heading(1, "As a random feature")
    yield Paragraph("", "The constants of C.13, with ζ a standard normal:")
    for name, value in constants(g).items():
        p, q = POWERS[name]
        definition = _expectation(zeta**p * generic(0, sigma * zeta) ** q, zeta)
        yield _equal(name, definition if value.has(sp.Integral) else value)
    yield Paragraph(
        "The kernel", "K(x, y) = E g(f·x/√D) g(f·y/√D), with θ the angle between x and y."
    )
    if has_closed_form(g, ((0,), (0,))):
        yield _equal(sp.Symbol("K"), kernel(g))
    else:
        yield Paragraph("", "It is I2 at m₁ = m₂ = 0, s₁ = |x|/√D, s₂ = |y|/√D and ρ = cos θ.")


def _motion(g: theory.Activation) -> Iterator[Block]:
    yield Heading(1, "Equations of motion")
    if fault := g.obstacle_to_training:
        yield Paragraph("", f"There are none: {fault}.")
        return
    yield Paragraph(
        "",
        "For the squared loss, and the eigenmode τ of the covariance with eigenvalue ρ. M is the "
        "mean of m over the modes, and Q the mean of ρq. In cluster α the fields have mean M and "
        "covariance Q, and the further indices of an integral say which fields it takes.",
    )
    for name, equation in theory.equations_of_motion().items():
        pmse = name == "loss"
        yield _equal(
            sp.IndexedBase("pmse")[equation.lhs.indices] if pmse else equation.lhs, equation.rhs
        )
    for name in ("I43", "I4"):
        yield _equal(sp.Symbol(name), _definition(name))
