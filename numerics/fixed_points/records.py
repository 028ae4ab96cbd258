"""What a result says about fixed points."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from numerics.accuracy import Accuracy, Report, worst
from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import AccuracyWarning, warn
from numerics.fixed_points.flow import Flow
from numerics.fixed_points.names import geometry
from numerics.fixed_points.settling import FixedPoint
from numerics.gaussian.joint import RANDOMISED
from numerics.gaussian.methods import least_exact
from numerics.measure.expected import Effort
from numerics.measure.scores import ONCE, Score, Scores, combined, reported, scores
from numerics.measure.snapshots import Snapshot
from numerics.results.datasets import Variables, order_parameters, own_numbers
from numerics.results.selection import BY_TASK, SCORES
from numerics.solvers.roots import Inverse

SHIFTED = "a step of Newton's method with other nodes"
MARGIN = 2  # on that step
SOFTEST = 3  # points at which an exact rule is checked
SCORED = {name + suffix for name in (*SCORES, "oracle_error") for suffix in ("", BY_TASK)}
MANY = ONCE._replace(fewest=128, usual=2048, aim=8e-5, plane_tolerance=1e-9)  # for a list or a scan


def measured(points: Sequence[FixedPoint], effort: Effort, *names: str) -> Scores:
    """The named scores of each point; by default all."""
    alike = defaultdict(list)
    for index, point in enumerate(points):
        part = point.flow.field.averages[0]
        alike[part.g, part.model.for_scores].append(index)
    found: Scores = {}
    for (g, model), indices in alike.items():
        logs = np.zeros(points[0].flow.layout.width)
        each = [points[i].flow.field.snapshot(points[i].x, logs) for i in indices]
        snapshots = Snapshot.stacked(each)
        chosen = {"names": names} if names else {}
        mixture = points[0].flow.field.mixture
        own = combined(mixture, scores(mixture, g, model, snapshots, effort, **chosen))  # type: ignore[arg-type]
        for name, (values, errors, method) in own.items():
            before = found.get(name) or Score(*np.zeros((2, len(points), *values.shape[1:])), "")  # type: ignore[call-arg]
            before.values[indices], before.errors[indices] = values, errors
            found[name] = before._replace(method=least_exact(method, before.method))
    return found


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
            "stable": point.is_stable,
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
    integrals = worst(*(point.flow.field.accuracy(point.x) for point in dict.fromkeys(ends)))
    softest = sorted(points, key=lambda point: point.eigenvalues.softest)[:SOFTEST]
    moved = points if is_random(integrals) else [*dict.fromkeys([*ends, *softest])]
    accuracy = _with_shifts(reported(found), moved, is_random(integrals), effort)
    modes = points[0].flow.field.modes
    spectral = modes.error * max(1.0, *(np.abs(row["Q"][1]).max() for row in rows))
    accuracy = {name: Accuracy(how, error + spectral) for name, (how, error) in accuracy.items()}
    return rows, worst(accuracy, integrals, modes.accuracy)


def is_random(accuracy: Report) -> bool:
    """Whether the equations themselves come from a random rule."""
    return any(how in RANDOMISED for name, (how, _) in accuracy.items() if name not in SCORED)


def _with_shifts(own: Report, points: Sequence[FixedPoint], random: bool, effort: Effort) -> Report:
    """The scores' `own` errors, and all that other nodes change, which soft directions magnify."""
    pairs, gaps = [], defaultdict[str, float](float)
    for point in points:
        flow, inverse = point.flow, Inverse(point.matrix).above(point.flow.precision.flat)
        shifts = [MARGIN * inverse @ other(point.x) for other in flow.others(random)]
        for moved in (replace(point, x=point.x - shift) for shift in shifts):
            here, there = (_numbers(flow, x) for x in (point.x, moved.x))
            for name, value in here.items():
                gap = np.abs(there[name] - value).max() + flow.precision.residual
                gaps[name] = max(gaps[name], gap)
            pairs += [(point, moved)] if np.abs(moved.x - point.x).max() > 1e-11 else []
    scored = measured([point for pair in pairs for point in pair], effort) if pairs else {}
    for name, (values, *_) in scored.items():
        own[name] = own[name]._replace(
            error=own[name].error + np.abs(values[::2] - values[1::2]).max()
        )
    return own | {name: Accuracy(SHIFTED, gap) for name, gap in gaps.items()}


def _numbers(flow: Flow, x: Array) -> dict[str, Any]:
    found = {name: values for name, (_, values) in _state(flow, x).items()}
    return found | {"state": x, "norm": flow.norms(x), "objective": flow.objective(x)}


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
    """`described` at full accuracy, with all eigenvalues."""
    if note := kink_note(point):
        warn(note, AccuracyWarning)
    [variables], accuracy = described([point], ONCE)
    values = point.eigenvalues.values * point.flow.speed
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
