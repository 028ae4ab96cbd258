"""The layout of results: their dimensions, and the inputs that they carry."""

import functools
import importlib.metadata
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from numerics.checks import Array
from numerics.errors import InputError
from numerics.problem.covariance import has_diagonals
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule, stored
from numerics.problem.tasks import Tasks
from numerics.problem.teacher import Teacher
from theory.rules import words

FORMAT_VERSION = 1

LEADING = [(), ("time",), ("run", "time")]
Variables = dict[str, tuple[tuple[str, ...], Any]]


@functools.cache
def _version() -> str:
    try:
        return importlib.metadata.version("mixdyn")
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def stamp(kind: str) -> dict[str, Any]:
    """The attributes that every result has."""
    return {"kind": kind, "format_version": FORMAT_VERSION, "mixdyn_version": _version()}


def order_parameters(mixture: Mixture, M: Array, Q: Array, v: Array, bias: Array) -> Variables:
    """The arrays with their dimensions. They may lead with (time) or (run, time).

    M and Q have a teacher's fields after the units, so Q is taken apart into Q, R and T.
    """
    lead, each = LEADING[M.ndim - 2], ("cluster",) * (Q.ndim - M.ndim)
    width = v.shape[len(lead)]
    units, teacher = slice(width), slice(width, width + mixture.teacher_units)
    variables = {
        "M": ((*lead, "cluster", "unit"), M[..., units]),
        "Q": ((*lead, *each, "unit", "unit2"), Q[..., units, units]),
        "v": ((*lead, "unit", "task" if mixture.tasks.heads else "output")[: v.ndim], v),
    }
    if mixture.teachers:
        variables["R"] = (*lead, *each, "unit", "teacher_unit"), Q[..., units, teacher]
        T = Q[(0,) * len(lead)][..., teacher, teacher]
        variables["T"] = (*each, "teacher_unit", "teacher_unit2"), T
    return variables | ({"bias": ((*lead, "unit"), bias)} if bias.size else {})


def own_numbers(rule: Rule, own: Array) -> Variables:
    """A rule's own numbers (…, n, K) by their names. One that all units share has no `unit`."""
    lead, variables = LEADING[own.ndim - 2], Variables()
    for name, values in zip(rule.steps.numbers, np.moveaxis(own, -2, 0), strict=True):
        is_per_unit = words.own(name) in rule.steps.per_unit
        variables[name] = ((*lead, "unit"), values) if is_per_unit else (lead, values[..., 0])
    return variables


def over_time(result: xr.Dataset, mixture: Mixture, times: Array) -> xr.Dataset:
    """With its times; and for tasks their shares, and the times at which those jump."""
    result = result.assign_coords(time=times)
    if not mixture.tasks.given:
        return result
    shares = ("time", "task"), mixture.tasks.shares_at(times)
    return result.assign(task_share=shares).assign_attrs(switches=mixture.tasks.switches(times[-1]))


def mixture_inputs(mixture: Mixture) -> tuple[Variables, dict[str, Any]]:
    """The variables and the attributes from which `stored_mixture` rebuilds a mixture."""
    covariance = mixture.covariance
    spread: tuple[tuple[str, ...], Array]
    if covariance.shape[1:] == (1, 1):
        spread = ("input_cluster",), covariance.ravel()
    elif has_diagonals(covariance):
        spread = ("input_cluster", "input_dim"), covariance
    else:
        dims = ("input_cluster",) * (covariance.ndim == 3) + ("input_dim", "input_dim2")
        spread = dims[: covariance.ndim], covariance
    variables = {
        "input_means": (("input_cluster", "input_dim"), mixture.means),
        "input_priors": (("input_cluster",), mixture.priors),
        "input_covariance": spread,
    }
    attributes = {"mixture": mixture.name, "dim": mixture.dim, "classes": list(mixture.classes)}
    if (tasks := mixture.tasks).given:
        variables["input_task"] = ("input_cluster",), tasks.of_cluster
        variables["input_task_priors"] = ("input_cluster",), tasks.within
        attributes |= {"shares": json.dumps(tasks.shares), "heads": tasks.heads}
    if manifold := mixture.manifold:
        variables["input_manifold"] = ("input_dim", "input_latent"), manifold.projection
        attributes["manifold_activation"] = str(manifold.activation)
        attributes["manifold_centred"] = bool(manifold.offset.any())
    if not mixture.teachers:
        return variables | {"input_labels": (("input_cluster",), mixture.labels)}, attributes
    distinct = list(dict.fromkeys(mixture.teachers))
    v = np.hstack([np.full(t.width, np.nan) if t.v is None else t.v for t in distinct])
    variables |= {
        "input_teacher": (("input_cluster",), np.array([*map(distinct.index, mixture.teachers)])),
        "input_teacher_w": (
            ("input_teacher_unit", "input_latent" if manifold else "input_dim"),
            np.vstack([t.w for t in distinct]),
        ),
        "input_teacher_v": (("input_teacher_unit",), v),
    }
    if any(t.bias is not None for t in distinct):
        variables["input_teacher_bias"] = (
            ("input_teacher_unit",),
            np.hstack([t.offsets for t in distinct]),
        )
    functions = (
        {"formula": t.formula} if t.formula else {"activation": str(t.activation)} for t in distinct
    )
    described = [
        {"width": t.width, "noise": t.noise} | f for t, f in zip(distinct, functions, strict=True)
    ]
    return variables, attributes | {"teachers": json.dumps(described)}


def _stored_labels(result: xr.Dataset) -> Any:
    if "input_labels" in result:
        return result["input_labels"].values
    distinct, end = [], 0
    for described in json.loads(result.attrs["teachers"]):
        units = slice(end, end := end + described.pop("width"))
        v = None if "formula" in described else result["input_teacher_v"].values[units]
        if "input_teacher_bias" in result:
            described["bias"] = result["input_teacher_bias"].values[units]
        distinct.append(Teacher(result["input_teacher_w"].values[units], v, **described))
    return [distinct[int(index)] for index in result["input_teacher"].values]


def stored_mixture(result: xr.Dataset) -> Mixture:
    """The mixture that a result was computed for."""
    if "input_means" not in result:
        raise InputError("this result does not hold its inputs")
    covariance = result["input_covariance"]
    each = covariance.dims == ("input_cluster",)
    labels, attributes = _stored_labels(result), result.attrs
    mixture = Mixture(
        result["input_means"].values,
        [1] * result.sizes["input_cluster"],
        covariance.values.reshape(-1, 1, 1) if each else covariance.values,
        result["input_priors"].values,
        name=attributes["mixture"],
        classes=attributes["classes"],
    )
    if "input_task" in result:
        shares, heads = tuple(json.loads(attributes["shares"])), bool(attributes["heads"])
        clusters = result["input_task"].values, result["input_task_priors"].values
        mixture = mixture.changed(tasks=Tasks(*clusters, shares, heads, given=True))
    if "input_manifold" in result:
        folded = result["input_manifold"].values, labels[0], attributes["manifold_activation"]
        alone = Mixture.hidden_manifold(*folded, centred=bool(attributes["manifold_centred"]))
        mixture = mixture.changed(manifold=alone.manifold)
    return mixture.with_labels(labels)


def _network_inputs(network: Network | Sequence[Network]) -> tuple[Variables, dict[str, Any]]:
    first = network if isinstance(network, Network) else network[0]
    variables: Variables = {}
    for name, second in (("w", "input_dim"), ("v", "input_output"), ("bias", "")):
        if (value := getattr(first, name)) is not None:
            dims = ("input_unit", second)[: value.ndim]
            if not isinstance(network, Network):
                dims, value = ("input_run", *dims), np.stack([getattr(n, name) for n in network])
            variables[f"input_{name}"] = (dims, value)
    return variables, {"width": first.width, "activation": str(first.activation)}


def result(
    kind: str,
    variables: Variables,
    mixture: Mixture,
    network: Network | Sequence[Network],
    rule: Rule | None,
    accuracy: Mapping[str, tuple[str, float]],
    **settings: Any,
) -> xr.Dataset:
    """A result with its inputs: arrays as variables named `input_*`, and the rest as attributes.

    Each entry of `accuracy` becomes the attributes `method_NAME` and `accuracy_NAME`.
    """
    attributes = stamp(kind)
    for more, described in (mixture_inputs(mixture), _network_inputs(network)):
        variables, attributes = variables | more, attributes | described
    attributes |= rule.attributes if rule else {}
    for name, (method, error) in accuracy.items():
        attributes |= {f"method_{name}": method, f"accuracy_{name}": float(error)}
    return xr.Dataset(variables, attrs=attributes | settings)


def stored_rule(result: xr.Dataset) -> Rule | None:
    """The learning rule that gave a result, if there was just one."""
    return stored(result.attrs)


def inputs(result: xr.Dataset) -> tuple[Mixture, Network | list[Network], Rule | None]:
    """The mixture, the initial network (or one for each run) and the rule that gave a result."""
    mixture, attributes = stored_mixture(result), result.attrs

    def network(part: xr.Dataset) -> Network:
        bias = part["input_bias"].values if "input_bias" in part else None
        return Network(
            part["input_w"].values, part["input_v"].values, attributes["activation"], bias
        )

    sgd = stored_rule(result)
    if "input_run" not in result.dims:
        return mixture, network(result), sgd
    return (
        mixture,
        [network(result.isel(input_run=i)) for i in range(result.sizes["input_run"])],
        sgd,
    )
