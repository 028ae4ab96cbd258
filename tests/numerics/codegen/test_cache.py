import importlib.metadata
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import numerics
import theory
from numerics.codegen import cache, compiler, native
from numerics.codegen.source import loaded

ROOT = Path(__file__).parents[3]
KERNEL = "def twice(x: Vector):\n    x[0] *= 2\n"


def applied(source, x):
    """The kernel's result, with nothing kept in memory from an earlier use."""
    x = np.array([x])
    native.Call(loaded.__wrapped__(source), x=x)()
    return x[0]


def is_cached(source, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "machine_code", lambda *_: pytest.fail("it was compiled again"))
        return applied(source, 1.0) == 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXDYN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_use_neither_derives_nor_compiles(folder, monkeypatch):
    assert [cache.derived("request", lambda text=text: text) for text in "ab"] == ["a", "a"]
    assert cache.derived("another", lambda: "c") == "c"
    assert applied(KERNEL, 1.0) == 2
    assert is_cached(KERNEL, monkeypatch)
    assert applied(KERNEL.replace("2", "3"), 1.0) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:90] + b"x" * 50 + b[140:]]
)
def test_a_damaged_entry_is_made_again(folder, damage, monkeypatch):
    applied(KERNEL, 1.0)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert applied(KERNEL, 2.0) == 4
    assert is_cached(KERNEL, monkeypatch)


def test_an_entry_under_the_wrong_name_is_not_served(folder):
    cache.write("one", {"source": b"1"})
    (folder / "one.zip").rename(folder / "two.zip")
    assert cache.read("two") is None


def test_a_folder_that_cannot_be_written(folder):
    folder.write_text("a file stands where the folder should be")
    assert cache.derived("request", lambda: "a") == "a"
    assert applied(KERNEL, 2.0) == 4


def start(script, cwd=None):
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=cwd, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.slow
def test_two_processes_at_once(folder, monkeypatch):
    script = "from tests.numerics.codegen.test_cache import *; print(applied(KERNEL, 3.0))"
    assert [p.communicate()[0] for p in [start(script, ROOT), start(script, ROOT)]] == ["6.0\n"] * 2
    assert is_cached(KERNEL, monkeypatch)
    assert len(os.listdir(folder)) == 1


@pytest.mark.slow
def test_a_changed_term_in_the_theory_changes_the_numbers(tmp_path):
    arguments = "nm.Mixture.xor(2, 1), nm.Network([[0, 0]], [1]), nm.SGD(1, 1)"
    script = f"import numerics as nm; print(nm.rates({arguments}).v.item())"
    assert float(start(script).communicate()[0]) == pytest.approx(-1)
    for package in (theory, numerics):
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    rule = tmp_path / "theory" / "rules" / "steps.py"
    rule.write_text(rule.read_text().replace("kappa*v", "3*kappa*v"))
    assert float(start(script, tmp_path).communicate()[0]) == pytest.approx(-3)


def test_a_changed_constant_beside_a_kernel_changes_the_numbers(folder, tmp_path):
    (tmp_path / "kernel.py").write_text(
        "from constants import FACTOR\nfrom numerics.codegen.kinds import Vector\n"
        "def scale(x: Vector):\n    x[0] *= FACTOR\n"
    )
    script = (
        "import kernel, numpy; from numerics.codegen.native import Call; "
        "x = numpy.ones(1); Call(kernel.scale, x=x)(); print(x[0])"
    )
    for factor in (2, 30):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}\n")
        assert float(start(script, tmp_path).communicate()[0]) == factor


ERF = (
    "from numerics.codegen.native import Call; from numerics.codegen.source import loaded\n"
    "import numpy; x = numpy.ones(1)\n"
    "Call(loaded('def apply(x: Vector):\\n    x[0] = erf(x[0])'), x=x)(); print(x[0])"
)


def test_a_wrong_special_function_is_refused_and_not_cached(folder):
    spoil = (
        "from numerics.codegen import lanes; series = lanes._erfcx_series()\n"
        "lanes._erfcx_series = lambda: [c * (1 + 1e-9) for c in series]\n"
    )
    run = subprocess.run([sys.executable, "-c", spoil + ERF], capture_output=True, text=True)
    assert "the compiled erf does not give the values of NumPy and SciPy" in run.stderr
    assert not folder.exists()


def test_kernels_are_compiled_though_the_users_code_is_not(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert float(start(ERF).communicate()[0]) == pytest.approx(math.erf(1), rel=1e-15)


@pytest.mark.parametrize("change", ["mpmath", "scipy", "numba", "NUMBA_OPT"])
def test_another_library_or_setting_gets_its_own_entry(folder, monkeypatch, change):
    applied(KERNEL, 1.0)
    installed = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda name: "99" if name == change else installed(name)
    )
    monkeypatch.setattr(cache, "versions", cache.versions.__wrapped__)
    monkeypatch.setenv(change, "3")
    assert applied(KERNEL, 1.0) == 2
    assert len(os.listdir(folder)) == 2
