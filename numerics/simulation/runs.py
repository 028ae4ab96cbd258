"""One run of a rule: its weights, its random stream and its kernel."""

from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations, equations, labels, loops, native, samples
from numerics.codegen.kinds import flat, in_lanes
from numerics.codegen.steps import allocate, in_turn, nothing
from numerics.measure.snapshots import Snapshot, can_fade, enlarged
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from numerics.results.stops import BLOW_UP
from numerics.simulation import steps
from numerics.simulation.chains import Literal, Reduced, writable
from numerics.simulation.finishing import Finish
from theory.rules import words

FADED = 1e-60  # a smaller unit is kept at this size, far from both mattering and underflowing
SCHEDULED, MOST_PRIORS = 2**14, 2**20  # steps whose constants are computed at once, and numbers


def is_staged(rule: Rule) -> bool:
    """Whether its steps must gather in twins of the rows: see `steps`."""
    return rule.batch > 1 or rule.steps.mixes_rows


def rows_of(rule: Rule, width: int) -> int:
    """The number of vectors that a run keeps."""
    return width * len(rule.steps.vectors) * (2 if is_staged(rule) else 1)


class Run:
    """A network under training. Its numbers depend on `seed` alone. It draws the chain's clusters,
    or its samples, with those `probabilities`."""

    def __init__(
        self,
        chain: Literal | Reduced,
        network: Network,
        rule: Rule,
        seed: np.random.SeedSequence,
        probabilities: Array,
    ) -> None:
        self.chain, self.network, self.rule, self.steps = chain, network, rule, 0
        self._can_fade = can_fade(network.activation, rule, network.bias is not None)
        start, logs = enlarged(network, True, FADED if self._can_fade else 0)
        self._logs: Array = logs
        multiples, own = rule.starts(start)
        rows = np.zeros((rows_of(rule, start.width), start.dim))
        rows[: multiples.size] = np.concatenate(multiples[..., None] * start.w) / np.sqrt(start.dim)
        lanes = in_lanes(np.outer([0, 1, 0], np.ones(len(rows))))  # the fields, keep and push
        weights: Any = chain.start(rows, *lanes)
        self.weights = weights

        arrays = _Arrays(chain, start, rule, *flat(lanes)[:, : len(rows)])
        self._v, self._biases, self._own = arrays.v, arrays.biases, arrays.own
        self._own[:] = own
        first, second = arrays.pairs.T
        arrays.overlaps[:] = np.vecdot(rows[first], rows[second])
        M, Q = chain.overlaps(self.weights, multiples.size)
        size = max(1.0, np.abs(M).max(), np.sqrt(np.abs(Q).max()), np.abs(arrays.numbers).max())
        self._count, self._schedule = np.zeros(1, np.int64), arrays.schedule
        self._tasks = tasks = chain.mixture.tasks
        self._most = min(SCHEDULED, MOST_PRIORS // chain.mixture.clusters)  # scheduled steps a call
        self._cumulative = np.tile(
            _running_sum(probabilities), (self._most if tasks.schedules else 1, 1)
        )
        end = arrays.end(np.mean(start.w**2, axis=1) if rule.keeps_norms else np.empty(0))
        needs_finish = any(map(len, (end.gathered, end.squared_radii, end.overlaps)))
        finish = chain.finishing(weights, end) if needs_finish else None
        self._kernel = native.Call(
            steps.literal if isinstance(chain, Literal) else steps.reduced,
            steps=self._count,
            supply=_supply(chain, seed, self._cumulative, arrays),
            learner=arrays.learner(finish, BLOW_UP * size),
            weights=self.weights,
        )

    def advance(self, count: int) -> bool:
        """Take `count` steps, or fewer under a schedule. False if it diverged, at `self.steps`."""
        if len(self._schedule) or self._tasks.schedules:
            count = min(count, self._most)
            times = (self.steps + np.arange(count)) / self.chain.mixture.dim
            if len(self._schedule):
                self._schedule[:count] = self.rule.values(times)
            if self._tasks.schedules:
                self._cumulative[:count] = _running_sum(self._tasks.priors_at(times))
        self._count[0] = count
        self._kernel()
        self.steps += int(self._count[0])
        if self._can_fade and (self._logs.any() or self._second_layers().min() < FADED):
            self._keep_in_range()
        return self._count[0] == count

    def _second_layers(self) -> Array:
        return np.abs(self._v).reshape(len(self._v), -1).max(axis=1)

    def _keep_in_range(self) -> None:
        """Rescale units below `FADED` to that size, and keep their true sizes in the logs."""
        norms, width = self.chain.norms(self.weights), self.network.width
        layers = norms[:width], self._second_layers(), *np.abs(self._biases).reshape(-1, width)
        sizes = np.max(layers, axis=0)
        logs = np.minimum(self._logs + np.log(np.where(sizes > 0, sizes / FADED, 1)), 0)
        factors, self._logs = np.exp(self._logs - logs), logs
        self.chain.scale(self.weights, np.resize(factors, len(norms)))
        self._v.T[:] *= factors
        self._biases *= factors[: len(self._biases)]

    def snapshot(self) -> Snapshot:
        """The order parameters now."""
        M, Q = self.chain.overlaps(self.weights, self.network.width)
        Q = Q[0] if self.chain.mixture.shared else Q
        v, b, own = self._v.copy(), self._biases.copy(), self._own.copy()
        return Snapshot(M, Q, v, b, self._logs, self._logs, own)

    def vectors(self) -> Array:
        """w and the rule's own vectors now, as (vectors, K, D). Only a `Literal` chain has them."""
        assert isinstance(self.chain, Literal)
        rows = self.chain.rows(self.weights).reshape(-1, *self.network.w.shape)
        scales = np.sqrt(self.network.dim) * np.exp(self._logs)[:, None]
        return scales * rows[: len(self.rule.steps.vectors)]


class _Arrays:
    """What the hand-written kernels share with the code that is generated for a rule's step."""

    def __init__(
        self,
        chain: Literal | Reduced,
        network: Network,
        rule: Rule,
        fields: Array,
        keep: Array,
        push: Array,
    ) -> None:
        self.rule, self.fields, self.keep, self.push = rule, fields, keep, push
        model, width = chain.mixture.model(rule.loss, rule.steps), network.width
        rows = width * len(rule.steps.vectors)
        named: dict[str, Any] = rule.tables | equations.parameters(model.loss, network.activation)
        named |= {"units": width, "rows": rows, "inverse_root": network.dim**-0.5}

        self.constants = allocate(named, dict.fromkeys(rule.scalars, (1,)))
        self.constants[:] = rule.values(np.zeros(1))[0]
        self.schedule = np.zeros((SCHEDULED if rule.schedules else 0, len(self.constants)))

        shapes: dict[str, Any] = dict.fromkeys(rule.steps.tables.values(), (width,))
        shapes["v"] = network.v.shape
        if network.bias is None:  # they stay zero, whatever step the rule gives them
            named["b"] = np.zeros(shapes.pop("b"))
        self.numbers = allocate(named, shapes)
        self.v, self.biases = named["v"], named["b"][: 0 if network.bias is None else width]
        self.v[:], self.biases[:] = network.v, 0 if network.bias is None else network.bias
        self.own = self.numbers[self.v.size + self.biases.size :].reshape(-1, width)
        mix = {"mix": (rows, rows) if is_staged(rule) else (0, 0)}
        self.changes = allocate(named, {f"change_{n}": shape for n, shape in shapes.items()} | mix)
        self.gathered = np.zeros(len(self.changes) if is_staged(rule) else 0)

        self.draws = allocate(named, {normal.name: (width,) for normal in rule.steps.normals})
        self.overlaps = allocate(named, {word.name: (width,) for word in rule.steps.overlaps})
        places = np.reshape([*rule.steps.overlaps.values()], (-1, 1, 2)).astype(np.int64)
        self.pairs = (width * places + np.arange(width)[:, None]).reshape(-1, 2)
        self.trace = named["trace"] = np.zeros(1 if rule.steps.holds(words.TRACE) else 0)
        tasks = chain.mixture.tasks
        self.y = named["y"] = np.zeros(chain.mixture.class_count or 1)
        self.member = named["member"] = np.zeros(tasks.count if tasks.heads else 0)
        for name, own in zip(rule.steps.vectors, fields.reshape(-1, width), strict=False):
            named["fields" if name == "w" else words.field_of(name).name] = own
        named["g0"], named["g1"] = g = np.zeros((2, width))
        named |= {"keep": keep[:rows], "push": push[-rows:]}  # a staged step goes to the twins
        self.activate = activations.compiled(network.activation, named["fields"], g, lanes=False)
        wanted = {"b": network.bias is not None, "mix": is_staged(rule)}
        subject = model, tuple(name for name in wanted if wanted[name])
        needed = samples.needed(model, network.activation)
        code = equations.kernel_source(samples.step_formulas, *subject, *needed)
        self.take_step, self._mix_shape = loops.bound(code, named), mix["mix"]

    def learner(self, finish: native.Call | None, limit: float) -> steps.Learner:
        return steps.Learner(
            schedule=self.schedule,
            constants=self.constants,
            fields=self.fields,
            biases=self.biases,
            draws=self.draws,
            trace=self.trace,
            activate=self.activate,
            take_step=self.take_step,
            keep=self.keep,
            push=self.push,
            numbers=self.numbers,
            changes=self.changes,
            batch=self.rule.batch,
            gathered=self.gathered,
            needs_finish=finish is not None,
            finish=finish or nothing(),
            limit=limit,
        )

    def end(self, squared_radii: Array) -> Finish:
        return Finish(
            batch=self.rule.batch,
            numbers=self.numbers,
            gathered=self.gathered,
            mix=self.gathered[len(self.numbers) :].reshape(self._mix_shape),
            squared_radii=squared_radii,
            pairs=self.pairs.ravel(),
            overlaps=self.overlaps,
        )


def _running_sum(probabilities: Array) -> Array:
    """It ends at 1 exactly, so that a last cluster of probability 0 is never drawn."""
    sums = np.cumsum(probabilities, axis=-1)
    return sums / sums[..., -1:]


def _supply(
    chain: Literal | Reduced, seed: np.random.SeedSequence, cumulative: Array, arrays: _Arrays
) -> steps.Supply:
    mixture, label = chain.mixture, nothing()
    columns, projections, features = list[int](), np.empty(0), np.empty(0)
    if mixture.labelling:
        form, columns = mixture.labelling.form, list(mixture.labelling.form.columns)
        projections, features = np.zeros(len(form.functions)), np.zeros(len(form.features))
        label = in_turn(*labels.features(form, projections, features, lanes=False))
    return steps.Supply(
        stream=np.random.SFC64(seed).state["state"]["state"],
        cumulative=cumulative,
        centres=chain.centres,
        labels=writable(mixture.targets.reshape(mixture.clusters, -1)[chain.members]),
        y=arrays.y,
        members=np.eye(mixture.tasks.count)[mixture.tasks.of_cluster],
        member=arrays.member,
        teacher=writable(chain.teacher[columns]),
        biases=writable(chain.teacher_bias[columns]),
        projections=projections,
        label=label,
        features=features,
    )
