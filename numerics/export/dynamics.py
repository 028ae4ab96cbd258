"""An exported module's ODE, from the expressions that the library's own is compiled from."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from numerics.codegen import equations, samples
from numerics.codegen.closed_forms import noise_is_closed
from numerics.codegen.einsum import on_arrays
from numerics.codegen.loops import Formulas
from numerics.export.moments import PUBLIC, MomentWriter, Named
from numerics.export.runtime.patterns import _merged
from numerics.export.writer import code, function, statement
from theory.activations.overflow import stable
from theory.activations.parser import parameter
from theory.dynamics import symbols as sym
from theory.dynamics.loss import read_loss
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.overlaps import ORDER_PARAMETERS, with_teacher_apart
from theory.dynamics.symbols import alpha, beta, k, l, n, r, tau

POINTS = 2**15
_SAMPLE = ["mean", "cov", "v", "y", "v_teacher", "sigma_y", "values"]
_V_TEACHER = sp.IndexedBase("v_teacher")


class DynamicsWriter:
    """Writes the functions of the ODE. A teacher that is not a network has a `formula`: its
    expression and its number of fields."""

    def __init__(self, model: Model, moments: MomentWriter, formula: tuple[sp.Expr, int] | None):
        self.model, self.moments, self.formula = model, moments, formula
        self.has_teacher = model.target.has_teacher
        self.needed: set[Named] = set()  # the moments that the tables call
        drift = ["a", "B", *["B_teacher"] * self.has_teacher, "u"]
        self.averages = [*drift, "N"]
        is_closed = noise_is_closed(moments.g, 4, 16, smooth_steps=True)
        if moments.teacher is not None:
            is_closed &= moments.size(("dg", "dg", "f", "f")) <= 16
            is_closed &= noise_is_closed(moments.teacher, 4, 16, smooth_steps=True)
        self.sampled = (
            ["N"] * (not is_closed) if model.has_moments and not formula else self.averages
        )

    def functions(self) -> Iterator[str]:
        """The text of `_rates`, `_averages`, `_pmse` and `_order_parameters`."""
        yield self._rates()
        summary = (
            "With h = dloss/dx: a = E h, B = E dh/dx, u = E dloss/dv and N = E hh, by cluster."
        )
        lines = self._averages(self.model, self.averages, self.sampled)
        yield function("_averages", _SAMPLE, summary, lines)
        squared = replace(self.model, loss=read_loss("squared"))
        lines = self._averages(squared, ["loss"], ["loss"] * bool(self.formula))
        yield function("_pmse", _SAMPLE, "In each cluster.", lines)
        means = {
            entry.base.name: (sp.Sum(term, (tau, 1, sym.modes)) / sym.modes, entry.indices)
            for entry, term in ORDER_PARAMETERS.items()
        }
        lines = ["    n_modes = len(rho)", *_assigned(means), f"    return {', '.join(means)}"]
        arguments = ["m", "q", "r", "m_teacher", "q_teacher", "rho"]
        yield function("_order_parameters", arguments, "Means over the modes.", lines)

    def _rates(self) -> str:
        motion = Motion(self.model, batch=sym.batch)
        m, q, mixed, v = sym.m[tau, beta, k], sym.q[tau, k, l], sym.q[tau, k, n], sym.v[k]
        blocks = {"dm": (m, motion.dm()), "dq": (q, motion.dq()), "dv": (v, motion.of(v))}
        blocks |= {"dr": (mixed, motion.dr())} if self.has_teacher else {}
        rates = {name: (with_teacher_apart(rate), e.indices) for name, (e, rate) in blocks.items()}
        norms = (
            sp.Sum(sp.IndexedBase(name)[tau, k, k], (tau, 1, sym.modes)) for name in ("q", "dq")
        )
        sphere = {"Lambda": (motion.shrinking(*norms), (k,))} | {
            name: (
                with_teacher_apart(motion.on_sphere(sp.IndexedBase(name)[e.indices], e)),
                e.indices,
            )
            for name, (e, _) in blocks.items()
            if name != "dv"
        }
        arguments = [*"mqvr", *self.averages, "t", "m_teacher", "q_teacher", "rho", "P"]
        arguments += ["eta", "eta_v", "kappa", sym.batch, "spherical"]
        lines = [*_assigned(rates), "    if spherical:", *_assigned(sphere, 8)]
        summary = "B.20, B.25 and B.26. In `contract`, a and b are clusters, and t is a mode."
        return function("_rates", arguments, summary, [*lines, f"    return {', '.join(rates)}"])

    def _averages(self, model: Model, names: list[str], sampled: list[str]) -> list[str]:
        values = dict(
            zip(model.loss.symbols, map(sp.Rational, map(repr, model.loss.values)), strict=True)
        )
        lines, tables = ["    K = len(v)"], dict[str, Named]()
        exact = equations.moment_formulas(model, tuple(n for n in names if n not in sampled))
        exact = {
            n: (_in_tables(e.xreplace(values), tables), axes) for n, (e, axes) in exact.items()
        }
        for name, factors in sorted(tables.items()):
            lines.append(f"    {name} = _table({factors}, mean, cov, K, values)")
            axes = [range(4, 6) if factor.endswith("f") else range(4) for factor in factors]
            self.needed |= {_merged(factors, units)[0] for units in itertools.product(*axes)}
        lines += _assigned(exact)
        lines += self._over_points(model, sampled, values) if sampled else []
        return [*lines, f"    return {', '.join(names)}"]

    def _over_points(self, model: Model, names: list[str], values: dict) -> list[str]:
        wanted = tuple("hz" if name == "B" else name for name in names if name != "B_teacher")
        formulas = {
            name: (expr.xreplace(values).replace(_is_weight, _by_cluster), axes)
            for name, (expr, axes) in samples.point_formulas(model, wanted).items()
            if name != "y"
        }
        lines = ["    mean, cov = _with_noise(mean, cov)"] * self.has_teacher
        lines.append(f"    fields, weight = _points(mean, cov, {POINTS})")
        lines.append("    g0, g1 = (_pointwise(f, fields[:, :K], values) for f in (_g, _dg))")
        if self.formula:
            expr, width = self.formula
            fields = {
                parameter(f"x{i + 1}"): sp.Symbol(f"fields[:,K+{i}]", real=True)
                for i in range(width)
            }
            lines.append(statement("y =", code(stable(expr).xreplace(fields))))
        elif self.has_teacher:
            lines.append("    y = v_teacher @ _pointwise(_f, fields[:, K:-1], values)")
        lines += ["    y = y + sigma_y[:, None] * fields[:, -1]"] * self.has_teacher
        lines += ["    z = _stein_factors(fields, mean, cov)"] * ("B" in names)
        lines += _assigned(formulas)
        lines += ["    B = hz[..., :K]"] * ("B" in names)
        return lines + ["    B_teacher = hz[..., K:-1]"] * ("B_teacher" in names)


def _assigned(formulas: Formulas, indent: int = 4) -> list[str]:
    arrays = on_arrays(formulas).items()
    return [statement(f"{name} =", code(value), indent) for name, value in arrays]


def _is_weight(node: sp.Basic) -> bool:
    return isinstance(node, sp.Indexed) and node.base.name == "weight"


def _by_cluster(weight: sp.Indexed) -> sp.Expr:
    return weight.base[alpha, *weight.indices]


def _in_tables(expr: sp.Expr, tables: dict[str, Named]) -> sp.Expr:
    """With a teacher's label as a sum over its units. Notes in `tables` what each one averages."""
    written = {}
    for entry in expr.atoms(sp.Indexed):
        name, _, label = entry.base.name.partition("_")
        if name not in (*PUBLIC, "I0"):
            continue
        tables[entry.base.name] = (*PUBLIC.get(name, ()), *([label] if label == "df" else label))
        units = (r, sym.d)[: len(label)]
        if label == "df":
            written[entry] = _V_TEACHER[r] * entry
        elif label:
            term = sp.Mul(*(_V_TEACHER[u] for u in units), entry.base[*entry.indices, *units])
            written[entry] = sp.Sum(term, *((u, 1, sym.teacher_fields) for u in units))
    return expr.xreplace(written)
