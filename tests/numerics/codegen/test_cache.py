import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import numerics
import theory
from numerics.codegen import cache, native
from numerics.codegen.contraction import contract

KERNEL = 'SIGNATURES = {"twice": "(float64,)"}\ndef twice(x):\n    return 2 * x\n'
compiled = native.compiled.__wrapped__


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXDYN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_use_neither_derives_nor_compiles(folder):
    assert [cache.derived("request", lambda text=text: text) for text in "ab"] == ["a", "a"]
    assert cache.derived("another", lambda: "c") == "c"
    assert [sum(compiled(KERNEL).twice.stats.cache_hits.values()) for _ in range(2)] == [0, 1]
    assert compiled(KERNEL.replace("2 * x", "3 * x")).twice(1.0) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:900] + bytes(50) + b[950:]]
)
def test_a_damaged_entry_is_made_again(folder, damage):
    compiled(KERNEL)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiled(KERNEL).twice(2.0) == 4
    assert compiled(KERNEL).twice.stats.cache_hits


def test_an_entry_under_the_wrong_name_is_not_served(folder):
    cache.write("one", {"source": b"1"})
    (folder / "one.zip").rename(folder / "two.zip")
    assert cache.read("two") is None


def test_a_folder_that_cannot_be_written(folder):
    folder.write_text("a file stands where the folder should be")
    assert cache.derived("request", lambda: "a") == "a"
    assert compiled(KERNEL).twice(2.0) == 4


def start(script, cwd=None):
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def test_two_processes_at_once(folder):
    script = f"from numerics.codegen import native; print(native.compiled({KERNEL!r}).twice(3.0))"
    assert [p.communicate()[0] for p in [start(script), start(script)]] == ["6.0\n"] * 2
    assert compiled(KERNEL).twice.stats.cache_hits
    assert len(os.listdir(folder)) == 1


def test_a_changed_term_in_the_theory_changes_the_numbers(tmp_path):
    arguments = "nm.Mixture.xor(2, 1), nm.Network([[0, 0]], [1]), nm.SGD(1, 1)"
    script = f"import numerics as nm; print(nm.rates({arguments}).v.item())"
    assert float(start(script).communicate()[0]) == pytest.approx(-1)
    for package in (theory, numerics):
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    motion = tmp_path / "theory" / "dynamics" / "motion.py"
    motion.write_text(motion.read_text().replace("kappa * v[unit]", "3 * kappa * v[unit]"))
    assert float(start(script, tmp_path).communicate()[0]) == pytest.approx(-3)


@pytest.mark.parametrize(
    "subscripts", ["aks,als->akl", "j,n,akljn->akl", "kc,jd,acs,ds->akj", "as,kc->k"]
)
def test_planned_contractions_equal_einsum(subscripts):
    sizes, rng = (
        dict(zip("aklsjncd", [3, 9, 8, 700, 10, 11, 4, 5], strict=True)),
        np.random.default_rng(0),
    )
    operands = [
        rng.normal(size=[sizes[i] for i in term]) for term in subscripts.split("->")[0].split(",")
    ]
    np.testing.assert_allclose(
        contract(subscripts, *operands), np.einsum(subscripts, *operands), atol=1e-9
    )
