"""The headline numbers of a result, as tables."""

import itertools
import math

import xarray as xr

from mixdyn import console
from numerics.plots.sources import DATA, SGD, THEORY
from numerics.results.selection import SCORES, final

MOST_ROWS = 50


def show(result: xr.Dataset) -> None:
    """The final scores, with theory, SGD and the oracle side by side."""
    sources = {s.suffix: s.label for s in (THEORY, SGD, DATA) if "pmse" + s.suffix in result}
    if "time" in result.dims:
        console.say(f"At t = {result.time.values[-1]:g}{spread(result)}:")
        sources = {suffix: label if suffix else "ODE" for suffix, label in sources.items()}
    header = ["", *sources.values()]
    rows = [
        [name, *(cell(final(result[name + s])) if name + s in result else "" for s in sources)]
        for name in SCORES
        if any(name + suffix in result for suffix in sources)
    ]
    if "oracle_error" in result:
        header.append("oracle")
        rows = [[*row, f"{result.oracle_error.item():.3g}" * (row[0] == "error")] for row in rows]
    console.table(header, rows)


def show_sweep(result: xr.Dataset) -> None:
    """The final scores of the first points."""
    swept = result.attrs["swept"]
    names = [name + source.suffix for name in SCORES for source in (THEORY, SGD, DATA)]
    names = [n for n in names if n in result and set(result[n].dims) <= {*swept, "run", "time"}]
    points = itertools.product(*(result[key].values.tolist() for key in swept))
    rows = []
    for values in itertools.islice(points, MOST_ROWS):
        point = result.sel(dict(zip(swept, values, strict=True)))
        scores = ["failed" if point.failure.item() else cell(final(point[n])) for n in names]
        rows.append([*values, *scores])
    console.say(f"Final values of {len(rows)} of {result.failure.size} points{spread(result)}:")
    console.table([*swept, *names], rows)


def spread(result: xr.Dataset) -> str:
    runs = result.sizes.get("run", 1)
    return f" (mean ± standard deviation of {runs} runs)" if runs > 1 else ""


def cell(values: xr.DataArray) -> str:
    known = [value for value in values.values.ravel().tolist() if not math.isnan(value)]
    if len(known) < 2:
        return f"{known[0]:.5g}" if known else ""
    return f"{float(values.mean()):.5g} ± {float(values.std(ddof=1)):.2g}"
