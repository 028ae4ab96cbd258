"""One step of SGD.

W, X and U are the weights, the input and the means in the original basis. Along the eigenmode τ
they are w, x and μ, which the paper marks with a tilde. The label y of cluster α stands for the
paper's ±, and the columns of R are orthonormal eigenvectors.
"""

import dataclasses
import functools

import sympy as sp

from derivations.algebra.averages import BY_PARTS, MEANINGS, Cluster, field_with_mode, x
from derivations.algebra.canonical import SumOthers
from derivations.checking.statement import Statement
from derivations.equation import Equation
from derivations.paper import arranged
from derivations.paper.common import R, WhiteNoise, eigenvalues, omega, rotation
from theory.dynamics import symbols as sym
from theory.dynamics.symbols import (
    C,
    D,
    K,
    M,
    P,
    Q,
    alpha,
    eta,
    eta_v,
    field,
    g,
    h,
    j,
    k,
    kappa,
    mu,
    n,
    phi,
    rho,
    tau,
    v,
    w,
    y,
)

i, r, s = sp.symbols("i r s", integer=True)
W, X, U, Gamma, Omega, dW, dw, dv = map(
    sp.IndexedBase, ("W", "X", "U", "Gamma", "Omega", "dW", "dw", "dv")
)
Delta, L = sp.symbols("Delta L")
MODEL = arranged.MOTION.model

# The small cases in which counter-examples are sought.
NETWORK = {K: 2, y: sp.Matrix([-1, 1])}
MIXTURE = NETWORK | {C: 2, P: sp.Matrix([1, 2]) / 3}
SPACE = {D: 3, R: rotation(3), rho: eigenvalues(3)}

CONVENTIONS = dataclasses.replace(arranged.CONVENTIONS, orthogonal=(R,))
Line = functools.partial(Statement, at=NETWORK, conventions=CONVENTIONS)


def over_inputs(body: sp.Expr, *indices: sp.Symbol) -> sp.Expr:
    return sp.Sum(body, *((index, 1, D) for index in indices))


def within_cluster(rate: sp.Expr) -> sp.Expr:
    """A rate of `Motion` for a mixture of the one cluster α."""

    def single(body: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
        others = [limit for limit in limits if limit[0] != alpha]
        return sp.Sum(body, *others) if others else body

    return rate.replace(sp.Sum, single).xreplace({P[alpha]: 1})


# B.8. The step is checked against the gradient of the loss with its penalty.
OUTPUT = {phi.label: sp.Sum(v[n] * g(0, field[n]), (n, 1, K)), Delta: phi.label - y[alpha]}
GRADIENT = OUTPUT | {
    dW[i, k]: -eta * sp.Derivative(L, W[i, k]),
    dv[k]: -eta_v * sp.Derivative(L, v[k]),
    eta_v: eta / D,
    L: Delta**2 / 2 + kappa / 2 * sp.Sum(over_inputs(W[r, n] ** 2, r) / D + v[n] ** 2, (n, 1, K)),
    field[k]: over_inputs(W[r, k] * X[r], r) / sp.sqrt(D),
}
h_k = v[k] * Delta * g(1, field[k])  # ∂loss/∂λₖ
step = MODEL.step(w[tau, k]).xreplace({sym.x: x[tau], h[k]: MODEL.h})
first_layer = step.xreplace({x[tau]: X[i], w[tau, k]: W[i, k]})
second_layer = MODEL.written_out(MODEL.step(v[k])).xreplace({eta_v: eta})
Gradient = functools.partial(Line, where=GRADIENT, at=NETWORK | {D: 3})

# B.9–B.11.
SPECTRUM = {Omega[r, s]: over_inputs(R[r, tau] * rho[tau] * R[s, tau], tau)}
EIGENVECTORS = {Gamma[r, tau]: sp.sqrt(D) * R[r, tau]}
PROJECTIONS = {
    w[tau, k]: over_inputs(Gamma[s, tau] * W[s, k], s) / sp.sqrt(D),
    x[tau]: over_inputs(Gamma[s, tau] * X[s], s) / sp.sqrt(D),
    mu[alpha, tau]: over_inputs(Gamma[s, tau] * U[alpha, s], s) / sp.sqrt(D),
}
PROJECTED = {
    dw[tau, k]: over_inputs(Gamma[s, tau] * dW[s, k], s) / sp.sqrt(D),
    dW[i, k]: first_layer,
}
Projected = functools.partial(Gradient, where=PROJECTED | PROJECTIONS | OUTPUT)
b9 = over_inputs(Gamma[s, tau] * Gamma[r, tau] * rho[tau], tau) / D

# B.12–B.14.
STEP = {dw[tau, k]: step} | OUTPUT
A_kj, B_k, C_k = arranged.AVERAGES
mean_step = Cluster(dw[tau, k], alpha)
b13 = (
    y[alpha] * eta / sp.sqrt(D) * v[k] * C_k
    - eta / sp.sqrt(D) * SumOthers(v[k] * v[j] * A_kj, (j, 1, K), k)
    - eta / sp.sqrt(D) * v[k] * v[k] * B_k
    - eta * kappa / sp.sqrt(D) * w[tau, k]
)

# B.15. Within a cluster, the modes of the input are independent.
MODES = {
    field[k]: over_inputs(w[s, k] * x[s], s) / sp.sqrt(D),
    x[tau]: mu[alpha, tau] / sp.sqrt(D) + sp.sqrt(rho[tau]) * omega[tau],
    M[alpha, k]: over_inputs(w[s, k] * mu[alpha, s], s) / D,
}
Modes = functools.partial(Line, lhs=WhiteNoise(field[k] * x[tau]), where=MODES, at=SPACE)


# B.16.
def centred(body: sp.Expr, unit: sp.Symbol) -> sp.Expr:
    """The covariance of `body` with the field of a unit."""
    return Cluster(body * field[unit], alpha) - Cluster(body, alpha) * M[alpha, unit]


def with_mode(unit: sp.Symbol) -> sp.Expr:
    """The right side of B.15: the covariance of a field with the mode."""
    return w[tau, unit] * rho[tau] / sp.sqrt(D)


def one_field(body: sp.Expr) -> sp.Expr:
    """The mean of `body` × x[τ], for a function of the field k alone."""
    return (
        Cluster(body, alpha) * mu[alpha, tau] / sp.sqrt(D)
        + centred(body, k) * with_mode(k) / Q[k, k]
    )


both = g(1, field[k]) * g(0, field[j])
from_k = centred(both, k) * (Q[j, j] * with_mode(k) - Q[k, j] * with_mode(j))
from_j = centred(both, j) * (Q[k, k] * with_mode(j) - Q[k, j] * with_mode(k))
b16 = {
    A_kj: Cluster(both, alpha) * mu[alpha, tau] / sp.sqrt(D)
    + from_k * from_j / (Q[k, k] * Q[j, j] - Q[k, j] ** 2),
    B_k: one_field(g(1, field[k]) * g(0, field[k])),
    C_k: one_field(g(1, field[k])),
}


def averages(values: dict[sp.Expr, sp.Expr]) -> list[Statement]:
    """The statements that the three averages of B.14 have these `values`."""
    lines = zip(("two fields, j ≠ k", "one field", "the label's term"), values.items(), strict=True)
    return [Line(name, *sides, where=arranged.AVERAGES | MEANINGS, at={}) for name, sides in lines]


EQUATIONS = [
    Equation(
        "B.8",
        "The SGD step",
        stated=[
            Gradient("first layer", dW[i, k], -eta / sp.sqrt(D) * (h_k * X[i] + kappa * W[i, k])),
            Gradient(
                "second layer", dv[k], -eta_v / sp.sqrt(D) * (g(0, field[k]) + kappa * v[k] * Delta)
            ),
        ],
        corrected=[
            Gradient("first layer", dW[i, k], first_layer),
            Gradient("second layer", dv[k], second_layer),
        ],
        note="The decay is ηκ/D, and dv = −(η/D)(Δg + κv), as B.20 and B.26 need.",
    ),
    Equation(
        "B.9",
        "The spectrum of the covariance",
        stated=[Line("", Omega[r, s], b9, where=SPECTRUM | EIGENVECTORS, at=SPACE)],
        without=[
            Line(
                "eigenvectors have the squared norm D",
                Omega[r, s],
                b9,
                where=SPECTRUM | {Gamma[r, tau]: R[r, tau]},
                at=SPACE,
            )
        ],
    ),
    Equation("B.10", "Projection onto the eigenmodes", defines=PROJECTIONS),
    Equation(
        "B.11",
        "The step along a mode",
        stated=[Projected("", dw[tau, k], -eta / sp.sqrt(D) * (h_k * x[tau] + kappa * w[tau, k]))],
        corrected=[Projected("", dw[tau, k], step)],
        note="The decay is ηκ/D.",
    ),
    Equation(
        "B.12",
        "The mean step, cluster by cluster",
        stated=[
            Line(
                "",
                arranged.MOTION.of(w[tau, k]) / D,
                arranged.over_clusters(arranged.mean_step),
                where=arranged.EXPANDED | arranged.MOTION_AVERAGES | BY_PARTS,
                at=MIXTURE,
            )
        ],
        note="The left side is the rate that is integrated, and the right has B.13 corrected.",
    ),
    Equation(
        "B.13",
        "The mean step within a cluster",
        stated=[Line("", mean_step, b13, where=STEP | arranged.AVERAGES)],
        corrected=[Line("", mean_step, arranged.mean_step, where=STEP | arranged.AVERAGES)],
        note="The decay is ηκ/D.",
    ),
    Equation("B.14", "Three averages", defines=arranged.AVERAGES),
    Equation(
        "B.15",
        "A field and a mode are weakly correlated",
        stated=[Modes("", rhs=with_mode(k))],
        corrected=[Modes("", rhs=field_with_mode() + M[alpha, k] * mu[alpha, tau] / sp.sqrt(D))],
        note="The right side is the covariance. The raw moment adds the product of the means.",
    ),
    Equation(
        "B.16",
        "The three averages by the lemma",
        stated=averages(b16),
        corrected=averages(arranged.EXPANDED),
        note="A plus is missing between the two products in the first. With it, all are exact.",
    ),
]
