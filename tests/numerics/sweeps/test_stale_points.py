"""A point is reused only if nothing that it read has changed."""

import importlib
import sys

import numpy as np
import pytest

import numerics as nm

GRID = {"a": [1, 2, 3]}


@pytest.fixture
def sweep(tmp_path, capsys):
    def sweep(function, workers=1, grid=GRID):
        found = nm.sweep(function, grid, tmp_path / "out", workers=workers)
        return found.y.values.tolist(), capsys.readouterr().err

    return sweep


@pytest.fixture
def outer(tmp_path, monkeypatch):
    """A module that calls another."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "my_inner.py").write_text("BY = {1: 2, 2: 2, 3: 2}\ndef scale(a): return BY[a] * a")
    (tmp_path / "my_outer.py").write_text(
        "import my_inner\ndef f(a): return {'y': my_inner.scale(a)}"
    )
    yield importlib.import_module("my_outer")
    del sys.modules["my_outer"], sys.modules["my_inner"]


def test_a_data_file_that_one_point_reads(sweep, tmp_path):
    file = tmp_path / "data.txt"
    file.write_text("10")

    def point(a):
        return {"y": float(np.loadtxt(file)) if a == 3 else a}

    assert sweep(point) == ([1, 2, 10], "")
    (tmp_path / "unrelated.txt").touch()
    assert sweep(point)[1].startswith("Reused 3 of 3")
    file.write_text("20")
    found, said = sweep(point)
    assert found == [1, 2, 20]
    assert said.startswith("Reused 2 of 3") and f"a change in the file {file}" in said


def test_a_file_that_was_not_there(sweep, tmp_path):
    def point(a):
        try:
            return {"y": len((tmp_path / f"extra{a}").read_text())}
        except OSError:
            return {"y": 0}

    sweep(point)
    (tmp_path / "extra3").write_text("four")
    assert sweep(point)[0] == [0, 0, 4]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_dict_of_a_module(sweep, outer, workers):
    assert sweep(outer.f, workers)[0] == [2, 4, 6]
    outer.my_inner.BY[1] = 5
    found, said = sweep(outer.f, workers)
    assert found == [5, 4, 6]
    assert "a change in my_inner.BY" in said


def test_a_helper_that_is_imported_indirectly(sweep, outer, tmp_path):
    sweep(lambda a: outer.f(a))
    (tmp_path / "my_inner.py").write_text("def scale(a): return 2 * a + (a == 1)")
    importlib.reload(outer.my_inner)
    found, said = sweep(lambda a: outer.f(a))
    assert found == [3, 4, 6]
    assert "the module my_inner" in said


def test_what_no_hook_sees_retires_every_point(sweep, monkeypatch):
    def point(a):
        return {"y": a * int(importlib.import_module("os").environ["MY_FACTOR"])}

    monkeypatch.setenv("MY_FACTOR", "1")
    sweep(point)
    monkeypatch.setenv("MY_FACTOR", "2")
    found, said = sweep(point, grid={"a": [1, 2]})
    assert found == [2, 4]
    assert "a change in what the function returns" in said
    assert sweep(point)[0] == [2, 4, 6]


def test_unseeded_randomness_can_resume(sweep):
    def point(a):
        return {"y": np.random.default_rng().normal(), "count": np.random.default_rng().poisson(99)}

    first, (second, said) = sweep(point)[0], sweep(point)
    assert first == second and said.startswith("Reused 3 of 3")
