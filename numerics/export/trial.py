"""The test of a module against the library, before it is written."""

import contextlib
import functools
import importlib.util
import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import ComputationError, InputError
from numerics.gaussian.moments import Moments, by_quadrature
from numerics.ode.rates import rates
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import SGD, Rule
from numerics.problem.teacher import Teacher
from theory import Activation
from theory.dynamics.teacher import read_teacher
from theory.gaussian.moments import INTEGRALS

DECADES = (-9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9)  # from a parameter's own value, with both signs
HALVINGS = 3  # of the decades between a value that passes and one that fails
MOST_PANELS = 300  # beyond which quadrature takes too long
TRIED = ("I2", "I22", "J2")
MEANS = np.array([[0.3, -0.2], [0.0, 0.0], [-1.5, 2.0]])
COVS = np.array([[[1, 0.5], [0.5, 1]], [[0.04, -0.18], [-0.18, 1]], [[9, 2], [2, 4.0]]])
PLACES = np.array([-30, -9, -2.1, -0.3, 1e-3, 0.7, 3.3, 30])
OF_MOMENTS, OF_EXACT_RATES, OF_SAMPLED_RATES = 1e-8, 1e-6, 1e-2  # the errors that are allowed
DIM = 6

Module = dict[str, Any]
Ranges = dict[str, list[tuple[float, float]]]


class Trial(NamedTuple):
    """The `ranges` in which the parameters passed, and the largest errors there."""

    ranges: Ranges
    of_moments: float
    of_rates: float


def can_run(target: str) -> bool:
    """Whether what a target needs is installed."""
    return importlib.util.find_spec(target) is not None


@contextlib.contextmanager
def running(text: str, target: str) -> Iterator[Module]:
    """The names of a module. JAX gets its former precision back afterwards."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if target == "jax":
            config = importlib.import_module("jax").config
            stack.callback(config.update, "jax_enable_x64", config.jax_enable_x64)
        exec(compile(text, "<emitted>", "exec"), module := {"__name__": "emitted"})
        yield module


def _gap(found: Any, true: Array) -> float:
    """Relative where the true value exceeds 1. It is infinite if either is not finite."""
    gap = np.max(np.abs(np.asarray(found) - true) / np.maximum(np.abs(true), 1), initial=0)
    return float(gap) if np.isfinite(gap) else np.inf


def _error_at(module: Module, g: Activation, **given: float) -> float:
    """That of g, g′ and some moments at other parameters; NaN if its conditions exclude them."""
    point = g.point | {symbol: given[symbol.name] for symbol in g.symbols if symbol.name in given}
    if not all(_holds(condition, point) for condition in g.conditions):
        return np.nan
    try:
        other = g.with_parameters(**given)
        patterns = tuple(tuple(zip(INTEGRALS[name])) for name in TRIED)
        library, laws = Moments.of(other), (MEANS.T, COVS.transpose(1, 2, 0))
        if len(library.quadrature.mesh(32)) < MOST_PANELS:
            true = by_quadrature(other, patterns, *laws)
        elif library.closed(*patterns) or not given:
            true = library(patterns, *laws)
        else:
            return np.inf
        gaps = [_gap([module[name](MEANS, COVS, **given) for name in TRIED], true)]
        for order, name in enumerate(("g", "dg")):
            gaps.append(
                _gap(module[name](PLACES, **given), activations.function(other, order)(PLACES))
            )
    except (ValueError, ArithmeticError, InputError, ComputationError):
        return np.inf
    return max(gaps)


def _holds(condition: Any, point: dict) -> bool:
    try:
        return bool(condition.xreplace(point))
    except (TypeError, ZeroDivisionError):  # it compares what is not a real number
        return False


def _ranges(values: list[float], errors: list[float]) -> list[tuple[float, float]]:
    """Each run of values that passed. It reaches to a neighbour that the conditions exclude."""
    found = []
    for has_passed, run in itertools.groupby(range(len(values)), lambda i: errors[i] <= OF_MOMENTS):
        if has_passed:
            first, last = (indices := list(run))[0], indices[-1]
            first -= first > 0 and np.isnan(errors[first - 1])
            last += last + 1 < len(values) and np.isnan(errors[last + 1])
            found.append((values[first], values[last]))
    return found


def tried(
    module: Module, g: Activation, rule: Rule, teacher: str | None, is_sampled: bool
) -> Trial:
    """Each parameter is varied alone. Raises if the module is wrong at their own values."""
    ranges, worst = Ranges(), _error_at(module, g)
    of_rates = _error_of_rates(module, g, rule, teacher)
    if not (
        worst <= OF_MOMENTS and of_rates <= (OF_SAMPLED_RATES if is_sampled else OF_EXACT_RATES)
    ):
        raise ComputationError(
            f"the module for {g} fails its test, so it is not written: its moments are {worst:.0e} "
            f"from the library's, and its rates {of_rates:.0e}"
        )
    for name, own in zip(g.parameters, g.values, strict=True):
        sizes = [float(f"{abs(own or 1) * 10.0**decade:.3g}") for decade in DECADES if decade]
        errors = {
            x: _error_at(module, g, **{name: x})
            for x in {0.0, own, -own, *sizes, *(-x for x in sizes)}
        }
        for _ in range(HALVINGS):
            for a, b in itertools.pairwise(sorted(errors)):
                if a * b > 0 and min(errors[a], errors[b]) <= OF_MOMENTS < errors[a] + errors[b]:
                    middle = float(f"{math.copysign(math.sqrt(a * b), a):.2g}")
                    errors[middle] = _error_at(module, g, **{name: middle})
        ranges[name] = _ranges(sorted(errors), [errors[x] for x in sorted(errors)])
        worst = max(worst, *(error for error in errors.values() if error <= OF_MOMENTS))
    return Trial(ranges, worst, of_rates)


def _error_of_rates(module: Module, g: Activation, rule: Rule, teacher: str | None) -> float:
    rng = np.random.default_rng(0)
    width = next((len(table) for table in rule.tables.values()), 2)
    labels: Any = [1, -1]
    if teacher is not None:
        read = read_teacher(teacher)
        form = {"formula": teacher} if isinstance(read, tuple) else {"activation": teacher}
        w = rng.standard_normal((read[1] if isinstance(read, tuple) else 1, DIM))
        labels = Teacher(w, noise=0.3, **form)
    data = rng.standard_normal((2, DIM)) / 2, labels, rng.uniform(0.3, 1, DIM), [0.4, 0.6]
    bias = rng.standard_normal(width) if "b" in module["NUMBERS"] else None
    network = Network(rng.standard_normal((width, DIM)), rng.uniform(0.5, 1, width), g, bias)
    true, ode = rates(Mixture(*data), network, rule), module["ODE"](*data)
    own = {"eta": rule.eta} if isinstance(rule, SGD) and not rule.schedules else {}
    rhs = functools.partial(ode.rhs, 0.0, **own)
    rhs = module["jax"].jit(rhs) if "jax" in module else rhs
    found = ode.order_parameters(rhs(ode.start(network.w, network.v, bias)))
    names = [name for name in ("M", "Q", "v", "R", "bias") if name in true]
    expected = np.concatenate([true[name].values.ravel() for name in names])
    size = max(np.abs(expected).max(), 1)
    return _gap(np.concatenate([np.ravel(part) for part in found]) / size, expected / size)
