"""One curve of fixed points, followed by pseudo-arclength continuation."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import brentq

from numerics.checks import Array
from numerics.fixed_points.branches.families import SPAN, Family
from numerics.fixed_points.motion import FADED
from numerics.fixed_points.names import name_of
from numerics.fixed_points.settling import FixedPoint
from numerics.fixed_points.stability import Eigenvalues, eigenvalues_at
from numerics.solvers.roots import Inverse, newton

SHORTEST, FIRST, LONGEST = 1e-4, 0.1, 0.4  # steps along a curve
MOST_BEND = 0.3
MOST_NODES = 600
UNBOUNDED = 1e3  # a weight
SHRINKS = 1e-3  # the least `Node.shrinking` of a unit that is fading


class LostError(ArithmeticError):
    """A curve could not be followed further. The message says why."""


@dataclass(frozen=True, eq=False)
class Node:
    """A state with its place appended, the unit tangent there, and `Family.derivative`."""

    point: Array
    tangent: Array
    matrix: Array
    fixed: FixedPoint

    @classmethod
    def at(cls, family: Family, point: Array, heading: Array) -> Node:
        """`heading` is roughly the tangent, and chooses among any flat directions."""
        flow, x, matrix = family.flow(point[-1]), point[:-1], family.derivative(point)
        if not np.isfinite(matrix).all():
            raise LostError("its equations cannot be evaluated")
        tangent = heading * np.append(flow.moving(x), True)
        tangent -= Inverse(matrix).above(flow.precision.flat) @ (matrix @ tangent)
        tangent /= np.linalg.norm(tangent) or 1
        # Under a weight decay, only a symmetry keeps a direction flat all along a branch.
        is_probed = not (flow.descends and flow.decay) or flow.field.rule.keeps_norms
        eigenvalues = eigenvalues_at(flow, x, matrix[:, :-1])
        return cls(
            point, tangent, matrix, FixedPoint(flow, x, eigenvalues, matrix[:, :-1], is_probed)
        )

    def reversed(self) -> Node:
        return replace(self, tangent=-self.tangent)

    def shrinking(self) -> Array:
        """How fast the size of each unit falls along the tangent."""
        sizes = self.fixed.flow.sizes
        return (sizes(self.x) - sizes(self.x + 1e-7 * self.tangent[:-1])) / 1e-7

    @property
    def eigenvalues(self) -> Eigenvalues:
        return self.fixed.eigenvalues

    @property
    def x(self) -> Array:
        return self.point[:-1]

    @property
    def place(self) -> float:
        return float(self.point[-1])


def at_place(
    family: Family, guess: Array, matrix: Array | None = None, refreshes: int = 3
) -> Array | None:
    """The point of a curve near `guess`, at the same place."""
    if family.flow(guess[-1]).rests_on_a_kink(guess[:-1]):
        return guess
    x = family.flow(guess[-1]).root(
        guess[:-1], None if matrix is None else matrix[:, :-1], refreshes
    )
    return None if x is None else np.append(x, guess[-1])


def on_plane(
    family: Family, guess: Array, normal: Array, matrix: Array | None = None, refreshes: int = 2
) -> Array | None:
    """The point near `guess` where a curve crosses the plane through it. This passes folds."""
    flow = family.flow(guess[-1])
    point = newton(
        lambda point: np.append(family(point), normal @ (point - guess)),
        lambda point: np.vstack([family.derivative(point), normal]),
        guess,
        flow.precision.residual,
        flow.precision.flat,
        None if matrix is None else np.vstack([matrix, normal]),
        refreshes,
    )
    if point is None or not 0 <= point[-1] <= SPAN:
        return None
    x = family.flow(point[-1]).admissible(point[:-1])
    return None if x is None else np.append(x, point[-1])


def corrected(family: Family, guess: Array, tangent: Array, matrix: Array) -> Array | None:
    """A point near `guess`. The place is held if it can be, for a new flow may be slow to make."""
    if abs(tangent[-1]) > 0.7:
        return at_place(family, guess, matrix, refreshes=1)
    return on_plane(family, guess, tangent, matrix, refreshes=1)


def nodes_from(family: Family, node: Node, stops: Array, length: float = FIRST) -> Iterator[Node]:
    """The nodes that follow `node` to the end of the range. They fall on `stops` if they can."""
    for _ in range(MOST_NODES):
        slope = node.tangent[-1]
        edge = SPAN if slope > 0 else 0.0
        if node.place == edge:
            return
        if np.abs(node.x).max() > UNBOUNDED:
            raise LostError("its weights grow without bound")
        # Steps may be longer where the weights are large, or hardly move.
        speed = max(float(np.linalg.norm(node.tangent[:-1])), 0.01)
        longest = LONGEST * max(1, np.linalg.norm(node.x) / 4, 0.04 / speed)
        length = min(length, longest, _room(node))
        if length < SHORTEST:
            raise LostError("no step along it converges")
        guess, ahead = node.point + length * node.tangent, (stops - node.place) * np.sign(slope)
        reached = stops[(0.3 * length * abs(slope) < ahead) & (ahead < 1.2 * length * abs(slope))]
        stop = reached[np.argmax(reached * slope)] if len(reached) and abs(slope) > 0.2 else None
        if not 1e-6 < guess[-1] < SPAN - 1e-6 and abs(edge - node.place) < 2 * length * abs(slope):
            stop = edge
        if stop is None:
            point = corrected(family, guess, node.tangent, node.matrix)
        else:
            guess = np.append(node.x + (stop - node.place) / slope * node.tangent[:-1], stop)
            point = at_place(family, guess, node.matrix, refreshes=1)
        if point is not None and np.linalg.norm(point - guess) < 0.25 * length:
            following = Node.at(family, point, node.tangent)
            if (bend := _bend(node, following, family.stride)) < MOST_BEND:
                yield (node := following)
                length *= 1.8 if bend < MOST_BEND / 2 else 1.0
                continue
        length /= 2.5
    raise LostError(f"it takes more than {MOST_NODES} steps")


def _bend(before: Node, after: Node, stride: float) -> float:
    """The relative change of the tangent, in the state alone if that is larger.

    A branch of ReLUs meets its parent at a corner, which a narrow range of the parameter would
    flatten until a step could pass from one to the other unnoticed.
    """
    change = after.tangent - before.tangent
    speed = max(np.linalg.norm(node.tangent[:-1]) for node in (before, after))
    noise = max(10 * np.sqrt(before.eigenvalues.flat), 0.1 * stride)
    return float(max(np.linalg.norm(change), np.linalg.norm(change[:-1]) / (speed + noise)))


def _room(node: Node) -> float:
    """The longest step that takes no unit through zero, where it would fall dormant."""
    flow = node.fixed.flow
    sizes, shrinking = flow.sizes(node.x), node.shrinking()
    fading = (shrinking > SHRINKS) & flow.field.units_can_fade
    if np.any(sizes[fading] < FADED):
        raise LostError("a unit fades to zero")
    return float(np.min(0.8 * sizes[fading] / shrinking[fading], initial=np.inf))


@dataclass(frozen=True, eq=False)
class Arc:
    """The stretch of a curve between two neighbouring nodes, by a fraction s from 0 to 1."""

    family: Family
    start: Node
    end: Node
    known_objectives: dict[float, float] = field(default_factory=dict)  # by place

    @functools.cached_property
    def is_stable(self) -> bool:
        """One end may be a bifurcation, which can have a way down."""
        ends = sorted([self.start.fixed, self.end.fixed], key=lambda end: end.eigenvalues.is_slow)
        return all(end.eigenvalues.is_stable for end in ends) and any(e.is_stable for e in ends)

    @property
    def objectives(self) -> tuple[float, float]:
        return self.start.fixed.objective, self.end.fixed.objective

    @functools.cached_property
    def places(self) -> tuple[float, float]:
        return min(self.start.place, self.end.place), max(self.start.place, self.end.place)

    @functools.cached_property
    def length(self) -> float:
        return float(np.linalg.norm(self.end.point - self.start.point))

    @functools.cached_property
    def _cubic(self) -> Array:
        """The coefficients of 1, s, s² and s³ in a curve through both ends along the tangents."""
        chord = self.end.point - self.start.point
        first, last = (self.length * node.tangent for node in (self.start, self.end))
        rises = first, 3 * chord - 2 * first - last, first + last - 2 * chord
        return np.array([self.start.point, *rises])

    def _guess(self, s: float) -> tuple[Array, Array]:
        """Roughly the point, and the unit tangent."""
        tangent = [0, 1, 2 * s, 3 * s * s] @ self._cubic
        return [1, s, s * s, s**3] @ self._cubic, tangent / np.linalg.norm(tangent)

    def _matrix(self, s: float) -> Array:
        # A blend of the two would lose the null space that flat directions give each of them.
        return (self.start if s < 0.5 else self.end).matrix

    def node(self, s: float) -> Node:
        guess, tangent = self._guess(s)
        point = corrected(self.family, guess, tangent, self._matrix(s))
        if point is None or np.linalg.norm(point - guess) > 0.25 * self.length + 1e-6:
            raise LostError("it does not converge between two of its points")
        return Node.at(self.family, point, tangent)

    def point_at(self, place: float, depth: int = 8) -> Array:
        """The point at a place between the ends."""
        ends = np.array([self.start.place, self.end.place]) - place
        if ends.prod() > -1e-28:
            return np.append((self.start, self.end)[np.abs(ends).argmin()].x, place)
        _, first, second, third = self._cubic[:, -1].tolist()
        s = brentq(lambda s: ends[0] + s * (first + s * (second + s * third)), 0, 1)
        guess = np.append(self._guess(s)[0][:-1], place)
        point = at_place(self.family, guess, self._matrix(s))
        # Near an end, another branch may be as close as that end is.
        if (
            point is not None
            and np.linalg.norm(point - guess) < 0.2 * self.length * min(s, 1 - s) + 1e-6
        ):
            return point
        if depth == 0:
            raise LostError("it does not converge between two of its points")
        middle = self.node(0.5)
        ends_of_half = (
            (self.start, middle) if ends[0] * (middle.place - place) <= 0 else (middle, self.end)
        )
        return Arc(self.family, *ends_of_half).point_at(place, depth - 1)

    def fixed_point(self, place: float) -> FixedPoint | None:
        """The fixed point at a place, with the eigenvalues of the nearer end; None if not found."""
        nearer = min(self.start, self.end, key=lambda node: abs(node.place - place))
        if nearer.place == place:
            return nearer.fixed
        with contextlib.suppress(LostError):
            return replace(nearer.fixed, flow=self.family.flow(place), x=self.point_at(place)[:-1])
        return None

    def change_of_stability(self) -> Node:
        """The last stable node, by bisection: for where no one eigenvalue can be followed."""
        ends = sorted(
            [(0.0, self.start), (1.0, self.end)], key=lambda e: e[1].eigenvalues.is_stable
        )
        with contextlib.suppress(LostError):
            while abs(ends[0][0] - ends[1][0]) * self.length > 1e-9:
                node = self.node(s := (ends[0][0] + ends[1][0]) / 2)
                ends[node.eigenvalues.is_stable] = s, node
        return ends[1][1]

    def crossings(self, at_ends: bool = False) -> list[Node]:
        """The nodes at which eigenvalues change sign, in their order along the arc. Those `at_ends`
        are within rounding of one."""
        flats = min(self.start.eigenvalues.flats, self.end.eigenvalues.flats)
        before, after = (node.eigenvalues.without(flats).real for node in (self.start, self.end))
        flat = self.start.eigenvalues.flat
        found: list[Node] = []
        for rank, (first, last) in enumerate(zip(before, after, strict=False)):
            if max(first, last) <= flat:
                break

            def growth(node: Node, rank: int = rank) -> float:
                return node.eigenvalues.without(flats).real[rank]

            # A multiple eigenvalue has been located with the first of its ranks.
            is_new = all(abs(growth(node)) > 10 * flat for node in found)
            if min(first, last) < -flat and is_new:
                found.append(self._zero_of(growth))
            elif min(first, last) <= flat and is_new and at_ends:
                with contextlib.suppress(LostError, ValueError):
                    found.append(self._zero_of(growth, beyond=1e-4))
        return sorted(found, key=lambda node: float(np.linalg.norm(node.point - self.start.point)))

    def _zero_of(self, test: Callable[[Node], float], beyond: float = 0.0) -> Node:
        nodes = {0.0: self.start, 1.0: self.end}

        def at(s: float) -> float:
            if s not in nodes:
                nodes[s] = self.node(s)
            # Below the rounding of the eigenvalues, more steps would gain nothing.
            return (
                value if abs(value := test(nodes[s])) > self.start.eigenvalues.flat / 2000 else 0.0
            )

        return nodes[brentq(at, -beyond, 1 + beyond, xtol=1e-10, disp=False, maxiter=30)]


@dataclass(eq=False)
class Branch:
    """A curve without folds. `points` has its fixed points by the index of the requested place."""

    arcs: list[Arc] = field(default_factory=list)
    points: dict[int, FixedPoint] = field(default_factory=dict)

    def arcs_at(self, place: float) -> list[Arc]:
        return [arc for arc in self.arcs if arc.places[0] <= place <= arc.places[1]]

    @property
    def name(self) -> str:
        """By a few of its points: stable ones if it has any."""
        arcs = [arc for arc in self.arcs if arc.is_stable] or self.arcs
        points = [arc.end.fixed for arc in arcs[:: len(arcs) // 4 + 1]] or [*self.points.values()]
        return name_of((point.flow, point.x) for point in points)
