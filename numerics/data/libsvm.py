"""Samples from the sparse text of LIBSVM and SVMlight: a class, then pairs of index:value."""

import array
import re

import numpy as np
from numpy.typing import NDArray

from numerics.data import cells
from numerics.data.classes import read_classes
from numerics.errors import InputError
from numerics.limits import require_within

PAIR = re.compile(r"(\d{1,12}):([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)


def read_libsvm(text: str) -> tuple[NDArray, NDArray]:
    """Indices count from 1, unless some line has the index 0."""
    columns, values = array.array("q"), array.array("d")
    words, lines, lengths = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        word, *entries = line.partition("#")[0].split() or [""]
        if not word:
            continue
        if ":" in word or "," in word:
            raise InputError(f"row {number} must start with one class, not {cells.shown(word)}")
        row: dict[int, float] = {}
        for entry in (entry for entry in entries if not entry.startswith("qid:")):
            if not (pair := PAIR.fullmatch(entry)) or int(pair[1]) in row:
                cause = "repeats an index" if pair else "is not index:value, with a finite value"
                raise InputError(f"row {number}: {cells.shown(entry)} {cause}")
            row[int(pair[1])] = float(pair[2])
        columns.extend(row)
        values.extend(row.values())
        words.append(word)
        lines.append(number)
        lengths.append(len(row))
    first = min(1, min(columns, default=1))
    width = max(columns, default=0) + 1 - first
    require_within("numbers in one array", len(words) * width, "samples × the largest index")
    require_within("dim", width, "its largest index")
    X = np.zeros((len(words), width))
    X[np.repeat(np.arange(len(words)), lengths), np.asarray(columns) - first] = values
    return X, read_classes(words, lambda i: f"row {lines[i]}", None)
