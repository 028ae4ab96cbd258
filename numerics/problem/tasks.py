"""Tasks: groups of clusters, whose shares of the samples may change with time."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.problem.schedule import ROUNDING, Schedule, read_schedule
from numerics.problem.stretches import probes, stretches

LEAST_SWITCH = 1e-6  # a smaller jump of a share is the rounding of a kink


@dataclass(frozen=True, eq=False)
class Tasks:
    """The tasks of a mixture. An ordinary mixture is one task, which was not `given`.

    Attributes
    ----------
    of_cluster, within
        The task of each cluster, and the cluster's probability within that.
    shares
        A number or a formula in t for each task. Only their ratios matter.
    heads
        Whether each task has a second layer of its own.
    """

    of_cluster: Any
    within: Array
    shares: tuple[float | str, ...] = (1.0,)
    heads: bool = False
    given: bool = False

    @classmethod
    def of(cls, priors: Sequence[Array], shares: Any, heads: bool) -> Tasks:
        """Tasks whose clusters have these `priors`, in turn."""
        shares = [1.0] * len(priors) if shares is None else shares
        if isinstance(shares, str) or np.ndim(shares) != 1 or len(shares) != len(priors):
            raise InputError(f"shares must list {len(priors)}, one for each task, not {shares!r}")
        if checks.flag("heads", heads) and len(priors) < 2:
            raise InputError("heads need two tasks or more")
        of_cluster = np.repeat(np.arange(len(priors)), [*map(len, priors)])
        return cls(of_cluster, np.concatenate(priors), tuple(map(_checked, shares)), heads, True)

    @property
    def count(self) -> int:
        return len(self.shares)

    @property
    def schedules(self) -> tuple[Schedule, ...]:
        """Those of the shares that depend on t."""
        return tuple(_schedule(share) for share in self.shares if isinstance(share, str))

    def shares_at(self, times: Any) -> Array:
        """The probability of each task, along a last axis."""
        times = np.asarray(times, float)
        shares = np.empty((*times.shape, len(self.shares)))
        for task, share in enumerate(self.shares):
            shares[..., task] = _schedule(share)(times) if isinstance(share, str) else share
        largest = shares.max(axis=-1, keepdims=True)
        for time in times[largest[..., 0] == 0][:1]:
            raise InputError(f"the shares {list(self.shares)} are all zero at t = {time:g}")
        shares /= largest  # or their sum might overflow
        return shares / shares.sum(axis=-1, keepdims=True)

    def priors_at(self, times: Any) -> Array:
        """The probability of each cluster, along a last axis."""
        return self.shares_at(times)[..., self.of_cluster] * self.within

    def at(self, time: float) -> Tasks:
        """With each share held at its value at that time."""
        return replace(self, shares=tuple(self.shares_at(time).tolist()))

    def require_valid(self, times: Array) -> None:
        """Refuse shares that are negative, or all zero, at these times or between them."""
        if self.schedules:
            formula = sp.Add(*(schedule.formula for schedule in self.schedules))
            schedules = *self.schedules, Schedule("the sum of the shares", formula, signed=True)
            self.shares_at(np.union1d(times, probes(schedules, times[-1])))

    def require_constant(self, purpose: str) -> None:
        """Raise an `InputError` that names the `purpose`, if any share is a schedule."""
        for schedule in self.schedules:
            raise InputError(f"{purpose} needs constant shares, but {schedule.subject} is not")

    def switches(self, end: float) -> list[float]:
        """The times before the `end` at which a share jumps."""
        found = []
        for before, after in itertools.pairwise(stretches(self.schedules, end)):
            if before.last < after.first:  # or else they are parts of one smooth piece
                beside = [before.last * (1 - ROUNDING), after.first * (1 + ROUNDING)]
                if np.ptp(self.shares_at(beside), axis=0).max() > LEAST_SWITCH:
                    found.append(float(f"{after.start:.12g}"))
        return list(dict.fromkeys(found))  # rounding can split a jump in two


def _schedule(text: str) -> Schedule:
    return read_schedule("the share", text)


def _checked(share: Any) -> float | str:
    if not isinstance(share, str):
        return checks.non_negative("a share", share)
    schedule = _schedule(share.strip())
    return share.strip() if schedule.formula.free_symbols else float(schedule(np.zeros(())))
