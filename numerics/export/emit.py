"""A stand-alone module for one activation, made of the very code that the package runs."""

import ast
import collections
import pprint
import re
import string
import textwrap
from collections.abc import Iterator, Sequence
from importlib import resources
from types import ModuleType
from typing import cast

import sympy as sp

import theory
from numerics.codegen import activations, equations, loops
from numerics.codegen.einsum import einsum_source
from numerics.codegen.source import NUMPY_NAMES, SCIPY_NAMES, source
from numerics.export import bundle
from numerics.gaussian import cubature, matrices, normal, quadrature, tables
from numerics.gaussian.averages import DRIFT, plan
from numerics.gaussian.closed_forms import closed_source
from numerics.gaussian.moments import Moments
from numerics.gaussian.tabulated import Tabulated
from numerics.problem.network import ActivationLike
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.gaussian.moments import FIELD, INTEGRALS, factor

_INTEGRAL = '''

def {name}(mean, cov, **parameters):
    """E {integrand}, by {method}."""
    return _integral({orders}, mean, cov, parameters)
'''
_CLOSED_NOISE = "        (a, B, u, N), _, _ = self._averages(_averages, state)"
_SAMPLED_NOISE = """\
        (a, B, u), M, cov = self._averages(_averages, state)
        points = 2**15
        fields = M[..., None] + factor(cov, np.eye(len(v))) @ balanced_normals(points, len(v))
        g0, g1 = (_factor(self.values, (order,)).smooth(fields) for order in (0, 1))
        weight = np.full(points, 1 / points)
        (phi,) = _call(_phi, g0=g0, v=v)
        (slope,) = _call(_slope, phi=phi, y=self.y)
        (h,) = _call(_h, g1=g1, slope=slope, v=v)
        (N,) = _call(_N, h=h, weight=weight)"""
_CLOSED_ONLY = "        return on_columns(CLOSED_FORMS[patterns], mean, cov, FINE, *values)"
_CLOSED_OR_NOT = """\
        if patterns in CLOSED_FORMS:
            found = on_columns(CLOSED_FORMS[patterns], mean, cov, FINE, *values)
            if not np.isnan(found).any():
                return found
        integrands = [[_factor(values, orders) for orders in pattern] for pattern in patterns]
        return _quadrature(values)(integrands, mean, cov)


@functools.lru_cache(maxsize=256)
def _factor(values, orders):
    function, deltas = FACTORS[orders]

    def smooth(x):
        with np.errstate(all="ignore"):
            return function(x, *values)[0] + np.zeros_like(x)

    found = deltas(*values)
    return Factor(smooth, tuple(zip(found[::2], found[1::2])))


@functools.lru_cache(maxsize=16)
def _quadrature(values):
    derivatives = [_factor(values, (order,)).smooth for order in range(3)]
    growth = np.log1p(np.abs(derivatives[0](np.array([-40.0, 40.0]))).max()) / 40
    return Quadrature(derivatives, [*_kinks(*values), *{landmarks}], max(growth, {growth:.3g}))"""


def emit(activation: ActivationLike) -> str:
    """The text of a module with the paper's integrals and the ODE, for NumPy and SciPy alone."""
    g = theory.activation(activation)
    g.require_trainable()
    part = plan(g, Model(), 4, (*DRIFT, "N"), "once")[0]
    assert isinstance(part, Tabulated)
    names, needed = part.names, {name: INTEGRALS[name] for name in part.integrals}
    closed = "N" in names
    kinds = tuple(needed.values())
    groups: dict[str, tuple[tables.Pattern, ...]]
    groups = {f"_{name}": (tuple((n,) for n in orders),) for name, orders in INTEGRALS.items()}
    groups |= {
        f"_tables_{size}": tables.patterns(kinds, size) for size in range(1, 5 if closed else 3)
    }
    formulas = {name: group for name, group in groups.items() if Moments.of(g).closed(*group)}
    numerical = not closed or len(formulas) < len(groups)

    generated = [*_equations(names), *_closed_forms(g, formulas), f"TABLES = {needed}\n"]
    if numerical:
        generated += _factors(
            g, {orders for group in groups.values() for pattern in group for orders in pattern}
        )
    generated.append(_of_parameters("_conditions", g, g.conditions))
    runtime = [matrices, tables, normal, *[cubature, quadrature] * numerical]
    code = "\n\n".join(map(_folded, generated))
    text = string.Template(
        resources.files(__package__).joinpath("module.template").read_text()
    ).substitute(
        formula=str(g),
        imports=_imports(code, runtime),
        parameters=dict(g.parameters),
        integrals="".join(_integral(g, name) for name in INTEGRALS),
        noise_method="in closed form"
        if closed
        else "an average over a fixed Sobol rule, good to about 1e-3",
        averages=_CLOSED_NOISE if closed else _SAMPLED_NOISE,
        conditions=repr(f"these formulas hold only where {', '.join(map(str, g.conditions))}"),
        moments=_CLOSED_OR_NOT.format(growth=g.growth, landmarks=activations.landmarks(g))
        if numerical
        else _CLOSED_ONLY,
        generated=_banner("Formulas derived by SymPy. In einsum, a is a cluster and t a mode.")
        + code,
        runtime="\n\n".join(
            _banner(bundle.parts(m)[0]) + bundle.parts(m)[2] + "\n" for m in runtime
        ),
    )
    return text.rstrip() + "\n"


def _banner(text: str) -> str:
    return (
        "\n# "
        + "-" * 98
        + "\n"
        + "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines())
        + "\n\n"
    )


def _folded(code: str) -> str:
    """Give each result a line of its own, and break long lines."""

    def fold(text: str, hanging: int) -> str:
        margins = " " * 8, " " * (8 + hanging)
        return textwrap.TextWrapper(
            100, *margins, break_long_words=False, break_on_hyphens=False
        ).fill(text)

    def statement(line: str) -> str:
        if len(line) <= 100 or not re.match(r"    (return \(|_t)", line):
            return line
        if line.startswith("    _t"):
            name, value = line.split(" = ", 1)
            return f"{name} = (\n{fold(value, 0)}\n    )"
        results = line.removeprefix("    return ")
        listed = cast(ast.Tuple, ast.parse(results, mode="eval").body)
        items = [ast.get_source_segment(results, item) for item in listed.elts]
        return "\n".join(["    return (", *(fold(f"{item},", 4) for item in items), "    )"])

    return "\n".join(map(statement, code.split("\n")))


def _documented(code: str, text: str) -> str:
    header, body = code.split("\n", 1)
    return f'{header}\n    """{text}"""\n{body}'


def _product(orders: tuple[int, ...], field: str) -> str:
    return " ".join(field if n == FIELD else "g" + "'" * n + f"({field})" for n in orders)


def _integrand(pattern: tables.Pattern) -> str:
    return " ".join(_product(orders, f"lambda_{i + 1}") for i, orders in enumerate(pattern))


def _integral(g: theory.Activation, name: str) -> str:
    pattern = tuple((n,) for n in INTEGRALS[name])
    method = Moments.of(g).method(pattern).replace("closed", "its closed")
    return _INTEGRAL.format(
        name=name, integrand=_integrand(pattern), method=method, orders=INTEGRALS[name]
    )


def _equations(names: tuple[str, ...]) -> Iterator[str]:
    model, moments = Model(), equations.moment_formulas
    rates = equations.state_formulas(Motion(model), ("dm", "dq", "dv"))
    meanings = (
        "With h = dloss/dlambda,\n    a = E h, B = E dh/dlambda, u = E dloss/dv and N = E hh."
    )
    programs: dict[str, tuple[loops.Formulas, str]] = {
        "_rates": (rates, "dm/dt, dq/dt and dv/dt (B.20, B.25, B.26)."),
        "_averages": (moments(model, names), f"{', '.join(names)} in each cluster. {meanings}"),
        "_loss": (moments(model, ("loss",)), "The pmse in each cluster."),
    }
    for name, formula in ({} if "N" in names else equations.point_formulas(model, ("N",))).items():
        where = "in each cluster, as a sum over the points" if name == "N" else "at each point"
        programs[f"_{name}"] = {name: formula}, f"{name} {where}."
    for name, (formulas, text) in programs.items():
        yield _documented(einsum_source(name, formulas), text)


def _closed_forms(
    g: theory.Activation, formulas: dict[str, tuple[tables.Pattern, ...]]
) -> Iterator[str]:
    for name, group in formulas.items():
        text = ",\n    ".join(f"E {_integrand(pattern)}" for pattern in group)
        yield _documented(closed_source(name, g, group), f"{text}.")
    entries = (
        f"    {pprint.pformat(group, 4, 90, compact=True)}: {name},\n"
        for name, group in formulas.items()
    )
    yield "CLOSED_FORMS = {\n" + "".join(entries) + "}\n"


def _factors(g: theory.Activation, products: set[tuple[int, ...]]) -> Iterator[str]:
    names = {
        orders: "_g" + "".join("x" if n == FIELD else str(n) for n in orders)
        for orders in sorted(products)
    }
    for orders, name in names.items():
        yield _documented(
            activations.factor_source(name, g, orders), f"{_product(orders, 'x')}, without deltas."
        )
        deltas = factor(g, orders).deltas
        yield _of_parameters(f"{name}_deltas", g, [part for delta in deltas for part in delta[:2]])
    yield _of_parameters("_kinks", g, g.pieces().kinks)
    entries = (f"    {orders}: ({name}, {name}_deltas),\n" for orders, name in names.items())
    yield (
        "# Each product of derivatives, and the places and weights of its deltas.\nFACTORS = {\n"
        + "".join(entries)
        + "}\n"
    )


def _of_parameters(name: str, g: theory.Activation, values: Sequence[sp.Basic]) -> str:
    renamed = activations.parameter_symbols(g)
    return source(name, list(renamed.values()), [value.xreplace(renamed) for value in values])


def _imports(code: str, runtime: list[ModuleType]) -> str:
    """The imports of the template, of the generated code and of the modules that it carries."""
    plain, named = {"functools", "inspect", "itertools"}, collections.defaultdict(set)
    for module, names in (("numpy", NUMPY_NAMES), ("scipy.special", SCIPY_NAMES)):
        named[module] = {name for name in names if re.search(rf"\b{name}\(", code)}
    for node in ast.parse("\n".join(line for m in runtime for line in bundle.parts(m)[1])).body:
        if isinstance(node, ast.ImportFrom):
            named[str(node.module)] |= {alias.name for alias in node.names}
        else:
            plain.add(ast.unparse(node).removeprefix("import "))
    lines = [f"import {name}" for name in sorted(plain)]
    return "\n".join(
        lines + [f"from {m} import {', '.join(sorted(n))}" for m, n in sorted(named.items()) if n]
    )
