"""A flow as a function of one parameter."""

import functools

import numpy as np

from numerics.checks import Array
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.search import Search
from numerics.fixed_points.study import Study

SPAN = 3.0  # the length of the parameter's range, beside weights of size 1


def spread(values: Array, count: int) -> Array:
    """At most `count` of the values, in order, at even steps from the lowest to the highest."""
    indices = np.linspace(0, len(values) - 1, count).round().astype(int)
    return np.sort(values)[np.unique(indices)]


class Axis:
    """*Places* run from 0 to `SPAN` over the range of the `values`: logarithmically, if those are
    all positive."""

    def __init__(self, values: Array) -> None:
        self.low, self.high = float(values.min()), float(values.max())
        self._ends = self._warp(np.array([self.low, self.high]))
        self._given = dict(zip(self.place(values).tolist(), values.tolist(), strict=True))

    @property
    def stride(self) -> float:
        """About the relative change of the parameter over one unit of places."""
        return float(np.ptp(self._ends) if self.low > 0 else 1.0) / SPAN

    def _warp(self, values: Array | float) -> Array:
        return np.log(values) if self.low > 0 else np.asarray(values)

    def place(self, values: Array | float) -> Array:
        return np.interp(self._warp(values), self._ends, [0, SPAN])

    def error_of_value(self, place: float, error: float) -> float:
        """What an error in a place is in the parameter."""
        return error * self.stride * (self.value(place) if self.low > 0 else self.high - self.low)

    def value(self, place: float) -> float:
        """A place outside the range counts as its nearer end, so the parameter stays valid."""
        if (place := min(max(place, 0), SPAN)) in self._given:
            return self._given[place]
        warped = self._ends[0] + (self._ends[1] - self._ends[0]) * place / SPAN
        return float(np.exp(warped) if self.low > 0 else warped)


class Family(Axis):
    """The flows of a study by the place of one `parameter`, with others `held` at some values."""

    def __init__(self, study: Study, parameter: str, values: Array, **held: float) -> None:
        super().__init__(values)
        self.study, self.parameter, self.held = study, parameter, held
        self.flow = functools.lru_cache(maxsize=256)(self._flow)
        self._start = study.flow(**held)

    def _flow(self, place: float) -> Flow:
        return self.study.varied(self._start, {self.parameter: self.value(place)})

    def search(self, place: float) -> Search:
        """A search at one place, with the random rule that all places share."""
        limit = self.study.limit(**self.held, **{self.parameter: self.value(place)})
        return Search(limit, self.flow(place), refits=False)

    def __call__(self, point: Array) -> Array:
        """The rates at a state with a place appended."""
        return self.flow(point[-1])(point[:-1])

    def derivative(self, point: Array) -> Array:
        """The Jacobian, with a last column for the place."""
        flow, step = self.flow(point[-1]), np.zeros(len(point))
        step[-1] = flow.precision.step * (1 if point[-1] < SPAN / 2 else -1)
        along = (self(point + step) - self(point)) / step[-1]
        along *= flow.moving(point[:-1]) & (not flow.rests_on_a_kink(point[:-1]))
        return np.column_stack([flow.jacobian(point[:-1]), along])
