"""One run of SGD: its weights, its random stream, and how to read its order parameters."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations, native
from numerics.model.covariance import span
from numerics.model.mixture import Mixture
from numerics.model.network import SGD, Network
from numerics.results.stops import BLOW_UP
from numerics.simulation import draws, steps


class Samples(NamedTuple):
    """Real inputs (N, D), and the cluster that each belongs to."""

    X: Array
    members: Any


def _own(array: Any) -> Array:
    """A copy that a kernel may write to."""
    return np.array(array, dtype=float, order="C")


class Literal:
    """The update of all K × D weights.

    Gaussian inputs are drawn in the eigenbasis of their covariance, where SGD is the same process
    and a step costs KD, not D².
    """

    def __init__(self, mixture: Mixture, samples: Samples | None = None) -> None:
        self.mixture, spectrum = mixture, mixture.spectrum
        self.rotate = samples is None and spectrum.commuting
        self.sd, self.bases = np.empty((0, mixture.dim)), np.empty((0, 0, 0))
        if samples is not None:
            self.centres, self.members = _own(samples.X), samples.members
            self.weights = np.full(len(samples.X), 1 / len(samples.X))
            return
        self.centres = _own(spectrum.rotated(mixture.means) if self.rotate else mixture.means)
        self.members, self.weights = np.arange(mixture.clusters), mixture.priors
        self.sd = _own(np.sqrt(spectrum.eigenvalues) * np.ones(mixture.dim))
        self.bases = self.bases if self.rotate else _own(spectrum.basis)

    def cost(self, width: int) -> int:
        """Roughly the operations in a step."""
        return self.mixture.dim * (10 + width + self.bases.shape[1])

    def start(self, w: Array) -> tuple[Any, ...]:
        """The kernel's own arguments, for weights in units of √D."""
        return _own(self.mixture.spectrum.rotated(w) if self.rotate else w), self.sd, self.bases

    def overlaps(self, w: Array, *_: Any) -> tuple[Array, Array]:
        """M, and Q with a leading axis of length 1 or C."""
        if not self.rotate:
            return self.mixture.means @ w.T, self.mixture.spectrum.overlap(w)
        scaled = w * self.sd[:, None, :]
        return self.centres @ w.T, scaled @ scaled.mT


class Reduced:
    """The exact chain for isotropic clusters. Its step does not depend on D."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.basis = mixture, span(mixture.means)
        self.centres = _own(mixture.means @ self.basis.T)
        self.members, self.weights = np.arange(mixture.clusters), mixture.priors

    def degrees(self, width: int) -> int:
        """The directions that neither the centres nor the weights span. The chain needs two."""
        return self.mixture.dim - len(self.basis) - width

    def cost(self, width: int) -> int:
        """Roughly the operations in a step."""
        return 500 + width**3 + 4 * width * len(self.basis)

    def start(self, w: Array) -> tuple[Any, ...]:
        """The kernel's own arguments, for weights in units of √D."""
        inside = self.basis @ w.T
        rest = w - inside.T @ self.basis
        sigmas = np.sqrt(self.mixture.spectrum.eigenvalues[:, 0]) * np.ones(self.mixture.clusters)
        return _own(inside), sigmas, _own(rest @ rest.T), self.degrees(len(w))

    def overlaps(self, inside: Array, _: Array, gram: Array, __: int) -> tuple[Array, Array]:
        """M, and Q with a leading axis of length 1 or C."""
        whole = inside.T @ inside + np.triu(gram) + np.triu(gram, 1).T
        return self.centres @ inside, self.mixture.spectrum.eigenvalues[:, :, None] * whole


class Run:
    """A network under training. Its numbers depend on `seed` alone."""

    def __init__(
        self, chain: Literal | Reduced, network: Network, sgd: SGD, seed: np.random.SeedSequence
    ) -> None:
        mixture, dim = chain.mixture, chain.mixture.dim
        self.chain, self.network, self.steps = chain, network, 0
        self.v = _own(network.v.reshape(network.width, -1).T)
        self.b = _own([] if network.bias is None else network.bias)
        self.own = chain.start(network.w / np.sqrt(dim))
        M, Q = chain.overlaps(*self.own)
        size = max(1.0, np.abs(M).max(), np.sqrt(np.abs(Q).max()), np.abs(self.v).max())
        kernels = native.kernels(draws, steps)
        self._kernel = kernels.literal if isinstance(chain, Literal) else kernels.reduced
        self._shared = (
            np.random.SFC64(seed).state["state"]["state"],
            np.cumsum(chain.weights),
            chain.centres,
            _own(mixture.targets.reshape(mixture.clusters, -1)[chain.members]),
            self.v,
            self.b,
            (sgd.eta / dim, sgd.second_layer_rate / dim, sgd.kappa, BLOW_UP * size),
            steps.LOSSES.index(sgd.loss),
            *activations.callback(network.activation),
        )

    def advance(self, count: int) -> bool:
        """Take `count` steps. False if the run diverged, at `self.steps`."""
        taken = self._kernel(count, *self._shared, *self.own)
        self.steps += taken
        return taken == count

    def order_parameters(self) -> tuple[Array, Array, Array, Array]:
        """M, Q, v and the biases, in the shapes of a result."""
        M, Q = self.chain.overlaps(*self.own)
        v = self.v.T.reshape(self.network.v.shape)
        return M, Q[0] if self.chain.mixture.shared else Q, v.copy(), self.b.copy()
