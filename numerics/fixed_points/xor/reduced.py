"""The reduced equations of XOR: `theory`'s ansatz as code, solved by `fsolve`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import fsolve

from numerics.checks import Array
from numerics.codegen import activations, equations
from numerics.errors import ComputationError
from numerics.fixed_points.flow import Flow
from numerics.gaussian.averages import DRIFT, Workspace
from theory.dynamics import symbols as sym
from theory.xor.ansatz import LABELS, Ansatz, sigma


@functools.cache
def _code(width: int, *names: str) -> Callable[..., Any]:
    """The named matrices of the ansatz, as a function of (m, v, σ, κ, g, a, B, u)."""
    ansatz, g = Ansatz(width), sp.Function("g")
    matrices = sp.Tuple(*(getattr(ansatz, name) for name in names))
    from_zero = {x: x.base[tuple(i - 1 for i in x.indices)] for x in matrices.atoms(sp.Indexed)}
    matrices = matrices.xreplace(from_zero).replace(sym.g, lambda _, field: g(field))
    unknowns = [ansatz.first_layer, ansatz.second_layer]
    arguments = [*unknowns, sigma, sym.kappa, g, sym.a, sym.B, sym.u]
    return sp.lambdify(arguments, list(matrices), "numpy", docstring_limit=0)


def in_plane(flow: Flow, w: Array, v: Array) -> Array:
    """The state of a flow on XOR with the weights w (2, K), and none outside their plane."""
    return flow.layout.filled(np.pad(w, [(0, len(flow.layout.places.w) - 2), (0, 0)]), 0, v, 0)


@dataclass(frozen=True)
class AnsatzEquations:
    """The ansatz for a flow on XOR with η → 0. Its unknowns z are M[0, :], then half of v."""

    flow: Flow

    @property
    def width(self) -> int:
        return self.flow.layout.width

    def _evaluated(
        self, z: Array, *names: str, averages: dict[str, Array] | None = None
    ) -> list[Array]:
        field = self.flow.field
        parameters = np.sqrt(field.modes.rho[0]), field.sgd.kappa, activations.function(field.g, 0)
        arrays = (averages and averages[name] for name in DRIFT)
        return _code(self.width, *names)(z[: self.width], z[self.width :], *parameters, *arrays)

    def state(self, z: Array) -> Array:
        """The state of the unreduced flow."""
        w, v = self._evaluated(z, "w", "v")
        return in_plane(self.flow, w, v.ravel())

    def descent(self, z: Array) -> tuple[float, Array]:
        """Half the objective, and its gradient: the rates of z with the opposite sign."""
        M, Q, v = self._evaluated(z, "M", "Q", "v")
        try:
            averages = self._averages(M, Q, v.ravel())
        except ComputationError:
            return np.inf, np.full(len(z), np.nan)
        rates = np.vstack(self._evaluated(z, "dM", "dv", averages=averages)).ravel()
        field = self.flow.field
        loss = float(field.mixture.priors @ averages["loss"])
        objective = equations.objective(field.averages[0].model)
        return float(objective(loss, float(2 * z @ z), field.sgd.kappa)) / 2, -rates

    @functools.cached_property
    def _averages(self) -> Workspace:
        part = replace(self.flow.field.averages[0], names=(*DRIFT, "loss"))
        return Workspace((part,), self.flow.field.mixture.targets, self.width, shared=True)

    def symmetric_root(self, z: Array) -> Array | None:
        """A root of the rates of M and v, near `z`."""
        return self._root(lambda z: self.descent(z)[1], z)

    def paper_root(self, m: Array) -> Array | None:
        """A root of the rates of M near `m`, where v makes the output ±1 on the centres."""
        found = self._root(self.paper_equations, m)
        if found is None:
            return None
        z = self._fitted(found)
        return z if np.allclose(self._evaluated(z, "outputs")[0].ravel(), LABELS, 0, 1e-9) else None

    def paper_equations(self, m: Array) -> Array:
        return self.descent(self._fitted(m))[1][: self.width]

    def _fitted(self, m: Array) -> Array:
        """`m` and the v of least norm that fits the labels. Only for K = 4 is there just one."""
        responses = [
            self._evaluated(np.append(m, v), "outputs")[0] for v in np.eye(self.width // 2)
        ]
        return np.append(m, np.linalg.lstsq(np.nan_to_num(np.hstack(responses)), LABELS)[0])

    def _root(self, function: Callable[[Array], Array], start: Array) -> Array | None:
        with np.errstate(all="ignore"):
            # The solver's verdict is ignored: it can claim a root that is none, and the reverse.
            root, report, *_ = fsolve(
                function, start, full_output=True, xtol=1e-13, maxfev=40 * len(start), factor=1
            )
        return root if np.abs(report["fvec"]).max() < self.flow.precision.residual else None
