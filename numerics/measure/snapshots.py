"""The order parameters of networks whose units may have faded beyond the range of a double."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.limits import require_within
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from theory import Activation

TINY = 1e-20  # below this size an activation is a pure power, so a unit's size is a mere factor


class Snapshot(NamedTuple):
    """M, Q, v and the biases (empty without any) of a network whose tiny units have been enlarged.

    A unit's true w and bias are smaller by the factor exp(`log_w`), and its v by exp(`log_v`). The
    classification error needs that: it depends on the weights' directions, however small they are.
    M and Q also cover a teacher's fields, after the K units. `own` has a row for each of a rule's
    own numbers. The arrays may lead with (time) or (run, time).
    """

    M: Array
    Q: Array
    v: Array
    bias: Array
    log_w: Array
    log_v: Array
    own: Array

    @classmethod
    def of(cls, mixture: Mixture, network: Network, rule: Rule | None = None) -> Snapshot:
        """The order parameters of a network, at the start of any `rule`."""
        visible, log_w = enlarged(network, with_v=False)
        M, Q = mixture.overlaps(visible.w / np.sqrt(network.dim))
        bias = np.empty(0) if visible.bias is None else visible.bias
        own = rule.starts(network)[1] if rule else np.empty((0, network.width))
        return cls(M, Q[0] if mixture.shared else Q, network.v, bias, log_w, 0 * log_w, own)

    @classmethod
    def stacked(cls, snapshots: Sequence[Snapshot]) -> Snapshot:
        """Several, along a new first axis."""
        return cls(*map(np.stack, zip(*snapshots, strict=True)))

    def at(self, index: object) -> Snapshot:
        """Those at an index of the leading axes."""
        return Snapshot(*(part[index] for part in self))  # type: ignore[call-overload]

    def of_task(self, mixture: Mixture, task: int) -> Snapshot:
        """With only the clusters of one task, and its head."""
        own = mixture.tasks.of_cluster == task
        Q = self.Q if mixture.shared else self.Q[..., own, :, :]
        v = self.v[..., task] if mixture.tasks.heads else self.v
        return self._replace(M=self.M[..., own, :], Q=Q, v=v)

    def on_fields(self, per_unit: Array) -> Array:
        """An array (…, K) or an empty one, filled up with zeros to have an entry for each field."""
        zeros = np.zeros((*per_unit.shape[:-1], self.M.shape[-1] - per_unit.shape[-1]))
        return np.concatenate([per_unit, zeros], axis=-1)

    def true_size(self) -> tuple[Array, Array, Array, Array]:
        """M, Q, v and the biases of the network itself, with the enlargement undone."""
        first, second = np.exp(self.log_w), np.exp(self.log_v)
        fields = np.exp(self.on_fields(self.log_w))
        rows = np.expand_dims(fields, -2) if self.Q.ndim > self.M.ndim else fields
        return (
            self.M * fields[..., None, :],
            self.Q * rows[..., None] * rows[..., None, :],
            self.v * (second if self.v.ndim == second.ndim else second[..., None]),
            self.bias * first if self.bias.size else self.bias,
        )

    def v_for_signs(self, g: Activation) -> Array:
        """A second layer (…, K, outputs) that gives the enlarged units their true order of size.

        Gaps so wide that the smaller unit matters only where the larger is off are narrowed.
        """
        v = self.v.reshape(*self.log_v.shape, -1)
        largest = np.abs(v).max(axis=-1, keepdims=True)
        logs = np.log(np.where(largest > 0, largest, 1))[..., 0] + self.log_v
        logs += activations.power_at_zero(g) * self.log_w
        order = np.argsort(-logs, axis=-1)
        falling = np.take_along_axis(logs, order, -1)
        gaps = np.diff(falling, axis=-1, prepend=falling[..., :1])
        is_wide = falling[..., -1:] < falling[..., :1] - 250
        narrowed = np.where(is_wide, np.maximum(gaps, -100), gaps)
        np.put_along_axis(logs, order, np.cumsum(narrowed, -1), -1)
        return v / np.where(largest > 0, largest, 1) * np.exp(np.maximum(logs, -300))[..., None]


def can_fade(g: Activation, rule: Rule, has_biases: bool) -> bool:
    """Whether a unit whose weights are all zero stays so, and leaves the others alone."""
    trains_all = rule.trains("v") and ("b" in rule.steps or not has_biases)
    is_free = rule.descends and trains_all and not rule.keeps_norms
    return is_free and activations.power_at_zero(g) > 0


def enlarged(network: Network, with_v: bool, floor: float = TINY) -> tuple[Network, Array]:
    """The network with its tiny units enlarged to the size `floor`, and for each unit the log of
    the factor that undoes this.

    If `with_v`, the second layer is enlarged too. If g(0) ≠ 0, nothing is.
    """
    layers = [network.w / np.sqrt(network.dim), *([network.v] * with_v)]
    layers += [] if network.bias is None else [network.bias]
    sizes = np.max([np.abs(layer).reshape(network.width, -1).max(axis=1) for layer in layers], 0)
    is_tiny = (sizes > 0) & (sizes < floor) & bool(activations.power_at_zero(network.activation))
    if not is_tiny.any():
        return network, np.zeros(network.width)
    factors = np.where(is_tiny, sizes / floor, 1)
    v = (network.v.T / factors).T if with_v else network.v
    bias = None if network.bias is None else network.bias / factors
    return Network(network.w / factors[:, None], v, network.activation, bias), np.log(factors)


def require_storable(mixture: Mixture, network: Network, states: int) -> None:
    """Refuse a result whose snapshots, of so many `states`, would not fit in memory."""
    size = states * mixture.clusters * (network.width + len(mixture.teacher_w)) ** 2
    require_within("numbers in one array", size, "runs × times × clusters × K²")
