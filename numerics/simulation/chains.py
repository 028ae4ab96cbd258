"""One run of SGD: its weights, its random stream, and how to read its order parameters."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations, equations, loops, native
from numerics.codegen.kinds import flat, in_lanes
from numerics.measure.snapshots import Snapshot, can_fade, enlarged
from numerics.problem.covariance import span
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import SGD
from numerics.results.stops import BLOW_UP
from numerics.simulation import steps

FADED = 1e-60  # a smaller unit is kept at this size, far from both mattering and underflowing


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

    def start(self, w: Array, fields: Array, step: Array) -> steps.Whole:
        """The kernel's weights, from those in units of √D."""
        rotated = self.mixture.spectrum.rotated(w) if self.rotate else w
        return steps.Whole(_own(rotated), self.sd, self.bases, np.zeros((3, self.mixture.dim)))

    def overlaps(self, weights: steps.Whole) -> tuple[Array, Array]:
        """M, and Q with a leading axis of length 1 or C."""
        if not self.rotate:
            return self.mixture.means @ weights.w.T, self.mixture.spectrum.overlap(weights.w)
        scaled = weights.w * self.sd[:, None, :]
        return self.centres @ weights.w.T, scaled @ scaled.mT

    def norms(self, weights: steps.Whole) -> Array:
        """|wₖ|/√D."""
        return np.linalg.norm(weights.w, axis=1)

    def scale(self, weights: steps.Whole, factors: Array) -> None:
        """Multiply each unit's weights."""
        weights.w[:] *= factors[:, None]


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

    def start(self, w: Array, fields: Array, step: Array) -> steps.Split:
        """The kernel's weights, from those in units of √D. They share `fields` and `step`."""
        inside, width = self.basis @ w.T, len(w)
        rest = w - inside.T @ self.basis
        sigmas = np.sqrt(self.mixture.spectrum.eigenvalues[:, 0]) * np.ones(self.mixture.clusters)
        normals, schur = np.zeros(width + len(inside) + 1), in_lanes(np.eye(width))
        index, outside = in_lanes([np.arange(width)] * 2)
        return steps.Split(
            inside=in_lanes(inside), gram=in_lanes(rest @ rest.T), sigmas=sigmas,
            degrees=self.degrees(width), normals=normals, schur=schur, entries=flat(schur),
            index=index, outside=outside, fields=fields, step=step,
        )  # fmt: skip

    def overlaps(self, weights: steps.Split) -> tuple[Array, Array]:
        """M, and Q with a leading axis of length 1 or C."""
        inside, gram = self._arrays(weights)
        whole = inside.T @ inside + np.triu(gram) + np.triu(gram, 1).T
        return self.centres @ inside, self.mixture.spectrum.eigenvalues[:, :, None] * whole

    def norms(self, weights: steps.Split) -> Array:
        """|wₖ|/√D."""
        inside, gram = self._arrays(weights)
        return np.sqrt(np.sum(inside**2, axis=0) + np.abs(gram.diagonal()))

    def scale(self, weights: steps.Split, factors: Array) -> None:
        """Multiply each unit's weights."""
        inside, gram = self._arrays(weights)
        inside *= factors
        gram *= np.outer(factors, factors)

    def _arrays(self, weights: steps.Split) -> tuple[Array, Array]:
        width = len(weights.gram)
        return flat(weights.inside)[:, :width], flat(weights.gram)[:, :width]


class Run:
    """A network under training. Its numbers depend on `seed` alone."""

    def __init__(
        self, chain: Literal | Reduced, network: Network, sgd: SGD, seed: np.random.SeedSequence
    ) -> None:
        mixture, dim, width = chain.mixture, chain.mixture.dim, network.width
        self.chain, self.network, self.steps = chain, network, 0
        self._can_fade = can_fade(network.activation, sgd)
        start, logs = enlarged(network, True, FADED if self._can_fade else 0)
        self._logs: Array = logs
        fields, step = in_lanes(np.zeros((2, width)))
        weights: Any = chain.start(start.w / np.sqrt(dim), fields, step)
        self.weights = weights
        self.head = _head(mixture, start, sgd, flat(fields)[:width], flat(step)[:width])
        M, Q = chain.overlaps(self.weights)
        size = max(1.0, np.abs(M).max(), np.sqrt(np.abs(Q).max()), np.abs(network.v).max())
        labels = _own(mixture.targets.reshape(mixture.clusters, -1)[chain.members])
        stream, self._count = np.random.SFC64(seed).state["state"]["state"], np.zeros(1, np.int64)
        self._kernel = native.Call(
            steps.literal if isinstance(chain, Literal) else steps.reduced,
            steps=self._count,
            source=steps.Source(stream, np.cumsum(chain.weights), chain.centres, labels),
            rule=steps.Rule(sgd.eta / dim, sgd.second_layer_rate / dim, sgd.kappa, BLOW_UP * size),
            head=self.head,
            weights=self.weights,
        )

    def advance(self, count: int) -> bool:
        """Take `count` steps. False if the run diverged, at `self.steps`."""
        self._count[0] = count
        self._kernel()
        self.steps += int(self._count[0])
        if self._can_fade and (self._logs.any() or np.abs(self.head.v).max(axis=0).min() < FADED):
            self._keep_in_range()
        return self._count[0] == count

    def _keep_in_range(self) -> None:
        v, b = self.head.v, self.head.b
        layers = [self.chain.norms(self.weights), *v, *b.reshape(-1, v.shape[1])]
        sizes = np.abs(layers).max(axis=0)
        logs = np.minimum(self._logs + np.log(np.where(sizes > 0, sizes / FADED, 1)), 0)
        factors, self._logs = np.exp(self._logs - logs), logs
        self.chain.scale(self.weights, factors)
        v *= factors
        b *= factors[: len(b)]

    def snapshot(self) -> Snapshot:
        """The order parameters now."""
        M, Q = self.chain.overlaps(self.weights)
        v, b = self.head.v.T.reshape(self.network.v.shape).copy(), self.head.b.copy()
        return Snapshot(M, Q[0] if self.chain.mixture.shared else Q, v, b, self._logs, self._logs)


def _head(mixture: Mixture, network: Network, sgd: SGD, fields: Array, step: Array) -> steps.Head:
    model, g = mixture.model(sgd.loss), np.zeros((2, network.width))
    phi, y, slope = np.zeros((3, *mixture.targets[:1].shape))
    code = equations.kernel_source(equations.loss_formulas, model, ("slope",))
    return steps.Head(
        v=_own(network.v.reshape(network.width, -1).T),
        b=_own([] if network.bias is None else network.bias),
        fields=fields,
        activate=activations.compiled(network.activation, fields, g, lanes=False),
        g=g,
        phi=phi.ravel(),
        y=y.ravel(),
        differentiate=loops.bound(
            code, {"phi": phi, "y": y, "slope": slope, **model.loss.parameters}
        ),
        slope=slope.ravel(),
        step=step,
    )
