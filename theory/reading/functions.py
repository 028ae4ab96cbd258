"""The functions that every formula may use, by their names in lower case."""

from collections.abc import Callable

import sympy as sp

from theory.errors import InputError

HIGHEST_HERMITE = 60


def hermite_polynomial(order: sp.Expr, u: sp.Expr) -> sp.Expr:
    """Heₙ(u), the polynomial that is orthogonal under the standard normal."""
    if order.is_number and not (order.is_Integer and 0 <= order <= HIGHEST_HERMITE):
        raise InputError(f"the order of hermite must be whole, from 0 to {HIGHEST_HERMITE}")
    slot = sp.Dummy()  # so that a sum in u is not multiplied out
    return sp.hermite_prob(order, slot).xreplace({slot: u})


SMOOTH = (sp.exp, sp.log, sp.sin, sp.cos, sp.tanh, sp.sinh, sp.cosh, sp.erf, sp.atan, sp.asinh)
FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{function.__name__: function for function in SMOOTH},
    **dict.fromkeys(["max", "maximum"], lambda a, b, *more: sp.Max(a, b, *more)),
    **dict.fromkeys(["min", "minimum"], lambda a, b, *more: sp.Min(a, b, *more)),
    **dict.fromkeys(["heaviside", "step"], sp.Heaviside),
    **dict.fromkeys(["sign", "sgn"], sp.sign),
    **dict.fromkeys(["abs", "absolute", "fabs"], sp.Abs),
    **dict.fromkeys(["hermite", "he"], hermite_polynomial),
    "clip": lambda u, min=-sp.oo, max=sp.oo: sp.Min(sp.Max(u, min), max),
    "sqrt": lambda u: sp.sqrt(u),
    "ln": sp.log,
    "log1p": lambda u: sp.log(1 + u),
    "log2": lambda u: sp.log(u) / sp.log(2),
    "log10": lambda u: sp.log(u) / sp.log(10),
    "exp2": lambda u: sp.exp(u * sp.log(2)),
    "sech": lambda u: 1 / sp.cosh(u),
    "expm1": lambda u: sp.exp(u) - 1,
    "erfc": lambda u: 1 - sp.erf(u),
    "arctan": sp.atan,
    "arcsinh": sp.asinh,
    "indicator": lambda u: u,  # of a condition, which counts as 1 where it holds
}
FUNCTIONS["clamp"] = FUNCTIONS["clip"]

# These take conditions as they are.
BRANCHING: dict[str, Callable[..., sp.Expr]] = {
    "piecewise": sp.Piecewise,
    "where": lambda condition, a, b: sp.Piecewise((a, condition), (b, True)),
}


def _truncated(u: sp.Expr) -> sp.Expr:
    return sp.sign(u) * sp.floor(abs(u))


# For formulas in the time. As in Python, but that a half is rounded up.
STAIRS: dict[str, Callable[..., sp.Expr]] = {
    "floor": sp.floor,
    **dict.fromkeys(["ceil", "ceiling"], lambda u: -sp.floor(-u)),
    **dict.fromkeys(["int", "trunc"], _truncated),
    "round": lambda u: sp.floor(u + sp.S.Half),
    "floor_divide": lambda a, b: sp.floor(a / b),
    **dict.fromkeys(["mod", "remainder"], lambda a, b: a - b * sp.floor(a / b)),
    "fmod": lambda a, b: a - b * _truncated(a / b),
}
