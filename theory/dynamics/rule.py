"""The learning rule: what one step does to each block of parameters."""

from dataclasses import dataclass

import sympy as sp

from theory.dynamics.symbols import D, b, eta, eta_v, f, h, kappa, w, x


@dataclass(frozen=True)
class Rule:
    """Online SGD with weight decay, on fresh samples.

    The blocks are the first layer w along an eigenmode, the biases b and the second layer v. The
    steps are written in the sample's gradients h = ∂loss/∂λ and f = ∂loss/∂v.

    A step takes the mean gradient of a `batch`. Its samples are independent, so that divides the
    noise; an infinite one is gradient flow. If it is `spherical`, each unit's first layer is then
    scaled back to its norm.
    """

    batch: sp.Expr = sp.S.One
    spherical: bool = False

    def penalty(self, squared_norm: sp.Expr) -> sp.Expr:
        """What the decay adds to the loss, given Σ (|w|²/D + b² + v²) over what is trained."""
        return kappa * squared_norm / 2

    def step(self, entry: sp.Indexed) -> sp.Expr:
        """The change of one entry of a block."""
        if entry.base == w:
            field = entry * x / sp.sqrt(D)
            return -eta * (h[entry.indices[1]] * field + self.penalty(entry**2 / D)).diff(entry)
        rate, gradient = (eta, h) if entry.base == b else (eta_v, f)
        return -rate / D * (gradient[entry.indices] + self.penalty(entry**2).diff(entry))
