"""The learning rule: its text with the values of its constants. SGD is one."""

from __future__ import annotations

import copy
import difflib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import sympy as sp

from numerics import checks
from numerics.checks import Array
from numerics.errors import AccuracyWarning, InputError, warn
from numerics.problem.constants import checked, clock_of, function_of, schedule_of, shapes_of
from numerics.problem.network import Network
from numerics.problem.schedule import Schedule
from numerics.problem.stretches import peak
from theory.dynamics.loss import read_loss
from theory.reading.tokens import greek_name
from theory.rules import descent, words
from theory.rules.steps import SGD as SGD_TEXT
from theory.rules.steps import SGD_STEPS, Steps, steps_of
from theory.rules.switches import compares_units

Rate = Any  # a number, or a formula in t as text
OPTIONS = {"loss": "squared", "batch": 1, "spherical": False, "gradient_flow": False}
# What results call their own variables and dimensions, so that no number of a rule can.
RESERVED = {"M", "Q", "R", "T", "bias", "pmse", "error", "loss", "oracle_error", "time", "run"}
RESERVED |= {"unit", "unit2", "cluster", "output", "teacher_unit", "component", "mode", "branch"}
RESERVED |= {"objective", "residual", "stable", "norm", "angle", "tilt", "best", "name", "sigma"}
RESERVED |= {"task", "task_share", "pmse_by_task", "error_by_task", "loss_by_task"}


class Rule:
    """A learning rule, as a paper states one step of it. It goes wherever an `SGD` does.

    Each line is about one unit, and its right side has the values from before the step::

        Rule('''
            e = phi - y
            w -= eta*e*B*g'(lambda)*x/sqrt(D)
            v -= eta*e*g(lambda)/D
        ''', eta=0.5, B=[1, -0.6])

    The manual lists the words of a rule. It is refused if it has no limit as D grows.

    Parameters
    ----------
    loss, batch, spherical, gradient_flow
        As for `SGD`. The loss is what results report, and what `h` and `slope` are slopes of.
    constants
        The value of each other name in the text: a number, a formula in t, a list with a value
        for each unit, or a table with a row for each unit and a column for each output.
    """

    text: str
    loss: str
    batch: int
    spherical: bool
    gradient_flow: bool
    constants: dict[str, Any]
    _held: dict[str, Any]  # values that stand in for schedules, and for the starts of numbers

    def __init__(
        self,
        /,
        text: str,
        loss: str = "squared",
        batch: int = 1,
        spherical: bool = False,
        gradient_flow: bool = False,
        **constants: Any,
    ) -> None:
        constants = {greek_name(name): value for name, value in constants.items()}
        vars(self).update(
            text=checks.instance("text", text, str),
            constants={name: checked(name, value) for name, value in constants.items()},
            loss=str(read_loss(loss)),
            batch=checks.count("batch", batch),
            spherical=checks.flag("spherical", spherical),
            gradient_flow=checks.flag("gradient_flow", gradient_flow),
            _held={},
        )
        needed = self.steps.constants
        for name in (name for name in needed if name not in constants):
            if name in ("text", *OPTIONS):
                raise InputError(f"{name} is an argument of Rule, so a constant needs another name")
            close = difflib.get_close_matches(name, [*constants, *words.FIXED], n=1)
            hint = f"; did you mean {close[0]}?" if close else f", as in Rule(…, {name}=1)"
            raise InputError(f"the rule holds {name}, which needs a value{hint}")
        for name in (name for name in constants if name not in needed):
            known = ", ".join(needed) or "none"
            raise InputError(f"the rule has no constant {name}; its constants are: {known}")
        for name in RESERVED.intersection([*self.steps.numbers, *self.steps.vectors]):
            raise InputError(f"results use the name {name}, so the rule's own state needs another")
        self._require_lawful_draws()

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a rule cannot change: make another with changed({name}=…)")

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make this rule."""
        return {"text": self.text} | self.options | self.constants

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.settings == other.settings

    def __hash__(self) -> int:
        return hash(frozenset(self.settings.items()))

    def __repr__(self) -> str:
        given = (f", {name}={value!r}" for name, value in (self.options | self.constants).items())
        return f"Rule({self.text!r}{''.join(given)})"

    def changed(self, **settings: Any) -> Self:
        """The same rule with other constants, or another loss, batch or flag."""
        return type(self)(**self.settings | settings)

    def tuned(self, **constants: float) -> Self:
        """The same, quickly, for numbers that need no check."""
        return self._twin(constants=self.constants | constants)

    def holding(self, values: dict[str, Any]) -> Self:
        """With fixed values for the named `scalars`, or other starts for the named numbers."""
        return self._twin(_held=self._held | values)

    def _twin(self, **attributes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(attributes)
        return twin

    @property
    def steps(self) -> Steps:
        """What the text says."""
        return steps_of(self.text, shapes_of(self.constants))

    @property
    def options(self) -> dict[str, Any]:
        """Those of the loss, the batch and the flags that are not the usual ones."""
        return {
            name: getattr(self, name) for name in OPTIONS if getattr(self, name) != OPTIONS[name]
        }

    # The values of the constants.

    @property
    def scalars(self) -> dict[str, float | Schedule]:
        """The value or the schedule of each of `Steps.scalars`, by its name in generated code."""
        found: dict[str, float | Schedule] = {}
        for name, axes in self.steps.constants.items():
            if not axes:
                value = self.constants[name]
                found[words.own(name).name] = (
                    schedule_of(name, value) if type(value) is str else value
                )
        for clock, formula in self.steps.clocks.items():
            found[clock.name] = clock_of(formula, tuple(found.items()))
        return {name: self._held.get(name, value) for name, value in found.items()}

    @property
    def parameters(self) -> dict[str, float]:
        """The constants that are plain numbers, which a study may vary."""
        return {name: value for name, value in self.constants.items() if isinstance(value, float)}

    @property
    def tables(self) -> dict[str, Array]:
        """The constants that differ between units, by their names in generated code."""
        listed = (name for name, axes in self.steps.constants.items() if axes)
        return {words.own(name).name: np.array(self.constants[name]) for name in listed}

    @property
    def schedules(self) -> dict[str, Schedule]:
        """Those of the `scalars` that depend on t."""
        return {name: value for name, value in self.scalars.items() if isinstance(value, Schedule)}

    def values(self, times: Array) -> Array:
        """A row of the `scalars` for each time."""
        columns = (v(times) if isinstance(v, Schedule) else v for v in self.scalars.values())
        return np.column_stack(np.broadcast_arrays(times, *columns))[:, 1:].copy()

    def largest(self, end: float) -> Self:
        """The rule with each schedule held at its largest value from t = 0 to the `end`."""
        most = self.holding({name: peak(s, end) for name, s in self.schedules.items()})
        most._require_lawful_draws()
        return most

    def at(self, time: float) -> Self:
        """The rule with each schedule held at its value at that time."""
        return self.holding({name: float(s(time)) for name, s in self.schedules.items()})

    def _evaluated(self, *formulas: sp.Expr, **more: Any) -> tuple[Any, ...]:
        """Formulas in the constants and in `more` symbols, at t = 0."""
        scalars = self.scalars.items()
        given: dict[str, Any] = {n: v(0.0) if isinstance(v, Schedule) else v for n, v in scalars}
        given |= self.tables | more
        with np.errstate(all="ignore"):
            return function_of(formulas, tuple(given))(*map(np.float64, given.values()))

    def starts(self, network: Network) -> tuple[Array, Array]:
        """For each unit: the multiple of w at which each vector starts, and the rule's numbers."""
        steps, held, width = self.steps, self._held, network.width
        bias = 0.0 if network.bias is None else network.bias
        formulas = *steps.vectors.values(), *steps.numbers.values()
        found = self._evaluated(*formulas, v=network.v, b=bias, K=width)
        named = dict(zip((*steps.vectors, *steps.numbers), found, strict=True))
        named |= {name: held[words.OWN + name] for name in named if words.OWN + name in held}
        for name, value in named.items():
            if np.ndim(value) > 1 or not np.isfinite(value).all():
                raise InputError(f"{name} must start at one finite number for each unit")
        rows = np.array([np.broadcast_to(value, width) for value in named.values()], float)
        return rows[: len(steps.vectors)], rows[len(steps.vectors) :]

    # What the solvers ask of it.

    @property
    def has_noise(self) -> bool:
        """Whether its equations have a term of second order in the step."""
        return bool(self.steps.drives) and not self.gradient_flow

    @property
    def keeps_norms(self) -> bool:
        """Whether each unit's first layer is scaled back to its initial norm after each step."""
        return self.spherical

    @property
    def has_own_state(self) -> bool:
        """Whether it keeps vectors or numbers besides the network's."""
        return len(self.steps.vectors) > 1 or bool(self.steps.numbers)

    @property
    def _zeros(self) -> frozenset[sp.Symbol]:
        values = zip(self.steps.scalars, self.scalars.values(), strict=True)
        return frozenset(symbol for symbol, value in values if value == 0)

    @property
    def moving(self) -> frozenset[str]:
        """The blocks that are not frozen."""
        return descent.moving(self.steps, self._zeros)

    def trains(self, block: str) -> bool:
        """Whether a block, such as "v", moves."""
        return block in self.moving

    def pace(self, *blocks: str) -> float:
        """The largest learning rate of these blocks; by default, of the vectors."""
        gains = self.steps.gains(*blocks or self.steps.vectors)
        return float(np.abs(self._evaluated(*gains)).max(initial=0))

    def pace_of_values(self, *blocks: str) -> Callable[[Array], float]:
        """`pace`, as a quick function of a vector that begins with values for the `scalars`."""
        names = tuple(self.scalars)
        gains = function_of(tuple(self.steps.gains(*blocks or self.steps.vectors)), names)
        return lambda values: max(map(abs, gains(*values[: len(names)].tolist())), default=0.0)

    @property
    def unit_of_time(self) -> float:
        """The η by which fixed points measure time: that constant, or else the rate of w."""
        eta = self.parameters.get("eta")
        return eta if isinstance(eta, float) else float(self._evaluated(self.steps.unit_of_time)[0])

    @property
    def descends(self) -> bool:
        """Whether it is SGD on the loss with a weight decay, however it is typed."""
        found = descent.descent(self.steps, read_loss(self.loss))
        return bool(found) and all(value >= 0 for value in self._evaluated(*found))

    @property
    def decay(self) -> float:
        """The weight decay κ of a rule that `descends`. Of any other, a constant of that name."""
        if self.descends:
            return float(self._evaluated(descent.descent(self.steps, read_loss(self.loss))[0])[0])
        return self.parameters.get("kappa", 0.0)

    def with_noise(self) -> Self:
        """The rule that a simulation runs beside this one's theory."""
        return self._twin(gradient_flow=False)

    def without_noise(self) -> Self:
        """The rule whose equations are the drift of this one's."""
        return self._twin(gradient_flow=True)

    # What it refuses.

    def _require_lawful_draws(self) -> None:
        known = {*map(words.own, self.constants)}
        for meaning, formula, most in self.steps.ranges:
            if formula.free_symbols <= known and not formula.has(words.OverUnits, words.Activated):
                (values,) = self._evaluated(formula)
                if not np.all((values >= 0) & (values <= most)):
                    demand = "lie between 0 and 1" if most == 1 else "not be negative"
                    raise InputError(f"{meaning} must {demand}, but is {values}")

    def require_fit(self, networks: Sequence[Network]) -> None:
        """Refuse a start that the rule cannot train, and warn of one that rounding decides."""
        self._warn_of_ties(networks[0])
        if self.spherical and not all(np.mean(net.w**2, axis=1).all() for net in networks):
            raise InputError(
                "spherical keeps each unit's norm, but a unit of the network has w = 0"
            )
        for name, value in self.constants.items():
            if np.ndim(value) and np.shape(value) != networks[0].v.shape[: np.ndim(value)]:
                raise InputError(
                    f"{name} has the shape {np.shape(value)}, but the network's second layer has "
                    f"{networks[0].v.shape}: give one number, or one for each unit"
                )

    def _warn_of_ties(self, network: Network) -> None:
        if compares_units(self.steps) and len(np.unique(network.w, axis=0)) < network.width:
            warn(
                "the rule compares units, and some start alike. Rounding then breaks their tie, as "
                "any tiny difference would; start them apart",
                AccuracyWarning,
            )

    def sets_a_start(self, constant: str) -> bool:
        """Whether the start of one of its own vectors or numbers depends on a constant."""
        starts = sp.Tuple(*self.steps.vectors.values(), *self.steps.numbers.values())
        return constant in self.constants and starts.has(words.own(constant))

    def require_constant(self, purpose: str) -> None:
        """Raise an `InputError` that names the `purpose`, if any rate is a schedule."""
        for schedule in self.schedules.values():
            raise InputError(
                f"{purpose} needs constant rates, but {schedule.subject} is a schedule"
            )

    def require_noise(self) -> None:
        """Refuse a rule that cannot be simulated."""
        if self.gradient_flow:
            raise InputError(
                "SGD cannot leave out its own noise: in place of gradient_flow, use a batch"
            )

    def require_limit_of_small_rates(self) -> None:
        """Refuse η = 0 unless all steps shrink with η, so that it stands for a limit."""
        if self.unit_of_time:
            return
        if "eta" not in self.scalars:
            raise InputError("the rate of w is 0; for the limit of small rates, call it eta")
        for block in descent.not_slowed(self.steps, self._zeros):
            held = sp.Tuple(*self.steps.literal[block].values()).free_symbols - self._zeros
            names = ", ".join(name for name in self.constants if words.own(name) in held)
            raise InputError(
                f"eta = 0 means the limit of small rates in all blocks, but the step of {block} "
                f"does not shrink with eta{names and ': it holds ' + names}. Give a positive eta"
            )

    # How results store it.

    @property
    def attributes(self) -> dict[str, Any]:
        """The attributes of a result from which `stored` makes the rule again."""
        plain = {n: v for n, v in self.constants.items() if n in words.RATES and not np.ndim(v)}
        others = {name: value for name, value in self.constants.items() if name not in plain}
        found = {"rule": self.text} | plain | ({"constants": json.dumps(others)} if others else {})
        options = {name: value for name, value in self.options.items() if name != "loss"}
        return found | {"loss_function": self.loss} | options


@dataclass(frozen=True)
class SGD(Rule):
    """The usual rule: online SGD, on fresh samples.

    With the fields λₖ = wₖ·x/√D + bₖ and hₖ = ∂loss/∂λₖ, a step is

        wₖ ← wₖ − (η/√D) hₖ x − (ηκ/D) wₖ
        bₖ ← bₖ − (η/D)(hₖ + κ bₖ)
        vₖ ← vₖ − (η_v/D)(∂loss/∂vₖ + κ vₖ)

    Parameters
    ----------
    eta, kappa
        The learning rate η and the weight decay κ: numbers, or formulas in t = steps/D such as
        "1/(1 + t/10)" and "where(t < 100, 0.5, 0.05)".
    loss
        "squared" or "huber" (with a threshold, as in "huber, delta=0.5"); for labels ±1, "logistic"
        or "hinge"; for one output per class, "cross_entropy"; or a formula in `phi` and `y`.
    eta_v
        The rate of the second layer: η by default, and 0 to freeze it.
    batch
        A step takes the mean gradient of so many samples. t still counts steps.
    spherical
        After each step, scale each wₖ back to its initial norm.
    gradient_flow
        Leave the η² term out of the theory, as an infinite batch would.
    """

    eta: Rate
    kappa: Rate = 0.0
    loss: str = "squared"
    eta_v: Rate = None
    _: KW_ONLY
    batch: int = 1
    spherical: bool = False
    gradient_flow: bool = False

    def __post_init__(self) -> None:
        rates = {name: checked(name, getattr(self, name), listed=False) for name in self._given}
        vars(self).update(rates)
        options = (getattr(self, name) for name in OPTIONS)
        rates.setdefault("eta_v", self.eta)
        super().__init__(SGD_TEXT, *options, **rates)

    @property
    def _given(self) -> list[str]:
        return ["eta", "kappa"] if self.eta_v is None else ["eta", "kappa", "eta_v"]

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._given} | self.options

    @property
    def steps(self) -> Steps:
        return SGD_STEPS

    def tuned(self, **constants: float) -> Self:
        rates = {name: getattr(self, name) for name in self._given} | constants
        return self._twin(**constants, constants={"eta_v": rates["eta"]} | rates)

    @property
    def parameters(self) -> dict[str, float]:
        return {"kappa": self.kappa, "eta": self.eta} | (
            {"eta_v": self.eta_v} if self.eta_v else {}
        )

    @property
    def descends(self) -> bool:
        return True

    @property
    def decay(self) -> float:
        return float(self._evaluated(words.own("kappa"))[0])

    def with_one_rate(self) -> Self:
        """With η_v left to follow η, if they are equal."""
        return self.changed(eta_v=None) if self.eta_v == self.eta else self

    def in_the_limit(self) -> Self:
        """As η → 0 in all that it trains."""
        return self.changed(eta=0, eta_v=0 if self.eta_v == 0 else None)

    @property
    def changes(self) -> dict[str, Any]:
        """The settings, other than `eta` and `kappa`, that differ from their defaults."""
        return {n: value for n, value in self.settings.items() if n not in ("eta", "kappa")}

    @property
    def attributes(self) -> dict[str, Any]:
        changes = {name: value for name, value in self.changes.items() if name != "loss"}
        return {"eta": self.eta, "kappa": self.kappa, "loss_function": self.loss} | changes


def stored(attributes: Mapping[str, Any]) -> Rule | None:
    """The rule that has these `attributes`, if they are all there."""
    given = {name: attributes[name] for name in (*words.RATES, *OPTIONS) if name in attributes}
    given["loss"] = attributes.get("loss_function", OPTIONS["loss"])
    if "rule" not in attributes:
        return SGD(**given) if {"eta", "kappa"} <= given.keys() else None
    given |= json.loads(attributes.get("constants", "{}"))
    try:
        return Rule(attributes["rule"], **given)
    except InputError:  # a scan or a sweep has varied one of its constants
        return None


def remarks(attributes: Mapping[str, Any], settings: Callable[[str], list[str]]) -> list[str]:
    """What a caption says of a result's rule, besides η, κ and the batch."""
    found = ["frozen $v$"] if attributes.get("eta_v") == 0 else settings("eta_v")
    found += [n.replace("_", " ") for n in ("spherical", "gradient_flow") if attributes.get(n)]
    return [*found, "typed rule"] if "rule" in attributes else found
