"""The error of the averages, from repeating them; and refining them until it is small."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from numerics.accuracy import Accuracy, Report, warn_if_unresolved
from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.gaussian.averages import Plan, Workspace
from numerics.gaussian.joint import RANDOMISED, Joint
from numerics.gaussian.methods import IN_PLANE

RULES = 8  # independent rules, whose spread gives the error of their mean
STANDARD_ERRORS = 5  # in a stated error. With so few rules, one mean in 600 is further off.
SPREADS = 8  # in a stated error: the standard deviations of two variants that are not random
MOST_WORK = 1e8  # of `Integrand.work` for one result: up to a minute
MOST_POINTS = 2**20  # in one rule


class Estimate(NamedTuple):
    """Arrays, the largest error of each, the methods of the integrals, and their work and plan."""

    values: dict[str, Array]
    errors: dict[str, float]
    methods: dict[str, str]
    work: float
    parts: Plan

    @property
    def integrals(self) -> Report:
        """The error of each kind of integral: absolute, or relative where it exceeds 1."""
        errors = {n: self.errors[n] / max(1.0, np.abs(self.values[n]).max()) for n in self.methods}
        return {name: Accuracy(how, max(errors[name], 1e-15)) for name, how in self.methods.items()}


Compute = Callable[[Plan], tuple[Mapping[str, Array], Workspace]]


def estimated(compute: Compute, parts: Plan, rules: int = RULES) -> Estimate:
    """What `compute` derives from the averages, with errors from repeating it with other variants
    of each part of the plan. For a quasi-random rule, the result is the mean of so many `rules`.
    """

    def run(index: int, variant: int) -> tuple[dict[str, Array], Workspace]:
        found, space = compute((*parts[:index], parts[index].varied(variant), *parts[index + 1 :]))
        return {**found, **{name: space.arrays[name].copy() for name in space.methods}}, space

    first, space = run(0, 0)
    if isinstance(parts[-1], Joint) and RANDOMISED & {*space.methods.values()}:
        parts = (*parts[:-1], replace(parts[-1], tries_plane=False))
    values, errors = first, dict.fromkeys(first, 0.0)
    for index, part in enumerate(parts):
        is_random = not RANDOMISED.isdisjoint(part.methods(space.arrays).values())
        runs = [first, *(run(index, variant)[0] for variant in range(1, rules if is_random else 2))]
        stacks = {name: np.stack([found[name] for found in runs]) for name in first}
        for name, stack in stacks.items():
            # In units of the largest entry, so that squares neither overflow nor vanish.
            size = np.abs(stack).max(initial=0) or 1.0
            spread = size * (stack / size).std(axis=0, ddof=1).max(initial=0)
            errors[name] += spread * (STANDARD_ERRORS / rules**0.5 if is_random else SPREADS)
        if is_random:
            values = {name: stack.mean(axis=0) for name, stack in stacks.items()}
    work = rules * float(space.arrays.get("work", 0))
    return Estimate(values, errors, space.methods, work, parts)


def resolved(
    compute: Compute,
    plans: Iterable[Plan],
    floors: Mapping[str, float],
    aim: float,
    tolerance: float,
) -> Estimate:
    """`estimated` by the first of the `plans` to reach the relative error `aim`, or by the best.

    Random rules grow until they meet the `tolerance`; a warning says if they do not. An error is
    relative to the largest entry of its array, or to that array's entry in `floors`.
    """

    def sizes(found: Estimate) -> dict[str, float]:
        return {n: max(np.abs(found.values[n]).max(), floor, 1e-300) for n, floor in floors.items()}

    def excess(found: Estimate) -> float:
        largest = np.max([found.errors[name] / size for name, size in sizes(found).items()])
        return np.inf if np.isnan(largest) else float(largest)

    tried = []
    for parts in plans:
        with contextlib.suppress(ComputationError):
            found = estimated(compute, parts)
            while RANDOMISED & {*found.methods.values()} and tolerance < excess(found) < np.inf:
                *tables, rule = found.parts
                assert isinstance(rule, Joint)
                room = min(MOST_WORK / found.work, MOST_POINTS / rule.count, 8)
                if (factor := min(3 * excess(found) / tolerance, room)) < 2:
                    break
                found = estimated(compute, (*tables, rule.finer(2 ** int(np.log2(factor)))))
            tried.append(found)
            if excess(found) <= aim:
                break
    if not tried or excess(best := min(tried, key=excess)) == np.inf:
        raise ComputationError(
            "the averages overflow: the weights or the covariance are too large, or a typed rule "
            "is not defined for some samples"
        )
    warn_if_unresolved("the rates", excess(best), tolerance)
    # A floor on the errors, since the variants that estimate them may share an error this large.
    least = 1e-10 if IN_PLANE in best.methods.values() else 5e-14
    floored = {name: best.errors[name] + least * size for name, size in sizes(best).items()}
    return best._replace(errors=best.errors | floored)
