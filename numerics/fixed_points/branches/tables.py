"""A bifurcation diagram as a result."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import xarray as xr

from numerics.accuracy import Accuracy, Report
from numerics.checks import Array
from numerics.fixed_points.branches.changes import (
    CROSSING,
    Change,
    changes,
    error_of_bifurcation,
    error_of_change,
)
from numerics.fixed_points.branches.curves import Branch
from numerics.fixed_points.branches.diagram import Bifurcation, Diagram
from numerics.fixed_points.branches.optimum import best_values
from numerics.fixed_points.records import MANY, SHIFTED, described, is_random, kink_note, stacked
from numerics.fixed_points.settling import FixedPoint
from numerics.results.datasets import Variables
from numerics.results.selection import SCORES

AT_MARKS = ("pmse", "error", "loss", "R", "objective", "norm", "tilt")


def scan_result(diagram: Diagram, is_whole: bool = True) -> xr.Dataset | None:
    """The diagram as a Dataset, or None if no branch has a point at any of the values.

    One that is not whole, after an interruption, leaves out the best value of the parameter.
    """
    family, places, parameter = diagram.family, diagram.places, diagram.family.parameter
    branches = [branch for branch in diagram.branches if branch.points]
    if not branches:
        return None
    inside = (b for b in diagram.bifurcations if places.min() <= b.node.place <= places.max())
    found = sorted(inside, key=lambda bifurcation: -bifurcation.node.place)
    points = {(b, i): p for b, branch in enumerate(branches) for i, p in branch.points.items()}
    for key, point in points.items():
        if any(abs(b.node.place - places[key[1]]) < 1e-6 for b in found):
            points[key] = replace(point, is_probed=True)
    crossings = [c for c in changes(diagram)[::-1] if c.kind == CROSSING] if is_whole else []
    crossings = [c for c in crossings if places.min() <= c.place <= places.max()]
    # At a bifurcation the Jacobian is singular, so its error has an estimate of its own.
    marks = [replace(b.node.fixed, matrix=0 * b.node.fixed.matrix, is_probed=False) for b in found]
    sides = [point for crossing in crossings for point in crossing.points]
    rows, accuracy = described([*points.values(), *marks, *sides], MANY)
    sizes = {"branch": len(branches), parameter: len(places)}
    variables = stacked(dict(zip(points, rows, strict=False)), sizes, rows[0])

    stable, objective = variables["stable"][1], variables["objective"][1]
    ranked = np.where(stable, objective, np.inf)
    best = stable & (np.arange(len(branches))[:, None] == ranked.argmin(axis=0))
    variables |= {
        "best": (("branch", parameter), best),
        "branch_name": (("branch",), np.array([branch.name for branch in branches])),
        "stable_between": (("branch", "end"), np.array([_stable(diagram, b) for b in branches])),
    }
    there = dict(zip(np.ndindex(len(found)), rows[len(points) :], strict=False))
    variables |= _at_marks("bifurcation", there, {"bifurcation": len(found)}, rows[0])
    there = dict(zip(np.ndindex(len(crossings), 2), rows[len(points) + len(found) :], strict=True))
    variables |= _at_marks("transition", there, {"transition": len(crossings), "side": 2}, rows[0])
    variables |= _bifurcations(diagram, found, branches)
    variables |= _transitions(diagram, crossings, branches)
    if is_whole:
        names = filter(variables.__contains__, SCORES)
        scores = {n: np.fmin.reduce(np.where(best, variables[n][1], np.nan)) for n in names}
        variables |= best_values(diagram, scores, accuracy) | _shares(diagram, points, sizes)
        random, of_objective = is_random(accuracy), accuracy["objective"].error
        for kind, errors in {
            "bifurcation": [error_of_bifurcation(diagram, b, random) for b in found],
            "transition": [error_of_change(diagram, c, of_objective, random) for c in crossings],
        }.items():
            accuracy |= {f"{kind}_{parameter}": Accuracy(SHIFTED, max(errors))} if errors else {}
    notes = [*doubts(diagram, accuracy), *lost(diagram, stable=False)]
    return family.study.result("scan", variables, accuracy, parameter=parameter, notes=notes)


def _at_marks(kind: str, rows: dict, sizes: dict[str, int], like: Variables) -> Variables:
    columns = stacked(rows, sizes, like)
    return {f"{kind}_{name}": columns[name] for name in AT_MARKS if name in columns}


def _transitions(diagram: Diagram, crossings: list[Change], branches: list[Branch]) -> Variables:
    family, numbers = diagram.family, {branch: index for index, branch in enumerate(branches)}
    sides = [[numbers.get(branch, -1) for branch in c.branches if branch] for c in crossings]
    values = np.array([family.value(crossing.place) for crossing in crossings], float)
    return {
        f"transition_{family.parameter}": (("transition",), values),
        "transition_branches": (("transition", "side"), np.array(sides, int).reshape(-1, 2)),
    }


def _shares(diagram: Diagram, points: dict[tuple, FixedPoint], sizes: dict[str, int]) -> Variables:
    """The share of the starts that reach each stable branch, where there was a search."""
    searches, shares = dict(diagram.searches), np.full([*sizes.values()], np.nan)
    for (b, i), point in points.items():
        if point.is_stable and (search := searches.get(diagram.places[i])):
            shares[b, i] = search.share_of(point)
    return {"share": (tuple(sizes), shares)} if searches else {}


def _stable(diagram: Diagram, branch: Branch) -> Array:
    """The lowest and the highest value of the parameter at which a branch is stable."""
    places = [place for arc in branch.arcs if arc.is_stable for place in arc.places]
    if not places:
        return np.full(2, np.nan)
    return np.array([diagram.family.value(end(places)) for end in (min, max)])


def _bifurcations(diagram: Diagram, found: list[Bifurcation], branches: list[Branch]) -> Variables:
    family = diagram.family
    meets = np.array([[branch in b.branches for branch in branches] for b in found], bool)
    columns = {
        family.parameter: np.array([family.value(b.node.place) for b in found], float),
        "type": np.array([b.kind for b in found], str),
        "multiplicity": np.array([b.multiplicity for b in found], int),
    }
    return {"bifurcation_on": (("bifurcation", "branch"), meets.reshape(-1, len(branches)))} | {
        f"bifurcation_{name}": (("bifurcation",), column) for name, column in columns.items()
    }


def lost(diagram: Diagram, stable: bool) -> list[str]:
    """Where the stable branches, or the unstable ones, could not be followed, and why."""
    family, subject = diagram.family, "a branch" if stable else "an unstable branch"
    notes = (
        f"{subject} was lost at {family.parameter} = {family.value(loss.place):.6g}: {loss.reason}"
        for loss in diagram.losses
        if loss.is_stable == stable
    )
    return list(dict.fromkeys(notes))


def doubts(diagram: Diagram, accuracy: Report) -> list[str]:
    """What a reader must know: where stable points may be missing, and what is approximate."""
    name, values = diagram.family.parameter, diagram.family.study.ranges[diagram.family.parameter]
    notes = [*lost(diagram, stable=True), *diagram.doubts]
    if len(gaps := values[diagram.gaps()]):
        notes.append(
            f"no stable fixed point was found at {len(gaps)} value(s) of {name}, "
            f"from {gaps.min():.6g} to {gaps.max():.6g}"
        )
    on_kinks = defaultdict(list)
    for b, branch in enumerate(branch for branch in diagram.branches if branch.points):
        for index, point in branch.points.items():
            if note := kink_note(point):
                on_kinks[b, note].append(values[index])
    for (b, note), where in on_kinks.items():
        notes.append(f"on branch {b}, from {name} = {min(where):.6g} to {max(where):.6g}, {note}")
    return notes + random_rule(accuracy)


def random_rule(accuracy: Report) -> list[str]:
    """A note if the equations themselves come from a random rule."""
    if not is_random(accuracy):
        return []
    return [
        "some averages come from a random rule, which breaks symmetries slightly: a branch "
        "point may show as a fold or a sharp bend, and a flat direction may give false ones"
    ]
