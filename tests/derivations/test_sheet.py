"""What `mixdyn derive` prints: right, without a stray symbol, and fit for a page."""

import functools
import random
import re
import shutil
import subprocess

import pytest
import sympy as sp
from sympy.core.function import AppliedUndef

import numerics as nm
import theory
from derivations.report import formats
from derivations.report.printers import InOrder
from derivations.report.statements import Formula, Heading
from derivations.sheet import forms
from derivations.sheet.sections import sheet
from theory.activations.catalogue import NAMED
from theory.gaussian.moments import INTEGRALS


def random_formula(seed):
    source = random.Random(seed)
    units = [
        "x",
        "x^2",
        "relu(x - p)",
        "erf(p*x)",
        "exp(-x^2/2)",
        "tanh(p*x)",
        "abs(x)",
        "cos(p*x)",
    ]
    weights = ["a", "sigmoid(a)", "exp(-a)", "softplus(a)", "a^2", "sqrt(a)"]
    formula = f"{source.choice(weights)}*{source.choice(units)} + p*{source.choice(['x', '1'])}"
    return f"{formula}, a={source.uniform(0.2, 2):.2f}, p={source.uniform(0.2, 1):.2f}"


AWKWARD = ["x*sigmoid(a), a=0.7", "x*softplus(a)", "max(x, sigmoid(a)*x)", "sin(x)*exp(-x^2)"]
AWKWARD += ["max(x, λ_a*x) + sign(x)", "sqrt(abs(x))", "rho*relu(x) + h_1, rho=0.7, h_1=2"]
XIELU = "where(x > 0, p*x^2 + beta*x, n*(exp(x) - 1) - n*x + beta*x), p=0.8, n=0.7, beta=0.5"
FORMULAS = [*NAMED, *AWKWARD, XIELU, *map(random_formula, range(6))]
OTHERS = "x", "q", "sigma", "sigma_w", "sigma_b", "I2", "I42"
LAW = {"m": -0.8, "s": 2.1, "m_1": -0.8, "m_2": 1.4, "s_1": 2.1, "s_2": 0.4, "rho": 0.9}


@functools.cache
def blocks(formula):
    return [*sheet(theory.activation(formula))]


def text(formula):
    return formats.text(blocks(formula), 1000)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.slow
def test_the_sheet_is_right_and_compiles(formula, tmp_path):
    g = theory.activation(formula)
    values = {f"{s}{mark}": value for s, value in g.point.items() for mark in ("", "_g")} | LAW
    g = g.with_parameters(**{s.name: float(value) for s, value in g.point.items()})
    own = blocks(formula)[: blocks(formula).index(Heading(1, "Equations of motion"))]
    formulas = [block for block in own if isinstance(block, Formula)]
    helpers = {f.lhs: f.rhs for f in formulas if re.fullmatch(r"[hruSAEFP]_\d+", str(f.lhs))}
    law = LAW
    for block in own:
        law = LAW | {"m_1": 0, "m_2": 0} if block == Heading(1, "At zero means") else law
        if block not in formulas:
            continue
        rhs = (
            block.rhs.replace(InOrder, sp.Add).xreplace(helpers).xreplace(helpers).xreplace(helpers)
        )
        named = {s.name: s for s in rhs.free_symbols if re.fullmatch("[ms]_[12]", s.name)}
        other = {s: named.get(f"{name[0]}_{3 - int(name[2])}") for name, s in named.items()}
        rhs = rhs.xreplace(
            {c: c.args[0].xreplace(other) for c in rhs.atoms(AppliedUndef) if c.name == "swap"}
        )
        assert {s.name for s in rhs.free_symbols} <= {*values, *OTHERS}, block
        assert not any(isinstance(s, sp.Dummy) for s in rhs.free_symbols)
        if min(orders := INTEGRALS.get(str(getattr(block.lhs, "lhs", "")), [-1])) >= 0:
            n, cov = len(orders), [[2.1**2, 0.756], [0.756, 0.16]]
            true = nm.moment(g, orders, [law["m_1"], law["m_2"]][:n], [r[:n] for r in cov[:n]])
            found = rhs.xreplace({s: sp.Float(values[s.name]) for s in rhs.free_symbols}).evalf()
            assert float(found) == pytest.approx(true, abs=1e-9), block.lhs
    shown = text(formula).split("Equa")[0]
    assert not re.search(r"Min\(|Max\(|Dummy|_xi|\bnan\b", shown)
    # No rounding stands for a zero. The kernel's series holds squares, which may be that small.
    assert not re.search(r"e-1[0-9](?!·ρ)", shown)
    for place, meaning in enumerate(helpers.values()):
        assert not meaning.has(*[*helpers][place:])
    # Each helper is first used after those with lower numbers, unless named parts hide some uses.
    for letter in "hruS" if "A₁" not in shown else "":
        used = dict.fromkeys(re.findall(rf"\b{letter}([₀-₉]+)", text(formula).split("\n", 4)[4]))
        assert "h_1" in formula or [*used] == sorted(used, key=lambda n: (len(n), n))
    if shutil.which("pdflatex"):
        (tmp_path / "sheet.tex").write_text(formats.latex(blocks(formula)), encoding="utf-8")
        command = ["pdflatex", "-halt-on-error", "-draftmode", "sheet.tex"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        assert run.returncode == 0 and b"Overfull \\hbox" not in run.stdout, run.stdout[-1500:]


@pytest.mark.parametrize(
    ("formula", "lines"),
    [
        ("x*sigmoid(a), a=0.7", ["E[g(λ)] = m·exp(a_g)/(exp(a_g) + 1)"]),
        ("softshrink", ["hold where l ≥ 0.", "a = E[g(σ·ζ)] = 0\n"]),
        ("He_2(x) + He_4(x)", ["At σ = 1, a = 0,", "K(ρ) = 2·ρ^2 + 24·ρ^4\n", "≠ 0, is 2."]),
        ("erf", ["E[g(λ₁)·g(λ₂)] = 2·asin(r₁)/π"]),
        ("gelu", ["g′(x) = x·φ(x) + Φ(x)"]),
        ("tanh", ["c[1] = 0.605705509602", "c[2] = 0\n", "K(ρ) = 0.3668"]),
    ],
)
def test_forms_that_a_theorist_expects(formula, lines):
    assert [line for line in lines if line not in text(formula)] == []


@pytest.mark.slow
def test_a_long_formula_comes_in_named_parts():
    lines = text(XIELU).split("Two-point")[1].splitlines()
    whole = next(line for line in lines if "I₂ =" in line)
    sums = {*re.findall("A[₀-₉]+", whole)}
    parts = [line for line in lines if line.strip().split(" ")[0] in sums]
    assert len(whole) < 100 and len(parts) == len(sums) and len("".join(parts)) < 1000


def test_a_wrong_formula_is_an_error(monkeypatch):
    true = forms.short_form
    monkeypatch.setattr(forms, "short_form", lambda *given: true(*given) * sp.Rational("1.00001"))
    with pytest.raises(nm.ComputationError, match="I1 of relu fails its check"):
        [*sheet(theory.activation("relu"))]
