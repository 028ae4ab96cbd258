"""Labelled Gaussian mixtures."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from numerics import checks
from numerics.checks import Array
from numerics.data.reading import frame_samples
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.covariance import Spectrum
from numerics.problem.labelling import Labelling
from numerics.problem.teacher import Teacher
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
        variance (C, 1, 1) or a matrix (C, D, D).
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
        )

    @classmethod
    def gaussian(cls, teacher: Teacher, covariance: ArrayLike = 1.0) -> Mixture:
        """One cluster x ~ N(0, `covariance`), labelled by a teacher."""
        dim = checks.instance("teacher", teacher, Teacher).dim
        return cls(np.zeros((1, dim)), teacher, covariance, name="gaussian")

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
    def clusters(self) -> int:
        """The number C of clusters."""
        return len(self.means)

    @property
    def outputs(self) -> int | None:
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
        return Labelling.of(self.teachers) if self.teachers else None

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

    @functools.cached_property
    def noiseless(self) -> Mixture:
        """The mixture that pmse is measured on: its `targets` and `model` have no label noise."""
        if not any(teacher.noise for teacher in self.teachers):
            return self
        twin = copy.copy(self)
        vars(twin)["labelling"] = Labelling.of(self.teachers, with_noise=False)
        return twin

    @property
    def targets(self) -> Array:
        """What a network should output on each cluster: ±1, or a one-hot row.

        For teachers, the coefficients of the `labelling`.
        """
        if self.labelling:
            return self.labelling.coefficients
        outputs = self.outputs
        return self.labels.astype(float) if outputs is None else np.eye(outputs)[self.labels]

    @property
    def shared(self) -> bool:
        """Whether one covariance was given for all clusters."""
        return self.covariance.ndim < 3

    def model(self, loss: str, rule: Steps = SGD_STEPS) -> Model:
        """The theory's model for these labels. It refuses a loss that does not suit them."""
        form = self.labelling.form if self.labelling else None
        return Model.of(loss, Target(self.outputs is not None, form is not None, form), rule)

    def with_labels(self, labels: ArrayLike | Teacher | Sequence[Teacher]) -> Mixture:
        """The same inputs with other labels: ±1, class numbers, a `Teacher`, or one for each
        cluster."""
        twin = copy.copy(self)
        for derived in ("labelling", "noiseless"):
            vars(twin).pop(derived, None)
        checked = _teachers(labels, self.clusters, self.dim) or _labels(labels, self.clusters)
        vars(twin)["labels"] = checked
        return twin

    def scaled(self, factor: float) -> Mixture:
        """The same mixture with every covariance multiplied by `factor`."""
        twin, spectrum = self.with_labels(self.labels), self.spectrum
        spectrum = Spectrum(factor * spectrum.eigenvalues, spectrum.basis)
        vars(twin).update(covariance=factor * self.covariance, spectrum=spectrum)
        return twin

    def pooled(self) -> Mixture:
        """The same mixture, with the prior-weighted mean of the covariances for all clusters."""
        if self.shared:
            return self
        mean = np.tensordot(self.priors, self.covariance, 1).squeeze()
        return Mixture(
            self.means, self.labels, mean, self.priors, name=self.name, classes=self.classes
        )

    def sample(self, n: int, seed: int = 0) -> tuple[Array, Array]:
        """Draw `n` inputs (n, D), and their labels (n,) with any teacher's noise."""
        require_within("numbers in one array", checks.count("n", n) * self.dim, "n × D")
        rng = np.random.default_rng(checks.count("seed", seed, least=0))
        members = rng.choice(self.clusters, n, p=self.priors)
        X = rng.standard_normal((n, self.dim))
        for cluster, mean in enumerate(self.means):
            X[members == cluster] = mean + self.spectrum.colour(X[members == cluster], cluster)
        if not self.teachers:
            return X, self.labels[members]
        y = rng.standard_normal(n)
        for cluster in np.unique(members):
            teacher, own = self.teachers[cluster], members == cluster
            y[own] = teacher(X[own]) + teacher.noise * y[own]
        return X, y

    def __repr__(self) -> str:
        return f"<Mixture {self.name!r}: {self.clusters} clusters in {self.dim} dimensions>"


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
