"""What a result says about fixed points."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numerics.accuracy import Accuracy, Report, worst
from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import AccuracyWarning
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.names import geometry
from numerics.fixed_points.roots import Inverse
from numerics.fixed_points.settling import FixedPoint
from numerics.gaussian.methods import least_exact
from numerics.measure.expected import Effort
from numerics.measure.scores import ONCE, Score, Scores, combined, reported, scores
from numerics.measure.snapshots import Snapshot
from numerics.results.datasets import Variables, order_parameters, own_numbers

MANY = ONCE._replace(fewest=128, usual=2048, aim=8e-5, plane_tolerance=1e-9)  # for a list or a scan


def measured(points: Sequence[FixedPoint], effort: Effort, *names: str) -> Scores:
    """The named scores of each point; by default all."""
    alike = defaultdict(list)
    for index, point in enumerate(points):
        part = point.flow.field.averages[0]
        alike[part.g, part.model.for_scores].append(index)
    found: Scores = {}
    for (g, model), indices in alike.items():
        snapshots = Snapshot.stacked([_snapshot(points[index]) for index in indices])
        chosen = {"names": names} if names else {}
        mixture = points[0].flow.field.mixture
        own = combined(mixture, scores(mixture, g, model, snapshots, effort, **chosen))  # type: ignore[arg-type]
        for name, (values, errors, method) in own.items():
            before = found.get(name) or Score(*np.zeros((2, len(points), *values.shape[1:])), "")  # type: ignore[call-arg]
            before.values[indices], before.errors[indices] = values, errors
            found[name] = before._replace(method=least_exact(method, before.method))
    return found


def _snapshot(point: FixedPoint) -> Snapshot:
    return point.flow.field.snapshot(point.x, np.zeros(point.flow.layout.width))


def _state(flow: Flow, x: Array) -> Variables:
    found = order_parameters(flow.field.mixture, *flow.field.order_parameters(x))
    return found | own_numbers(flow.field.rule, flow.state(x).own)


def described(points: Sequence[FixedPoint], effort: Effort) -> tuple[list[Variables], Report]:
    """The variables of each fixed point, and the accuracy of the least exact."""
    found, rows = measured(points, effort), []
    for index, point in enumerate(points):
        flow, x, eigenvalues = point.flow, point.x, point.eigenvalues
        numbers = {name: score.values[index] for name, score in found.items()} | {
            "objective": point.objective,
            "residual": flow.residual(x),
            "stable": eigenvalues.is_stable,
            "leading_eigenvalue": eigenvalues.leading * flow.speed,
            "flat_directions": eigenvalues.flats,
        }
        per_unit = {"norm": flow.norms(x)} | geometry(flow, x)
        rows.append(
            _state(flow, x)
            | {name: (("task",)[: np.ndim(number)], number) for name, number in numbers.items()}
            | {name: (("unit",), values) for name, values in per_unit.items()}
        )
    # The integrals are checked where they are hardest: at the largest weights and the smallest.
    by_size = sorted(points, key=lambda point: point.invariants[1] or np.inf)
    ends = by_size[0], max(points, key=lambda point: point.invariants[1])
    integrals = (point.flow.field.accuracy(point.x) for point in dict.fromkeys(ends))
    return rows, worst(reported(found), *integrals, points[0].flow.field.modes.accuracy)


def stacked(rows: Mapping[Any, Variables], sizes: Mapping[str, int], like: Variables) -> Variables:
    """Variables `like` those of one point, with the leading dimensions `sizes`. Along one there is
    a row for each index; along two, a missing row gets NaN or False."""
    variables = {}
    for name, (dims, example) in like.items():
        shape, kind = (*sizes.values(), *np.shape(example)), np.asarray(example).dtype
        has_gaps = len(sizes) > 1 and kind.kind != "b"
        table = np.full(shape, np.nan) if has_gaps else np.zeros(shape, kind)
        for index, row in rows.items():
            table[index] = row[name][1]
        variables[name] = (*sizes, *dims), table
    return variables


def with_eigenvalues(point: FixedPoint) -> tuple[Variables, Report]:
    """`described` at full accuracy, with all eigenvalues, and the error of the point itself."""
    if note := kink_note(point):
        warnings.warn(note, AccuracyWarning, stacklevel=3)
    flow, x, ([variables], accuracy) = point.flow, point.x, described([point], ONCE)
    # A soft direction magnifies the error of the averages, so see how far others move the point.
    other = flow.changed(averages=tuple(part.varied(1) for part in flow.field.averages))
    shift = 2 * Inverse(flow.jacobian(x)).above(flow.precision.flat) @ other(x)
    method = "a step of Newton's method with other nodes"
    accuracy["state"] = Accuracy(method, np.abs(shift).max() + 1e-14)
    there = _state(flow, x - shift)
    for name, (_, moved) in there.items():
        gap = np.abs(moved - variables[name][1]).max()
        accuracy[name] = Accuracy(method, gap + flow.precision.residual)
    if np.abs(shift).max() > 1e-11:
        for name, score in measured([FixedPoint(flow, x - shift, point.eigenvalues)], ONCE).items():
            gap = np.abs(score.values[0] - variables[name][1]).max()
            accuracy[name] = Accuracy(accuracy[name].method, accuracy[name].error + gap)
    values = point.eigenvalues.values * flow.speed
    more = {"eigenvalues": (("mode",), values.real), "frequencies": (("mode",), values.imag)}
    return variables | more, accuracy


def kink_note(point: FixedPoint) -> str | None:
    """A warning if a unit that is not dormant rests on a kink, where there is no Jacobian."""
    flow, x = point.flow, point.x
    g, bias = flow.field.g, flow.state(x).b
    is_constant = ~flow.dormant(x) & (flow.norms(x) < 1e-5)
    fields: Array = (bias if len(bias) else np.zeros(flow.layout.width))[is_constant]
    if any(np.any(np.abs(fields - place) < 1e-5) for place, *_ in activations.deltas(g, 2)):
        return f"a unit with w = 0 sits on a kink of {g}, so the stability is not reliable"
    return None
