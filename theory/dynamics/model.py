"""A network with its target, loss and rule, in index notation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.indices import derivative, total
from theory.dynamics.loss import PHI, Loss, OverOutputs, Y, read_loss
from theory.dynamics.symbols import D, K, alpha, c, d, e, field, g, h, k, n, o, phi, tau, v, w
from theory.dynamics.target import Target
from theory.errors import InputError
from theory.rules import words
from theory.rules.reading import INPUT, NUMBER, Along
from theory.rules.steps import SGD_STEPS, Signal, Steps


@dataclass(frozen=True)
class Model:
    """φ = Σₖ vₖ g(λₖ), trained on a sample of cluster α. The default is the paper's model.

    All vectors are *rows* of one table w: the K of the first layer, then K for each of the rule's
    own vectors, and then any teacher's.
    """

    target: Target = Target()
    loss: Loss = read_loss("squared")
    rule: Steps = SGD_STEPS

    @classmethod
    def of(cls, loss: str, target: Target, rule: Steps = SGD_STEPS) -> Model:
        """The model with a loss given as text, which must suit the labels."""
        model = cls(target, read_loss(loss), rule)
        model.loss.require_fit(target)
        for name, axes in rule.constants.items():
            if axes == 2 and not target.many_outputs:
                raise InputError(f"{name} has a column for each output, but there is just one")
        return model

    @property
    def has_moments(self) -> bool:
        """Whether the loss and its gradients split into moments of a few fields each."""
        return self.loss.is_quadratic(in_label=self.target.has_teacher)

    @property
    def for_scores(self) -> Model:
        """The same without a typed rule, and with one head: all that the loss of a task needs."""
        return Model(replace(self.target, has_heads=False), self.loss)

    @property
    def rows(self) -> sp.Expr:
        """The number of rows that are not a teacher's."""
        return len(self.rule.vectors) * K

    def row(self, vector: str, unit: sp.Symbol = k) -> sp.Expr:
        """The row of one of a unit's vectors."""
        return unit + list(self.rule.vectors).index(vector) * K

    def phi(self, index: sp.Symbol = c) -> sp.Expr:
        """The symbol of the output."""
        return phi[index] if self.target.many_outputs else phi.label

    def slope(self, index: sp.Symbol = c) -> sp.Expr:
        """The symbol of ∂loss/∂φ."""
        return sym.slope[index] if self.target.many_outputs else sym.slope.label

    def second_layer(self, unit: sp.Symbol, index: sp.Symbol = c) -> sp.Indexed:
        """The weight from a unit to an output, on a sample of cluster α."""
        if self.target.has_heads:
            return sym.head[alpha, unit]
        return v[unit, *self.target.per_output(index)]

    @property
    def head(self) -> sp.Expr:
        """That weight for the unit k, in the columns of all tasks."""
        return sp.Sum(sym.member[alpha, c] * v[k, c], (c, 1, sym.outputs))

    def output(self, index: sp.Symbol = c) -> sp.Expr:
        """The output, as a sum over the units."""
        return sp.Sum(self.second_layer(n, index) * g(0, field[n]), (n, 1, K))

    def on_output(self, formula: sp.Expr, index: sp.Symbol = c) -> sp.Expr:
        """A formula of `Loss`, such as its slope, for one output of the sample."""
        terms = {s: self.on_output(s.args[0], e) for s in formula.atoms(OverOutputs)}
        sums = {s: self.target.summed(term, e) for s, term in terms.items()}
        return formula.xreplace(sums | {PHI: self.phi(index), Y: self.target.label(index)})

    @property
    def sample_loss(self) -> sp.Expr:
        """The loss on one sample."""
        formula = self.loss.formula
        return self.on_output(formula if self.loss.couples_outputs else OverOutputs(formula))

    def gradient(self, expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
        """The total derivative of `expr`, which also depends on `variable` through the output."""
        index = sp.Dummy("c", integer=True)
        chain = derivative(expr, self.phi(index)) * derivative(self.output(index), variable)
        through_output = self.target.summed(chain, index)
        name = next(name for name in (d, c, e) if not (expr.has(name) or variable.has(name)))
        return derivative(expr, variable) + through_output.xreplace({index: name})

    @property
    def h(self) -> sp.Expr:
        """hₖ = ∂loss/∂λₖ."""
        return self.gradient(self.sample_loss, field[k])

    def indexed(self, formula: sp.Expr, per_output: bool = False) -> sp.Expr:
        """A formula in the words of the rule, for the unit k and the output c.

        Unless it is wanted `per_output`, each of its terms that has an output is summed over them.
        """
        rule, output = self.rule, self.target.per_output()
        own = {words.own(name): (k, *output)[:axes] for name, axes in rule.constants.items()}
        own |= dict.fromkeys([*map(words.own, rule.numbers), *rule.normals, *rule.overlaps], (k,))
        own |= dict.fromkeys(map(words.field_of, rule.vectors), (k,))
        entries = {word: sp.IndexedBase(word.name)[axes] for word, axes in own.items() if axes}
        entries |= {words.LAMBDA: field[k], words.H: h[k], words.BIAS: sym.b[k]}
        entries |= {words.V: self.second_layer(k), PHI: self.phi(), words.SLOPE: self.slope()}
        entries |= {Y: self.target.label(), words.TRACE: sym.trace[alpha]}
        # An inner sum must bind its unit before an outer one renames k.
        expr = formula.xreplace(entries).replace(words.Activated, g)
        expr = expr.replace(lambda node: isinstance(node, words.OverUnits | words.OfOther), _bound)
        return expr if per_output or not output else self._over_outputs(expr)

    def _over_outputs(self, expr: sp.Expr) -> sp.Expr:
        parts = [part for part in expr.args if c in part.free_symbols]
        if expr.is_Add or (expr.is_Mul and len(parts) == 1):
            return expr.func(*map(self._over_outputs, expr.args))
        return self.target.summed(expr, c) if c in expr.free_symbols else expr

    def entry(self, signal: Signal, unit: sp.Symbol = k) -> sp.Indexed:
        """The symbol of a signal on one sample."""
        output = self.target.per_output() if signal.per_output else ()
        return signal.table[unit, *output, *([o] if signal.of_others else [])]

    def written_out(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with each signal, h and the slope in terms of the fields, φ and the label."""
        for signal in self.rule.signals:
            formula = self.indexed(signal.formula, signal.per_output)
            expr = replaced(expr, signal.table, lambda unit, *_, f=formula: f.xreplace({k: unit}))
        expr = replaced(expr, h, lambda unit: self.h.xreplace({k: unit}))
        return replaced(expr, sym.slope, lambda index=c: self.on_output(self.loss.slope, index))

    def step(self, entry: sp.Indexed, held: Callable[[sp.Expr], sp.Expr] = sp.sympify) -> sp.Expr:
        """The change of an entry of w or of a number, to the leading order in D.

        It is written in the signals, and a sum over the index o is implied. All else in it passes
        through `held`.
        """
        block, unit = self.block_of(entry)
        change = sp.S.Zero
        for along, (plain, gain, signal) in self.rule.limits.get(block, {}).items():
            factor = held(self.indexed(plain, block == "v").xreplace({k: unit}))
            factor += held(gain) * self.entry(signal, unit) if signal else 0
            change += factor * self._scaled(along, unit)
        return change * self.share_of_step(block)

    def share_of_step(self, block: str) -> sp.Expr:
        """1, or 0 for a head that is not the sample's own."""
        return sym.member[alpha, c] if block == "v" and self.target.has_heads else sp.S.One

    def _scaled(self, along: Along, unit: sp.Symbol) -> sp.Expr:
        """What a factor multiplies along the mode τ, with its power of D."""
        if along in (INPUT, NUMBER):
            return sym.x / sp.sqrt(D) if along == INPUT else 1 / D
        return w[tau, self.row(along.vector, o if along.of_others else unit)] / D

    def block_of(self, entry: sp.Indexed) -> tuple[str, sp.Symbol]:
        """The name of the block that an entry belongs to, and its unit."""
        if entry.base != w:
            return entry.base.name.removeprefix(words.OWN), entry.indices[0]
        unit, offset = entry.indices[1].as_independent(K, as_Add=True)
        return list(self.rule.vectors)[offset / K], unit

    def entry_of(self, number: str) -> sp.Indexed:
        """The entry of v, of b, or of one of the rule's own numbers."""
        if number == "v" and self.target.has_heads:
            return v[k, c]
        return self.indexed(words.own(number), per_output=True)


def _bound(node: sp.Expr) -> sp.Expr:
    """A sum over the units, or the term for the other unit, in index notation."""
    if isinstance(node, words.OfOther):
        return node.args[0].xreplace({k: o})
    return total(node.args[0].xreplace({k: n}), (n, 1, K))


def replaced(expr: sp.Expr, base: sp.IndexedBase, meaning: Callable[..., sp.Expr]) -> sp.Expr:
    """`expr` with each entry of the table `base` replaced by the `meaning` of its indices."""
    entries = {x: meaning(*x.indices) for x in expr.atoms(sp.Indexed) if x.base == base}
    return expr.xreplace(entries or ({base.label: meaning()} if expr.has(base.label) else {}))
