"""A model whose fixed points are wanted, as a function of its parameters."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import Accuracy, Report
from numerics.checks import Array
from numerics.errors import InputError
from numerics.fixed_points.flow import VANISHING, Flow
from numerics.fixed_points.search import Search
from numerics.fixed_points.settling import FixedPoint
from numerics.limits import require_within
from numerics.measure.oracle import oracle
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike, Network, require_match
from numerics.problem.rule import SGD, Rule
from numerics.results import datasets
from theory.dynamics.loss import Loss, read_loss


class Study:
    """A mixture, a network and a rule, whose parameters may vary within `ranges`.

    The parameters are sigma, and those of the rule, the activation and the loss. σ is the root of
    the mean variance of an input, and scales every covariance. The network gives the shape, and
    whatever is not trained: a frozen second layer, and the radii on the sphere.
    """

    def __init__(
        self,
        mixture: Mixture,
        network: Network,
        sgd: Rule,
        ranges: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        require_match(mixture, network)
        checks.instance("sgd", sgd, Rule).require_constant("a fixed point")
        self.mixture, self.network, self.sgd = mixture, network, sgd
        self.ranges = {self._name(n): _values(n, values) for n, values in (ranges or {}).items()}
        if "sigma" in self.ranges and mixture.manifold:
            raise InputError("a hidden manifold has no sigma to vary")
        for name in filter(sgd.sets_a_start, self.ranges):
            raise InputError(
                f"{name} sets the start of the rule's own state, which a branch does not remember; "
                "call fixed_point at each value"
            )
        if "sigma" in self.ranges and self.values["sigma"] == 0:
            raise InputError("the covariance is zero, so sigma has nothing to scale")
        for name, values in self.ranges.items():
            for end in (values.min(), values.max()):
                self.require_valid(**{name: end})
        # The flow needs its noise term if any η is positive.
        largest = {"eta": self.ranges["eta"].max()} if "eta" in self.ranges else {}
        is_rules = largest.keys() <= sgd.parameters.keys()
        self._flow = self._new_flow(sgd.changed(**largest) if is_rules else sgd)

    @classmethod
    def of_width(
        cls,
        mixture: Mixture,
        width: int,
        sgd: Rule,
        activation: ActivationLike,
        bias: bool,
        v: ArrayLike | None,
        ranges: Mapping[str, ArrayLike] | None = None,
    ) -> Study:
        """For any network of that shape. A frozen `v` is ones by default, and a radius is 1."""
        outputs = checks.instance("mixture", mixture, Mixture).outputs
        if not checks.instance("sgd", sgd, Rule).tuned(eta=1).trains("w"):
            raise InputError(
                "a search draws w at random, so the rule must move it; use fixed_point"
            )
        is_frozen = not sgd.tuned(eta=1).trains("v")
        if v is not None and not is_frozen:
            raise InputError(
                "v is for a frozen second layer, but the rule trains it: give it the rate 0"
            )
        like = Network.random(
            width, mixture.dim, activation, bias=checks.flag("bias", bias), outputs=outputs
        )
        is_read = sgd.keeps_norms or not isinstance(sgd, SGD)
        w = is_read * like.w / np.sqrt(np.mean(like.w**2, axis=1, keepdims=True))
        v = np.full(like.v.shape, is_frozen) if v is None else v
        return cls(mixture, Network(w, v, like.activation, like.bias), sgd, ranges)

    @functools.cached_property
    def _parameters(self) -> list[tuple[str, float]]:
        mixture, g = self.mixture, self.network.activation
        variances = np.broadcast_to(mixture.spectrum.eigenvalues.mean(axis=1), mixture.clusters)
        return [
            *self.sgd.parameters.items(),
            ("sigma", float(np.sqrt(mixture.priors @ variances))),
            *zip(g.parameters, g.values, strict=True),
            *read_loss(self.sgd.loss).parameters.items(),
        ]

    @functools.cached_property
    def values(self) -> dict[str, float]:
        """The value that each parameter was given."""
        return dict(self._parameters)

    def _name(self, parameter: str) -> str:
        name = checks.choice("parameter", parameter, self.values)
        if [known for known, _ in self._parameters].count(name) > 1:
            raise InputError(
                f"{name} names two parameters: rename that of the rule, activation or loss"
            )
        return name

    def require_valid(self, **values: float) -> None:
        """Check these values of the parameters as if they had been the model's own."""
        if "sigma" in values:
            checks.non_negative("sigma", values.pop("sigma"))
        Flow.require_suitable(*self.inputs(**values)[1:])

    def inputs(self, **values: float) -> tuple[Mixture, Network, Rule]:
        """The mixture, the network and the rule at other values of the parameters."""
        mixture, network, sgd = self.mixture, self.network, self.sgd
        for name, value in values.items():
            if name in sgd.parameters:
                sgd = sgd.changed(**{name: value})
            elif name == "sigma":
                mixture = mixture.scaled((value / self.values["sigma"]) ** 2)
            elif name in network.activation.parameters:
                g = network.activation.with_parameters(**{name: value})
                network = Network(network.w, network.v, g, network.bias)
            else:
                sgd = sgd.changed(loss=str(_loss_with(read_loss(sgd.loss), name, value)))
        return mixture, network, sgd

    @property
    def least_kappa(self) -> float:
        """What sets the longest time scale."""
        return min(self.sgd.decay, np.min(self.ranges.get("kappa", np.inf)))

    def _new_flow(self, sgd: Rule) -> Flow:
        return Flow.of(self.mixture, self.network, sgd, self.least_kappa)[0]

    @functools.cached_property
    def _limit(self) -> Flow:
        if self._flow.field.unit_of_time == VANISHING:
            return self._flow
        if isinstance(self.sgd, SGD):
            return self._new_flow(self.sgd.in_the_limit())
        return self._new_flow(self._flow.field.rule.without_noise())

    def fit_random_rule(self) -> None:
        """Fit any random rule to a typical state, once for all values of the parameters."""
        if self._flow.may_be_random:
            middle = {name: float(np.median(values)) for name, values in self.ranges.items()}
            search = Search(self.limit(**middle), self.flow(**middle))
            x = search.descend(search.random_states(1), steps=12)[0]
            self._flow = self._flow.fitted_at(self._flow.from_noiseless(self._limit, x))
            self._limit = self._limit.fitted_at(x)

    def adopt(self, point: FixedPoint) -> Array:
        """Take over any random rule of one of this model's fixed points. Returns its state."""
        if point.flow.is_noisy == self._flow.is_noisy:
            self._flow = point.flow
            return point.x
        x = self._flow.from_noiseless(point.flow, point.x)
        self._flow = self._flow.fitted_at(x)
        return x

    def flow(self, **values: float) -> Flow:
        """The flow at these values of the parameters."""
        return self.varied(self._flow, values)

    def limit(self, **values: float) -> Flow:
        """The same without noise. For SGD that is η → 0, where it descends the objective."""
        if isinstance(self.sgd, SGD):
            values = {name: x for name, x in values.items() if name != "eta_v"} | {"eta": 0}
        return self.varied(self._limit, values)

    def varied(self, flow: Flow, values: Mapping[str, float]) -> Flow:
        """One of these flows, with parameters changed that were still at their given values."""
        rule, modes, parts = flow.field.rule, flow.field.modes, flow.field.averages
        for name, value in values.items():
            if name in rule.parameters:
                rule = rule.tuned(**{name: value or VANISHING if name == "eta" else value})
            elif name == "sigma":
                modes = modes.scaled((value / self.values["sigma"]) ** 2)
            elif name in parts[0].g.parameters:
                g = parts[0].g.with_parameters(**{name: value})
                g.require_trainable()
                parts = tuple(replace(part, g=g) for part in parts)
            else:
                model = replace(parts[0].model, loss=_loss_with(parts[0].model.loss, name, value))
                parts = tuple(replace(part, model=model) for part in parts)
        if parts is flow.field.averages:
            return flow.retuned(rule, modes)
        return replace(flow, field=replace(flow.field, rule=rule, modes=modes, averages=parts))

    def oracle(self) -> tuple[datasets.Variables, Report]:
        """The least error of any classifier, for each value of σ. Nothing if it is not defined."""
        if not self.mixture.has_oracle:
            return {}, {}
        sigmas = self.ranges.get("sigma")
        mixtures = [self.mixture] if sigmas is None else (self.inputs(sigma=s)[0] for s in sigmas)
        errors, accuracies = zip(*(oracle(m, is_quick=True) for m in mixtures), strict=True)
        variable = ((), errors[0]) if sigmas is None else (("sigma",), np.array(errors))
        least_exact: Accuracy = max(accuracies, key=lambda accuracy: accuracy.error)
        return {"oracle_error": variable}, {"oracle_error": least_exact}

    def result(
        self, kind: str, variables: datasets.Variables, accuracy: Report, **settings: Any
    ) -> xr.Dataset:
        """A result with the inputs and the oracle's error. The ranges are its coordinates."""
        more, report = self.oracle()
        inputs = self.mixture, self.network, self.sgd
        result = datasets.result(kind, variables | more, *inputs, accuracy | report, **settings)
        if self.mixture.spectrum.isotropic and self.mixture.shared:
            result.attrs["sigma"] = self.values["sigma"]
        for name in self.ranges:
            result.attrs.pop(name, None)
        if not self.sgd.descends:
            result = result.drop_vars(
                [f"{prefix}objective" for prefix in ("", "bifurcation_", "transition_")],
                errors="ignore",
            )
        return result.assign_coords(self.ranges)

    @property
    def unused_inputs(self) -> list[str]:
        """The variables of a result that do not matter to a search."""
        return ["input_w", "input_v"] if "v" in self._flow.moving_blocks else ["input_w"]


def _loss_with(loss: Loss, name: str, value: float) -> Loss:
    values = (loss.parameters | {name: float(value)}).values()
    return replace(loss, values=tuple(values))


def _values(parameter: str, values: ArrayLike) -> Array:
    values = checks.array(f"the values of {parameter}", values, 1)
    require_within("points in a scan", len(values), f"the number of values of {parameter}")
    if len(np.unique(values)) < max(len(values), 2):
        raise InputError(f"the values of {parameter} must be at least two, and all different")
    return values
