"""The inputs of a question about XOR, checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.accuracy import Report
from numerics.codegen import activations
from numerics.errors import InputError
from numerics.fixed_points.flow import LEAST_DECAY
from numerics.fixed_points.study import Study
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike, Network
from numerics.problem.rule import SGD
from numerics.results import datasets


class XorStudy(Study):
    """XOR with a network that the ansatz fits."""

    def __init__(
        self,
        sigma: float,
        kappa: float,
        width: int,
        activation: ActivationLike,
        eta: float,
        loss: str = "squared",
        bias: bool = False,
        ranges: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if checks.count("width", width) < 4 or width % 2:
            raise InputError(
                f"width must be even and at least 4, but is {width}: the ansatz pairs each unit "
                "with its mirror image. For any other width use find_fixed_points or scan"
            )
        require_within("width of an XOR fixed point", width, "width")
        # Nothing depends on D. This one has room for the plane, and for each unit outside it.
        mixture, zeros = Mixture.xor(2 + width, _positive(sigma)), np.zeros(width)
        biases = zeros if checks.flag("bias", bias) else None
        network = Network(np.zeros((width, 2 + width)), zeros, activation, biases)
        sgd = SGD(checks.non_negative("eta", eta), checks.non_negative("kappa", kappa), loss)
        super().__init__(mixture, network, sgd, ranges)
        self.values["sigma"] = float(sigma)
        self.require_valid(**{name: values.min() for name, values in self.ranges.items()})

    def require_valid(self, **values: float) -> None:
        super().require_valid(**values)
        _positive(values.get("sigma", 1))
        _, network, sgd = self.inputs(**values)
        if sgd.decay < LEAST_DECAY:
            raise InputError(
                f"kappa must be at least {LEAST_DECAY:g}, but is {sgd.decay:g}: without weight "
                "decay the fixed points form a continuum or lie at infinity, and the start decides "
                "among them. Use a small kappa, or fixed_point from a network"
            )
        if network.bias is None:
            _require_even_part(network.activation)

    def result(
        self, kind: str, variables: datasets.Variables, accuracy: Report, **settings: Any
    ) -> xr.Dataset:
        """An initial network and D are not among its inputs."""
        result = super().result(kind, variables, accuracy, **{"ansatz": "full"} | settings)
        del result.attrs["dim"]
        return result.drop_vars(self.unused_inputs)


def _positive(sigma: float) -> float:
    if checks.non_negative("sigma", sigma) == 0:
        raise InputError(
            "sigma must be positive: without noise a network sees only four points, and its "
            "gradient can jump there"
        )
    return sigma


def _require_even_part(g: theory.Activation) -> None:
    values = activations.function(g, 0)(np.outer([1, -1], np.geomspace(0.01, 20, 200)))
    if np.ptp(values.sum(axis=0)) <= 1e-12 * np.abs(values).max() < np.inf:
        raise InputError(
            f"{g} cannot learn XOR without biases: up to a constant it is odd, and the label is "
            "even, so the only fixed point has output 0 and pmse ½. Give it biases (--bias)"
        )
