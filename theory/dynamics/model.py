"""The network and its loss. Every gradient and every average follows from these by calculus."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from theory.dynamics.indices import Limit, derivative, monomials, total
from theory.dynamics.symbols import K, alpha, c, d, e, field, g, h, j, k, l, n, outputs, phi, v, y
from theory.errors import InputError, NoClosedFormError
from theory.gaussian.moments import INTEGRALS

# Each loss, from the output, the label and the sum over outputs.
LOSSES: dict[str, Callable[[sp.Expr, sp.Expr, Callable[[sp.Expr], sp.Expr]], sp.Expr]] = {
    "squared": lambda phi, y, over: over((phi - y) ** 2) / 2,
    "logistic": lambda phi, y, over: sp.log(1 + sp.exp(-y * phi)),
    "cross_entropy": lambda phi, y, over: sp.log(over(sp.exp(phi))) - over(y * phi),
}


@dataclass(frozen=True)
class Model:
    """φ = Σₖ vₖ g(λₖ) under a loss, for a sample of cluster α.

    With `many_outputs`, φ, y and v carry an index for the class, and y is one-hot.
    """

    loss_name: str = "squared"
    many_outputs: bool = False

    def __post_init__(self) -> None:
        if self.loss_name not in LOSSES:
            raise InputError(f"loss must be one of {', '.join(LOSSES)}, not {self.loss_name!r}")
        if self.loss_name == "logistic" and self.many_outputs:
            raise InputError(
                'loss "logistic" needs labels ±1; for many classes use "cross_entropy"'
            )
        if self.loss_name == "cross_entropy" and not self.many_outputs:
            raise InputError('loss "cross_entropy" needs one output per class; use "logistic"')

    def per_output(self, index: sp.Symbol = c) -> tuple[sp.Symbol, ...]:
        """The index of the output, if there is more than one."""
        return (index,) if self.many_outputs else ()

    def _over(self, body: sp.Expr, index: sp.Symbol) -> sp.Expr:
        return total(body, (index, 1, outputs)) if self.many_outputs else body

    def phi(self, index: sp.Symbol = c) -> sp.Expr:
        """The symbol of the output."""
        return phi[index] if self.many_outputs else phi.label

    def output(self, index: sp.Symbol = c) -> sp.Expr:
        """What `phi` stands for."""
        return sp.Sum(v[n, *self.per_output(index)] * g(0, field[n]), (n, 1, K))

    @property
    def loss(self) -> sp.Expr:
        """The loss on one sample."""
        label = y[alpha, *self.per_output(e)]
        return LOSSES[self.loss_name](self.phi(e), label, lambda body: self._over(body, e))

    @property
    def polynomial(self) -> bool:
        """Whether the loss is a polynomial in the output, so that `in_moments` applies."""
        return not self.loss.atoms(sp.Function)

    def gradient(self, expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
        """The total derivative of `expr`, which also depends on `variable` through the output."""
        index = sp.Dummy("c", integer=True)
        chain = derivative(expr, self.phi(index)) * derivative(self.output(index), variable)
        through_output = self._over(chain, index)
        name = next(name for name in (d, c, index) if not (expr.has(name) or variable.has(name)))
        return derivative(expr, variable) + through_output.xreplace({index: name})

    @property
    def h(self) -> sp.Expr:
        """hₖ = ∂loss/∂λₖ."""
        return self.gradient(self.loss, field[k])

    @property
    def integrands(self) -> dict[str, tuple[sp.Expr, tuple[sp.Symbol, ...]]]:
        """What each average within a cluster is the mean of, and its free indices."""
        second_layer = (k, *self.per_output())
        return {
            "a": (h[k], (k,)),
            "B": (self.gradient(self.h, field[j]), (k, j)),
            "N": (h[k] * h[l], (k, l)),
            "u": (self.gradient(self.loss, v[second_layer]), second_layer),
            "loss": (self.loss, ()),
        }

    def in_moments(self, integrand: sp.Expr) -> sp.Expr:
        """The average of `integrand` within cluster α, in the moments of `INTEGRALS`.

        Raises `NoClosedFormError` unless it is a polynomial in the output.
        """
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
    if not all(isinstance(factor, g) for factor in factors):
        raise NoClosedFormError(f"E[{product}] does not split into moments of a few fields")
    factors.sort(key=lambda factor: -factor.args[0])
    name = {orders: name for name, orders in INTEGRALS.items()}[tuple(f.args[0] for f in factors)]
    return sp.IndexedBase(name)[alpha, *(factor.args[1].indices[0] for factor in factors)]
