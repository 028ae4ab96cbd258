"""The two ways to hold a network's weights during SGD, and how to read their overlaps."""

from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.kinds import flat, in_lanes
from numerics.codegen.native import Call
from numerics.codegen.steps import in_turn, nothing
from numerics.problem.covariance import span
from numerics.problem.labelling import Labelling
from numerics.problem.mixture import Mixture
from numerics.simulation import steps
from numerics.simulation.finishing import Finish, finish_split, finish_whole


class Samples(NamedTuple):
    """Real inputs (N, D), the cluster that each belongs to, and its fold, counted from 0."""

    X: Array
    members: Any
    folds: Any

    def held_out(self, run: int) -> Any:
        """Which samples that run is tested on, and never trained on."""
        return self.folds == run % (self.folds.max() + 1)


def writable(array: Any) -> Array:
    """A copy that a kernel may write to."""
    array = np.asarray(array)
    # Vector instructions load faster from where lanes would start.
    return flat(in_lanes(array.ravel()))[: array.size].reshape(array.shape)


class Literal:
    """The update of all K × D weights.

    Gaussian inputs are drawn in the eigenbasis of their covariance, where SGD is the same process
    and a step costs KD, not D². Those on a manifold are real ones.
    """

    def __init__(self, mixture: Mixture, samples: Samples | None = None) -> None:
        self.mixture, spectrum = mixture, mixture.spectrum
        self.rotate = samples is None and spectrum.commuting and not mixture.manifold
        self.teacher = spectrum.rotated(mixture.teacher_w) if self.rotate else mixture.teacher_w
        self.teacher_bias, self.projection = mixture.teacher_bias, np.empty((0, 0))
        self.sd, self.bases = np.empty((0, mixture.dim)), np.empty((0, 0, 0))
        if samples is not None:
            self.centres, self.members = writable(samples.X), samples.members
            self.probabilities = np.full(len(samples.X), 1 / len(samples.X))
            return
        self.members, self.probabilities = np.arange(mixture.clusters), mixture.priors
        if manifold := mixture.manifold:
            latent = Labelling.of(mixture.teachers)
            self.teacher, self.teacher_bias = latent.w, latent.bias
            self.centres = writable(np.tile(-manifold.offset, (mixture.clusters, 1)))
            self.projection = writable(manifold.projection / np.sqrt(manifold.latent_dim))
            return
        self.centres = writable(spectrum.rotated(mixture.means) if self.rotate else mixture.means)
        self.sd = writable(np.sqrt(spectrum.eigenvalues) * np.ones(mixture.dim))
        self.bases = self.bases if self.rotate else writable(spectrum.basis)

    def cost(self, rows: int) -> int:
        """Roughly the operations for one sample."""
        return (
            self.mixture.dim * (10 + rows + len(self.teacher) + self.bases.shape[1])
            + self.projection.size
        )

    def start(self, w: Array, *_: Array) -> steps.Whole:
        """The kernel's weights, from the rows in units of √D."""
        rotated = self.mixture.spectrum.rotated(w) if self.rotate else w
        latent, folded = np.zeros(self.projection.shape[1]), np.zeros((2, len(self.projection)))
        fold = nothing()
        if manifold := self.mixture.manifold:
            fold = in_turn(
                Call(steps.project, projection=self.projection, latent=latent, fields=folded[0]),
                activations.compiled(manifold.activation, folded[0], folded[1:], lanes=False),
            )
        return steps.Whole(
            w=writable(rotated),
            sd=self.sd,
            bases=self.bases,
            inputs=writable(np.zeros((3, self.mixture.dim))),
            latent=latent,
            fold=fold,
            folded=folded[1],
        )

    def finishing(self, weights: steps.Whole, end: Finish) -> Call:
        """The call that ends a step."""
        return Call(finish_whole, end=end, w=weights.w)

    def rows(self, weights: steps.Whole) -> Array:
        """The weights in the basis of the inputs."""
        return self.mixture.spectrum.unrotated(weights.w) if self.rotate else weights.w

    def overlaps(self, weights: steps.Whole, width: int) -> tuple[Array, Array]:
        """M and Q of the first rows, as `Mixture.overlaps` gives them."""
        if not self.rotate:
            return self.mixture.overlaps(weights.w[:width])
        w = np.vstack([weights.w[:width], self.teacher])
        scaled = w * self.sd[:, None, :]
        return self.centres @ w.T, scaled @ scaled.mT

    def norms(self, weights: steps.Whole) -> Array:
        """The norm of each row."""
        return np.linalg.norm(weights.w, axis=1)

    def scale(self, weights: steps.Whole, factors: Array) -> None:
        """Multiply each row."""
        weights.w[:] *= factors[:, None]


class Reduced:
    """The exact chain for isotropic clusters. Its step does not depend on D."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.basis = mixture, span(np.vstack([mixture.means, mixture.teacher_w]))
        self.teacher, self.teacher_bias = mixture.teacher_w @ self.basis.T, mixture.teacher_bias
        self.centres = writable(mixture.means @ self.basis.T)
        self.members, self.probabilities = np.arange(mixture.clusters), mixture.priors

    def degrees(self, rows: int) -> int:
        """The number of directions that no centre, teacher or row spans. The chain needs two."""
        return self.mixture.dim - len(self.basis) - rows

    def cost(self, rows: int) -> int:
        """Roughly the operations for one sample."""
        return 500 + rows**3 + 4 * rows * len(self.basis)

    def start(self, w: Array, fields: Array, keep: Array, push: Array) -> steps.Split:
        """The kernel's weights, from the rows in units of √D, and the learner's arrays as lanes."""
        inside, width = self.basis @ w.T, len(w)
        rest = w - inside.T @ self.basis
        sigmas = np.sqrt(self.mixture.spectrum.eigenvalues[:, 0]) * np.ones(self.mixture.clusters)
        normals, schur = np.zeros(width + len(inside) + 1), in_lanes(np.eye(width))
        index, outside = in_lanes([np.arange(width)] * 2)
        inside, gram = in_lanes(inside), in_lanes(rest @ rest.T)
        return steps.Split(
            inside=inside,
            gram=gram,
            sigmas=sigmas,
            degrees=self.degrees(width),
            dim=self.mixture.dim,
            normals=normals,
            schur=schur,
            index=index,
            outside=outside,
            fields=fields,
            keep=keep,
            push=push,
            inside_entries=flat(inside),
            gram_entries=flat(gram),
            schur_entries=flat(schur),
        )

    def finishing(self, weights: steps.Split, end: Finish) -> Call:
        """The call that ends a step."""
        return Call(finish_split, end=end, inside=weights.inside_entries, gram=weights.gram_entries)

    def overlaps(self, weights: steps.Split, width: int) -> tuple[Array, Array]:
        """M and Q of the first rows, as `Mixture.overlaps` gives them."""
        learned, gram = weights.inside_entries[:, :width], weights.gram_entries[:width, :width]
        inside = np.hstack([learned, self.teacher.T])
        whole = inside.T @ inside
        whole[: len(gram), : len(gram)] += np.triu(gram) + np.triu(gram, 1).T
        return self.centres @ inside, self.mixture.spectrum.eigenvalues[:, :, None] * whole

    def norms(self, weights: steps.Split) -> Array:
        """The norm of each row."""
        inside, gram = self._arrays(weights)
        return np.sqrt(np.sum(inside**2, axis=0) + np.abs(gram.diagonal()))

    def scale(self, weights: steps.Split, factors: Array) -> None:
        """Multiply each row."""
        inside, gram = self._arrays(weights)
        inside *= factors
        gram *= np.outer(factors, factors)

    def _arrays(self, weights: steps.Split) -> tuple[Array, Array]:
        width = len(weights.gram)
        return weights.inside_entries[:, :width], weights.gram_entries[:, :width]
