"""Online SGD on the real features. It shares nothing with the theory but ψ and the centring."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy.linalg

from numerics.checks import Array
from numerics.codegen import activations
from numerics.features.model import FeatureModel
from numerics.problem.rule import SGD
from numerics.results.stops import BLOW_UP, Stop

BATCH = 256  # samples drawn at once
BLOCK = 32  # steps taken at once
TEST = 0  # the number of the stream of test samples; runs count from 1


class Sampler:
    """Fresh features, less an `offset`, and their labels."""

    def __init__(self, model: FeatureModel, offset: Array, seed: int) -> None:
        self.mixture, self.offset, self.seed = model.mixture, offset, seed
        self.psi = activations.function(model.activation, 0)
        scaled = model.projection.T / np.sqrt(self.mixture.dim)
        self.centres = self.mixture.means @ scaled
        # Projecting the noise is nearly all the work, and needs no more than single precision.
        self.projection = scaled.astype(np.float32)

    def stream(self, number: int) -> list[np.random.Generator]:
        """Generators for clusters, inputs and label noise, so that batching does not matter."""
        return np.random.default_rng([self.seed, 13, number]).spawn(3)

    def draw(
        self, stream: list[np.random.Generator], count: int, noisy: bool = True
    ) -> tuple[Array, Array]:
        """The next samples of a stream: z (count, P) and y (count,)."""
        mixture = self.mixture
        members = stream[0].choice(mixture.clusters, count, p=mixture.priors)
        noise = stream[1].standard_normal((count, mixture.dim))
        for alpha in np.unique(members):
            noise[members == alpha] = mixture.spectrum.colour(noise[members == alpha], alpha)
        fields = self.centres[members] + noise.astype(np.float32) @ self.projection
        if not mixture.teachers:
            return self.psi(fields) - self.offset, mixture.targets[members]
        y = stream[2].standard_normal(count) if noisy else np.zeros(count)
        for alpha in np.unique(members):
            teacher, own = mixture.teachers[alpha], members == alpha
            y[own] = teacher(mixture.means[alpha] + noise[own]) + teacher.noise * y[own]
        return self.psi(fields) - self.offset, y

    def outputs(self, theta: Array, samples: int) -> Iterator[tuple[Array, Array]]:
        """Batches of θ·z and y on the test samples, for weights with shape (…, P)."""
        flat, stream = theta.reshape(-1, theta.shape[-1]), self.stream(TEST)
        for start in range(0, samples, BATCH):
            z, y = self.draw(stream, min(BATCH, samples - start), noisy=False)
            yield (flat @ z.T).reshape(*theta.shape[:-1], len(y)), y


def measured(batches: Iterable[tuple[Array, Array]]) -> Array:
    """pmse and error, stacked, from batches of outputs and labels."""
    total, count = np.zeros(()), 0
    for output, y in batches:
        losses = np.stack([(output - y) ** 2 / 2, np.heaviside(-y * output, 0.5)])
        total, count = total + losses.sum(axis=-1), count + len(y)
    return total / count


def descend(theta: Array, z: Array, y: Array, sgd: SGD) -> Array:
    """θ = w/√P after one step θ ← θ − (η/P)(Δ z + κθ) on each row of z, in order.

    Within a block, each Δ is linear in the earlier ones. Solving that triangular system gives
    the same result as stepping one by one, in far fewer calls.
    """
    rate = sgd.eta / len(theta)
    kept = (1 - rate * sgd.kappa) ** np.arange(BLOCK + 1)
    memory = rate * scipy.linalg.toeplitz(np.append(0, kept[:-2]), np.zeros(BLOCK))
    for start in range(0, len(z), BLOCK):
        block = z[start : start + BLOCK]
        n = len(block)
        delta = scipy.linalg.solve_triangular(
            memory[:n, :n] * (block @ block.T),
            kept[:n] * (block @ theta) - y[start : start + n],
            lower=True,
            unit_diagonal=True,
            check_finite=False,
        )
        theta = kept[n] * theta - rate * (kept[n - 1 :: -1] * delta) @ block
    return theta


def train(
    sampler: Sampler, sgd: SGD, times: Array, runs: int, progress: Callable[[float], None]
) -> tuple[Array, Stop | None]:
    """θ with shape (run, time, P), for the times that all runs reached, and why they stopped."""
    dim, streams = sampler.mixture.dim, [sampler.stream(TEST + 1 + run) for run in range(runs)]
    theta = np.zeros((runs, len(sampler.offset)))
    record, reached, steps = np.empty((runs, len(times), theta.shape[1])), 0, 0
    try:
        for mark in np.rint(times * dim).astype(np.int64).tolist():
            while steps < mark:
                count = min(BATCH, mark - steps)
                steps += count
                for run, stream in enumerate(streams):
                    with np.errstate(all="ignore"):
                        z, y = sampler.draw(stream, count)
                        theta[run] = descend(theta[run], z, y, sgd)
                        if not abs(z[-1] @ theta[run]) < BLOW_UP:
                            return record[:, :reached], Stop(
                                "diverged", steps / dim, f" in run {run}"
                            )
                progress(min(steps / dim / times[-1], 1))
            record[:, reached] = theta
            reached += 1
    except KeyboardInterrupt:
        return record[:, :reached], Stop("interrupted", steps / dim)
    return record, None
