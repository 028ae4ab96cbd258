"""All the branches that can be reached from a few fixed points, and how they join."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from numerics.checks import Array
from numerics.errors import ComputationError
from numerics.fixed_points.branches.curves import (
    Arc,
    LostError,
    Node,
    at_place,
    nodes_from,
    on_plane,
)
from numerics.fixed_points.branches.families import SPAN, Family
from numerics.fixed_points.settling import FADED, Point, kicked, stable_from

MOST_BRANCHES = 24
OFFSET = 0.04  # how far from a bifurcation a new branch is picked up
MOST_GAPS = 4  # places without a stable fixed point from which the dynamics are followed


@dataclass(eq=False)
class Branch:
    """A curve without folds. `points` has its fixed points by the index of the requested place."""

    arcs: list[Arc] = field(default_factory=list)
    points: dict[int, Point] = field(default_factory=dict)


@dataclass(eq=False)
class Bifurcation:
    node: Node
    kind: str  # "fold", "branch point" or "Hopf"
    multiplicity: int
    branches: list[Branch]


class Diagram:
    """Branches through `places`. It is complete up to the moment at which it is interrupted."""

    def __init__(self, family: Family, places: Array, on_point: Callable[[Point], None]) -> None:
        self.family, self.places, self._on_point = family, places, on_point
        self.branches: list[Branch] = []
        self.bifurcations: list[Bifurcation] = []
        self.losses: list[tuple[float, str]] = []  # where a branch was lost, and why
        self._unexplored: list[tuple[Bifurcation, Arc]] = []

    def add(self, place: float, x: Array) -> None:
        """The branch through a fixed point, and those that take over where stability changes."""
        self._through(np.append(x, place))
        while self._unexplored:
            self._switch(*self._unexplored.pop(0))

    def fill_gaps(self) -> None:
        """Where no branch is stable, let the dynamics find one."""
        tried: set[int] = set()
        while len(tried) < MOST_GAPS and (gaps := sorted(set(self.gaps()) - tried)):
            tried.add(index := gaps[len(gaps) // 2])
            known = [(abs(i - index), p.x) for b in self.branches for i, p in b.points.items()]
            flow, rng = self.family.flow(self.places[index]), np.random.default_rng(len(tried))
            with contextlib.suppress(ComputationError):
                for _, x in sorted(known, key=lambda entry: entry[0])[:1]:
                    self.add(self.places[index], stable_from(flow, kicked(flow, x, rng), False).x)

    def gaps(self) -> list[int]:
        """The indices of the places at which no known fixed point is stable."""
        stable = {i for b in self.branches for i, p in b.points.items() if p.eigenvalues.is_stable}
        return [index for index in range(len(self.places)) if index not in stable]

    def _through(self, point: Array) -> None:
        if self._is_known(point) or not self._has_room(point[-1]):
            return
        self.branches.append(branch := Branch())
        node = Node.at(self.family, point, np.eye(len(point))[-1])
        self._sample(branch, Arc(self.family, node, node))
        for sign in (-1, 1):
            self._follow(branch, replace(node, tangent=sign * node.tangent))

    def _has_room(self, place: float) -> bool:
        if len(self.branches) >= MOST_BRANCHES:
            self.losses.append((place, f"there are more than {MOST_BRANCHES} branches"))
        return len(self.branches) < MOST_BRANCHES

    def _follow(self, branch: Branch, last: Node) -> None:
        try:
            for node in nodes_from(self.family, last):
                arc, is_known = Arc(self.family, last, node), self._is_known(node.point, branch)
                crossings = [] if is_known else arc.crossings()
                if last.tangent[-1] * node.tangent[-1] < 0:
                    if not crossings:
                        raise LostError("it turns back on itself")
                    fold = min(crossings, key=lambda crossing: abs(crossing.tangent[-1]))
                    self._extend(branch, Arc(self.family, last, fold))
                    self.branches.append(beyond := Branch())
                    self.bifurcations.append(Bifurcation(fold, "fold", 1, [branch, beyond]))
                    branch, crossings = beyond, [c for c in crossings if c is not fold]
                    arc = Arc(self.family, fold, node)
                self._extend(branch, arc, skips_known=is_known)
                for crossing in crossings:
                    self._record(crossing, branch, arc)
                last = node
                if is_known:
                    self._has_met(branch, node, node.x)
                if is_known or not self._has_room(node.place):
                    return
        except LostError as error:
            self._ended(branch, last, str(error))

    def _record(self, node: Node, branch: Branch, arc: Arc) -> None:
        eigenvalues = node.eigenvalues
        critical = eigenvalues.values[np.abs(eigenvalues.values.real) < 10 * eigenvalues.flat]
        count = len(critical) - min(arc.start.eigenvalues.flats, arc.end.eigenvalues.flats)
        is_hopf = np.abs(critical.imag).max(initial=0) > 1e3 * eigenvalues.flat
        bifurcation = Bifurcation(
            node, "Hopf" if is_hopf else "branch point", max(count, 1), [branch]
        )
        self.bifurcations.append(bifurcation)
        if not is_hopf and np.all(eigenvalues.values.real < 10 * eigenvalues.flat):
            self._unexplored.append((bifurcation, arc))

    def _switch(self, bifurcation: Bifurcation, arc: Arc) -> None:
        """Start the branches that leave a branch point. Symmetric copies count as one."""
        node = bifurcation.node
        for heading in self._headings(bifurcation, arc):
            point = on_plane(self.family, node.point + OFFSET * heading, heading, refreshes=8)
            if point is None or np.linalg.norm(point - node.point) > 10 * OFFSET:
                continue
            if not self._is_known(point) and self._has_room(point[-1]):
                self.branches.append(branch := Branch())
                first = Node.at(self.family, point, point - node.point)
                self._join(branch, first, node.point, bifurcation)
                self._follow(branch, first)

    def _headings(self, bifurcation: Bifurcation, arc: Arc) -> Iterator[Array]:
        """Directions in the space of the eigenvalues that cross, at right angles to the branch."""
        node, count = bifurcation.node, bifurcation.multiplicity
        flow = self.family.flow(node.place)
        moving = flow.moving(flow.with_free_outer_row(node.x))
        here, later = (
            self.family.flow(n.place).jacobian(flow.with_free_outer_row(n.x))[:, moving]
            for n in (node, arc.end)
        )
        _, sizes, rows = np.linalg.svd(here[moving])
        soft = rows[sizes < 100 * node.eigenvalues.flat]
        if len(soft) > count:
            # Flat directions are soft too, but stay so along the branch.
            soft = np.linalg.svd(soft @ later.T)[0].T[:count] @ soft
        kernel = np.zeros((len(soft), len(node.point)))
        kernel[:, np.flatnonzero(moving)] = soft
        rng = np.random.default_rng(0)
        for _ in range(min(3 * len(kernel) - 2, 6)):
            heading = rng.standard_normal(len(kernel)) @ kernel
            chord = arc.end.point - arc.start.point
            heading -= chord * (heading @ chord) / (chord @ chord)
            yield from (sign * heading / np.linalg.norm(heading) for sign in (1, -1))

    def _ended(self, branch: Branch, last: Node, reason: str) -> None:
        """A branch that stops has usually met a more symmetric one, which goes on beyond it."""
        flow = self.family.flow(last.place)
        beyond = np.clip(last.place + np.copysign(OFFSET / 4, last.tangent[-1]), 0, SPAN)
        guesses = (
            np.append(flow.without_tiny_parts(last.x, size), beyond) for size in (3 * FADED, OFFSET)
        )
        roots = (at_place(self.family, guess, refreshes=12) for guess in guesses)
        near_roots = (
            p for p in roots if p is not None and np.linalg.norm(p - last.point) < 5 * OFFSET
        )
        if (point := next(near_roots, None)) is not None:
            self._through(point)
            if self._has_met(branch, last, point[:-1]) or self._is_known(last.point, branch):
                return
        self.losses.append((last.place, reason))

    def _has_met(self, branch: Branch, last: Node, parent: Array) -> bool:
        """Join a branch to the bifurcation near its last node, if there is one.

        That may be on record for a symmetric copy, so it is solved for again from `parent`.
        """
        near = (b for b in self.bifurcations if abs(b.node.place - last.place) < OFFSET)
        others = [b for b in near if branch not in b.branches]
        if not others:
            return False
        bifurcation = min(others, key=lambda b: np.abs(b.node.scores - last.scores).max())
        place = bifurcation.node.place
        meeting = at_place(self.family, np.append(parent, place))
        if meeting is None or np.array_equal(meeting, last.point):
            return False
        scores = self.family.flow(place).scores(meeting[:-1])
        if has_met := np.allclose(scores, bifurcation.node.scores, 1e-2, 1e-4):
            self._join(branch, last, meeting, bifurcation)
        return bool(has_met)

    def _join(self, branch: Branch, node: Node, meeting: Array, bifurcation: Bifurcation) -> None:
        """Close the gap between a branch point and the nearest node of a branch."""
        chord = (node.point - meeting) / np.linalg.norm(node.point - meeting)
        outward = replace(node, tangent=node.tangent * np.sign(node.tangent @ chord))
        start = replace(node, point=meeting, tangent=chord, scores=bifurcation.node.scores)
        bifurcation.branches.append(branch)
        self._extend(branch, Arc(self.family, start, outward))

    def _extend(self, branch: Branch, arc: Arc, skips_known: bool = False) -> None:
        self._sample(branch, arc, skips_known)
        branch.arcs.append(arc)

    def _sample(self, branch: Branch, arc: Arc, skips_known: bool = False) -> None:
        """Solve at the requested places that an arc passes."""
        low, high = arc.places
        for index in map(int, np.flatnonzero((low <= self.places) & (self.places <= high))):
            place = self.places[index]
            try:
                point = arc.point_at(place) if arc.length else arc.start.point
            except LostError as error:
                self.losses.append((place, str(error)))
                continue
            if index not in branch.points and not (skips_known and self._is_known(point, branch)):
                branch.points[index] = Point.at(self.family.flow(place), point[:-1])
                self._on_point(branch.points[index])

    def _is_known(self, point: Array, besides: Branch | None = None) -> bool:
        """Whether a branch has this fixed point, up to symmetries and flat directions."""
        flow = self.family.flow(point[-1])
        scores, same = flow.scores(point[:-1]), 100 * flow.precision.residual
        for arc in itertools.chain(*(b.arcs for b in self.branches if b is not besides)):
            ends = np.array([arc.start.scores, arc.end.scores])
            is_near = np.abs(scores - ends.mean(axis=0)) <= 2 * np.ptp(ends, axis=0) + 1e-3
            if arc.places[0] <= point[-1] <= arc.places[1] and is_near.all():
                with contextlib.suppress(LostError):
                    if np.allclose(flow.scores(arc.point_at(point[-1])[:-1]), scores, same, same):
                        return True
        return False
