"""Keeps a solver from stepping over a pulse in the rates that the state itself sets off.

While the rates are steady, a solver's steps grow without bound. So a step in which one of a rule's
`thresholds` changes sign is taken again in shorter ones, as is the one of those that crosses.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numerics.checks import Array

SHORTER = 0.1  # the steps of each try, beside the one that crossed
SHORTEST = 1e-8  # of the time, below which a step that crosses stands
ROUNDING = 1e-13  # a threshold that rests on zero changes sign by this much
MOST_TRIES = 5000


class Point(NamedTuple):
    time: float
    y: Array
    thresholds: Array


class Crossings:
    """Looks at the ends of a solver's steps, where `thresholds(t, y)` gives those values."""

    def __init__(self) -> None:
        self.tries, self._again = 0, list[tuple[float, float]]()  # an end, and the longest step
        self.back: Point | None = None  # where the solver must start again

    def start(self, thresholds: Callable[[float, Array], Array], t: float, y: Array) -> None:
        """Begin with a new solver."""
        self._thresholds, self.back = thresholds, None
        self._last = Point(t, y.copy(), thresholds(t, y))
        self._again = [(end, step) for end, step in self._again if end > t]

    @property
    def limits(self) -> tuple[float, float]:
        """The time at which that solver must end, and its longest step."""
        return self._again[-1] if self._again else (np.inf, np.inf)

    def is_rejected(self, t: float, y: Array) -> bool:
        """Whether the step that has ended here must be taken again."""
        before, self._last = self._last, Point(t, y.copy(), self._thresholds(t, y))
        values, step = np.array([before.thresholds, self._last.thresholds]), t - before.time
        has_crossed = (values.min(axis=0) < -ROUNDING) & (values.max(axis=0) > ROUNDING)
        if has_crossed.any() and step > SHORTEST * t:
            self.back, self.tries = before, self.tries + 1
            self._again.append((t, SHORTER * step))
        return self.back is not None
