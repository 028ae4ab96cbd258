"""The layout of the results of random features."""

from typing import Any

import xarray as xr

from numerics.accuracy import Accuracy
from numerics.features.model import AUTO, LOW_SNR, FeatureModel
from numerics.results import datasets
from numerics.results.datasets import Variables

GAUSSIAN_OUTPUT = "a Gaussian output in each cluster (D.11), which is an approximation"


def result(kind: str, variables: Variables, model: FeatureModel, **settings: Any) -> xr.Dataset:
    """A result with its inputs: arrays as variables named `input_*`, and the rest as attributes."""
    inputs, described = datasets.mixture_inputs(model.mixture)
    inputs["input_projection"] = ("input_feature", "input_dim"), model.projection
    described |= {
        "features": model.features,
        "activation": str(model.activation),
        "order": model.order,
        "centred": model.centred,
        "method_covariance": _covariance_method(model.order),
    }
    return xr.Dataset(variables | inputs, attrs=datasets.stamp(kind) | described | settings)


def about_errors(sampling: Accuracy, model: FeatureModel) -> dict[str, Any]:
    """The attributes that say how `error` and `error_gaussian` were found."""
    about = {"method_error": sampling.method, "accuracy_error": sampling.error}
    return about | ({} if model.mixture.teachers else {"method_error_gaussian": GAUSSIAN_OUTPUT})


def _covariance_method(order: int | str) -> str:
    if order == AUTO:
        return "Mehler's series to convergence"
    form = "the low-snr form C.14" if order == LOW_SNR else f"Mehler's series cut at order {order}"
    return f'{form}, which is an approximation: compare with order="auto"'
