"""Where the best branch changes, and how well such places are known."""

import itertools
from typing import NamedTuple

import numpy as np

from numerics.fixed_points.branches.best import Stretch, best_at, stretches
from numerics.fixed_points.branches.curves import Branch
from numerics.fixed_points.branches.diagram import Bifurcation, Diagram
from numerics.fixed_points.flow import ON_A_KINK
from numerics.fixed_points.records import MARGIN
from numerics.fixed_points.settling import FixedPoint
from numerics.fixed_points.stability import eigenvalues_at
from numerics.solvers.roots import Inverse

SLIVER = 0.01  # a gap so narrow between two branches is where they were lost, and no phase
CROSSING, LOST = "crossing", "lost"


class Change(NamedTuple):
    """A place, with the best branches below and above it, and their points there. Its `kind` is
    that of a bifurcation, a `CROSSING` of two objectives, or `LOST`."""

    place: float
    branches: tuple[Branch | None, Branch | None]
    points: list[FixedPoint]
    kind: str
    bifurcation: Bifurcation | None


def changes(diagram: Diagram) -> list[Change]:
    """All of them, from the lowest place."""

    def is_phase(stretch: Stretch) -> bool:
        return stretch.high - stretch.low > (1e-6 if stretch.branch else SLIVER)

    found = []
    for below, above in itertools.pairwise(filter(is_phase, stretches(diagram.branches))):
        place, branches = (below.high + above.low) / 2, (below.branch, above.branch)
        near = (b for b in diagram.bifurcations if abs(b.node.place - place) < 1e-6)
        bifurcation = next((b for b in near if {*b.branches} & {*branches}), None)
        points = [best[1] for branch in branches if branch and (best := best_at([branch], place))]
        kind = bifurcation.kind if bifurcation else LOST
        if not bifurcation and len(points) == 2:
            one, other = points
            if one.flow.are_copies(one.invariants, other.invariants):
                continue  # one curve, followed from two seeds
            kind = CROSSING if abs(one.objective - other.objective) < 1e-9 else LOST
        found.append(Change(place, branches, points, kind, bifurcation))
    return found


def error_of_change(diagram: Diagram, change: Change, of_objective: float, random: bool) -> float:
    """That of its value of the parameter, given that of an objective; NaN if a branch was lost."""
    if change.bifurcation:
        return error_of_bifurcation(diagram, change.bifurcation, random)
    gaps = [0.0]
    for nearby in (change.place - 1e-4, change.place + 1e-4):
        bests = [branch and best_at([branch], nearby) for branch in change.branches]
        gaps += [abs(bests[0][1].objective - bests[1][1].objective)] if all(bests) else []  # type: ignore[index]
    error = 2 * of_objective * 1e-4 / max(gaps) + 1e-10 if max(gaps) else np.nan
    return diagram.family.error_of_value(change.place, error)


def error_of_bifurcation(diagram: Diagram, bifurcation: Bifurcation, random: bool) -> float:
    """That of its value of the parameter: how far other nodes move the curve, and the zero of its
    eigenvalue. They move that only under a `random` rule; else differences set its error."""
    node, flow = bifurcation.node, bifurcation.node.fixed.flow
    inverse = Inverse(node.matrix).above(100 * flow.precision.flat)
    moves = [inverse @ other(node.x) for other in flow.others(random)]
    spectra = [node.eigenvalues]
    for other, move in zip(flow.others(random), moves, strict=True) if random else ():
        x = node.x - move[:-1]
        spectra.append(eigenvalues_at(other, x, other.jacobian(x)))
    arcs = [arc for branch in bifurcation.branches for arc in branch.arcs_at(node.place)]
    ends = [
        end for arc in arcs for end in (arc.start, arc.end) if abs(end.place - node.place) > 1e-7
    ]
    flats = min((end.eigenvalues.flats for end in ends), default=0)
    growth = max(np.abs(spectrum.without(flats).real).min(initial=1) for spectrum in spectra)
    growth += 50 * ON_A_KINK if flow.rests_on_a_kink(node.x) else flow.precision.flat / 20
    slope = max((end.eigenvalues.softest / abs(end.place - node.place) for end in ends), default=0)
    error = MARGIN * (max(abs(move[-1]) for move in moves) + growth / max(slope, 1e-6))
    return diagram.family.error_of_value(node.place, error)
