import errno
import os

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import numerics as nm
from numerics.errors import ComputationError, InputError
from numerics.limits import LIMITS


def awkward_result():
    return xr.Dataset(
        {
            "pmse": (("branch", "time"), [[0.1, np.nan], [1 / 3, np.inf]], {"exact": True}),
            "stable": ("branch", [True, False]),
            "reason": ("branch", ["", "κ = $1"]),
            "steps": ((), 10**12),
            "method": ((), "closed form"),
            "found": ((), False),
        },
        coords={"time": ("time", [0.0, 1.5], {"units": "days"}), "branch": ["aligned", "tilted"]},
        attrs={
            "format_version": 1,
            "seed": 2**100,
            "eta": 0.1,
            "bias": False,
            "eta_v": None,
            "name": "",
            "text": "a\0b\nκ",
            "one": ["relu"],
            "none": [],
            "nested": {"a": [1, 2.5]},
        },
    )


@pytest.fixture
def saved(tmp_path):
    nm.save(awkward_result(), tmp_path / "result.nc")
    return tmp_path / "result.nc"


def test_round_trip_keeps_values_and_types(saved):
    result, loaded = awkward_result(), nm.load(saved)
    xr.testing.assert_identical(loaded, result)
    assert {k: type(v) for k, v in loaded.attrs.items()} == {
        k: type(v) for k, v in result.attrs.items()
    }
    assert loaded.stable.dtype == bool
    assert loaded.pmse.attrs["exact"] is True


def test_saving_leaves_the_result_as_it_was(tmp_path):
    result = awkward_result()
    nm.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(result, awkward_result())


def test_plain_xarray_reads_and_rewrites_the_file(saved, tmp_path):
    xr.load_dataset(saved, decode_timedelta=False).to_netcdf(tmp_path / "copy.nc")
    xr.testing.assert_identical(nm.load(tmp_path / "copy.nc"), awkward_result())


def test_a_file_edited_in_place_is_not_taken_for_damaged(saved):
    with h5py.File(saved, "r+") as file:
        file["steps"][()] = 7
    assert nm.load(saved).steps == 7


def test_a_result_is_replaced_only_on_request(saved):
    other = awkward_result().assign(steps=1)
    with pytest.raises(InputError, match="already exists"):
        nm.save(other, saved)
    assert nm.load(saved).steps == 10**12
    nm.save(other, saved, overwrite=True)
    assert nm.load(saved).steps == 1
    assert os.listdir(saved.parent) == ["result.nc"]


def test_a_file_that_appears_while_saving_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "result.nc"
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text("theirs"))
    with pytest.raises(InputError, match="already exists"):
        nm.save(awkward_result(), path)
    assert path.read_text() == "theirs"


def test_a_full_disk_is_named_and_the_old_result_stays(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ComputationError, match="disk is full"):
        nm.save(awkward_result().assign(steps=1), saved, overwrite=True)
    assert nm.load(saved).steps == 10**12
    assert os.listdir(saved.parent) == ["result.nc"]


def test_a_place_that_cannot_be_written(saved):
    with pytest.raises(InputError, match="a file stands where its folder should be"):
        nm.save(awkward_result(), saved / "result.nc")
    with pytest.raises(InputError, match="is a folder"):
        nm.save(awkward_result(), saved.parent, overwrite=True)


def test_an_attribute_that_cannot_be_stored_is_named(tmp_path):
    with pytest.raises(InputError, match="'callback'"):
        nm.save(awkward_result().assign_attrs(callback=print), tmp_path / "result.nc")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "result.nc"
    nm.save(awkward_result(), path)
    return path


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), truncate=st.booleans())
def test_damage_is_reported_and_never_misread(original, place, bit, truncate):
    content = bytearray(original.read_bytes())
    at = int(place * len(content))
    content[at] ^= 1 << bit
    damaged = original.with_name("damaged.nc")
    damaged.write_bytes(content[:at] if truncate else content)
    try:
        loaded = nm.load(damaged)
    except InputError as error:
        assert "damaged" in str(error)
    else:
        xr.testing.assert_identical(loaded, awkward_result())


def test_newer_foreign_and_missing_files(tmp_path):
    nm.save(awkward_result().assign_attrs(format_version=2), tmp_path / "newer.nc")
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    for name, message in [("newer", "upgrade"), ("foreign", "not a result"), ("no", "cannot read")]:
        with pytest.raises(InputError, match=message):
            nm.load(tmp_path / f"{name}.nc")


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with h5py.File(tmp_path / "huge.nc", "w") as file:
        file.create_dataset("pmse", (LIMITS["bytes in a result"],), float, compression="gzip")
    with pytest.raises(InputError, match="past the limit"):
        nm.load(tmp_path / "huge.nc")
