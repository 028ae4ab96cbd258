import io

import numpy as np
import pandas as pd
import pytest

import numerics as nm

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
X, CLASSES = rng.normal(size=(20, 2)).round(3), ["a", "b"] * 10
FRAME = pd.DataFrame(X, columns=["u", "v"]).assign(kind=CLASSES)
CODES = rng.integers(10**5, 10**6, 20)
CODES[3] = CODES[2]  # a patient who came twice

INDEXES = {
    "counted": range(20),
    "shuffled": rng.permutation(20),
    "repeated, as after concat": [*range(10)] * 2,
    "negative": range(-10, 10),
    "words": [f"s{i % 7}" for i in range(20)],
    "dates": pd.date_range("2020-01-01", periods=20),
    "two levels": pd.MultiIndex.from_product([[1, 2], range(10)]),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data.csv").write_text(text)
        return nm.read_dataset(tmp_path / "data.csv", **options)

    return read


def assert_clean(samples):
    assert samples[0].tolist() == X.tolist()
    assert samples[1].tolist() == CLASSES


@pytest.mark.parametrize("index", INDEXES)
def test_an_index_is_left_out_however_often_it_was_saved(read, index):
    frame = FRAME.set_axis(INDEXES[index])
    assert_clean(read(frame.reset_index().to_csv()))
    for _ in range(3):
        assert_clean(read(text := frame.to_csv()))
        assert_clean(nm.read_dataset(frame := pd.read_csv(io.StringIO(text))))


@pytest.mark.parametrize(
    "name", ["...1", "row.names", "Row.names", "rownames", "__index_level_0__"]
)
def test_the_other_names_of_an_index(read, name):
    assert_clean(read(FRAME.set_axis(CODES / 7).to_csv(index_label=name)))


@pytest.mark.parametrize(
    "name", ["id", "ID", "patient_id", "PassengerId", "Id number", "Sample code number", "X"]
)
def test_a_column_that_is_named_as_an_identifier_is_left_out_by_name(read, name):
    with pytest.warns(UserWarning, match=f"{name!r} is left out") as caught:
        assert_clean(read(FRAME.set_axis(CODES).to_csv(index_label=name)))
    assert caught[0].filename == __file__
    assert_clean(read(FRAME.set_axis(CODES).to_csv(index_label=name), ignore=name))


def test_an_unnamed_first_column_of_fractions_is_left_out_with_a_word(read):
    with pytest.warns(UserWarning, match="column 0 .* is left out"):
        assert_clean(read(FRAME.set_axis(CODES / 7).to_csv()))


@pytest.mark.parametrize("name", ["lipid", "acid", "X", "Id", "grid", "refractive index"])
def test_a_measurement_stays_whatever_its_name(read, name):
    assert_clean(read(FRAME.rename(columns={"u": name}).to_csv(index=False)))


def test_values_that_look_like_identifiers_are_warned_of_in_every_format(read, tmp_path):
    coded = FRAME.set_axis(CODES)
    with pytest.warns(UserWarning, match="'case' looks like an identifier"):
        assert read(coded.to_csv(index_label="case"))[0].shape == (20, 3)
    with pytest.warns(UserWarning, match="column 0 .* looks like an identifier"):
        read(coded.to_csv(header=False))
    with pytest.warns(UserWarning, match="'n' counts the rows"):
        read(FRAME.set_axis([*range(10)] * 2).to_csv(index_label="n"))
    np.savez(path := tmp_path / "data.npz", X=np.c_[X, CODES], y=CLASSES)
    with pytest.warns(UserWarning, match="column 2 .* looks like an identifier"):
        nm.read_dataset(path)
    assert_clean(nm.read_dataset(path, ignore=[2]))


def test_among_many_whole_measurements_only_the_identifier_is_named():
    counts = pd.DataFrame(np.random.default_rng(1).integers(0, 900, (20, 30))).assign(kind=CLASSES)
    nm.read_dataset(counts)
    with pytest.warns(UserWarning, match="'case' looks like") as caught:
        nm.read_dataset(counts.assign(case=CODES))
    assert len(caught) == 1


def test_an_index_may_be_the_classes(read):
    frame = pd.DataFrame(X, CLASSES, ["u", "v"])
    assert_clean(read(frame.to_csv()))
    assert_clean(nm.read_dataset(frame.rename_axis("label")))
    with pytest.raises(nm.InputError, match="not clear which column"):
        read(frame.assign(outcome=[0] * 10 + [1] * 10).to_csv())


def test_a_mixture_is_fitted_to_a_dataframe():
    expected = nm.Mixture.fit(X, CLASSES, ["a"])
    saved = FRAME.set_axis(CODES).reset_index().astype({"kind": "category", "u": "Float64"})
    for arguments in [(saved, "kind"), (saved,), (saved, saved.kind), (FRAME[["u", "v"]], CLASSES)]:
        mixture = nm.Mixture.fit(*arguments, positive=["a"])
        assert mixture.classes == ("a", "b")
        np.testing.assert_array_equal(mixture.means, expected.means)
        np.testing.assert_array_equal(mixture.covariance, expected.covariance)
    assert nm.Mixture.fit(FRAME.assign(kind=FRAME.u > 0), "kind", [True]).labels.tolist() == [-1, 1]
    with pytest.warns(UserWarning, match="1 of 20 rows have missing cells: 1 in column 'v'"):
        nm.Mixture.fit(FRAME.assign(v=FRAME.v.shift()), "kind")
