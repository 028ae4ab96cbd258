"""What gives a sample its label."""

from dataclasses import dataclass

import sympy as sp

from theory.dynamics.indices import total
from theory.dynamics.symbols import alpha, c, outputs, y


@dataclass(frozen=True)
class Target:
    """A label for each cluster: ±1, or with `many_outputs` a one-hot row.

    With many outputs, the label, the output φ and the second layer carry an index for the class.
    """

    many_outputs: bool = False

    def per_output(self, index: sp.Symbol = c) -> tuple[sp.Symbol, ...]:
        """The index of the output, if there is more than one."""
        return (index,) if self.many_outputs else ()

    def summed(self, body: sp.Expr, index: sp.Symbol) -> sp.Expr:
        """The sum of `body` over the outputs."""
        return total(body, (index, 1, outputs)) if self.many_outputs else body

    def label(self, index: sp.Symbol = c) -> sp.Expr:
        """The label of a sample from cluster α."""
        return y[alpha, *self.per_output(index)]
