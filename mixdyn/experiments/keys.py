"""The keys of an experiment. A key is written section.name, or by its name alone."""

import difflib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator

import numerics as nm
from mixdyn.experiments.mixtures import READING, MixtureKeys
from mixdyn.experiments.tasks import TaskKeys
from mixdyn.experiments.teachers import StartKeys, TeacherKeys
from mixdyn.experiments.values import (
    Real,
    RealOrText,
    Reals,
    Section,
    Whole,
    as_list,
    as_number,
    assignments,
    one_of,
    setting,
)
from numerics import checks
from numerics.checks import Array
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.problem.constants import shapes_of
from theory.dynamics.loss import LOSSES
from theory.rules.steps import steps_of
from theory.rules.words import RATES

CONSTANTS = "sgd.constants"  # a table, in which each constant of a rule is a key


class NetworkKeys(Section):
    width: Whole = setting(8, "The number K of hidden units.")
    activation: str = setting("relu", "A name, or a formula in x.")
    scale: Real = setting(1.0, "The standard deviation of the initial weights.")
    seed: Whole = setting(0, "The seed of the initial weights.")
    bias: bool = setting(False, "Give the hidden units biases.")


class SGDKeys(Section):
    eta: RealOrText = setting(0.1, "The learning rate: a number, or a formula in t.")
    kappa: RealOrText = setting(0.01, "The weight decay: a number, or a formula in t.")
    loss: str = setting("squared", f"One of {', '.join(LOSSES)}; or a formula in phi and y.")
    eta_v: RealOrText | None = setting(None, "The second layer's own rate; 0 freezes it.")
    batch: Whole = setting(1, "The number of samples in a step.")
    spherical: bool = setting(False, "Keep each unit's weights at their initial norm.")
    gradient_flow: bool = setting(False, "Leave the noise of SGD out of the theory.")
    rule: str | None = setting(None, "A typed step, in place of SGD's. It may hold eta and kappa.")
    constants: dict[str, Any] | None = setting(None, "The rule's others: 'p=0.5, B=[1, -1]'.")

    @pydantic.model_validator(mode="after")
    def formulas_can_be_read(self) -> Self:
        if (
            self.rule
            or self.constants
            or any(isinstance(value, str) for value in self._rates.values())
        ):
            self.build()
        return self

    @property
    def _rates(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in RATES and value is not None}

    @property
    def _unused(self) -> set[str]:
        """The rates at their defaults that a typed rule does not hold."""
        if self.rule is None:
            return set()
        given = shapes_of(dict.fromkeys(self.constants or (), 0))
        held = steps_of(self.rule, given).constants.keys() - dict(given).keys()
        return RATES.keys() - held - self.model_fields_set

    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=self._unused)

    def build(self) -> nm.Rule:
        settings = self.settings()
        text, constants = settings.pop("rule", None), settings.pop("constants", {})
        if text is None and constants:
            raise InputError(
                f"{', '.join(constants)} would be a constant of a rule, but none is given"
            )
        for name in constants.keys() & {*settings, "text"}:
            raise InputError(f"{name} is given twice, or cannot be the name of a constant")
        return nm.SGD(**settings) if text is None else nm.Rule(text, **settings, **constants)

    def plain(self, purpose: str) -> nm.SGD:
        """The rule, for a job that takes no typed one."""
        if not isinstance(rule := self.build(), nm.SGD):
            raise InputError(f"{purpose} takes SGD, and no typed rule")
        return rule


class RunKeys(Section):
    job: str = setting("trajectory", "What to compute.")
    time: Real = setting(1000.0, "The final time, in steps / D.")
    points: Whole = setting(50, "How many times to record after t = 0.")
    spacing: Annotated[str, one_of(("log", "linear"))] = setting(
        "log", "log, over four decades, or linear."
    )
    runs: Whole = setting(8, "The number of SGD runs; 0 for the ODE alone.")
    seed: Whole | None = setting(None, "The seed of the samples; by default the network's.")
    starts: Annotated[str, one_of(("same", "independent"))] = setting(
        "same", "Whether the runs' initial weights are the same or independent."
    )
    method: str = setting("auto", "The simulator: auto, literal or reduced.")
    ode: bool = setting(True, "Integrate the ODE.")
    tolerance: Real | None = setting(None, "The error to allow in the ODE; 0.01 by default.")
    on_data: bool = setting(True, "With data, also run SGD on the samples themselves.")
    threads: Whole | None = setting(None, "Threads for SGD; by default one per core.")

    def times(self) -> Array:
        require_within("times", checks.count("points", self.points) + 1, "points + 1")
        if self.time <= 0:
            raise InputError(f"time must be positive, but is {self.time:g}")
        if self.time < 1e-300:  # the times before it would round to each other, or to 0
            raise InputError(f"time must be at least 1e-300, but is {self.time:g}")
        if self.spacing == "linear" or self.points == 1:
            return np.linspace(0, self.time, self.points + 1)
        return np.append(0, np.geomspace(self.time / 10**4, self.time, self.points))


class FeatureKeys(Section):
    gamma: Real = setting(2.0, "The number of random features, divided by D.")
    order: Annotated[int | str, BeforeValidator(as_number)] = setting(
        "auto", "auto, low_snr, or a number of terms; the paper keeps 1."
    )
    centred: bool = setting(True, "Subtract the features' mean.")
    samples: Whole = setting(20_000, "How many real features to test on.")
    curves: bool = setting(False, "Follow the learning curve, and not only its end.")


class FixedPointKeys(Section):
    ansatz: Annotated[str, one_of(("auto", "symmetric", "full", "paper", "none"))] = setting(
        "auto", "For XOR: symmetric, full or paper. With none, start from the network."
    )
    search: bool = setting(False, "List every fixed point that a search finds.")
    saddles: bool = setting(False, "Search for unstable ones too.")
    search_starts: Whole | None = setting(None, "The number of random starts of each search.")


class ScanKeys(Section):
    parameter: str = setting("kappa", "kappa, sigma, eta, or one of the rule, activation or loss.")
    low: Real | None = setting(None, "Its lowest value; for kappa, 0.001 by default.")
    high: Real | None = setting(None, "Its highest value; for kappa, 0.3 by default.")
    count: Whole = setting(60, "How many values; logarithmic over more than a decade.")
    sgd_runs: Whole = setting(0, "SGD runs to set beside the branches, at each of seven values.")
    sgd_eta: Real = setting(0.1, "Their learning rate, if eta is 0.")


class PhaseKeys(Section):
    x: str = setting("sigma", "The parameter along the horizontal axis.")
    x_range: Reals | None = setting(None, "Its lowest and highest value; 0.1,1 for sigma.")
    y: str = setting("kappa", "The parameter along the vertical axis.")
    y_range: Reals | None = setting(None, "Its lowest and highest value; 0.001,0.3 for kappa.")
    lines: Whole = setting(9, "How many values of each.")


class Experiment(Section):
    """All keys, by section. A name that two sections share means, alone, the first one's key."""

    network: NetworkKeys = NetworkKeys()
    mixture: MixtureKeys = MixtureKeys()
    sgd: SGDKeys = SGDKeys()
    run: RunKeys = RunKeys()
    features: FeatureKeys = FeatureKeys()
    fixed_point: FixedPointKeys = FixedPointKeys()
    scan: ScanKeys = ScanKeys()
    phases: PhaseKeys = PhaseKeys()
    teacher: TeacherKeys = TeacherKeys()
    start: StartKeys = StartKeys()
    tasks: TaskKeys = TaskKeys()

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Experiment":
        """The experiment with these values of keys, and defaults for the rest."""
        sections: dict[str, dict[str, Any]] = {}
        for key, value in resolved(given).items():
            section, name, *constant = key.split(".", 2)
            table = sections.setdefault(section, {})
            table[name] = table.get(name, {}) | {constant[0]: value} if constant else value
        add_dependent_defaults(sections)
        try:
            return cls.model_validate(sections)
        except pydantic.ValidationError as failure:
            error = failure.errors()[0]
            key = ".".join(map(str, error["loc"][:2]))
            subject = f"{key} = {error['input']!r}" if "." in key else key
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(f"{subject}: {cause}") from None

    def settings(self) -> dict[str, Any]:
        return {name: values for name, section in self if (values := section.settings())}

    @property
    def sample_seed(self) -> int:
        return self.network.seed if self.run.seed is None else self.run.seed

    def built_mixture(self) -> nm.Mixture:
        """The mixture with the labels of any teacher, or that of all tasks."""
        if not self.tasks.settings():
            return self._labelled_inputs()
        each = zip(self.tasks.of_each(), self.tasks.mixing(), strict=True)
        tasks = [self._of_task(changes)._labelled_inputs(mixing) for changes, mixing in each]
        widths = {task.teachers[0].width if task.teachers else 0 for task in tasks}
        if self.tasks.overlap is not None and (0 in widths or len(widths) > 1):
            raise InputError("an overlap of tasks needs a teacher in each, all of one width")
        return nm.Mixture.of_tasks(tasks, self.tasks.shares, bool(self.tasks.heads))

    def _labelled_inputs(self, mixing: Any = (1,)) -> nm.Mixture:
        inputs = self.mixture.build(has_teacher=bool(self.teacher.settings()))
        return self.teacher.labelled(inputs, self.network.activation, mixing)

    def _of_task(self, changes: Mapping[str, Any]) -> "Experiment":
        own = resolved(changes)
        for key in own:
            if not key.startswith(("mixture.", "teacher.")) or short(key) in READING:
                raise InputError(f"tasks may differ in their mixture and teacher, but not in {key}")
        common = self.model_dump(include={"network", "mixture", "teacher"}, exclude_unset=True)
        task = Experiment.of(resolved(common) | own)
        task.mixture.read(already=self.mixture.read())
        return task

    def built_network(self, mixture: nm.Mixture, start: int = 0) -> nm.Network:
        """The initial network. Each `start` is a new draw, which no nearby seed repeats."""
        keys, seed = self.network, self.network.seed + start * 2**32
        shape = keys.width, mixture.dim, keys.activation, keys.scale
        network = nm.Network.random(*shape, seed, bias=keys.bias, outputs=mixture.outputs)
        return self.start.applied(mixture, network, seed)

    def provenance(self) -> dict[str, str]:
        """Attributes for a result, from which the experiment can be run again."""
        attributes = {"experiment": json.dumps(self.settings())}
        if samples := self.mixture.read():
            digest = hashlib.sha256(np.ascontiguousarray(samples[0]).data)
            digest.update(json.dumps(samples[1].tolist()).encode())
            attributes["data_sha256"] = digest.hexdigest()
        return attributes


def add_dependent_defaults(sections: dict[str, dict[str, Any]]) -> None:
    """Fill in the defaults that depend on keys of other sections."""
    if "teacher" in sections and not {"data", "latent"} & {*sections.setdefault("mixture", {})}:
        sections["mixture"].setdefault("kind", "gaussian")
    if isinstance(rows := as_list(sections.get("start", {}).get("q", [])), list) and rows:
        sections.setdefault("network", {}).setdefault("width", len(rows))
    job = spelling(sections.get("run", {}).get("job"))
    if job == "features":
        # A weight decay that suits the network would swamp the features' small eigenvalues.
        sections.setdefault("sgd", {}).setdefault("kappa", 0.0)
    if job in ("fixed_point", "scan", "phases"):
        # The theory's own case: the smallest network that learns XOR, as η → 0.
        sections.setdefault("network", {}).setdefault("width", 4)
        if re.search(r"\beta\b|η", str(sections.setdefault("sgd", {}).get("rule", "eta"))):
            sections["sgd"].setdefault("eta", 0.0)


KEYS = {
    f"{section}.{name}": field
    for section, table in Experiment.model_fields.items()
    for name, field in table.annotation.model_fields.items()  # type: ignore[union-attr]
}


def short(key: str) -> str:
    """A key without its section."""
    return key.rpartition(".")[2]


def usual_name(key: str) -> str:
    """What flags and sweeps call a key: eta, but teacher_width, as width is the network's."""
    return key.replace(".", "_") if key.startswith(("teacher.", "start.")) else short(key)


def spelling(key: object) -> str:
    """A key in lower case, with underscores for its spaces and hyphens."""
    parts = str(key).lower().replace("-", " ").split(".")
    return ".".join("_".join(part.split()) for part in parts)


def resolve(given: str) -> str:
    """The full key, such as sgd.eta, for any accepted spelling of it."""
    word = spelling(given)
    if word.startswith(("constants.", f"{CONSTANTS}.")):  # their names keep their case
        return f"{CONSTANTS}.{short(given).strip()}"
    for key in KEYS:
        if word in (key, short(key), key.replace(".", "_")):
            return key
    names = difflib.get_close_matches(short(word), set(map(short, KEYS)), n=1)
    keys = [key for key in KEYS if short(key) in names]
    close = difflib.get_close_matches(word, keys, 1, 0.8) or keys
    section = [short(key) for key in KEYS if key.startswith(word.partition(".")[0] + ".")]
    hint = f"the keys there are {', '.join(section)}" if section else "see `mixdyn run --help`"
    raise InputError(f"unknown key {given!r}; " + (f"did you mean {close[0]}?" if close else hint))


def flattened(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in given.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def resolved(given: Mapping[str, Any]) -> dict[str, Any]:
    """Nested or short keys as full ones, each given once, with arrays and paths made plain."""
    values: dict[str, Any] = {}
    for written, value in flattened(given):
        found = {(key := resolve(written)): value}
        if key == CONSTANTS and not isinstance(value, list | tuple):
            found = {  # a single rate has a key of its own
                f"{'sgd' if name in RATES and not isinstance(own, list) else key}.{name}": own
                for name, own in assignments(value).items()
            }
        for key, own in found.items():
            if key in values:
                raise InputError(f"{key} is given twice")
            plain = own.tolist() if hasattr(own, "tolist") else own
            values[key] = os.fspath(plain) if isinstance(plain, os.PathLike) else plain
    return values
