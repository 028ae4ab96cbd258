"""From one step of a rule to the equations of motion, in the limit D → ∞ with t = steps/D."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.mean import limit_of_mean
from theory.dynamics.model import Model
from theory.dynamics.symbols import D, S, alpha, beta, j, k, l, m, mu, o, q, rho, t, tau, w


@dataclass(frozen=True)
class Motion:
    """The equations for the eigenmode τ of the covariance, and for the other parameters.

    Unless the covariance is `shared`, the mode has an eigenvalue for each cluster. A step is the
    mean over a `batch` of independent samples, which divides the noise. Averages within a cluster
    appear as a, B, N and u: see `averages`. The rates are those before any return to the sphere.

    A row is one of `Model.row`, and by default the first layer's.
    """

    model: Model
    shared: bool = True
    batch: sp.Expr = sp.S.One
    _held: dict[sp.Expr, sp.Expr] = field(default_factory=dict, repr=False, compare=False)

    @property
    def rho(self) -> sp.Expr:
        """The variance of the input along the mode."""
        return rho[tau] if self.shared else rho[tau, alpha]

    def _rate(self, observable: sp.Expr) -> sp.Expr:
        """d/dt of a polynomial in the parameters, within cluster α and before any sum."""
        moving = (entry for entry in observable.atoms(sp.Indexed) if entry.base != mu)
        stepped = observable.xreplace({e: e + self.model.step(e, self._hold) for e in moving})
        rate = limit_of_mean(D * (stepped - observable), self.rho, self.model.rule)
        noises = (e for e in rate.atoms(sp.Indexed) if e.base.name in self.model.rule.noises)
        return rate.xreplace({noise: noise / self.batch for noise in noises})

    def _hold(self, factor: sp.Expr) -> sp.Expr:
        """A stand-in for any factor but a plain product, which must not be multiplied out."""
        if all(part.is_Atom or part.is_Indexed for part in sp.Mul.make_args(factor)):
            return factor
        indices = (index for index in (alpha, o) if index in factor.free_symbols)
        return self._held.setdefault(factor, sp.Function(f"held{len(self._held)}")(*indices))

    def _summed(self, expr: sp.Expr) -> sp.Expr:
        """Write the implied sums: over the rows j, the units o, and the clusters α by weight."""
        rows = self.model.rows + (sym.teacher_fields if self.model.target.has_teacher else 0)
        result, implied = sp.S.Zero, [(j, 1, rows), (o, 1, sym.K), (alpha, 1, sym.C)]
        for term in sp.Add.make_args(sp.expand(expr)):
            limits = [limit for limit in implied if term.has(limit[0])]
            outside, inside = term.as_independent(j, o, alpha, as_Add=False)
            weight = sym.P[alpha] if term.has(alpha) else 1
            result += outside * sp.Sum(weight * inside, *limits) if limits else term
        return result.xreplace({stand_in: factor for factor, stand_in in self._held.items()})

    def of(self, entry: sp.Indexed) -> sp.Expr:
        """d/dt of a mean weight w[τ, row], or of the entry of a number."""
        return self._summed(self._rate(entry))

    def dS(self, first: sp.Expr = k, second: sp.Expr = l) -> sp.Expr:
        """d/dt of S[τ, first, second], the covariance of two rows around their means."""
        one, other = w[tau, first], w[tau, second]
        product = _paired(self._rate(one * other), _with_covariance)
        return self._summed(product - self._rate(one) * other - one * self._rate(other))

    def dm(self, row: sp.Expr = k) -> sp.Expr:
        """d/dt of the paper's density m[τ, β, row] (B.20)."""
        return self._summed(_paired(self._rate(mu[beta, tau] * w[tau, row]), _density))

    def dq(self, first: sp.Expr = k, second: sp.Expr = l) -> sp.Expr:
        """d/dt of the paper's density q[τ, first, second] (B.25)."""
        return self._summed(_paired(self._rate(w[tau, first] * w[tau, second]), _density))

    def dr(self, row: sp.Expr = k) -> sp.Expr:
        """d/dt of q[τ, row, n] for a teacher's row n. The mean of ρq over the modes is then R."""
        return self._summed(_paired(self._rate(w[tau, row]) * w[tau, sym.n], _density))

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

    def overlap(self, first: sp.Expr = k, second: sp.Expr = k) -> tuple[sp.Expr, sp.Expr]:
        """The two parts of the product of two rows over D: those of Q without the eigenvalues."""
        rows = {self.rho: 1, k: first, l: second}
        return self.Q.xreplace(rows), self.Q_noise.xreplace(rows)

    @staticmethod
    def shrinking(squared_norm: sp.Expr, rate: sp.Expr) -> sp.Expr:
        """Λ, the decay that holds a unit on its sphere if its norm would change at that rate."""
        return rate / (2 * squared_norm)

    @staticmethod
    def on_sphere(rate: sp.Expr, entry: sp.Indexed) -> sp.Expr:
        """The rate of an entry once the units k and l, where it has them, are scaled back."""
        return rate - sp.Add(*(sym.Lambda[i] for i in entry.indices if i in (k, l))) * entry

    @staticmethod
    def rate_of(order_parameter: sp.Sum) -> sp.Expr:
        """d/dt of a sum over modes such as `M` or `Q`, in the rates dw and dS."""
        body, u = order_parameter.function, sp.Dummy()
        moving = (x for x in body.atoms(sp.Indexed) if x.base in (w, S))
        slopes = {x: body.xreplace({x: u}).diff(u).xreplace({u: x}) for x in sp.ordered(moving)}
        terms = (slope * sp.IndexedBase(f"d{x.base}")[x.indices] for x, slope in slopes.items())
        return sp.Add(*(sp.Sum(term, *order_parameter.limits) for term in terms))


def _paired(expr: sp.Expr, meaning: Callable[[sp.Indexed, sp.Indexed], sp.Expr]) -> sp.Expr:
    """`expr` with the product of two means or weights in each term replaced by its `meaning`."""
    result = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expr)):
        rest, pair = term.as_independent(mu.label, w.label, as_Add=False)
        result += term if pair.is_number else rest * meaning(*sorted(pair.args, key=str))
    return result


def _with_covariance(left: sp.Indexed, right: sp.Indexed) -> sp.Expr:
    noise = S[tau, left.indices[1], right.indices[1]] if left.base == w else 0
    return left * right + noise


def _density(left: sp.Indexed, right: sp.Indexed) -> sp.Expr:
    base = {(mu, mu): t, (mu, w): m, (w, w): q}[left.base, right.base]
    return base[tau, *(i for i in left.indices + right.indices if i != tau)]
