"""`mixdyn fixed-point`."""

from typing import Annotated, Any

import typer
import xarray as xr

from mixdyn import console
from mixdyn.commands.run import from_keys
from mixdyn.experiments.flags import File, with_flags
from mixdyn.output import Out, Overwrite, output
from mixdyn.summary import within

# These two have defaults of their own here, which suit the theory rather than a simulation.
Width = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The number K of hidden units. [default: 4]")
]
Eta = Annotated[
    str | None,
    typer.Option(
        metavar="VALUE", help="The learning rate; 0 is the limit of small ones. [default: 0]"
    ),
]
KEYS = (
    *(f"network.{name}" for name in ("activation", "bias", "scale", "seed")),
    "mixture",
    *(f"sgd.{name}" for name in ("kappa", "loss", "eta_v", "batch", "spherical", "gradient_flow")),
    "fixed_point",
    "teacher",
    "start",
)

SCORES = ("pmse", "error", "oracle_error", "loss", "objective")
PER_UNIT = ("v", "bias", "norm", "norm_outside", "angle", "tilt")


@with_flags(*KEYS)
def command(
    file: File = None,
    out: Out = None,
    overwrite: Overwrite = False,
    width: Width = None,
    eta: Eta = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Find where the dynamics end, and write result.nc and a figure of the units.

    For XOR this is the stable fixed point of lowest objective. For another mixture or loss, with
    biases, or with --ansatz none, it is the one that the ODE reaches from the random network.
    """
    with output(out, "fixed-point", overwrite) as folder:
        with console.progress("Solving") as progress:
            result = from_keys(file, flags | own_keys("fixed-point", width, eta))(progress)
        folder.keep(result, show)


def own_keys(job: str, width: str | None, eta: str | None) -> dict[str, str]:
    given = {"run.job": job, "network.width": width, "sgd.eta": eta}
    return {key: value for key, value in given.items() if value is not None}


def show(result: xr.Dataset) -> None:
    about = result.attrs
    way = f"ansatz {about['ansatz']}" if "ansatz" in about else "reached from the network"
    console.say(
        f"{about['width']} units of {about['activation']} on {about['mixture']}; "
        f"eta = {about['eta']:g}, kappa = {about['kappa']:g}; {way}."
    )
    rows = [(name.replace("_", " "), score(result, name)) for name in SCORES if name in result]
    rows.append(("residual", f"{float(result.residual):.1e}"))
    if result.eigenvalues.size:
        rows += [
            ("stable", "yes" if result.stable else "no"),
            ("flat directions", str(int(result.flat_directions))),
            ("leading eigenvalues", ", ".join(f"{x:.4g}" for x in result.eigenvalues.values[:3])),
        ]
    console.table(["", "value"], rows)
    names = [name for name in PER_UNIT if name in result and result[name].ndim == 1]
    units = zip(*(result[name].values.round(10) + 0.0 for name in names), strict=True)
    console.table(["unit", *names], [(k, *unit) for k, unit in enumerate(units)])


def score(result: xr.Dataset, name: str) -> str:
    """Ten digits, or fewer with the error where it is larger."""
    value, error = float(result[name]), result.attrs.get(f"accuracy_{name}", 0.0)
    if name == "objective":
        error = result.attrs["accuracy_loss" if "loss" in result else "accuracy_pmse"]
    return f"{within(value, error)} ± {error:.0e}" if error > 1e-9 else within(value, error, 10)
