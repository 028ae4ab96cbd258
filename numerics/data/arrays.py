"""Samples from arrays: which array of a file is which, or which other file has the classes."""

import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from numerics.content import as_text, read_bytes
from numerics.data import cells, formats
from numerics.data.classes import read_classes
from numerics.data.layout import split
from numerics.data.stores import Stored, idx_array, npy_array
from numerics.errors import InputError

LONE_ARRAYS = {"IDX": idx_array, "NPY": npy_array}

# From the name of a file of samples to that of its labels.
NAMED_ALIKE = (
    (r"\.\w+$", ".labels"),
    (r"images(.*)idx\d", r"labels\1idx1"),
    (r"images|features|data|samples|inputs", "labels"),
    *((r"(?<![a-zA-Z])[xX](?![a-zA-Z])", letter) for letter in "yY"),
)


def file_of_labels(path: Path, label: str | None) -> Path | None:
    """The file `label`, or without one a file that is named alike, if it is there."""
    names = [re.sub(*change, path.name).removesuffix(".gz") for change in NAMED_ALIKE]
    names = [name for name in names if name != path.name.removesuffix(".gz")]
    alike = [path.with_name(name + ending) for name in names for ending in ("", ".gz")]
    candidates = alike if label is None else [Path(label), path.parent / label]
    return next((file for file in candidates if file != path and os.path.isfile(file)), None)


def labels_in(path: Path, count: int, encoding: str | None) -> NDArray:
    """An array, or text with a class on each line, perhaps after a header or an index."""
    content = read_bytes(path)
    if (kind := formats.format_of(content, str(path))) in LONE_ARRAYS:
        return LONE_ARRAYS[kind](content, str(path))
    if kind != "text":
        raise InputError(f"{path} is in the {kind} format: save the labels as NPY, or as text")
    rows = list(split(as_text(content, encoding).split("\n"), ","))
    has_index = bool(rows) and rows[0].cells[0] == ""
    if len(rows) == count + 1:
        head, others = rows[0].cells[-1], {row.cells[-1] for row in rows[1:]}
        rows = rows[has_index or (head not in others and not cells.is_number(head)) :]
    for row in (row for row in rows if len(row.cells) != 1 + has_index):
        raise InputError(f"{path}, row {row.line}: expected one class, not {len(row.cells)} cells")
    words = [row.cells[-1] for row in rows]
    return read_classes(words, lambda i: f"{path}, row {rows[i].line}", None)


def samples_and_classes(
    arrays: dict[str, Stored], label: str | None, may_be_transposed: bool
) -> tuple[NDArray, NDArray, str]:
    """The array of samples, the array of classes that `label` names, and its name.

    MATLAB's users often keep a sample in each column, or along the last axis.
    """
    vectors = [name for name, a in arrays.items() if sum(size > 1 for size in a.shape) == 1]
    if label is None:
        named = [name for name in arrays if cells.folded(name) in (*cells.LABEL_NAMES, "y")]
        flat = [name for name in arrays if len(arrays[name].shape) == 1]
        label = only_one(named or flat or vectors, "classes", "label")
    label = list(arrays)[cells.find(label, list(arrays), "array")]
    classes = arrays[label].read()
    is_row = classes.ndim == 2 and len(classes) == 1
    classes = classes.ravel() if label in vectors else classes
    matrices = {n: a.shape for n, a in arrays.items() if n != label and len(a.shape) > 1}
    by_row = [name for name, shape in matrices.items() if shape[:1] == classes.shape[:1]]
    by_column = [name for name, shape in matrices.items() if shape[-1:] == classes.shape[:1]]
    fitting = by_row + [name for name in by_column if may_be_transposed and name not in by_row]
    name = only_one(
        [n for n in fitting if n not in vectors] or fitting or [*matrices], "samples", "ignore"
    )
    if may_be_transposed and name in by_column and name in by_row and is_row:
        raise InputError(
            f"the samples could be the rows or the columns of {name!r}: "
            f"save them as rows, with {label!r} as a column"
        )
    X = arrays[name].read()
    return (
        (np.moveaxis(X, -1, 0) if name in fitting and name not in by_row else X),
        classes,
        f"the array {label!r}",
    )


def only_one(names: list[str], what: str, option: str) -> str:
    """The one array that could hold `what`. The error names the `option` that would choose."""
    if not names:
        raise InputError(f"it has no array that could hold the {what}")
    if len(names) > 1:
        raise InputError(f"any of {names} could hold the {what}: choose with `{option}`")
    return names[0]
