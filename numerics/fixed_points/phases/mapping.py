"""`phase_diagram`: the best fixed points on a grid, and the boundaries between them."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.accuracy import Accuracy
from numerics.errors import AccuracyWarning, ComputationError, InputError, Interrupted, warn
from numerics.fixed_points.branches.changes import changes, error_of_change
from numerics.fixed_points.branches.tables import random_rule
from numerics.fixed_points.phases.grid import NONE, ScanGrid
from numerics.fixed_points.records import SHIFTED, described, is_random, stacked
from numerics.fixed_points.study import Study
from numerics.limits import require_within
from numerics.measure.scores import OFTEN
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import Rule
from numerics.progress import Progress, shown
from numerics.results.datasets import Variables
from numerics.solvers.boundaries import Boundary, joined

HALVINGS = 2  # of a cell in which boundaries meet
MOST_JUNCTIONS = 4  # that get such halvings


@shown("The phase diagram")
def phase_diagram(
    mixture: Mixture,
    width: int,
    sgd: Rule,
    ranges: Mapping[str, ArrayLike],
    activation: ActivationLike = "relu",
    bias: bool = False,
    *,
    starts: int | None = None,
    v: ArrayLike | None = None,
    progress: Progress = None,
) -> xr.Dataset:
    """Which stable fixed point has the lowest objective where, as two parameters vary.

    `ranges` gives their values, as in ``{"sigma": [...], "kappa": [...]}``. On that grid the result
    has the `phase`, which is the name of the branch, and the variables of its fixed point. The
    curves between the phases are `boundary_sigma` and `boundary_kappa`, over boundary and point.
    The other arguments are those of `scan`.

    Raises
    ------
    Interrupted
        With the lines so far as its `partial`.
    """
    if not isinstance(ranges, Mapping) or len(ranges) != 2:
        raise InputError('a phase diagram needs two ranges, as in {"sigma": […], "kappa": […]}')
    study = Study.of_width(mixture, width, sgd, activation, bias, v, ranges)
    if len(study.ranges) != 2:
        raise InputError(f"a phase diagram needs two different parameters, not {[*ranges]}")
    size = math.prod(map(len, study.ranges.values()))
    require_within("points in a phase diagram", size, "the product of the numbers of values")
    starts = checks.count("starts", starts) if starts is not None else None

    def on_step() -> None:
        if progress:
            progress(0.9 * float(np.mean([bool(line.branches) for line in grid.every_line()])))

    study.fit_random_rule()
    grid = ScanGrid(study, on_step)
    try:
        grid.search(starts)
        result = _result(grid, _traced(grid))
    except KeyboardInterrupt:
        if (result := _result(grid, [])) is not None:
            result.attrs["notes"] = ["interrupted: phases and all boundaries are missing"]
        raise Interrupted(result) from None
    if result is None:
        raise ComputationError("no stable fixed point was found anywhere in these ranges")
    for note in result.attrs["notes"]:
        warn(note, AccuracyWarning)
    return result


def _traced(grid: ScanGrid) -> list[Boundary]:
    """The boundaries, with more lines through the cells in which they meet."""
    for halving in range(HALVINGS + 1):
        grid.exchange()
        places = grid.places(0), grid.places(1)
        boundaries, unpaired = joined(grid.transitions(), places)
        if halving == HALVINGS or not 0 < len(unpaired) <= MOST_JUNCTIONS:
            break
        for cell, transitions in unpaired.items():
            for axis in {transition.axis for transition in transitions}:
                index = cell[1 - axis]
                grid.add_line(axis, sum(places[1 - axis][index : index + 2]) / 2)
    return boundaries


def _result(grid: ScanGrid, boundaries: list[Boundary]) -> xr.Dataset | None:
    study, sizes = grid.study, {name: len(values) for name, values in grid.study.ranges.items()}
    places = [a.place(values) for a, values in zip(grid.axes, study.ranges.values(), strict=True)]
    found = {
        (i, j): best
        for (i, first), (j, second) in itertools.product(*map(enumerate, places))
        if (best := grid.best(grid.lines[1][first], second))
    }
    if not found:
        return None
    rows, accuracy = described([point for _, point in found.values()], OFTEN)
    variables = stacked(dict(zip(found, rows, strict=True)), sizes, rows[0])
    for name in ("stable", "leading_eigenvalue", "flat_directions"):
        del variables[name]  # they are those of the nearest node
    names = {branch: branch.name for branch in {branch for branch, _ in found.values()}}
    phases = [names[found[i][0]] if i in found else NONE for i in np.ndindex(*sizes.values())]
    variables["phase"] = tuple(sizes), np.reshape(phases, tuple(sizes.values()))
    variables |= _curves(grid, boundaries)
    lines, given = grid.every_line(), (accuracy["objective"].error, is_random(accuracy))
    for name, own in zip(sizes, grid.lines, strict=True) if boundaries else ():
        errors = [error_of_change(line, c, *given) for line in own.values() for c in changes(line)]
        accuracy[f"boundary_{name}"] = Accuracy(SHIFTED, np.nanmax([0, *errors]))
    notes = [
        f"for {name} = {value:.6g}, {doubt}"
        for line in lines
        for name, value in line.family.held.items()
        for doubt in line.doubts
    ]
    if count := sum(boundary.kinds.count("lost") for boundary in boundaries):
        notes.append(
            f'at {count} point(s) of the boundaries, whose boundary_type is "lost", a branch ends '
            "without a bifurcation: its weights may diverge, or it could not be followed"
        )
    settings = {"parameters": [*sizes], "starts": sum(line.starts for line in lines)}
    result = study.result("phase_diagram", variables, accuracy, **settings)
    return result.drop_vars(study.unused_inputs).assign_attrs(notes=notes + random_rule(accuracy))


def _curves(grid: ScanGrid, boundaries: list[Boundary]) -> Variables:
    """Shorter curves are filled up with NaN."""
    shape = len(boundaries), max((len(boundary.kinds) for boundary in boundaries), default=0)
    points, kinds = np.full((2, *shape), np.nan), np.full(shape, "", "U12")
    for index, boundary in enumerate(boundaries):
        kinds[index, : len(boundary.kinds)] = boundary.kinds
        for values, axis, places in zip(points, grid.axes, boundary.points.T, strict=True):
            values[index, : len(places)] = [*map(axis.value, places)]
    phases = np.array([boundary.phases for boundary in boundaries], str).reshape(-1, 2)
    columns = dict(zip(grid.study.ranges, points, strict=True)) | {"type": kinds}
    return {"boundary_phases": (("boundary", "side"), phases)} | {
        f"boundary_{name}": (("boundary", "point"), column) for name, column in columns.items()
    }
