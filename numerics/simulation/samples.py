"""The samples that a mixture was fitted to, in folds, and errors on a fold that was held out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from numerics import checks
from numerics.accuracy import Accuracy
from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.samples import loss_call
from numerics.data.reading import frame_samples
from numerics.data.scaling import standardise
from numerics.errors import InputError
from numerics.measure.snapshots import Snapshot
from numerics.problem.mixture import Mixture
from numerics.simulation.chains import Samples
from numerics.simulation.runs import Run

FOLDS = 5
TEST_NUMBERS, FEWEST_TESTS, MOST_TESTS = 2**24, 2000, 50_000  # inputs on a manifold: some 130 MB
FAINTEST = 1e-8  # the least variance that a fit gives a direction, in standardised units


def checked_samples(mixture: Mixture, data: Any) -> Samples:
    """`data` as (X, classes), matched with the clusters of the mixture."""
    if mixture.tasks.given or mixture.manifold:
        raise InputError("data goes with a plain mixture, not with tasks or a hidden manifold")
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError("data must be a pair (X, classes)")
    data = frame_samples(*data) if isinstance(data[0], pd.DataFrame) else data
    X, classes = checks.unmasked_rows(*data)
    X, classes = checks.array("data's X", X, 2), np.asarray(classes)
    if X.shape[1] != mixture.dim or classes.shape != X.shape[:1]:
        raise InputError(
            f"data must be X (N, {mixture.dim}) and classes (N,), not {X.shape} and {classes.shape}"
        )
    cluster = {name: i for i, name in enumerate(mixture.classes)}
    for stray in set(classes.tolist()) - set(cluster):
        raise InputError(f"data has the class {stray!r}, but the mixture's are {mixture.classes}")
    if len(X) < 2:
        raise InputError("data must have a sample to train on, and another to test on")
    members, folds = np.array([cluster[name] for name in classes.tolist()]), np.empty(len(X), int)
    # They are dealt out a class at a time, so that each fold has its share of each.
    shuffled = np.random.default_rng(0).permutation(len(X))
    folds[shuffled[np.argsort(members[shuffled], kind="stable")]] = np.arange(len(X)) % FOLDS
    return Samples(X, members, folds)


def error_of_the_fit(mixture: Mixture, samples: Samples) -> tuple[float, Accuracy]:
    """How often the oracle of Gaussians that are fitted to the other folds errs on a sample."""
    X, labels = standardise(samples.X), mixture.labels[samples.members]
    guesses = np.empty_like(labels)
    for fold in np.unique(samples.folds):
        is_held = samples.folds == fold
        seen = np.unique(samples.members[~is_held])
        guesses[is_held] = mixture.labels[seen[0]]
        if len(seen) > 1:
            fit = Mixture.fit(X[~is_held], samples.members[~is_held], pooled=mixture.shared)
            guesses[is_held] = _likeliest(fit, mixture.labels[seen], X[is_held])
    error = float(np.mean(guesses != labels))
    bound = 3 * np.sqrt(error * (1 - error) / len(X)) + 3 / len(X)
    return error, Accuracy(f"{FOLDS}-fold cross-validation, to three standard errors", bound)


def _likeliest(fit: Mixture, labels: Array, X: Array) -> Array:
    """For each sample, the likeliest of the clusters' `labels`."""
    logs, shared = [], fit.spectrum.rotated(X) if fit.shared else None
    for cluster, (mean, prior) in enumerate(zip(fit.means, fit.priors, strict=True)):
        own = fit.spectrum.of_cluster(cluster)
        variances = np.maximum(own.eigenvalues[0], FAINTEST) * np.ones(fit.dim)
        gaps = (own.rotated(X) if shared is None else shared) - own.rotated(mean)
        logs.append(np.log(prior) - (gaps**2 @ (1 / variances) + np.log(variances).sum()) / 2)
    distinct = np.unique(labels)
    return distinct[np.argmax((distinct[:, None] == labels) @ softmax(logs, axis=0), axis=0)]


def _labels(mixture: Mixture, samples: Samples) -> tuple[Array, Array]:
    """The label of each sample, and one fixed draw of any teacher's noise."""
    if not mixture.teachers:
        return mixture.targets[samples.members], np.zeros(())
    y, noise = np.zeros(len(samples.X)), np.random.default_rng(0).standard_normal(len(samples.X))
    for cluster in np.unique(samples.members):
        teacher, own = mixture.teachers[cluster], samples.members == cluster
        y[own], noise[own] = teacher(samples.X[own]), teacher.noise * noise[own]
    return y, noise


def errors_on(samples: Samples, run: Run, number: int) -> dict[str, float]:
    """The scores of the run with that `number` on its held-out samples, and on the others."""
    is_held, scores = samples.held_out(number), _scores_of_each(samples, run)
    return {
        name + suffix: float(np.mean(values[rows]))
        for suffix, rows in {"": is_held, "_train": ~is_held}.items()
        for name, values in scores.items()
    }


class ManifoldTest:
    """Real inputs on a manifold with the labels of each task, to score networks on."""

    def __init__(self, mixture: Mixture, seed: int) -> None:
        assert mixture.manifold
        sizes = mixture.dim, mixture.manifold.latent_dim
        count = int(np.clip(TEST_NUMBERS // max(sizes), FEWEST_TESTS, MOST_TESTS))
        latent = np.random.default_rng([seed, 19]).standard_normal((count, sizes[1]))
        self.mixture, self.X = mixture, mixture.manifold.inputs(latent)
        self.y = np.transpose([teacher(latent) for teacher in mixture.teachers])

    def scores(self, run: Run, time: float) -> dict[str, float]:
        """The pmse and any classification error at the shares of that time, and bounds on the
        errors of these means."""
        phi = _forward(self.X, run, run.snapshot())[1].reshape(len(self.X), -1)
        each = {"pmse_sampled": (phi - self.y) ** 2 / 2}
        if self.mixture.has_classes:
            each["error_sampled"] = np.heaviside(-phi * self.y, 0.5)
        means = {name: v @ self.mixture.tasks.priors_at(time) for name, v in each.items()}
        bounds = {f"accuracy_{n}": 4 * v.std() / np.sqrt(len(v)) for n, v in means.items()}
        return {name: float(values.mean()) for name, values in means.items()} | bounds


def _forward(X: Array, run: Run, now: Snapshot) -> tuple[Array, Array]:
    """For each input: the fields, enlarged as in the run's snapshot `now`, and the true output."""
    fields = X @ run.weights.w[: len(now.v)].T + (now.bias if len(now.bias) else 0)
    g = activations.function(run.network.activation, 0)
    return fields, g(fields * np.exp(now.log_w)) @ now.true_size()[2]


def _scores_of_each(samples: Samples, run: Run) -> dict[str, Array]:
    """The pmse, the classification error and any other loss of each sample."""
    mixture, g, now = run.chain.mixture, run.network.activation, run.snapshot()
    fields, phi = _forward(samples.X, run, now)
    y, noise = _labels(mixture, samples)

    def losses(text: str, labels: Array) -> Array:
        arrays: dict[str, Any] = {"phi": phi, "y": labels}
        loss_call(mixture.model(text), "loss", arrays)()
        return arrays["loss"]

    scores = {"pmse": losses("squared", y)}
    scores |= {} if run.rule.loss == "squared" else {"loss": losses(run.rule.loss, y + noise)}
    if not mixture.has_classes:
        return scores
    phi = activations.function(g, 0)(fields) @ now.v_for_signs(g)
    if y.ndim == 1:  # as two classes, with the outputs 0 and yφ, of which the second is right
        phi, y = np.hstack([np.zeros_like(phi), y[:, None] * phi]), np.array([0.0, 1.0])
    best = phi == phi.max(axis=1, keepdims=True)
    return scores | {"error": 1 - np.sum(best * y, axis=1) / best.sum(axis=1)}
