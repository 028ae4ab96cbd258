"""Rewrites an expression so that large exponentials cancel before they can overflow, and so that
small values keep their digits."""

from typing import Any

import sympy as sp

maximum = sp.Function("maximum", real=True)
minimum = sp.Function("minimum", real=True)
expm1, log1p, erfc = (sp.Function(name, real=True) for name in ("expm1", "log1p", "erfc"))

_LARGEST = 700  # exp of this is still a double
_MOST_SWITCHES = 4  # whose cases are combined, since each doubles their number


class largest(sp.Function):
    """The maximum of an indexed expression over the index that is its second argument."""

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return self.args[0].free_symbols - {self.args[1]}


class unless_zero(sp.Function):
    """unless_zero(mantissa, exponent): the exponent, or −10¹⁰⁰ where the mantissa is zero."""

    def _numpycode(self, printer: Any) -> str:
        return "where({} == 0, -1e100, {})".format(*map(printer._print, self.args))


def without_overflow(expr: sp.Expr) -> sp.Expr:
    """An equal expression that stays finite wherever its value is below e⁷⁰⁰."""
    mantissa, exponent = _scaled(expr)
    return mantissa * sp.exp(minimum(exponent, _LARGEST)) if exponent != 0 else mantissa


def stable(expr: sp.Expr) -> sp.Expr:
    """`without_overflow` in each case that `expr` has, where exponentials can then cancel."""
    has_few = len(expr.atoms(sp.Piecewise)) <= _MOST_SWITCHES
    return without_overflow(sp.piecewise_fold(expr) if has_few else expr)


def _without_cancellation(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """`_scaled` for log(1 + eᵘ), and for multiples of eᵘ − 1."""
    is_log = isinstance(expr, sp.log)
    total = expr.args[0] if is_log else expr
    if not total.is_Add or len(total.args) != 2 or len(calls := total.atoms(sp.Function)) != 1:
        return None
    (call,) = calls
    constant, term = total.as_independent(call, as_Add=True)
    u, ratio = call.args[0], term / (constant * call)
    if is_log:
        is_softplus = isinstance(call, sp.exp) and constant == ratio == 1
        return (maximum(u, 0) + log1p(sp.exp(-abs(u))), sp.S.Zero) if is_softplus else None
    if isinstance(call, sp.exp) and ratio == -1:
        return constant * sp.sign(u) * expm1(-abs(u)), maximum(u, 0)
    return None


def _with_tails(total: sp.Add) -> sp.Expr:
    """A sum in which each a(1 ± tanh u), a(1 − tanh² u) and a(1 ± erf u) is one term that keeps its
    digits as it vanishes."""
    for term in total.args:
        for call, power in term.as_powers_dict().items():
            is_fit = isinstance(call, sp.tanh | sp.erf) and power == 1
            is_fit |= isinstance(call, sp.tanh) and power == 2
            for sign in (1, -1) if is_fit else ():
                if (rest := sign * term / call**power) not in total.args or (power, sign) == (2, 1):
                    continue
                u = without_overflow(sign * call.args[0])
                small = sp.exp(-2 * abs(u))
                if isinstance(call, sp.erf):
                    whole = erfc(-u)
                elif power == 1:
                    whole = 2 * sp.exp(2 * minimum(u, 0)) / (1 + small)
                else:
                    whole = 4 * small / (1 + small) ** 2
                return total - term - rest + rest * _Settled(whole)
    return total


class _Settled(sp.Function):
    """A part that is already in its final form."""


def _may_vanish(mantissa: sp.Expr) -> bool:
    """Whether it can round to zero, as tanh or erf saturates or an exponential underflows."""
    underflows = any(isinstance(factor, sp.exp) for factor in sp.Mul.make_args(mantissa))
    return underflows or mantissa.has(sp.tanh, sp.erf, erfc, sp.Abs)


def _scaled(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A moderate mantissa and an exponent, with expr = mantissa × exp(exponent)."""
    zero = sp.S.Zero
    if expr.is_number or not expr.has(sp.exp, sp.sinh, sp.cosh, sp.tanh, sp.erf, sp.Pow, _Settled):
        return expr, zero
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((without_overflow(value), test) for value, test in expr.args)), zero
    if isinstance(expr, _Settled):
        return expr.args[0], zero
    if isinstance(expr, sp.Add) and (paired := _with_tails(expr)) != expr:
        return _scaled(paired)
    if exact := _without_cancellation(expr):
        return exact
    if isinstance(expr, sp.sinh | sp.cosh):
        u, sign = expr.args[0], 1 if isinstance(expr, sp.cosh) else -1
        return _scaled((sp.exp(u) + sign * sp.exp(-u)) / 2)
    if isinstance(expr, sp.exp):
        exponent = without_overflow(expr.args[0])
        return (sp.exp(exponent), zero) if exponent.is_nonpositive else (sp.S.One, exponent)
    if expr.is_Pow and expr.base.is_number and expr.base.is_positive:
        return sp.S.One, without_overflow(expr.exp) * sp.log(expr.base)
    if expr.is_Pow:
        mantissa, exponent = _scaled(expr.base)
        power = without_overflow(expr.exp)
        return mantissa**power, exponent * power
    if isinstance(expr, sp.log):
        mantissa, exponent = _scaled(expr.args[0])
        return sp.log(mantissa) + exponent, zero
    if isinstance(expr, sp.Sum):
        mantissa, exponent = _scaled(expr.function)
        top = exponent
        for index in expr.variables:
            top = largest(top, index) if index in top.free_symbols else top
        return sp.Sum(mantissa * sp.exp(exponent - top), *expr.limits), top
    if not (expr.is_Add or expr.is_Mul):
        return expr.func(*map(without_overflow, expr.args)), zero
    mantissas, exponents = zip(*map(_scaled, expr.args), strict=True)
    if expr.is_Mul:
        return sp.Mul(*mantissas), sp.Add(*exponents)
    # A term that has been switched off must not set the scale.
    exponents = tuple(
        unless_zero(m, e) if e != 0 and _may_vanish(m) else e
        for m, e in zip(mantissas, exponents, strict=True)
    )
    top, *others = sp.ordered(set(exponents))
    for other in others:
        top = maximum(top, other)
    return sp.Add(*(m * sp.exp(e - top) for m, e in zip(mantissas, exponents, strict=True))), top
