"""The [mixture] table of an experiment."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

import numerics as nm
from mixdyn.experiments.values import (
    Name,
    Names,
    Real,
    Reals,
    Rows,
    Section,
    Whole,
    Wholes,
    one_of,
    setting,
)
from numerics import checks
from numerics.checks import Array
from numerics.data import cells
from numerics.data.reading import Samples, read_with_source
from numerics.errors import InputError, note
from numerics.limits import require_within
from numerics.problem.mixture import variance_of

READING = ("data", "label", "ignore", "decimal", "encoding")
FITTING = ("positive", "standardise", "pooled")

# The keys that each kind of mixture uses. Any other is refused, since it would have no effect.
KINDS = {
    "xor": ("dim", "sigma"),
    "three_clusters": ("dim", "sigma", "snr"),
    "random": ("dim", "clusters", "seed"),
    "gaussian": ("dim", "sigma", "exponent"),
    "hidden_manifold": ("dim", "latent", "folding", "subtract_mean", "exponent", "seed"),
    "custom": ("dim", "sigma", "means", "labels", "priors"),
    "data": (*READING, *FITTING),
    "fashion_mnist": FITTING,
}


class MixtureKeys(Section):
    kind: Annotated[str, one_of(KINDS)] = setting("xor", f"One of {', '.join(KINDS)}.")
    dim: Whole = setting(1000, "The dimension D.")
    sigma: Reals = setting([math.sqrt(0.05)], "The noise: one value, or one per cluster.")
    snr: str = setting("low", "For three_clusters: low, high or mixed.")
    clusters: Whole = setting(4, "For random: the number of clusters.")
    seed: Whole = setting(0, "For random and hidden_manifold: the seed of their matrices.")
    exponent: Real = setting(0.0, "The n-th variance falls as n^-exponent: of x, or of c.")
    latent: Whole = setting(100, "For hidden_manifold: the number L of latent variables c.")
    folding: str = setting("sign(x)", "For hidden_manifold: the activation that makes the inputs.")
    subtract_mean: bool = setting(False, "For hidden_manifold: centre the inputs.")
    means: Rows | None = setting(None, "For custom: the means, padded with zeros to D.")
    labels: Wholes | None = setting(None, "For custom: each cluster's +1, -1 or class.")
    priors: Reals | None = setting(None, "For custom: each cluster's weight.")
    data: str | None = setting(None, "A file of labelled samples to fit a mixture to.")
    label: Name | None = setting(None, "The column, array or file that has the classes.")
    ignore: Names | None = setting(None, "Columns, arrays or sheets to leave out.")
    decimal: str | None = setting(None, "The table's decimal mark, if it is ambiguous.")
    encoding: str | None = setting(None, "That of the data; as a flag, also of the experiment.")
    positive: Names | None = setting(
        None, "The classes with label +1. Without it, each class has its own output."
    )
    standardise: Annotated[str, one_of(("none", "features", "overall"))] = setting(
        "none", "Centre the data and scale it: none, features or overall."
    )
    pooled: bool = setting(True, "Fit one covariance for all classes.")

    _read: Samples | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def defaults_follow_the_kind(cls, given: dict[str, Any]) -> dict[str, Any]:
        if str(given.get("kind")).strip().lower() == "gaussian":
            return {"sigma": [1.0], **given}
        if "latent" in given:
            return {"kind": "hidden_manifold", **given}
        return {"kind": "data", **given} if "data" in given else given

    @model_validator(mode="after")
    def keys_suit_the_kind(self) -> Self:
        used = KINDS[self.kind]
        for key in sorted(self.model_fields_set - {"kind", *used}):
            raise InputError(f"the kind {self.kind} has no key {key}; it has {', '.join(used)}")
        for key in ("data", "means"):
            if key in used and not getattr(self, key):
                raise InputError(f"the kind {self.kind} needs the key {key}")
        return self

    def settings(self) -> dict[str, Any]:
        return self.model_dump(include={"kind", *KINDS[self.kind]}, exclude_none=True)

    @property
    def source(self) -> str:
        """Equal for two mixtures that read the same samples."""
        return self.model_dump_json(include={"kind", *READING})

    def read(self, already: Samples | None = None) -> Samples | None:
        """The samples as in their file, if there is one. It is read once, or not at all if they
        were `already` read elsewhere."""
        self._read = self._read or already
        if self._read is None and self.data:
            options = self.label, self.ignore or (), self.decimal, self.encoding
            X, classes, source = read_with_source(self.data, *options)
            self._read = X, classes
            note(f"The classes are from {source}.")
        if self._read is None and self.kind == "fashion_mnist":
            self._read = nm.fashion_mnist()
        return self._read

    def samples(self) -> Samples | None:
        """The samples that the mixture is fitted to."""
        read = self.read()
        if read is None or self.standardise == "none":
            return read
        return nm.standardise(read[0], self.standardise), read[1]

    def build(self, has_teacher: bool = False) -> nm.Mixture:
        """The mixture. If it `has_teacher`, its labels may be placeholders for the teacher's."""
        if not has_teacher and self.kind in ("gaussian", "hidden_manifold"):
            raise InputError(f"the kind {self.kind} needs a teacher, such as --teacher-width 2")
        if self.kind == "custom" and has_teacher == bool(self.labels):
            raise InputError("the kind custom needs the key labels or a teacher, but not both")
        sigma = self.sigma[0] if len(self.sigma) == 1 else self.sigma
        if samples := self.samples():
            positive = self.positive and [class_named(name, samples[1]) for name in self.positive]
            return nm.Mixture.fit(*samples, positive=positive, pooled=self.pooled)
        if self.kind == "xor":
            return nm.Mixture.xor(self.dim, sigma)
        if self.kind == "three_clusters":
            return nm.Mixture.three_clusters(self.dim, sigma, self.snr)
        if self.kind == "random":
            return nm.Mixture.random(self.dim, self.clusters, self.seed)
        if self.kind == "gaussian":
            variances = variance_of(sigma, 1).item() * self.power_law(self.dim)
            return nm.Mixture(np.zeros((1, self.dim)), [1], variances, name="gaussian")
        return self.manifold() if self.kind == "hidden_manifold" else self.custom(sigma)

    def power_law(self, count: int) -> Array:
        """So many variances that fall by the `exponent`, with the mean 1."""
        ranks = np.arange(1.0, 1 + checks.count("dim", count))
        shape = ranks ** -checks.non_negative("exponent", self.exponent)
        return shape / shape.mean()

    def manifold(self) -> nm.Mixture:
        shape = checks.count("dim", self.dim), checks.count("latent", self.latent)
        require_within("numbers in one array", self.dim * self.latent, "dim × latent")
        # A stream of its own, or a teacher of the same seed would be its first row.
        rng = np.random.default_rng([checks.count("seed", self.seed, least=0), 23])
        F = rng.standard_normal(shape) * np.sqrt(self.power_law(self.latent))
        stand_in = nm.Teacher(np.ones((1, self.latent)))
        return nm.Mixture.hidden_manifold(F, stand_in, self.folding, centred=self.subtract_mean)

    def custom(self, sigma: float | list[float]) -> nm.Mixture:
        leading = checks.array("means", self.means or (), 2)
        checks.count("dim", self.dim, least=leading.shape[1])
        require_within("numbers in one array", len(leading) * self.dim, "clusters × dim")
        means = np.pad(leading, [(0, 0), (0, self.dim - leading.shape[1])])
        variance = variance_of(sigma, len(means))
        return nm.Mixture(
            means, self.labels or [1] * len(means), variance, self.priors, name="custom"
        )


def class_named(name: str, classes: np.ndarray) -> Any:
    """The class of the data that a name spells."""
    known = np.unique(classes).tolist()
    if classes.dtype.kind == "i" and (number := cells.number(name.strip(), ".")) in known:
        return known[known.index(number)]
    return known[cells.find(name, list(map(str, known)), "class of the data")]
