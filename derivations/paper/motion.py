"""The equations of motion.

The densities m, q and t belong to the mode τ, and a dot is the derivative in time within cluster
α. A dotted name stands for the rate that mixdyn integrates, which is written in the averages a, B,
N and u of Stein's lemma. Further steps compare the rates with one literal step of SGD.
"""

import functools

import sympy as sp

from derivations.algebra.averages import BY_PARTS, MEANINGS, Cluster, I, x
from derivations.algebra.canonical import SumOthers
from derivations.checking.statement import Statement
from derivations.equation import Equation
from derivations.paper import arranged, step
from derivations.paper.arranged import MOTION
from derivations.paper.step import Line, U, W, dw, over_inputs, r, s, within_cluster
from theory.dynamics.symbols import (
    D,
    K,
    M,
    Q,
    S,
    alpha,
    beta,
    bins,
    eta,
    field,
    g,
    j,
    k,
    kappa,
    l,
    m,
    modes,
    mu,
    n,
    q,
    rho,
    t,
    tau,
    v,
    w,
    y,
)

I3, I4, I22, I31, I32, I42, I43 = (I[f"I{n}"] for n in (3, 4, 22, 31, 32, 42, 43))
T, mdot, qdot, vdot, p, in_bin = map(sp.IndexedBase, ("T", "mdot", "qdot", "vdot", "p", "In"))
chi, G = sp.symbols("chi G")
b, width = sp.Symbol("b", integer=True), sp.Symbol("epsilon_rho", positive=True)

# B.17 and B.18. The integral over ρ is a sum over bins b, and In[τ, b] is the indicator.
BINNED = {
    m[b, alpha, k]: over_inputs(w[tau, k] * mu[alpha, tau] * in_bin[tau, b], tau) / (D * width),
    q[b, k, l]: over_inputs(w[tau, k] * w[tau, l] * in_bin[tau, b], tau) / (D * width),
    p[b]: over_inputs(in_bin[tau, b], tau) / (D * width),
}
OVERLAPS = {
    M[alpha, k]: over_inputs(W[r, k] * U[alpha, r], r) / D,
    Q[k, l]: over_inputs(W[r, k] * step.Omega[r, s] * W[s, l], r, s) / D,
}
Overlap = functools.partial(
    Line,
    where=OVERLAPS | BINNED | step.PROJECTIONS | step.SPECTRUM | step.EIGENVECTORS,
    at=step.SPACE | {bins: 3, in_bin: sp.eye(3)},
)

# The rates that are integrated, and the two constants of motion of the paper.
RATES = {
    mdot[alpha, tau, beta, k]: within_cluster(MOTION.dm()),
    qdot[alpha, tau, k, l]: within_cluster(MOTION.dq()),
    vdot[alpha, k]: within_cluster(MOTION.of(v[k])),
}
m_rate, q_rate, v_rate = RATES
CONSTANTS = {
    T[alpha, beta]: sp.Sum(t[tau, alpha, beta], (tau, 1, modes)) / modes,
    chi: sp.Sum(rho[tau] ** 2, (tau, 1, modes)) / modes,
}
Rate = functools.partial(
    Line,
    where=RATES | CONSTANTS | arranged.MOTION_AVERAGES | BY_PARTS,
    at=step.MIXTURE | {modes: 2},
)
Literal = functools.partial(Line, where=step.STEP | arranged.DENSITIES | MEANINGS | CONSTANTS)
stepped = (w[tau, k] + dw[tau, k]) * (w[tau, l] + dw[tau, l]) - w[tau, k] * w[tau, l]


def drift(source: sp.Expr, density: sp.Expr, integral: sp.IndexedBase) -> sp.Expr:
    """The terms that B.20 and B.25 share. `density` is that of unit j, and `source` the means'."""
    d_k, d_j, rate = density.subs(j, k), density, eta * rho[tau]
    pair = (-I3[alpha, k, k, j] + integral[alpha, k, j] * M[alpha, k]) * (
        Q[j, j] * d_k - Q[k, j] * d_j
    ) + (-I3[alpha, k, j, j] + integral[alpha, k, j] * M[alpha, j]) * (
        Q[k, k] * d_j - Q[k, j] * d_k
    )
    others = -eta * v[k] * v[j] * I22[alpha, k, j] * source
    others += rate * v[k] * v[j] / (Q[k, k] * Q[j, j] - Q[k, j] ** 2) * pair
    return (
        y[alpha] * eta * v[k] * I31[alpha, k] * source
        + y[alpha] * rate * v[k] / Q[k, k] * (I32[alpha, k, k] - I31[alpha, k] * M[alpha, k]) * d_k
        + SumOthers(others, (j, 1, K), k)
        - eta * v[k] ** 2 * I22[alpha, k, k] * source
        - rate * v[k] ** 2 / Q[k, k] * (I3[alpha, k, k, k] - I22[alpha, k, k] * M[alpha, k]) * d_k
    )


def b20(overlap: sp.Expr = t[tau, alpha, beta], integral: sp.IndexedBase = I22) -> sp.Expr:
    """B.20, with an argument for each place where it is wrong as transcribed."""
    return drift(overlap, m[tau, beta, j], integral) - kappa * eta * m[tau, beta, k]


def b24(factor: sp.Expr) -> sp.Expr:
    cross = 2 * y[alpha] * sp.Sum(v[j] * I43[alpha, k, l, j], (j, 1, K))
    square = sp.Sum(v[j] * v[n] * I4[alpha, k, l, j, n], (j, 1, K), (n, 1, K))
    return eta**2 * factor * v[k] * v[l] * (I42[alpha, k, l] - cross + square)


def b25(unit: sp.Symbol = l, integral: sp.IndexedBase = I22, factor: sp.Expr = rho[tau]) -> sp.Expr:
    """B.25, with an argument for each place where it is wrong as transcribed."""
    half = drift(m[tau, alpha, unit], q[tau, j, l], integral)
    return half + half.xreplace({k: l, l: k}) + b24(factor) - 2 * kappa * eta * q[tau, k, l]


def by_clusters(integrated: sp.Expr, name: sp.Expr, within: sp.Expr) -> Statement:
    """The rate that is integrated against the mean of the paper's own rate `within` a cluster."""
    where = Rate.keywords["where"] | {name: within}
    return Rate("", integrated, arranged.over_clusters(name), where=where)


def with_b21(I3_integrand: sp.Expr) -> Statement:
    """The rate that is integrated against B.20, whose integrals are taken as they are defined."""
    defined = {I3[alpha, k, j, l]: I3_integrand, I32[alpha, k, j]: g(1, field[k]) * field[j]}
    others = {entry: meaning for entry, meaning in MEANINGS.items() if entry.base not in (I3, I32)}
    meanings = others | {entry: Cluster(integrand, alpha) for entry, integrand in defined.items()}
    where = RATES | arranged.MOTION_AVERAGES | meanings
    return Rate("B.20 with these integrals", m_rate, b20(), where=where)


# B.23, for one mode. G is any product of functions of four fields, such as g′g′gg.
product = sp.Mul(*(sp.Function(f"f_{a}")(field[unit]) for a, unit in enumerate((k, l, j, n), 1)))
weight = eta**2 * rho[tau]
Quadratic = functools.partial(
    Line, lhs=weight / D**2 * Cluster(G * x[tau] ** 2, alpha), where={G: product}, at={}
)
b23 = weight / D * Cluster(G, alpha) * Cluster(x[tau] ** 2, alpha)
decoupled = arranged.weakly_expanded(Cluster(product * x[tau] ** 2, alpha), 0)

# B.24. By B.23, the mode leaves only its variance in the square of a step.
square = eta**2 * rho[tau] * Cluster(step.h_k * step.h_k.xreplace({k: l}), alpha)
Square = functools.partial(Rate, lhs=square, where=step.OUTPUT | CONSTANTS | MEANINGS)

# What is integrated is the mean weight w and the covariance S of the weights around it.
STATE = arranged.DENSITIES | {q[tau, k, l]: w[tau, k] * w[tau, l] + S[tau, k, l]}
State = functools.partial(Line, where=STATE, at=step.MIXTURE)
dq_from_state = (
    MOTION.of(w[tau, k]) * w[tau, l]
    + w[tau, k] * MOTION.of(w[tau, k]).xreplace({k: l})
    + MOTION.dS()
)

b26 = (
    y[alpha] * eta * Cluster(g(0, field[k]), alpha)
    - eta * sp.Sum(v[j] * Cluster(g(0, field[k]) * g(0, field[j]), alpha), (j, 1, K))
    - eta * kappa * v[k]
)

EQUATIONS = [
    Equation(
        "B.17",
        "The densities m and q",
        defines=BINNED,
        note="So defined, m and q hold a factor p, which B.18 counts again. "
        "From B.19 on they are taken per mode: m = μw and q = ww.",
    ),
    Equation(
        "B.18",
        "The order parameters from the densities",
        stated=[
            Overlap("Q", Q[k, l], sp.Sum(width * p[b] * rho[b] * q[b, k, l], (b, 1, bins))),
            Overlap("M", M[alpha, k], sp.Sum(width * p[b] * m[b, alpha, k], (b, 1, bins))),
        ],
        corrected=[
            Overlap("Q", Q[k, l], MOTION.Q.xreplace({modes: D}) / D),
            Overlap("M", M[alpha, k], MOTION.M.xreplace({modes: D}) / D),
        ],
        note="With B.17 it counts the density of eigenvalues twice. Take m and q per mode.",
    ),
    Equation(
        "B.19",
        "The rate of m, cluster by cluster",
        stated=[by_clusters(MOTION.dm(), m_rate, arranged.dm)],
        note="The left side is the rate that is integrated, and the right has B.20 corrected.",
        steps=[State("from the mean weights", MOTION.dm(), mu[beta, tau] * MOTION.of(w[tau, k]))],
    ),
    Equation(
        "B.20",
        "The equation of motion of m",
        stated=[Rate("", m_rate, b20(overlap=T[alpha, beta], integral=I32))],
        corrected=[Rate("", m_rate, arranged.dm)],
        steps=[
            Literal(
                "one literal step, with B.13 and B.16",
                D * mu[beta, tau] * step.mean_step,
                arranged.dm,
            ),
            Rate("the transcribed form, with both corrections", m_rate, b20()),
        ],
        note="T must be the overlap t of the means along the mode. "
        "In the sum over j, I32(k, j) is I22(k, j).",
    ),
    Equation(
        "B.21",
        "The integrals of the drift",
        defines={entry: meaning for entry, meaning in MEANINGS.items() if entry.base in (I31, I22)},
        stated=[with_b21(g(1, field[k]) * field[k] * field[j])],
        corrected=[with_b21(g(1, field[k]) * field[j] * g(0, field[l]))],
        note="In B.21a, I3(k, j, l) is E g′(λk) λj g(λl). Only then does B.20 hold.",
    ),
    Equation(
        "B.22",
        "The rate of q, cluster by cluster",
        stated=[by_clusters(MOTION.dq(), q_rate, arranged.dq)],
        note="The left side is the rate that is integrated, and the right has B.25 corrected.",
        steps=[State("from the mean weights and their covariance", MOTION.dq(), dq_from_state)],
    ),
    Equation(
        "B.23",
        "The mode decouples in the square of a step",
        stated=[Quadratic("one of the D modes", rhs=b23, error=D ** sp.Rational(-5, 2))],
        corrected=[
            Quadratic(
                "one of the D modes", rhs=weight / D**2 * decoupled, error=D ** sp.Rational(-5, 2)
            )
        ],
        note="The right side needs 1/D² as well.",
    ),
    Equation(
        "B.24",
        "The quadratic term",
        stated=[Square("", rhs=b24(chi))],
        corrected=[Square("", rhs=arranged.noise)],
        note="In the equation for q the factor is ρ. The constant χ belongs to the equation for Q.",
    ),
    Equation(
        "B.25",
        "The equation of motion of q",
        stated=[Rate("", q_rate, b25(unit=k, integral=I32, factor=chi))],
        corrected=[Rate("", q_rate, arranged.dq)],
        steps=[
            Literal(
                "one literal step",
                D * Cluster(stepped, alpha),
                arranged.dq,
                1 / D,
                provable=False,
            ),
            Rate("the transcribed form, with all three corrections", q_rate, b25()),
        ],
        note="The means enter through m of unit l, not of unit k. "
        "In the sum over j, I32(k, j) is I22(k, j). The factor χ is ρ.",
    ),
    Equation(
        "B.26",
        "The equation of motion of v",
        stated=[Rate("", v_rate, b26)],
        steps=[
            Literal("one literal step", D * Cluster(step.second_layer, alpha), arranged.dv),
        ],
    ),
]
