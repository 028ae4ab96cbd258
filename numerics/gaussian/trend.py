"""A control variate: the part of the loss's slope that is linear in the output.

That part is the slope of a squared loss, so tables of moments give its averages exactly. Only the
rest is left to the points. Early in a run, when errors matter most, that is about a tenth.
"""

from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen.samples import FIT
from numerics.codegen.steps import joined
from numerics.gaussian.lines import Laws
from numerics.gaussian.tabulated import Tabulated


class Trend:
    """The line `gain` × (φ − `root`) in each cluster, for `tables` of the squared loss.

    It is fitted to the points of one evaluation and used in the next, so it adds no bias.
    """

    def __init__(self, tables: Tabulated, arrays: dict[str, Any]) -> None:
        self.gain, self.root = np.zeros(len(arrays["y"])), np.zeros(arrays["y"].shape)
        self._averages = {name: np.zeros(arrays[name].shape) for name in tables.names}
        self._steps = joined(tables.steps(arrays | self._averages | {"y": self.root}))

    def taken_from(self, laws: Laws) -> Laws:
        """The laws with the line after each label: its gain, and its offset for each output."""
        return laws._replace(y=np.hstack([laws.y, self.gain[:, None], self._offsets]))

    @property
    def _offsets(self) -> Array:
        return -self.gain[:, None] * self.root.reshape(len(self.gain), -1)

    def added_to(self, rest: dict[str, Array]) -> dict[str, Array]:
        """The whole averages from those of the rest, whose sums then improve the fit."""
        for step in self._steps:
            step()
        whole = {n: rest[n] + (self.gain * part.T).T for n, part in self._averages.items()}
        self.fit(rest)
        return rest | whole

    def fit(self, sums: dict[str, Array]) -> None:
        """Add to the line the least-squares fit of what it left."""
        phi, rest, square, cross = (sums[name].reshape(len(self.gain), -1) for name in FIT)
        mean_slope = rest + self._offsets + self.gain[:, None] * phi
        # An output that hardly varies shows no gain. That is never quite 0, so there is a root.
        variance = ((1 + 1e-8) * square - phi**2).sum(axis=1) + 1e-200
        self.gain[:] = self.gain + (cross - phi * rest).sum(axis=1) / variance + 1e-100
        self.root[:] = (phi - mean_slope / self.gain[:, None]).reshape(self.root.shape)
