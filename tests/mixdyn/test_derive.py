import re
from pathlib import Path

import pytest

import numerics as nm


def test_the_sheet_of_relu(cli):
    done = cli("derive relu")
    assert done.status == 0
    for text in (
        "g″(x) = δ(x)",
        "E[g(λ)] = m·Φ(m/s) + s·φ(m/s)",
        "E[g′(λ₁)·g′(λ₂)] = 1/4 + asin(ρ)/(2π)",
        "c[4] = -1/√(2π)",
        "with c[n] ≠ 0, is 1.",
        "dQ[k,l]/dt",
    ):
        assert text in done.out
    assert "dq[τ,k,l]/dt" in cli("derive relu --modes").out


def test_the_model_reaches_the_sheet_and_the_module(cli):
    done = cli(
        "derive erf --loss logistic --teacher sign(x1) --emit m.py --target jax --plot g.png"
    )
    assert "f = sign(ν[1])" in done.out and "dR[k,n]/dt" in done.out and "log(1 + exp(" in done.out
    text = Path("m.py").read_text(encoding="utf-8")
    assert text == nm.emit("erf", "jax", loss="logistic", teacher="sign(x1)")
    assert re.search("^import jax$", text, re.M) and Path("g.png").read_bytes()[1:4] == b"PNG"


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
        (["relu", "--target", "jax"], "add --emit"),
        (["relu", "--loss", "hinj"], "hinge"),
        (["relu", "--plot", "g.bmp"], "extension"),
        (["sign(x)", "--emit", "m.py"], "jump"),
    ],
)
def test_refusals_exit_with_2(cli, words, cause):
    done = cli("derive", words)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err
