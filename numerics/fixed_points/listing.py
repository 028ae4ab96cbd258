"""`find_fixed_points`: all that a search finds, as one result."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from numerics import checks
from numerics.errors import AccuracyWarning, ComputationError, warn
from numerics.fixed_points.names import name_of
from numerics.fixed_points.records import MANY, described, kink_note, stacked
from numerics.fixed_points.search import Found, Search
from numerics.fixed_points.study import Study
from numerics.problem.mixture import Mixture
from numerics.problem.network import ActivationLike
from numerics.problem.rule import Rule
from numerics.progress import shown

DOUBLINGS = 3  # of the number of starts, while the best is rare
RARE = 3  # starts must have reached the best


@shown("Searching")
def find_fixed_points(
    mixture: Mixture,
    width: int,
    sgd: Rule,
    activation: ActivationLike = "relu",
    bias: bool = False,
    *,
    saddles: bool = False,
    starts: int | None = None,
    seed: int = 0,
    v: ArrayLike | None = None,
) -> xr.Dataset:
    """The distinct fixed points that a search finds, along `solution`, the lowest objective first.

    For a typed rule the search follows the dynamics, and the test loss stands for the objective.

    Copies that differ by a symmetry or a flat direction count as one. Each has the variables of
    `fixed_point`, a `name`, and the `share` of the starts that reach it. The attribute `starts` is
    their number. A warning says if only one found the best.

    Parameters
    ----------
    mixture, sgd
        The data and the learning rule. ``SGD(0, kappa)`` means the limit η → 0.
    width, activation, bias
        The number of hidden units, their activation, and whether they have biases.
    saddles
        Also look for unstable fixed points, such as plateaus.
    starts, seed
        The random starts. By default there are 12 to 256, and up to eight times as many while
        fewer than three have found the best.
    v
        The second layer, if the rule freezes it; ones by default.

    Raises
    ------
    ComputationError
        If no fixed point is found.
    """
    study = Study.of_width(mixture, width, sgd, activation, bias, v)
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    search, saddles = Search(study.limit(), study.flow(), rng=rng), checks.flag("saddles", saddles)
    count = search.usual_starts if starts is None else checks.count("starts", starts)
    for _ in range(1 if starts else 1 + DOUBLINGS):
        search.explore(search.starts or count)
        if not (best := _best(search.solutions(wanted=1))) or best.count >= RARE:
            break
    if saddles:
        search.add_saddles(count)
    found = search.solutions(saddles=saddles)
    best = _best(found)
    found = [f for f in found if saddles or not best or f.point.is_stable]
    doubt = search.doubt(best.point if best else None)
    if not found:
        raise ComputationError(
            f"no fixed point was found: {doubt or 'every start diverges or cycles'}"
        )

    points = [f.point for f in found]
    notes = [doubt, _rarity(best, search.starts)]
    notes += [f"solution {i}: {note}" for i, p in enumerate(points) if (note := kink_note(p))]
    rows, accuracy = described(points, MANY)
    variables = stacked({(i,): row for i, row in enumerate(rows)}, {"solution": len(rows)}, rows[0])
    spectra = np.full((len(rows), max(len(p.eigenvalues.values) for p in points)), np.nan + 0j)
    for row, point in zip(spectra, points, strict=True):
        row[: len(point.eigenvalues.values)] = point.eigenvalues.values * point.flow.speed
    variables |= {
        "name": (("solution",), np.array([name_of([(p.flow, p.x)]) for p in points])),
        "share": (("solution",), np.array([f.count for f in found]) / search.starts),
        "eigenvalues": (("solution", "mode"), spectra.real),
        "frequencies": (("solution", "mode"), spectra.imag + 0 * spectra.real),
    }
    settings = {"starts": search.starts, "seed": seed, "notes": [*filter(None, notes)]}
    result = study.result("fixed_points", variables, accuracy, method="newton", **settings)
    for note in result.attrs["notes"]:
        warn(note, AccuracyWarning)
    return result.drop_vars(study.unused_inputs)


def _best(found: list[Found]) -> Found | None:
    return next((f for f in found if f.point.is_stable), None)


def _rarity(best: Found | None, starts: int) -> str | None:
    if best is None:
        return f"none of the fixed points that {starts} starts found is stable"
    if best.count > 1:
        return None
    return (
        f"the best fixed point was found only once in {starts} starts, so a better one may have "
        "been missed; ask for more starts"
    )
