"""The ODE beside SGD, in one result."""

import functools
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted
from numerics.limits import require_within
from numerics.measure.oracle import oracle
from numerics.measure.snapshots import require_storable
from numerics.ode.integrate import integrate
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import Progress, between, shown
from numerics.results import datasets
from numerics.results.selection import without_inputs
from numerics.results.stops import keeping
from numerics.simulation.samples import checked_samples, error_of_the_fit
from numerics.simulation.simulate import simulate

SHARED = "T", "task_share"  # variables that are the same in all parts
Parts = list[tuple[str, xr.Dataset]]  # the suffix of each part's names, and the part


@shown("The ODE and SGD")
def compare(
    mixture: Mixture,
    network: Network | Sequence[Network],
    sgd: Rule,
    times: ArrayLike,
    runs: int = 1,
    seed: int = 0,
    method: str = "auto",
    *,
    ode: bool = True,
    tolerance: float | None = None,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> xr.Dataset:
    """Learning curves from the ODE and from SGD, in one Dataset.

    Parameters
    ----------
    mixture, sgd
        The data and the learning rule. If that is a gradient flow, the ODE leaves out the noise
        that SGD still has.
    network
        The start, or a list with a start for each run. The ODE is then integrated from each, and
        its variables gain the dimension `run`.
    times
        Increasing, in units of D steps.
    runs
        The number of runs of SGD. 0 leaves SGD out.
    seed, method, threads
        As for `simulate`.
    ode
        False leaves the ODE out.
    tolerance
        As for `integrate`.
    data
        Real samples (X, classes). SGD then runs on those as well as on the mixture, and is tested
        on samples that it has not seen, as in `simulate`.
    progress
        Called with the fraction done.

    Returns
    -------
    xarray.Dataset
        The ODE's variables keep their names: `pmse`, `error`, `M`, `Q` and `v`. Those of SGD end in
        `_sgd`, and those of SGD on `data` in `_data`. Without a teacher, `oracle_error` is the
        least error that any classifier has on the mixture, and `oracle_error_data` is the error of
        that classifier on held-out samples, if the mixture is fitted to the others.

    Raises
    ------
    DivergenceError, ComputationError, Interrupted
        With the curves so far as their `partial`.
    """
    times, runs = checks.times(times), checks.count("runs", runs, least=0)
    is_listed = isinstance(network, list | tuple)
    starts: list[Any] = list(network) if isinstance(network, list | tuple) else [network]
    checks.instance("sgd", sgd, Rule)
    for start in starts:
        require_match(mixture, start)
    solve = functools.partial(integrate, mixture, sgd=sgd, times=times, tolerance=tolerance)
    stages = [("", functools.partial(solve, start)) for start in starts if ode]
    if runs:
        with_noise = sgd.with_noise()
        train = functools.partial(simulate, mixture, sgd=with_noise, seed=seed, threads=threads)
        kinds: dict[str, Any] = {"_sgd": {"method": method}}
        kinds |= {} if data is None else {"_data": {"data": data}}
        for suffix, options in kinds.items():
            # What SGD would refuse is refused now, and not once the ODE is done.
            try:
                with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
                    train(starts[:1], times=[0], **options)
            except Interrupted:  # the trial's start is no part of the result
                raise Interrupted from None
            options |= {"times": times, "runs": runs}
            stages.append((suffix, functools.partial(train, network, **options)))
        total = max(runs, len(starts))
        require_within("steps", total * times[-1] * mixture.dim, "runs × time × dim")
        require_storable(mixture, starts[0], total * len(times))
    if not stages:
        raise InputError("there is nothing to compute: runs is 0, and the ODE is left out")

    variables, accuracy = datasets.Variables(), {}
    if mixture.has_oracle and not mixture.teachers:
        least, accuracy["oracle_error"] = oracle(mixture)
        variables["oracle_error"] = (), least
    if not mixture.teachers and data is not None:
        held_out, accuracy["oracle_error_data"] = error_of_the_fit(
            mixture, checked_samples(mixture, data)
        )
        variables["oracle_error_data"] = (), held_out
    base = datasets.result("comparison", variables, mixture, network, sgd, accuracy)

    parts: Parts = []

    def joined() -> xr.Dataset | None:
        return (
            side_by_side(base, stacked_by_start(parts) if is_listed else parts) if parts else None
        )

    # Where SGD runs, it is what makes a job long.
    costs = [1.0 if suffix else 0.25 / len(starts) for suffix, _ in stages]
    ends = np.cumsum([0, *costs]) / np.cumsum(costs)[-1]

    def work() -> None:
        for (suffix, stage), span in zip(stages, itertools.pairwise(ends.tolist()), strict=True):
            try:
                parts.append((suffix, stage(progress=between(progress, *span))))
            except (ComputationError, Interrupted) as stop:
                parts.extend([] if stop.partial is None else [(suffix, stop.partial)])
                stop.partial = joined() if isinstance(stop, ComputationError) else None
                raise

    return keeping(work, joined, "the comparison")


def stacked_by_start(parts: Parts) -> Parts:
    """Make one part of the ODE's trajectories, with the worst of their error estimates."""
    odes = [without_inputs(part) for suffix, part in parts if not suffix]
    if not odes:
        return parts
    varying = [name for name in odes[0].data_vars if name not in SHARED]
    stacked = xr.concat(
        odes,
        xr.Variable("run", range(len(odes))),
        data_vars=varying,
        compat="override",
        coords="minimal",
        join="outer",
    )
    for name in (name for name in stacked.attrs if name.startswith("accuracy_")):
        stacked.attrs[name] = max(part.attrs.get(name, 0.0) for part in odes)
    stacked.attrs = odes[-1].attrs | stacked.attrs  # the last may say why it stopped
    return [("", stacked), *parts[len(odes) :]]


def side_by_side(base: xr.Dataset, parts: Parts) -> xr.Dataset:
    """Add the parts to `base`. An attribute takes its part's suffix only if it must."""
    attributes, renamed = dict(base.attrs), []
    for suffix, part in parts:
        part = without_inputs(part)
        own = {name: f"{name}{suffix}" for name in part.data_vars if name not in SHARED}
        renamed.append(part.rename_vars(own))
        for name, value in part.attrs.items():
            if name != "kind" and attributes.setdefault(name, value) != value:
                attributes[name + suffix] = value
    merged = xr.merge([*renamed, base], join="outer", compat="override", combine_attrs="drop")
    return merged.assign_attrs(attributes)
