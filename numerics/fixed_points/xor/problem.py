"""The inputs of a question about XOR, checked."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr

import theory
from numerics import checks
from numerics.codegen import activations
from numerics.errors import InputError
from numerics.fixed_points.flow import LEAST_DECAY, Flow
from numerics.gaussian.averages import Report
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike, Network
from numerics.problem.rule import SGD
from numerics.results import datasets
from theory.xor import ansatz as symbolic
from theory.xor.closed_forms import oracle_error


@dataclass(frozen=True)
class Problem:
    """XOR with a width, an activation and a learning rule, all checked."""

    sigma: float
    kappa: float
    width: int
    g: theory.Activation
    eta: float

    @classmethod
    def of(
        cls, sigma: float, kappa: float, width: int, activation: ActivationLike, eta: float
    ) -> Problem:
        if checks.non_negative("sigma", sigma) == 0:
            raise InputError(
                "sigma must be positive: without noise a network sees only four points, and its "
                "gradient can jump there"
            )
        if checks.non_negative("kappa", kappa) < LEAST_DECAY:
            raise InputError(
                f"kappa must be at least {LEAST_DECAY:g}, but is {kappa:g}: without weight decay "
                "the fixed points form a continuum or lie at infinity, and the start decides "
                "among them. Use a small kappa, or fixed_point from a network"
            )
        if checks.count("width", width) < 4 or width % 2:
            raise InputError(
                f"width must be even and at least 4, but is {width}: the ansatz pairs each unit "
                "with its mirror image. For any other width use fixed_point from a network"
            )
        require_within("width of an XOR fixed point", width, "width")
        g = theory.activation(activation)
        g.require_trainable()
        _require_even_part(g)
        return cls(float(sigma), float(kappa), int(width), g, checks.non_negative("eta", eta))

    def changed(self, parameter: str, value: float) -> Problem:
        """The same with another σ, κ, η or parameter of the activation."""
        own = {"sigma": self.sigma, "kappa": self.kappa, "eta": self.eta}
        if parameter in own:
            return Problem.of(**own | {parameter: value}, width=self.width, activation=self.g)
        g = self.g.with_parameters(**{parameter: value})
        return Problem.of(**own, width=self.width, activation=g)

    @property
    def mixture(self) -> Mixture:
        """Nothing depends on D. This one has room for the plane, and for each unit outside it."""
        return Mixture.xor(2 + self.width, self.sigma)

    @property
    def _zero(self) -> Network:
        return Network(np.zeros((self.width, 2 + self.width)), np.zeros(self.width), self.g)

    def flow(self, eta: float) -> Flow:
        return Flow.of(self.mixture, self._zero, SGD(eta, self.kappa))[0]

    def result(
        self, kind: str, variables: datasets.Variables, accuracy: Report, ansatz: str
    ) -> xr.Dataset:
        """A result with the inputs of this problem. An initial network and D are not among them."""
        inputs = self.mixture, self._zero, SGD(self.eta, self.kappa)
        result = datasets.result(
            kind, variables, *inputs, accuracy, sigma=self.sigma, ansatz=ansatz
        )
        del result.attrs["dim"]
        return result.drop_vars(["input_w", "input_v"])


def _require_even_part(g: theory.Activation) -> None:
    values = activations.function(g, 0)(np.outer([1, -1], np.geomspace(0.01, 20, 200)))
    if np.ptp(values.sum(axis=0)) <= 1e-12 * np.abs(values).max() < np.inf:
        raise InputError(
            f"{g} cannot learn XOR without biases: up to a constant it is odd, and the label is "
            "even, so the only fixed point has output 0 and pmse ½. Use fixed_point from a "
            "network with biases (--bias)"
        )


@functools.cache
def oracle() -> Callable[[Any], Any]:
    """The oracle's error as a function of σ, without cancellation where it is tiny."""
    formula = sp.expand(oracle_error().rewrite(sp.erfc))
    return sp.lambdify(symbolic.sigma, formula, "scipy")
