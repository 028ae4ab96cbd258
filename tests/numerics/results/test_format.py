"""The files of each release must stay readable, and their names must keep their meaning.

Each folder here is named after the release that saved its files. They are never made again.
"""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import numerics as nm
from numerics.plots import PLOTS
from numerics.results.datasets import inputs

pytestmark = pytest.mark.filterwarnings("ignore:D = .* is small")

HERE = Path(__file__).parent
RELEASES = ["a9ab3c3", "4054466", "1138e14", "3850af1"]


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*.nc")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_each_kind_loads_plots_and_exports(path, tmp_path):
    result = nm.load(path)
    assert result.attrs["kind"] == path.stem.split("-")[0].replace("phases", "phase_diagram")
    for name, stored in xr.load_dataset(path, engine="h5netcdf").variables.items():
        if "numbers_as_text" not in stored.attrs:
            assert result.variables[name].equals(stored), name
    if result.attrs["kind"] in PLOTS:
        assert nm.plot(result).axes
    nm.export_csv(result, tmp_path / "table.csv")
    assert len(pd.read_csv(tmp_path / "table.csv"))


@pytest.mark.parametrize(
    ("kind", "compute"),
    [
        ("evaluation", lambda mixture, network, sgd: nm.evaluate(mixture, network)),
        ("rates", nm.rates),
        ("ode", lambda *inputs: nm.integrate(*inputs, [0, 1])),
        ("simulation", lambda *inputs: nm.simulate(*inputs, [0, 1], runs=2)),
        ("comparison", lambda *inputs: nm.compare(*inputs, [0, 1], runs=2)),
    ],
)
@pytest.mark.parametrize("release", RELEASES)
def test_the_inputs_in_a_file_give_its_result_again(release, kind, compute):
    saved = nm.load(HERE / release / f"{kind}.nc")
    fresh = compute(*inputs(saved))
    for name, variable in saved.data_vars.items():
        assert fresh[name].dims == variable.dims
        # Random streams are NumPy's to change, so runs are compared where they start.
        where = {"time": 0} if "run" in variable.dims else {}
        xr.testing.assert_allclose(fresh[name][where], variable[where], atol=2e-3)
