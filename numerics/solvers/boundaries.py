"""The transitions on the lines of a grid, joined into curves."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numerics.checks import Array


class Transition(NamedTuple):
    """A point in places, on a line along `axis`, with the phases below it and above it."""

    point: tuple[float, float]
    axis: int
    phases: tuple[str, str]
    kind: str


Cell = tuple[int, int]
Junction = tuple[float, float]
Vertex = Transition | Junction


class Boundary(NamedTuple):
    """Points (n, 2) in places; the kind of each; and the phases to its left and to its right."""

    points: Array
    kinds: list[str]
    phases: tuple[str, str]


def joined(
    transitions: Sequence[Transition], places: Sequence[list[float]]
) -> tuple[list[Boundary], dict[Cell, list[Transition]]]:
    """The curves, and the transitions that find no partner in a cell and so meet at a junction."""
    neighbours: dict[Transition, list[Vertex]] = {transition: [] for transition in transitions}
    unpaired = {}
    for cell, ring in _rings(transitions, places).items():
        while pair := _next_pair(ring):
            for (_, one), (_, other) in itertools.permutations(pair):
                neighbours[one].append(other)
            ring = [entry for entry in ring if entry not in pair]
        if ring:
            unpaired[cell] = [transition for _, transition in ring]
    for cell, ends in unpaired.items():
        box = [places[axis][index : index + 2] for axis, index in enumerate(cell)]
        junction = _junction(ends, neighbours, np.array(box))
        for end in ends if len(ends) > 1 else ():
            neighbours[end].append(junction)
    return [_boundary(chain) for chain in _chains(neighbours) if len(chain) > 1], unpaired


def _junction(
    ends: list[Transition], neighbours: dict[Transition, list[Vertex]], box: Array
) -> Junction:
    """The point of a cell that is nearest to the curves, each prolonged as a straight line."""
    matrix = 1e-3 * np.eye(2)
    target = matrix @ np.mean([end.point for end in ends], axis=0)
    for end in ends:
        for before in (v for v in neighbours[end] if isinstance(v, Transition)):
            normal = np.subtract(end.point, before.point)[::-1] * [-1, 1]
            across = np.outer(normal, normal) / (normal @ normal + 1e-300)
            matrix, target = matrix + across, target + across @ end.point
    return tuple(np.clip(np.linalg.solve(matrix, target), *box.T))


def _rings(
    transitions: Sequence[Transition], places: Sequence[list[float]]
) -> dict[Cell, list[tuple[int, Transition]]]:
    """The transitions around each cell, anticlockwise, each with its side: 0 for the bottom."""
    rings = defaultdict(list)
    for transition in transitions:
        axis, point = transition.axis, transition.point
        along = bisect.bisect_left(places[axis], point[axis]) - 1
        line = places[1 - axis].index(point[1 - axis])
        for across, side in ((line, 3 * axis), (line - 1, 2 - axis)):
            if 0 <= across < len(places[1 - axis]) - 1:
                rings[(along, across) if axis == 0 else (across, along)].append((side, transition))
    for ring in rings.values():
        ring.sort(key=lambda e: (e[0], e[1].point[e[1].axis] * (1 if e[0] < 2 else -1)))
    return rings


def _next_pair(ring: list[tuple[int, Transition]]) -> tuple | None:
    """Neighbours of which one undoes the other: across the cell if possible, and the nearest."""

    def passage(side: int, transition: Transition) -> tuple[str, ...]:
        return transition.phases[:: 1 if side < 2 else -1]

    pairs = [
        (one, other)
        for one, other in zip(ring, ring[1:] + ring[:1], strict=True)
        if one is not other and passage(*one) == passage(*other)[::-1]
    ]
    return min(
        pairs,
        key=lambda p: (p[0][0] == p[1][0], math.dist(p[0][1].point, p[1][1].point)),
        default=None,
    )


def _chains(neighbours: dict[Transition, list[Vertex]]) -> list[list[Vertex]]:
    """Paths through the links. Each ends at the edge, at a junction, or where it began."""
    chains, seen = [], set[Vertex]()
    for start in neighbours:
        if start in seen:
            continue
        chain: list[Vertex] = [start]
        for _ in range(2):
            chain.reverse()
            while isinstance(end := chain[-1], Transition) and neighbours[end]:
                chain.append(following := neighbours[end].pop())
                if isinstance(following, Transition):
                    neighbours[following].remove(end)
        seen.update(chain)
        chains.append(chain)
    return chains


def _boundary(chain: list[Vertex]) -> Boundary:
    points = np.array([v.point if isinstance(v, Transition) else v for v in chain])
    kinds = [v.kind if isinstance(v, Transition) else "junction" for v in chain]
    leftward = np.gradient(points, axis=0)[:, ::-1] * [-1, 1]
    # The line that the curve crosses most steeply says best which phase lies on which side.
    pairs = [
        (left[v.axis], v)
        for left, v in zip(leftward, chain, strict=True)
        if isinstance(v, Transition)
    ]
    lean, (_, _, (below, above), _) = max(pairs, key=lambda pair: abs(pair[0]))
    return Boundary(points, kinds, (above, below) if lean > 0 else (below, above))
