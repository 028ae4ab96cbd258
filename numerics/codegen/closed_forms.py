"""The closed forms of an activation's moments, as code."""

import functools
import itertools
import math

import numpy as np
import sympy as sp

import theory
from numerics.codegen import activations, cache
from numerics.codegen.source import Part, source
from theory.activations.overflow import maximum
from theory.gaussian import moments as symbolic
from theory.gaussian.orthants import Face
from theory.gaussian.patterns import Pattern
from theory.gaussian.rules import average
from theory.gaussian.terms import of_pieces

MOST_FIELDS = 4
MOST_TERMS = 300  # monomials in an integrand; a longer closed form takes too long to derive
MOST_CANCELLATION = 1e6  # leaves ten digits

_level = sp.Symbol("level")


@functools.lru_cache(maxsize=4096)
def _factor_size(g: theory.Activation, orders: tuple[int, ...]) -> tuple[float, int, bool]:
    """The monomials of one factor, the most gates in any, and whether any is a sine."""
    try:
        terms = of_pieces(symbolic.factor(g, orders), theory.x)
    except theory.NoClosedFormError:
        return math.inf, 0, False
    monomials = sum(len(sp.Poly(p, theory.x, domain="EX").terms()) for p in terms.values())
    gates = max((len(gates) for _, gates in terms), default=0)
    waves = [exponent for exponent, _ in terms if exponent.has(sp.I)]
    # Beside a sine, exp(−x²) counts as a gate: the real part of that closed form takes too long.
    return monomials, max(gates, any(wave.coeff(theory.x, 2) for wave in waves)), bool(waves)


def separate_terms(branch: sp.Expr) -> tuple[sp.Expr, ...]:
    """Those that a closed form averages one by one."""
    split = branch.replace(sp.erf, lambda u: 1 - sp.erfc(u)).rewrite([sp.sin, sp.cos], sp.exp)
    return sp.Add.make_args(sp.expand(split))


@functools.lru_cache(maxsize=4096)
def _cancellation(g: theory.Activation, orders: tuple[int, ...]) -> float:
    """How much larger than one factor are the terms that a closed form averages one by one.

    In (exp(ax) − 1)/a that is 2/a. Each branch is tried where it comes nearest to x = 0 and to
    the middle of each erf.
    """
    worst = 1.0
    for branch, *ends in symbolic.factor(g, orders).intervals():
        if branch.is_polynomial(theory.x):
            continue
        low, high = (float(end.xreplace(g.point)) for end in ends)
        lines = (call.args[0].xreplace(g.point) for call in branch.atoms(sp.erf))
        middles = [0, *(float(root) for line in lines for root in sp.solve(line, theory.x))]
        places = np.clip(middles, low, high)[:, None] + [-1.7, -0.6, 0.6, 1.7]
        terms = [term.xreplace(g.point) for term in separate_terms(branch)]
        values = [
            [term.evalf(80, {theory.x: sp.Float(place, 80)}) for term in terms]
            for place in places.clip(low, high).flat
        ]
        if (size := max(abs(sp.Add(*row)) for row in values)) > 0:
            worst = max(worst, float(max(sum(map(abs, row)) for row in values) / size))
    return worst


def size_of(g: theory.Activation, pattern: Pattern, *others: theory.Activation) -> float:
    """The number of monomials that a closed form starts from, or infinity if there is none, or
    rounding would spoil it."""
    factors = symbolic.on_fields(g, pattern, *others)
    monomials, gates, waves = zip(*itertools.starmap(_factor_size, factors), strict=True)
    if sum(gates) > MOST_FIELDS or (any(gates) and any(waves)) or math.inf in monomials:
        return math.inf
    is_spoilt = math.prod(itertools.starmap(_cancellation, factors)) > MOST_CANCELLATION
    return math.inf if is_spoilt else math.prod(monomials)


def has_closed_form(g: theory.Activation, *patterns: Pattern) -> bool:
    """Whether these moments have closed forms of a workable size."""
    return all(size_of(g, pattern) <= MOST_TERMS for pattern in patterns)


@functools.lru_cache(maxsize=256)
def noise_is_closed(g: theory.Activation, width: int, most_terms: int, smooth_steps: bool) -> bool:
    """Whether the four-point moments of N have a closed form that is quick to derive and to run.

    It may have `most_terms` monomials over all sets of four units. With `smooth_steps` g′ may
    hold an erf, which makes it some thirty times slower.
    """
    terms = size_of(g, ((1,), (1,), (0,), (0,)))
    if terms > 16 or width > 12 or terms * math.comb(width, 4) > most_terms:
        return False
    gates = [gate for _, gates in of_pieces(g.pieces(1), theory.x) for gate in gates]
    return not (gates and is_tilted(g)) and (smooth_steps or not any(gate.noise for gate in gates))


@functools.lru_cache(maxsize=256)
def is_tilted(g: theory.Activation) -> bool:
    """Whether g holds exp(x). Beside steps, that needs CDFs to full relative accuracy."""
    exponents = (exponent for exponent, _ in of_pieces(g.pieces(), theory.x))
    return any(e.has(theory.x) and not e.coeff(theory.x, 2) and not e.has(sp.I) for e in exponents)


@functools.lru_cache(maxsize=1024)
def closed_source(
    name: str,
    g: theory.Activation,
    patterns: tuple[Pattern, ...],
    *others: theory.Activation,
    centred: bool = False,
) -> str:
    """A function for patterns on the same number of fields, which calls those of `normal`.

    It takes the means, the covariances on and above the diagonal, the level and the parameters.
    Each distinct CDF in the patterns is one call, and no other is made. The last fields may
    carry `others` in place of g, which must have no parameters. If `centred`, means are zero.
    """

    def derive() -> str:
        mean, cov = symbolic.statistics(len(patterns[0]))
        upper = [cov[i][j] for i, j in itertools.combinations_with_replacement(range(len(mean)), 2)]
        renamed = activations.parameter_symbols(g)
        at = [sp.S.Zero] * len(mean) if centred else mean
        values = sp.Tuple(*(average(*symbolic.integrand(g, p, *others), at, cov) for p in patterns))
        is_smooth = not any(function.pieces().kinks for function in (g, *others))
        values = values.xreplace({face: _as_calls(face, is_smooth) for face in values.atoms(Face)})
        code = source(name, [*mean, *upper, _level, *renamed.values()], values.xreplace(renamed))
        variances = ", ".join(str(cov[i][i]) for i in range(len(mean)))
        widened = ", ".join(f"widened({cov[i][i]}, level)" for i in range(len(mean)))
        return code.replace("\n", f"\n    level = int(level)\n    {variances} = {widened}\n", 1)

    return cache.derived(
        ("moments", name, *map(activations.identity, (g, *others)), patterns, centred), derive
    )


def _call(name: str, *arguments: sp.Expr) -> sp.Expr:
    return sp.Function(name)(*arguments)


def _as_calls(face: Face, is_smooth: bool) -> sp.Expr:
    """A face of an orthant: the density of each delta given those before it, times a CDF.

    Unless the integrand `is_smooth`, rounding must cancel between faces, so none takes a short cut.
    """
    orthant, bits = face.args
    size, (scale, *moments) = orthant.size, orthant.args
    is_centred = all(x == 0 for x in (scale, *moments[:size]))
    if is_smooth and is_centred and size <= 2 and bits == 0:  # Sheppard's formula
        if size == 1:
            return sp.S.Half
        first, link, second = moments[2:]
        sine = _call("sqrt", maximum(first * second - link**2, 0))
        return sp.S.Half**2 + _call("arctan2", link, sine) / (2 * sp.pi)
    if size <= 2:
        return Part(_call(f"faces{size}", scale, *moments, *[_level] * (size - 1)), bits)
    upper = itertools.combinations_with_replacement(range(size), 2)
    cov, rows = dict(zip(upper, moments[size:], strict=True)), sp.zeros(size, MOST_FIELDS)
    for i in range(size):
        for j in range(i + 1):  # Cholesky's method
            rest = cov[j, i] - sum(rows[i, n] * rows[j, n] for n in range(j))
            rows[i, j] = (
                rest / rows[j, j] if j < i else _call("sqrt", maximum(rest, cov[i, i] / 1e17))
            )
    left = {i: _call("variable", moments[i], *rows[i, :]) for i in range(size)}
    value = _call("moderate_exp", scale) if scale != 0 else sp.S.One
    for pinned in (left.pop(i) for i in range(size) if int(bits) >> i & 1):
        value *= _call("density", pinned)
        left.update({i: _call("given", other, pinned) for i, other in left.items()})
    return value * (_call(f"positive{len(left)}", *left.values(), _level) if left else 1)
