"""The equations of motion for isotropic inputs, which close in the order parameters."""

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.overlaps import ORDER_PARAMETERS, with_teacher_apart
from theory.dynamics.symbols import rho, sigma, tau

centres = sp.IndexedBase("c")  # c[α, β] is the product of two centres
_NAMES = {"m": "M", "q": "Q", "r": "R"}  # the order parameter of each density


def for_isotropic(name: str, lhs: sp.Expr, rhs: sp.Expr) -> tuple[str, tuple[sp.Expr, sp.Expr]]:
    """An equation for the densities of one mode, as one for the order parameters, with its name.
    All modes are alike, so each density is an order parameter over its eigenvalue, if any."""
    rhs = _in_order_parameters(rhs.replace(lambda node: isinstance(node, sp.Sum), _over_modes))
    density, _, vectors = name.partition("_")
    if density in _NAMES and isinstance(lhs, sp.Derivative):
        name = "_".join(filter(None, (_NAMES[density], vectors)))
        scale, entry = _in_order_parameters(lhs.expr).as_independent(sp.Indexed, as_Add=False)
        lhs, rhs = sp.Derivative(entry, *lhs.variables), rhs / scale
    rhs = rhs.replace(lambda node: isinstance(node, sp.Sum), _constants_outside)
    return name, (lhs, sp.expand_mul(rhs))


def _over_modes(total: sp.Sum) -> sp.Expr:
    """Do the sum over τ, if there is one: its D terms are equal."""
    others = [limit for limit in total.limits if limit[0] != tau]
    body = sp.Sum(total.function, *others) if others else total.function
    return total if len(others) == len(total.limits) else sym.D * body


def _in_order_parameters(expr: sp.Expr) -> sp.Expr:
    """`expr` with each density written in its order parameter, and each eigenvalue as σ²."""
    expr, meanings = with_teacher_apart(expr), {sym.t: (centres, sp.S.One)}
    for parameter, term in ORDER_PARAMETERS.items():
        scale, density = term.xreplace({rho[tau]: sigma**2}).as_independent(tau, as_Add=False)
        meanings[density.base] = parameter.base, scale
    entries = {
        e: meanings[e.base][0][e.indices[1:]] / meanings[e.base][1]
        for e in expr.atoms(sp.Indexed)
        if e.base in meanings
    }
    return expr.xreplace(entries | dict.fromkeys([rho[tau], sym.trace[sym.alpha]], sigma**2))


def _constants_outside(total: sp.Sum) -> sp.Expr:
    outside, inside = total.function.as_independent(*total.variables, as_Add=False)
    return outside * sp.Sum(inside, *total.limits)
