"""The order parameters as means over the modes, with a teacher's fields set apart."""

import sympy as sp

from theory.dynamics import symbols as sym
from theory.dynamics.symbols import K, M, Q, R, alpha, j, k, l, m, n, q, r, rho, tau

M_teacher, T = map(sp.IndexedBase, ("M_teacher", "T"))
m_teacher, q_mixed, q_teacher = map(sp.IndexedBase, ("m_teacher", "r", "q_teacher"))

# Each is the mean over the modes of its term.
ORDER_PARAMETERS = {
    M[alpha, k]: m[tau, alpha, k],
    Q[k, l]: rho[tau] * q[tau, k, l],
    R[k, n]: rho[tau] * q_mixed[tau, k, n],
    M_teacher[alpha, n]: m_teacher[tau, alpha, n],
    T[n, r]: rho[tau] * q_teacher[tau, n, r],
}


def with_teacher_apart(expr: sp.Expr) -> sp.Expr:
    """`expr` with separate sums and densities for the teacher's fields, indexed by n and r."""
    expr = expr.replace(lambda node: isinstance(node, sp.Sum), _split_sum)
    return expr.xreplace({e: _renamed(e) for e in expr.atoms(sp.Indexed) if e.base in (m, q)})


def _split_sum(total: sp.Sum) -> sp.Expr:
    """A sum over all fields, as one over the units plus one over the teacher's fields."""
    rows = next((last for index, _, last in total.limits if index == j), K)
    if not rows.has(sym.teacher_fields):
        return total
    rest = [limit for limit in total.limits if limit[0] != j]
    slopes = (e.base for e in total.atoms(sp.Indexed) if e.has(j) and e.base not in (m, q))
    body = total.function.xreplace({j: r} | {B: sp.IndexedBase(f"{B}_teacher") for B in slopes})
    over_teacher = sp.Sum(body, (r, 1, sym.teacher_fields), *rest)
    return sp.Sum(total.function, (j, 1, rows - sym.teacher_fields), *rest) + over_teacher


def _renamed(density: sp.Indexed) -> sp.Expr:
    """An entry of m or q, under the name that says how many of its fields are the teacher's."""
    pair = sorted(density.indices[1:], key=lambda index: index in (n, r))
    bases = (q, q_mixed, q_teacher) if density.base == q else (m, m_teacher)
    return bases[sum(index in (n, r) for index in pair)][tau, *pair]
