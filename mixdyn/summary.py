"""The headline numbers of a result, as tables."""

import itertools
import json
import math
from collections.abc import Hashable

import numpy as np
import xarray as xr

from mixdyn import console
from numerics.plots.sources import THEORY, split
from numerics.plots.sweeps import curves_of
from numerics.results.selection import BY_TASK, SCORES, final

MOST_ROWS = 50


def show(result: xr.Dataset) -> None:
    """The final scores, with theory, SGD and the oracle side by side."""
    scores = split(result, None, SCORES)
    if any(set(c.dims) - {"run", "time"} for curves in scores.values() for c in curves.values()):
        return  # such as the branches of a scan, which no one number stands for
    labels = {source: source.label for curves in scores.values() for source in curves}
    if "input_means" in result:
        console.say(main_inputs(result))
    if "time" in result.dims:
        console.say(f"At t = {result.time.values[-1]:g}{runs_note(result)}:")
        labels |= {THEORY: "ODE"} if THEORY in labels else {}
    header = ["", *labels.values()]
    rows = [
        [
            name,
            *(cell(result, curves[source].name) if source in curves else "" for source in labels),
        ]
        for name, curves in scores.items()
    ]
    if "pmse_train_data" in result:
        header[-1:] = "SGD, held-out data", "SGD, training data"
        rows = [[*row, cell(result, f"{row[0]}_train_data")] for row in rows]
    if "oracle_error" in result:
        header.append("oracle")
        accuracy = result.attrs.get("accuracy_oracle_error", 0)
        oracle = to_accuracy(result.oracle_error.item(), accuracy, 3)
        rows = [[*row, oracle * (row[0] == "error")] for row in rows]
    by_task = split(result, None, [n + BY_TASK for n in SCORES]) if "task" in result.dims else {}
    for name, curves in by_task.items():
        for task in range(result.sizes["task"]):
            title = f"{name.removesuffix(BY_TASK)}, task {task + 1}"
            cells = [cell(result.isel(task=task), curves[source].name) for source in labels]
            rows.append([title, *cells, ""][: len(header)])
    console.table(header, rows)
    if result.attrs.get("mixture") == "fitted":
        console.say(about_the_fit(result))


def about_the_fit(result: xr.Dataset) -> str:
    """What a fitted mixture's numbers do not say: a fit finds structure even in pure noise."""
    text = "The ODE, the oracle and plain SGD belong to the fitted Gaussians, not to the samples."
    if "oracle_error_data" not in result:
        return text
    error, bound = result.oracle_error_data.item(), result.attrs["accuracy_oracle_error_data"]
    shares = np.bincount(result.input_labels.values + 1, result.input_priors.values)
    return (
        f"{text}\nOn samples held out from the fit, its oracle has the error {error:.3f} ± "
        f"{bound:.3f}; always guessing the commonest label has {1 - shares.max():.3f}."
    )


def main_inputs(result: xr.Dataset) -> str:
    """The model in words. For data it names the classes, so that a wrong column shows at once."""
    given = result.attrs
    names = [
        name for name in ("dim", "width", "activation", "eta", "kappa", "batch") if name in given
    ]
    text = ", ".join([f"Mixture: {given['mixture']}", *(f"{n} = {given[n]}" for n in names)])
    if "rule" in given:
        constants = json.loads(given.get("constants", "{}"))
        lines = (line.strip() for line in given["rule"].splitlines() if line.strip())
        text += "\nRule: " + "; ".join([*lines, *(f"{n} = {v}" for n, v in constants.items())])
    for teacher in json.loads(given.get("teachers", "[]")):
        text += f"\nTeacher: {', '.join(f'{name} = {value}' for name, value in teacher.items())}"
    if given["mixture"] != "fitted" or "teachers" in given:
        return text
    classes, labels = np.array(given["classes"], str), result.input_labels.values
    if labels.min() >= 0:
        return f"{text}\nClasses: {', '.join(classes)}."
    sides = (f"Label {sign:+}: {', '.join(classes[labels == sign])}." for sign in (1, -1))
    return f"{text}\n{' '.join(sides)}"


def show_sweep(result: xr.Dataset) -> None:
    """The final scores of the first points."""
    swept = result.attrs["swept"]
    names = [str(curve.name) for curves in curves_of(result).values() for curve in curves.values()]
    points = itertools.product(*(result[key].values.tolist() for key in swept))
    rows = []
    for values in itertools.islice(points, MOST_ROWS):
        point = result.sel(dict(zip(swept, values, strict=True)))
        scores = ["failed" if point.failure.item() else cell(point, n) for n in names]
        rows.append([*values, *scores])
    console.say(f"Final values of {len(rows)} of {result.failure.size} points{runs_note(result)}:")
    console.table([*swept, *names], rows)


def runs_note(result: xr.Dataset) -> str:
    """What ± means in a table, if there are several runs."""
    runs = result.sizes.get("run", 1)
    return f" (mean ± standard deviation of {runs} runs)" if runs > 1 else ""


def cell(result: xr.Dataset, name: Hashable) -> str:
    """The final value of a score, or its mean and spread over runs, to its accuracy."""
    values, (score, *suffix) = final(result[name]), str(name).replace(BY_TASK, "").partition("_")
    score += BY_TASK if BY_TASK in str(name) else ""
    # The parts of a comparison share an attribute where they agree on it.
    keys = (
        f"accuracy_{when}{score}{part}" for when in ("final_", "") for part in ("".join(suffix), "")
    )
    has_accuracy = suffix[1] in ("", "sgd", "final")
    stated = (result.attrs.get(key, result.get(key)) for key in keys if has_accuracy)
    error = float(np.max(next((found for found in stated if found is not None), 0.0)))
    known = [value for value in values.values.ravel().tolist() if not math.isnan(value)]
    if len(known) < 2:
        return to_accuracy(known[0], error) if known else ""
    return f"{to_accuracy(float(values.mean()), error)} ± {float(values.std(ddof=1)):.2g}"


def to_accuracy(value: float, error: float, most: int = 5) -> str:
    """`value` with at most so many digits, of which only the last may be changed by the `error`."""
    if not 0 < error < math.inf or not value:
        return "?" if error == math.inf else f"{value:.{most}g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(2 * error)) + 1
    return f"{value:#.{min(digits, most)}g}".rstrip(".") if digits > 0 else f"0 ± {2 * error:.0e}"
