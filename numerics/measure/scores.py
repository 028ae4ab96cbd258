"""The test errors of a network, which its order parameters determine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from numerics import checks
from numerics.accuracy import Accuracy, Report, warn_if_unresolved
from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.gaussian.averages import SINGLE, Workspace, plan
from numerics.gaussian.estimates import SPREADS
from numerics.gaussian.fields import Fields
from numerics.gaussian.methods import least_exact
from numerics.gaussian.tabulated import Tabulated
from numerics.measure.expected import Effort, expected
from numerics.measure.snapshots import Snapshot, enlarged
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network, require_match
from numerics.problem.rule import Rule
from numerics.progress import shown
from numerics.results import datasets
from numerics.results.selection import BY_TASK, SCORES
from theory import Activation
from theory.dynamics.model import Model

ONCE = Effort(
    fewest=1024, usual=2**14, aim=8e-6, tolerance=1e-3, most_panels=1000, plane_tolerance=1e-11
)
# For scores at many times.
OFTEN = Effort(
    fewest=32, usual=512, aim=5e-4, tolerance=1e-2, most_panels=100, plane_tolerance=1e-7
)
MOST_NUMBERS = 2**19  # in each of the dozen arrays that a batch of networks needs
MOST_ROWS = 256  # networks between two reports of progress


class Score(NamedTuple):
    """A value for each network, its error, and the least exact method used."""

    values: Array
    errors: Array
    method: str


Scores = dict[str, Score]


@shown("The scores")
def evaluate(
    mixture: Mixture, network: Network, loss: str = "squared", *, tolerance: float = 1e-3
) -> xr.Dataset:
    """The order parameters and the test errors of a network on a mixture.

    Parameters
    ----------
    loss
        A name or a formula, as for `SGD`. Any but "squared" adds the test `loss` to the result.
    tolerance
        The error to allow in each score, relative where the score exceeds 1. The errors are
        usually far smaller, and an `AccuracyWarning` says if one is larger.

    Returns
    -------
    xarray.Dataset
        `M`, `Q` and `v`; `pmse`, which is half the mean squared error; and if the labels are
        classes, the classification `error`. A teacher adds `R` and `T`. Its noise is in the `loss`,
        but not in the `pmse`. The attributes `accuracy_pmse`, `accuracy_error` and `accuracy_loss`
        estimate the error of each score.
    """
    require_match(mixture, network)
    model = mixture.model(loss)
    effort = ONCE._replace(tolerance=checks.tolerance(tolerance), aim=min(ONCE.aim, tolerance))
    snapshot = Snapshot.of(mixture, network)
    w = enlarged(network, with_v=False)[0].w / np.sqrt(mixture.dim)
    root = mixture.root(w)
    found = scores(mixture, network.activation, model, snapshot, effort, root)
    variables, accuracy = as_variables(mixture, snapshot, found, tolerance)
    return datasets.result(
        "evaluation", variables, mixture, network, None, accuracy, loss_function=str(model.loss)
    )


def scores(
    mixture: Mixture, g: Activation, model: Model, snapshots: Snapshot, effort: Effort = OFTEN,
    root: Array | None = None, names: tuple[str, ...] = SCORES,
) -> Scores:  # fmt: skip
    """The pmse, the classification error if there are classes, and any loss that is not squared:
    for each task, under names such as "pmse 0". `names` may have those, or their first words.

    Snapshots that are NaN, as after Ctrl-C, score NaN. For a single network, `root` may give a
    factor of Q, from which the rank can be read more reliably than from Q.
    """
    blanks = unscored(mixture, model, snapshots).items()
    found = {name: blank for name, blank in blanks if {name, name.split()[0]} & {*names}}
    fill_scores(found, mixture, g, model, snapshots, effort=effort, root=root)
    return found


def unscored(mixture: Mixture, model: Model, snapshots: Snapshot) -> Scores:
    """The scores that those snapshots have, all NaN."""
    blank = np.full(snapshots.M.shape[:-2], np.nan)
    return {name: Score(blank.copy(), blank.copy(), "") for name in _measures(mixture, model)}


def seconds_to_score(mixture: Mixture, width: int, states: int) -> float:
    """A rough guess at the time that so many snapshots take, for reports of progress."""
    return 1e-4 * mixture.clusters * width * states


class _Measure(NamedTuple):
    """One score of one task: the loss of the `model`, or else the error, on that `mixture`."""

    mixture: Mixture
    model: Model | None
    task: int


def _measures(mixture: Mixture, model: Model) -> dict[str, _Measure]:
    clean = mixture.noiseless
    kinds: dict[str, tuple[Mixture, Model | None]] = {"pmse": (clean, clean.model("squared"))}
    kinds |= {"error": (mixture, None)} if mixture.has_classes else {}
    kinds |= {} if model.loss.name == "squared" else {"loss": (mixture, model)}
    return {
        f"{name} {task}": _Measure(labelled, of_loss and of_loss.for_scores, task)
        for name, (labelled, of_loss) in kinds.items()
        for task in range(mixture.tasks.count)
    }


def combined(mixture: Mixture, found: Scores, times: Array | float = 0.0) -> Scores:
    """The scores of the whole mixture at those times; and if it was given tasks, such as
    "pmse_by_task", with a last axis for them."""
    whole, shares = Scores(), mixture.tasks.shares_at(times)
    for name in dict.fromkeys(key.split()[0] for key in found):
        values, errors, methods = zip(
            *(found[f"{name} {i}"] for i in range(mixture.tasks.count)), strict=True
        )
        each = Score(np.stack(values, -1), np.stack(errors, -1), least_exact(*methods))
        # An idle task's error may be infinite.
        error = np.sum(np.where(shares > 0, each.errors, 0) * shares, axis=-1)
        whole[name] = Score(np.sum(each.values * shares, axis=-1), error, each.method)
        whole |= {name + BY_TASK: each} if mixture.tasks.given else {}
    return whole


def fill_scores(
    found: Scores, mixture: Mixture, g: Activation, model: Model, snapshots: Snapshot,
    progress: Callable[[float], None] = lambda _: None, effort: Effort = OFTEN,
    root: Array | None = None,
) -> None:  # fmt: skip
    """Fill in `unscored` scores a batch at a time, so that Ctrl-C leaves those that are done."""
    known, measures = np.isfinite(snapshots.M).all(axis=(-2, -1)), _measures(mixture, model)
    rows, places = snapshots.at(known), np.flatnonzero(known)
    size = int(
        np.clip(MOST_NUMBERS // (mixture.clusters * snapshots.M.shape[-1] ** 2), 1, MOST_ROWS)
    )
    for start in range(0, len(places), size):
        batch = slice(start, start + size)
        for name, (values, errors, method) in found.items():
            with np.errstate(all="ignore"):
                part = _score(measures[name], g, rows.at(batch), effort, root)
            if not np.isfinite(part.values).all():
                raise ComputationError(
                    f"the {name.split()[0]} overflows: the weights or inputs are too large"
                )
            errors.flat[places[batch]] = np.where(np.isnan(part.errors), np.inf, part.errors)
            values.flat[places[batch]] = part.values
            found[name] = Score(values, errors, least_exact(method, part.method))
        progress(min((start + size) / len(places), 1.0))


def as_variables(
    mixture: Mixture,
    snapshots: Snapshot,
    found: Scores,
    tolerance: float = OFTEN.tolerance,
    rule: Rule | None = None,
    times: Array | float = 0.0,
) -> tuple[datasets.Variables, Report]:
    """The order parameters and the scores as a result's variables, and the scores' accuracy."""
    variables = datasets.order_parameters(mixture, *snapshots.true_size())
    variables |= datasets.own_numbers(rule, snapshots.own) if rule else {}
    found = combined(mixture, found, times)
    report, lead = reported(found, tolerance), datasets.LEADING[snapshots.M.ndim - 2]
    for name, (values, errors, method) in found.items():
        variables[name] = (*lead, "task")[: np.ndim(values)], values
        if lead and not name.endswith(BY_TASK):
            report[f"final_{name}"] = Accuracy(method, np.nanmax(errors[..., -1], initial=0))
    return variables, report


def reported(found: Scores, tolerance: float = OFTEN.tolerance) -> Report:
    """The largest error of each score. It warns of one that is past the `tolerance`."""
    report = {}
    for name, (values, errors, method) in found.items():
        report[name] = Accuracy(method, np.nanmax(errors, initial=0))
        relative = np.nanmax(errors / np.maximum(np.abs(values), 1), initial=0)
        subject = "the classification error" if name.startswith("error") else f"the {name}"
        if name + BY_TASK not in found:  # no task's error is below that of the whole
            warn_if_unresolved(subject.removesuffix(BY_TASK), relative, tolerance)
    return report


def _score(
    measure: _Measure, g: Activation, rows: Snapshot, effort: Effort, root: Array | None
) -> Score:
    """One score for snapshots along one axis."""
    mixture, model, task = measure
    own, rows = mixture.tasks.of_cluster == task, rows.of_task(mixture, task)
    targets, priors = mixture.targets[own], mixture.tasks.within[own]
    (count, width), size = rows.log_w.shape, rows.M.shape[-1]
    M, Q, v, bias = rows.true_size() if model else (rows.M, rows.Q, rows.v_for_signs(g), rows.bias)
    mean, cov = M + rows.on_fields(bias)[:, None], Q.reshape(count, -1, size, size)
    mean[..., width:] += mixture.teacher_bias
    exact, form = None, mixture.labelling.form if mixture.labelling else None
    if model and isinstance(part := plan(g, model, width, ("loss",), SINGLE)[0], Tabulated):
        exact = _by_moments(part, targets, priors, mixture.shared, mean, cov, v)
        if (
            exact.errors <= 10 * effort.plane_tolerance * np.maximum(np.abs(exact.values), 1)
        ).all():
            return exact
    # A unit with v = 0 would only raise the rank.
    matters = 1 - rows.on_fields(np.abs(v).reshape(count, 1, width, -1).max(axis=3) == 0)
    cov = cov * matters[..., None] * matters[..., None, :]
    y = np.tile(targets.reshape(len(priors), -1), (count, 1))
    rest = v.reshape(count, width, -1), y, form
    if root is None:
        cov = cov.repeat(len(priors) // cov.shape[1], axis=1) if form else cov
        fields = Fields.from_cov(mean.reshape(-1, size), cov.reshape(-1, size, size), *rest)
    else:
        sizes = matters.mT * np.exp(rows.on_fields(rows.log_w).T * bool(model))
        fields = Fields.from_root(mean[0], (root if len(root) == 1 else root[own]) * sizes, *rest)
    joint = Score(*expected(g, model, fields, priors, effort, form))
    if exact is None or not (worse := ~(exact.errors <= joint.errors)).any():
        return exact or joint
    values, errors = np.where(worse, joint[:2], exact[:2])
    return Score(values, errors, joint.method)


def _by_moments(
    part: Tabulated, targets: Array, priors: Array, shared: bool, mean: Array, cov: Array, v: Array
) -> Score:
    """A polynomial loss from tables. Other methods check it on the last and the largest network."""
    spaces = [Workspace((part.varied(i),), targets, v.shape[1], shared) for i in (0, 1)]

    def loss(space: Workspace, i: int) -> tuple[Any, Any]:
        """The loss, and the size of the terms that cancel in it."""
        arrays = space(mean[i], cov[i], v[i])
        second = arrays.get("I2", arrays["cov"])  # a linear loss has no I2
        squares = np.einsum("akk->ak", second)[:, : v.shape[1]]
        heights = np.sqrt(np.abs(squares)) @ np.abs(v[i])
        # The pieces of a kinked g grow with the mean even where g does not, but round far better.
        pieces = np.abs(mean[i, :, : v.shape[1]]) @ np.abs(v[i]) * bool(part.g.pieces().kinks)
        terms = (1 + heights.T) ** 2 + pieces.T**2 / 100 + arrays.get("I0_ff", 0)
        return priors @ arrays["loss"], np.sum(terms @ priors)

    try:
        values, sizes = np.transpose([loss(spaces[0], i) for i in range(len(v))])
        checked = {len(v) - 1, int(sizes.argmax())}
        gap = np.max([abs(loss(spaces[1], i)[0] - values[i]) / sizes[i] for i in checked])
    except ComputationError:
        values, sizes, gap = np.full(len(v), np.nan), np.ones(len(v)), np.nan
    values = np.maximum(values, 0) if part.model.loss.name == "squared" else values
    return Score(values, (SPREADS * gap + 2e-14) * sizes, least_exact(*spaces[0].methods.values()))
