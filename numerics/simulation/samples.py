"""SGD on the samples that a mixture was fitted to, and its errors on them."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from numerics import checks
from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import InputError
from numerics.model.mixture import Mixture
from numerics.simulation.chains import Run, Samples


def checked_samples(mixture: Mixture, data: Any) -> Samples:
    """`data` as (X, classes), matched with the clusters of the mixture."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError("data must be a pair (X, classes)")
    X, classes = checks.array("data's X", data[0], 2), np.asarray(data[1])
    if X.shape[1] != mixture.dim or classes.shape != X.shape[:1]:
        raise InputError(
            f"data must be X (N, {mixture.dim}) and classes (N,), not {X.shape} and {classes.shape}"
        )
    cluster = {name: i for i, name in enumerate(mixture.classes)}
    for stray in set(classes.tolist()) - set(cluster):
        raise InputError(f"data has the class {stray!r}, but the mixture's are {mixture.classes}")
    return Samples(X, np.array([cluster[name] for name in classes.tolist()]))


def errors_on(samples: Samples, run: Run, loss: str) -> dict[str, Array]:
    """The pmse, the classification error and the loss of a run's network, over all the samples."""
    fields = samples.X @ run.own[0].T + (run.b if len(run.b) else 0)
    phi = activations.function(run.network.activation, 0)(fields) @ run.v.T
    y = run.chain.mixture.targets[samples.members].reshape(phi.shape)
    errors = {"pmse": np.mean(np.sum((phi - y) ** 2, axis=1)) / 2}
    if phi.shape[1] == 1:
        # As two classes, with the outputs 0 and yφ, of which the second is right.
        phi, y = np.hstack([np.zeros_like(phi), y * phi]), np.array([0.0, 1.0])
    best = phi == phi.max(axis=1, keepdims=True)
    errors["error"] = 1 - np.mean(np.sum(best * y, axis=1) / best.sum(axis=1))
    if loss != "squared":
        errors["loss"] = np.mean(logsumexp(phi, axis=1) - np.sum(y * phi, axis=1))
    return errors
