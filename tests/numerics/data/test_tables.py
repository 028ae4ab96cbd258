import bz2
import gzip
import lzma
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import numerics as nm
from numerics.errors import InputError

CLEAN = "size,mass,kind\n5.1,1200.5,café\n-0.25,1310,café\n6,0.125,tea leaf\n1e-3,15000,tea leaf\n"
X = [[5.1, 1200.5], [-0.25, 1310], [6, 0.125], [0.001, 15000]]
CLASSES = ["café", "café", "tea leaf", "tea leaf"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(f"{change(line)}\n" for line in CLEAN.splitlines())


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1200,5", "1.200,5").replace("15000", "15\xa0000"),
    "quoted thousands": CLEAN.replace("1310", '"1,310"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Drinks, by size\nExported 2024,,\n\n" + CLEAN,
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": each_line(lambda line: f",{line},,"),
    "spaces and case": CLEAN.replace(",", " , ").replace("kind", "KIND"),
    "quotes": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "single quotes": each_line(lambda line: ",".join(f"'{cell}'" for cell in line.split(","))),
    "line breaks in cells": CLEAN.replace("tea leaf", '"tea\nleaf"').replace("size", '"si\nze"'),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "R's write.table": '"a" "b" "kind"\n'
    + "".join(f'"{i + 1}" {a} {b} "{CLASSES[i]}"\n' for i, (a, b) in enumerate(X)),
    "typographic minus": CLEAN.replace("-", "−"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "row numbers": pd.DataFrame(X, columns=["a", "b"]).assign(kind=CLASSES).to_csv(),
    "label first": pd.DataFrame(X, pd.Index(CLASSES, name="kind"), ["a", "b"]).to_csv(),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(content, *args, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tuple(part.tolist() for part in nm.read_dataset(path, *args, **options))

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", ["kind", None])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_samples(read, form, label):
    assert read(SAVED_AS[form], label) == (X, CLASSES)


def test_tables_without_a_header(read):
    body = CLEAN.partition("\n")[2]
    assert read(body) == read(body, -1) == read("A title\n" + body, "2") == (X, CLASSES)
    savetxt = "# a label\n1.5e+00 1.000e+00\n2.5e+00 -1.000e+00\n 3 1\n4  -1\n"
    assert read(savetxt) == ([[1.5], [2.5], [3], [4]], [1, -1, 1, -1])


def test_columns_may_be_named_by_numbers(read):
    assert read("400,410,kind\n1.5,2,a\n3.5,4,a\n", "kind") == ([[1.5, 2], [3.5, 4]], ["a", "a"])


@pytest.mark.parametrize("index", [True, False])
def test_the_numbers_that_pandas_gives_to_columns_are_no_sample(read, index):
    frame = pd.DataFrame([[*x, name] for x, name in zip(X, CLASSES, strict=True)])
    assert read(frame.to_csv(index=index)) == (X, CLASSES)


def test_the_count_line_of_scikit_learn_names_the_classes(read):
    rows = "".join(f"{a},{b},{i // 2}\n" for i, (a, b) in enumerate(X))
    assert read("4,2,café,tea leaf\n" + rows) == (X, CLASSES)


def test_options_settle_what_is_ambiguous(read):
    table = "id;a;label\nx;1.234;0\ny;2.500;0\n"
    assert read(table, ignore=["ID"], decimal=",")[0] == [[1234], [2500]]
    assert read(table, ignore="id", decimal=".")[0] == [[1.234], [2.5]]


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        ("Title\n\n" + CLEAN.replace("1310", "lost"), None, "row 5, column 'mass': 'lost' is not"),
        (CLEAN.replace("1310", "1e999"), None, "'1e999' is not a finite number"),
        (CLEAN.replace("1310", "1_310"), None, "'1_310' is not a finite number"),
        (CLEAN.replace("0.125", "0,125"), None, "row 4 has 4 cells, but the table has 3"),
        (CLEAN.replace("5,café", '5,"café'), None, "row 2 has a quotation mark"),
        (EUROPEAN.replace("0,125", "0.125"), None, "row 4, column 'mass'.*another decimal mark"),
        ("a;label\n1.234;x\n2;x\n", None, "row 2, column 'a': '1.234' is ambiguous"),
        ("a\tlabel\n1,234\tx\n2\tx\n", None, "'1,234' is ambiguous"),
        ("0,1,2\n1.5,2.5,1\n", -1, "row 1 could be a header or a sample"),
        ("400,410,kind\n1.5,2,a\n3.5,4,a\n", None, "row 1 could be a header or a sample"),
        ("a,b\n1,0\n2,1\n", None, "not clear which column"),
        (CLEAN, "kinf", "did you mean 'kind'"),
        (CLEAN.replace("size", "kind"), "kind", "more than one column"),
        (CLEAN, 3, "no column 3"),
        ("a,b\n1,0.5\n2,1.5\n", "b", "'0.5' is not a class"),
        (CLEAN.replace(",café", ',"café', 1).replace(",tea", ',"tea', 1), None, "row 2 has a quot"),
        ("a,label\n1,5,x\n1,7,x\n", None, "row 2 has 3 cells"),
        ("", None, "not a table"),
        (b"\x89PNG\0\0\0\0\0", None, "not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], None, "damaged gzip"),
    ],
)
def test_faults_are_named(read, content, label, message):
    with pytest.raises(InputError, match=message):
        read(content, label)


def test_what_looks_unintended_gets_a_warning(read):
    with pytest.warns(UserWarning, match="row 3, column 'kind': 'Café' is read as 'café'"):
        assert read(CLEAN.replace("0,café", "0,Café", 1)) == (X, CLASSES)
    with pytest.warns(UserWarning, match="row 6.*only sample of class 'Total'"):
        read(CLEAN + "11,17510,Total\n")
    with pytest.warns(UserWarning, match="row 4, column 'label': '01' is read as '1'"):
        read("a,label\n0.5,1\n1.5,1\n2.5,01\n")


@given(
    values=arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    marks=st.sampled_from([",.", "\t.", ";,", "\t,", ",,", "|."]),
)
def test_numbers_come_back_exactly(read, values, marks):
    frame = pd.DataFrame(values, columns=list("abc")).assign(d=0.5, label=[0, 1, 0, 1])
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1])
    assert read(text) == (frame[list("abcd")].to_numpy().tolist(), [0, 1, 0, 1])


@settings(max_examples=400)
@given(
    text=st.sampled_from([CLEAN, EUROPEAN, "1,2\n", ""]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 90), st.integers(0, 20), st.text('015.,;\t "\n#-eaé\0', max_size=9)
        )
    ),
    label=st.sampled_from([None, "kind", 0, -1, ""]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_mangled_tables_are_read_or_refused(read, text, edits, label, encoding):
    for at, length, inserted in edits:
        text = text[:at] + inserted + text[at + length :]
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            samples, classes = read(text.encode(encoding), label)
    except InputError:
        return
    assert len(samples) == len(classes) > 0
    assert np.isfinite(samples).all()
