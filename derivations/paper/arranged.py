"""The equations of motion as the paper arranges them, to be compared with `Motion`'s.

The paper averages a step with the weak-correlation lemma, which divides by QₖₖQⱼⱼ − Qₖⱼ², and
`Motion` does it with Stein's lemma, which does not. Rates here are those within cluster α, whose
label y[α] is the paper's ±. The weights w and the means μ are taken along the mode τ.
"""

import sympy as sp

from derivations.algebra.averages import INTEGRANDS, Cluster, I, x
from derivations.algebra.canonical import Conventions, SumOthers
from theory.dynamics.averages import averages, in_moments
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import (
    C,
    D,
    K,
    P,
    Q,
    S,
    alpha,
    beta,
    eta,
    eta_v,
    field,
    g,
    j,
    k,
    kappa,
    l,
    m,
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
from theory.gaussian.unevaluated import Expectation
from theory.gaussian.weak import weak_expansion

CONVENTIONS = Conventions(symmetric=(Q, q, t, S), weights=(P,), signs=(y,))
MOTION = Motion(Model())

_A, _B, _C = (sp.IndexedBase(name + "cal") for name in "ABC")

# B.14: the three averages that one step needs.
AVERAGES = {
    _A[alpha, tau, k, j]: Cluster(g(1, field[k]) * g(0, field[j]) * x[tau], alpha),
    _B[alpha, tau, k]: Cluster(g(1, field[k]) * g(0, field[k]) * x[tau], alpha),
    _C[alpha, tau, k]: Cluster(g(1, field[k]) * x[tau], alpha),
}


def weakly_expanded(average: Cluster, order: int) -> sp.Expr:
    """An average of the fields and one mode, expanded in their correlation of 1/√D."""
    small = sp.Dummy(positive=True)
    law = average.gaussian().xreplace({D: small**-2})
    expansion = weak_expansion(law.body, law.variables, law.mean, law.cov, small, order)
    return expansion.xreplace({small: 1 / sp.sqrt(D)})


def _in_integrals(expectation: Expectation) -> sp.Expr:
    """An expectation over the mode, computed, or one over the fields, in the integrals I."""
    if expectation.has(x):
        return sp.expand(expectation.doit())
    result = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expectation.body)):
        constant, product = term.as_independent(field, as_Add=False)
        result += constant * next(
            entry.xreplace(units)
            for entry, integrand in INTEGRANDS.items()
            for units in _assignments(entry.indices[1:])
            if integrand.xreplace(units) == product
        )
    return result


def _assignments(slots: tuple[sp.Symbol, ...]) -> list[dict[sp.Symbol, sp.Symbol]]:
    choices = sp.utilities.iterables.variations((k, j), len(slots), repetition=True)
    return [dict(zip(slots, choice, strict=True)) for choice in choices]


def _evaluated(expansion: sp.Expr) -> sp.Expr:
    return expansion.xreplace({e: _in_integrals(e) for e in expansion.atoms(Expectation)})


# B.16. The mode enters linearly, so first order is exact at any D.
EXPANDED = {name: _evaluated(weakly_expanded(average, 1)) for name, average in AVERAGES.items()}

# B.13: the mean change of w[τ, k] in one step.
mean_step = (
    eta / sp.sqrt(D) * y[alpha] * v[k] * _C[alpha, tau, k]
    - eta / sp.sqrt(D) * v[k] * SumOthers(v[j] * _A[alpha, tau, k, j], (j, 1, K), k)
    - eta / sp.sqrt(D) * v[k] ** 2 * _B[alpha, tau, k]
    - eta * kappa / D * w[tau, k]
)

# B.17, mode by mode, with the overlap t of the means that B.20 needs.
DENSITIES = {
    m[tau, beta, k]: mu[beta, tau] * w[tau, k],
    q[tau, k, l]: w[tau, k] * w[tau, l],
    t[tau, alpha, beta]: mu[alpha, tau] * mu[beta, tau],
}


def _drift(with_mean: sp.Expr, with_weight: sp.Expr) -> sp.Expr:
    """D × `mean_step` × a constant, given the constant's products with μ[α, τ] and w[τ, j]."""
    rate = mean_step.xreplace(EXPANDED).xreplace({D: 1})  # each term carries exactly 1/D
    weights = {w[tau, unit]: with_weight.xreplace({j: unit}) for unit in (j, k)}
    return rate.xreplace({mu[alpha, tau]: with_mean} | weights)


# B.24: the square of a step. The mode decouples from the fields, and leaves its variance ρ.
noise = (
    eta**2
    * rho[tau]
    * v[k]
    * v[l]
    * (
        I["I42"][alpha, k, l]
        - 2 * y[alpha] * sp.Sum(v[j] * I["I43"][alpha, k, l, j], (j, 1, K))
        + sp.Sum(v[j] * v[n] * I["I4"][alpha, k, l, j, n], (j, 1, K), (n, 1, K))
    )
)

_half = _drift(m[tau, alpha, l], q[tau, j, l])

dm = _drift(t[tau, alpha, beta], m[tau, beta, j])  # B.20
dq = _half + _half.xreplace({k: l, l: k}) + noise  # B.25
dv = eta * (  # B.26
    y[alpha] * I["I1"][alpha, k] - sp.Sum(v[j] * I["I2"][alpha, k, j], (j, 1, K)) - kappa * v[k]
)

# What the averages a, B, N and u of `Motion` stand for, and the paper's choice of rates.
MOTION_AVERAGES = {eta_v: eta} | {
    sp.IndexedBase(name)[alpha, *average.indices]: in_moments(MOTION.model, name)
    for name, average in averages(MOTION.model).items()
}


def over_clusters(rate: sp.Expr) -> sp.Expr:
    """The mean of a rate over the clusters (B.12, B.19, B.22)."""
    return sp.Sum(P[alpha] * rate, (alpha, 1, C))
