"""An exported module's activation and its Gaussian moments."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import sympy as sp

from numerics.codegen import activations
from numerics.codegen.closed_forms import MOST_TERMS, separate_terms, size_of
from numerics.export.writer import code, function, statement
from theory import Activation, x
from theory.activations.pieces import Pieces
from theory.gaussian import moments as symbolic
from theory.gaussian.moments import FIELD, INTEGRALS
from theory.gaussian.orthants import Face, by_face
from theory.reading.functions import SMOOTH

Named = tuple[str, ...]  # the product on each field, as in ("dg*g", "g"); f is the teacher's

ORDERS = {"ddg": 2, "dg": 1, "g": 0, "x": FIELD, "df": 1, "f": 0}
NAMES = {order: name for name, order in ORDERS.items() if not name.endswith("f")}
PUBLIC = {name: tuple(NAMES[order] for order in orders) for name, orders in INTEGRALS.items()}
LONG = 300  # characters of a formula


class MomentWriter:
    """Writes the functions for the activation `g`, and for that of a teacher's units if any."""

    def __init__(self, g: Activation, teacher: Activation | None, target: str) -> None:
        self.g, self.teacher, self.target = g, teacher, target
        self.renamed = activations.parameter_symbols(g)
        self.parameters = [*self.renamed.values()]
        self.numerical: set[str] = set()  # the products that quadrature needs
        is_polynomial = all(branch.is_polynomial(x) for branch in g.pieces().branches)
        self.may_cancel = bool(g.symbols) and not is_polynomial  # at other parameters

    def _product(self, name: str) -> tuple[Activation, tuple[int, ...]]:
        own = self.teacher if name.endswith("f") else self.g
        assert own is not None
        return own, tuple(ORDERS[part] for part in name.split("*"))

    def _pieces(self, name: str) -> Pieces:
        return symbolic.factor(*self._product(name))

    def _arguments(self, pattern: Named) -> tuple[symbolic.Pattern, list[Activation]]:
        """The orders on each field and the teacher's functions, as `theory` takes a moment."""
        others = [self._product(name)[0] for name in pattern if name.endswith("f")]
        return tuple(self._product(name)[1] for name in pattern), others

    def size(self, pattern: Named) -> float:
        """The number of monomials behind a moment's closed form, or infinity if it has none."""
        orders, others = self._arguments(pattern)
        return size_of(self.g, orders, *others)

    def pointwise(self, name: str) -> str:
        """A product of derivatives as a function of x, without its deltas."""
        pieces = self._pieces(name)
        value = pieces.for_numbers()
        if self.target == "jax" and isinstance(value, sp.Piecewise):
            value = sp.Piecewise(*((_within(b, test, pieces), test) for b, test in value.args))
        line = statement("return", code(value.xreplace(self.renamed)))
        return function(_identifier(name), [x, *self.parameters], "", [line])

    def moments(self, needed: Iterable[Named]) -> Iterator[str]:
        """The public integrals; and then, for the ODE, those in which fields coincide."""
        written: dict[tuple[Pieces, ...], str] = {}
        for name, pattern in PUBLIC.items():
            written.setdefault(tuple(map(self._pieces, pattern)), name)
            yield self._moment(name, pattern)
        entries = []
        for pattern in sorted(needed, key=lambda pattern: (len(pattern), pattern)):
            if (key := tuple(map(self._pieces, pattern))) not in written:
                written[key] = "_E" + "_".join(map(_identifier, pattern))
                yield self._moment(written[key], pattern)
            entries.append(f"{pattern!r}: {written[key]}")
        yield statement("MOMENTS =", f"{{{', '.join(entries)}}}", 0)

    def _moment(self, name: str, pattern: Named) -> str:
        integrand = " ".join(
            f"x{i}" if part == "x" else f"{part[-1]}{chr(39) * ORDERS[part]}(x{i})"
            for i, product in enumerate(pattern, 1)
            for part in product.split("*")
        )
        decorators = [f"@_integral({len(pattern)})"]
        if self.size(pattern) > MOST_TERMS:
            self.numerical |= {*pattern}
            method = "quadrature" if len(pattern) < 3 else "a Sobol rule, to about 1e-4"
            line = f"    return _numerical({pattern}, *law)"
            return function(name, ["*law"], f"E {integrand}, by {method}.", [line], *decorators)
        arguments, lines = self._closed_form(pattern)
        if self.may_cancel or (len(pattern) > 2 and any("Tilted" in line for line in lines)):
            self.numerical |= {*pattern}
            decorators.append(f"@_or_numerical({pattern})")
            integrand += ". Where its terms cancel, to about 1e-4" if len(pattern) > 2 else ""
        return function(name, arguments, f"E {integrand}.", lines, *decorators)

    def _closed_form(self, pattern: Named) -> tuple[list[sp.Symbol], list[str]]:
        """The arguments and the body: the orthants, what terms share, and a term for each face."""
        size, (orders, others) = len(pattern), self._arguments(pattern)
        mean, cov = symbolic.statistics(size)
        law = [*mean, *(cov[i][j] for i in range(size) for j in range(i, size))]
        names = {s: sp.Symbol(s.name.replace("_", ""), **s.assumptions0) for s in law}
        value = symbolic.short_form(self.g, orders, mean, cov, *others)
        faces, weights = map(list, zip(*by_face(value).items(), strict=True))
        if size <= 2:  # with more fields, only the nested form is accurate near a singular law
            weights = [_shorter(weight, self.g.symbols) for weight in weights]
        orthants = [*dict.fromkeys(face.args[0] for face in faces if face != 1)]
        parts = sp.Tuple(*weights, *(entry for orthant in orthants for entry in orthant.args))
        shared, found = _shared([*parts.xreplace(names | self.renamed)])
        lines = [statement(f"{symbol} =", code(expr)) for symbol, expr in shared]
        labels = {o: f"P{i}" if len(orthants) > 1 else "P" for i, o in enumerate(orthants, 1)}
        entries = map(code, found[len(weights) :])
        for orthant, label in labels.items():
            scale, *moments = itertools.islice(entries, len(orthant.args))
            lists = (
                f"[{', '.join(moments[: orthant.size])}], [{', '.join(moments[orthant.size :])}]"
            )
            call = f"Orthant({lists})" if scale == "0" else f"TiltedOrthant({lists}, {scale})"
            lines.append(statement(f"{label} =", call))
        faces = [f if f == 1 else sp.Symbol(_call(labels[f.args[0]], f)) for f in faces]
        parts_of = defaultdict[str, list[str]](list)
        for weight, face in zip(found, faces, strict=False):
            parts_of[str(face).partition("(")[0]] += [_term(weight, face)] * (weight != 0)
        sums = {label: _sum(terms) for label, terms in parts_of.items() if terms}
        if len(_sum([*sums.values()])) > LONG:  # then the part of each orthant gets a name
            named = {label: "rest" if label == "1" else f"in_{label}" for label in sums}
            lines += [statement(f"{named[label]} =", total) for label, total in sums.items()]
            sums = named
        return [*names.values(), *self.parameters], [
            *lines,
            statement("return", _sum([*sums.values()])),
        ]

    def for_quadrature(self, written: Iterable[str]) -> Iterator[str]:
        """What `_numerical` needs, if a moment uses it. Some products are `written` already."""
        if not self.numerical:
            return
        products, entries = sorted(self.numerical | {"g", "dg", "ddg"}), []
        for name in products:
            if name not in written:
                yield self.pointwise(name)
            deltas = [
                f"({self._code(d.place)}, {self._code(d.weight)})"
                for d in self._pieces(name).deltas
            ]
            listed = ", ".join(map(str, self.parameters))
            entries.append(
                f"    {name!r}: ({_identifier(name)}, lambda {listed}: [{', '.join(deltas)}]),"
            )
        comment = "# Each product of derivatives, and the places and weights of its deltas."
        yield "\n".join([comment, "FACTORS = {", *entries, "}"]).replace("lambda :", "lambda:")
        marks = {self._code(place) for g in self._functions for place in _features(g)}
        line = statement("return", f"[{', '.join(sorted(marks))}]")
        yield function("_landmarks", self.parameters, "Where g may have narrow features.", [line])
        growth = max(g.growth for g in self._functions)
        yield f"GROWTH = {growth:.3g}  # |g| grows like exp(GROWTH |x|)"
        pieces = self.g.pieces()
        sizes = (sp.Add(*map(sp.Abs, separate_terms(branch))) for branch in pieces.branches)
        total = replace(pieces, branches=tuple(sizes)).as_expr() if self.may_cancel else x
        summary = "The sum of the sizes of the terms of g, which closed forms average one by one."
        yield function(
            "_terms", [x, *self.parameters], summary, [statement("return", self._code(total))]
        )

    @property
    def _functions(self) -> list[Activation]:
        return [self.g, *filter(None, [self.teacher])]

    def kinks(self) -> str:
        """A function that lists those of g and of the teacher's units."""
        places = {self._code(kink) for g in self._functions for kink in g.pieces().kinks}
        line = statement("return", f"[{', '.join(sorted(places))}]")
        return function("_kinks", self.parameters, "", [line])

    def _code(self, expr: sp.Basic) -> str:
        return code(expr.xreplace(self.renamed))

    def conditions(self) -> str:
        """A function that lists the conditions on the parameters under which the formulas hold."""
        line = statement("return", f"[{', '.join(map(self._code, self.g.conditions))}]")
        return function("_conditions", self.parameters, "", [line])


def _features(g: Activation) -> Iterator[sp.Expr]:
    """`activations.landmarks` without the kinks. Those of lines and parabolas follow parameters."""
    yield from map(sp.Float, {*activations.landmarks(g)} - {*activations.kinks(g)})
    for branch in g.pieces().branches:
        for u in (call.args[0] for call in branch.atoms(*SMOOTH, sp.Pow)):
            if u.has(*g.symbols) and u.is_polynomial(x) and 0 < (degree := sp.degree(u, x)) < 3:
                yield from sp.solve(u.diff(x, degree - 1), x)


def _identifier(name: str) -> str:
    return "_" + name.replace("*", "_")


def _within(branch: sp.Expr, test: sp.Basic, pieces: Pieces) -> sp.Expr:
    """A branch that never sees x outside its own range, where a NaN would reach the gradient."""
    if branch.is_polynomial(x) or isinstance(test, sp.Le | sp.Ge):
        return branch
    high = sp.oo if test == sp.true else sp.solve(test.lhs - test.rhs, x)[0]
    low = next(
        (low for _, low, end in pieces.intervals() if sp.expand(end - high) == 0 or end == high),
        -sp.oo,
    )
    where, u = sp.Function("where"), x
    u = u if low.is_infinite else where(x < low, low, u)
    return branch.xreplace({x: u if high.is_infinite else where(x > high, high, u)})


def _call(label: str, face: Face) -> str:
    deltas = (str(i + 1) for i in range(face.args[0].size) if int(face.args[1]) >> i & 1)
    return f"{label}({','.join(deltas)})"


def _sum(terms: list[str]) -> str:
    return " + ".join(terms).replace(" + -", " - ") or "0"


def _term(weight: sp.Expr, face: sp.Expr) -> str:
    if face == 1 or abs(weight) == 1:
        return code(weight * face)
    return f"({code(weight)})*{face}" if weight.is_Add else f"{code(weight)}*{face}"


def _shorter(weight: sp.Expr, parameters: tuple[sp.Symbol, ...]) -> sp.Expr:
    if sp.count_ops(weight) > 400 or weight.has(sp.exp, sp.sin, sp.cos):
        return weight
    forms = [sp.factor(weight)] if sp.count_ops(weight) < 150 else []
    is_plain = all(
        p.exp.is_Integer and (p.exp > 0 or p.base.is_Symbol) for p in weight.atoms(sp.Pow)
    )
    if parameters and is_plain and weight.is_polynomial(*parameters):
        terms = sp.Poly(weight, *parameters).as_dict().items()
        powers = (sp.Mul(*map(sp.Pow, parameters, power)) * sp.factor(c) for power, c in terms)
        forms.append(sp.factor_terms(sp.Add(*powers)))
    return min([*forms, weight], key=sp.count_ops)


def _shared(exprs: list[sp.Expr]) -> tuple[list[tuple[sp.Symbol, sp.Expr]], list[sp.Expr]]:
    """Names for the long parts that recur. Short ones are easier to read in place."""
    steps, results = sp.cse(exprs, order="none")
    meanings, kept, names = dict[sp.Symbol, sp.Expr](), [], sp.numbered_symbols("c", start=1)
    for symbol, expr in steps:
        meanings[symbol] = expr = expr.xreplace(meanings)
        if sp.count_ops(expr) > 3:
            meanings[symbol] = name = next(names)
            kept.append((name, expr))
    return kept, [result.xreplace(meanings) for result in results]
