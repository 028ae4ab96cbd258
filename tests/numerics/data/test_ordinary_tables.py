"""Tables with words, gaps and remarks, in the layouts of well-known data sets. All are made up."""

import multiprocessing
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import numerics as nm
from mixdyn.cli import main
from numerics.data import layout

pytestmark = pytest.mark.filterwarnings("error")

BOATS = (
    "@relation boats\n@attribute Mast real\n@attribute Hull {oak, tin}\n@attribute Sunk {0, 1}\n"
)
FLEET = "1.5,oak,1\n2.5,tin,0\n3.5,tin,1\n4.5,oak,0\n"
X, SUNK = [[1.5, 1, 0], [2.5, 0, 1], [3.5, 0, 1], [4.5, 1, 0]], [1, 0, 1, 0]


@pytest.fixture
def read(tmp_path):
    def read(text, name="table", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tuple(part.tolist() for part in nm.read_dataset(tmp_path / name, **options))

    return read


def test_the_class_of_an_arff_file_is_the_one_that_it_declares(read):
    assert read(f"{BOATS}@data\n{FLEET}") == (X, SUNK)
    keel = (
        f"{BOATS.replace('real', 'real [0, 9]')}@inputs Mast, Sunk\n@outputs Hull\n@data\n{FLEET}"
    )
    assert read(keel)[1] == ["oak", "tin", "tin", "oak"]
    whole = BOATS.replace("{oak, tin}", "integer") + "@data\n1.5,2,1\n2.5,4,0\n3.5,2,1\n4.5,2,0\n"
    assert read(whole)[1] == SUNK


def test_remarks_escapes_and_weights_in_arff(read):
    head = (
        "@relation r\n@attribute \"a b\" real % m\n@attribute 'c' { 'ok' , 'can\\'t, 5%' }\n@data\n"
    )
    rows = "1.5,ok % again\n2.5,'can\\'t, 5%'\n3.5,ok\n4.5,'can\\'t, 5%',{1}\n"
    assert read(head + rows) == ([[1.5], [2.5], [3.5], [4.5]], ["ok", "can't, 5%"] * 2)
    with pytest.warns(UserWarning, match="weights"):
        read(head + rows.replace("{1}", "{3}"))


@pytest.mark.parametrize(
    "table",
    [
        f"mast,hull,sunk\n{FLEET}",
        "hull,mast,rings\noak,1.5,7\ntin,2.5,9\noak,3.5,15\ntin,4.5,11\n",
        "mast,sunk,hull\n1.5,1,oak\n2.5,0,tin\n3.5,1,tin\n4.5,0,oak\n",
    ],
)
def test_with_two_candidates_both_are_named(read, table):
    with pytest.raises(nm.InputError, match=r"such as column '\w+' or column '\w+'") as error:
        read(table)
    assert "'hull'" in str(error.value)


def test_the_command_line_says_which_column_it_took(tmp_path, capsys):
    (tmp_path / "boats.arff").write_text(f"{BOATS}@data\n{FLEET * 5}")
    flags = [
        "--data",
        str(tmp_path / "boats.arff"),
        "--positive",
        "1",
        "--runs",
        "0",
        "--time",
        "1",
    ]
    with warnings.catch_warnings(action="ignore"):
        assert main(["run", *flags, "--width", "1", "--out", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().err.count("The classes are from column 'Sunk'") == 1


def test_words_become_indicators_even_in_a_table_without_numbers(read):
    assert read(f"mast,hull,label\n{FLEET.replace('oak', 'Oak', 1)}") == (X, SUNK)
    assert read("hull,class\noak,a\ntin,b\noak,b\ntin,a\n")[0] == [[1, 0], [0, 1]] * 2
    assert read("oak,a\ntin,b\noak,b\ntin,a\n", label=-1)[0] == [[1, 0], [0, 1]] * 2


def passengers(count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "label": np.resize([0, 1], count),
            "name": [f"Name {i}" for i in range(count)],
            "age": np.where(np.arange(count) % 10, rng.uniform(1, 80, count), np.nan),
            "ticket": [f"A/{i}" if i % 4 == 0 else str(10**4 + i) for i in range(count)],
            "cabin": np.where(np.arange(count) % 5, None, "C"),
            "port": np.resize(["S", "C", "Q", "S", "?", "C", "Q"], count),
        }
    )


@pytest.mark.parametrize("count", [70, 7000])
def test_gaps_and_names_are_left_out_by_name(read, count):
    table = passengers(count)
    with pytest.warns(UserWarning) as caught:
        samples, classes = read(table.to_csv(index=False))
    said = " ".join(str(warning.message) for warning in caught)
    assert all(f"{name!r} is left out" in said for name in ("name", "ticket", "cabin"))
    assert f"{count // 7} in column 'port', {count // 10} in column 'age'" in said
    kept = table[table.age.notna() & (table.port != "?")]
    assert samples == np.c_[kept.age, pd.get_dummies(kept.port)].tolist()
    assert classes == kept.label.tolist()


def test_most_rows_are_not_left_out(read):
    with pytest.raises(nm.InputError, match=r"3 of 4 rows.*'a'.*most of them"):
        read("a,b,label\n,1.5,x\n,2.5,y\n1.5,,x\n2.5,1.5,y\n")


def test_pandas_reads_a_large_table_as_we_do(read, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)) * [1e-7, 1, 1e200]).add_prefix("x")
    text = "A title\n" + table.assign(label=np.resize(["a", " b"], 3000)).to_csv(index=False)
    stray = text.replace(repr(table.x1[2500].item()), "lost")
    with pytest.raises(nm.InputError, match="row 2503, column 'x1': 'lost'"):
        read(stray)
    rows = "".join(f"{i % 7},{i % 2}\n" for i in range(300_000))  # pandas types them in parts
    with pytest.raises(nm.InputError, match="row 300002, column 'a': 'True'"):
        read(f"a,label\n{rows}True,1\n")
    monkeypatch.setattr(layout, "frame_of", None)
    assert read(text) == (table.to_numpy().tolist(), ["a", "b"] * 1500)


def test_comments(read):
    rows = FLEET.replace("\n", "\n# 9.5,it's,1\n#9.5,oak,1\n", 1)
    assert read(f"# made in 2026, 3 times\nmast,hull,label\n{rows}") == (X, SUNK)
    assert read("label,a\n#1,0.5\nred,1.5\nred,2.5\n#1,3.5\nred,4.5\n")[1].count("#1") == 2


def test_na_is_a_class_among_codes_and_missing_among_words(read):
    assert read("a,label\n0.5,NA\n1.5,EU\n2.5,NA\n3.5,EU\n")[1] == ["NA", "EU"] * 2
    with pytest.warns(UserWarning, match="1 in column 'label'"):
        assert len(read("a,label\n0.5,ash\n1.5,oak\n2.5,NA\n3.5,ash\n4.5,oak\n")[1]) == 4


def test_a_class_without_a_name_in_the_header(read):
    assert (
        read("A,B\n\nOAK,0.5,1\nOAK,1.5,2\nASH,2.5,1\nASH,3.5,2\n")[1] == ["OAK"] * 2 + ["ASH"] * 2
    )


def test_classes_in_a_second_file(read, tmp_path):
    rows, expected = "1 2\n3 4\n1 5\n2 2\n", ([[1, 2], [3, 4], [1, 5], [2, 2]], [1, -1, 1, -1])
    for name in ("boats.labels", "answers"):
        (tmp_path / name).write_text("1\n-1\n1\n-1\n")
    assert read(rows, "boats.data") == read(rows, label="answers") == expected
    with pytest.raises(nm.InputError, match=r"5 samples, but .*boats\.labels has 4"):
        read(rows + "7 7\n", "boats.data")


def test_encodings(read):
    russian = "длина;сорт\n1,5;дуб\n2,5;ясень\n3,5;дуб\n4,5;ясень\n"
    assert read(russian.encode("cp1251"))[1][:2] == ["дуб", "ясень"]
    polish = "a,label\n" + "0.5,dąb\n1.5,świerk\n" * 2
    assert read(polish.encode("cp1250"), encoding="cp1250")[1][:2] == ["dąb", "świerk"]
    with pytest.raises(nm.InputError, match="not text in utf-8"):
        read(polish.encode("cp1250"), encoding="utf-8")


def test_a_mat_file_in_a_worker_of_a_pool(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": scipy.sparse.csc_array(X), "y": np.c_[SUNK]})
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(nm.read_dataset, [tmp_path / "a.mat"])[0].tolist() == X


def test_mat_7_3_with_an_empty_and_a_sparse_variable(read, tmp_path):
    sparse = scipy.sparse.csc_array(2 * np.array(X))
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.update({"X": np.transpose(X), "y": [SUNK], "none": [0, 0]})
        file.update({"S/data": sparse.data, "S/ir": sparse.indices, "S/jc": sparse.indptr})
        file["none"].attrs["MATLAB_empty"], file["S"].attrs["MATLAB_sparse"] = 1, 4
    content = b"MATLAB 7.3" + path.read_bytes()[10:]
    assert read(content, ignore="S") == (X, SUNK)
    assert read(content, ignore="X")[0] == sparse.toarray().tolist()


def test_libsvm_with_a_first_row_of_over_a_megabyte(read):
    row = "1 " + " ".join(f"{i}:0.{'3' * 120}" for i in range(1, 9001)) + "\n"
    assert np.shape(read(row * 2)[0]) == (2, 9000)


def test_classes_beside_a_dataframe_lose_the_same_rows():
    frame = pd.DataFrame({"a": [0.5, np.nan, 1.5, 7.5, 8.5]})
    with pytest.warns(UserWarning, match="1 of 5 rows"):
        mixture = nm.Mixture.fit(frame, ["x", "y", "x", "y", "y"])
    assert mixture.means.ravel().tolist() == [1, 8]


def test_numbers_with_units_are_a_fault_and_not_words(read):
    with pytest.raises(nm.InputError, match=r"row 2, column 'mass': '4\.26 kg' is not a finite"):
        read("mass,span,label\n4.26 kg,1.5,a\n3.07 kg,2.5,b\n4.26 kg,0.5,a\n2.67 kg,3.5,b\n")


def test_na_stays_a_class_beside_one_misspelt_code(read):
    codes = ["NA", "EU", "NA", "EU", "NA", "eu"]
    rows = "".join(f"{i / 7},{code}\n" for i, code in enumerate(codes))
    with pytest.warns(UserWarning, match="'eu' is read as 'EU'"):
        assert read("a,label\n" + rows)[1].count("NA") == 3
