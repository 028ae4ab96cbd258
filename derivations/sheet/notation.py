"""How the sheet writes things: the normal density, whole roots, and abbreviations."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import sympy as sp

from derivations.report.printers import Text

as_text = Text({}).doprint
PARTS = "AEFP"  # the letters for sums of terms, exponentials, products of Φ and φ, and polynomials
swap = sp.Function("swap", real=True)


def swapped(expr: sp.Expr) -> sp.Expr:
    """What `swap` stands for: `expr` with the two fields exchanged."""
    means, spreads = sp.symbols("m_1 m_2", real=True), sp.symbols("s_1 s_2", positive=True)
    return expr.xreplace({a: b for pair in (means, spreads) for a, b in (pair, pair[::-1])})


class NormalDensity(sp.Function):
    """φ(u), or φ₂(h, k, ρ) for two standard normals with the correlation ρ."""

    is_real = True

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        limits = arguments[:2]
        if all(limit == 0 for limit in limits):
            return cls(*arguments, evaluate=False).spelled_out()
        signs = [-1 if limit.could_extract_minus_sign() else 1 for limit in limits]
        flipped = map(operator.mul, arguments, [*signs, math.prod(signs)])
        return cls(*flipped) if -1 in signs else None

    def spelled_out(self) -> sp.Expr:
        if len(self.args) == 1:
            return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)
        h, k, r = self.args
        square = (h**2 - 2 * r * h * k + k**2) / (1 - r**2)
        return sp.exp(-square / 2) / (2 * sp.pi * sp.sqrt(1 - r**2))

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return self.spelled_out()._eval_evalf(prec)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name = r"\varphi" + "_2" * (len(self.args) > 1) + (f"^{{{exp}}}" if exp else "")
        return rf"{name}\left({', '.join(map(printer._print, self.args))}\right)"


class Root(sp.Function):
    """A square root that stays whole, as in √(2π)."""

    is_positive = True

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return sp.sqrt(self.args[0])._eval_evalf(prec)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\sqrt{{{printer._print(self.args[0])}}}" + (f"^{{{exp}}}" if exp else "")

    def _sympystr(self, printer: Any) -> str:
        return f"sqrt({printer._print(self.args[0])})"


def with_whole_roots(expr: sp.Basic) -> sp.Basic:
    """`expr` with √(2π) and √(2/π), which SymPy would split into the roots of 2 and of π."""

    def joined(*factors: sp.Expr) -> sp.Expr:
        product, split = sp.Mul(*factors), sp.sqrt(2 / sp.pi)
        if not {*split.args} <= {*factors}:
            return product
        is_halved = product.as_coeff_Mul(rational=True)[0].q % 2 == 0
        rest = sp.Mul(*(factor for factor in factors if factor not in split.args))
        return sp.Mul(2, rest, 1 / Root(2 * sp.pi)) if is_halved else rest * Root(2 / sp.pi)

    return expr.replace(sp.Mul, joined)


class Abbreviations:
    """Short names for what formulas share, numbered in order of use."""

    def __init__(self) -> None:
        self.meanings: dict[sp.Symbol, sp.Expr] = {}
        self._shown: set[sp.Symbol] = set()

    def name(self, letter: str, expr: sp.Expr, most_operations: int) -> sp.Expr:
        """A symbol for `expr`, or for its negative, unless it is short."""
        expr = sp.factor_terms(sp.together(expr))
        sign = -1 if expr.could_extract_minus_sign() else 1
        if sp.count_ops(sign * expr) <= most_operations or expr.is_number:
            return expr
        for symbol, meaning in self.meanings.items():
            for side in (1, -1) if symbol.name[0] not in PARTS else ():
                if sp.expand(meaning - side * expr) == 0:
                    return side * symbol
        return sign * self._added(letter, sp.factor_terms(sign * expr))

    def part(self, letter: str, expr: sp.Expr) -> sp.Symbol:
        """A symbol for a part of a long formula, with one of the letters of `PARTS`."""
        known = (symbol for symbol, meaning in self.meanings.items() if meaning == expr)
        return next(known, None) or self._added(letter, expr)

    def polynomial(self, expr: sp.Expr) -> sp.Expr:
        """A symbol for a sum. A single term stays as it is."""
        return self.part("P", expr) if expr.is_Add else expr

    def spelled_out(self, expr: sp.Expr) -> sp.Expr:
        """`expr` without abbreviations, which may hold others."""
        while expr.free_symbols & self.meanings.keys():
            expr = expr.xreplace(self.meanings)
        return expr.replace(swap, swapped)

    def without_polynomials(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the meanings of the symbols from `polynomial`."""
        return expr.xreplace({s: own for s, own in self.meanings.items() if s.name[0] == "P"})

    def _added(self, letter: str, meaning: sp.Expr) -> sp.Symbol:
        number = 1 + sum(symbol.name[0] == letter for symbol in self.meanings)
        self.meanings[symbol := sp.Symbol(f"{letter}_{number}", real=True)] = meaning
        return symbol

    def renumbered(self, expr: sp.Expr, kept: int) -> sp.Expr:
        """Renumber all but the first `kept` as `expr` prints them, and drop the unused."""
        for _ in range(3):  # new names may change the order of factors
            shown, new = as_text(expr), [*self.meanings][kept:]
            meanings = {symbol: self.meanings.pop(symbol) for symbol in new}
            used = sorted(filter(expr.has, new), key=lambda s: shown.find(as_text(s)))
            expr = expr.xreplace({s: self._added(s.name[0], meanings[s]) for s in used})
        return expr

    def not_yet_shown(self) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        """Each abbreviation that no earlier call has given, with its meaning."""
        for symbol in [s for s in self.meanings if s not in self._shown]:
            self._shown.add(symbol)
            yield symbol, self.meanings[symbol]
