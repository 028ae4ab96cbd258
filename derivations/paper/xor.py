"""The ansatz for XOR.

The clusters 1 and 3 have the means U that the paper marks +0 and −0. The columns of R are
orthonormal, the first two span the plane of the means, and c holds the weights in that basis.
"""

import sympy as sp

from derivations.algebra.averages import MEANINGS, Cluster
from derivations.checking.statement import Statement
from derivations.equation import Equation
from derivations.paper import step
from derivations.paper.arranged import MOTION, MOTION_AVERAGES
from derivations.paper.common import R
from derivations.paper.step import U, W, over_inputs, r, s
from theory.dynamics.symbols import D, M, Q, S, alpha, eta, k, kappa, l, n, rho, sigma, tau, w
from theory.xor import ansatz
from theory.xor.closed_forms import aligned_branch

c, centre = sp.IndexedBase("c", real=True), sp.IndexedBase("e", real=True)
CENTRES = sp.Matrix(ansatz.CENTRES)
SKEWED = CENTRES * sp.Matrix([[5, 0], [3, 4]]) / 5


def on_xor(
    name: str, lhs: sp.Expr, rhs: sp.Expr, span: sp.Expr = 2, centres: sp.Matrix = CENTRES
) -> Statement:
    """A statement about weights that lie along the first `span` columns of R."""
    where = {
        W[s, k]: sp.Sum(R[s, n] * c[n, k], (n, 1, span)),
        U[alpha, s]: sp.sqrt(D) * sp.Sum(R[s, n] * centre[alpha, n], (n, 1, 2)),
        centre: centres,
        M[alpha, k]: over_inputs(W[r, k] * U[alpha, r], r) / D,
        Q[k, l]: sigma**2 * over_inputs(W[s, k] * W[s, l], s) / D,
    }
    return step.Line(name, lhs, rhs, where=where, at=step.SPACE)


def assumptions(lhs: sp.Expr, rhs: sp.Expr) -> list[Statement]:
    """lhs = rhs, with each assumption of the ansatz dropped in turn."""
    return [
        on_xor("the means are orthogonal", lhs, rhs, centres=SKEWED),
        on_xor("the means have the norm √D", lhs, rhs, centres=2 * CENTRES),
        on_xor("η → 0, so that no weight stays outside the plane", lhs, rhs, span=D),
    ]


b27 = sp.Add(*(over_inputs(W[r, k] * U[a, r], r) * U[a, s] / D for a in (1, 3)))
b28 = sigma**2 * (M[1, k] * M[1, l] + M[3, k] * M[3, l])
in_plane = sp.sqrt(D) * sp.Add(*(R[s, axis] * ansatz.weights()[w[axis, k]] for axis in ansatz.AXES))

EQUATIONS = [
    Equation(
        "B.27",
        "The weights lie in the plane of the means",
        stated=[on_xor("", W[s, k], b27)],
        without=assumptions(W[s, k], b27),
        steps=[
            on_xor("the ansatz that is solved", W[s, k], in_plane),
            step.Line(
                "a mode with no weight in it gains variance at the rate η²",
                step.within_cluster(MOTION.dS()).xreplace({l: k}),
                eta**2 * rho[tau] * Cluster(step.h_k**2, alpha),
                where={S[tau, k, l]: 0} | step.OUTPUT | MOTION_AVERAGES | MEANINGS,
            ),
        ],
    ),
    Equation(
        "B.28",
        "Q follows from M",
        stated=[on_xor("", Q[k, l], b28)],
        without=assumptions(Q[k, l], b28),
        steps=[on_xor("the ansatz that is solved", Q[k, l], ansatz.overlap())],
        beside=[
            Statement(
                "the text after it: the output on a centre is ±1",
                aligned_branch().slope,
                sp.S.One,
                where={sigma: 1 / sp.sqrt(20), kappa: sp.Rational(1, 10)},
            )
        ],
        note="Unlike in the text after it, the output on the centres is not ±1 at a fixed point.",
    ),
]
