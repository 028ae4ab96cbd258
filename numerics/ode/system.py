"""The right-hand side of the ODE: generated equations, fed with averages."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numerics.checks import Array
from numerics.integrals.matrices import positive_part
from numerics.integrals.orthants import FINE
from numerics.model.mixture import Mixture
from numerics.model.network import SGD
from numerics.ode.averages import DRIFT, OFTEN, Accuracy, Averages, Effort, Fields, Sampled, plan
from numerics.ode.equations import program
from numerics.ode.modes import Modes, State
from theory import Activation
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion


@dataclass(frozen=True)
class System:
    """The equations of motion of one experiment. η and κ are data, so `replace` can change them."""

    motion: Motion
    modes: Modes
    priors: Array
    sgd: SGD
    parts: tuple[Averages, ...]

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        modes: Modes,
        g: Activation,
        width: int,
        sgd: SGD,
        *,
        noise: bool = True,
        effort: Effort = OFTEN,
        level: int = FINE,
    ) -> System:
        """Without `noise`, the η² term is left out: it costs far more than the rest."""
        model = Model(sgd.loss, mixture.outputs is not None)
        names = (*DRIFT, "N") if noise else DRIFT
        parts = plan(g, model, mixture.targets, width, names, effort, level)
        return cls(Motion(model, mixture.shared), modes, mixture.priors, sgd, parts)

    @property
    def is_sampled(self) -> bool:
        """Whether any average comes from a Sobol rule."""
        return any(isinstance(part, Sampled) for part in self.parts)

    def _generated(self, *names: str, **arrays: Any) -> dict[str, Array]:
        return program("state", self.motion, names)(**arrays)

    def order_parameters(self, state: State) -> tuple[Array, Array]:
        """M (C, K), and Q: (K, K), or (C, K, K) if each cluster has a covariance of its own."""
        modes = self.modes
        signal = self._generated("M", "Q", w=state.w, mu=modes.centres, rho=modes.rho)
        noise = self._generated("Q_noise", S=state.S, p=modes.share, rho=modes.noise_rho)
        return signal["M"], signal["Q"] + positive_part(noise["Q_noise"])

    def order_parameter_rates(self, state: State, rates: State) -> tuple[Array, Array]:
        """dM/dt and dQ/dt."""
        modes = self.modes
        signal = self._generated("dM", "dQ", w=state.w, dw=rates.w, mu=modes.centres, rho=modes.rho)
        noise = self._generated("dQ_noise", dS=rates.S, p=modes.share, rho=modes.noise_rho)
        return signal["dM"], signal["dQ"] + noise["dQ_noise"]

    def fields(self, state: State) -> Fields:
        """The law of the local fields in each cluster."""
        return fields_of(*self.order_parameters(state), state.v, state.b)

    def averages(self, state: State) -> dict[str, Array]:
        """a, B and u in each cluster, and N if the system has noise."""
        fields = self.fields(state)
        return {name: value for part in self.parts for name, value in part(fields).items()}

    def rates(self, state: State, averages: dict[str, Array] | None = None) -> State:
        """The time derivative of the state. `averages` saves computing them again."""
        averages = averages or self.averages(state)
        arrays = {
            "N": np.zeros_like(averages["B"]),
            **averages,
            **state._asdict(),
            "eta": self.sgd.eta,
            "eta_v": self.sgd.second_layer_rate,
            "kappa": self.sgd.kappa,
            "P": self.priors,
            "mu": self.modes.centres,
        }
        first = self._generated("dw", "dv", **arrays, rho=self.modes.rho)
        dS = self._generated("dS", **arrays, rho=self.modes.noise_rho)["dS"]
        db = self._generated("db", **arrays)["db"] if len(state.b) else state.b
        return State(first["dw"], dS, first["dv"], db)

    def tuned(self, state: State) -> System:
        """The same system, with any Sobol rule fitted to `state` and then held fixed."""
        fields = self.fields(state)
        return replace(self, parts=tuple(part.tuned(fields) for part in self.parts))

    def accuracy(self, state: State) -> dict[str, Accuracy]:
        """The method and the estimated error of each kind of integral at `state`."""
        fields = self.fields(state)
        return {name: found for part in self.parts for name, found in part.accuracy(fields).items()}


def fields_of(M: Array, Q: Array, v: Array, bias: Array) -> Fields:
    """The law of the local fields. `bias` is empty if there is none."""
    cov = Q if Q.ndim == 3 else Q[None].repeat(len(M), axis=0)
    return Fields(M + bias if len(bias) else M, cov, v)


def pack(state: State) -> Array:
    """The state as one vector, with the upper triangle of each S."""
    upper = state.S.reshape(len(state.S), -1).take(_triangle(len(state.v))[0], axis=1)
    return np.concatenate([state.w.ravel(), upper.ravel(), state.v.ravel(), state.b])


def unpack(vector: Array, like: State) -> State:
    """The inverse of `pack`, with the shapes of `like`."""
    start, end = like.w.size, len(vector) - like.v.size - like.b.size
    S = vector[start:end].reshape(len(like.S), -1).take(_triangle(len(like.v))[1], axis=1)
    v, b = vector[end : end + like.v.size], vector[end + like.v.size :]
    return State(vector[:start].reshape(like.w.shape), S, v.reshape(like.v.shape), b)


@functools.cache
def _triangle(width: int) -> tuple[Any, Any]:
    """Where the upper triangle sits in a flat matrix, and where each entry sits in the triangle."""
    rows, columns = np.triu_indices(width)
    places = np.empty((width, width), dtype=int)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows * width + columns, places
