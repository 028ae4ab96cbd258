"""A mixture seen through random features: the inputs that every computation here shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import SGD

AUTO, LOW_SNR = "auto", "low_snr"
HIGHEST_ORDER = 64


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """z = ψ(Fx/√D), less its mean over the mixture if `centred`. Made by `FeatureModel.of`."""

    mixture: Mixture
    projection: Array
    activation: theory.Activation
    order: int | str
    centred: bool

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        projection: ArrayLike,
        activation: ActivationLike,
        order: int | str,
        centred: bool,
    ) -> FeatureModel:
        """Check the arguments of a public function."""
        _require_steady(mixture)
        projection = checks.array("projection", projection, 2)
        if projection.shape[1] != mixture.dim:
            hint = "; transpose it" if len(projection) == mixture.dim else ""
            raise InputError(
                f"projection must have one row of {mixture.dim} numbers for each feature, "
                f"but has shape {projection.shape}{hint}"
            )
        checks.count("features", len(projection))
        psi = theory.activation(activation)
        psi.values  # noqa: B018 (raises if a parameter has no value)
        return cls(
            mixture, projection, psi, _order(order), checks.instance("centred", centred, bool)
        )

    @property
    def features(self) -> int:
        """Their number, P."""
        return len(self.projection)

    def require_dense(self, purpose: str) -> None:
        """Refuse more features than a P × P matrix can have."""
        require_within("features in a matrix", self.features, f"{purpose} needs a P × P matrix; P")


def require_plain(sgd: SGD) -> None:
    """Refuse a rule that the theory of the read-out does not cover."""
    sgd.require_constant("the theory of random features")
    for name, value in sgd.changes.items():
        raise InputError(
            f"random features take the squared loss and plain SGD, not {name} = {value!r}"
        )


def _require_steady(mixture: Mixture) -> None:
    tasks = checks.instance("mixture", mixture, Mixture).tasks
    tasks.require_constant("the theory of random features")
    if mixture.manifold or tasks.heads:
        raise InputError("random features take Gaussian inputs and have no heads")


def require_one_output(mixture: Mixture) -> None:
    """Refuse a mixture whose labels one output cannot give."""
    _require_steady(mixture)
    if mixture.outputs is not None:
        raise InputError(
            f"the read-out of random features has one output, but the mixture's labels number "
            f"{mixture.outputs} classes; give labels ±1, or name the `positive` classes of a fit"
        )


def random_projection(features: int, dim: int, seed: int = 0) -> Array:
    """A matrix F of standard normal entries, with shape (features, dim), for `random_features`."""
    size = checks.count("features", features) * checks.count("dim", dim)
    require_within("numbers in one array", size, "features × dim")
    # A stream of its own, or a network or a teacher of the same seed would be the first rows.
    rng = np.random.default_rng([checks.count("seed", seed, least=0), 29])
    return rng.standard_normal((features, dim))


def _order(order: Any) -> int | str:
    if isinstance(order, str):
        word = order.strip().replace("-", "_").replace(" ", "_")
        return checks.choice("order, unless it is a whole number,", word, (AUTO, LOW_SNR))
    if checks.count("order", order) > HIGHEST_ORDER:
        raise InputError(f'order must be at most {HIGHEST_ORDER}, not {order}; "auto" is exact')
    return int(order)
