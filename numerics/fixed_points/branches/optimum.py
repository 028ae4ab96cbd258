"""The value of a scanned parameter at which the best branch has its lowest error or loss."""

import itertools

import numpy as np
from scipy.optimize import minimize_scalar

from numerics.accuracy import Report
from numerics.checks import Array
from numerics.fixed_points.branches.best import best_at
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.records import MANY, measured
from numerics.results.datasets import Variables

NUDGE, WIDEST = 1e-4, 0.25  # in places


def best_values(diagram: Diagram, scores: dict[str, Array], accuracy: Report) -> Variables:
    """For each of the `scores`, which are given at the diagram's places: where it is lowest, its
    value there, whether that is at an end of the range, and the range in which it is as low."""
    grid, scores = _filled_in(diagram, scores)
    rows = [_lowest(diagram, grid, n, values, accuracy[n].error) for n, values in scores.items()]
    places, lowest, ties = map(np.array, zip(*rows, strict=True))
    value, ends = np.vectorize(diagram.family.value), (diagram.places.min(), diagram.places.max())
    return {
        "score": (("score",), np.array([*scores])),
        f"best_{diagram.family.parameter}": (("score",), value(places) + 0 * lowest),
        "best_score": (("score",), lowest),
        "best_at_end": (("score",), np.isin(places, ends) & np.isfinite(lowest)),
        "best_between": (("score", "end"), value(ties) + 0 * lowest[:, None]),
    }


def _filled_in(diagram: Diagram, scores: dict[str, Array]) -> tuple[Array, dict[str, Array]]:
    """The places in order, with more where they are far apart, and the scores there."""
    gaps = itertools.pairwise(np.sort(diagram.places))
    more = [p for a, b in gaps for p in np.linspace(a, b, 2 + int((b - a) / WIDEST))[1:-1].tolist()]
    points = {place: best[1] for place in more if (best := best_at(diagram.branches, place))}
    found, places = measured([*points.values()], MANY), np.append(diagram.places, [*points])
    merged = {n: np.append(own, found[n].values if points else []) for n, own in scores.items()}
    return np.sort(places), {name: values[np.argsort(places)] for name, values in merged.items()}


def _lowest(
    diagram: Diagram, places: Array, name: str, values: Array, error: float
) -> tuple[float, float, Array]:
    if np.isnan(values).all():
        return 0.0, np.nan, np.zeros(2)
    index, error = int(np.nanargmin(values)), 2 * error + 1e-12
    place, lowest = places[index], values[index]

    def score(place: float) -> float:
        found = best_at(diagram.branches, place)
        return measured([found[1]], MANY, name)[name].values[0] if found else np.nanmax(values) + 1

    low, high = places[np.clip([index - 1, index + 1], 0, len(places) - 1)]
    ties = places[values <= lowest + error]
    inward = place + min(100 * NUDGE, (high - low) / 2) * np.sign(low + high - 2 * place)
    if len(ties) > 1:  # a plateau has no one best value
        place = ties[len(ties) // 2]
    elif low < place < high or score(inward) < lowest:
        tolerance = {"xatol": NUDGE * max(error**0.5 * 1e3, 0.01)}
        found = minimize_scalar(score, bounds=(low, high), method="bounded", options=tolerance)
        place, lowest = (found.x, found.fun) if found.fun < lowest else (place, lowest)
    ties = np.append(places[values <= lowest + error], place)
    return place, lowest, np.array([ties.min(), ties.max()])
