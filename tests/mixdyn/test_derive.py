import shutil
import subprocess
from pathlib import Path

import pytest
import sympy as sp

import numerics as nm
import theory
from derivations.report.activation import sheet
from derivations.report.outline import Formula
from theory.activations.catalogue import NAMED
from theory.gaussian.moments import INTEGRALS


def test_the_sheet_of_relu(cli):
    done = cli("derive relu")
    assert done.status == 0
    for text in ("g″(x) = δ(x)", "E[g′(λ)] = Φ(m/s)", "b = σ/2", "sin(θ)", "dq[τ,k,l]/dt"):
        assert text in done.out


@pytest.mark.parametrize(
    "formula", ["relu", "gelu", "elu", "relu6", "sin", "x*erf(rho*x), rho=0.7"]
)
def test_the_printed_moments_have_the_right_values(formula):
    g = theory.activation(formula)
    blocks = list(sheet(g))
    named = {
        b.lhs: b.rhs for b in blocks if isinstance(b, Formula) and str(b.lhs)[:2] in ("F_", "G_")
    }
    values = {
        "m": 0.3,
        "s": 1.2,
        "m_1": 0.3,
        "m_2": -0.2,
        "s_1": 1.2,
        "s_2": 0.5,
        "rho": 0.5,
        "rho_g": 0.7,
        "alpha": 1,
    }
    for name in ("I1", "J1", "I22", "J2"):
        printed = blocks[blocks.index((name, "")) + 1].rhs.xreplace(named).xreplace(named)
        value = printed.xreplace(
            {s: sp.Float(values[s.name]) for s in printed.free_symbols}
        ).evalf()
        n = len(INTEGRALS[name])
        exact = nm.moment(
            g, INTEGRALS[name], [0.3, -0.2][:n], [row[:n] for row in [[1.44, 0.3], [0.3, 0.25]][:n]]
        )
        assert float(value) == pytest.approx(exact, abs=1e-11)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("formula", ["hardtanh", "max(x, λ_a*x) + sign(x)", NAMED["mish"]])
def test_the_latex_compiles(cli, formula):
    Path("sheet.tex").write_text(cli("derive --latex", [formula]).out, encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "sheet.tex"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_emit_does_not_replace_a_file_unasked(cli):
    assert cli("derive erf --emit module.py").status == 0
    assert cli("derive tanh --emit module.py").status == 2
    assert Path("module.py").read_text(encoding="utf-8") == nm.emit("erf")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sigmod(x)"], "sigmoid"),
        (["exp(x**2)"], "diverge"),
        (["a*x", "--emit", "m.py"], "no value"),
        (["sign(x)", "--emit", "m.py"], "jump"),
    ],
)
def test_refusals_exit_with_2(cli, words, cause):
    done = cli("derive", words)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err
