"""`mixdyn features`."""

from typing import Annotated, Any

import typer
import xarray as xr

from mixdyn import console, summary
from mixdyn.experiments.flags import from_flags, with_flags
from mixdyn.options import File, Out, Overwrite
from mixdyn.output import output

Kappa = Annotated[str | None, typer.Option(metavar="VALUE", help="The weight decay. [default: 0]")]


@with_flags(
    "network.activation",
    "network.seed",
    "features",
    "mixture",
    "teacher",
    "sgd.eta",
    "run.time",
    "run.points",
    "run.spacing",
    "run.runs",
    "run.seed",
)
def command(
    file: File = None,
    out: Out = None,
    overwrite: Overwrite = False,
    kappa: Kappa = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Predict where SGD on random features ends, and test that on the real features.

    With --curves, predict the whole learning curve and run SGD beside it; a step of that costs
    P x D, so choose --dim, --time and --runs to suit. Writes result.nc and a figure.
    """
    flags |= {"run.job": "features"} | ({} if kappa is None else {"sgd.kappa": kappa})
    with output(out, "features", overwrite) as folder:
        result = folder.compute("Running", from_flags(file, flags))
        folder.keep(result, show)


def show(result: xr.Dataset) -> None:
    about = result.attrs
    console.say(
        f"{about['features']} {'centred' if about['centred'] else 'uncentred'} features of "
        f"{about['activation']} in {about['dim']} dimensions; eta = {about['eta']:g}, "
        f"kappa = {about['kappa']:g}, order {about['order']}."
    )
    if "time" in result.dims:
        console.say(f"At t = {result.time.values[-1]:g}{summary.runs_note(result)}:")
        result = result.isel(time=-1)
    scores = [score for score in ("pmse", "error") if score in result]
    columns = {
        "theory": "{}",
        "SGD": "{}_sgd",
        "theory, in the end": "{}_final",
        "if the output were Gaussian (D.11)": "{}_gaussian",
        "mean weights on real features": "{}_sampled",
        "oracle": "oracle_{}",
    }
    columns = {
        title: name
        for title, name in columns.items()
        if any(name.format(score) in result for score in scores)
    }
    rows = [
        [
            score,
            *(
                summary.cell(result, name) if (name := c.format(score)) in result else ""
                for c in columns.values()
            ),
        ]
        for score in scores
    ]
    console.table(["", *columns], rows)
    if "pmse_excess" in result:
        console.say(f"Of the theory's pmse, {float(result.pmse_excess):.2g} is SGD's own noise.")
    if "largest_stable_eta" in result:
        console.say(f"The largest stable eta is about {float(result.largest_stable_eta):.3g}.")
