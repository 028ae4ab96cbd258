"""A bifurcation diagram as a result."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from numerics.checks import Array
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.records import described, warn_of_kink
from numerics.fixed_points.settling import Point
from numerics.gaussian.averages import Report, worst
from numerics.gaussian.joint import RANDOMISED
from numerics.measure.scores import ONCE
from numerics.results.datasets import Variables

EFFORT = ONCE._replace(fewest=128, usual=2048, aim=2e-4)
AT_BIFURCATIONS = ("pmse", "error", "loss", "R", "objective", "norm", "tilt")
ALIGNED = 0.01  # degrees


@dataclass
class Tables:
    """`finish` adds the inputs to the variables and their accuracy."""

    parameter: str
    values: Array
    finish: Callable[[Variables, Report], xr.Dataset]
    _rows: dict[int, tuple[Point, Variables, Report]] = field(default_factory=dict)

    def row(self, point: Point) -> Variables:
        """A point's variables. They are kept, so that Ctrl-C need not wait for them."""
        if id(point) not in self._rows:
            warn_of_kink(point)
            self._rows[id(point)] = point, *described(point, EFFORT)
        return self._rows[id(point)][1]

    def result(self, diagram: Diagram) -> xr.Dataset | None:
        """None if no branch has a point at any of the values."""
        branches = [branch for branch in diagram.branches if branch.points]
        if not branches:
            return None
        rows = {
            (b, index): self.row(point)
            for b, branch in enumerate(branches)
            for index, point in branch.points.items()
        }
        shape, layout = (len(branches), len(self.values)), next(iter(rows.values()))
        variables = {
            name: (("branch", self.parameter, *dims), _stacked(rows, name, shape, example))
            for name, (dims, example) in layout.items()
        }
        stable, objective = variables["stable"][1], variables["objective"][1]
        ranked = np.where(stable, objective, np.inf)
        is_first = np.arange(len(branches))[:, None] == ranked.argmin(axis=0)
        variables["best"] = (("branch", self.parameter), stable & is_first)
        if "tilt" in variables:
            # Noise alone puts weight outside the plane on every branch.
            outside = variables["norm_outside"][1] * (not diagram.family.flow(0.0).is_noisy)
            names = [*map(_name, variables["tilt"][1], outside)]
            variables["branch_name"] = (("branch",), np.array(names))

        family, places = diagram.family, diagram.places
        inside = (b for b in diagram.bifurcations if places.min() <= b.node.place <= places.max())
        found = sorted(inside, key=lambda bifurcation: -bifurcation.node.place)
        points = [Point(family.flow(b.node.place), b.node.x, b.node.eigenvalues) for b in found]
        rows_there = {(i,): self.row(point) for i, point in enumerate(points)}
        for name in filter(layout.__contains__, AT_BIFURCATIONS):
            dims, example = layout[name]
            stacked = _stacked(rows_there, name, (len(found),), example)
            variables[f"bifurcation_{name}"] = (("bifurcation", *dims), stacked)
        meets = np.array([[branch in b.branches for branch in branches] for b in found], bool)
        variables["bifurcation_on"] = (("bifurcation", "branch"), meets.reshape(-1, len(branches)))
        for name, column in {
            self.parameter: np.array([family.value(b.node.place) for b in found], float),
            "type": np.array([b.kind for b in found], str),
            "multiplicity": np.array([b.multiplicity for b in found], int),
        }.items():
            variables[f"bifurcation_{name}"] = (("bifurcation",), column)

        accuracy = worst(*(report for *_, report in self._rows.values()))
        result = self.finish(variables, accuracy).assign_coords({self.parameter: self.values})
        return result.assign_attrs(parameter=self.parameter, notes=self.notes(diagram))

    def notes(self, diagram: Diagram) -> list[str]:
        """What a reader must know: where branches were lost, and what is approximate."""
        name, family = self.parameter, diagram.family
        notes = [
            f"a branch was lost at {name} = {family.value(place):.6g}: {reason}"
            for place, reason in diagram.losses
        ]
        if len(gaps := self.values[diagram.gaps()]):
            notes.append(
                f"no stable fixed point was found at {len(gaps)} value(s) of {name}, "
                f"from {gaps.min():.6g} to {gaps.max():.6g}"
            )
        if RANDOMISED & {how for *_, report in self._rows.values() for how, _ in report.values()}:
            notes.append(
                "some averages come from a random rule, which breaks symmetries slightly: a branch "
                "point may show as a fold or a sharp bend, and a flat direction may give false ones"
            )
        return list(dict.fromkeys(notes))


def _stacked(rows: dict, name: str, shape: tuple[int, ...], example: object) -> Array:
    """One variable of all rows. A missing row gets NaN, or False."""
    is_flag = np.asarray(example).dtype == bool
    table = np.full((*shape, *np.shape(example)), False if is_flag else np.nan)  # type: ignore[call-overload]
    for index, row in rows.items():
        table[index] = row[name][1]
    return table


def _name(tilts: Array, outside: Array) -> str:
    if np.nanmax(outside) > 0:
        return "out of plane"
    known = tilts[np.isfinite(tilts)]
    return "zero" if not known.size else "aligned" if known.max() < ALIGNED else "tilted"
