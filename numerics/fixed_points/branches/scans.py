"""`kappa_scan` and `continuation`."""

import contextlib
import functools
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.checks import Array, Progress
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.branches.families import Family, parameter_name, value_of, varied
from numerics.fixed_points.branches.tables import Tables
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.general import problem_of, solved
from numerics.fixed_points.settling import Point
from numerics.fixed_points.xor import search
from numerics.fixed_points.xor.problem import Problem, oracle
from numerics.fixed_points.xor.reduced import AnsatzEquations
from numerics.limits import require_within
from numerics.problem.network import ActivationLike
from numerics.results import datasets

Seeds = Iterable[tuple[float, Array]]  # fixed points, each with the value of the parameter

SEARCHES = 3  # values of the parameter at which XOR is searched afresh


def kappa_scan(
    sigma: float,
    kappas: ArrayLike,
    width: int = 4,
    activation: ActivationLike = "relu",
    eta: float = 0.0,
    *,
    progress: Progress = None,
) -> xr.Dataset:
    """The branches of fixed points of XOR at the weight decays `kappas`, stable and unstable.

    The variables of `xor_fixed_point` get the dimensions branch and kappa, and are NaN where a
    branch does not exist. `bifurcation_kappa` lists the bifurcations within the range, the
    highest first, with their `bifurcation_type`. `progress` is called with the fraction done.

    Raises
    ------
    Interrupted
        With the branches so far as its `partial`.
    """
    values = _checked("kappa", kappas)
    return xor_scan(
        Problem.of(sigma, values.min(), width, activation, eta), "kappa", values, progress
    )


def continuation(
    start: xr.Dataset, parameter: str, values: ArrayLike, *, progress: Progress = None
) -> xr.Dataset:
    """The branches that pass through the fixed point `start`, or leave it, as a parameter varies.

    The result is laid out as that of `kappa_scan`. If `start` comes from `xor_fixed_point`, the
    other branches of XOR are searched for too.

    Parameters
    ----------
    start
        A result of `fixed_point` or of `xor_fixed_point`.
    parameter
        "kappa", "eta", "sigma", or a parameter of the activation. σ is the root of the mean
        variance of an input, and scales every covariance.
    """
    if checks.instance("start", start, xr.Dataset).attrs.get("kind") != "fixed_point":
        raise InputError("start must be a result of fixed_point or of xor_fixed_point")
    if "ansatz" in start.attrs:
        settings = (start.attrs[name] for name in ("sigma", "kappa", "width", "activation", "eta"))
        return xor_scan(Problem.of(*settings), parameter, values, progress)

    mixture, network, sgd = problem_of(start, None, None, start.attrs["method"])
    parameter = parameter_name(parameter, network.activation)
    values = _checked(parameter, values)
    present = value_of(parameter, mixture, network.activation, sgd)
    if parameter == "sigma" and present == 0:
        raise InputError("the covariance is zero, so sigma has nothing to scale")
    if parameter == "eta":
        # Each value is checked as if it had been the rule's own.
        Flow.of(mixture, network, replace(sgd, eta=values.min()))
    # For an isotropic mixture, the network is the fixed point itself.
    method = "newton" if mixture.spectrum.isotropic else start.attrs["method"]
    least_kappa = min(sgd.kappa, values.min()) if parameter == "kappa" else sgd.kappa
    point = solved(mixture, network, sgd, method, least_kappa)
    flow, x = point.flow, point.x
    if parameter == "eta" and not flow.is_noisy:
        flow = Flow.of(mixture, network, replace(sgd, eta=1.0), least_kappa)[0]
        flow = flow.facing(x := flow.from_noiseless(point.flow, x))
    family = _family(flow, parameter, present, np.append(values, present))

    def finish(variables: datasets.Variables, accuracy: dict) -> xr.Dataset:
        result = datasets.result("scan", variables, mixture, network, sgd, accuracy)
        result.attrs.pop(parameter, None)
        return result.assign_attrs(start=present)

    tables = Tables(parameter, values, finish)
    return _scan(family, tables, [(present, x)], progress)


def xor_scan(
    problem: Problem,
    parameter: str,
    values: ArrayLike,
    progress: Progress = None,
    is_thorough: bool = True,
) -> xr.Dataset:
    """The branches of XOR as one parameter of `problem` takes other values.

    Unless it `is_thorough`, they are only the aligned branch and those that leave it.
    """
    parameter = parameter_name(parameter, problem.g)
    values = _checked(parameter, values)
    lowest, highest = (problem.changed(parameter, value) for value in (values.min(), values.max()))
    # The flow needs its noise term if any η is positive.
    base, present = (highest, values.max()) if parameter == "eta" else (lowest, values.min())
    # A Sobol rule for the noise is fitted once, to a typical state.
    limit, flow = base.flow(0), base.flow(base.eta)
    flow = flow.facing(
        flow.from_noiseless(limit, AnsatzEquations(limit).state(search.aligned(problem.width, 1.0)))
    )
    family = _family(flow, parameter, present, values)

    def finish(variables: datasets.Variables, accuracy: dict) -> xr.Dataset:
        is_varied = parameter == "sigma"
        variables["oracle_error"] = (
            ("sigma",) * is_varied,
            oracle()(values if is_varied else problem.sigma),
        )
        result = problem.result("scan", variables, accuracy, "full")
        result.attrs.pop(parameter, None)
        return result

    tables = Tables(parameter, values, finish)
    return _scan(family, tables, _xor_seeds(problem, parameter, family, is_thorough), progress)


def _xor_seeds(
    problem: Problem, parameter: str, family: Family, is_thorough: bool
) -> Iterator[tuple[float, Array]]:
    """The zero solution, an aligned one, and the best that a search finds at a few values."""
    values = [family.value(place) for place in np.linspace(0, family.place(family.high), SEARCHES)]
    limits = [problem.changed(parameter, value).flow(0) for value in values]
    flows = [family.flow(float(family.place(value))) for value in values]
    if is_thorough:
        yield values[0], np.zeros(flows[0].layout.size)
    best = functools.partial(search.candidates, ansatz="full", retune=False)
    for find in (search.aligned_points, best)[: 1 + is_thorough]:
        for value, limit, flow in zip(values, limits, flows, strict=True):
            with contextlib.suppress(ComputationError):
                yield from ((value, point.x) for point in find(limit, flow))


def _checked(parameter: str, values: ArrayLike) -> Array:
    values = checks.array(f"the values of {parameter}", values, 1)
    require_within("points in a scan", len(values), f"the number of values of {parameter}")
    if len(np.unique(values)) < max(len(values), 2):
        raise InputError(f"the values of {parameter} must be at least two, and all different")
    if parameter in ("kappa", "eta", "sigma"):
        checks.non_negative(parameter, values.min())
    return values


def _family(flow: Flow, parameter: str, present: float, values: Array) -> Family:
    return Family(functools.partial(varied, flow, parameter, present), values.min(), values.max())


def _scan(family: Family, tables: Tables, seeds: Seeds, progress: Progress) -> xr.Dataset:
    def on_point(point: Point) -> None:
        tables.row(point)
        # How many branches there are is not known in advance.
        if progress:
            found = sum(len(branch.points) for branch in diagram.branches)
            progress(1 - np.exp(-found / (1.5 * len(tables.values))))

    diagram = Diagram(family, family.place(tables.values), on_point)
    try:
        for value, x in seeds:
            diagram.add(float(family.place(value)), x)
        diagram.fill_gaps()
    except KeyboardInterrupt:
        if (partial := tables.result(diagram)) is not None:
            partial.attrs["notes"] = ["interrupted: branches and stable points may be missing"]
        raise Interrupted(partial) from None
    result = tables.result(diagram)
    if result is None:
        raise ComputationError(
            "no branch reaches the values that were asked for: " + "; ".join(tables.notes(diagram))
        )
    for note in result.attrs["notes"]:
        warnings.warn(note, AccuracyWarning, stacklevel=4)
    return result
