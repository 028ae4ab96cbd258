"""The generated kernels of the equations of motion, bound to the arrays that they share."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import sympy as sp

from numerics.checks import Array
from numerics.codegen import equations, loops, native
from numerics.codegen.steps import Step, allocate, in_turn, joined, move
from numerics.gaussian.averages import Plan, Workspace
from numerics.gaussian.matrices import without_rounding
from numerics.ode.layout import Layout, State
from numerics.ode.modes import Modes
from numerics.ode.rows import check_covariances, replace_by_rates
from numerics.problem.mixture import Mixture
from numerics.problem.rule import Rule
from theory.dynamics import symbols
from theory.dynamics.motion import Motion
from theory.rules import switches

ROWS = 64  # states that one compiled call evaluates


def tunable(rule: Rule, mixture: Mixture, modes: Modes) -> Array:
    """The numbers that kernels read anew at each call: the rule's `scalars`, the priors, and the
    spectrum."""
    tables = _tables(mixture, modes).values()
    return np.concatenate([[*rule.scalars.values()], *map(np.ravel, tables)])


def _tables(mixture: Mixture, modes: Modes) -> dict[str, Array]:
    spectrum = {"rho": modes.rho, "noise_rho": modes.noise_rho, "trace": modes.trace}
    return {"P": mixture.priors} | spectrum


class Kernels:
    """What evaluates a vector field, for any `values` of the `tunable` numbers.

    Attributes
    ----------
    state, change
        The state that was loaded last, and its rates. A teacher's rows follow the others.
    M, Q
        Its order parameters, for all rows.
    """

    def __init__(
        self,
        mixture: Mixture,
        modes: Modes,
        layout: Layout,
        rule: Rule,
        averages: Plan,
        squared_radii: Array,
    ) -> None:
        self.layout, self._keeps_norms, model = layout, rule.keeps_norms, averages[0].model
        self._motion = Motion(model, mixture.shared, symbols.batch if rule.batch > 1 else sp.S.One)
        places = layout.widened(modes.teacher.shape[1])
        self._flat_state, self.state = _blocks(places)
        self._flat_change, self.change = _blocks(places)
        self._places = np.concatenate([block.ravel() for block in places])
        self._firsts = np.unique(self._places, return_index=True)[1][: layout.size]
        self._source = np.hstack(
            [np.zeros(layout.size + 1), modes.teacher.ravel(), mixture.teacher_bias]
        )

        read: dict[str, Any] = rule.tables  # by the signals
        shapes = {name: part.shape for name, part in _tables(mixture, modes).items()}
        self.values = allocate(read, dict.fromkeys(rule.scalars, (1,)) | shapes)
        read |= self._numbers(self.state, "")
        read |= {word.name: np.zeros(layout.width) for word in model.rule.overlaps}
        tasks, y = mixture.tasks.of_cluster, mixture.targets
        self.space = Workspace(averages, y, layout.width, mixture.shared, tasks, **read)

        hidden = np.pad(mixture.teacher_hidden, [(layout.rows, 0), (0, 0)])
        given = {"mu": modes.centres, "p": modes.share, "Q_hidden": hidden @ hidden.T}
        common = self.space.arrays | {n: np.ascontiguousarray(part) for n, part in given.items()}
        common |= {"w": self.state.w, "S": self.state.S, "dw": self.change.w, "dS": self.change.S}
        self._of_law: dict[str, Any] = common | {"b": self.state.b, "units": len(self.state.b)}
        self._of_rule = common | self._numbers(self.change, "d")
        self._of_rule |= {"n_batch": rule.batch, "squared_radius": squared_radii}

        self._gather = move(self._source, self._flat_state, self._places)
        law = self._law("M", "Q_noise", "Q", "mean", "cov")
        overlaps = [self._part("overlaps")] if model.rule.overlaps else []
        self.M, self.Q, self._noise = (self._of_law[name] for name in ("M", "Q", "Q_noise"))
        self._is_broken = np.zeros(1)
        check = native.Call(
            check_covariances,
            matrices=self._noise.reshape(-1, *self._noise.shape[-2:]),
            work=np.zeros((layout.rows, layout.rows)),
            is_broken=self._is_broken,
        )
        self._load = in_turn(self._gather, law, *overlaps, check)

    def _numbers(self, blocks: State, prefix: str) -> dict[str, Array]:
        """v, b and the rule's own numbers, by their names in generated code."""
        names = (prefix + table for table in self._motion.model.rule.tables.values())
        return dict(zip(names, (blocks.v, blocks.b[: self.layout.width], *blocks.own), strict=True))

    def _law(self, *names: str) -> native.Call:
        motion = Motion(self._motion.model.for_scores, self._motion.shared)
        code = equations.kernel_source(equations.law_formulas, motion, names)
        return loops.bound(code, self._of_law)

    def _part(self, *names: str) -> native.Call:
        code = equations.kernel_source(equations.rate_formulas, self._motion, names)
        return loops.bound(code, self._of_rule)

    def load(self, x: Array) -> None:
        """Put a state in the arrays, with its order parameters and the law of its fields."""
        self._source[: len(x)] = x
        self._load()
        if self._is_broken[0]:  # a solver's trial step can leave the covariances
            own = ..., slice(self.layout.rows), slice(self.layout.rows)
            repair = without_rounding(self._noise[own], self.Q[own]) - self._noise[own]
            self.Q[own] += repair
            self.space.arrays["cov"][own] += repair

    def rates(self, x: Array) -> Array:
        """The rates of one state."""
        self.load(x)
        for step in self._steps:
            step()
        return self._flat_change.take(self._firsts)

    def linear_rates(self, x: Array) -> Array:
        """The rates with the last averages and overlaps. Those of the vectors are linear."""
        self._source[: len(x)] = x
        self._gather()
        for step in self._linear:
            step()
        return self._flat_change.take(self._firsts)

    def thresholds(self) -> Array:
        """The values of the rule's `thresholds` at the last evaluation."""
        call, values = self._thresholds
        call()
        return values.copy()

    @functools.cached_property
    def _thresholds(self) -> tuple[native.Call, Array]:
        shape = (
            len(self.M),
            *self.space.arrays["v"].shape[: 1 + self._motion.model.target.many_outputs],
        )
        count = len(switches.thresholds(self._motion.model.rule))
        values = allocate(self._of_rule, {f"threshold{i}": shape for i in range(count)})
        return self._part("thresholds"), values

    def order_parameter_rates(self, change: Array) -> tuple[Array, Array]:
        """dM/dt and dQ/dt for all rows, if the state that was loaded has these rates."""
        self._flat_change[:] = np.append(change, 0).take(self._places, mode="clip")
        self._law("dM", "dQ")()
        return self._of_law["dM"], self._of_law["dQ"]

    @property
    def is_compiled(self) -> bool:
        """Whether all steps of an evaluation have been joined into one compiled call."""
        return len(self._steps) == 1 and isinstance(self._steps[0], native.Call)

    def rates_of_rows(self, states: Array) -> Array:
        """The rates of many states, with no return to Python between them if all is compiled."""
        if not self.is_compiled:
            return np.array([*map(self.rates, states)]).reshape(states.shape)
        (call, rows, count), out = self._each_row, np.empty(states.shape)
        for start in range(0, len(states), ROWS):
            part = states[start : start + ROWS]
            rows[: len(part), :-1], count[0] = part, len(part)
            call()
            out[start : start + ROWS] = rows[: len(part), :-1]
            for index in rows[: len(part), -1].nonzero()[0]:
                out[start + index] = self.rates(part[index])
        return out

    @functools.cached_property
    def _each_row(self) -> tuple[native.Call, Array, Array]:
        rows, count = np.zeros((ROWS, self.layout.size + 1)), np.zeros(1, np.int64)
        call = native.Call(
            replace_by_rates,
            rows=rows,
            count=count,
            source=self._source,
            load=self._load,
            is_broken=self._is_broken,
            evaluate=self._steps[0],
            rates=self._flat_change,
            firsts=self._firsts,
        )
        return call, rows, count

    @functools.cached_property
    def _linear(self) -> list[Step]:
        on_sphere = [self._part("on_sphere")] if self._keeps_norms else []
        return [self._part("rates"), *on_sphere]

    @functools.cached_property
    def _steps(self) -> list[Step]:
        free, *on_sphere = self._linear
        shrinking = [self._part("Lambda")] if on_sphere else []
        return joined([*self.space.steps, free, *shrinking, *on_sphere])


def _blocks(like: State) -> tuple[Array, State]:
    """A vector of zeros, and blocks of those shapes that are its parts."""
    blocks: dict[str, Array] = {}
    whole = allocate(blocks, {name: part.shape for name, part in like._asdict().items()})
    return whole, State(**blocks)
