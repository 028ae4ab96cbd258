"""The two sides at one exact point, to 30 digits where their integrals allow it."""

import functools
from dataclasses import dataclass

import sympy as sp

from derivations.checking import integration
from derivations.checking.calculus import AVERAGES, outermost
from derivations.checking.closed_forms import PENDING, carried_out, closed
from derivations.checking.domain import Point
from derivations.checking.integration import Bounded
from derivations.checking.statement import Inconclusive, Method, NotFinite
from theory.errors import InputError
from theory.gaussian.cdf import NormalCDF, in_erf

LARGEST_POWER = 500  # SymPy would work out a higher one digit by digit, and could not be stopped

NOT_REAL = "not a finite real number"
DIGITS = 44
MANY_DIGITS = 1200  # where terms cancel, as in 1 − tanh(1000)
SERIES_TERMS = 32  # of a series that has no closed form
HUGE = sp.Float(10) ** 5000
_GROWING = (sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.gamma)


@dataclass(frozen=True)
class Values:
    """A side is None if it is not a finite real number. A gap under `noise` counts as zero. They
    are `is_blind` if one side is known well, but is smaller than the noise of the other."""

    lhs: sp.Float | None
    rhs: sp.Float | None
    noise: sp.Float
    method: Method
    is_blind: bool = False

    @property
    def gap(self) -> sp.Float:
        if self.lhs is None or self.rhs is None:
            raise NotFinite("a side is not a finite real number")
        return sp.Float(abs(self.lhs - self.rhs))

    def shown(self) -> dict[str, str]:
        """The sides, with enough digits to tell them apart."""
        sides, digits = {"left side": self.lhs, "right side": self.rhs}, 5
        if self.lhs is not None and self.rhs is not None and self.gap:
            digits = max(5, int(sp.log(max(abs(self.lhs), abs(self.rhs)) / self.gap, 10)) + 3)
        return {
            name: NOT_REAL if side is None else str(side.n(digits)) for name, side in sides.items()
        }


def at_point(sides: sp.Tuple, point: Point, by_rules: bool = True) -> sp.Tuple:
    """The sides with numbers for their symbols, and closed forms for their expectations."""
    sizes = [power.exp for power in sides.atoms(sp.Pow)]
    sizes += [call.args[0] for call in sides.atoms(sp.factorial, sp.gamma, sp.binomial)]
    for size in (size.xreplace(point) for size in sizes if size.free_symbols):
        if size.is_Rational and max(abs(size), size.q / 1000) > LARGEST_POWER:
            raise Inconclusive("a power is too large to work out")
    return sp.Tuple(*(_side_at(side, point, by_rules) for side in sides))


def _side_at(side: sp.Expr, point: Point, by_rules: bool) -> sp.Expr:
    try:
        return (closed if by_rules else carried_out)(side.xreplace(point))
    except (InputError, TypeError, ValueError):  # it diverges, or compares what is not real
        return sp.nan


def values(sides: sp.Tuple, known: dict[sp.Expr, Bounded] | None = None) -> Values:
    """Two sides without free symbols, as numbers. `known` has estimates of their integrals."""
    estimates = known or {
        node: _estimate(node) for node in outermost(sides, *AVERAGES, *PENDING, sp.Sum)
    }
    found = _values(sides, estimates, DIGITS)
    if estimates or any(cdf.args[1:] for cdf in sides.atoms(NormalCDF)):
        return found
    if found.lhs is None or found.rhs is None:
        is_enough = not sides.has(sp.erf, sp.tanh, NormalCDF)  # else 1 − erf may have become 0
    else:
        is_enough = found.noise <= 1e-20 * max(abs(found.lhs), abs(found.rhs))
    return found if is_enough else _values(sp.Tuple(*map(_with_tails, sides)), {}, MANY_DIGITS)


def _with_tails(expr: sp.Expr) -> sp.Expr:
    """With erfc for each erf that is near ±1, so that the ones cancel exactly."""
    expr = in_erf(expr)
    far = (call for call in expr.atoms(sp.erf) if (abs(call.args[0]) - 5).is_positive)
    tails = {u: sp.sign(u.args[0]) * (1 - sp.erfc(abs(u.args[0]))) for u in far}
    return sp.expand_mul(expr.xreplace(tails)) if tails else expr


def _estimate(node: sp.Expr) -> Bounded:
    if isinstance(node, AVERAGES):
        return integration.estimate(node)
    if isinstance(node, sp.Sum):
        return _series(node)
    if not isinstance(node, sp.Limit) or node.args[1].is_integer:
        raise Inconclusive("a derivative or a limit could not be taken")
    body, x, point, side = node.args
    found = []
    for sign in ({"+": 1, "-": -1}[own] for own in str(side)):
        for distance in (sp.Rational(sign, 10**10), sp.Rational(sign, 10**7)):
            near = point + distance if point.is_finite else -1 / distance
            found.append(values(at_point(sp.Tuple(body, 0), {x: near})))
    if not (real := [own for own in found if own.lhs is not None]):
        raise Inconclusive("a limit is taken where its body is not real")
    spread = max(abs(own.lhs - real[0].lhs) + own.noise for own in real)  # type: ignore[operator]
    if spread > 1e-3 * (1 + abs(real[0].lhs)):  # type: ignore[arg-type]
        raise Inconclusive("a limit does not exist, or is approached too slowly")
    return Bounded(real[0].lhs, 3 * spread, Method.CUBATURE)


def _series(node: sp.Sum) -> Bounded:
    """SymPy's own `evalf` may stop before the largest terms of a series."""
    *inner, (k, first, last) = node.limits
    body = sp.Sum(node.function, *inner) if inner else node.function
    if not body.has(*AVERAGES, *PENDING) and not (total := node.doit()).has(sp.Sum):
        found = values(sp.Tuple(total, 0))
        return Bounded(sp.nan if found.lhs is None else found.lhs, found.noise, found.method)
    if not (first.is_Integer and (last.is_Integer or last == sp.oo) and first <= last + 1):
        raise Inconclusive("a sum has ends that cannot be tried")
    indices = range(first, first + SERIES_TERMS if last == sp.oo else last + 1)
    terms = [values(at_point(sp.Tuple(body, 0), {k: sp.Integer(n)})) for n in indices]
    sizes, error = [term.gap for term in terms], sum(term.noise for term in terms)
    if last == sp.oo:
        if not max(sizes[-4:]) <= min(max(sizes[-12:-8]) / 10, 1e-6 * max(sizes)):
            raise Inconclusive("a series diverges, or converges too slowly")
        error += 10 * max(sizes[-4:])
    method = Method.weakest(Method.DIGITS, *(term.method for term in terms))
    return Bounded(sp.Float(sp.Add(*(term.lhs for term in terms)), DIGITS), error, method)


def _values(sides: sp.Tuple, estimates: dict[sp.Expr, Bounded], digits: int) -> Values:
    central = {node: found.value for node, found in estimates.items()}
    method = Method.weakest(Method.DIGITS, *(found.method for found in estimates.values()))
    lost = [node for node in central if central[node] is sp.nan]
    sides = sp.Tuple(*(sp.nan if side.has(*lost) else side for side in sides))
    lhs, rhs = _numbers(sides.xreplace(central), digits)
    if lhs is None or rhs is None:
        return Values(lhs, rhs, sp.Float(0), method)
    moved = (central | {node: found.value + found.error} for node, found in estimates.items())
    others = [_numbers(sides.xreplace(change), digits) for change in moved]
    rounding = sp.Float(1e-30) * max(abs(lhs), abs(rhs))
    if not abs(lhs - rhs) < rounding:  # only then can digits lost to cancellation matter
        others.append(_numbers(sides.xreplace(central), digits, sp.Float(10) ** (3 - digits)))
    noises = [rounding / 2] * 2
    for left, right in others:
        if left is None or right is None:
            raise Inconclusive("a side is on the edge of the real numbers")
        noises = [noises[0] + 2 * abs(left - lhs), noises[1] + 2 * abs(right - rhs)]
    pairs = zip((lhs, rhs), noises, strict=True)
    is_blind = any(10 * own < abs(side) < sum(noises) for side, own in pairs)
    return Values(lhs, rhs, sum(noises), method, is_blind)


def _numbers(sides: sp.Tuple, digits: int, nudge: sp.Expr = sp.S.Zero) -> list[sp.Float | None]:
    found = []
    for side in sides:
        number = _evaluated(side, digits, nudge)
        real, imaginary = number.as_real_imag()
        if not (number.has(sp.nan, sp.zoo) or (real.is_Number and imaginary.is_Number)):
            raise Inconclusive("a side cannot be evaluated as a number")
        is_finite = real.is_finite and imaginary.is_finite
        if is_finite and abs(real) > HUGE:
            raise Inconclusive("a number is too large to work with")
        is_real = is_finite and abs(imaginary) <= 1e-30 * abs(real) + 1e-100
        found.append(sp.Float(real, DIGITS) if is_real else None)
    return found


@functools.lru_cache(maxsize=4096)
def _evaluated(expr: sp.Expr, digits: int, nudge: sp.Expr) -> sp.Expr:
    """At a fixed precision, with each sum moved by a `nudge` of its largest term.

    `evalf` would chase a cancellation with ever more digits, in steps that cannot be interrupted.
    """
    is_plain = expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sp.Function)
    if not is_plain or isinstance(expr, sp.Piecewise):
        return expr.evalf(digits)
    parts = [part if part.is_Rational else _evaluated(part, digits, nudge) for part in expr.args]
    sizes = [abs(part) for part in parts if part.is_Number and part.is_finite]
    if isinstance(expr, _GROWING) and max(sizes, default=0) > 1e30:
        raise Inconclusive("a number is too large to work with")
    value = expr.func(*parts).evalf(digits)
    if isinstance(expr, NormalCDF) and parts[1:]:  # it is a sum of terms of order 1
        return value + nudge
    return value + nudge * max(sizes, default=0) if expr.is_Add else value


def decimal(value: sp.Expr) -> str:
    """A value as text, with fractions as decimals: those of a point have few digits."""
    fractions = {number for number in sp.S(value).atoms(sp.Rational) if number.q > 1}
    return str(sp.sstr(sp.S(value).xreplace({q: q.n() for q in fractions}), full_prec=False))
