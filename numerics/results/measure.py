"""The test errors of a network, which its order parameters determine."""

from typing import Any

import numpy as np
import xarray as xr

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.integrals.misclassification import misclassification
from numerics.limits import require_within
from numerics.model.mixture import Mixture
from numerics.model.network import Network, loss_name, overlaps, require_match
from numerics.ode.averages import OFTEN, ONCE, Accuracy, plan
from numerics.ode.system import fields_of
from numerics.results import datasets
from theory import Activation
from theory.dynamics.model import Model

ERROR_TOLERANCE = 5e-4  # of the classification error in one cluster, along a trajectory


def evaluate(mixture: Mixture, network: Network, loss: str = "squared") -> xr.Dataset:
    """M, Q, v, pmse and classification error of a network, and its test `loss` unless squared."""
    require_match(mixture, network)
    loss = loss_name(loss)
    M, Q = overlaps(mixture, network)
    bias = np.empty(0) if network.bias is None else network.bias
    state = M, Q[0] if mixture.shared else Q, network.v, bias
    variables, accuracy = measured(mixture, network.activation, loss, *state, tolerance=1e-5)
    return datasets.result(
        "evaluation", variables, mixture, network, None, accuracy, loss_function=loss
    )


def measured(
    mixture: Mixture,
    g: Activation,
    loss: str,
    M: Array,
    Q: Array,
    v: Array,
    bias: Array,
    *,
    tolerance: float = ERROR_TOLERANCE,
) -> tuple[dict[str, Any], dict[str, Accuracy]]:
    """A result's variables and their accuracy. The arrays may lead with (time) or (run, time).

    `bias` has length zero if there is none. `tolerance` is that of the classification error.
    A state that holds NaN, as those of an interrupted run do, gets NaN.
    """
    lead = M.shape[:-2]
    places = [place for place in np.ndindex(lead) if np.isfinite(M[place]).all()]
    states = [fields_of(M[i], Q[i], v[i], bias[i]) for i in places]
    values = {
        name: np.full(lead, np.nan) for name in ("pmse", "error", "loss")[: 2 + (loss != "squared")]
    }
    reports = []
    for name, kind in {"pmse": "squared", "loss": loss}.items():
        if name in values and states:
            model = Model(kind, mixture.outputs is not None)
            (averages,) = plan(
                g, model, mixture.targets, M.shape[-1], ("loss",), OFTEN if lead else ONCE
            )
            for i, fields in zip(places, states, strict=True):
                rule = averages.tuned(fields)
                values[name][i] = mixture.priors @ rule(fields)["loss"]
            reports.append(rule.accuracy(states[-1]))
    if not all(np.isfinite(values["pmse"][i]) for i in places):
        raise ComputationError("the pmse overflows: the weights or the covariance are too large")

    uncertainty = 0.0
    for start in range(0, len(states), 256):
        mean, cov, second = map(np.stack, zip(*states[start : start + 256], strict=True))
        cases = mean.reshape(-1, mean.shape[2]), cov.reshape(-1, *cov.shape[2:])
        labels = np.tile(mixture.labels, len(mean))
        found = misclassification(
            g, *cases, second.repeat(mixture.clusters, axis=0), labels, tolerance
        )
        errors, spreads = np.reshape(found, (2, len(mean), -1)) @ mixture.priors
        for i, error in zip(places[start : start + 256], errors, strict=True):
            values["error"][i] = error
        uncertainty = max(uncertainty, spreads.max())
    reports.append(
        {"error": Accuracy("line integrals over a Sobol rule", max(uncertainty, tolerance / 100))}
    )

    variables = datasets.order_parameters(M, Q, v, bias)
    variables |= {name: (datasets.LEADING[len(lead)], value) for name, value in values.items()}
    return variables, worst(*reports)


def worst(*reports: dict[str, Accuracy]) -> dict[str, Accuracy]:
    """The largest error found for each kind of integral."""
    entries = sorted(
        (entry for report in reports for entry in report.items()), key=lambda e: e[1].error
    )
    return dict(sorted(dict(entries).items()))


def require_storable(mixture: Mixture, network: Network, states: int) -> None:
    """Refuse a result that would not fit in memory."""
    size = states * mixture.clusters * network.width**2
    require_within("numbers in one array", size, "runs × times × clusters × K²")
