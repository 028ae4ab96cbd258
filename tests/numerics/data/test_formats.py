import io
import pickle
import struct
import sys
import warnings
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import numerics as nm
from numerics.errors import InputError
from numerics.limits import LIMITS

X = np.array([[0.1, 0, 1.234], [0, -2.5, 1e-9], [3.25, 0, 0], [0, 1e20, 0.7]])
Y = np.array([1, -1, 1, -1])
EXPECTED = X.tolist(), Y.tolist()
FRAME = pd.DataFrame(X, columns=["a", "b c", "é"]).assign(label=Y)

ARFF = """% made up
@RELATION 'some drinks'
@attribute a real
@ATTRIBUTE 'b c' NUMERIC
@attribute é\tnumeric
@attribute class {1, -1}

@DATA
0.1, 0, 1.234, 1
% a remark
0,-2.5,1e-9,'-1'
{0 3.25}
{1 1e20, 2 0.7, 3 -1}
"""
LIBSVM = (
    "# made up\n+1 1:0.1 3:1.234\n-1 qid:3 2:-2.5 3:1e-9 # a remark\n1 1:3.25\n-1 3:.7 2:1e20\n"
)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def matlab(**arrays):
    return written(lambda file: scipy.io.savemat(file, arrays, do_compression=True))


def hdf5(is_matlab=False, **arrays):
    def write(buffer):
        with h5py.File(buffer, "w", userblock_size=512 * is_matlab) as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array.T if is_matlab else array, compression="gzip")

    content = written(write)
    return b"MATLAB 7.3" + content[10:] if is_matlab else content


def excel(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def archive(**members):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as file:
            for name, content in members.items():
                file.writestr(name, content)

    return written(write)


ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
SAVED = {
    "ARFF": ARFF.encode(),
    "ARFF from Windows": ARFF.replace("\n", "\r\n").encode("utf-8-sig"),
    "LIBSVM": LIBSVM.encode(),
    "LIBSVM from 0": b"1 0:0.1 2:1.234\n-1 1:-2.5 2:1e-9\n1 0:3.25\n-1 1:1e20 2:0.7\n",
    "MATLAB": matlab(X=X, y=Y[:, None], k=3, about="text"),
    "MATLAB by columns": matlab(data=X.T, gnd=Y),
    "MATLAB, sparse": matlab(fea=scipy.sparse.csc_array(X), gnd=Y[:, None]),
    "MATLAB 7.3": hdf5(True, X=X, y=Y[:, None]),
    "HDF5": hdf5(X=X, y=Y),
    "NPY of records": written(lambda file: np.save(file, FRAME.to_records())),
    "NPZ beside objects": written(lambda f: np.savez(f, X=X, y=Y, about=np.array([{}] * 4))),
    "Parquet": FRAME.to_parquet(),
    "Parquet with an index": FRAME.set_axis([7, 7, 2, 3]).rename_axis("case").to_parquet(),
    "Parquet with a named range": FRAME.rename_axis("case").to_parquet(row_group_size=3),
    "Excel": excel(notes=[["Made up"]], data=[["Drinks"], [], *ROWS]),
    "Excel from pandas": written(lambda file: FRAME.to_excel(file, engine="openpyxl")),
    "zipped CSV": archive(**{"data.csv": FRAME.to_csv()}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def read(folder, content, **options):
    (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return tuple(part.tolist() for part in nm.read_dataset(folder / "file", **options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_same_samples(folder, form):
    assert read(folder, SAVED[form]) == EXPECTED


@pytest.mark.parametrize(
    "labels",
    [
        written(lambda file: np.save(file, Y)),
        written(lambda file: np.savetxt(file, Y)),
        pd.Series(Y, name="kind").to_csv(index=False).encode(),
        pd.Series(Y).to_csv().encode(),
    ],
    ids=["NPY", "savetxt", "a header", "an index"],
)
def test_npy_has_its_labels_in_another_file(tmp_path, labels):
    np.save(tmp_path / "X_train.npy", X)
    with pytest.raises(InputError, match=r"labels are not at .*: give their file"):
        nm.read_dataset(tmp_path / "X_train.npy")
    for name, label in [("answers", "answers"), ("y_train.npy", None)]:
        (tmp_path / name).write_bytes(labels)
        samples = nm.read_dataset(tmp_path / "X_train.npy", label)
        assert tuple(part.tolist() for part in samples) == EXPECTED


def test_a_matrix_may_have_its_classes_as_a_column(folder):
    matrix = np.c_[X, Y]
    assert read(folder, written(lambda f: np.save(f, matrix.astype(">f8"))), label=-1) == EXPECTED
    assert read(folder, matlab(table=matrix), label="3") == EXPECTED


def test_matlab_keeps_words_in_cells_or_rows_and_images_along_the_last_axis(folder):
    words = ["tea", "milk", "tea", "milk"]
    assert read(folder, matlab(X=X, y=np.array(words, object)))[1] == words
    assert read(folder, matlab(X=X, y=words))[1] == words
    assert read(folder, matlab(X=X.T[:, None, :], y=Y[:, None])) == EXPECTED


def test_ignore_skips_objects_sheets_and_strings(folder):
    objects = written(lambda file: np.savez(file, a=X, b=Y, names=np.array([{}] * 4)))
    assert read(folder, objects, ignore="names") == EXPECTED
    assert read(folder, excel(train=ROWS, test=ROWS[:3]), ignore="test") == EXPECTED
    noted = "@relation r\n@attribute note string\n@attribute a real\n@attribute kind {é,'b c'}\n"
    rows = "@data\n'x, y',1.5,é\n\"it's\",2.5,\"b c\"\nz,0,é\nz,1,'b c'\n"
    assert read(folder, noted + rows, label="kind", ignore="note")[1] == ["é", "b c"] * 2


def far_corner():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    return written(book.save)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF.replace("1.234", "lost"), "row 9, column 'é': 'lost' is not a finite number"),
        (ARFF.replace("1.234", "1,234"), "row 9 has 5 cells"),
        (ARFF.replace("{0 3.25}", "{4 3.25}"), "row 12 is not a sparse row"),
        (ARFF.replace("{0 3.25}", "{0 3.25, 0 1}"), "row 12 is not a sparse row"),
        (ARFF.replace("@DATA", ""), "without samples"),
        (LIBSVM.replace("3.25", "3,25"), "row 4: '1:3,25' is not index:value"),
        (LIBSVM.replace("3:.7", "2:.7"), "row 5: '2:1e20' repeats an index"),
        (LIBSVM.replace("+1", "1,2"), "row 2 must start with one class"),
        (LIBSVM.replace("+1", "0.5"), "row 2: '0.5' is not a class"),
        (LIBSVM + "1 999999999999:1\n", "past the limit"),
        (matlab(X=np.eye(4), y=Y), "could be the rows or the columns"),
        (matlab(study={"X": X, "y": Y}), "only 'study', which is a struct"),
        (matlab(X=scipy.sparse.csc_array((10**9, 4)), y=Y), "past the limit"),
        (excel(train=ROWS, test=ROWS), "any of the sheets .* `ignore`"),
        (excel(data=[*ROWS, ["1,234", 0, 0, 1]]), "row 6, column 'a': '1,234' is text"),
        (far_corner(), "1,048,576 rows and 16,384 columns.*past the limit"),
        (FRAME.assign(a=[1, np.inf, 2, 3]).to_parquet(), r"row 1 \(counting from 0\), column 'a'"),
        (FRAME.to_parquet()[:-20], "cannot be read as Parquet"),
        (pickle.dumps(FRAME), "a pickle, which is never run"),
        (archive(**{"model/data.pkl": "", "version": ""}), "PyTorch"),
        (archive(**{"content.xml": "", "mimetype": ""}), "OpenDocument.*save it as"),
        (archive(a="", b=""), "archive of 2 files: unpack it"),
        (written(FRAME.to_feather), "Feather.*read_feather"),
        (written(FRAME[["a"]].to_stata), "Stata.*read_stata"),
        (FRAME.to_json(), "JSON"),
        (b"RDX3\nX\n\0\0\0\3", "R data.*write.csv"),
        ("<!DOCTYPE html>\n1,2\n", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_faults_and_foreign_formats_are_named(folder, content, message):
    with pytest.raises(InputError, match=message):
        read(folder, content)


@pytest.mark.parametrize(("form", "module"), [("Parquet", "pyarrow"), ("Excel", "python_calamine")])
def test_a_missing_extra_is_named(folder, monkeypatch, form, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"{form} format, which needs an extra.*\[tables\]"):
        read(folder, SAVED[form])


@pytest.mark.parametrize("form", SAVED)
def test_every_format_keeps_the_limit_on_numbers(folder, monkeypatch, form):
    monkeypatch.setitem(LIMITS, "numbers in one array", 11)
    with pytest.raises(InputError, match="past the limit of 11"):
        read(folder, SAVED[form])


@pytest.mark.parametrize("pack", [matlab, hdf5])
def test_packed_arrays_are_measured_before_they_are_read(folder, monkeypatch, pack):
    monkeypatch.setitem(LIMITS, "bytes in a data file", 20_000)
    with pytest.raises(InputError, match="unpacked size of 'X' is 32,000"):
        read(folder, pack(X=np.zeros((4, 1000)), y=Y))


@settings(max_examples=400)
@given(
    form=st.sampled_from(list(SAVED)),
    edits=st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4)), max_size=3),
)
def test_mangled_files_are_read_or_refused(folder, form, edits):
    content = SAVED[form]
    for place, new in edits:
        at = int(place * len(content))
        content = content[:at] + new + content[at + len(new) :]
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            samples, classes = read(folder, content)
    except InputError:
        return
    assert len(samples) == len(classes)
    assert np.isfinite(samples).all()


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    path = tmp_path / "data.mat"
    scipy.io.savemat(path, {"X": np.full((4, 2), 0.5), "y": [0, 1, 0, 1]})
    doubles = struct.pack("<II", 9, 64)  # the type and the length of X's numbers
    path.write_bytes(path.read_bytes().replace(doubles, struct.pack("<II", 0, 64)))
    with pytest.raises(nm.InputError, match="damaged"):
        nm.read_dataset(path)
