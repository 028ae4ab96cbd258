"""What SymPy can solve for XOR: the oracle, and the aligned branch of four ReLUs as η → 0."""

import functools
from typing import NamedTuple

import sympy as sp

from theory.activations.activation import activation
from theory.dynamics.loss import PHI, Y
from theory.dynamics.model import Model
from theory.dynamics.symbols import kappa, sigma
from theory.gaussian.rules import expect
from theory.rules.descent import penalty
from theory.xor.ansatz import CENTRES, LABELS

_INPUT = sp.symbols("x_1 x_2", real=True)  # within the plane of the centres


class Aligned(NamedTuple):
    """The fixed point with a unit on each centre, in the symbols `sigma` and `kappa`.

    Its output is φ = slope (|x₁| − |x₂|). Every unit has |w|/√D = |v| = √slope. The branch
    exists below `kappa_c`, where it meets the zero solution.
    """

    slope: sp.Expr
    pmse: sp.Expr
    objective: sp.Expr
    kappa_c: sp.Expr


def _over_mixture(by_label: dict[int, sp.Expr]) -> sp.Expr:
    """The mean over the mixture of an integrand that depends on the label."""
    clusters = zip(CENTRES, LABELS, strict=True)
    parts = (expect(by_label[y], _INPUT, centre, sigma**2 * sp.eye(2)) for centre, y in clusters)
    return sp.expand(sp.Add(*parts) / len(CENTRES))


@functools.cache
def oracle_error() -> sp.Expr:
    """The error of the best classifier, which answers with the label of the nearest centre."""
    x1, x2 = _INPUT

    def nearest(centre: tuple[int, int]) -> sp.Expr:
        # The quadrant between the two diagonals that holds the centre.
        along, across = centre[0] * x1 + centre[1] * x2, centre[0] * x2 - centre[1] * x1
        return sp.Heaviside(along + across) * sp.Heaviside(along - across)

    clusters = list(zip(CENTRES, LABELS, strict=True))
    return _over_mixture({y: sum(nearest(c) for c, z in clusters if z != y) for y in LABELS})


@functools.cache
def aligned_branch() -> Aligned:
    """The stationary point of pmse + (κ/2) Σ (|w|²/D + v²) among the aligned ReLU networks."""
    g = activation("relu")
    norm, v, slope = sp.symbols("r v s", positive=True)
    units = zip(CENTRES, LABELS, strict=True)
    shape = sum(y * g(sum(c * x for c, x in zip(at, _INPUT, strict=True))) for at, y in units)
    # ReLU is homogeneous, so the norm of the weights comes out of g.
    model = Model()
    pmse = _over_mixture({y: model.loss.formula.subs({PHI: slope * shape, Y: y}) for y in LABELS})
    decay = penalty(len(CENTRES) * (norm**2 + v**2))
    objective = pmse.subs(slope, norm * v) + decay

    # Rescaling a unit leaves pmse alone, so the decay balances the two layers.
    balance = sp.expand(norm * objective.diff(norm) - v * objective.diff(v))
    (balanced,) = sp.solve(balance, v)
    objective = objective.subs(v, balanced).subs(norm, sp.sqrt(slope))
    curvature, drive = sp.Poly(objective.diff(slope), slope).all_coeffs()
    best = {slope: -drive / curvature}
    gain = drive**2 / (2 * curvature)
    (kappa_c,) = sp.solve(drive, kappa, check=False, simplify=False)
    return Aligned(best[slope], pmse.subs(best), objective.subs(slope, 0) - gain, kappa_c)
