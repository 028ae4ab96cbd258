"""Numerical integrals with a bound on their error. They share nothing with `theory.expect`."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import sympy as sp
from scipy import integrate

from derivations.checking.calculus import AVERAGES
from derivations.checking.closed_forms import PENDING
from derivations.checking.grids import on_grid
from derivations.checking.statement import Inconclusive, Method
from theory.activations.vetting import SWITCHES
from theory.gaussian.unevaluated import Expectation

DIGITS = 34
STANDARD_ERRORS = 5  # a true statement is refuted once in 1.7 million times
_SAMPLES = 2_000_000
_SAFETY = 30  # an integrator only estimates its error


class Bounded(NamedTuple):
    """The value of an integral, and a bound on its error."""

    value: sp.Float
    error: Any  # a float, or one of SymPy's where that would underflow
    method: Method


@functools.lru_cache(maxsize=1024)
def estimate(node: Expectation | sp.Integral) -> Bounded:
    """The value of an expectation or of an integral that has no free symbols. It is NaN if it is
    seen to diverge."""
    if node.has(sp.zoo, sp.nan):
        return Bounded(sp.nan, 0.0, Method.DIGITS)
    if node.has(sp.DiracDelta, *PENDING):
        raise Inconclusive("a delta or a limit under an integral that has no closed form")
    if any(len(limit) != 3 for part in node.atoms(sp.Integral) for limit in part.limits):
        raise Inconclusive("only definite integrals are computed")
    if node.args[0].has(*AVERAGES) or (isinstance(node, sp.Integral) and node.limits[1:]):
        return _by_grids(node)
    if isinstance(node, sp.Integral):
        return _on_line(node.function, *node.limits[0])
    # In standard variables, the mass of the integrand lies where the integrators look for it.
    spreads = [sp.sqrt(variance) for variance in node.cov.diagonal()]
    law = zip(node.variables, node.mean, spreads, strict=True)
    body = node.body.xreplace({u: mean + spread * u for u, mean, spread in law})
    if len(spreads) == 1:
        (u,) = node.variables
        return _on_line(body * sp.exp(-(u**2) / 2) / sp.sqrt(2 * sp.pi), u, -sp.oo, sp.oo)
    if len(spreads) == 2 and not body.has(*SWITCHES):  # where it is as good, a grid is quicker
        with contextlib.suppress(Inconclusive):
            if (quick := _by_grids(node)).error < 1e-11 * abs(quick.value):
                return quick
    scales = np.array([float(spread) or 1.0 for spread in spreads])
    correlation = np.array(node.cov, dtype=float) / np.outer(scales, scales)
    function = sp.lambdify(node.variables, body, ["scipy", "numpy"])
    with np.errstate(all="ignore"):
        # Adaptive cubature can step over what is narrow, and not know it.
        widths = (width for u in node.variables for _, width in _centres_and_widths(body, u))
        is_broad = all(width > 0.05 for width in widths)
        if len(spreads) <= 3 and is_broad and np.linalg.eigvalsh(correlation)[0] > 2e-3:
            cuts = [[-np.inf, *map(float, _kinks(body, u)), np.inf] for u in node.variables]
            if found := _cubature(function, correlation, cuts):
                return found
        origin = np.zeros(len(spreads))
        return sampled(
            lambda rng: function(*rng.multivariate_normal(origin, correlation, _SAMPLES).T)
        )


def _by_grids(node: sp.Expr) -> Bounded:
    (value, size), (other, _) = (on_grid(node, is_fine) for is_fine in (True, False))
    if not abs(value - other) < 1e-3 * size:
        raise Inconclusive("a multiple integral diverges, or its quadrature did not converge")
    return Bounded(
        sp.Float(value, DIGITS), _SAFETY * abs(value - other) + 1e-14 * size, Method.CUBATURE
    )


def sampled(sampler: Callable[[np.random.Generator], Any]) -> Bounded:
    """The mean of independent samples, with a confidence bound."""
    samples = np.asarray(sampler(np.random.default_rng(0)), dtype=float)
    squares = (samples - samples.mean()) ** 2
    # The bound needs a variance, and one that no single sample dominates.
    if not squares.max() < 0.2 * squares.sum():
        raise Inconclusive("the samples are constant, or too heavy-tailed for a confidence bound")
    error = STANDARD_ERRORS * np.sqrt(squares.mean() / (samples.size - 1))
    error += 10 * np.abs(samples).max() / samples.size  # for what is too rare to be drawn
    return Bounded(sp.Float(samples.mean(), DIGITS), float(error), Method.SAMPLING)


def _on_line(body: sp.Expr, u: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Bounded:
    function = sp.lambdify(u, body, "mpmath", docstring_limit=0, cse=not body.has(sp.Piecewise))
    ends = sorted((low, high))
    poles = [p for p in _singularities(body, u) if ends[0] <= p <= ends[1]]
    unseen = _unseen_mass(function, {*ends, *poles}, ends)
    if unseen == mp.inf:
        return Bounded(sp.nan, 0.0, Method.DIGITS)
    marks = {*_kinks(body, u), *_curved_kinks(body, u), *poles, -4, 0, 4}
    features = _centres_and_widths(body, u)
    # The nodes around a narrow feature far from 0 have lost some of their digits.
    loss = max([1, *(float(abs(centre) / width) for centre, width in features)])
    if loss > 10.0 ** (DIGITS - 10):
        raise Inconclusive("an integrand is too narrow for quadrature")
    for centre, width in features:
        steps = [width * 8**n for n in range(12) if width * 8**n < 0.5]
        is_weighted = body.has(sp.exp(-(u**2) / 2))
        # Without the standard weight, this function alone may set the scale of the mass.
        steps += [0] if is_weighted else [width, 4 * width, 12 * width]
        if abs(centre) < 40 or not is_weighted:
            marks |= {centre + side * step for side in (-1, 0, 1) for step in steps}
    inside = sorted(cut for cut in marks if ends[0] < cut < ends[1])
    with mp.workdps(DIGITS):
        cuts = [sp.S(cut)._to_mpmath(mp.mp.prec) for cut in (ends[0], *inside, ends[1])]
        safe = _avoiding_zero_division(function)
        # mpmath's tolerance is absolute, so the integrand is scaled to about 1.
        size = mp.quad(lambda u: abs(safe(u)), cuts, maxdegree=2) or mp.mpf(1)
        for _ in range(2):
            value, error = mp.quad(lambda u, size=size: safe(u) / size, cuts, error=True)
            value, error, before, size = (
                value * size,
                error * size,
                size,
                max(size, abs(value * size)),
            )
            if not size > 1e3 * before:
                break
        if not isinstance(value, mp.mpf) or not error + unseen <= 1e-8 * size < mp.inf:
            raise Inconclusive("an integral diverges, or quadrature did not converge")
        bound = sp.Float(_SAFETY * (error + unseen) + size * loss * 10.0 ** (3 - DIGITS))
        return Bounded(sp.Float(value if low < high else -value, DIGITS), bound, Method.DIGITS)


def _singularities(body: sp.Expr, u: sp.Symbol) -> set[sp.Expr]:
    """The real zeros of the polynomials of which `body` takes a root, an inverse or a logarithm."""
    bases = [p.base for p in body.atoms(sp.Pow) if not (p.exp.is_integer and p.exp.is_positive)]
    bases += [call.args[0] for call in body.atoms(sp.log)]
    plain = (base.args[0] if isinstance(base, sp.Abs) else base for base in bases)
    simple = (base for base in plain if base.is_polynomial(u) and 0 < sp.degree(base, u) < 3)
    return {root for base in simple for root in sp.roots(base, u) if root.is_real}


def _unseen_mass(function: Callable[[Any], Any], places: set[sp.Expr], ends: list[sp.Expr]) -> Any:
    """The mass nearer to the `places` than the nodes of quadrature come, which it cannot notice.
    It is extrapolated as a power of the distance, and is infinite if that does not fall."""
    total = mp.mpf(0)
    for place, side in itertools.product(places, (1, -1)):
        if place == ends[side > 0]:
            continue
        with mp.workdps(4 * DIGITS), contextlib.suppress(ArithmeticError, TypeError):
            distances = [mp.mpf(10) ** -n for n in range(DIGITS - 12, DIGITS)]
            if place.is_finite:
                centre = place._to_mpmath(mp.mp.prec)
                steps = [side * d * (abs(centre) or 1) for d in distances]
            else:
                centre, steps = 0, [-side / d for d in distances]
            masses = [function(centre + step) * step for step in steps]
            if not all(masses):
                continue
            falls = [mp.log(abs(a / b)) for a, b in itertools.pairwise(masses)]
            if max(falls) < 1e-15 and len({mass > 0 for mass in masses}) == 1:
                return mp.inf
            total += abs(masses[-1]) * (1 + 3 / max(min(falls), 1e-6))
    return total


def _cubature(
    function: Callable[..., Any], correlation: np.ndarray, cuts: Sequence[Sequence[float]]
) -> Bounded | None:
    precision = np.linalg.inv(correlation)
    volume = np.sqrt(np.linalg.det(2 * np.pi * correlation))

    def weighted(points: np.ndarray) -> np.ndarray:
        density = np.exp(-np.sum(points @ precision * points, axis=1) / 2) / volume
        return np.where(density > 0, function(*points.T) * density, 0.0)

    value, error = 0.0, 0.0
    for box in itertools.product(*map(itertools.pairwise, cuts)):
        # SciPy mishandles a lower limit of −∞ with a finite upper one, so those axes are mirrored.
        sign = np.array([-1.0 if low == -np.inf else 1.0 for low, _ in box])
        low, high = np.sort(sign * np.array(box).T, axis=0)
        part = integrate.cubature(
            lambda points, sign=sign: weighted(sign * points),
            low,
            high,
            rtol=1e-13,
            atol=1e-15,
            max_subdivisions=400 if len(cuts) == 2 else 60,
        )
        value, error = value + part.estimate, error + part.error
    if not error < 1e-7 * (1 + abs(value)):
        return None
    bound = _SAFETY * error + 1e-14 * (1 + abs(value))
    return Bounded(sp.Float(value, DIGITS), float(bound), Method.CUBATURE)


def _avoiding_zero_division(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A node may fall on a removable singularity, as in sin(u)/u."""

    def safe(u: Any) -> Any:
        try:
            return function(u)
        except ZeroDivisionError:
            return function(u + mp.eps * (abs(u) + mp.eps))

    return safe


def _centres_and_widths(body: sp.Expr, u: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """The centre and the width of each function of something linear in `u`, or of its square."""
    inner = [call.args[0] for call in body.atoms(sp.Function) if not isinstance(call, SWITCHES)]
    inner += [power.base for power in body.atoms(sp.Pow) if not power.exp.is_positive]
    found = []
    for argument in inner:
        if argument.is_polynomial(u) and (slope := argument.diff(u)).free_symbols <= {u} and slope:
            rest = argument.xreplace(dict.fromkeys(argument.free_symbols, sp.S.Zero))
            if slope.is_number:
                found.append((-rest / slope, 1 / abs(slope)))
            elif (curvature := slope.diff(u)).is_number and curvature:
                found.append((-slope.subs(u, 0) / curvature, abs(curvature) ** -sp.S.Half))
    return [(centre.n(DIGITS), width.n(DIGITS)) for centre, width in found]


def _curved_kinks(body: sp.Expr, u: sp.Symbol) -> Iterator[sp.Float]:
    """Where any other switch changes sides, within the reach of a standard normal."""
    grid = np.linspace(-12, 12, 2401) + 1e-4
    for gap in switches(body):
        if gap.free_symbols == {u} and not gap.diff(u).is_number:
            with np.errstate(all="ignore"):
                signs = np.sign(sp.lambdify(u, gap, ["scipy", "numpy"])(grid))
            function = sp.lambdify(u, gap, "mpmath")
            for i in np.flatnonzero(signs[:-1] * signs[1:] < 0)[:40]:
                with mp.workdps(DIGITS):
                    root = mp.findroot(function, (grid[i], grid[i + 1]), "anderson", verify=False)
                yield sp.Float(root, DIGITS)


def switches(expr: sp.Basic) -> list[sp.Expr]:
    """What changes sign where `expr` has a kink or a jump."""
    gaps = [switch.args[0] for switch in expr.atoms(sp.Abs, sp.sign, sp.Heaviside)]
    for switch in expr.atoms(sp.Max, sp.Min, sp.core.relational.Relational):
        gaps += [a - b for a, b in itertools.combinations(switch.args, 2)]
    return sorted(set(gaps), key=sp.default_sort_key)


def _kinks(body: sp.Expr, u: sp.Symbol) -> list[sp.Expr]:
    """Where a switch that is linear in `u` alone changes sides."""
    linear = (gap for gap in switches(body) if gap.free_symbols == {u} and gap.diff(u).is_number)
    return sorted({-gap.subs(u, 0) / gap.diff(u) for gap in linear})
