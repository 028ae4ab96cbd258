"""Closed forms as a theorist would write them: in Φ, φ and standardised means, term by term."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from derivations.report.printers import InOrder
from derivations.sheet.notation import Abbreviations, NormalDensity, as_text, swap, swapped
from theory import Activation, NormalCDF, x
from theory.gaussian.moments import Pattern, short_form
from theory.gaussian.orthants import Face, Orthant, by_face

rho = sp.Symbol("rho", real=True)
LONG = 500  # characters of a formula
MOST_FACTORED = 7  # symbols


def moment(
    g: Activation,
    pattern: Pattern,
    mean: list[sp.Expr],
    sd: list[sp.Expr],
    abbreviations: Abbreviations,
) -> sp.Expr | None:
    """A moment of one or two fields, whose correlation is `rho`. None if it needs Φ₃ or Φ₄."""
    size = range(len(sd))
    cov = [[sd[i] * sd[j] * (1 if i == j else rho) for j in size] for i in size]
    value = short_form(g, pattern, mean, cov)
    is_short = all(orthant.size <= 2 for orthant in value.atoms(Orthant))
    if not is_short:
        return None
    kept = len(abbreviations.meanings)
    writer = _Writer(mean, sd, abbreviations)
    found = abbreviations.renumbered(writer.collected(value), kept)
    if len(sd) == 1 or len(as_text(found)) <= LONG:
        return found
    value = short_form(g, pattern, mean, cov, named=abbreviations.polynomial)
    found = abbreviations.renumbered(writer.collected(value), kept)
    if not isinstance(found, InOrder) or len(as_text(found)) <= LONG:
        return found
    if pattern[0] != pattern[1] or sd[0] == sd[1]:
        return InOrder(*_in_parts(found.args, abbreviations))
    alone, paired = _by_symmetry(found.args, abbreviations)
    half = _in_parts(paired, abbreviations)
    return InOrder(*_in_parts(alone, abbreviations), *half, *[swap(sp.Add(*half))][: len(half)])


def _by_symmetry(terms: Sequence[sp.Expr], abbreviations: Abbreviations) -> tuple[list, list]:
    """The terms without a mirror image among the others, and one of each pair of images."""
    # Any function that is symmetric in two limits serves in place of Φ₂, which is slow.
    whole = [
        abbreviations.spelled_out(term).replace(
            NormalCDF, lambda *given: sum(map(sp.atan, given[:2])) + sum(given[2:]) + 5
        )
        for term in terms
    ]
    symbols = sorted(sp.Tuple(*whole, *map(swapped, whole)).free_symbols, key=str)
    point = {symbol: sp.Float(0.3 + 0.6 / (2 + i) ** 0.5) for i, symbol in enumerate(symbols)}
    values, images = (
        [f"{float(term.xreplace(point)):.9g}" for term in side]
        for side in (whole, map(swapped, whole))
    )
    partners = [values.index(image) if image in values else i for i, image in enumerate(images)]
    partners = [j if partners[j] == i else i for i, j in enumerate(partners)]
    return (
        [term for i, term in enumerate(terms) if partners[i] == i],
        [term for i, term in enumerate(terms) if partners[i] > i],
    )


def _in_parts(terms: Sequence[sp.Expr], abbreviations: Abbreviations) -> list[sp.Expr]:
    """A long sum with its terms gathered by their exponentials. Those get names, as do the sums
    beside them and the products of Φ and φ, most of which recur in other moments."""
    groups = defaultdict(list)
    for term in terms:
        factors = sp.Mul.make_args(term)
        tilt = sp.Mul(*(factor for factor in factors if isinstance(factor, sp.exp)))
        face = sp.Mul(*(f for f in factors if isinstance(f, NormalCDF | NormalDensity)))
        weight = sp.Mul(
            *(f for f in factors if not isinstance(f, sp.exp | NormalCDF | NormalDensity))
        )
        groups[tilt].append(weight * (abbreviations.part("F", face) if face.is_Mul else face))
    parts = []
    for tilt, own in groups.items():
        total = sp.Add(*own)
        total = abbreviations.part("A", total) if len(own) > 1 else total
        parts.append(total * (abbreviations.part("E", tilt) if tilt.free_symbols else tilt))
    return parts


class _Writer:
    """Writes a sum of `Face`s in Φ and φ, for fields with these means and standard deviations."""

    def __init__(
        self, mean: list[sp.Expr], sd: list[sp.Expr], abbreviations: Abbreviations
    ) -> None:
        self.mean, self.sd, self.abbreviations = mean, sd, abbreviations
        self.statistics = sp.Tuple(*mean, *sd, rho).free_symbols

    def collected(self, value: sp.Expr) -> sp.Expr:
        """One term for each product of Φ, φ and the like, from the widest orthant down."""
        weights = {f: w if f == 1 else _factored(w) for f, w in by_face(value).items()}
        parts = [
            (sp.S.One, w) if f == 1 else (w, self._spelled(f)) for f, w in weights.items() if w
        ]
        totals: dict[sp.Expr, sp.Expr] = defaultdict(int)
        for weight, spelled in parts:
            calls = {part: sp.Dummy() for part in spelled.find(self._is_special)}
            back = {mark: call for call, mark in calls.items()}
            for term in sp.Add.make_args(sp.expand_mul(spelled.xreplace(calls))):
                factor, special = term.as_independent(*back, as_Add=False)
                totals[sp.powsimp(special.xreplace(back))] += weight * factor
        products = (
            sp.Mul(*self._shortened(total, special), special) for special, total in totals.items()
        )
        terms = [term for product in products for term in product.as_ordered_terms() if term != 0]
        return InOrder(*terms) if len(terms) > 1 else sp.Add(*terms)

    def _is_special(self, part: sp.Basic) -> bool:
        """Whether terms are grouped by `part`: a function such as Φ of the fields' statistics,
        or a power of √(1 − r²) for a correlation r."""
        if part.is_Pow and not part.exp.is_integer:
            return part.has(rho, *self.abbreviations.meanings) and not part.has(sp.exp)
        return part.is_Function and part.has(*self.statistics, *self.abbreviations.meanings)

    def _spelled(self, face: Face) -> sp.Expr:
        """A face of an orthant in one or two dimensions."""
        orthant, bits = face.args
        size, (scale, *moments) = orthant.size, orthant.args
        sd = [sp.sqrt(sp.factor(variance)) for variance in moments[size::size]]
        letter, longest = ("u", 5) if len(self.sd) == 1 else ("h", 0)
        h = [
            self.abbreviations.name(letter, m / s, longest)
            for m, s in zip(moments, sd, strict=False)
        ]
        cdf = NormalCDF if any(self.mean) or scale != 0 else _from_positive_limits
        weight = sp.exp(sp.expand(scale))
        if size == 1:
            return weight * (NormalDensity(h[0]) / sd[0] if bits else cdf(h[0]))
        r = self.abbreviations.name("r", moments[3] / (sd[0] * sd[1]), longest or 1)
        if bits in (0, 3):
            return weight * (NormalDensity(*h, r) / (sd[0] * sd[1]) if bits else cdf(*h, r))
        pinned = int(bits) - 1
        rest = sp.factor_terms(h[1 - pinned] - r * h[pinned]) / sp.sqrt(1 - r**2)
        rest = sp.S.Zero if sp.expand(self.abbreviations.spelled_out(rest)) == 0 else rest
        return weight * NormalDensity(h[pinned]) / sd[pinned] * cdf(rest)

    def _shortened(self, weight: sp.Expr, special: sp.Expr) -> list[sp.Expr]:
        """The factors of the `weight` of a term. They are written in the abbreviations that its
        `special` functions hold, and in widths such as √(1 + s²), if that is shorter."""
        if (unnamed := self.abbreviations.without_polynomials(weight)) != weight:
            weight = min(unnamed, weight, key=_length)
        standard = _factored(weight)
        plain = _in_factors(standard)
        if sp.count_ops(plain) < 15 or len(self.sd) == 1:
            return plain
        own = {s: m for s, m in self.abbreviations.meanings.items() if special.has(s)}
        for symbol, meaning in own.items():
            for u in (u for u in (rho, *self.mean) if u.is_Symbol and meaning.has(u)):
                if not (slope := meaning.diff(u)).has(rho, *sp.Tuple(*self.mean).free_symbols):
                    standard = standard.xreplace({u: (symbol - meaning.subs(u, 0)) / slope})
        widths = {}
        for s in (s for s in self.sd if s.is_Symbol):
            roots = (p.base for p in standard.atoms(sp.Pow) if not p.exp.is_integer)
            bases = {b for b in roots if b.is_Add and b.free_symbols & self.statistics == {s}}
            if len(bases) == 1 and sp.degree(base := bases.pop(), s) == 2 and not base.coeff(s, 1):
                widths[width := sp.Dummy(positive=True)] = sp.sqrt(base)
                square = (width**2 - base.subs(s, 0)) / base.coeff(s, 2)
                standard = standard.xreplace({base: width**2}).xreplace({s: sp.sqrt(square)})
        short = sp.Tuple(*_in_factors(_factored(standard), [*own]))
        if 4 * sp.count_ops(short) > 3 * sp.count_ops(plain):
            return plain
        names = {w: self.abbreviations.name("S", widths[w], 0) for w in widths if short.has(w)}
        return [*short.xreplace(names)]


def _factored(expr: sp.Expr) -> sp.Expr:
    """Of a long sum in many symbols, only common factors and 1 − ρ² are taken out. SymPy's search
    for the others is random, and there it now and then takes hours."""
    if len(expr.free_symbols) <= MOST_FACTORED:
        return sp.factor(expr)
    top, bottom = sp.fraction(sp.together(expr))
    if len(sp.Add.make_args(top := sp.expand(top))) <= 4:
        return sp.factor(expr)
    outside = sp.S.One
    while top.is_polynomial(rho) and (division := sp.div(top, 1 - rho**2, rho))[1] == 0:
        top, outside = sp.expand(division[0]), outside * (1 - rho**2)
    return outside * sp.factor_terms(top) / sp.factor(bottom)


def _length(expr: sp.Expr) -> int:
    return sp.count_ops(_factored(expr))


def _from_positive_limits(*arguments: sp.Expr) -> sp.Expr:
    """Φ or Φ₂ with no minus sign on a limit, so that the terms of a symmetric g combine."""
    h, *others = arguments
    if not others:
        h = sp.signsimp(h)
        return 1 - NormalCDF(-h) if h.could_extract_minus_sign() else NormalCDF(h)
    k, r = others
    if h.could_extract_minus_sign():
        return _from_positive_limits(k) - _from_positive_limits(-h, k, -r)
    if k.could_extract_minus_sign():
        return NormalCDF(h) - NormalCDF(h, -k, -r)
    return NormalCDF(h, k, r)


def _in_factors(product: sp.Expr, variables: Sequence[sp.Symbol] = ()) -> list[sp.Expr]:
    """The factors of `product`, each collected in the `variables`. A minus sign in front goes into
    a factor that is a difference, if there is one."""
    factors = [*sp.Mul.make_args(product)]
    for u in sorted(product.free_symbols, key=str):
        for power in [p for base, p in map(sp.Expr.as_base_exp, factors) if base == u - 1]:
            if (u + 1) ** power in factors and power.is_Integer:
                side = -1 if u.name.startswith("r") else 1  # 1 − r² for a correlation
                factors = [f for f in factors if f not in ((u - 1) ** power, (u + 1) ** power)]
                factors += [sp.S(side) ** power, (side * (u**2 - 1)) ** power]
    number, others = sp.sift(factors, lambda factor: factor.is_number, binary=True)
    others = [sp.collect(f, variables, sp.factor_terms) if f.is_Add else f for f in others]
    mixed = [f for f in others if f.is_Add and any(t.could_extract_minus_sign() for t in f.args)]
    if sp.Mul(*number).is_negative and (mixed := [f for f in mixed if not f.has(1 - rho**2)]):
        others[others.index(mixed[0])] *= -1
        number.append(sp.S.NegativeOne)
    return [*number, *others]


def derivative(g: Activation, order: int) -> sp.Expr:
    """A derivative of g, with each branch in the shortest of a few spellings."""
    pieces = g.pieces(order)
    return replace(pieces, branches=tuple(map(_shortest, pieces.branches))).as_expr()


def _shortest(branch: sp.Expr) -> sp.Expr:
    if isinstance(branch, sp.erf):
        return branch
    normal = branch.replace(sp.erf, lambda u: 2 * NormalCDF(sp.sqrt(2) * u) - 1)
    normal = normal.xreplace({sp.exp(-(x**2) / 2): sp.sqrt(2 * sp.pi) * NormalDensity(x)})
    forms = [branch, sp.factor_terms(branch), sp.expand_mul(normal)]
    if sp.count_ops(branch) < 120:
        forms += [sp.factor(branch), sp.factor(normal)]
    forms += [sp.trigsimp(branch)] if branch.has(sp.sin, sp.cos, sp.sinh, sp.cosh) else []
    return min(forms, key=sp.count_ops)
