"""Labelled Gaussian mixtures."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from numerics import checks
from numerics.checks import Array
from numerics.data.reading import frame_samples
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.covariance import Spectrum, for_each_cluster, has_diagonals
from numerics.problem.labelling import Labelling
from numerics.problem.manifold import Manifold
from numerics.problem.tasks import Tasks
from numerics.problem.teacher import ActivationLike, Teacher
from theory.dynamics.model import Model
from theory.dynamics.target import Target
from theory.rules.steps import SGD_STEPS, Steps


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mixture:
    """A labelled mixture of C Gaussian clusters in D dimensions.

    Cluster α is drawn with probability `priors[α]`, and then x ~ N(`means[α]`, Ωᵅ).

    Parameters
    ----------
    means
        Shape (C, D): the means of x, which is the paper's μ/√D.
    labels
        Shape (C,): ±1, or class numbers 0, …, n − 1 for a network with n outputs. Or a `Teacher`,
        or a list with one for each cluster.
    covariance
        A variance, a diagonal (D,) or a matrix (D, D) for all clusters; or for each cluster a
        variance (C, 1, 1), a diagonal (C, D) or a matrix (C, D, D). If C = D, a square array is
        one matrix.
    priors
        Shape (C,): the probabilities of the clusters, which sum to 1. Equal by default.
    name, classes
        The name of the mixture in results, and a name for each cluster: 0, 1, … by default.
    """

    means: Array
    labels: Any
    covariance: Array
    priors: Array
    name: str
    classes: tuple[Any, ...]
    spectrum: Spectrum
    tasks: Tasks
    manifold: Manifold | None

    def __init__(
        self,
        means: ArrayLike,
        labels: ArrayLike | Teacher | Sequence[Teacher],
        covariance: ArrayLike,
        priors: ArrayLike | None = None,
        *,
        name: str = "mixture",
        classes: Sequence[Any] | None = None,
    ) -> None:
        means = checks.array("means", means, 2)
        clusters, dim = checks.count("clusters", len(means)), checks.count("dim", means.shape[1])
        covariance = checks.array("covariance", covariance, 0, 1, 2, 3)
        classes = tuple(range(clusters) if classes is None else classes)
        if len(classes) != clusters:
            raise InputError(f"classes must name {clusters} clusters, but names {len(classes)}")
        vars(self).update(
            means=means,
            labels=_teachers(labels, clusters, dim) or _labels(labels, clusters),
            covariance=covariance,
            priors=_priors(priors, clusters),
            name=str(name),
            classes=classes,
            spectrum=Spectrum.of(covariance, clusters, dim),
            manifold=None,
        )
        vars(self)["tasks"] = Tasks(np.zeros(clusters, int), self.priors)

    def changed(self, **attributes: Any) -> Mixture:
        """A new mixture with some other attributes, which are not checked."""
        twin = object.__new__(Mixture)
        vars(twin).update({f.name: getattr(self, f.name) for f in fields(self)} | attributes)
        return twin

    @classmethod
    def gaussian(cls, teacher: Teacher, covariance: ArrayLike = 1.0) -> Mixture:
        """One cluster x ~ N(0, `covariance`), labelled by a teacher."""
        dim = checks.instance("teacher", teacher, Teacher).dim
        return cls(np.zeros((1, dim)), teacher, covariance, name="gaussian")

    @classmethod
    def of_tasks(
        cls,
        tasks: Sequence[Mixture],
        shares: Sequence[float | str] | None = None,
        heads: bool = False,
    ) -> Mixture:
        """Several mixtures as one, in which each sample comes from one of these tasks.

        Results then have each score for each task too, as `pmse_by_task` and so on. The clusters
        are those of the tasks in turn, and `priors` and `sample` are those of t = 0.

        Parameters
        ----------
        tasks
            They may differ in their centres, teachers and covariances. All have labels ±1, or all
            number classes, or all have teachers. Hidden manifolds must have the same inputs.
        shares
            For each task a number or a formula in t, such as "t < 20"; equal by default. Only their
            ratios matter.
        heads
            Give each task a second layer of its own, so that v has the shape (K, tasks). A sample
            moves and decays only that of its task.
        """
        first, dim = _require_alike(tasks), tasks[0].dim
        schedule = Tasks.of([task.priors for task in tasks], shares, heads)
        is_same = all(t.shared and np.array_equal(t.covariance, first.covariance) for t in tasks)
        parts = [task.covariance for task in tasks], [task.clusters for task in tasks]
        covariance = first.covariance if is_same else for_each_cluster(*parts, dim)
        means, labels = np.vstack([t.means for t in tasks]), [y for t in tasks for y in t.labels]
        # The first task's spectrum and manifold stand for all if they can, and were checked.
        whole = cls(means, [1] * len(means), 0.0 if is_same else covariance, name="tasks")
        whole = whole.changed(covariance=covariance, manifold=first.manifold)
        whole = whole.changed(spectrum=first.spectrum) if is_same else whole
        return whole.changed(tasks=schedule, priors=schedule.priors_at(0)).with_labels(labels)

    @classmethod
    def hidden_manifold(
        cls,
        projection: ArrayLike,
        teacher: Teacher,
        activation: ActivationLike = "sign(x)",
        *,
        centred: bool = False,
    ) -> Mixture:
        """Inputs x = ψ(Fc/√L), labelled by a teacher of the latent variables c ~ N(0, I).

        The theory takes the Gaussian with the same first two moments of x and c. `sample` and
        `simulate` draw real inputs.

        Parameters
        ----------
        projection, activation
            F, of shape (D, L), and ψ, which may jump.
        teacher
            Of dimension L.
        centred
            Subtract from x its mean.
        """
        from numerics.features.manifold import with_moments  # which needs this class

        latent_dim = checks.instance("teacher", teacher, Teacher).dim
        manifold, mean, covariance = with_moments(projection, latent_dim, activation, centred)
        inputs = cls(mean[None], [1], covariance, name="hidden manifold")
        return inputs.changed(manifold=manifold).with_labels(teacher)

    @classmethod
    def xor(cls, dim: int, sigma: ArrayLike) -> Mixture:
        """The XOR mixture: clusters at +e₁, −e₁, +e₂, −e₂ with labels +1, +1, −1, −1.

        `sigma` is the standard deviation: one number, or one for each cluster.
        """
        variance = variance_of(sigma, 4)
        means = np.zeros((4, checks.count("dim", dim, least=2)))
        means[:, :2] = [[1, 0], [-1, 0], [0, 1], [0, -1]]
        return cls(means, [1, 1, -1, -1], variance, name="xor")

    @classmethod
    def three_clusters(cls, dim: int, sigma: ArrayLike, snr: str = "low") -> Mixture:
        """Label +1 at the origin with probability ½, between two clusters of label −1 on e₁.

        Those lie at +1 and −1 for `snr` "low", ±√D for "high", and +√D and −1 for "mixed".
        `sigma` is the standard deviation: one number, or one for each cluster.
        """
        variance = variance_of(sigma, 3)
        means = np.zeros((3, checks.count("dim", dim)))
        far = np.sqrt(dim)
        places = {"low": (1, -1), "high": (far, -far), "mixed": (far, -1)}
        snr = checks.choice("snr", snr, places)
        means[1:, 0] = places[snr]
        return cls(
            means, [1, -1, -1], variance, [0.5, 0.25, 0.25], name=f"three clusters, {snr} snr"
        )

    @classmethod
    def random(cls, dim: int, clusters: int = 4, seed: int = 0) -> Mixture:
        """A mixture with random means and one random covariance, as in Fig. 7 of the paper.

        The means are μ/√D and the covariance is FᵀF/D, where μ and F are standard normal. The
        labels alternate between +1 and −1.
        """
        require_within("dim of a covariance matrix", checks.count("dim", dim), "dim")
        clusters = checks.count("clusters", clusters, least=2)
        # A stream of its own, or a network of the same seed would start on the means.
        rng = np.random.default_rng([checks.count("seed", seed, least=0), 7])
        means = rng.standard_normal((clusters, dim)) / np.sqrt(dim)
        F = rng.standard_normal((dim, dim))
        return cls(means, (-1) ** np.arange(clusters), F.T @ F / dim, name="random")

    @classmethod
    def fit(
        cls,
        X: ArrayLike | pd.DataFrame,
        classes: ArrayLike | str | None = None,
        positive: Sequence[Any] | None = None,
        *,
        pooled: bool = True,
    ) -> Mixture:
        """Fit one Gaussian cluster to each class of some samples, by maximum likelihood.

        The clusters follow the sorted order of the classes, and their priors are their shares.

        Parameters
        ----------
        X
            The samples (N, D), or a DataFrame, which is read as by `read_dataset`. Samples with
            a masked cell are left out.
        classes
            The class of each sample. For a DataFrame it may name a column.
        positive
            The classes that get the label +1; the others get −1. Without it, each class is a label
            of its own.
        pooled
            Whether all clusters share the prior-weighted mean of their covariances.
        """
        if isinstance(X, pd.DataFrame):
            X, classes = frame_samples(X, classes)
        X, classes = checks.unmasked_rows(X, classes)
        X = checks.array("X", X, 2)
        require_within("dim of a covariance matrix", X.shape[1], "the number of columns of X")
        names, members = _classes(classes, len(X))
        if not pooled:
            require_within("numbers in one array", len(names) * X.shape[1] ** 2, "C × D × D")
        labels = np.arange(len(names)) if positive is None else _signs(names, positive)
        priors = np.bincount(members) / len(X)
        means = np.stack([X[members == i].mean(axis=0) for i in range(len(names))])
        deviations = (X[members == i] - mean for i, mean in enumerate(means))
        scatters = (rows.T @ rows / len(rows) for rows in deviations)
        if pooled:
            covariance = sum(p * scatter for p, scatter in zip(priors, scatters, strict=True))
        else:
            covariance = np.stack(list(scatters))
        return cls(means, labels, covariance, priors, name="fitted", classes=names)

    @property
    def dim(self) -> int:
        """The dimension D of the inputs."""
        return self.means.shape[1]

    @property
    def teacher_dim(self) -> int:
        """The dimension of what a teacher reads: the inputs, or their latent variables."""
        return self.manifold.latent_dim if self.manifold else self.dim

    @property
    def clusters(self) -> int:
        """The number C of clusters."""
        return len(self.means)

    @property
    def outputs(self) -> int | None:
        """The columns of a second layer: one for each class, or for each task with a head. None
        if there is one output."""
        return self.tasks.count if self.tasks.heads else self.class_count

    @property
    def class_count(self) -> int | None:
        """The number of classes, or None if the labels are ±1 or come from a teacher."""
        is_single = self.teachers or np.all(np.abs(self.labels) == 1)
        return None if is_single else int(self.labels.max()) + 1

    @property
    def teachers(self) -> tuple[Teacher, ...]:
        """The teacher of each cluster, if there are any."""
        return self.labels if isinstance(self.labels, tuple) else ()

    @functools.cached_property
    def labelling(self) -> Labelling | None:
        """The teachers of all clusters as one table, or None without teachers."""
        return self._labelling(with_noise=True) if self.teachers else None

    def _labelling(self, with_noise: bool) -> Labelling:
        table = Labelling.of(self.teachers, with_noise)
        if self.manifold:
            return self.manifold.seen_from_inputs(table, self.means[0], self.spectrum)
        return table

    @property
    def teacher_bias(self) -> Array:
        """What each of the teachers' fields adds to its product with the input."""
        return self.labelling.bias if self.labelling else np.empty(0)

    @property
    def teacher_hidden(self) -> Array:
        """A factor of the covariance of the part of those fields that no input shows."""
        return self.labelling.hidden if self.labelling else np.empty((0, 0))

    def root(self, rows: Array) -> Array:
        """A factor (C or 1, fields, any) of the covariance of the fields of `rows` of weights in
        units of √D, and then of the teachers' fields."""
        seen = self.spectrum.root(np.vstack([rows, self.teacher_w]))
        hidden = np.pad(self.teacher_hidden, [(len(rows), 0), (0, 0)])
        return np.dstack([seen, np.broadcast_to(hidden, (len(seen), *hidden.shape))])

    def overlaps(self, rows: Array) -> tuple[Array, Array]:
        """M (C, fields) and Q (C or 1, fields, fields) for those fields, so Q holds R and T."""
        w = np.vstack([rows, self.teacher_w])
        Q = self.spectrum.overlap(w)
        Q[:, len(rows) :, len(rows) :] += self.teacher_hidden @ self.teacher_hidden.T
        return self.means @ w.T, Q

    @property
    def teacher_w(self) -> Array:
        """The weights of the teachers' fields, in units of √D. Without any it has no rows."""
        return self.labelling.w if self.labelling else np.empty((0, self.dim))

    @property
    def teacher_units(self) -> int:
        """The teachers' total width: the rows of `teacher_w` that the overlaps R and T cover."""
        return self.labelling.units if self.labelling else 0

    @property
    def has_classes(self) -> bool:
        """Whether the labels are classes, so that there is a classification error."""
        return all(teacher.gives_classes for teacher in self.teachers)

    @property
    def has_oracle(self) -> bool:
        """Whether the least classification error is one number that mixdyn can find."""
        is_steady = not (self.tasks.schedules or self.tasks.heads or self.manifold)
        return is_steady and self.has_classes and len(set(self.teachers)) <= 1

    @functools.cached_property
    def noiseless(self) -> Mixture:
        """The mixture that pmse is measured on: its `targets` and `model` have no label noise."""
        if not any(teacher.noise for teacher in self.teachers):
            return self
        return self.changed(labelling=self._labelling(with_noise=False))

    @property
    def targets(self) -> Array:
        """What a network should output on each cluster: ±1, or a one-hot row.

        For teachers, the coefficients of the `labelling`.
        """
        if self.labelling:
            return self.labelling.coefficients
        outputs = self.class_count
        return self.labels.astype(float) if outputs is None else np.eye(outputs)[self.labels]

    @property
    def shared(self) -> bool:
        """Whether one covariance was given for all clusters."""
        return self.covariance.ndim < 3 and not has_diagonals(self.covariance)

    def model(self, loss: str, rule: Steps = SGD_STEPS) -> Model:
        """The theory's model for these labels. It refuses a loss that does not suit them."""
        form = self.labelling.form if self.labelling else None
        target = Target(self.class_count is not None, form is not None, form, self.tasks.heads)
        return Model.of(loss, target, rule)

    def with_labels(self, labels: ArrayLike | Teacher | Sequence[Teacher]) -> Mixture:
        """The same inputs with other labels: ±1, class numbers, a `Teacher`, or one for each
        cluster."""
        teachers = _teachers(labels, self.clusters, self.teacher_dim)
        twin = self.changed(labels=teachers or _labels(labels, self.clusters))
        if self.manifold and not twin.teachers:
            raise InputError("a hidden manifold needs a teacher of its latent variables")
        if self.tasks.heads and twin.class_count:
            raise InputError("a head has one output, so heads need labels ±1 or teachers")
        return twin

    def with_covariance(self, covariance: ArrayLike) -> Mixture:
        """The same centres, labels and tasks with another covariance."""
        other = Mixture(self.means, [1] * self.clusters, covariance)
        return self.changed(covariance=other.covariance, spectrum=other.spectrum)

    def scaled(self, factor: float) -> Mixture:
        """The same mixture with every covariance multiplied by `factor`."""
        spectrum = Spectrum(factor * self.spectrum.eigenvalues, self.spectrum.basis)
        return self.changed(covariance=factor * self.covariance, spectrum=spectrum)

    def at(self, time: float) -> Mixture:
        """The mixture with each share of a task held at its value at that time."""
        if not self.tasks.schedules:
            return self
        return self.changed(tasks=self.tasks.at(time), priors=self.tasks.priors_at(time))

    def pooled(self) -> Mixture:
        """The same mixture, with the prior-weighted mean of the covariances for all clusters."""
        if self.shared:
            return self
        return self.with_covariance(np.tensordot(self.priors, self.covariance, 1).squeeze())

    def sample(self, n: int, seed: int = 0) -> tuple[Array, Array]:
        """Draw `n` inputs (n, D), and their labels (n,) with any teacher's noise."""
        require_within("numbers in one array", checks.count("n", n) * self.dim, "n × D")
        rng = np.random.default_rng(checks.count("seed", seed, least=0))
        members = rng.choice(self.clusters, n, p=self.priors)
        if self.manifold:
            read = rng.standard_normal((n, self.manifold.latent_dim))
            X = self.manifold.inputs(read)
        else:
            read = X = rng.standard_normal((n, self.dim))
            for cluster, mean in enumerate(self.means):
                X[members == cluster] = mean + self.spectrum.colour(X[members == cluster], cluster)
        if not self.teachers:
            return X, self.labels[members]
        y = rng.standard_normal(n)
        for cluster in np.unique(members):
            teacher, own = self.teachers[cluster], members == cluster
            y[own] = teacher(read[own]) + teacher.noise * y[own]
        return X, y

    def __repr__(self) -> str:
        return f"<Mixture {self.name!r}: {self.clusters} clusters in {self.dim} dimensions>"


def _require_alike(tasks: Any) -> Mixture:
    """The first of some mixtures that can be tasks of one network."""
    if not isinstance(tasks, list | tuple) or not tasks:
        raise InputError("tasks must be a list of mixtures")
    first = checks.instance("a task", tasks[0], Mixture)
    for task in tasks:
        if checks.instance("a task", task, Mixture).dim != first.dim:
            raise InputError(f"the tasks must have one dim, but have {first.dim} and {task.dim}")
        if task.tasks.given:
            raise InputError("a task cannot have tasks of its own: list them all together")
        if (bool(task.teachers), bool(task.outputs)) != (bool(first.teachers), bool(first.outputs)):
            raise InputError("the tasks must all have labels ±1, all classes, or all teachers")
        if not task.manifold.is_like(first.manifold) if task.manifold else first.manifold:
            raise InputError("tasks on a hidden manifold must share its projection and activation")
    return first


def _per_cluster(name: str, value: ArrayLike, clusters: int) -> Array:
    result = checks.array(name, value, 1)
    if len(result) != clusters:
        raise InputError(
            f"{name} must have one entry for each of {clusters} clusters, not {len(result)}"
        )
    return result


def _teachers(value: Any, clusters: int, dim: int) -> tuple[Teacher, ...]:
    """The teacher of each cluster, or () if the labels hold none."""
    teachers = (value,) * clusters if isinstance(value, Teacher) else value
    if not isinstance(teachers, list | tuple) or not any(isinstance(t, Teacher) for t in teachers):
        return ()
    if len(teachers) != clusters or not all(isinstance(t, Teacher) for t in teachers):
        raise InputError(f"labels must be one Teacher, or one for each of {clusters} clusters")
    for teacher in (teacher for teacher in teachers if teacher.dim != dim):
        raise InputError(f"the teacher's w has dim {teacher.dim}, but the mixture has dim {dim}")
    return tuple(teachers)


def _labels(value: Any, clusters: int) -> NDArray[np.int64]:
    labels = _per_cluster("labels", value, clusters)
    distinct = np.unique(labels)
    numbered = len(distinct) > 1 and np.array_equal(distinct, np.arange(len(distinct)))
    if not numbered and np.any(np.abs(distinct) != 1):
        raise InputError(f"labels must be ±1, or number the classes 0, …, n − 1, not {distinct}")
    result = labels.astype(np.int64)
    result.flags.writeable = False
    return result


def _priors(value: ArrayLike | None, clusters: int) -> Array:
    priors = _per_cluster(
        "priors", np.full(clusters, 1 / clusters) if value is None else value, clusters
    )
    if priors.min() < 0 or abs(priors.sum() - 1) > 1e-8:
        raise InputError(f"priors must not be negative and must sum to 1, but are {priors}")
    return priors


def variance_of(sigma: ArrayLike, clusters: int) -> Array:
    """The `covariance` argument for one standard deviation, or one for each cluster."""
    if np.ndim(sigma) == 0:
        return np.square(checks.non_negative("sigma", sigma))
    each = [checks.non_negative("sigma", s) for s in _per_cluster("sigma", sigma, clusters)]
    return np.square(each).reshape(-1, 1, 1)


def _classes(value: Any, samples: int) -> tuple[list[Any], NDArray[np.int64]]:
    classes = np.asarray(value)
    if classes.shape != (samples,):
        raise InputError(f"classes must have shape ({samples},), as X does, not {classes.shape}")
    try:
        names, members = np.unique(classes, return_inverse=True)
    except TypeError:
        raise InputError("classes must be all numbers or all words, with none missing") from None
    if np.any(names != names):
        raise InputError("classes holds NaN")
    checks.count("clusters", len(names), least=2)
    return names.tolist(), members


def _signs(names: list[Any], positive: Sequence[Any]) -> NDArray[np.int64]:
    chosen = [positive] if isinstance(positive, str) or np.isscalar(positive) else list(positive)
    for stray in (name for name in chosen if name not in names):
        raise InputError(f"positive names {stray!r}, which is not one of the classes {names}")
    signs = np.array([1 if name in chosen else -1 for name in names])
    if len(set(signs)) == 1:
        raise InputError(f"positive must name some of the classes {names}, but not all")
    return signs
