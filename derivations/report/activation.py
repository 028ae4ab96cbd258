"""The theory of one activation, as the blocks of a report."""

from collections.abc import Iterator

import sympy as sp

import numerics as nm
import theory
from derivations.report.outline import Block, Formula, Heading, Paragraph
from numerics.gaussian.closed_forms import has_closed_form
from theory.dynamics.symbols import g as generic
from theory.features.kernels import kernel
from theory.features.low_snr import constants
from theory.features.symbols import POWERS, sigma, zeta
from theory.gaussian.cdf import Face, explicit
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


def _pattern(name: str) -> tuple[tuple[int], ...]:
    return tuple((n,) for n in INTEGRALS[name])


class _Abbreviations:
    """Short names for the long parts that the formulas of a section share."""

    def __init__(self, letter: str) -> None:
        self._letter = letter
        self._names: dict[sp.Expr, sp.Symbol] = {}

    def __call__(self, expr: sp.Expr) -> sp.Symbol:
        name = sp.Symbol(f"{self._letter}_{len(self._names) + 1}", real=True)
        return self._names.setdefault(expr, name)

    def in_denominators(self, expr: sp.Expr) -> sp.Expr:
        """Name each long determinant. They are 1 where the fields have no variance."""

        def named(polynomial: sp.Expr) -> sp.Expr:
            sign = polynomial.as_coeff_Add()[0]
            return sign * self(sp.expand(sign * polynomial))

        bases = {power.base for power in expr.atoms(sp.Pow) if power.exp.is_negative}
        long = (b for b in sp.ordered(bases) if len(b.args) > 3 and abs(b.as_coeff_Add()[0]) == 1)
        return expr.xreplace({base: named(base) for base in long})

    def definitions(self) -> Iterator[Block]:
        if self._names:
            yield Paragraph("Where", "")
        yield from (_equal(name, expr) for expr, name in self._names.items())


def _readable(value: sp.Expr, plain: dict[sp.Symbol, sp.Expr], names_of: _Abbreviations) -> sp.Expr:
    """A moment as a sum over its CDFs and exponentials, in which it is linear."""
    waves = value.has(sp.sin, sp.cos)
    parts = list(sp.ordered(value.atoms(Face) | (set() if waves else value.atoms(sp.exp))))
    marks = {part: sp.Dummy() for part in parts}
    linear = value.xreplace(marks).xreplace(plain)
    terms = [_tidy(sp.expand_mul(linear.xreplace(dict.fromkeys(marks.values(), sp.S.Zero))))]
    for part, mark in marks.items():
        spelled = names_of.in_denominators(_tidy(explicit(part).xreplace(plain)))
        weight = names_of.in_denominators(sp.factor(_tidy(linear.diff(mark))))
        terms.append(weight * (names_of(spelled) if len(parts) > FEW_FACES else spelled))
    return sp.Add(*terms)


def _moments(g: theory.Activation, names: tuple[str, ...]) -> Iterator[Block]:
    size = len(INTEGRALS[names[0]])
    mean, cov = statistics(size)
    sd = sp.symbols("s_1 s_2", positive=True) if size == 2 else [sp.Symbol("s", positive=True)]
    plain = {cov[i][i]: sd[i] ** 2 for i in range(size)}
    plain |= (
        {cov[0][1]: sp.Symbol("rho") * sd[0] * sd[1]} if size == 2 else {mean[0]: sp.Symbol("m")}
    )
    numerical = [name for name in names if not has_closed_form(g, _pattern(name))]
    names_of = _Abbreviations("FG"[size - 1])
    for name in names:
        if name not in numerical:
            yield Paragraph(name, "")
            yield _equal(
                _definition(name), _readable(closed_form(g, _pattern(name)), plain, names_of)
            )
    yield from names_of.definitions()
    for name in numerical:
        yield _equal(sp.Symbol(name), _definition(name))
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
    if None not in g.parameters.values():
        numbers = (f"{name} = {value:.9g}" for name, value in nm.feature_constants(g, 1.0).items())
        yield Paragraph("", f"At σ = 1, {', '.join(numbers)}.".replace("2 =", "² ="))
    yield Paragraph(
        "The kernel", "K(x, y) = E g(f·x/√D) g(f·y/√D), with θ the angle between x and y."
    )
    if has_closed_form(g, ((0,), (0,))):
        value = kernel(g)
        # A long product cannot be broken across lines, but a sum can.
        yield _equal(
            sp.Symbol("K"), sp.expand_mul(value, deep=False) if sp.count_ops(value) > 40 else value
        )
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
