"""Cuts time into stretches on which schedules are smooth, so that no solver steps over a pulse."""

import functools
from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.enclosures import enclosure
from numerics.problem.schedule import Schedule

# What a cell may hide, as shares of a schedule's mean and of its integral.
HIDDEN_HEIGHT, HIDDEN_AREA = 1e-12, 1e-16
LOST_AREA = 1e-6  # the most that may hide between neighbouring doubles
MOST_CELLS = 2_000_000  # some 100 MB, and more than a solver could step through in a minute
UNEVEN = 16  # the ratio of the cells in a stretch. More would waste steps, and less restarts.
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


class Stretch(NamedTuple):
    """From `start` to `end`, steps up to `longest_step` see all that the schedules do. They may
    jump at either end, so they are read between `first` and `last`, which lie just inside."""

    start: float
    end: float
    first: float
    last: float
    longest_step: float


@functools.lru_cache(maxsize=16)
def stretches(schedules: tuple[Schedule, ...], end: float) -> list[Stretch]:
    """The stretches from t = 0 to the `end`, in order."""
    if not schedules or not end:
        return [Stretch(0.0, end, 0.0, end, np.inf)]
    low, high, is_break = _cells(schedules, np.zeros(1), np.full(1, end))
    is_break[0] &= not is_break.all()
    is_smooth = np.pad(~is_break, 1)
    firsts, lasts = low[~is_break & ~is_smooth[:-2]], high[~is_break & ~is_smooth[2:]]
    require_within("times", len(firsts), f"the number of jumps and kinks of {_names(schedules)}")
    # The search for a break left ever smaller cells beside it, so those between are cut anew.
    low, high, _ = _cells(schedules, firsts, lasts)
    breaks = np.concatenate([[0.0], (lasts[:-1] + firsts[1:]) / 2, [end]])
    found = []
    for piece, cells in enumerate(np.split(high, np.searchsorted(low, firsts[1:]))):
        start, first, last = breaks[piece], firsts[piece], lasts[piece]
        for until, step in _evenly_grouped(first, cells):
            until = breaks[piece + 1] if until == last else until
            found.append(Stretch(start, until, first, last, step if len(cells) > 1 else np.inf))
            start = until
    return found


def _evenly_grouped(start: float, ends: Array) -> list[tuple[float, float]]:
    """The end and the shortest length of each run of cells of similar lengths."""
    groups, shortest, longest = [], np.inf, 0.0
    for end in ends.tolist():
        length = end - start
        if max(longest, length) > UNEVEN * min(shortest, length):
            groups.append((start, shortest))
            shortest, longest = length, length
        start, shortest, longest = end, min(shortest, length), max(longest, length)
    return [*groups, (start, shortest)]


@functools.lru_cache(maxsize=64)
def peak(schedule: Schedule, end: float) -> float:
    """About the value of largest size from t = 0 to the `end`. It raises at an invalid one."""
    values = schedule(probes((schedule,), end))
    return float(values[np.abs(values).argmax()])


def probes(schedules: tuple[Schedule, ...], end: float) -> Array:
    """Times from 0 to the `end` at which they show all that they do."""
    low, high, is_break = _cells(schedules, np.zeros(1), np.full(1, end))
    return np.append(_nodes(low, high)[~is_break], [low, high])


def is_constant(schedule: Schedule, stretch: Stretch) -> bool:
    """Whether it has one value all through a stretch."""
    bounds = enclosure(schedule.formula, np.full(1, stretch.first), np.full(1, stretch.last))
    return bool(bounds.low == bounds.high)


def integral(schedule: Schedule, end: float) -> float:
    """The integral of its size up to the `end`, on cells that share no edge with `stretches`."""
    low, high, _ = _cells((schedule,), np.zeros(1), np.full(1, end), cut=(3 - 5**0.5) / 2)
    return sampled_integral(schedule, low, high)


def sampled_integral(schedule: Schedule, low: Array, high: Array) -> float:
    """The integral of its size over those intervals, as eight samples in each show it."""
    return float((high - low) @ np.abs(schedule(_nodes(low, high))) @ WEIGHTS / 2)


def _nodes(low: Array, high: Array) -> Array:
    return low[:, None] + np.outer(high - low, (1 + NODES) / 2)


def _names(schedules: tuple[Schedule, ...]) -> str:
    return " and ".join(schedule.subject for schedule in schedules)


@np.errstate(over="ignore")  # a bound that overflows only has its cell cut again
def _cells(
    schedules: tuple[Schedule, ...], low: Array, high: Array, cut: float = 0.5
) -> tuple[Array, Array, Array]:
    """Cut intervals until nothing that matters can hide in any.

    Returns the cells' ends in order, and which of them hold a break: a jump, a kink or a cusp.
    """
    done, duration = [], np.sum(high - low)
    settled, lost = np.zeros((2, len(schedules)))
    while len(low):
        lengths, middles = high - low, low + cut * (high - low)
        areas = np.abs([schedule(middles) for schedule in schedules]) * lengths
        totals = (settled + areas.sum(axis=1))[:, None]
        hidden = np.array([enclosure(s.formula, low, high).hidden for s in schedules])
        is_smooth = (hidden * duration <= HIDDEN_HEIGHT * totals).all(axis=0)
        is_done = is_smooth | (hidden * lengths <= HIDDEN_AREA * totals).all(axis=0)
        is_last = ~is_done & (lengths <= 4 * np.spacing(high))
        is_done |= is_last
        done.append((low[is_done], high[is_done], ~is_smooth[is_done]))
        settled += areas[:, is_done].sum(axis=1)
        lost += hidden[:, is_last] @ lengths[is_last]
        low, middles, high = low[~is_done], middles[~is_done], high[~is_done]
        low, high = np.append(low, middles), np.append(middles, high)
        if len(low) > MOST_CELLS:
            raise InputError(f"{_names(schedules)} changes too often to be followed that far")
    for i in np.flatnonzero(~(lost <= LOST_AREA * settled) & (settled > 0)):
        raise InputError(
            f"{schedules[i].subject} has a pole, or a pulse too short for the digits of its time"
        )
    low, high, is_break = map(np.concatenate, zip(*done, strict=True))
    order = np.argsort(low)
    return low[order], high[order], is_break[order]
