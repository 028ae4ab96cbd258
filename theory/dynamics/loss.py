"""Losses: formulas in the output `phi` and the label `y`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import sympy as sp

from theory.activations.parser import parameter, parse
from theory.activations.pieces import deciders
from theory.activations.vetting import SMOOTH, SWITCHES
from theory.dynamics.target import Target
from theory.errors import InputError, choice
from theory.gaussian.terms import in_steps

# One more line here adds a loss to the ODE, to both simulators and to the generic tests.
# With many outputs a formula is summed over them, unless it has sums of its own.
LOSSES = {
    "squared": "(phi - y)^2/2",
    "logistic": "log(1 + exp(-y*phi))",
    "cross_entropy": "log(sum(exp(phi))) - sum(y*phi)",
    "hinge": "max(0, 1 - y*phi)",
    "huber": "min(|phi - y|, delta)^2/2 + delta*max(|phi - y| - delta, 0), delta=1",
}
ALIASES = {"softmax": "cross_entropy"}

PHI, Y = parameter("phi"), parameter("y")


class OverOutputs(sp.Function):
    """A sum over the outputs. Its derivative by one output is that of the term for that output."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


@dataclass(frozen=True)
class Loss:
    """A formula in `PHI`, `Y` and the parameters `symbols`, which have the given `values`."""

    name: str
    formula: sp.Expr
    symbols: tuple[sp.Symbol, ...]
    values: tuple[float, ...] = field(repr=False)

    @property
    def parameters(self) -> dict[str, float]:
        """The value of each parameter."""
        return dict(zip(map(str, self.symbols), self.values, strict=True))

    @property
    def is_polynomial(self) -> bool:
        """Whether it is a polynomial in the output, so that its averages split into moments."""
        return not self.formula.has(*SWITCHES) and bool(self.formula.is_polynomial(PHI))

    @property
    def couples_outputs(self) -> bool:
        """Whether the slope for one output depends on the others."""
        return self.formula.has(OverOutputs)

    @property
    def slope(self) -> sp.Expr:
        """∂loss/∂φ for one output. On a kink it is the mean of both sides."""
        return self.formula.diff(PHI).replace(sp.DiracDelta, lambda *_: sp.S.Zero)

    @property
    def kinks(self) -> list[sp.Expr]:
        """Smooth functions of one output and its label. The loss is smooth between their zeros."""
        tests = (test for node in self.formula.atoms(*SWITCHES) for test in deciders(node))
        return _up_to_sign(case for test in tests for case in _smooth_cases(test))

    @property
    def bends(self) -> list[sp.Expr]:
        """The arguments of its exponentials and the like. It curves most where they are small."""
        innermost = (f.args[0] for f in self.formula.atoms(*SMOOTH) if not f.args[0].has(*SMOOTH))
        return _up_to_sign(case for u in innermost for case in _smooth_cases(u))

    def require_fit(self, target: Target) -> None:
        """Refuse labels of a kind that this loss cannot learn."""
        if self.couples_outputs and not target.many_outputs:
            raise InputError(f'loss "{self.name}" needs one output per class; use "logistic"')
        if target.many_outputs and not self.formula.subs(Y, 0).has(PHI):
            raise InputError(
                f'loss "{self.name}" needs labels ±1; for many classes use "cross_entropy"'
            )

    def __str__(self) -> str:
        """Text that `named_loss` reads back. Parameters at their defaults are left out."""
        defaults = named_loss(self.name).values
        settings = zip(self.symbols, self.values, defaults, strict=True)
        return ", ".join([self.name, *(f"{s}={v!r}" for s, v, usual in settings if v != usual)])


def named_loss(text: str) -> Loss:
    """A loss of the catalogue, with any other values of its parameters: "huber, delta=0.5"."""
    word, _, settings = str(text).partition(",")
    word = re.sub(r"[ -]", "_", word.strip().lower())
    name = choice("loss", ALIASES.get(word, word), LOSSES)
    return _made(name, LOSSES[name], settings)


@functools.cache
def _made(name: str, text: str, settings: str) -> Loss:
    formula, values = parse(text, functions={"sum": OverOutputs})
    # SymPy would lift a case out of a sum over the outputs, and leave its index behind.
    formula = formula.replace(lambda node: isinstance(node, sp.Piecewise), in_steps)
    for key, value in parse(f"x, {settings}")[1].items():
        if key not in values:
            known = ", ".join(values) or "none"
            raise InputError(f"the loss {name} has no parameter {key!r}; it has: {known}")
        if value <= 0:
            raise InputError(f"{key} of the loss {name} must be positive, but is {value:g}")
        values[key] = value
    return Loss(name, formula, tuple(map(parameter, values)), tuple(values.values()))


def _smooth_cases(expr: sp.Expr) -> list[sp.Expr]:
    """`expr` with each abs, max and min replaced by each of its branches in turn."""
    for node in expr.atoms(sp.Abs, sp.Max, sp.Min):
        branches = (node.args[0], -node.args[0]) if isinstance(node, sp.Abs) else node.args
        return [case for b in branches for case in _smooth_cases(expr.xreplace({node: b}))]
    return [expr]


def _up_to_sign(exprs: Iterator[sp.Expr]) -> list[sp.Expr]:
    return list(
        sp.ordered({-e if e.could_extract_minus_sign() else e for e in exprs if e.has(PHI)})
    )
