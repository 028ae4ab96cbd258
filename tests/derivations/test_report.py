"""The report compiles, and users' text stays text in it."""

import shutil
import subprocess

import pytest
import sympy as sp
from markdown_it import MarkdownIt

from derivations import Claim, E, paper, verify
from derivations.checking.statement import Evidence, Method, Outcome
from derivations.equation import judged
from derivations.report import formats, outline

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="pdflatex is missing"
)

NAME = r"[a] 50% & $x_1^2$ #3 {~} \input{none} <b>*b*</b> | `c` σ² é 日"


@pytest.fixture(scope="module")
def awkward():
    x, symbol = sp.Symbol("x"), sp.Symbol(r"\input{none}$$%")
    function = sp.Function("f_#&}")
    claim = Claim(NAME, E(function(x).diff(x), x) + symbol, sp.IndexedBase("w%")[x])
    return list(outline.document(verify(claim, time_limit=None)))


def compiled(blocks, folder):
    """The text of the PDF, and the log."""
    (folder / "report.tex").write_text(formats.latex(blocks), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    text = subprocess.check_output(["pdftotext", "-layout", "report.pdf", "-"], cwd=folder)
    return text.decode(), run.stdout


@needs_latex
def test_the_whole_edition_compiles_and_fits_its_pages(tmp_path):
    unchecked = Evidence(Outcome.UNDECIDED, Method.NONE, "only the layout is tested")
    results = [judged(equation, lambda _: unchecked) for equation in paper.equations()]
    text, log = compiled(outline.document(results), tmp_path)
    assert all(text.count(f"{result.equation} ") >= 2 for result in results)
    assert "Overfull \\hbox" not in log


@needs_latex
def test_text_stays_text_in_latex(awkward, tmp_path):
    text, _ = compiled(awkward, tmp_path)
    for piece in ("[a] 50% &", "#3", "input{none}", "(U+65E5)"):
        assert piece in text


def test_text_stays_text_in_markdown(awkward):
    page = formats.markdown(awkward)
    tokens = MarkdownIt("commonmark").enable("table").parse(page)
    lines = [token.children for token in tokens if token.type == "inline"]
    plain = [children[0].content for children in lines if len(children) == 1]
    assert plain.count(NAME) == 2  # in the table, and as a heading
    assert all(line == "$$" for line in page.splitlines() if "$$" in line)


def test_formulas_are_printed_from_the_expressions_with_the_law_of_each_expectation():
    f, (x, m) = sp.Function("f"), sp.symbols("x mu")
    claim = Claim("shift", E(f(x).diff(x), x, m, 1), E((x - m) * f(x), x), m)
    blocks = list(outline.document(verify(claim, time_limit=None)))
    text = formats.text(blocks, 100)
    assert "E2[f′(x)] = E1[(x - μ)·f(x)] + O(μ)" in text
    assert "x ~ N₁(0, 1)" in text and "x ~ N₂(μ, 1)" in text
    assert r"\mathbb{E}_{2}\left[{f}'\left(x\right)\right]" in formats.markdown(blocks)
