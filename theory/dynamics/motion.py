"""From one SGD step to the equations of motion, in the limit D → ∞ with t = steps/D."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.mean import limit_of_mean
from theory.dynamics.model import Model
from theory.dynamics.symbols import D, S, alpha, b, beta, j, k, l, m, mu, q, rho, t, tau, v, w


@dataclass(frozen=True)
class Motion:
    """The equations for the eigenmode τ of the covariance, and for the other parameters.

    Unless the covariance is `shared`, the mode has an eigenvalue for each cluster. Averages
    within a cluster appear as a, B, N and u: see `Model.integrands`.
    """

    model: Model
    shared: bool = True

    @property
    def rho(self) -> sp.Expr:
        """The variance of the input along the mode."""
        return rho[tau] if self.shared else rho[tau, alpha]

    def _rate(self, observable: sp.Expr) -> sp.Expr:
        """d/dt of a polynomial in the parameters, within cluster α and before any sum over j."""
        moving = (entry for entry in observable.atoms(sp.Indexed) if entry.base in (w, v, b))
        stepped = observable.xreplace({e: e + self.model.rule.step(e) for e in moving})
        return limit_of_mean(D * (stepped - observable), self.rho)

    @functools.cached_property
    def dw(self) -> sp.Expr:
        """d/dt of the mean weight w[τ, k]."""
        return _summed(self._rate(w[tau, k]))

    @functools.cached_property
    def dS(self) -> sp.Expr:
        """d/dt of S[τ, k, l], the covariance of the weights around their mean."""
        second = _paired(self._rate(w[tau, k] * w[tau, l]), _with_covariance)
        return _summed(
            second - self._rate(w[tau, k]) * w[tau, l] - w[tau, k] * self._rate(w[tau, l])
        )

    @functools.cached_property
    def dm(self) -> sp.Expr:
        """d/dt of the paper's density m[τ, β, k] (B.20)."""
        return _summed(_paired(self._rate(mu[beta, tau] * w[tau, k]), _density))

    @functools.cached_property
    def dq(self) -> sp.Expr:
        """d/dt of the paper's density q[τ, k, l] (B.25)."""
        return _summed(_paired(self._rate(w[tau, k] * w[tau, l]), _density))

    @functools.cached_property
    def dv(self) -> sp.Expr:
        """d/dt of the second layer (B.26)."""
        return _summed(self._rate(v[k, *self.model.target.per_output()]))

    @functools.cached_property
    def db(self) -> sp.Expr:
        """d/dt of the bias b[k]."""
        return _summed(self._rate(b[k]))

    @property
    def M(self) -> sp.Expr:
        """M[α, k], with μ and w in units of √D, so that the mean over modes is a sum."""
        return sp.Sum(mu[alpha, tau] * w[tau, k], (tau, 1, sym.modes))

    @property
    def Q(self) -> sp.Expr:
        """The part of Q[k, l] that the mean weights give, in the same units."""
        return sp.Sum(self.rho * w[tau, k] * w[tau, l], (tau, 1, sym.modes))

    @property
    def Q_noise(self) -> sp.Expr:
        """The rest of Q[k, l]. Here τ is a group of modes, and p[τ] its share of all D."""
        return sp.Sum(sp.IndexedBase("p")[tau] * self.rho * S[tau, k, l], (tau, 1, sym.bins))

    @staticmethod
    def rate_of(order_parameter: sp.Sum) -> sp.Expr:
        """d/dt of `M`, `Q` or `Q_noise`, in the rates dw and dS."""
        body = order_parameter.function
        moving = (x for x in body.atoms(sp.Indexed) if x.base in (w, S))
        terms = (body / x * sp.IndexedBase(f"d{x.base}")[x.indices] for x in moving)
        return sp.Add(*(sp.Sum(term, *order_parameter.limits) for term in terms))


def _paired(expr: sp.Expr, rule: Callable[[sp.Indexed, sp.Indexed], sp.Expr]) -> sp.Expr:
    """Replace the product of two means or weights in each term."""
    result = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expr)):
        rest, pair = term.as_independent(mu.label, w.label, as_Add=False)
        result += term if pair == 1 else rest * rule(*sorted(pair.args, key=str))
    return result


def _with_covariance(left: sp.Indexed, right: sp.Indexed) -> sp.Expr:
    noise = S[tau, left.indices[1], right.indices[1]] if left.base == w else 0
    return left * right + noise


def _density(left: sp.Indexed, right: sp.Indexed) -> sp.Expr:
    base = {(mu, mu): t, (mu, w): m, (w, w): q}[left.base, right.base]
    return base[tau, *(i for i in left.indices + right.indices if i != tau)]


def _summed(expr: sp.Expr) -> sp.Expr:
    """Write the implied sums: over the units j, and over the clusters α with their weights."""
    result = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expr)):
        limits = [limit for limit in [(j, 1, sym.K), (alpha, 1, sym.C)] if term.has(limit[0])]
        outside, inside = term.as_independent(j, alpha, as_Add=False)
        result += outside * sp.Sum(sym.P[alpha] * inside, *limits) if limits else term
    return result


class Equations(Mapping[str, sp.Eq]):
    """Named equations. In a notebook they render as mathematics."""

    def __init__(self, equations: Mapping[str, sp.Eq]) -> None:
        self._equations = dict(equations)

    def __getitem__(self, name: str) -> sp.Eq:
        return self._equations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._equations)

    def __len__(self) -> int:
        return len(self._equations)

    def __repr__(self) -> str:
        return "\n".join(f"{equation.lhs} = {equation.rhs}" for equation in self.values())

    def _repr_latex_(self) -> str:
        rows = (f"{sp.latex(eq.lhs)} &= {sp.latex(eq.rhs)}" for eq in self.values())
        return r"$$\begin{aligned}" + r"\\".join(rows) + r"\end{aligned}$$"


def equations_of_motion(
    loss: str = "squared", *, many_outputs: bool = False, bias: bool = False, shared: bool = True
) -> Equations:
    """The equations of motion for general K, in index form.

    The keys "m", "q", "v" (and "b") give time derivatives, for the eigenmode τ of the covariance.
    "a", "B", "N", "u" and "loss" give the averages within cluster α that those use: in the
    paper's integrals for the squared loss, and otherwise as E(...). Unless the covariance is
    `shared`, each mode has an eigenvalue for each cluster.
    """
    model = Model.of(loss, many_outputs)
    motion = Motion(model, shared)
    rates = {
        "m": (m[tau, beta, k], motion.dm),
        "q": (q[tau, k, l], motion.dq),
        "v": (v[k, *model.target.per_output()], motion.dv),
        **({"b": (b[k], motion.db)} if bias else {}),
    }
    time = sp.Symbol("t")
    sides = {name: (sp.Derivative(x, time), rate) for name, (x, rate) in rates.items()}
    if not model.loss.is_polynomial:
        sides["h"] = (sym.h[k], model.h)
    for name, (integrand, indices) in model.integrands.items():
        value = (model.in_moments if model.loss.is_polynomial else sp.Function("E"))(integrand)
        sides[name] = (sp.IndexedBase(name)[alpha, *indices], value)
    return Equations({name: sp.Eq(*pair, evaluate=False) for name, pair in sides.items()})
