"""A network with its target, loss and rule. Every gradient follows from these by calculus."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from theory.dynamics.indices import Limit, derivative, monomials
from theory.dynamics.loss import PHI, Loss, OverOutputs, Y, named_loss
from theory.dynamics.rule import Rule
from theory.dynamics.symbols import K, alpha, c, d, e, field, g, h, j, k, l, n, phi, v
from theory.dynamics.target import Target
from theory.errors import NoClosedFormError
from theory.gaussian.moments import INTEGRALS


@dataclass(frozen=True)
class Model:
    """φ = Σₖ vₖ g(λₖ), trained on a sample of cluster α. The default is the paper's model."""

    target: Target = Target()
    loss: Loss = named_loss("squared")
    rule: Rule = Rule()

    @classmethod
    def of(cls, loss: str, many_outputs: bool) -> Model:
        """The model with a named loss, which must suit the labels."""
        model = cls(Target(many_outputs), named_loss(loss))
        model.loss.require_fit(model.target)
        return model

    def phi(self, index: sp.Symbol = c) -> sp.Expr:
        """The symbol of the output."""
        return phi[index] if self.target.many_outputs else phi.label

    def output(self, index: sp.Symbol = c) -> sp.Expr:
        """What `phi` stands for."""
        return sp.Sum(v[n, *self.target.per_output(index)] * g(0, field[n]), (n, 1, K))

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
        name = next(name for name in (d, c, index) if not (expr.has(name) or variable.has(name)))
        return derivative(expr, variable) + through_output.xreplace({index: name})

    @property
    def h(self) -> sp.Expr:
        """hₖ = ∂loss/∂λₖ."""
        return self.gradient(self.sample_loss, field[k])

    @property
    def integrands(self) -> dict[str, tuple[sp.Expr, tuple[sp.Symbol, ...]]]:
        """What each average within a cluster is the mean of, and its free indices."""
        second_layer = (k, *self.target.per_output())
        return {
            "a": (h[k], (k,)),
            "B": (self.gradient(self.h, field[j]), (k, j)),
            "N": (h[k] * h[l], (k, l)),
            "u": (self.gradient(self.sample_loss, v[second_layer]), second_layer),
            "loss": (self.sample_loss, ()),
        }

    def in_moments(self, integrand: sp.Expr) -> sp.Expr:
        """The average of `integrand` within cluster α, in the moments of `INTEGRALS`.

        Raises `NoClosedFormError` unless the loss is a polynomial in the output.
        """
        if not self.loss.is_polynomial:
            raise NoClosedFormError(
                f"the averages of the loss {self.loss} do not split into moments"
            )
        expr = _written_out(integrand, h, lambda unit: self.h.xreplace({k: unit}))
        expr = _written_out(expr, phi, self.output)
        terms = []
        for body, limits in monomials(expr, _names):
            constant, random = body.as_independent(g, as_Add=False)
            term = constant * _moment(random)
            outside, inside = term.as_independent(*(limit[0] for limit in limits), as_Add=False)
            terms.append(outside * sp.Sum(inside, *limits) if limits else term)
        return sp.Add(*terms)


def _written_out(expr: sp.Expr, base: sp.IndexedBase, meaning: Callable[..., sp.Expr]) -> sp.Expr:
    entries = {x: meaning(*x.indices) for x in expr.atoms(sp.Indexed) if x.base == base}
    return expr.xreplace(entries or ({base.label: meaning()} if base == phi else {}))


def _names(limit: Limit) -> tuple[sp.Symbol, ...]:
    return (j, n, l) if limit[2] == K else (c, d, e)


def _moment(product: sp.Expr) -> sp.Expr:
    """E[product] as an entry of the table of its integral."""
    if product == 1:
        return product
    factors = sorted(sp.Mul.make_args(product), key=str)
    factors.sort(key=lambda factor: -factor.args[0])
    name = {orders: name for name, orders in INTEGRALS.items()}[tuple(f.args[0] for f in factors)]
    return sp.IndexedBase(name)[alpha, *(factor.args[1].indices[0] for factor in factors)]
