from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixdyn.experiments.files import read
from mixdyn.experiments.keys import KEYS, Experiment
from numerics.errors import InputError

CLEAN = """\
[mixture]  # größe
kind = "three_clusters"
sigma = [0.1, 0.2, 0.3]
[network]
width = 4
[sgd]
eta_v = 0
[sweep]
"sgd.kappa" = [0.1, 0.2]
"""

SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "case": CLEAN.replace("[sgd]", "[SGD]").replace("width", "Width").replace("three", "Three"),
    "hyphens": CLEAN.replace("_", "-"),
    "no-break spaces": CLEAN.replace(" =", "\xa0="),
    "quoted numbers": CLEAN.replace("= 4", '= "4"').replace("[0.1, 0.2, 0.3]", '"0.1, 0.2, 0.3"'),
    "bare sweep key": CLEAN.replace('"sgd.kappa"', "sgd.kappa"),
    "short sweep key": CLEAN.replace('"sgd.kappa"', "kappa"),
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    path = tmp_path_factory.mktemp("experiments") / "experiment.toml"

    def parse(content, **flags):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        plan = read(path, flags)
        return plan.experiment(), plan.grid

    parse.folder = path.parent
    return parse


def test_a_file_sets_its_keys_and_leaves_the_defaults(parse):
    experiment, grid = parse(CLEAN)
    assert experiment.mixture.build().covariance.ravel() == pytest.approx([0.01, 0.04, 0.09])
    assert (experiment.network.width, experiment.sgd.eta_v, experiment.sgd.eta) == (4, 0, 0.1)
    assert grid == {"sgd.kappa": [0.1, 0.2]}
    assert Experiment.of(experiment.settings()).settings() == experiment.settings()


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_experiment(parse, form):
    assert parse(SAVED_AS[form]) == parse(CLEAN)


def test_flags_win_over_the_file_and_its_sweep(parse):
    experiment, grid = parse(CLEAN, width="6", kappa="0.5", dim="1e4", seed=1, run_seed=2)
    assert (experiment.network.width, experiment.sgd.kappa, grid) == (6, 0.5, {})
    assert (experiment.mixture.dim, experiment.network.seed, experiment.run.seed) == (10**4, 1, 2)


def test_a_data_file_is_found_beside_the_experiment(parse):
    experiment, _ = parse('[mixture]\ndata = "cells.csv"')
    assert (experiment.mixture.kind, Path(experiment.mixture.data)) == (
        "data",
        parse.folder / "cells.csv",
    )


def test_a_custom_mixture_is_padded_to_its_dimension():
    keys = {"kind": "custom", "means": "[[1], [-2]]", "labels": "0,1", "dim": 3, "sigma": 0.5}
    mixture = Experiment.of(keys).mixture.build()
    np.testing.assert_equal(mixture.means, [[1, 0, 0], [-2, 0, 0]])
    assert (mixture.outputs, mixture.covariance) == (2, 0.25)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[network]\nwidht = 4", "unknown key 'network.widht'; did you mean network.width"),
        ("[sgd]\nwidth = 4", "did you mean network.width"),
        ("[netwrok]\nseed = 4", "did you mean network.seed"),
        ("[sgd]\nmomentum = 1", "the keys there are eta, kappa"),
        ("[sweep]\nkapa = [1]", "did you mean sgd.kappa"),
        ("[sgd]\neta = 1\nETA = 2", "sgd.eta is given twice"),
        ("[sgd]\neta = 0,1", "line 2.*\n    eta = 0,1\nNumbers take a decimal point"),
        ("[sgd]\neta = true", "sgd.eta = True: expected a number"),
        ("[sgd]\neta = nan", "sgd.eta = nan.*finite"),
        ("[network]\nwidth = 4.5", "network.width = 4.5.*integer"),
        ('[mixture]\nkind = "xro"', "must be one of xor"),
        ('[mixture]\nsnr = "high"', "the kind xor has no key snr"),
        ('[mixture]\nkind = "data"', "needs the key data"),
        ("sweep = 3", "sweep must be one table"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("\n", "it is empty"),
        ("#" * 2 * 10**6, "past the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_are_named(parse, content, message):
    with pytest.raises(InputError, match=message):
        parse(content)


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text("01.,[]-e xor", max_size=8),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=300)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 130), st.integers(0, 9), st.text('[]{}=."\n1a', max_size=4)),
        max_size=2,
    ),
    flags=st.dictionaries(st.sampled_from(list(KEYS)), VALUES, max_size=2),
)
def test_mangled_experiments_are_read_or_refused(parse, edits, flags):
    text = CLEAN
    for at, length, inserted in edits:
        text = text[:at] + inserted + text[at + length :]
    try:
        experiment, _ = parse(text, **flags)
    except InputError:
        return
    assert Experiment.of(experiment.settings()).settings() == experiment.settings()


def test_the_encoding_of_an_experiment_file_can_be_given(tmp_path):
    (path := tmp_path / "greek.toml").write_bytes(
        'activation = "max(x, α*x), α=0.2"'.encode("cp737")
    )
    plan = read(path, {"encoding": "cp737"})
    assert plan.values == {"network.activation": "max(x, α*x), α=0.2"}


def test_a_rate_may_stand_among_the_constants_of_a_rule():
    keys = {"rule": "w -= eta*c*h*x/sqrt(D)", "constants": "eta=0.2, c=3"}
    assert read({"eta": 0.5}, keys).experiment().sgd.build().constants == {"eta": 0.2, "c": 3}
