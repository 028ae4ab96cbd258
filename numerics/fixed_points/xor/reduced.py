"""The reduced equations of XOR: `theory`'s ansatz as code, solved by `fsolve`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import fsolve

from numerics.checks import Array
from numerics.codegen import activations
from numerics.errors import ComputationError
from numerics.fixed_points.flow import Flow
from theory.dynamics import symbols as sym
from theory.dynamics.symbols import sigma
from theory.rules.steps import SGD_STEPS
from theory.xor.ansatz import LABELS, Ansatz

STARTS_PER_UNIT, MOST_STARTS = 3, 32
WITH_BIASES = 6  # times as many starts, for there are many more minima


@functools.cache
def _code(width: int, *names: str) -> Callable[..., Any]:
    """The named matrices of the ansatz, as a function of (m, v, b, σ, κ, g, a, B, u)."""
    ansatz, g = Ansatz(width), sp.Function("g")
    matrices = sp.Tuple(*(getattr(ansatz, name) for name in names))
    from_zero = {x: x.base[tuple(i - 1 for i in x.indices)] for x in matrices.atoms(sp.Indexed)}
    matrices = matrices.xreplace(from_zero).replace(sym.g, lambda _, field: g(field))
    unknowns = [ansatz.first_layer, ansatz.second_layer, ansatz.biases]
    arguments = [*unknowns, sigma, sym.kappa, g, sym.a, sym.B, sym.u]
    return sp.lambdify(arguments, list(matrices), "numpy", docstring_limit=0)


def in_plane(flow: Flow, w: Array, v: Array, b: Array) -> Array:
    """The state of a flow on XOR with the weights w (2, K), and none outside their plane."""
    places = flow.layout.places
    return flow.layout.filled(np.pad(w, [(0, len(places.w) - 2), (0, 0)]), 0, v, b[: len(places.b)])


@functools.cache
def _embedding(width: int) -> list[list[Array]]:
    """w, v and b for a 1 in each unknown."""
    parts = (np.split(row, [width, 3 * width // 2]) for row in np.eye(2 * width))
    return [_code(width, "w", "v", "b")(*unknowns, *[None] * 6) for unknowns in parts]


@dataclass(frozen=True)
class AnsatzEquations:
    """The ansatz for a flow on XOR with η → 0. Its unknowns z are M[0, :], half of v, and half of
    any biases."""

    flow: Flow

    @property
    def width(self) -> int:
        return self.flow.layout.width

    @property
    def has_bias(self) -> bool:
        return bool(self.flow.layout.places.b.size)

    @functools.cached_property
    def basis(self) -> Array:
        """The rows that take z to the state of the unreduced flow. Each has the length √2."""
        rows = _embedding(self.width)[: self.width * (3 + self.has_bias) // 2]
        return np.array([in_plane(self.flow, w, v.ravel(), b.ravel()) for w, v, b in rows])

    def aligned(self, sign: float) -> Array:
        """The unknowns with the units on the centres, in turn, and with that sign of v."""
        half = self.width // 2
        parts = [(-1.0) ** np.arange(half), np.zeros(half), np.full(half, sign), np.zeros(half)]
        return np.sqrt(2 / half) * np.concatenate(parts)[: len(self.basis)]

    def starts(self) -> Array:
        """Aligned networks, which lead past the fold of a smooth g, and then random ones."""
        count = min(STARTS_PER_UNIT * self.width, MOST_STARTS)
        count = 2 * count // 3 if self.flow.field.joint else count
        count = count * WITH_BIASES if self.has_bias else count
        shapes = [size * self.aligned(sign) for size in (1.0, 2.5) for sign in (1, -1)]
        sizes = (1.5 + 1.5 * (np.arange(count)[:, None] % 2)) / np.sqrt(self.width)
        z = np.random.default_rng(0).standard_normal((count, len(self.basis)))
        return np.vstack([shapes + 0.05 * z[:4], (sizes * z)[4:]])

    def _evaluated(
        self, z: Array, *names: str, averages: dict[str, Array] | None = None
    ) -> list[Array]:
        field, width = self.flow.field, self.width
        parameters = np.sqrt(field.modes.rho[0]), self.flow.decay, activations.function(field.g, 0)
        arrays = (averages and averages[name] for name in SGD_STEPS.drift)
        unknowns = np.split(np.append(z, np.zeros(2 * width - len(z))), [width, 3 * width // 2])
        return _code(width, *names)(*unknowns, *parameters, *arrays)

    def rates(self, z: Array) -> Array:
        """The rates of z, per unit of ηt."""
        M, Q, v, b = self._evaluated(z, "M", "Q", "v", "b")
        try:
            averages = self.flow.field.space(M + b.T, Q, v.ravel())
        except ComputationError:
            return np.full(len(z), np.nan)
        return np.vstack(self._evaluated(z, "dM", "dv", "db", averages=averages)).ravel()[: len(z)]

    def polished(self, x: Array) -> Array:
        """A state within the ansatz, moved to a root of the rates if one is near."""
        root = self._root(self.rates, self.basis @ x / 2)
        return x if root is None else root @ self.basis

    def paper_root(self, m: Array) -> Array | None:
        """A root of the rates of M near `m`, where v makes the output ±1 on the centres."""
        found = self._root(self.paper_equations, m)
        if found is None:
            return None
        z = self._fitted(found)
        return z if np.allclose(self._evaluated(z, "outputs")[0].ravel(), LABELS, 0, 1e-9) else None

    def paper_equations(self, m: Array) -> Array:
        return self.rates(self._fitted(m))[: self.width]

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
