"""What a result says about one fixed point."""

import warnings

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import AccuracyWarning
from numerics.fixed_points.roots import Inverse
from numerics.fixed_points.settling import Point
from numerics.gaussian.averages import Accuracy, Report, worst
from numerics.gaussian.expected import Effort
from numerics.measure.scores import ONCE, Score, scores, tabled
from numerics.measure.snapshots import Snapshot
from numerics.results.datasets import Variables, order_parameters


def described(point: Point, effort: Effort) -> tuple[Variables, Report]:
    """The variables of a fixed point, and their accuracy."""
    (flow, x, eigenvalues), mixture = point, point.flow.field.mixture
    variables, accuracy = tabled(mixture, *_measured(point, x, effort))
    variables |= {
        "objective": ((), flow.objective(x)),
        "residual": ((), flow.residual(x)),
        "stable": ((), eigenvalues.is_stable),
        "leading_eigenvalue": ((), eigenvalues.leading),
        "flat_directions": ((), eigenvalues.flats),
        "norm": (("unit",), flow.norms(x)),
    }
    if mixture.spectrum.isotropic and flow.inner == 2 and not mixture.teachers:
        angle, tilt = angles(flow.state(x).w[:2], flow.field.modes.centres[:, :2])
        variables |= {"angle": (("unit",), angle), "tilt": (("unit",), tilt)}
        variables["norm_outside"] = (("unit",), flow.norms(x, first_row=2))
    return variables, worst(accuracy, flow.field.accuracy(x), flow.field.modes.accuracy)


def _measured(point: Point, x: Array, effort: Effort) -> tuple[Snapshot, dict[str, Score]]:
    field, logs = point.flow.field, np.zeros(point.flow.layout.width)
    snapshot = Snapshot(*field.order_parameters(x), logs, logs)
    return snapshot, scores(field.mixture, field.g, field.averages[0].model, snapshot, effort)


def angles(w: Array, centres: Array) -> tuple[Array, Array]:
    """For weights (…, 2, K) in the plane of the centres (C, 2), the angle from the first axis and
    to the nearest centre, in degrees."""
    units, targets = w[..., 0, :] + 1j * w[..., 1, :], centres @ [1, 1j]
    units = np.where(np.abs(units) > 1e-7, units, np.nan)
    turns = np.angle(units[..., None] * targets[targets != 0].conj(), deg=True)
    return np.angle(units, deg=True), np.abs(turns).min(axis=-1)


def with_eigenvalues(point: Point) -> tuple[Variables, Report]:
    """`described` at full accuracy, with all eigenvalues, and the error of the point itself."""
    warn_of_kink(point)
    (flow, x, eigenvalues), (variables, accuracy) = point, described(point, ONCE)
    # A soft direction magnifies the error of the averages, so see how far others move the point.
    other = flow.changed(averages=tuple(part.varied(1) for part in flow.field.averages))
    shift = 2 * Inverse(flow.jacobian(x)).above(flow.precision.flat) @ other(x)
    method = "a step of Newton's method with other nodes"
    accuracy["state"] = Accuracy(method, np.abs(shift).max() + 1e-14)
    there = order_parameters(flow.field.mixture, *flow.field.order_parameters(x - shift))
    for name, (_, moved) in there.items():
        gap = np.abs(moved - variables[name][1]).max()
        accuracy[name] = Accuracy(method, gap + flow.precision.residual)
    shifted = _measured(point, x - shift, ONCE)[1] if np.abs(shift).max() > 1e-11 else {}
    for name, score in shifted.items():
        gap = abs(score.values - variables[name][1])
        accuracy[name] = Accuracy(accuracy[name].method, accuracy[name].error + gap)
    values = eigenvalues.values
    more = {"eigenvalues": (("mode",), values.real), "frequencies": (("mode",), values.imag)}
    return variables | more, accuracy


def warn_of_kink(point: Point) -> None:
    """A unit at rest on a kink has no Jacobian, and only a dormant one is judged another way."""
    flow, x, _ = point
    g, bias = flow.field.g, flow.state(x).b
    is_constant = ~flow.dormant(x) & (flow.norms(x) < 1e-5)
    fields = (bias if len(bias) else np.zeros(flow.layout.width))[is_constant]
    if any(np.any(np.abs(fields - place) < 1e-5) for place, *_ in activations.spikes(g, 2)):
        message = f"a unit with w = 0 sits on a kink of {g}, so the stability is not reliable"
        warnings.warn(message, AccuracyWarning, stacklevel=4)
