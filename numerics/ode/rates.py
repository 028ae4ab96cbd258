"""The ODE's rates at one network."""

from dataclasses import replace

import numpy as np
import xarray as xr

from numerics import checks
from numerics.checks import Array
from numerics.gaussian.averages import DRIFT, Accuracy, Plan, Workspace, plan, resolved
from numerics.gaussian.fields import Fields
from numerics.gaussian.joint import Joint
from numerics.ode.field import VectorField
from numerics.ode.modes import reduce
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import SGD
from numerics.results import datasets

NAMES = ("M", "Q", "v", "bias")


def rates(mixture: Mixture, network: Network, sgd: SGD, *, tolerance: float = 1e-3) -> xr.Dataset:
    """The time derivatives of M, Q, v and the biases at `network`, in the limit D → ∞.

    The result holds them under those names, with the η² term included. The attributes
    `accuracy_M` and so on give the largest error of each. It is usually far below `tolerance`
    times the largest rate of its kind (or η/10 times the variable), and a warning says if not.
    """
    require_match(mixture, network)
    checks.instance("sgd", sgd, SGD)
    tolerance, (modes, state) = checks.tolerance(tolerance), reduce(mixture, network)
    field = VectorField.of(mixture, modes, state, network.activation, sgd, use="once")
    x, w = field.layout.filled(*state), network.w / np.sqrt(mixture.dim)
    M, Q, v, bias = field.order_parameters(x)
    layers = v.reshape(1, len(v), -1), mixture.targets.reshape(len(M), -1)
    exact = Fields.from_root(M + bias if len(bias) else M, mixture.spectrum.root(w), *layers)

    def compute(parts: Plan) -> tuple[dict[str, Array], Workspace]:
        variant = replace(field, averages=parts)
        variant.space.arrays["exact"] = exact
        return dict(zip(NAMES, variant.order_parameter_rates(x), strict=True)), variant.space

    # Where moments cancel or cannot be computed, the integral over all fields may do better.
    plans = [field.averages]
    if not isinstance(field.averages[0], Joint):
        model = mixture.model(sgd.loss)
        plans.append(plan(field.g, model, len(v), (*DRIFT, "N"), "once", tables=False))
    # Near a fixed point the rates vanish, but the terms that cancel in them do not.
    sizes = {"M": np.abs(mixture.means).max() * w, "Q": Q} | ({"bias": w} if len(bias) else {})
    floors = {name: sgd.eta * np.abs(size).max() / 10 for name, size in sizes.items()}
    floors["v"] = sgd.second_layer_rate * np.abs(v).max() / 10
    aim = 1e-11 if exact.ranks.max() <= 2 else tolerance
    with np.errstate(all="ignore"):
        faced = (
            tuple(p.facing({"exact": exact}) if isinstance(p, Joint) else p for p in parts)
            for parts in plans
        )
        found = resolved(compute, faced, floors, aim, tolerance)
    method = " and ".join(dict.fromkeys(found.methods.values()))
    accuracy = found.integrals | {name: Accuracy(method, found.errors[name]) for name in floors}
    variables = datasets.order_parameters(*(found.values[name] for name in NAMES))
    return datasets.result("rates", variables, mixture, network, sgd, accuracy)
