"""The error of a solution, from its distance to others that share none of its choices."""

import functools
from collections.abc import Callable

import numpy as np

from numerics.checks import Array
from numerics.measure.scores import Scores
from numerics.measure.snapshots import Snapshot
from numerics.ode.solutions import Grade, Solution

MARGIN = 3  # on the distance between two solutions, since the second has an error of its own
STREAMED_CHECKS = 4


def checks_of(
    solution: Solution, level: float, solve: Callable[[Grade], Solution]
) -> list[Solution]:
    """The solutions to compare with that of a `level`. Any that was interrupted is the last."""
    if solution.path.stream:
        # Each errs about four times as much as the solution, so the furthest needs no margin.
        others = []
        for draw in range(1, 1 + STREAMED_CHECKS):
            others.append(solve(Grade(level - 2, level - 1.5, draw)))
            if others[-1].stop:
                break
        return others
    # A check with coarser steps can be better by chance, and then hides the error. So it has finer
    # ones, unless a random rule makes those costly, or rounding in the averages stalls them.
    check = solve(Grade(level + 1, level - 1)) if solution.path.is_exact else None
    if not check or (check.stop and not check.was_interrupted):
        return [solve(Grade(level - 1, level - 1))]
    if check.stop or not (solution.path.met_a_saddle or level > 0):
        return [check]
    # Past a saddle, or where errors grew enough to need refining, they are as good as random.
    # Then one check is too few.
    second = solve(Grade(level + 2, level))
    return [check, second] if second.was_interrupted or not second.stop else [check]


def _margin(solution: Solution) -> float:
    return 1 if solution.path.stream else MARGIN


def _bound(ours: Array, gap: Array, solution: Solution) -> Array:
    """The error of values that the checks miss by up to `gap`. They may agree by chance, so
    whatever moves is also allowed the error of one step. A square, such as the pmse, falls more
    quickly than its error does."""
    sizes = np.sqrt(np.abs(ours)) * np.sqrt(np.abs(ours).max(initial=0))
    return _margin(solution) * gap + np.where(gap == 0, 1e-14, solution.path.rtol) * sizes


def gaps_of(solution: Solution, others: list[Solution]) -> dict[str, float]:
    """The largest error of each order parameter. It is infinite if a check ends early."""
    if any(other.stop for other in others):
        return dict.fromkeys(solution.variables, np.inf)
    gaps = {}
    for name, (_, ours) in solution.variables.items():
        furthest = functools.reduce(
            np.maximum, (np.abs(o.variables[name][1] - ours) for o in others)
        )
        gaps[name] = float(_bound(ours, furthest, solution).max())
    return gaps


def distance(solution: Solution, others: list[Solution]) -> float:
    """The largest of those errors, each relative to its order parameter if that exceeds 1."""
    gaps = gaps_of(solution, others).items()
    return max(gap / max(np.abs(solution.variables[name][1]).max(), 1) for name, gap in gaps)


def score_gaps(
    name: str,
    values: Array,
    solution: Solution,
    others: list[Solution],
    measure: Callable[..., Scores],
    negligible: float,
) -> Array:
    """The errors that the solution's own make in the `values` of a score.

    `measure` may be rough, if it takes the same points for each network. The classification error
    is costly, so where the units' moves beside their sizes are `negligible`, those stand in.
    """
    gaps, far = np.zeros(len(values)), np.ones(len(values), bool)
    if name.startswith("error"):
        moved = np.max([_moved(solution.stacked, other.stacked) for other in others], axis=0)
        gaps = (_margin(solution) * moved + solution.path.rtol) * np.minimum(1, 5 * values)
        far = gaps > negligible
    each = Snapshot.stacked([one.stacked.at(far) for one in (solution, *others)])
    ours, *theirs = measure(each, names=(name,))[name].values
    gaps[far] = _bound(values[far], np.abs(theirs - ours).max(axis=0), solution)
    return gaps


def _moved(first: Snapshot, second: Snapshot) -> Array:
    """At each time, the largest difference in any part of a unit, relative to that part's size."""
    (count, width), fields = first.log_w.shape, first.M.shape[-1]
    sd = np.sqrt(np.einsum("...kk->...k", first.Q)).reshape(count, -1, fields)
    largest_v = np.abs(first.v).reshape(count, width, -1).max(axis=2, keepdims=True)
    gap = Snapshot(*map(np.subtract, first, second))
    with np.errstate(all="ignore"):
        moves = [
            gap.M / sd,
            gap.Q.reshape(count, -1, fields, fields) / sd[..., None] / sd[..., None, :],
            gap.v.reshape(count, width, -1) / largest_v,
            gap.on_fields(gap.bias)[:, None] / sd,
            gap.log_w,
        ]
    return np.nan_to_num(np.abs(np.hstack([move.reshape(count, -1) for move in moves]))).max(axis=1)
