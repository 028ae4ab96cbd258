"""`read_dataset`: the format is told from the content, and every format ends in the same checks."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from numerics import checks
from numerics.checks import Array
from numerics.content import as_text, opened_zip, parsing, read_bytes
from numerics.data import arrays, cells, formats, sheets, stores
from numerics.data.arff import arff_table
from numerics.data.columns import read_table
from numerics.data.identifiers import warn_of_suspects
from numerics.data.layout import text_table
from numerics.data.libsvm import read_libsvm
from numerics.data.roles import named_as_classes, roles
from numerics.data.table import Table
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.writing import PathLike

Samples = tuple[Array, NDArray]
Found = Table | tuple[NDArray, NDArray, str]  # or the samples, their classes, and where those were
Name = str | int


def read_dataset(
    path: PathLike | pd.DataFrame,
    label: PathLike | int | None = None,
    ignore: Sequence[str | int] = (),
    decimal: str | None = None,
    encoding: str | None = None,
) -> Samples:
    """Read labelled samples from a file or a DataFrame.

    A file may be delimited text, ARFF, LIBSVM, NPZ, NPY, IDX, MATLAB or HDF5; with the extra
    `tables`, also Parquet or Excel. A column of words becomes an indicator for each word. An index
    is left out; so are identifiers and incomplete rows, with a warning.

    Parameters
    ----------
    path
        The file, compressed or not. For NPY and IDX, the file of samples.
    label
        Where the classes are: the name or position of a column, the name of an array, or the file
        of labels. It can be left out if only one choice is plausible.
    ignore
        Columns, arrays or sheets to leave out.
    decimal
        The decimal mark of delimited text, "." or ",". It is needed only if no cell shows it.
    encoding
        That of text, such as "cp1250". By default it is detected.

    Returns
    -------
    X : numpy.ndarray
        Floats with shape (N, D), as they are in the file. Images are flattened.
    classes : numpy.ndarray
        Whole numbers or words, with shape (N,).
    """
    return read_with_source(path, label, ignore, decimal, encoding)[:2]


def read_with_source(
    path: Any, label: Any, ignore: Sequence[Name], decimal: str | None, encoding: str | None
) -> tuple[Array, NDArray, str]:
    """What `read_dataset` gives, and where it found the classes."""
    unwanted: list[Name] = [ignore] if isinstance(ignore, str | int) else list(ignore)
    decimal = decimal and checks.choice("decimal", decimal, ".,")
    name = label if label is None or isinstance(label, int) else str(label)
    content = None if isinstance(path, pd.DataFrame) else read_bytes(path := Path(path))
    try:
        options = name, unwanted, encoding
        found = Table.of(path) if content is None else opened(content, path, *options)
        if not isinstance(found, Table):
            return *without_columns(found[0], found[1], unwanted), found[2]
        ignored = {found.position(column) for column in unwanted}
        file = None if content is None else with_file_of_labels(found, path, name, encoding)
        features, target = roles(found, -1 if file else name, ignored)
        samples = checked(*read_table(found, features, target, decimal))
        return *samples, str(file or found.column_name(target))
    except InputError as error:
        raise InputError(f"{'the DataFrame' if content is None else path}: {error}") from None


def with_file_of_labels(table: Table, path: Path, label: Name | None, encoding: Any) -> Path | None:
    """Add a last column from a second file, unless the table says that it has the classes."""
    if label is None:
        is_own = table.declared is not None or bool(named_as_classes(table))
    else:
        is_own = cells.is_position(label) or label in (table.names or ())
    if is_own or not (file := arrays.file_of_labels(path, None if label is None else str(label))):
        return None
    if len(classes := arrays.labels_in(file, len(table.frame), encoding)) != len(table.frame):
        if label is None and file.suffix != ".labels":  # its name was only a guess
            return None
        raise InputError(f"it has {len(table.frame)} samples, but {file} has {len(classes)}")
    words = [*map(cells.text, classes.ravel())]
    table.frame[table.width] = pd.Series(words, table.frame.index, object)
    table.names = [*(table.names or map(str, range(table.width - 1))), "class"]
    return file


def frame_samples(frame: pd.DataFrame, classes: Any) -> tuple[Array, Any]:
    """A DataFrame's samples and classes. `classes` names a column, or lists them, or is None."""
    if np.ndim(classes) == 0:
        return read_dataset(frame, classes)
    name = getattr(classes, "name", None)
    if name in list(frame.columns) and frame[name].equals(classes):
        frame = frame.drop(columns=name)
    # Each row is its own class, which shows the rows that are kept.
    (numbered := frame.copy(deep=False)).insert(frame.shape[1], "class", range(len(frame)), True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the only sample of class")
        X, rows = read_dataset(numbered, -1)
    return X, np.asanyarray(classes)[rows] if len(X) < len(frame) == len(classes) else classes


def opened(
    content: bytes, path: Path, label: Name | None, ignore: list[Name], encoding: str | None
) -> Found:
    """What a file holds. The names of sheets and arrays are taken out of `ignore`."""
    kind = formats.format_of(content)
    if kind == "zip":
        archive = opened_zip(content)
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        members = [name for name in members if not name.endswith("/")]
        if (kind := formats.format_of_zip(members)) == "zip":
            with parsing("zip"):
                content = archive.read(members[0])
            kind = formats.format_of(content)

    match kind:
        case "text":
            if re.match(formats.TEXT["LIBSVM"], text := as_text(content, encoding)):
                return *read_libsvm(text), "the first number of each line"
            is_arff = re.match(formats.TEXT["ARFF"], text)
            return arff_table(text) if is_arff else text_table(text, label)
        case "Excel":
            return sheets.excel_table(content, label, ignore)
        case "Parquet":
            return sheets.parquet_table(content)
        case "NPZ":
            return from_store(stores.npz_arrays(archive), label, ignore, False)
        case "MATLAB" | "HDF5":
            listing = stores.matlab_arrays if kind == "MATLAB" else stores.hdf5_arrays
            return from_store(listing(content), label, ignore, content.startswith(b"MATLAB"))
        case "IDX" | "NPY":
            X = arrays.LONE_ARRAYS[kind](content, "it")
            if X.dtype.names or cells.is_position(label):
                return array_table(X)
            if X.ndim < 2:
                raise InputError("it holds labels: give the file of images or samples")
            if file := arrays.file_of_labels(path, None if label is None else str(label)):
                return X, arrays.labels_in(file, len(X), encoding), str(file)
            raise InputError(
                f"its labels are not at {label or 'a name like its own'}: give their file as "
                "`label`, or the position of their column"
            )
    raise InputError(f"it is an archive within an archive: {formats.UNPACK}")


def from_store(
    store: dict[str, stores.Stored], label: Name | None, ignore: list[Name], is_matlab: bool
) -> Found:
    for name in [name for name in ignore if str(name) in store or not cells.is_position(name)]:
        del store[list(store)[cells.find(name, list(store), "array")]]
        ignore.remove(name)
    if cells.is_position(label) and str(label) not in store:
        matrices = [name for name in store if len(store[name].shape) == 2]
        return array_table(store[arrays.only_one(matrices, "samples", "ignore")].read())
    return arrays.samples_and_classes(store, None if label is None else str(label), is_matlab)


def array_table(X: NDArray) -> Table:
    """A matrix, or a vector of records, that has the classes as one of its columns."""
    if X.ndim != (1 if X.dtype.names else 2) or any(X.dtype[n].shape for n in X.dtype.names or ()):
        raise InputError(f"an array of shape {X.shape} is no table, so it has no column of classes")
    return Table.of(pd.DataFrame(X.astype(X.dtype.newbyteorder("="), copy=False)))


def without_columns(X: NDArray, classes: NDArray, ignore: list[Name]) -> Samples:
    """Samples from arrays, whose columns have no names."""
    is_matrix = X.ndim == 2
    X, classes = checked(X, classes)
    for name in (name for name in ignore if not cells.is_position(name)):
        raise InputError(f"its columns have no names, so `ignore` takes positions, not {name!r}")
    kept = np.delete(np.arange(X.shape[1]), [cells.position(name, X.shape[1]) for name in ignore])
    X, classes = checked(X[:, kept], classes) if ignore else (X, classes)
    if is_matrix:
        warn_of_suspects(X, lambda i: f"column {kept[i]} (counting from 0)")
    return X, classes


def checked(X: NDArray, classes: NDArray) -> Samples:
    """Finite samples as rows of floats, and one whole number or word for each."""
    if X.dtype.kind not in "biuf" or X.size == 0 or X.ndim < 2:
        raise InputError(f"the samples must be real numbers, not {X.dtype} of shape {X.shape}")
    if classes.shape not in ((len(X),), (len(X), 1)):
        raise InputError(
            f"the samples have shape {X.shape}, so the classes need the shape ({len(X)},), "
            f"but have {classes.shape}"
        )
    require_within("numbers in one array", X.size, "the size of the samples")
    X = X.reshape(len(X), -1).astype(float, copy=False)
    if not np.isfinite(X).all():
        row, column = np.unravel_index(np.isfinite(X).argmin(), X.shape)
        raise InputError(f"row {row}, column {column} (counting from 0) is {X[row, column]}")

    classes = classes.ravel()
    if classes.dtype.kind in "SU":
        return X, np.char.decode(classes, "latin-1") if classes.dtype.kind == "S" else classes
    if classes.dtype.kind not in "biuf":
        raise InputError(f"the classes must be words or whole numbers, not {classes.dtype}")
    with np.errstate(invalid="ignore"):
        whole = classes.astype(np.int64)
    for row in np.flatnonzero(whole != classes)[:1]:
        raise InputError(f"the class in row {row} (counting from 0) is {classes[row]}, not whole")
    return X, whole
