"""One true claim and one false one. Check them with `mixdyn verify examples/claims.py`."""

import sympy as sp

from derivations import Claim, E

f, g = sp.symbols("f g", cls=sp.Function)
x, y, a, b, eps = sp.symbols("x y a b epsilon", real=True)


def mean(expr: sp.Expr) -> sp.Expr:
    """The average over x and y, which have the means a and b and the correlation ε."""
    return E(expr, (x, y), (a, b), [[1, eps], [eps, 1]])


covariance = mean(f(x) * g(y)) - mean(f(x)) * mean(g(y))

centred = Claim(
    "covariance from the slopes",
    covariance,
    eps * mean(f(x).diff(x)) * mean(g(y).diff(y)),
    error=eps**2,
)

# This one is false: it forgets to subtract the means from x and y.
uncentred = Claim(
    "covariance from raw moments",
    covariance,
    eps * mean(x * f(x)) * mean(y * g(y)),
    error=eps**2,
)
