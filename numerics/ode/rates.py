"""The ODE's rates at one network."""

from dataclasses import replace

import numpy as np
import xarray as xr

from numerics import checks
from numerics.accuracy import Accuracy
from numerics.checks import Array
from numerics.gaussian.averages import SINGLE, Plan, Workspace, plan
from numerics.gaussian.estimates import resolved
from numerics.gaussian.fields import fields_of_integral
from numerics.gaussian.joint import Joint
from numerics.ode.field import VectorField
from numerics.ode.modes import reduce
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import shown
from numerics.results import datasets

EXACT = 1e-11  # the relative error that fields of rank 2 allow


@shown("The rates")
def rates(
    mixture: Mixture, network: Network, sgd: Rule, *, time: float = 0.0, tolerance: float = 1e-3
) -> xr.Dataset:
    """The right-hand side of the ODE at one network: how SGD moves it in the limit D → ∞.

    Parameters
    ----------
    time
        The t = steps/D at which any schedules of `sgd`, and the shares of any tasks, are read.
    tolerance
        The error to allow, relative to the largest rate of each kind, or to η/10 times the
        variable if that is more. The errors are usually far smaller, and an `AccuracyWarning` says
        if one is larger.

    Returns
    -------
    xarray.Dataset
        The time derivatives of `M`, `Q`, `v`, any `bias` and `R`, and any numbers of the rule,
        under those names. They include the η² term, unless `sgd` leaves it out. A rule's own state
        is at its start. The attributes `accuracy_M` and so on estimate the largest error of each.
    """
    require_match(mixture, network)
    checks.instance("sgd", sgd, Rule).require_fit([network])
    now = sgd.at(checks.non_negative("time", time))
    whole_mixture, mixture = mixture, mixture.at(time)
    tolerance, (modes, state) = checks.tolerance(tolerance), reduce(mixture, network, now)
    field = VectorField.of(mixture, modes, state, network.activation, now, SINGLE)
    x, w = field.layout.filled(*state), network.w / np.sqrt(mixture.dim)
    rows = (now.starts(network)[0][..., None] * w).reshape(-1, mixture.dim)
    root = mixture.root(rows)

    def named(M: Array, Q: Array, v: Array, bias: Array, own: Array) -> datasets.Variables:
        return datasets.order_parameters(mixture, M, Q, v, bias) | datasets.own_numbers(now, own)

    def compute(parts: Plan) -> tuple[dict[str, Array], Workspace]:
        variant = replace(field, averages=parts)
        variant.space.arrays["root"] = root
        found = named(*variant.order_parameter_rates(x))
        return {name: values for name, (_, values) in found.items()}, variant.space

    here, law = named(*field.order_parameters(x), state.own), field.space.arrays | {"root": root}
    # Where moments cancel or cannot be computed, the integral over all fields may do better.
    names, model = tuple(n for part in field.averages for n in part.names), field.averages[0].model
    (whole,) = plan(field.g, model, network.width, names, SINGLE, tables=False)
    plans = [field.averages] if isinstance(field.averages[0], Joint) else [field.averages, (whole,)]
    # Near a fixed point the rates vanish, but the terms that cancel in them do not.
    sd, teacher_sd = np.split(np.linalg.norm(root, axis=2).max(axis=0), [len(rows)])
    sizes = {"M": np.abs(mixture.means).max() * w, "Q": sd**2, "bias": w}
    sizes["R"] = np.outer(sd, teacher_sd)
    floors = {name: now.pace() * np.abs(sizes[name]).max() / 10 for name in sizes if name in here}
    for name in ("v", *now.steps.numbers):
        floors[name] = now.pace(name) * np.abs(here[name][1]).max() / 10
    is_flat = not isinstance(whole, Joint) or fields_of_integral(model, law).ranks.max() <= 2
    with np.errstate(all="ignore"):
        faced = (tuple(p.fitted_at(law) if isinstance(p, Joint) else p for p in ps) for ps in plans)
        found = resolved(compute, faced, floors, EXACT if is_flat else tolerance, tolerance)
    method = " and ".join(dict.fromkeys(found.methods.values()))
    accuracy = found.integrals | {name: Accuracy(method, found.errors[name]) for name in floors}
    variables = {name: (dims, found.values[name]) for name, (dims, _) in here.items()}
    settings = {"time": float(time)} if sgd.schedules or whole_mixture.tasks.schedules else {}
    return datasets.result("rates", variables, whole_mixture, network, sgd, accuracy, **settings)
