"""The sheet, section by section. Each formula for the activation is checked before it is given."""

import math
from collections.abc import Iterator

import sympy as sp

import numerics as nm
import theory
from derivations.report.printers import InOrder
from derivations.report.statements import Block, Formula, Heading, Paragraph
from derivations.sheet import forms
from derivations.sheet.forms import rho
from derivations.sheet.motion import definition, motion
from derivations.sheet.notation import Abbreviations, as_text, swap, with_whole_roots
from derivations.sheet.referee import Referee, mean_square, spectrum
from numerics.codegen.closed_forms import has_closed_form
from theory.dynamics.symbols import g as generic
from theory.features.symbols import POWERS, sigma, zeta
from theory.gaussian import propagation
from theory.gaussian.hermite import exact_coefficient
from theory.gaussian.moments import FIELD, INTEGRALS, Pattern
from theory.gaussian.unevaluated import Expectation
from theory.rules.steps import SGD_STEPS, Steps

ONE_POINT, TWO_POINT = ("I1", "I31", "J1"), ("I2", "I22", "I42", "J2", "I32")
ORDER = 6  # of the last Hermite coefficient that is shown, as a rule
MAX_ORDER = 16  # how far to look for the first that is not zero
# The sheet's own symbols. A parameter with one of these names is renamed.
TAKEN = {"a", "b", "c", "d", "h", "m", "r", "s", "u", "q", "rho", "sigma", "zeta", "x"}

_zero, _one = sp.S.Zero, sp.S.One
_m, _m1, _m2 = sp.symbols("m m_1 m_2", real=True)
_s, _s1, _s2 = sp.symbols("s s_1 s_2", positive=True)


def sheet(
    g: theory.Activation,
    loss: str = "squared",
    teacher: str | None = None,
    modes: bool = False,
    rule: Steps = SGD_STEPS,
) -> Iterator[Block]:
    """g and its derivatives, its moments, its Hermite series, and the equations of motion."""
    yield Heading(1, f"The activation {g}")
    clashes = [s for s in g.symbols if s.name.partition("_")[0] in TAKEN]
    if renamed := {s: sp.Symbol(f"{s}_g", real=True) for s in clashes}:
        names = ", ".join(f"{old} is written {new}" for old, new in renamed.items())
        yield Paragraph("", f"To tell the parameters from other symbols, {names}.")
        values = {f"{renamed.get(s, s)}": g.parameters[s.name] for s in g.symbols}
        given = {name: value for name, value in values.items() if value is not None}
        g = theory.activation(g.expr.xreplace(renamed), **given)
    if g.conditions:
        together = sp.And(*g.conditions)
        plain = sp.simplify(together) if sp.count_ops(together) < 30 else together
        conditions = " and ".join(map(as_text, sp.ordered(sp.And.make_args(plain))))
        yield Paragraph("", f"These formulas hold where {conditions}.")
    own = _Sheet(g)
    for part in (own.derivatives, own.moments, own.centred, own.hermite, own.constants, own.layers):
        yield from part()
    yield from motion(g, loss, teacher, modes, rule)


def _equal(lhs: sp.Basic, rhs: sp.Basic, error: sp.Expr | None = None) -> Formula:
    return Formula(lhs, "=", with_whole_roots(rhs), error, {})


def _over_zeta(body: sp.Expr) -> sp.Expr:
    return Expectation.of(body, zeta, 0, 1)


class _Sheet:
    def __init__(self, g: theory.Activation) -> None:
        self.g, self.abbreviations = g, Abbreviations()
        self.referee = Referee(g, self.abbreviations)
        self.has_values = None not in g.parameters.values()

    def derivatives(self) -> Iterator[Block]:
        for order in range(2 if self.g.obstacle_to_training else 3):
            lhs, rhs = generic(order, theory.x), forms.derivative(self.g, order)
            self.referee.derivative(as_text(lhs), rhs, order)
            yield _equal(lhs, rhs)
        yield Paragraph("", "Φ and φ are the normal CDF and density.")

    def _moment(self, label: str, pattern: Pattern, mean: list, sd: list) -> sp.Expr | None:
        """A moment in closed form, checked; or None if it has no short one."""
        if not has_closed_form(self.g, pattern):
            return None
        if (value := forms.moment(self.g, pattern, mean, sd, self.abbreviations)) is not None:
            self.referee.moment(label, value, pattern, mean, sd)
        return value

    def _definitions(self) -> Iterator[Block]:
        if fresh := [_equal(*pair) for pair in self.abbreviations.not_yet_shown()]:
            yield Paragraph("", "where")
            yield from fresh

    def _integrals(self, names: tuple[str, ...], mean: list, sd: list) -> Iterator[Block]:
        missing, has_swap = [], False
        for name in names:
            orders = INTEGRALS[name]
            if self.g.obstacle_to_training and max(orders) > (self.g.pieces(1).deltas != ()):
                continue  # the slope is infinite, or its own slope is more than a delta
            value = self._moment(name, tuple((n,) for n in orders), mean, sd)
            if value is None:
                missing.append(name)
            else:
                yield _equal(sp.Eq(sp.Symbol(name), definition(name), evaluate=False), value)
                has_swap |= value.has(swap)
        yield from self._definitions()
        if has_swap:
            yield Paragraph("", "and swap exchanges the indices of m and s, also within these.")
        if missing:
            yield Paragraph("", "These have no short closed form, and are computed numerically:")
            yield from (_equal(sp.Symbol(name), definition(name)) for name in missing)

    def moments(self) -> Iterator[Block]:
        yield Heading(1, "One-point moments")
        yield Paragraph("", "λ has the mean m and the standard deviation s.")
        yield from self._integrals(ONE_POINT, [_m], [_s])
        yield Heading(1, "Two-point moments")
        yield Paragraph(
            "",
            "λ₁ and λ₂ have the means m₁ and m₂, the standard deviations s₁ and s₂, and the "
            "correlation ρ. Φ₂(h, k, ρ) and φ₂(h, k, ρ) are the CDF and the density of two "
            "standard normals with that correlation.",
        )
        yield from self._integrals(TWO_POINT, [_m1, _m2], [_s1, _s2])

    def centred(self) -> Iterator[Block]:
        if has_closed_form(self.g, ((0,), (0,))):
            yield Heading(1, "At zero means")
            yield from self._integrals(ONE_POINT, [_zero], [_s])
            yield from self._integrals(TWO_POINT, [_zero] * 2, [_s1, _s2])

    def _coefficients(self, order: int) -> list[sp.Expr] | None:
        """Exact ones while they are short, or else numbers if the parameters have values."""
        try:
            exact = [sp.factor(exact_coefficient(self.g, n)) for n in range(order + 1)]
            if max(map(sp.count_ops, exact)) < 25 or not self.has_values:
                return exact
        except theory.NoClosedFormError:
            if not self.has_values:
                return None
        numbers = [c.evalf(12, chop=1e-20) for c in theory.hermite(self.g, order)]
        floor = 1e-15 * max(map(abs, numbers))  # parameters such as SELU's are rounded
        return [c if abs(c) > floor else _zero for c in numbers]

    def hermite(self) -> Iterator[Block]:
        yield Heading(1, "Hermite coefficients and the kernel")
        yield Paragraph(
            "",
            "With ζ a standard normal, g(ζ) is the sum of c[n] He[n](ζ)/n!. The kernel of two "
            "inputs x and y is I2 at zero means, with s₁ = |x|/√D, s₂ = |y|/√D and ρ the cosine of "
            "their angle. K is the kernel at s₁ = s₂ = 1, which is the sum of c[n]² ρⁿ/n!.",
        )
        sizes = abs(spectrum(self.referee.g, MAX_ORDER))
        first = next((n for n in range(1, len(sizes)) if sizes[n] > 1e-11 * sizes.max()), None)
        terminates = not self.g.pieces().kinks and self.g.expr.is_polynomial(theory.x)
        order = sp.degree(self.g.expr, theory.x) if terminates else max(ORDER, first or 0)
        if (coefficients := self._coefficients(int(order))) is None:
            yield Paragraph("", "Give the parameters values to see the coefficients as numbers.")
            return
        for n, value in enumerate(coefficients):
            self.referee.hermite(f"the Hermite coefficient {n}", value, n)
            yield _equal(sp.IndexedBase("c")[n], value)
        exponent = first or f"more than {MAX_ORDER}"
        yield Paragraph(
            "", f"The information exponent, the first n > 0 with c[n] ≠ 0, is {exponent}."
        )
        K, unit = sp.Function("K")(rho), [_one] * 2
        if not terminates and (whole := self._moment("K", ((0,), (0,)), [_zero] * 2, unit)):
            yield _equal(K, whole)
            yield from self._definitions()
        terms = [c**2 / math.factorial(n) * rho**n for n, c in enumerate(coefficients) if c != 0]
        self.referee.series("the kernel's series", sp.Add(*terms), int(order))
        yield _equal(K, InOrder(*terms or [_zero]), None if terminates else rho ** (order + 1))

    def constants(self) -> Iterator[Block]:
        yield Heading(1, "As a random feature")
        yield Paragraph("", "The constants of C.13:")
        for name, (p, q) in POWERS.items():
            meaning = _over_zeta(zeta**p * generic(0, sigma * zeta) ** q)
            value = self._moment(str(name), ((0,) * q + (FIELD,) * p,), [_zero], [sigma])
            if value is None:
                yield _equal(name, meaning)
                continue
            terms = [t / sigma**p for t in (value.args if isinstance(value, InOrder) else [value])]
            yield _equal(sp.Eq(name, meaning, evaluate=False), InOrder(*terms))
        yield from self._definitions()
        if self.has_values:
            found = nm.feature_constants(self.g, 1.0)
            floor = 1e-11 * max(map(abs, found.values()))
            numbers = (f"{name} = {v * (abs(v) > floor) + 0:.9g}" for name, v in found.items())
            yield Paragraph("", f"At σ = 1, {', '.join(numbers)}.".replace("2 =", "² ="))

    def layers(self) -> Iterator[Block]:
        if self.g.obstacle_to_training:
            return
        yield Heading(1, "In a deep network")
        yield Paragraph("", "A layer's fields have the variance q = s². With")
        means = {propagation.V: 0, propagation.W: 1}
        for mean, order in means.items():
            meaning = _over_zeta(generic(order, _s * zeta) ** 2)
            value = self._moment(str(mean), ((order, order),), [_zero], [_s])
            named = mean(propagation.q)
            yield (
                _equal(named, meaning)
                if value is None
                else _equal(sp.Eq(named, meaning, evaluate=False), value)
            )
        yield from self._definitions()
        sigmas = sp.symbols("sigma_w sigma_b", positive=True)
        variances = propagation.weight_variance, propagation.bias_variance
        usual = {variance: s**2 for variance, s in zip(variances, sigmas, strict=True)}
        edge = propagation.edge_of_chaos()
        yield Paragraph("", "weights of variance σ_w²/width and biases of variance σ_b² give")
        yield _equal(sp.Symbol("q_next"), propagation.VARIANCE_MAP.xreplace(usual))
        yield _equal(sp.Symbol("chi_1"), propagation.CHI.xreplace(usual))
        yield Paragraph(
            "", "The gain keeps q = 1. At the edge of chaos, q is a fixed point and χ₁ = 1:"
        )
        yield _equal(sp.Symbol("gain"), propagation.GAIN)
        yield from (_equal(s**2, value) for s, value in zip(sigmas, edge, strict=True))
        yield Paragraph("", "The neural tangent kernel of two layers is, at zero means,")
        ntk = propagation.tangent_kernel(rho * _s1 * _s2, *sp.symbols("I2 I42"))
        yield _equal(sp.Symbol("Theta"), ntk)
        if self.has_values:
            at_one = {mean(1): mean_square(self.g, order) for mean, order in means.items()}
            formulas = sp.Tuple(propagation.GAIN, *edge).xreplace({propagation.q: _one})
            gain, weights, biases = (float(value) for value in formulas.xreplace(at_one))
            numbers = f"σ_w² = {weights:.8g} and σ_b² = {round(biases, 11) + 0:.7g}"
            edge_text = numbers if biases > -1e-11 else "no variance of the biases is low enough"
            yield Paragraph(
                "", f"The gain is {gain:.8g}. For the edge of chaos at q = 1, {edge_text}."
            )
