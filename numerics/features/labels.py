"""What a read-out needs to know of the labels: their moments, and their covariance with features.

A teacher that is a sum of functions of one field each has that covariance by Mehler's series.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.errors import InputError
from numerics.features.covariance import FeatureCovariance
from numerics.features.fields import Expansion, FeatureFields
from numerics.features.model import HIGHEST_ORDER
from numerics.measure.scores import evaluate
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.tasks import Tasks

NEGLIGIBLE = 1e-14  # a power of the correlations at which the series may end


class LabelMoments(NamedTuple):
    """In each cluster: the `mean` and the `variance` of the label without its noise, the variance
    of that `noise`, and the covariance `cross` (C, P) with the features, to within `error`."""

    mean: Array
    variance: Array
    noise: Array
    cross: Array
    error: Array

    @classmethod
    def of(cls, features: FeatureCovariance) -> LabelMoments:
        mixture = features.model.mixture
        mean, variance, noise = np.zeros((3, mixture.clusters))
        cross, error = np.zeros((2, *features.mean.shape))
        if not (labelling := mixture.noiseless.labelling):
            return cls(mixture.targets, variance, noise, cross, error)
        form, ridges = labelling.form, ridge_fields(mixture)
        if any(term != 1 for term in form.terms):
            raise InputError(
                "random features take a teacher that is a sum of functions of one field each; "
                "state any other by Mixture.hidden_manifold"
            )
        links = np.zeros((*cross.shape, len(form.functions)))  # each feature's, with each ridge
        for own, others in zip(features.fields.groups, ridges.groups, strict=True):
            links[own.clusters] = own.rows @ others.rows.T
        strongest = np.clip(np.abs(links).max(), NEGLIGIBLE, 1 - NEGLIGIBLE)
        order = int(np.clip(np.log(NEGLIGIBLE) / np.log(strongest), 1, HIGHEST_ORDER))
        psi = Expansion.of(features.model.activation, *features.fields[:2], order)
        mean += labelling.coefficients[:, len(form.functions) :].sum(axis=1)  # a constant term
        for i, function in enumerate(form.functions):
            weight, link = labelling.coefficients[:, i, None], links[..., i]
            f = Expansion.of(function, ridges.mean[:, [i]], ridges.sd[:, [i]], order)
            mean += (weight * f.h[0])[:, 0]
            cross += (
                weight * link * np.polynomial.polynomial.polyval(link, (psi.h * f.h)[1:], False)
            )
            error += np.abs(weight * link ** (order + 1)) * np.sqrt(psi.tail[-1] * f.tail[-1])
        noise = np.array([teacher.noise**2 for teacher in mixture.teachers])
        return cls(mean, np.maximum(_mean_squares(mixture) - mean**2, 0), noise, cross, error)


def ridge_fields(mixture: Mixture) -> FeatureFields:
    """The fields of a teacher's ridges, in the coordinates that those of the features have."""
    assert mixture.labelling
    columns = list(mixture.labelling.form.columns)
    fields = FeatureFields.of(mixture, np.sqrt(mixture.dim) * mixture.teacher_w[columns])
    return fields._replace(mean=fields.mean + mixture.teacher_bias[columns])


def _mean_squares(mixture: Mixture) -> Array:
    """Twice the pmse of a silent network, with each cluster as a task."""
    count = mixture.clusters
    apart = Tasks(np.arange(count), np.ones(count), (1.0,) * count, given=True)
    silent = Network(np.zeros((1, mixture.dim)), [0], "linear")
    return 2 * evaluate(mixture.changed(tasks=apart), silent).pmse_by_task.values
