"""The order parameters as means over the modes; and for isotropic inputs, the equations in them."""

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.symbols import K, M, Q, R, alpha, j, k, l, m, n, q, r, rho, sigma, tau

centres, M_teacher, T, B_teacher = map(sp.IndexedBase, ("c", "M_teacher", "T", "B_teacher"))
m_teacher, mixed, q_teacher = map(sp.IndexedBase, ("m_teacher", "r", "q_teacher"))

# Each is the mean over the modes of its term.
ORDER_PARAMETERS = {
    M[alpha, k]: m[tau, alpha, k],
    Q[k, l]: rho[tau] * q[tau, k, l],
    R[k, n]: rho[tau] * mixed[tau, k, n],
    M_teacher[alpha, n]: m_teacher[tau, alpha, n],
    T[n, r]: rho[tau] * q_teacher[tau, n, r],
}
_NAMES = {"m": "M", "q": "Q", "r": "R"}


def with_teacher_apart(expr: sp.Expr) -> sp.Expr:
    """With sums and densities of their own for the teacher's fields, whose indices are n and r."""
    expr = expr.replace(lambda node: isinstance(node, sp.Sum), _parted)
    return expr.xreplace({e: _renamed(e) for e in expr.atoms(sp.Indexed) if e.base in (m, q)})


def _parted(total: sp.Sum) -> sp.Expr:
    if (j, 1, K + sym.teacher_fields) not in total.limits:
        return total
    rest = [limit for limit in total.limits if limit[0] != j]
    body = total.function.xreplace({j: r, sym.B: B_teacher})
    over_teacher = sp.Sum(body, (r, 1, sym.teacher_fields), *rest)
    return sp.Sum(total.function, (j, 1, K), *rest) + over_teacher


def _renamed(density: sp.Indexed) -> sp.Expr:
    pair = sorted(density.indices[1:], key=lambda index: index in (n, r))
    bases = (q, mixed, q_teacher) if density.base == q else (m, m_teacher)
    return bases[sum(index in (n, r) for index in pair)][tau, *pair]


def for_isotropic(name: str, lhs: sp.Expr, rhs: sp.Expr) -> tuple[str, tuple[sp.Expr, sp.Expr]]:
    """An equation for the densities of one mode, as one for the order parameters, with its name.
    All modes are alike, so each density is an order parameter over its eigenvalue, if any."""
    rhs = _in_overlaps(rhs.replace(lambda node: isinstance(node, sp.Sum), _over_modes))
    if name in _NAMES:
        scale, entry = _in_overlaps(lhs.expr).as_independent(sp.Indexed, as_Add=False)
        lhs, rhs = sp.Derivative(entry, *lhs.variables), rhs / scale
    rhs = rhs.replace(lambda node: isinstance(node, sp.Sum), _without_constants)
    return _NAMES.get(name, name), (lhs, sp.expand_mul(rhs))


def _over_modes(total: sp.Sum) -> sp.Expr:
    others = [limit for limit in total.limits if limit[0] != tau]
    body = sp.Sum(total.function, *others) if others else total.function
    return total if len(others) == len(total.limits) else sym.D * body


def _in_overlaps(expr: sp.Expr) -> sp.Expr:
    expr, meanings = with_teacher_apart(expr), {sym.t: (centres, sp.S.One)}
    for parameter, term in ORDER_PARAMETERS.items():
        scale, density = term.xreplace({rho[tau]: sigma**2}).as_independent(tau, as_Add=False)
        meanings[density.base] = parameter.base, scale
    entries = {
        e: meanings[e.base][0][e.indices[1:]] / meanings[e.base][1]
        for e in expr.atoms(sp.Indexed)
        if e.base in meanings
    }
    return expr.xreplace(entries | {rho[tau]: sigma**2})


def _without_constants(total: sp.Sum) -> sp.Expr:
    outside, inside = total.function.as_independent(*total.variables, as_Add=False)
    return outside * sp.Sum(inside, *total.limits)
