"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import importlib
import re
import shlex
from pathlib import Path

import pytest
import typer

from mixdyn.cli import application

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.filterwarnings("ignore::numerics.AccuracyWarning")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)


@each_page
def test_commands_have_the_flags_shown(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for _, name, *words in (
        shlex.split(s, comments=True) for s in lines if s.startswith("mixdyn ")
    ):
        command = typer.main.get_command(application(name)).commands[name]
        known = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert {word.split("=")[0] for word in words if re.match(r"--\w", word)} <= known | {
            "--help"
        }


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", ["theory", "numerics", "derivations", "mixdyn"])
def test_the_reference_lists_every_public_name(package):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    section = reference.split(f"## `{package}`")[1].split("\n## ")[0]
    names = importlib.import_module(package).__all__
    assert [name for name in names if not re.search(rf"`{name}\b", section)] == []
