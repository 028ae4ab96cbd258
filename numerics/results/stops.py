"""Why a trajectory ended early."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import xarray as xr

from numerics.errors import ComputationError, DivergenceError, Interrupted

BLOW_UP = 1e8  # what has grown to this many times its size at the start, or 1, has diverged


class Stop(NamedTuple):
    """An early end. `reason` is "diverged", "interrupted", or another cause in words."""

    reason: str
    time: float
    where: str = ""

    def raise_with(self, partial: xr.Dataset | None, subject: str) -> NoReturn:
        """Raise the matching exception, which carries the trajectory so far."""
        when = f"at t = {self.time:.6g}{self.where}"
        if partial is not None:
            partial.attrs["stopped"] = self.reason + (
                "" if self.reason == "interrupted" else f" {when}"
            )
        if self.reason == "interrupted":
            raise Interrupted(partial)
        if self.reason == "diverged":
            advice = "lower eta or the initial weights, or standardise the data"
            advice += "" if self.time else ". A typed rule may not be defined at this start"
            message = f"{subject} diverged {when}; {advice}"
            raise DivergenceError(message, partial, self.time)
        raise ComputationError(f"{subject} could not go on {when}: {self.reason}", partial)


def keeping(
    work: Callable[[], Stop | None], so_far: Callable[[], xr.Dataset | None], subject: str
) -> xr.Dataset:
    """Do the `work`, and return what `so_far` then makes of it, or raise with that if it stopped.

    A Ctrl-C in either loses nothing, so `so_far` must cope with work that broke off anywhere.
    """
    try:
        stop = work()
        result = so_far()
    except KeyboardInterrupt:
        stop, result = Stop("interrupted", 0.0), so_far()
    if stop:
        stop.raise_with(result, subject)
    assert result is not None
    return result
