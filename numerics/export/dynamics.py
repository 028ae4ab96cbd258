"""An exported module's equations of motion, from the expressions of the library's own.

All vectors are rows of one table: K for each vector of the rule, and then any teacher's.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import sympy as sp

from numerics.codegen.loops import Formulas
from numerics.export.writer import array_named, assigned, by_keywords, code, function, statement
from numerics.problem.constants import schedule_of
from numerics.problem.rule import SGD, Rule
from numerics.problem.schedule import T
from theory.dynamics import symbols as sym
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.overlaps import ORDER_PARAMETERS
from theory.dynamics.symbols import K, alpha, beta, j, k, l, n, tau
from theory.rules import words


class DynamicsWriter:
    """Writes the rates of a model. Without a `rule`, they are SGD's, and η has no default."""

    def __init__(self, model: Model, rule: Rule | None, bias: bool, target: str) -> None:
        self.model, self.rule, self.steps, self.target = model, rule, model.rule, target
        self.motion = Motion(model, batch=sym.batch)
        self.numbers = {n: table for n, table in self.steps.tables.items() if bias or n != "b"}

    def constants(self) -> Iterator[str]:
        """The assignments that say which blocks the state has, and what `rhs` takes."""
        given = self.rule or SGD(0)
        is_sgd = isinstance(given, SGD)
        own: dict[str, object] = {"eta": None, "kappa": 0.0, "eta_v": None} if is_sgd else {}
        for name, value in given.settings.items() if self.rule else ():
            own |= (
                {name: None if isinstance(value, str) else value} if name in given.constants else {}
            )
        own |= {
            "batch": "inf" if given.gradient_flow else given.batch,
            "spherical": given.spherical,
        }
        yield statement("CONSTANTS =", str(own).replace("'inf'", "float('inf')"), 0)
        yield f"VECTORS = {len(self.steps.vectors)}  # for each unit"
        yield statement("NUMBERS =", str(self.numbers), 0)

    def functions(self) -> Iterator[str]:
        """The text of all that `ODE` calls, besides the averages."""
        yield self._constants()
        yield self._starts()
        means = {
            entry.base.name: (sp.Sum(term, (tau, 1, sym.modes)) / sym.modes, entry.indices)
            for entry, term in [*ORDER_PARAMETERS.items()][:2]
        }
        for word, (one, other) in self.steps.overlaps.items():
            term = sym.q[tau, k + one * K, k + other * K]
            means[word.name] = self._in_blocks(sp.Sum(term, (tau, 1, sym.modes))) / sym.modes, (k,)
        lines = ["    n_modes = len(rho)", *self._blocks(), *self._assigned(means)]
        found = ", ".join(f"{name!r}: {name}" for name in means)
        summary = (
            "Means over the modes: M and Q for all rows, and any overlaps that the rule reads."
        )
        yield by_keywords("_means", summary, [*lines, statement("return", f"{{{found}}}")])
        yield self._rates()
        yield self._on_sphere()

    def _constants(self) -> str:
        """A constant that is None follows its schedule. The rate of v follows η."""
        settings, lines = self.rule.settings if self.rule else {}, []
        for name in sorted(self.steps.constants, key=lambda name: name == "eta_v"):
            value, usual = settings.get(name), "eta" if name == "eta_v" else None
            if isinstance(value, str):
                usual = code(self._guarded(words.without_cases(schedule_of(name, value).formula)))
            arguments = ", ".join(["given", repr(name), *filter(None, [usual])])
            lines.append(statement(f"{words.own(name)} =", f"_constant({arguments})"))
        for clock, formula in self.steps.clocks.items():
            lines.append(statement(f"{clock} =", code(self._guarded(formula))))
        known = {*map(words.own, self.steps.constants)}
        for meaning, formula, most in self.steps.ranges:
            if formula.free_symbols <= known and not formula.has(words.OverUnits, words.Activated):
                lines.append(f"    value = np.asarray({code(formula)})")
                test = f"(0 <= value) & (value <= {float(min(most, 1e300))})"
                for name in sorted(map(str, formula.free_symbols)):
                    lines.append(
                        f"    {name} = _valid({name}, {test}, {meaning + ' is invalid'!r})"
                    )
        names = [*map(words.own, self.steps.constants), *self.steps.clocks]
        found = ", ".join(f"{name.name!r}: {name}" for name in names)
        lines.append(statement("return", f"{{{found}}}"))
        return function("_constants", [T, "given"], "Those of the rule, at a time.", lines)

    def _starts(self) -> str:
        multiples, numbers = (
            ", ".join(map(code, starts.values()))
            for starts in (self.steps.vectors, self.steps.numbers)
        )
        summary = "The multiple of w at which each vector starts, and the rule's own numbers."
        return by_keywords("_starts", summary, [f"    return [{multiples}], [{numbers}]"])

    def _blocks(self) -> list[str]:
        slices = [f"slice({i}*K, {i + 1}*K)" for i in range(len(self.steps.vectors))]
        lines = [f"    rows{i} = {rows}" for i, rows in enumerate(slices)]
        lines = [line.replace("0*K, 1*K", "K").replace("(1*K", "(K") for line in lines]
        return lines + ["    teacher = slice(VECTORS*K, None)"] * self.model.target.has_teacher

    def _in_blocks(self, expr: sp.Expr) -> sp.Expr:
        """With each entry of m and q in the block of its rows. A sum over j takes all rows."""

        def in_block(entry: sp.Indexed) -> sp.Expr:
            parts = [sp.sympify(index).as_independent(K, as_Add=True) for index in entry.indices]
            whole = {tau: ":", alpha: ":", beta: ":", j: ":", n: "teacher"}
            blocks = (whole.get(index, f"rows{offset / K}") for index, offset in parts)
            return array_named(f"{entry.base}[{', '.join(blocks)}]")[tuple(i for i, _ in parts)]

        densities = (entry for entry in expr.atoms(sp.Indexed) if entry.base in (sym.m, sym.q))
        return expr.xreplace({entry: in_block(entry) for entry in densities})

    def _rates(self) -> str:
        motion, vectors = self.motion, range(len(self.steps.vectors))
        rates: dict[str, Any] = {f"dm{a}": (motion.dm(k + a * K), (tau, beta, k)) for a in vectors}
        for a, b in itertools.combinations_with_replacement(vectors, 2):
            rates[f"dq{a}{b}"] = motion.dq(k + a * K, l + b * K), (tau, k, l)
        dm = [f"dm{a}" for a in vectors]
        dq = [
            [f"dq{a}{b}" if a <= b else f"dq{b}{a}.swapaxes(1, 2)" for b in vectors]
            for a in vectors
        ]
        if self.model.target.has_teacher:
            rates |= {f"dr{a}": (motion.dr(k + a * K), (tau, k, n)) for a in vectors}
            dm.append("0*m[:, :, teacher]")
            last = [*(f"dr{a}.swapaxes(1, 2)" for a in vectors), "0*q[:, teacher, teacher]"]
            dq = [*([*row, f"dr{a}"] for a, row in enumerate(dq)), last]
        for name, table in self.numbers.items():
            rates[f"d{table}"] = motion.of(self.model.entry_of(name)), (k,)
        rates = {name: (self._in_blocks(rate), axes) for name, (rate, axes) in rates.items()}
        table = ", ".join(f"[{', '.join(row)}]" for row in dq)
        lines = [*self._blocks(), *self._assigned(rates), statement("dq =", f"[{table}]")]
        numbers = ", ".join(f"d{table}" for table in self.numbers.values())
        lines.append(f"    return np.block([{', '.join(dm)}]), np.block(dq), [{numbers}]")
        summary = "As B.20, B.25 and B.26. In `contract`, a and b are clusters, and t is a mode."
        return by_keywords("_rates", summary, lines)

    def _on_sphere(self) -> str:
        motion, m, q = self.motion, sym.m[tau, beta, k], sym.q[tau, k, l]
        norms = (sp.Sum(array_named(name)[tau, k, k], (tau, 1, sym.modes)) for name in ("q", "dq"))
        lines = self._assigned({"Lambda": (motion.shrinking(*norms), (k,))})
        lines.insert(0, "    q, dq, whole = q[:, :K, :K], dq[:, :K, :K], (q, dq)")
        lines.append("    (q, dq), Lambda = whole, np.pad(Lambda, (0, m.shape[2] - K))")
        rates = {
            name: (motion.on_sphere(array_named(name)[entry.indices], entry), entry.indices)
            for name, entry in (("dm", m), ("dq", q))
        }
        lines += [*self._assigned(rates), "    return dm, dq"]
        summary = "The rates once each unit's first layer is scaled back to its norm."
        return function("_on_sphere", ["m", "q", "dm", "dq", "K"], summary, lines)

    def _guarded(self, expr: sp.Expr) -> sp.Expr:
        return without_slopes_at_jumps(expr) if self.target == "jax" else expr

    def _assigned(self, formulas: Formulas) -> list[str]:
        return assigned({name: (self._guarded(e), axes) for name, (e, axes) in formulas.items()})


def without_slopes_at_jumps(expr: sp.Expr) -> sp.Expr:
    """With each jump marked so that differentiating through it raises. One in t alone stays."""
    return sp.sympify(expr).replace(
        lambda node: (
            isinstance(node, sp.Heaviside | sp.sign | sp.floor) and bool(node.free_symbols - {T})
        ),
        lambda node: node.func(sp.Function("_threshold")(node.args[0]), *node.args[1:]),
    )
