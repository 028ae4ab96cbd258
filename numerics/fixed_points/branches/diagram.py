"""All the branches that can be reached from a few fixed points, and how they join."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.fixed_points.branches.best import best_at, stretches
from numerics.fixed_points.branches.curves import (
    FIRST,
    Arc,
    Branch,
    LostError,
    Node,
    at_place,
    nodes_from,
    on_plane,
)
from numerics.fixed_points.branches.families import SPAN, Family
from numerics.fixed_points.branches.switching import headings, leads_to, where_unit_vanishes
from numerics.fixed_points.motion import FADED
from numerics.fixed_points.search import Search

MOST_BRANCHES = 24  # after which no more are started at bifurcations
OFFSET = 0.04  # how far from a bifurcation a new branch is picked up
MOST_FAILURES = 3  # of the dynamics to find a new branch where the best one ends


@dataclass(eq=False)
class Bifurcation:
    """A point at which `multiplicity` eigenvalues cross zero, and the `branches` through it."""

    node: Node
    kind: str  # "fold", "branch point" or "Hopf"
    multiplicity: int
    branches: list[Branch]


class Lost(NamedTuple):
    """Where a branch could not be followed further."""

    place: float
    reason: str
    is_stable: bool


class Diagram:
    """Branches through `places`. It is complete up to the moment at which it is interrupted.

    If it is `stable_only`, a branch is followed no further than its first unstable node.
    """

    def __init__(self, family: Family, places: Array, stable_only: bool = False) -> None:
        self.family, self.places, self.stable_only = family, places, stable_only
        self.on_point: Callable[[], None] = lambda: None
        self.branches: list[Branch] = []
        self.bifurcations: list[Bifurcation] = []
        self.losses: list[Lost] = []
        self.searches: list[tuple[float, Search]] = []  # with their places
        self.doubts: list[str] = []  # the warnings of those searches
        self._unexplored: list[tuple[Bifurcation, Arc]] = []
        self._tried: set[float] = set()
        self._failures = 0

    def add(self, place: float, x: Array) -> None:
        """The branch through a fixed point, and those that take over where stability changes."""
        self._through(np.append(x, place))
        while self._unexplored:
            self._switch(*self._unexplored.pop(0))

    def check(self, place: float, search: Search) -> None:
        """Keep a search, and take note if it has seen something better than any branch here."""
        self.searches.append((place, search))
        best = best_at(self.branches, place)
        if best and (doubt := search.doubt(best[1])):
            where = f"at {self.family.parameter} = {self.family.value(place):.6g}"
            self.doubts.append(f"{where}, {doubt}")

    @property
    def starts(self) -> int:
        return sum(search.starts for _, search in self.searches)

    def fill_gaps(self) -> None:
        """Where the best branch ends and none takes over, let the dynamics find the next."""
        while self._failures < MOST_FAILURES:
            gap = next((gap for gap in self._loose_ends() if gap[0] not in self._tried), None)
            if gap is None:
                return
            (place, x), known = gap, len(self.branches)
            self._tried.add(place)
            if point := self.family.search(place).near(x):
                self.add(place, point.x)
            self._failures += len(self.branches) == known

    def _loose_ends(self) -> Iterator[tuple[float, Array]]:
        """Places beyond the end of a stable branch, and the state at that end."""
        found = stretches(self.branches)
        if len(found) == 1 and not found[0].branch:
            yield from ((a.end.place, a.end.x) for b in self.branches[-2:] for a in b.arcs[:1])
        for before, after in itertools.pairwise(found):
            for own, other, sign in ((before, after, 1), (after, before, -1)):
                here, there = (
                    best_at([s.branch], before.high) if s.branch else None for s in (own, other)
                )
                room = other.high - other.low
                if (
                    here
                    and room > 1e-3
                    and not (there and there[1].objective < here[1].objective + 1e-7)
                ):
                    for step in (min(OFFSET, room / 2), *[room / 2] * (there is None)):
                        yield before.high + sign * step, here[1].x

    def gaps(self) -> list[int]:
        """The indices of the places at which no known fixed point is stable."""
        stable = {i for b in self.branches for i, p in b.points.items() if p.is_stable}
        return [index for index in range(len(self.places)) if index not in stable]

    def _through(self, point: Array) -> None:
        if self._is_known(point):
            return
        with contextlib.suppress(LostError):
            node = Node.at(self.family, point, np.eye(len(point))[-1])
            self.branches.append(branch := Branch([Arc(self.family, node, node)]))
            self._sample(branch, node)
            for start in (node.reversed(), node):
                self._follow(branch, start)

    def _has_room(self, node: Node) -> bool:
        if not (has_room := len(self.branches) < MOST_BRANCHES):
            self._lose(node, f"there are more than {MOST_BRANCHES} branches")
        return has_room

    def _lose(self, node: Node, reason: str) -> None:
        self.losses.append(Lost(node.place, reason, node.fixed.is_stable))

    def _follow(self, branch: Branch, last: Node, step: float = FIRST) -> None:
        try:
            for node in nodes_from(self.family, last, self.places, step):
                if self._is_known(node.point, branch):
                    self._arrive(branch, Arc(self.family, last, node), step)
                    return
                if last.tangent[-1] * node.tangent[-1] < 0:
                    branch, last = self._past_fold(branch, Arc(self.family, last, node))
                    if not (self.stable_only or self._has_room(last)):
                        return
                self._extend(branch, Arc(self.family, last, node))
                last = node
                if self.stable_only and not node.eigenvalues.is_stable:
                    return
        except LostError as error:
            self._ended(branch, last, str(error))

    def _arrive(self, branch: Branch, arc: Arc, first_step: float) -> None:
        """An arc has ended on a known branch: past a bifurcation, by a jump, or smoothly."""
        if self._has_met(branch, arc.start, arc.end.x, arc.end.place):
            return
        if (step := min(arc.length, first_step) / 4) > 0.005:
            self._follow(branch, arc.start, step)
        else:
            self._extend(branch, arc, skips_known=True)

    def _past_fold(self, branch: Branch, arc: Arc) -> tuple[Branch, Node]:
        """End a branch at the fold within an arc. Returns the branch that starts there."""
        if not (crossings := arc.crossings()):
            raise LostError("it turns back on itself")
        fold = min(crossings, key=lambda crossing: abs(crossing.tangent[-1]))
        self.bifurcations.append(bifurcation := Bifurcation(fold, "fold", 1, [branch]))
        self._extend(branch, Arc(self.family, arc.start, fold))
        self.branches.append(beyond := Branch())
        bifurcation.branches.append(beyond)
        return beyond, fold

    def _record(self, node: Node, branch: Branch, arc: Arc) -> None:
        eigenvalues = node.eigenvalues
        critical = eigenvalues.values[np.abs(eigenvalues.values.real) < 10 * eigenvalues.flat]
        count = len(critical) - min(arc.start.eigenvalues.flats, arc.end.eigenvalues.flats)
        is_hopf = np.abs(critical.imag).max(initial=0) > 1e3 * eigenvalues.flat
        bifurcation = Bifurcation(
            node, "Hopf" if is_hopf else "branch point", max(count, 1), [branch]
        )
        # A branch that slid onto its parent may have recorded the same point first.
        for twin in list(self.bifurcations):
            is_here = abs(twin.node.place - node.place) < 1e-3 and branch not in twin.branches
            if (
                is_here
                and abs(node.fixed.flow.objective(twin.node.x) - node.fixed.objective) < 1e-10
            ):
                bifurcation.branches += twin.branches
                self.bifurcations.remove(twin)
        self.bifurcations.append(bifurcation)
        if not is_hopf and np.all(eigenvalues.values.real < 10 * eigenvalues.flat):
            self._unexplored.append((bifurcation, arc))

    def _switch(self, bifurcation: Bifurcation, arc: Arc) -> None:
        """Start the branches that leave a branch point. Symmetric copies count as one."""
        node = bifurcation.node
        for heading in headings(node, bifurcation.multiplicity, arc):
            if self.stable_only and len(bifurcation.branches) > 1:
                return
            point = on_plane(self.family, node.point + OFFSET * heading, heading, refreshes=8)
            if point is None or np.linalg.norm(point - node.point) > 10 * OFFSET:
                continue
            if self._is_known(point):
                continue
            with contextlib.suppress(LostError):
                first = Node.at(self.family, point, point - node.point)
                is_wanted = first.eigenvalues.is_stable or not self.stable_only
                if is_wanted and leads_to(first, node.point) and self._has_room(first):
                    self.branches.append(branch := Branch())
                    self._join(branch, first, node.point, bifurcation)
                    self._follow(branch, first)

    def _ended(self, branch: Branch, last: Node, reason: str) -> None:
        """A branch that stops has usually met a more symmetric one, which goes on beyond it."""
        flow = last.fixed.flow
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
            if self._has_met(branch, last, point[:-1], beyond) or self._is_known(
                last.point, branch
            ):
                return
            if vanished := where_unit_vanishes(self.family, last):
                self.bifurcations.append(
                    bifurcation := Bifurcation(vanished, "branch point", 1, [])
                )
                self._join(branch, last, vanished.point, bifurcation)
                return
        self._lose(last, reason)

    def _has_met(self, branch: Branch, last: Node, parent: Array, beyond: float) -> bool:
        """Join a branch to a bifurcation between its last node and about the place `beyond`.

        That may be on record for a symmetric copy, so it is solved for again from `parent`.
        """
        reach, middle = abs(beyond - last.place) / 2 + OFFSET / 2, (beyond + last.place) / 2
        near = (b for b in self.bifurcations if abs(b.node.place - middle) < reach)
        others = [b for b in near if branch not in b.branches]
        if not others:
            return False
        bifurcation = min(
            others, key=lambda b: np.abs(b.node.fixed.invariants - last.fixed.invariants).max()
        )
        place = bifurcation.node.place
        meeting = at_place(self.family, np.append(parent, place))
        if meeting is None or np.array_equal(meeting, last.point):
            return False
        flow = self.family.flow(place)
        known, invariants = bifurcation.node.fixed, flow.invariants(meeting[:-1])
        # The root is degenerate, so only the objective, which is stationary, keeps its digits.
        gap = abs(flow.objective(meeting[:-1], invariants) - known.objective)
        is_level = gap < flow.precision.copy * (0.1 if flow.descends and not flow.is_noisy else 100)
        is_copy = is_level and np.allclose(invariants, known.invariants, 1e-2, 1e-4)
        if has_met := is_copy and leads_to(last, meeting):
            self._join(branch, last, meeting, bifurcation)
        return bool(has_met)

    def _join(self, branch: Branch, node: Node, meeting: Array, bifurcation: Bifurcation) -> None:
        """Close the gap between a branch point and the nearest node of a branch."""
        chord = (meeting - node.point) / np.linalg.norm(meeting - node.point)
        start = node if node.tangent @ chord > 0 else node.reversed()
        fixed = replace(node.fixed, flow=bifurcation.node.fixed.flow, x=meeting[:-1])
        # This close to a branch point, the eigenvalues are lost in rounding.
        self.bifurcations = [
            b
            for b in self.bifurcations
            if b.branches != [branch] or abs(b.node.place - meeting[-1]) > 1e-4
        ]
        bifurcation.branches.append(branch)
        self._sample(branch, start)
        end = Node(meeting, chord, node.matrix, fixed)
        self._extend(branch, Arc(self.family, start, end), is_join=True)

    def _extend(
        self, branch: Branch, arc: Arc, skips_known: bool = False, is_join: bool = False
    ) -> None:
        """Add an arc, cut at the requested places and at the bifurcations."""
        nodes = [arc.start, *self._inner_nodes(arc), arc.end]
        for start, end in itertools.pairwise(nodes):
            is_foreign = skips_known and self._is_known(end.point, branch)
            is_last = is_join and end is arc.end
            if is_last:  # the branch point's own eigenvalues say nothing about this branch
                end = replace(end, fixed=replace(end.fixed, eigenvalues=start.eigenvalues))
            cuts = [] if is_foreign or is_last else self._cuts(branch, Arc(self.family, start, end))
            ends = itertools.pairwise([start, *cuts, end])
            branch.arcs += [Arc(self.family, *pair) for pair in ends]
            if is_foreign:
                return
            if not is_last:
                self._sample(branch, end)

    def _inner_nodes(self, arc: Arc) -> list[Node]:
        (low, high), nodes = arc.places, []
        inner = self.places[(low < self.places) & (self.places < high)]
        for place in sorted(inner, key=lambda place: abs(place - arc.start.place)):
            share = (place - arc.start.place) / (arc.end.place - arc.start.place)
            try:
                heading = (1 - share) * arc.start.tangent + share * arc.end.tangent
                nodes.append(Node.at(self.family, arc.point_at(place), heading))
            except LostError as error:
                self.losses.append(Lost(place, str(error), arc.is_stable))
        return nodes

    def _cuts(self, branch: Branch, arc: Arc) -> list[Node]:
        """Record the bifurcations within an arc. Every change of stability is one."""
        found: list[Node] = []
        with contextlib.suppress(LostError):
            ends = arc.start.place, arc.end.place
            is_listed = any(abs(b.node.place - e) < 1e-6 for b in self.bifurcations for e in ends)
            found = arc.crossings(at_ends=not is_listed)
        listed = {b.node for b in self.bifurcations} | {*found}
        for start, end in itertools.pairwise([arc.start, *found, arc.end]):
            changes = start.eigenvalues.is_stable != end.eigenvalues.is_stable
            if changes and listed.isdisjoint((start, end)):
                found.append(Arc(self.family, start, end).change_of_stability())
        for node in found:
            self._record(node, branch, arc)
        return sorted(found, key=lambda node: float(np.linalg.norm(node.point - arc.start.point)))

    def _sample(self, branch: Branch, node: Node) -> None:
        """Keep a node if it lies at a requested place."""
        for index in np.flatnonzero(self.places == node.place).tolist():
            if index not in branch.points:
                branch.points[index] = node.fixed
                self.on_point()

    def _is_known(self, point: Array, besides: Branch | None = None) -> bool:
        """Whether a branch has this fixed point, up to symmetries and flat directions."""
        flow, place = self.family.flow(point[-1]), float(point[-1])
        arcs = [arc for b in self.branches if b is not besides for arc in b.arcs_at(place)]
        invariants = flow.invariants(point[:-1]) if arcs else np.empty(2)
        for arc in arcs:
            first, last = arc.start.fixed.invariants[0], arc.end.fixed.invariants[0]
            is_near = abs(invariants[0] - (first + last) / 2) <= 2 * abs(last - first) + 1e-3
            if (
                is_near
                and (other := arc.fixed_point(place))
                and flow.are_copies(invariants, other.invariants)
            ):
                return True
        return False
