"""`read_dataset`: the format is told from the content, and every format ends in the same checks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from numerics import checks
from numerics.checks import Array
from numerics.data.arrays import is_idx, read_idx, read_npz
from numerics.data.content import encoding_of, read_bytes
from numerics.data.layout import Table
from numerics.data.tables import read_table
from numerics.errors import InputError
from numerics.limits import require_within
from numerics.results.writing import PathLike

Samples = tuple[Array, NDArray]

ZIP = b"PK\x03\x04"


def read_dataset(
    path: PathLike,
    label: PathLike | int | None = None,
    ignore: Sequence[str | int] = (),
    decimal: str | None = None,
) -> Samples:
    """Read labelled samples from a table (CSV, TSV), an NPZ file or IDX files, gzipped or not.

    Parameters
    ----------
    path
        The file. For IDX, the file of images.
    label
        Where the classes are: the name or position of a column, the name of an array, or the IDX
        file of labels. It can be left out if only one choice is plausible.
    ignore
        Columns or arrays to leave out, such as identifiers.
    decimal
        A table's decimal mark, "." or ",". It is needed only if no cell shows it.

    Returns
    -------
    X : array (N, D) of floats, as they are in the file. Images are flattened.
    classes : array (N,) of whole numbers or of words.
    """
    path = Path(path)
    ignore = [ignore] if isinstance(ignore, str | int) else list(ignore)
    decimal = decimal and checks.choice("decimal", decimal, ".,")
    name = None if label is None else str(label)
    content = read_bytes(path)
    try:
        if is_idx(content):
            if ignore:
                raise InputError("an IDX file has no columns to `ignore`")
            return checked(*read_idx(content, path, name))
        if content.startswith(ZIP):
            return checked(*read_npz(content, name, list(map(str, ignore))))
        column = label if isinstance(label, int) else name
        table = Table(content, encoding_of(content), column)
        return checked(*read_table(table, column, ignore, decimal))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked(X: NDArray, classes: NDArray) -> Samples:
    if X.dtype.kind not in "biuf" or X.size == 0:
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
