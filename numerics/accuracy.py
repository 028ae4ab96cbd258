"""How a result states the method and the error of each quantity."""

from __future__ import annotations

from typing import NamedTuple

from numerics.errors import AccuracyWarning, warn


class Accuracy(NamedTuple):
    """How a quantity was computed, and an estimate of its largest error."""

    method: str
    error: float


Report = dict[str, Accuracy]


def worst(*reports: Report) -> Report:
    """The largest error found for each quantity."""
    entries = (entry for report in reports for entry in report.items())
    return dict(sorted(dict(sorted(entries, key=lambda entry: entry[1].error)).items()))


def warn_if_unresolved(subject: str, error: float, tolerance: float) -> None:
    """Issue an `AccuracyWarning` if an error exceeds the tolerance, or is NaN."""
    if not error <= tolerance:
        warn(
            f"{subject} could not be resolved to the tolerance {tolerance:.1g}, but only to "
            f"{error:.2g}; the result's attributes accuracy_… give each error",
            AccuracyWarning,
        )
