"""What gives a sample its label."""

from dataclasses import dataclass, field

import sympy as sp

from theory.activations.activation import Activation
from theory.dynamics.indices import total
from theory.dynamics.symbols import alpha, c, outputs, y
from theory.dynamics.teacher import ridge_symbols


@dataclass(frozen=True)
class LabelForm:
    """A label that depends on the input, as a sum of features with coefficients for each cluster.

    The teachers have `width` fields ν. The first features are the ridges uᵢ, which are the
    `functions` of the fields numbered `columns`; then the `terms`, which are formulas in those. If
    it `is_noisy`, the last ridge is a standard normal, and has no column.
    """

    width: int
    functions: tuple[Activation, ...]
    columns: tuple[int, ...]
    terms: tuple[sp.Expr, ...]
    is_noisy: bool

    @property
    def ridges(self) -> tuple[sp.Symbol, ...]:
        """The symbols uᵢ."""
        return ridge_symbols(len(self.functions))

    @property
    def features(self) -> tuple[sp.Expr, ...]:
        """What the coefficients multiply."""
        return *self.ridges, *self.terms


@dataclass(frozen=True)
class Target:
    """A label for each cluster: ±1, or with `many_outputs` a one-hot row. Or, if it `has_teacher`,
    y = f(ν) + σ_y ξ, for fields ν whose weights are not trained and a standard normal ξ.

    With many outputs, the label, the output φ and the second layer carry an index for the class.
    No equation depends on the teacher's `form`, but the averages in them do.

    If it `has_heads`, the second layer has a column c for each task. A cluster's `head` is the
    column of the task that it is a `member` of.
    """

    many_outputs: bool = False
    has_teacher: bool = False
    form: LabelForm | None = field(default=None, repr=False)
    has_heads: bool = False

    def per_output(self, index: sp.Symbol = c) -> tuple[sp.Symbol, ...]:
        """The index of the output, if there is more than one."""
        return (index,) if self.many_outputs else ()

    def summed(self, body: sp.Expr, index: sp.Symbol) -> sp.Expr:
        """The sum of `body` over the outputs."""
        return total(body, (index, 1, outputs)) if self.many_outputs else body

    def label(self, index: sp.Symbol = c) -> sp.Expr:
        """The label of a sample from cluster α."""
        return y.label if self.has_teacher else y[alpha, *self.per_output(index)]
