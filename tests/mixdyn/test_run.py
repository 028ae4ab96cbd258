import os
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mixdyn
import numerics as nm
from mixdyn import output
from numerics.measure import scores
from numerics.results import datasets

SMALL = "--dim 200 --width 2 --time 2 --points 2 --spacing linear --runs 2"
TIMES = [0, 1, 2]


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(output.style, "save", lambda *_: None)
    monkeypatch.setattr(output.Output.keep, "__defaults__", (lambda result: None,))


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    kinds = np.repeat(["ant", "bee", "Cow"], 40)
    X = 5 + 3 * (rng.normal(size=(120, 150)) + (kinds == "ant")[:, None] / 5)
    X[:, 0] = 7
    frame = pd.DataFrame(X).add_prefix("x").assign(Kind=kinds)
    frame.to_csv(tmp_path / "zoo.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    return X, kinds


def test_run_prints_and_writes_what_the_library_computes(cli):
    done = cli("run", SMALL, "--seed 3 --eta 0.2 --sigma 0.3 --scale 0.5")
    assert (done.status, done.err) == (0, "")
    result = nm.load("results/run-1/result.nc")
    mixture = nm.Mixture.xor(200, 0.3)
    inputs = mixture, nm.Network.random(2, 200, scale=0.5, seed=3), nm.SGD(0.2, 0.01), TIMES
    ode, sgd = nm.integrate(*inputs), nm.simulate(*inputs, runs=2, seed=3)
    for name in ("pmse", "error", "M", "Q", "v"):
        xr.testing.assert_equal(result[name], ode[name])
        xr.testing.assert_equal(result[f"{name}_sgd"], sgd[name])
    assert f"{ode.pmse.values[-1]:.5g}   {sgd.pmse.values[:, -1].mean():.5g} ±" in done.out
    assert f"{nm.oracle_error(mixture):.3g}" in done.out
    assert Path("results/run-1/figure.png").read_bytes().startswith(b"\x89PNG")

    assert cli("plot results/run-1/result.nc --variables pmse").status == 0
    assert Path("results/run-1/result.pdf").read_bytes().startswith(b"%PDF")
    assert cli("export results/run-1/result.nc").status == 0
    exported = pd.read_csv("results/run-1/result.csv")
    np.testing.assert_allclose(exported.pmse_sgd, sgd.pmse.values.ravel(), rtol=1e-15)


@pytest.mark.usefixtures("no_figures")
class TestWithoutFigures:
    def test_a_result_is_replaced_only_on_request(self, cli):
        assert cli("run", SMALL).status == cli("run", SMALL).status == 0
        assert sorted(os.listdir("results")) == ["run-1", "run-2"]
        refused = cli("run", SMALL, "--eta 0.3 --out results/run-1")
        assert (refused.status, refused.out) == (2, "")
        assert nm.load("results/run-1/result.nc").attrs["eta"] == 0.1
        assert cli("run", SMALL, "--eta 0.3 --out results/run-1 --overwrite").status == 0
        assert nm.load("results/run-1/result.nc").attrs["eta"] == 0.3

    def test_a_saved_result_runs_again(self, cli):
        cli("run", SMALL, "--seed 5 --out first")
        assert cli("run first/result.nc --out same").status == 0
        xr.testing.assert_identical(nm.load("same/result.nc"), nm.load("first/result.nc"))
        assert cli("run first/result.nc --kappa 0.5 --out other").status == 0
        expected = mixdyn.run("first/result.nc", kappa=0.5)
        xr.testing.assert_identical(nm.load("other/result.nc"), expected)
        assert (expected.attrs["kappa"], expected.sizes["unit"]) == (0.5, 2)

    def test_a_result_of_the_library_runs_again_from_its_arrays(self, cli):
        inputs = nm.Mixture.xor(200, 0.4), nm.Network.random(2, 200, seed=7), nm.SGD(0.3), TIMES
        simulation = nm.simulate(*inputs, runs=3, seed=9, method="literal")
        nm.save(simulation, "saved.nc")
        assert cli("run saved.nc --out again").status == 0
        xr.testing.assert_identical(nm.load("again/result.nc"), simulation)
        nm.save(nm.integrate(*inputs, rtol=1e-4), "ode.nc")
        assert cli("run ode.nc --out ode").status == 0
        xr.testing.assert_identical(nm.load("ode/result.nc"), nm.load("ode.nc"))

    def test_the_extensions_reach_the_library(self, cli):
        flags = "--kind three_clusters --sigma 0.1,0.2,0.3 --bias --eta-v 0 --loss logistic"
        assert cli("run", SMALL, flags, "--out out").status == 0
        result = nm.load("out/result.nc")
        assert result.Q.dims == ("time", "cluster", "unit", "unit2")
        assert (result.v_sgd == result.v[0]).all()
        assert result.oracle_error == nm.oracle_error(datasets.inputs(result)[0])
        assert (result.bias[-1] != 0).all()
        assert result.loss[-1] < result.loss[0]

    def test_independent_starts_each_get_their_ode(self):
        result = mixdyn.run(dim=200, width=2, time=1, points=1, runs=2, starts="independent")
        assert result.v.dims == ("run", "time", "unit")
        np.testing.assert_allclose(result.v[:, 0], result.v_sgd[:, 0])
        assert (result.v[0, 0] != result.v[1, 0]).all()

    @pytest.mark.filterwarnings("default::UserWarning")
    def test_a_table_is_fitted_and_trained_on(self, cli, table):
        flags = "--data zoo.csv --label kind --positive ANT,cow --standardise features"
        done = cli("run", SMALL.removeprefix("--dim 200"), flags, "--out out")
        assert done.status == 0
        assert "held-out data" in done.out
        assert "belong to the fitted Gaussians" in done.out
        assert "On samples held out from the fit" in done.out
        assert "Label +1: Cow, ant. Label -1: bee." in done.out
        X, kinds = nm.standardise(table[0]), table[1]
        inputs = nm.Mixture.fit(X, kinds, ["ant", "Cow"]), nm.Network.random(2, 150)
        on_data = nm.simulate(*inputs, nm.SGD(0.1, 0.01), TIMES, runs=2, data=(X, kinds))
        result = nm.load("out/result.nc")
        np.testing.assert_allclose(result.pmse_data, on_data.pmse, rtol=1e-9)

        os.remove("zoo.csv")
        again = cli("run out/result.nc --out again")
        assert again.status == 0
        assert "data has changed or is gone" in again.err
        np.testing.assert_allclose(nm.load("again/result.nc").pmse_sgd, result.pmse_sgd, rtol=1e-9)

    def test_without_positive_each_class_has_an_output(self, cli, table):
        result = mixdyn.run(data="zoo.csv", standardise="overall", width=2, time=1, runs=0)
        assert result.sizes["output"] == 3
        assert "pmse_sgd" not in result

    @pytest.mark.filterwarnings("default::UserWarning")
    def test_warnings_are_printed_plainly(self, cli):
        done = cli("run", SMALL, "--dim 4")
        assert done.status == 0
        assert done.err.startswith("warning: ")
        assert ".py" not in done.err

    @pytest.mark.parametrize(
        ("flags", "named"),
        [
            ("--eta -1", "eta"),
            ("--sigma 0,3", "sigma"),
            ("--activation sigmod(x)", "sigmoid"),
            ("--loss hinges", "loss"),
            ("--method fast", "method"),
            ("--time 0", "time"),
            ("--runs 0 --no-ode", "nothing to compute"),
            ("--width 100000", "limit"),
            ("--dim 1e9", "limit"),
            ("--time 1e15", "limit"),
            ("--points 1e9", "limit"),
            ("--runs 1e9", "limit"),
            ("--out /dev/null/out", "cannot write"),
        ],
    )
    def test_bad_input_is_refused_before_any_work(self, cli, monkeypatch, flags, named):
        monkeypatch.setattr("numerics.comparison.integrate", lambda *_, **__: pytest.fail("ran"))
        done = cli("run", SMALL, flags)
        assert (done.status, done.out) == (2, "")
        assert named in done.err
        assert not list(Path().glob("results/*"))

    def test_a_divergent_run_fails_and_keeps_its_start(self, cli):
        done = cli("run", SMALL, "--eta 1000 --kappa 0 --out out")
        assert done.status == 1
        result = nm.load("out/result.nc")
        assert "diverge" in result.attrs["stopped"]
        assert np.isfinite(result.pmse[0])
        assert cli("run", SMALL, "--eta 2000 --kappa 0 --out out --overwrite").status == 1
        assert [nm.load(f"out/{n}.nc").attrs["eta"] for n in ("result", "stopped")] == [1000, 2000]

    def test_ctrl_c_keeps_what_is_done(self, cli, monkeypatch):
        def simulate(*arguments, progress=None, **options):
            pressed = threading.Lock()

            def press_once(fraction):
                if progress and fraction > 0 and pressed.acquire(blocking=False):
                    os.kill(os.getpid(), signal.SIGINT)

            return nm.simulate(*arguments, progress=press_once, **options)

        monkeypatch.setattr("numerics.comparison.simulate", simulate)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        done = cli("run --dim 1e5 --width 2 --time 1e4 --runs 2 --out out")
        assert done.status == 130
        result = nm.load("out/result.nc")
        assert result.attrs["stopped"] == "interrupted"
        assert np.isfinite(result.pmse).all()
        assert np.isfinite(result.pmse_sgd[0, 0])
        assert np.isnan(result.pmse_sgd[:, -1]).all()


def test_ctrl_c_while_the_errors_are_measured_saves_the_runs_and_says_so(cli, monkeypatch):
    def press_on_many(measure, g, rows, *rest):
        if len(rows.M) > 15:
            raise KeyboardInterrupt
        return score(measure, g, rows, *rest)

    score = scores._score
    monkeypatch.setattr(scores, "_score", press_on_many)
    done = cli("run --width 2 --time 2 --points 5 --runs 3 --out out")
    assert done.status == 130
    assert "(3 run(s), t up to 2, some errors not yet measured)" in done.err
    assert nm.load("out/result.nc").Q_sgd.notnull().all()


def test_a_time_too_small_to_divide_is_bad_input(cli):
    done = cli("run --time 1e-320")
    assert (done.status, "time must be at least" in done.err) == (2, True)
