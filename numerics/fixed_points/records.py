"""What a result says about one fixed point."""

import warnings
from dataclasses import replace

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import AccuracyWarning
from numerics.fixed_points.planar import planar_error
from numerics.fixed_points.settling import Point
from numerics.model.mixture import Mixture
from numerics.ode.averages import Accuracy, Sampled
from numerics.results.datasets import Variables
from numerics.results.measure import measured, worst

Report = dict[str, Accuracy]


def described(point: Point, mixture: Mixture, tolerance: float) -> tuple[Variables, Report]:
    """The variables of a fixed point, and their accuracy.

    `tolerance` is that of the classification error, unless the weights lie in a plane.
    """
    flow, x, spectrum = point
    system, state = flow.system, flow.state(x)
    planar = planar_error(flow, x, mixture.targets)
    arrays = *system.order_parameters(state), state.v, state.b
    # A time axis asks for the cheaper rule of the test loss that trajectories use.
    along_time, accuracy = measured(
        mixture,
        flow.g,
        system.sgd.loss,
        *(part[None] for part in arrays),
        tolerance=0.1 if planar else tolerance,
    )
    variables: Variables = {
        name: (dims[1:], value[0]) for name, (dims, value) in along_time.items()
    }
    if planar:
        variables["error"], accuracy["error"] = ((), planar[0]), planar[1]
    variables |= {
        "objective": ((), flow.objective(x)),
        "residual": ((), flow.residual(x)),
        "stable": ((), spectrum.is_stable),
        "leading_eigenvalue": ((), spectrum.leading),
        "flat_directions": ((), spectrum.flats),
        "norm": (("unit",), flow.norms(x)),
    }
    if mixture.name == "xor" and mixture.spectrum.isotropic and flow.inner == 2:
        angle, tilt = angles(*state.w[:2])
        variables |= {"angle": (("unit",), angle), "tilt": (("unit",), tilt)}
        variables["norm_outside"] = (("unit",), flow.norms(x, first_row=2))
    if system.modes.error:
        groups = len(system.modes.share)
        accuracy["spectrum"] = Accuracy(f"Gauss rule with {groups} nodes", system.modes.error)
    return variables, worst(accuracy, system.accuracy(state))


def angles(w1: Array, w2: Array) -> tuple[Array, Array]:
    """For weights in the plane of XOR, the angle from e₁ and to the nearest centre, in degrees."""
    angle = np.where(np.hypot(w1, w2) > 1e-7, np.degrees(np.arctan2(w2, w1)), np.nan)
    return angle, np.abs((angle + 45) % 90 - 45)


def with_eigenvalues(point: Point, mixture: Mixture) -> tuple[Variables, Report]:
    """`described` at full accuracy, with the whole spectrum."""
    warn_of_kink(point)
    variables, accuracy = described(point, mixture, 1e-5)
    if point.flow.is_sampled:
        accuracy["state"] = Accuracy("solved again with another Sobol rule", _shift(point))
    values = point.spectrum.values
    more = {"eigenvalues": (("mode",), values.real), "frequencies": (("mode",), values.imag)}
    return variables | more, accuracy


def _shift(point: Point) -> float:
    """How far the fixed point moves with the rule. A soft direction magnifies the rule's error."""
    flow, x, _ = point
    parts = (replace(p, seed=2) if isinstance(p, Sampled) else p for p in flow.system.parts)
    root = replace(flow, system=replace(flow.system, parts=tuple(parts))).root(x, refreshes=2)
    return np.inf if root is None else float(np.abs(root - x).max())


def warn_of_kink(point: Point) -> None:
    """A unit at rest on a kink has no Jacobian, and only a dormant one is judged another way."""
    flow, x, _ = point
    bias = flow.state(x).b
    fields = (bias if len(bias) else np.zeros(len(flow.like.v)))[
        ~flow.dormant(x) & (flow.norms(x) < 1e-5)
    ]
    if any(np.any(np.abs(fields - place) < 1e-5) for place, *_ in activations.spikes(flow.g, 2)):
        message = f"a unit with w = 0 sits on a kink of {flow.g}, so the stability is not reliable"
        warnings.warn(message, AccuracyWarning, stacklevel=4)
