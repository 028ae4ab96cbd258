"""The learning rule."""

from dataclasses import dataclass

from numerics import checks
from theory.dynamics.loss import named_loss


@dataclass(frozen=True)
class SGD:
    """Online SGD, one fresh sample a step. With hₖ = ∂loss/∂λₖ:

        wₖ ← wₖ − (η/√D) hₖ x − (ηκ/D) wₖ
        bₖ ← bₖ − (η/D)(hₖ + κ bₖ)
        vₖ ← vₖ − (η_v/D)(∂loss/∂vₖ + κ vₖ)

    Parameters
    ----------
    eta, kappa
        The learning rate η and the weight decay κ.
    loss
        "squared" or "huber" (with a threshold, as in "huber, delta=0.5"); for labels ±1, "logistic"
        or "hinge"; for one output per class, "cross_entropy".
    eta_v
        The rate of the second layer: η by default, and 0 to freeze it.
    """

    eta: float
    kappa: float = 0.0
    loss: str = "squared"
    eta_v: float | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            eta=checks.non_negative("eta", self.eta),
            kappa=checks.non_negative("kappa", self.kappa),
            loss=str(named_loss(self.loss)),
            eta_v=None if self.eta_v is None else checks.non_negative("eta_v", self.eta_v),
        )

    @property
    def second_layer_rate(self) -> float:
        """η_v, also where it is left to follow η."""
        return self.eta if self.eta_v is None else self.eta_v
