"""Real arithmetic on arrays: in doubles, or with many digits. What is not real is NaN."""

import contextlib
import functools
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import NDArray
from scipy import special

from numerics.gaussian import normal
from theory.errors import MixdynError
from theory.gaussian.cdf import NormalCDF

Array = NDArray[Any]

ELEMENTARY = [
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
    "atan2",
]
_GROWING = ["exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc", "gamma"]
_LARGEST_BITS = 400  # of such a function's argument; mpmath could not be stopped on a larger one


class CannotEvaluate(MixdynError):
    """A tree holds something that has no numerical value here."""


def _normal_cdf(h: Array, k: Array | None = None, rho: Array | None = None, *more: Array) -> Array:
    if more:
        raise CannotEvaluate("a normal distribution function of over two variables")
    if k is None or rho is None:
        return special.ndtr(h)
    h, k, rho = np.broadcast_arrays(h, k, rho)
    root = np.sqrt(1 - rho**2)
    return normal.cdf2(h, k, rho, root, (k - rho * h) / root, normal.CHECK)


class Doubles:
    """Quick, and good to some 15 digits between 1e-300 and 1e300."""

    is_precise = False
    eps: Any = float(np.finfo(float).eps)

    def __init__(self) -> None:
        self.constants: dict[str, Any] = {"pi": np.pi, "e": np.e, "oo": np.inf}
        self.functions: dict[str, Callable[..., Array]] = {
            **{name: getattr(np, name) for name in ELEMENTARY},
            "pow": lambda base, power: base ** (power[0] if len(power) == 1 else power),
            "erf": special.erf,
            "erfc": special.erfc,
            "gamma": lambda u: 1 / special.rgamma(u),  # infinite at a pole, so its inverse is 0
            "binomial": special.binom,
            "Phi": _normal_cdf,
            "log_Phi": special.log_ndtr,
        }

    def array(self, values: Any) -> Array:
        """Numbers of any kind, as numbers of this one."""
        return np.array(values, float, ndmin=1)

    def is_finite(self, values: Array) -> Array:
        return np.isfinite(values)

    def foreign(self, function: Any, *arguments: Array) -> Array:
        slots = sp.symbols(f"x:{len(arguments)}")
        try:
            values = np.asarray(sp.lambdify(slots, function(*slots), "scipy")(*arguments), complex)
        except (NameError, TypeError, ValueError, NotImplementedError):
            raise CannotEvaluate(f"{function} in double precision") from None
        return np.where(values.imag == 0, values.real, np.nan)


class Digits(Doubles):
    """Slow, with so many `digits` and no limit on the size of a number."""

    is_precise = True

    def __init__(self, digits: int) -> None:
        self.context = mp = mpmath.mp.clone()
        mp.dps = digits
        self.eps, self.constants = +mp.eps, {"pi": +mp.pi, "e": +mp.e, "oo": mp.inf}
        plain = {name: getattr(mp, name) for name in (*ELEMENTARY, "erf", "erfc", "binomial")}
        plain["pow"] = lambda base, power: mp.inf if base == 0 and power < 0 else base**power
        plain["gamma"] = lambda u: mp.inf if mp.isnpint(u) else mp.gamma(u)
        plain["Phi"] = lambda *h: self._by_sympy(NormalCDF, *h) if h[1:] else mp.ncdf(*h)
        plain["log_Phi"] = lambda h: mp.log(mp.ncdf(h))
        self.functions = {
            name: np.vectorize(functools.partial(self._real, name, function), otypes=[object])
            for name, function in plain.items()
        }

    def _real(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        mp = self.context
        if name in _GROWING and mp.mag(u := arguments[0]) > _LARGEST_BITS:
            settles = name in ("tanh", "erf", "erfc") or (name == "exp" and u < 0)
            return function(mp.inf * mp.sign(u)) if settles else mp.nan
        with contextlib.suppress(ArithmeticError, ValueError):
            value = function(*arguments)
            return mp.nan if mp.im(value) else mp.re(value)
        return mp.nan

    def array(self, values: Any) -> Array:
        def exact(value: Any) -> Any:
            if isinstance(value, Fraction):
                return self.context.mpf(value.numerator) / value.denominator
            return self.context.mpf(value)

        return np.frompyfunc(exact, 1, 1)(np.array(values, object, ndmin=1))

    def is_finite(self, values: Array) -> Array:
        return np.frompyfunc(self.context.isfinite, 1, 1)(values).astype(bool)

    def foreign(self, function: Any, *arguments: Array) -> Array:
        return np.vectorize(functools.partial(self._by_sympy, function), otypes=[object])(
            *arguments
        )

    def _by_sympy(self, function: Any, *arguments: Any) -> Any:
        mp = self.context
        exact = (
            sp.Integer(int(u)) if mp.isint(u) else sp.Float(u._mpf_, mp.dps) for u in arguments
        )
        value = function(*exact).evalf(mp.dps)
        return mp.mpf(value) if value.is_Number and value.is_real else mp.nan


DOUBLES = Doubles()
digits = functools.cache(Digits)

COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": lambda a, b: abs(a - b) > 0,  # so that NaN is neither equal nor unequal
}
