"""Each formula of the sheet against quadrature, which shares no closed form with it."""

import functools
import math
from collections.abc import Callable

import mpmath as mp
import numpy as np
import sympy as sp

from derivations.sheet.forms import rho
from derivations.sheet.notation import Abbreviations
from numerics.codegen import activations
from numerics.errors import ComputationError
from numerics.gaussian.moments import Moments, by_quadrature
from theory import Activation, InputError, x
from theory.gaussian.moments import Pattern

TOLERANCE = 1e-7
# Means, standard deviations and a correlation. No two coincide, and none is 0 or 1.
LAWS = (((0.37, -0.61), (1.23, 0.71), 0.43), ((-1.3, 0.83), (0.57, 1.9), -0.79))


class Referee:
    """Raises `ComputationError` for a formula that is wrong, or that holds a stray symbol."""

    def __init__(self, g: Activation, abbreviations: Abbreviations) -> None:
        self._abbreviations = abbreviations
        self.g = g.with_parameters(**{s.name: float(v) for s, v in g.point.items()})
        # A default such as alpha = 1 would hide a wrong power of it.
        moved = {
            s: value * sp.Rational(107 + i, 100) for i, (s, value) in enumerate(g.point.items())
        }
        try:
            other = g.with_parameters(**{s.name: float(v) for s, v in moved.items()})
        except InputError:
            other = self.g
        is_same_form = all(other.pieces(n) == g.pieces(n) for n in range(3))
        self._versions = self.g, other if is_same_form else self.g

    def _require(
        self, label: str, formula: sp.Expr, point: dict, truth: Callable[[Activation], float]
    ) -> None:
        """Compare `formula` at `point` with the `truth`, for each set of parameter values."""
        whole = self._abbreviations.spelled_out(formula.doit(deep=False))
        for g in dict.fromkeys(self._versions[: 1 + whole.has(*self.g.symbols)]):
            number = whole.xreplace({s: sp.Float(v, 20) for s, v in (g.point | point).items()})
            value, expected = number.evalf(), truth(g)
            size = abs(expected) + 1e-3 * _size(g)
            if not (
                value.is_real and value.is_number and abs(value - expected) <= TOLERANCE * size
            ):
                raise ComputationError(
                    f"the formula for {label} of {g} fails its check: it gives {value}, but "
                    f"quadrature gives {expected:.15g}. This is a fault of mixdyn's"
                )

    def moment(self, label: str, formula: sp.Expr, pattern: Pattern, mean: list, sd: list) -> None:
        """Check a moment under each of `LAWS`, which set the symbols in `mean` and `sd`."""
        for means, spreads, correlation in LAWS:
            given = zip([*mean, *sd], [*means[: len(sd)], *spreads[: len(sd)]], strict=True)
            point = {s: value for s, value in given if s.is_Symbol} | {rho: correlation}
            m, s = (np.array([float(u.xreplace(point)) for u in own]) for own in (mean, sd))
            cov = np.outer(s, s) * np.where(np.eye(len(s)), 1, correlation)
            self._require(label, formula, point, functools.partial(_moment, pattern, m, cov))

    def derivative(self, label: str, formula: sp.Expr, order: int) -> None:
        """Check a derivative by differences of g, away from kinks. Moments check the deltas."""
        smooth = formula.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        near_kinks = (k + d for k in activations.kinks(self.g) for d in (-0.3, 0.3))
        for place in (-2.9, 0.413, *near_kinks):
            self._require(label, smooth, {x: place}, functools.partial(_slope, place, order))

    def hermite(self, label: str, formula: sp.Expr, order: int) -> None:
        """Check the Hermite coefficient of that `order`."""
        root = math.sqrt(math.factorial(order))
        self._require(label, formula / root, {}, lambda g: spectrum(g, order)[order])

    def series(self, label: str, formula: sp.Expr, order: int) -> None:
        """Check the kernel's series in ρ, up to that `order`."""
        powers = 0.7 ** np.arange(order + 1)
        self._require(label, formula, {rho: 0.7}, lambda g: spectrum(g, order) ** 2 @ powers)


@functools.lru_cache(maxsize=256)
def spectrum(g: Activation, order: int) -> np.ndarray:
    """E[g Heₙ]/√n! for n = 0, …, `order`."""
    functions = [activations.function(g, 0)]
    return Moments.of(g).quadrature.hermite(functions, np.zeros(1), np.ones(1), order + 1)[0][0, 0]


def mean_square(g: Activation, order: int) -> sp.Float:
    """That of a derivative of g at a standard normal."""
    return sp.Float(_moment(((order, order),), np.zeros(1), np.ones((1, 1)), g))


def _moment(pattern: Pattern, mean: np.ndarray, cov: np.ndarray, g: Activation) -> float:
    return by_quadrature(g, (pattern,), mean[:, None], cov[..., None]).item()


@functools.lru_cache(maxsize=16)
def _size(g: Activation) -> float:
    """A typical size of the moments of g, which sets the tolerance for one near zero."""
    square = _moment(((0, 0),), np.zeros(1), np.full((1, 1), 2.0), g)
    return max(square, math.sqrt(square))


def _slope(place: float, order: int, g: Activation) -> float:
    with mp.workdps(30):
        return float(mp.diff(sp.lambdify(x, g.expr.xreplace(g.point), "mpmath"), place, order))
