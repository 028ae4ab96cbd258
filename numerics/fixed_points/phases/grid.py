"""Scans along the lines of a grid, which hand their best fixed points to those they cross."""

import itertools
from collections.abc import Callable

import numpy as np

from numerics.checks import Array
from numerics.fixed_points.branches.best import best_at
from numerics.fixed_points.branches.changes import changes
from numerics.fixed_points.branches.curves import Branch
from numerics.fixed_points.branches.diagram import Diagram
from numerics.fixed_points.branches.families import SPAN, Axis, Family
from numerics.fixed_points.settling import FixedPoint
from numerics.fixed_points.study import Study
from numerics.solvers.boundaries import Transition

NONE = "none"  # the phase in which no stable fixed point was found
WIDEST = SPAN / 5  # between two lines
SEARCHES = 3  # along each axis

Best = tuple[Branch, FixedPoint] | None


class ScanGrid:
    """`lines[a][p]` runs along the axis a, at the place p of the other."""

    def __init__(self, study: Study, on_step: Callable[[], None]) -> None:
        self.study, self._on_step = study, on_step
        self.axes = [Axis(values) for values in study.ranges.values()]
        self.lines: tuple[dict[float, Diagram], ...] = ({}, {})
        self._best: dict[tuple[Diagram, float], tuple[int, Best]] = {}
        self._handed: set[tuple[Diagram, FixedPoint]] = set()
        for axis, values in enumerate(study.ranges.values()):
            for low, high in itertools.pairwise(np.sort(self.axes[axis].place(values))):
                for place in np.linspace(low, high, 2 + int((high - low) / WIDEST - 1e-9)):
                    self.add_line(1 - axis, float(place))

    def add_line(self, axis: int, place: float) -> None:
        """An empty line along an axis, at that place of the other."""
        (name, values), (other, _) = (list(self.study.ranges.items())[a] for a in (axis, 1 - axis))
        family = Family(self.study, name, values, **{other: self.axes[1 - axis].value(place)})
        self.lines[axis].setdefault(place, Diagram(family, np.empty(0), stable_only=True))

    def places(self, axis: int) -> list[float]:
        """Where lines cross an axis."""
        return sorted(self.lines[1 - axis])

    def search(self, starts: int | None) -> None:
        """Search at a few crossings."""
        for first, second in itertools.product(*(_spread(self.places(axis)) for axis in (0, 1))):
            line = self.lines[1][first]
            search = line.family.search(second)
            search.explore(starts or max(search.usual_starts // 4, 6), wanted=1)
            search.explore_near_the_centres()
            if search.limit.field.units_can_fade:
                search.add(np.zeros((1, search.limit.layout.size)), wanted=1)
            if best := search.best():
                self._add(line, second, best)
            line.check(second, search)

    def _add(self, line: Diagram, place: float, point: FixedPoint) -> None:
        self._handed.add((line, point))
        line.add(place, point.x)
        self._on_step()

    def best(self, line: Diagram, place: float) -> Best:
        """The best branch of a line at a place, and its fixed point."""
        if self._best.get((line, place), (-1,))[0] != len(line.branches):
            self._best[line, place] = len(line.branches), best_at(line.branches, place)
        return self._best[line, place][1]

    def exchange(self) -> None:
        """Give each line any better fixed point of the lines that cross it, until all agree."""
        while self._has_grown(self._hand_over) or self._has_grown(self._fill_gaps):
            pass

    def _has_grown(self, action: Callable[[], None]) -> bool:
        before = sum(len(line.branches) for line in self.every_line())
        action()
        return before < sum(len(line.branches) for line in self.every_line())

    def _fill_gaps(self) -> None:
        for line in self.every_line():
            line.fill_gaps()

    def _hand_over(self) -> None:
        for first, second in itertools.product(self.places(0)[::-1], self.places(1)[::-1]):
            sides = (self.lines[0][second], first), (self.lines[1][first], second)
            for giver, taker in itertools.permutations(sides):
                own, offered = self.best(*taker), self.best(*giver)
                if not offered or (taker[0], offered[1]) in self._handed:
                    continue
                margin = offered[1].flow.precision.copy / 10
                if not own or offered[1].objective < own[1].objective - margin:
                    self._add(*taker, offered[1])

    def every_line(self) -> list[Diagram]:
        return [line for lines in self.lines for line in lines.values()]

    def transitions(self) -> list[Transition]:
        """Every point of a line at which another branch becomes the best."""
        found = []
        for axis, lines in enumerate(self.lines):
            for place, line in lines.items():
                for change in changes(line):
                    below, above = (branch.name if branch else NONE for branch in change.branches)
                    point = (change.place, place) if axis == 0 else (place, change.place)
                    found.append(Transition(point, axis, (below, above), change.kind))
        return found


def _spread(places: list[float]) -> Array:
    return np.array(places)[np.linspace(len(places) - 1, 0, SEARCHES).round().astype(int)]
