"""`mixdyn scan`."""

from typing import Any

import numpy as np
import xarray as xr

from mixdyn import console
from mixdyn.experiments.flags import from_flags, with_flags
from mixdyn.options import MODEL_KEYS, Eta, File, Out, Overwrite, Width, job_keys
from mixdyn.output import output
from mixdyn.summary import to_accuracy
from numerics.errors import InputError
from numerics.fixed_points.branches.families import spread

MOST_ROWS = 12


@with_flags("scan", *MODEL_KEYS, "fixed_point.ansatz", "fixed_point.search_starts", "start")
def command(
    file: File = None,
    out: Out = None,
    overwrite: Overwrite = False,
    width: Width = None,
    eta: Eta = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Follow the fixed points as kappa varies, and write result.nc and a bifurcation diagram.

    With --parameter, follow sigma, or a constant of the rule, activation or loss instead.
    """
    if "sgd.kappa" in flags and not file and flags.get("scan.parameter", "kappa") == "kappa":
        raise InputError("kappa is what this scan varies: give its range with --low and --high")
    with output(out, "scan", overwrite) as folder:
        result = folder.compute("Scanning", from_flags(file, flags | job_keys("scan", width, eta)))
        folder.keep(result, show)


def show(result: xr.Dataset) -> None:
    parameter, values = result.attrs["parameter"], result[result.attrs["parameter"]].values
    kinds = result.get("branch_name", xr.DataArray([""] * result.sizes["branch"])).values
    names = np.array([f"{kind} ({index})".strip() for index, kind in enumerate(kinds)])

    rows, scores = [], [name for name in ("pmse", "error") if name in result]
    evenly = spread(np.arange(len(values)), MOST_ROWS)
    # Each branch that is the best anywhere gets a row, even if the evenly spaced rows miss it.
    firsts = np.unique(result.best.argmax("branch"), return_index=True)[1]
    for index in np.union1d(evenly, firsts):
        here = result.isel({parameter: index})
        best = here.isel(branch=int(here.best.argmax("branch")))
        found = [to_accuracy(float(best[n]), result.attrs[f"accuracy_{n}"], 6) for n in scores]
        found = [names[here.best.values][0], *found] if best.best else ["none", *[""] * len(found)]
        share = float(best.share) if "share" in best and best.best else np.nan
        others = ", ".join(map(str, np.flatnonzero(here.stable & ~here.best)))
        rows.append([values[index], *found, "" if np.isnan(share) else f"{share:.0%}", others])
    console.say(f"The best stable fixed point at {len(rows)} of {len(values)} values:")
    titles = [parameter, "branch", *scores, "share of starts", "rivals followed"]
    filled = [column for column in zip(titles, *rows, strict=True) if any(map(str, column[1:]))]
    header, *body = map(list, zip(*filled, strict=True))
    console.table(header, body)
    for at, sides in zip(
        result[f"transition_{parameter}"].values, result.transition_branches.values, strict=True
    ):
        below, above = (names[side] if side >= 0 else "a short branch" for side in sides)
        value = to_accuracy(at, result.attrs[f"accuracy_transition_{parameter}"], 9)
        console.say(f"At {parameter} = {value}, the best jumps from {below} to {above}.")
    show_optimum(result, names)

    if not result.sizes["bifurcation"]:
        console.say("There is no bifurcation in this range.")
        return
    error = result.attrs[f"accuracy_bifurcation_{parameter}"]
    columns = (
        result[f"bifurcation_{name}"].values for name in (parameter, "type", "multiplicity", "on")
    )
    console.say("Bifurcations:")
    console.table(
        [parameter, "type", "multiplicity", "branches"],
        [
            (to_accuracy(at, error, 9), kind, count, ", ".join(names[on]))
            for at, kind, count, on in zip(*columns, strict=True)
        ],
    )


def show_optimum(result: xr.Dataset, names: np.ndarray) -> None:
    parameter = result.attrs["parameter"]
    for name in result.score.values[result.best_score.notnull()]:
        own = result.sel(score=name)
        (low, high), at = own.best_between.values, float(own[f"best_{parameter}"])
        where = (
            f"for {parameter} from {low:.4g} to {high:.4g}"
            if low < high
            else f"at {parameter} = {at:.4g}"
        )
        where += ", an end of the range" * bool(own.best_at_end and low == high)
        lowest = to_accuracy(float(own.best_score), result.attrs[f"accuracy_{name}"], 6)
        console.say(f"The lowest {name} is {lowest}, {where}.")
    for name, (_, highest) in zip(names, result.stable_between.values, strict=True):
        if parameter == "eta" and highest in result.bifurcation_eta:
            console.say(f"The largest stable learning rate of branch {name} is {highest:.7g}.")
