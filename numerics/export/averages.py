"""An exported module's averages within a cluster: from tables of moments, or over points."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from numerics.codegen import activations, equations, samples
from numerics.codegen.closed_forms import noise_is_closed
from numerics.export.dynamics import without_slopes_at_jumps
from numerics.export.moments import NAMES, MomentWriter, Named
from numerics.export.runtime.patterns import _merged
from numerics.export.writer import assigned, by_keywords, code, function, statement
from theory.activations.overflow import stable
from theory.activations.parser import parameter
from theory.dynamics import symbols as sym
from theory.dynamics.averages import factors_in, slopes_in
from theory.dynamics.loss import read_loss
from theory.dynamics.model import Model
from theory.dynamics.symbols import r
from theory.gaussian.moments import orders_of
from theory.rules import words
from theory.rules.switches import activation_symbols

_V_TEACHER, _WIDTH = sp.IndexedBase("v_teacher"), sp.Symbol("width")


class AverageWriter:
    """Writes `_averages` and `_pmse`. A teacher that is not a network has a `formula`: its
    expression and its number of fields."""

    def __init__(self, model: Model, moments: MomentWriter, formula: tuple[sp.Expr, int] | None):
        self.model, self.moments, self.formula = model, moments, formula
        self.has_teacher, self.for_jax = model.target.has_teacher, moments.target == "jax"
        self.needed: set[Named] = set()  # the moments that the tables call
        steps, g = model.rule, moments.g
        is_closed = noise_is_closed(g, 4, 16, smooth_steps=True)
        if moments.teacher is not None:
            is_closed &= moments.size(("dg", "dg", "f", "f")) <= 16
            is_closed &= noise_is_closed(moments.teacher, 4, 16, smooth_steps=True)
        # The slope of a power of g′ would multiply a delta by the jump that it comes from.
        is_sharp = activations.deltas(g, 2) and any(slopes_in(s) > 1 for s in steps.drives)
        most = 0 if formula or is_sharp else 4 if is_closed else 2
        self.names = [*steps.drift, *steps.noises]
        self.sampled = [name for name in self.names if factors_in(model, name) > most]
        if formula or {*self.sampled} & {*steps.drift}:
            self.sampled = self.names

    def functions(self) -> Iterator[str]:
        """Their text, and that of what they call."""
        yield self._label() if self.has_teacher else "_teacher = None  # labels are +1 or -1"
        exact, parts = [name for name in self.names if name not in self.sampled], []
        if exact:
            yield self._from_tables("_from_tables", self.model, exact)
            parts.append("**_from_tables(**given)")
        if self.sampled:
            yield self._over_points("_over_points", self.model, self.sampled)
            parts.append("**_sampled(_over_points, given)")
        summary = "For SGD, with h = dloss/dx: a = E h, B = E dh/dx, u = E dloss/dv and N = E hh."
        yield function("_averages", ["given"], summary, [f"    return {{{', '.join(parts)}}}"])
        write = self._over_points if self.formula else self._from_tables
        yield write("_loss", replace(self.model.for_scores, loss=read_loss("squared")), ["loss"])
        call = "_sampled(_loss, given)" if self.formula else "_loss(**given)"
        yield function("_pmse", ["given"], "In each cluster.", [f"    return {call}['loss']"])

    def _label(self) -> str:
        if self.formula:
            expr, width = self.formula
            fields = {
                parameter(f"x{i + 1}"): sp.Symbol(f"fields[..., {i}, :]", real=True)
                for i in range(width)
            }
            value = code(
                self._softened(words.without_cases(stable(expr)), expr.free_symbols).xreplace(
                    fields
                )
            )
        else:
            value = "v @ _on_points(_f, fields, values, width)"
        summary = "The teacher's, for its fields (..., M, points)."
        arguments = ["fields", "v", "values", "width=0.0"]
        return function("_label", arguments, summary, [statement("return", value)])

    def _numbers(self, expr: sp.Expr, model: Model) -> sp.Expr:
        """With the values of the loss's parameters, and the module's names for those of g."""
        values = map(sp.Rational, map(repr, model.loss.values))
        own = enumerate(activation_symbols(self.moments.g).values())
        given = {symbol: sp.Symbol(f"values[{i}]", real=True) for i, symbol in own}
        return sp.sympify(expr).xreplace(dict(zip(model.loss.symbols, values, strict=True)) | given)

    def _from_tables(self, title: str, model: Model, names: list[str]) -> str:
        slopes = [drive.slope for drive in model.rule.drives if drive.slope in names]
        by_teacher = [f"{name}_teacher" for name in slopes if self.has_teacher]
        lines, tables, formulas = [], dict[str, Named](), {}
        for name, (expr, axes) in equations.moment_formulas(model, (*names, *by_teacher)).items():
            expr = _in_tables(self._numbers(expr, model), tables)
            formulas[name] = without_slopes_at_jumps(expr) if self.for_jax else expr, axes
        for name, factors in sorted(tables.items()):
            lines.append(f"    {name} = _table({factors}, mean, cov, K, values)")
            ranges = [range(4, 6) if factor.endswith("f") else range(4) for factor in factors]
            self.needed |= {_merged(factors, units)[0] for units in itertools.product(*ranges)}
        lines += assigned(formulas)
        for name in slopes:
            blocks = [name, *[f"0*{name}"] * (len(model.rule.vectors) - 1)]
            blocks += [f"{name}_teacher"] * self.has_teacher
            lines += [f"    {name} = np.block([{', '.join(blocks)}])"] * (len(blocks) > 1)
        return by_keywords(title, "", [*lines, _returned(names)])

    def _over_points(self, title: str, model: Model, names: list[str]) -> str:
        steps, wanted = model.rule, tuple(name.replace("B", "hz") for name in names)
        written = samples.point_formulas(model, wanted, *samples.needed(model, self.moments.g))
        formulas = {
            name: (self._softened(self._numbers(_by_cluster(expr), model), {samples.POINT}), axes)
            for name, (expr, axes) in written.items()
            if name != "y"
        }
        vectors = [0, *steps.read_vectors.values()]
        own = ["fields", *map(str, steps.read_vectors), *map(str, steps.sampled_normals)]
        lines = [
            f"    rows, z, weight, nu, noise, {', '.join(own)} = _fields(",
            f"        mean, cov, K, {vectors}, {len(steps.sampled_normals)}",
            "    )",
            "    g0, g1 = (_on_points(f, fields, values, width) for f in (_g, _dg))",
        ]
        if self.has_teacher:
            lines.append("    y = _label(nu, v_teacher, values, width) + sigma_y[:, None]*noise")
        if steps.signals_hold(words.TRACE):
            lines.append("    trace = trace[:, None] + 0*weight")
        lines += assigned(formulas)
        for name, sums in zip(names, wanted, strict=True):
            zero = "np.zeros((len(mean), K, len(rows)))" if name != sums else "0*mean[:, :K]"
            lines += [f"    {sums} = {zero}"] * (sums not in formulas)
            lines += [f"    {name} = {sums} @ rows"] * (name != sums)
        return by_keywords(title, "", [*lines, _returned(names)])

    def _softened(self, expr: sp.Expr, varying: set[sp.Basic]) -> sp.Expr:
        """For JAX: with a `width` for each jump that holds any of the `varying` symbols."""
        if not self.for_jax:
            return expr
        step, blend = sp.Function("_step", real=True), sp.Function("_blend", real=True)

        def softened(node: sp.Expr) -> sp.Expr:
            if isinstance(node, words.Choice):
                return blend(*node.args)
            if not node.free_symbols & varying:
                return without_slopes_at_jumps(node)
            is_sign = isinstance(node, sp.sign)
            return 2 * step(node.args[0], _WIDTH) - 1 if is_sign else step(node.args[0], _WIDTH)

        jumps = sp.Heaviside, sp.sign, words.Choice
        return words.without_cases(expr).replace(lambda node: isinstance(node, jumps), softened)


def _by_cluster(expr: sp.Expr) -> sp.Expr:
    weights = (entry for entry in expr.atoms(sp.Indexed) if entry.base.name == "weight")
    return expr.xreplace({entry: entry.base[sym.alpha, *entry.indices] for entry in weights})


def _returned(names: list[str]) -> str:
    return statement("return", f"{{{', '.join(f'{name!r}: {name}' for name in names)}}}")


def _in_tables(expr: sp.Expr, tables: dict[str, Named]) -> sp.Expr:
    """With a teacher's label as a sum over its units. Notes in `tables` what each one averages."""
    written = {}
    for entry in expr.atoms(sp.Indexed):
        if (orders := orders_of(entry.base.name)) is None:
            continue
        label = entry.base.name.partition("_")[2]
        tables[entry.base.name] = (
            *(NAMES[n] for n in orders),
            *([label] if label == "df" else label),
        )
        units = (r, sym.d)[: len(label)]
        if label == "df":
            written[entry] = _V_TEACHER[r] * entry
        elif label:
            term = sp.Mul(*(_V_TEACHER[u] for u in units), entry.base[*entry.indices, *units])
            written[entry] = sp.Sum(term, *((u, 1, sym.teacher_fields) for u in units))
    return expr.xreplace(written)
