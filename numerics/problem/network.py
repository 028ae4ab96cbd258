"""Two-layer networks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.teacher import ActivationLike as ActivationLike
from numerics.problem.weights import weights_with


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Network:
    """A two-layer network of K hidden units: φ(x) = Σₖ vₖ g(wₖ·x/√D + bₖ).

    Parameters
    ----------
    w
        The first layer, of shape (K, D).
    v
        The second layer, of shape (K,), or (K, n) for n outputs or heads.
    activation
        g: a name, a formula in x, a SymPy expression or a `theory.Activation`.
    bias
        Shape (K,), trained with the rest. None for a network without biases.
    """

    w: Array
    v: Array
    activation: theory.Activation
    bias: Array | None

    def __init__(
        self,
        w: ArrayLike,
        v: ArrayLike,
        activation: ActivationLike = "relu",
        bias: ArrayLike | None = None,
    ) -> None:
        w, v = checks.array("w", w, 2), checks.array("v", v, 1, 2)
        bias = None if bias is None else checks.array("bias", bias, 1)
        width = checks.count("width", len(w))
        for name, value in (("v", v), ("bias", bias)):
            if value is not None and len(value) != width:
                raise InputError(f"{name} has {len(value)} units, but w has {width} rows")
        g = theory.activation(activation)
        g.require_trainable()
        vars(self).update(w=w, v=v, activation=g, bias=bias)

    @classmethod
    def random(
        cls,
        width: int,
        dim: int,
        activation: ActivationLike = "relu",
        scale: float = 1.0,
        seed: int = 0,
        *,
        bias: bool = False,
        outputs: int | None = None,
    ) -> Network:
        """A network whose weights are drawn from N(0, `scale`²) in both layers.

        With `bias` it has biases, which start at zero. `outputs` is the number of classes, for a
        mixture that numbers them, or of tasks with heads; otherwise leave it out.
        """
        width, dim = checks.count("width", width), checks.count("dim", dim)
        require_within("numbers in one array", width * dim, "width × dim")
        shape = (width,) if outputs is None else (width, checks.count("outputs", outputs, least=2))
        require_within("clusters", outputs or 1, "outputs")
        scale = checks.non_negative("scale", scale)
        rng = np.random.default_rng(checks.count("seed", seed, least=0))
        w, v = rng.normal(0, scale, (width, dim)), rng.normal(0, scale, shape)
        return cls(
            w, v, activation, np.zeros(width) if checks.instance("bias", bias, bool) else None
        )

    @classmethod
    def from_overlaps(
        cls,
        mixture: Mixture,
        Q: ArrayLike,
        R: ArrayLike | None = None,
        M: ArrayLike | None = None,
        v: ArrayLike | None = None,
        activation: ActivationLike = "relu",
        bias: ArrayLike | None = None,
        seed: int = 0,
    ) -> Network:
        """A network that has given order parameters on a mixture with one covariance Ω.

        What these leave open is drawn with the `seed`. That part matters only if Ω is not a
        multiple of the identity.

        Parameters
        ----------
        Q
            Shape (K, K): the covariance of the units' fields.
        R, M
            Shape (K, teacher's width): their covariance with a teacher's fields. Shape (C, K):
            their mean in each cluster. Each is zero by default, as far as the other allows.
        v, activation, bias
            As for `Network`. By default v is all ones.
        """
        w = weights_with(mixture, Q, R, M, seed)
        ones = np.ones((len(w), mixture.tasks.count) if mixture.tasks.heads else len(w))
        return cls(w, ones if v is None else v, activation, bias)

    @property
    def width(self) -> int:
        """The number K of hidden units."""
        return len(self.w)

    @property
    def dim(self) -> int:
        """The dimension D of the inputs."""
        return self.w.shape[1]

    @property
    def outputs(self) -> int | None:
        """The number of outputs, or None for the single output that goes with labels ±1."""
        return None if self.v.ndim == 1 else self.v.shape[1]

    def __repr__(self) -> str:
        return f"<Network: {self.width} units of {self.activation} in {self.dim} dimensions>"


def require_match(mixture: Mixture, network: Network) -> None:
    """Refuse a network that cannot be applied to the mixture."""
    checks.instance("mixture", mixture, Mixture)
    checks.instance("network", network, Network)
    if network.dim != mixture.dim:
        raise InputError(
            f"the network's w has dim {network.dim}, but the mixture has dim {mixture.dim}"
        )
    if network.outputs != mixture.outputs:
        if mixture.outputs is None:
            raise InputError(
                f"v has shape {network.v.shape}, but these labels need ({network.width},)"
            )
        if mixture.tasks.heads:
            raise InputError(
                f"each task has a head, so v must have shape ({network.width}, {mixture.outputs}), "
                f"not {network.v.shape}; pass outputs={mixture.outputs} to Network.random"
            )
        raise InputError(
            f"the mixture's labels number {mixture.outputs} classes, so v must have shape "
            f"({network.width}, {mixture.outputs}), not {network.v.shape}; pass "
            f"outputs={mixture.outputs} to Network.random, or use labels ±1 for one output"
        )
