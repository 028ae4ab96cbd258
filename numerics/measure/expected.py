"""The mean of one number over a mixture, for many networks at once: a loss, or the error."""

import functools
from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.gaussian.estimates import MOST_WORK, RULES, STANDARD_ERRORS
from numerics.gaussian.fields import Fields
from numerics.gaussian.integrands import BLOCK_OF_POINTS, Integrand
from numerics.gaussian.lattice import lattice_normals
from numerics.gaussian.lines import Bundles, Laws
from numerics.gaussian.methods import IN_PLANE, LATTICE, SOBOL
from numerics.gaussian.plane import in_plane, turn_in_plane
from numerics.gaussian.points import Stream
from theory import Activation
from theory.dynamics.model import Model
from theory.dynamics.target import LabelForm

MOST_LINES = 2**18  # in each rule
STRETCHES = 1.6, 1.4  # of a lattice's main axes: rare errors lie far out
POINTS_PER_LINE = 32  # in a usual rule, over all clusters


class Effort(NamedTuple):
    """Each rule starts with the `fewest` lines. It grows up to the `usual` number while the
    standard error is above the `aim`, and beyond that while the stated error is above the
    `tolerance`. Plain points serve where a line would have more than `most_panels`. Fields of
    rank 2 or less are integrated to the error `plane_tolerance`."""

    fewest: int
    usual: int
    aim: float
    tolerance: float
    most_panels: float
    plane_tolerance: float

    def for_differences(self) -> "Effort":
        """One small rule of points, which is the same for all networks."""
        fewest = 2 ** round(-np.log2(6 * self.tolerance))
        return self._replace(fewest=fewest, usual=0, tolerance=np.inf, most_panels=0)


def expected(
    g: Activation,
    model: Model | None,
    fields: Fields,
    priors: Array,
    effort: Effort,
    form: LabelForm | None,
) -> tuple[Array, Array, str]:
    """The test loss of each network under `model`, or its classification error if that is None.

    Returns the values, their estimated errors, and the least exact method used. `fields` lists the
    clusters of one network after another, and `form` is that of any teacher.
    """
    cases = np.arange(len(fields.mean)).reshape(-1, len(priors))
    ranks = np.maximum(fields.ranks[cases].max(axis=1), 1)
    names = ("loss",) if model else ("wrong", "doubt")
    width, outputs = fields.v.shape[1:]
    integrand = functools.partial(Integrand, g, model, form, names, width, outputs=outputs)
    sums, errors = np.full((len(cases), len(names)), np.nan), np.zeros(len(cases))
    for rank in {1, 2} & set(ranks):
        flat, found = fields.chosen(cases[ranks == rank].ravel()), []
        for variant in range(2):
            laws = flat.laws(turn_in_plane(flat, variant))
            rows = in_plane(integrand(rank), laws, effort.plane_tolerance, variant)
            found.append(priors @ np.reshape(rows, (2, -1, len(priors), len(names))))
        (value, estimate), (other, _) = found
        least = effort.plane_tolerance * (np.abs(value) if model else 1)
        sums[ranks == rank] = value + 0 * other
        errors[ranks == rank] = (np.maximum(estimate, 2 * np.abs(value - other)) + least)[:, 0]
    method = IN_PLANE
    if (left := np.isnan(sums).any(axis=1)).any():
        rest, whole = fields.chosen(cases[left].ravel()), integrand(fields.mean.shape[1])
        sums[left], errors[left], method = _by_rules(whole, rest, priors, effort)
    # A tie counts as half an error, so one that rounding made may be off by a half.
    return sums[:, 0], errors + sums[:, 1:].sum(axis=1) / 2, method


def _by_rules(
    integrand: Integrand, fields: Fields, priors: Array, effort: Effort
) -> tuple[Array, Array, str]:
    """The sums and the error of each network, from independent rules that grow; and the method."""
    clusters, tolerance, laws = len(priors), effort.aim / 400, fields.laws(fields.axes.mT)
    # Lines gain far less for a loss, which has no jump.
    weight, has_lines = fields.v.shape[2] * (32 if integrand.model else 1), False
    if weight <= effort.most_panels:
        along = fields.laws(fields.turn_towards(_steepest(integrand.g, fields)))
        has_lines = weight * integrand.panels_per_line(along, tolerance) <= effort.most_panels
        laws = along if has_lines else laws
    count, usual = effort.fewest, effort.usual
    if not has_lines:
        count, usual = max(4 * count, BLOCK_OF_POINTS), POINTS_PER_LINE * usual // clusters
    todo = np.arange(len(laws.mean) // clusters)
    sums, errors = np.zeros((len(todo), integrand.size)), np.zeros(len(todo))
    while len(todo):
        cases, before = (todo[:, None] * clusters + np.arange(clusters)).ravel(), integrand.work
        own = Laws(*(part[cases] for part in laws))
        found = [_sums(integrand, own, count, seed, has_lines, tolerance) for seed in range(RULES)]
        estimates = priors @ np.reshape(found, (RULES, len(todo), clusters, -1))
        sums[todo] = estimates.mean(axis=0)
        noise = estimates[..., 0].std(axis=0, ddof=1) / RULES**0.5
        size = np.maximum(np.abs(sums[todo, 0]), 1) if integrand.model else np.ones(len(todo))
        # All rules may miss the same rare event, so the noise has a floor that falls as they grow.
        noise += size * (4e-4 if has_lines else 1) / (RULES * count)
        errors[todo] = STANDARD_ERRORS * noise + size * tolerance
        aim = effort.aim * np.clip(20 * sums[todo, 0], 0.01, 1) if 2 * count < usual else np.inf
        is_short = (noise > size * aim) | (errors[todo] > size * effort.tolerance)
        is_affordable = count < MOST_LINES and 8 * (integrand.work - before) < MOST_WORK * len(todo)
        todo, count = todo[is_short & is_affordable], 4 * count
    return sums, errors, LATTICE if has_lines else SOBOL


def _sums(
    integrand: Integrand, laws: Laws, count: int, seed: int, lines: bool, tolerance: float
) -> Array:
    if not lines:
        return integrand.at_points(laws, Stream(count, integrand.rank, (seed,)))
    dim, cases = max(integrand.rank - 1, 1), np.arange(len(laws.mean))
    bundles = Bundles(cases, 0 * cases, count, *lattice_normals(count, dim, seed, STRETCHES))
    return integrand.along_lines(laws, bundles, tolerance)


def _steepest(g: Activation, fields: Fields) -> Array:
    """The direction in which the margin changes most. Any would do; this one needs few lines."""
    cases, v = np.arange(len(fields.mean)), fields.v
    teacher_fields = fields.mean.shape[1] - v.shape[1]
    v = np.pad(v, [(0, 0), (0, teacher_fields), (0, 0)])
    nodes, weights = np.polynomial.hermite_e.hermegauss(6)
    samples = fields.mean[..., None] + fields.sd[..., None] * nodes
    label = fields.y[:, : v.shape[2]].argmax(axis=1)
    contrast = v[cases, :, label]
    if v.shape[2] > 1:
        outputs = np.einsum("nk,nkc->nc", activations.function(g, 0)(samples) @ weights, v)
        outputs[cases, label] = -np.inf
        contrast = contrast - v[cases, :, outputs.argmax(axis=1)]
    pull = contrast * (activations.function(g, 1)(samples) @ weights) * fields.sd
    direction = np.nan_to_num(np.einsum("nk,nki->ni", pull, fields.axes) * fields.sizes)
    return np.where(direction.any(axis=1, keepdims=True), direction, np.eye(len(pull[0]))[0])
