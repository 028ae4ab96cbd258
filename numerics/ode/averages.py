"""The averages within each cluster that drive the ODE: a, B, N, u and the loss.

For the squared loss they come from tables of moments. Where those would be too many or have no
closed form, they come from a fixed Sobol rule over all K fields, which costs K² a point.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.integrals import cubature
from numerics.integrals.moments import Moments, size_of
from numerics.integrals.orthants import CHECK, FINE, FLOOR
from numerics.ode.equations import Names, program
from theory import Activation, x
from theory.dynamics.model import Model
from theory.gaussian.moments import INTEGRALS
from theory.gaussian.terms import of_pieces

DRIFT = ("a", "B", "u")
FEWEST_POINTS = 2**10
BLOCK = 2**15  # numbers


class Fields(NamedTuple):
    """The means (C, K) and covariances (C, K, K) of the fields, and the second layer."""

    mean: Array
    cov: Array
    v: Array


class Accuracy(NamedTuple):
    """How a kind of integral was computed, and an estimate of its largest error: absolute, or
    relative where the integral exceeds 1."""

    method: str
    error: float


class Effort(NamedTuple):
    """The relative error to aim for in a Sobol rule, and the most numbers (C × points × K) it may
    hold; and the largest four-point closed form to use instead, in monomials × C(K, 4), and
    whether it may have an erf in g′, which makes it some thirty times slower."""

    tolerance: float
    most_numbers: int
    most_terms: int
    smooth_steps: bool


ONCE = Effort(1e-4, 2**23, 8000, True)  # for a single evaluation
OFTEN = Effort(1e-3, 2**18, 600, False)  # inside a solver


class Averages(Protocol):
    """Computes some of the averages."""

    @property
    def names(self) -> Names: ...

    def __call__(self, fields: Fields) -> dict[str, Array]: ...

    def tuned(self, fields: Fields) -> Averages:
        """The same, with its rule fitted to `fields`. It stays smooth as they move."""

    def rough(self) -> Averages:
        """A cheap version for the drift alone."""

    def accuracy(self, fields: Fields) -> dict[str, Accuracy]:
        """Compares each kind of integral with a finer computation."""


@dataclass(frozen=True)
class Tabulated:
    """Averages from tables of one- to four-point moments."""

    g: Activation
    model: Model
    y: Array
    names: Names
    level: int = FINE

    def _tables(self, fields: Fields, level: int) -> dict[str, Array]:
        inputs = program("moment", self.model, self.names).inputs
        needed = [name for name in inputs if name in INTEGRALS]
        return Moments.of(self.g).tables(needed, fields.mean, fields.cov, level)

    def __call__(self, fields: Fields) -> dict[str, Array]:
        formulas = program("moment", self.model, self.names)
        return formulas(**self._tables(fields, self.level), v=fields.v, y=self.y, K=len(fields.v))

    def tuned(self, fields: Fields) -> Tabulated:
        return self

    def rough(self) -> Tabulated:
        return replace(self, names=DRIFT)

    def accuracy(self, fields: Fields) -> dict[str, Accuracy]:
        used, finer = self._tables(fields, self.level), self._tables(fields, CHECK)
        report = {}
        for name, table in used.items():
            error = np.abs(table - finer[name]) / np.maximum(np.abs(table), 1)
            method = Moments.of(self.g).method(tuple((n,) for n in INTEGRALS[name]))
            report[name] = Accuracy(method, max(float(error.max()), 1e-15))
        return report


@dataclass(frozen=True)
class Sampled:
    """Averages over a Sobol rule. Steps are softened, and deltas are integrated exactly."""

    g: Activation
    model: Model
    y: Array
    names: Names
    effort: Effort
    frame: Array | None = None
    points: int = FEWEST_POINTS
    seed: int = 0

    def __call__(self, fields: Fields) -> dict[str, Array]:
        mean, cov, v = fields
        frame = cubature.principal_frame(cov) if self.frame is None else self.frame
        normals = cubature.balanced_normals(self.points, len(v), self.seed)
        root, variance = cubature.factor(cov, frame), np.einsum("akk->ak", cov)
        width = cubature.ramp_width(self.points, cov)
        averages = self._over(self.names, normals, mean, root, v, width)
        for place, jump, _ in activations.spikes(self.g, 2) if "B" in self.names else ():
            few, floored = normals[:, : self.points // 8], np.maximum(variance, FLOOR)
            density = np.exp(-((place - mean) ** 2) / (2 * floored)) / np.sqrt(2 * np.pi * floored)
            for k in range(len(v)):
                # The fields given that unit k sits on the kink.
                pull = np.where(density[:, k, None] > 0, cov[:, k] / floored[:, k, None], 0)
                given = mean + pull * (place - mean[:, [k]]), root - pull[..., None] * root[:, [k]]
                on_kink = self._over(("kink",), few, *given, v, width)["kink"][:, k]
                averages["B"][:, k, k] += jump * density[:, k] * on_kink
        return averages

    def _over(
        self, names: Names, normals: Array, mean: Array, root: Array, v: Array, width: Array
    ) -> dict[str, Array]:
        formulas = program("sample", self.model, names)
        stages = ["phi", "h"][: 1 + ("h" in formulas.inputs)]
        programs = [*(program("sample", self.model, (stage,)) for stage in stages), formulas]
        orders = [n for n in range(3) if any(f"g{n}" in p.inputs for p in programs)]
        # Blocks that fit in the processor's cache are several times quicker.
        blocks = 2 ** int(np.log2(max(1, normals.shape[1] * min(mean.size, 256) // BLOCK)))
        totals: dict[str, Any] = dict.fromkeys(names, 0.0)
        for block in np.hsplit(normals, blocks):
            samples = mean[..., None] + root @ block
            arrays = {"v": v, "y": self.y, "K": len(v), "points": normals.shape[1]}
            for order, values in zip(
                orders, activations.derivatives(self.g, orders, samples), strict=True
            ):
                jumps = [
                    spike[:2] for spike in activations.spikes(self.g, order + 1) if not spike[2]
                ]
                arrays[f"g{order}"] = cubature.soften(values, samples, width, jumps)
            with np.errstate(all="ignore"):
                for stage in programs:
                    arrays |= stage(**arrays)
            totals = {name: totals[name] + arrays[name] for name in names}
        return totals

    def _gaps(self, fields: Fields) -> dict[str, tuple[float, float]]:
        """The distance of each average from an independent rule's, and its size."""
        used, other = self(fields), replace(self, points=2 * self.points, seed=1)(fields)
        return {n: (np.abs(used[n] - other[n]).max(), np.abs(other[n]).max()) for n in used}

    def tuned(self, fields: Fields) -> Sampled:
        rule = replace(self, frame=cubature.principal_frame(fields.cov), points=FEWEST_POINTS)
        most = max(FEWEST_POINTS, self.effort.most_numbers // fields.mean.size)
        while 2 * rule.points <= most:
            excess = max(gap / max(size, 0.01) for gap, size in rule._gaps(fields).values())
            if not excess > self.effort.tolerance:
                break
            factor = 4 if excess > 4 * self.effort.tolerance and 4 * rule.points <= most else 2
            rule = replace(rule, points=factor * rule.points)
        return rule

    def rough(self) -> Sampled:
        return replace(self, names=DRIFT, points=FEWEST_POINTS)

    def accuracy(self, fields: Fields) -> dict[str, Accuracy]:
        gaps = self._gaps(fields).items()
        return {n: Accuracy("Sobol cubature", float(gap / max(size, 1))) for n, (gap, size) in gaps}


def plan(
    g: Activation,
    model: Model,
    y: Array,
    width: int,
    names: Names,
    effort: Effort,
    level: int = FINE,
) -> tuple[Averages, ...]:
    """Share the named averages between tables and a Sobol rule."""
    tabulated = names if model.polynomial else ()
    if not noise_is_closed(g, width, effort):
        tabulated = tuple(name for name in tabulated if name != "N")
    sampled = tuple(name for name in names if name not in tabulated)
    parts = Tabulated(g, model, y, tabulated, level), Sampled(g, model, y, sampled, effort)
    return tuple(part for part in parts if part.names)


def noise_is_closed(g: Activation, width: int, effort: Effort) -> bool:
    """Whether the four-point moments of N have a closed form that is quick to derive and to run."""
    terms = size_of(g, ((1,), (1,), (0,), (0,)))
    if terms > 16 or width > 12 or terms * math.comb(width, 4) > effort.most_terms:
        return False
    shapes = of_pieces(g.pieces(1), x)
    gates = [gate for _, gates in shapes for gate in gates]
    # exp(x) beside a step would need CDFs of four variables to full relative accuracy.
    tilted = any(exponent.has(x) and not exponent.coeff(x, 2) for exponent, _ in shapes)
    return not (gates and tilted) and (effort.smooth_steps or not any(gate.noise for gate in gates))
