"""The ansatz for the fixed points of XOR (B.27, B.28), substituted into the equations of motion.

The weights lie in the plane of the centres, which holds as η → 0. The modes τ = 1, 2 are the
axes of that plane, and the clusters α = 1, …, 4 lie at +e₁, −e₁, +e₂ and −e₂.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import sympy as sp

from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import (
    C,
    K,
    M,
    P,
    alpha,
    b,
    eta,
    eta_v,
    field,
    k,
    l,
    modes,
    mu,
    rho,
    sigma,
    tau,
    v,
    w,
)

CENTRES = ((1, 0), (-1, 0), (0, 1), (0, -1))
LABELS = (1, 1, -1, -1)
CLUSTERS = range(1, len(CENTRES) + 1)
AXES = (1, 2)

_MOTION = Motion(Model())
_MIXTURE = {
    **{mu[i, axis]: CENTRES[i - 1][axis - 1] for i in CLUSTERS for axis in AXES},
    **{P[i]: sp.Rational(1, len(CENTRES)) for i in CLUSTERS},
    **{rho[axis]: sigma**2 for axis in AXES},
}


def _on_xor(expr: sp.Expr) -> sp.Expr:
    """`expr` with its sums over clusters and modes written out for this mixture."""
    return expr.xreplace({C: len(CENTRES), modes: len(AXES)}).doit().xreplace(_MIXTURE)


def weights(unit: sp.Symbol | int = k) -> dict[sp.Indexed, sp.Expr]:
    """B.27: a unit's weights w[τ, k] in the plane, in units of √D, from its overlaps M."""
    overlaps = [M[i, k] - _on_xor(_MOTION.M.xreplace({alpha: i})) for i in (1, 3)]
    solution = sp.solve(overlaps, [w[axis, k] for axis in AXES])
    return {key.subs(k, unit): value.subs(k, unit) for key, value in solution.items()}


def overlap() -> sp.Expr:
    """B.28: Q[k, l] from M[1, ·] and M[3, ·], the paper's M⁺⁰ and M⁻⁰."""
    return sp.factor(_on_xor(_MOTION.Q).xreplace(weights(k) | weights(l)))


@dataclass(frozen=True)
class Ansatz:
    """A network of even `width` that the mirror e₁ ↔ e₂, y ↔ −y maps onto itself.

    Unit k + K/2 is the image of unit k. So the first row of M, half of v and half of any biases fix
    everything.
    Rates are per unit of ηt, in the averages a, B and u of `equations_of_motion`.
    """

    width: int

    @functools.cached_property
    def first_layer(self) -> tuple[sp.Symbol, ...]:
        """The K unknowns of M: the overlap of each unit with the centre +e₁."""
        return sp.symbols(f"m_1:{self.width + 1}", real=True)

    @functools.cached_property
    def second_layer(self) -> tuple[sp.Symbol, ...]:
        """The K/2 unknowns of v."""
        return sp.symbols(f"v_1:{self.width // 2 + 1}", real=True)

    @functools.cached_property
    def biases(self) -> tuple[sp.Symbol, ...]:
        """The K/2 unknowns of the biases."""
        return sp.symbols(f"b_1:{self.width // 2 + 1}", real=True)

    @functools.cached_property
    def b(self) -> sp.Matrix:
        """The biases, which a unit shares with its image."""
        return sp.Matrix(2 * self.biases)

    @functools.cached_property
    def w(self) -> sp.Matrix:
        """The weights in the plane, axis × unit."""
        row, half = self.first_layer, self.width // 2
        return sp.Matrix([row, row[half:] + row[:half]])

    @functools.cached_property
    def v(self) -> sp.Matrix:
        """The second layer."""
        return sp.Matrix([*self.second_layer, *(-entry for entry in self.second_layer)])

    @functools.cached_property
    def M(self) -> sp.Matrix:
        """M, cluster × unit."""
        rows = (self._for_units(_MOTION.M.xreplace({alpha: i}), self.width) for i in CLUSTERS)
        return sp.Matrix([list(row) for row in rows])

    @functools.cached_property
    def Q(self) -> sp.Matrix:
        """Q, unit × unit."""
        columns = (_MOTION.Q.xreplace({l: unit}) for unit in range(1, self.width + 1))
        return sp.Matrix.hstack(*(self._for_units(column, self.width) for column in columns))

    @functools.cached_property
    def dM(self) -> sp.Matrix:
        """The rates of `first_layer`."""
        return self._for_units(_MOTION.of(w[tau, k]).xreplace({tau: 1, eta: 1}), self.width)

    @functools.cached_property
    def dv(self) -> sp.Matrix:
        """The rates of `second_layer`."""
        return self._for_units(_MOTION.of(v[k]).xreplace({eta_v: 1}), self.width // 2)

    @functools.cached_property
    def db(self) -> sp.Matrix:
        """The rates of `biases`."""
        return self._for_units(_MOTION.of(b[k]).xreplace({eta: 1}), self.width // 2)

    @functools.cached_property
    def outputs(self) -> sp.Matrix:
        """φ on each centre, without biases. The paper fixes v by setting these to `LABELS`."""
        output = _MOTION.model.output().xreplace({K: self.width}).doit().xreplace(self._entries)
        units = range(self.width)
        fields = ({field[unit + 1]: self.M[i - 1, unit] for unit in units} for i in CLUSTERS)
        return sp.Matrix([output.xreplace(on_centre) for on_centre in fields])

    @functools.cached_property
    def _entries(self) -> dict[sp.Indexed, sp.Expr]:
        units = range(self.width)
        first = {w[axis, unit + 1]: self.w[axis - 1, unit] for axis in AXES for unit in units}
        second = {v[unit + 1]: self.v[unit] for unit in units}
        return first | second | {b[unit + 1]: self.b[unit] for unit in units}

    def _for_units(self, expr: sp.Expr, count: int) -> sp.Matrix:
        """An expression in the index k, for the first `count` units of the ansatz."""
        written_out = _on_xor(expr.xreplace({K: self.width}))
        rows = (written_out.xreplace({k: unit + 1}) for unit in range(count))
        return sp.Matrix([row.xreplace(self._entries) for row in rows])
