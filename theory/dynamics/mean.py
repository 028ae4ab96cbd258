"""The mean over one sample of cluster α, in the limit D → ∞.

A step is a polynomial in the input x along a mode and in the rule's signals, which depend on the
fields λ. Stein's lemma removes x exactly. Each derivative that it puts on the signals comes with
Cov(x, λⱼ) = ρ wⱼ/√D, so counting powers of D shows which averages are left in the limit.
"""

import functools

import sympy as sp

from theory.dynamics.symbols import D, alpha, j, mu, tau, w, x
from theory.errors import NoClosedFormError
from theory.rules.steps import SGD_STEPS, Steps

_average = sp.Function("E")  # of a product of signals, with so many derivatives


def limit_of_mean(expr: sp.Expr, variance: sp.Expr, rule: Steps = SGD_STEPS) -> sp.Expr:
    """lim E[expr], where x has that `variance`. A term with the index j is to be summed over it.

    Raises `NoClosedFormError` if there is no limit, or if it needs an average without a name.
    """
    tables = [signal.table for signal in rule.signals]
    signals = [entry for entry in expr.atoms(sp.Indexed) if entry.base in tables]
    if expr.has(j) or not expr.is_polynomial(x, *signals):
        raise NoClosedFormError(f"{expr} must be a polynomial in x and the signals, without j")
    exact = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expr)):
        rest, power = term.as_coeff_exponent(x)
        constant, product = rest.as_independent(*signals, as_Add=False) if signals else (rest, 1)
        exact += constant * _by_parts(int(power), product, 0, variance)
    limit = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(exact)):
        coefficient, power = term.as_coeff_exponent(D)
        if power > 0 or coefficient.has(D):
            raise NoClosedFormError(f"the mean has no limit as D grows: it holds {term}")
        limit += coefficient.replace(_average, functools.partial(_named, rule)) if power == 0 else 0
    return limit


def _by_parts(power: int, product: sp.Expr, derivatives: int, variance: sp.Expr) -> sp.Expr:
    """E[xᵖ F], for F the `product` with that many `derivatives`."""
    if power <= 0:
        known = int(not derivatives) if product == 1 else _average(product, derivatives)
        return sp.sympify(known if power == 0 else 0)
    mean, with_field = mu[alpha, tau] / sp.sqrt(D), variance * w[tau, j] / sp.sqrt(D)
    return (
        mean * _by_parts(power - 1, product, derivatives, variance)
        + (power - 1) * variance * _by_parts(power - 2, product, derivatives, variance)
        + with_field * _by_parts(power - 1, product, derivatives + 1, variance)
    )


def _named(rule: Steps, product: sp.Expr, derivatives: sp.Integer) -> sp.Expr:
    """The entry of a, B, N or u that is the mean of `product` with that many `derivatives`."""
    names = {((signal.table,), 0): signal.mean for signal in rule.signals}
    names |= {((drive.table,), 1): drive.slope for drive in rule.drives}
    names |= {((s.table, r.table), 0): name for name, (s, r) in rule.noises.items()}
    order = [signal.table for signal in rule.signals]
    factors = [entry for entry, power in product.as_powers_dict().items() for _ in range(power)]
    factors.sort(key=lambda entry: (order.index(entry.base), str(entry)))
    name = names.get((tuple(factor.base for factor in factors), int(derivatives)))
    if name is None:
        raise NoClosedFormError(
            f"the limit needs the mean of {product} with {derivatives} derivative(s), "
            "which is none of a, B, N and u"
        )
    indices = (index for factor in factors for index in factor.indices)
    return sp.IndexedBase(name)[alpha, *indices, *[j] * derivatives]
