"""Samples from delimited text. Whatever is faulty or ambiguous is refused, by row and column."""

import array
import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from numerics.checks import Array
from numerics.data import cells
from numerics.data.layout import LABEL_NAMES, Row, Table
from numerics.errors import InputError

LONGEST_CLASS = 200  # characters; an array of words gives each the room of the longest

# With only these characters, Python's float and `cells.number` agree, and the first is faster.
ORDINARY = {decimal: re.compile(rf"[-+0-9eE{decimal}]*") for decimal in cells.OTHER_MARK}


def read_table(
    table: Table, label: str | int | None, ignore: Sequence[str | int], decimal: str | None
) -> tuple[Array, NDArray]:
    for row in table.sample:  # a ragged row would mislead the guesses below
        require_shape(table, row, blank=[])
    ignored = {position(table, name) for name in ignore}
    margins = {column for column in range(table.width) if is_margin(table, column)} - ignored
    columns = sorted(set(range(table.width)) - ignored - margins)
    target = guess_label(table, columns) if label is None else position(table, label)
    features = [column for column in columns if column != target]
    if not features:
        raise InputError("it has no column of numbers beside the classes")
    decimal = decimal or decimal_mark(table, features)
    blank = [column for column in margins if not table.column(column)]

    values, lines, words = array.array("d"), [], []
    for row in table:
        require_shape(table, row, blank)
        row.cells.extend([""] * (table.width - len(row.cells)))
        values.extend(numbers(table, row, features, decimal))
        lines.append(row.line)
        words.append(row.cells[target])
    X = np.frombuffer(values).reshape(len(lines), len(features))
    for i in np.flatnonzero((np.diff(X, axis=0) == 1).all(axis=0) & (len(X) > 5)):
        name = table.column_name(features[i])
        warnings.warn(f"{name} counts the rows; if it is no feature, `ignore` it", stacklevel=3)
    return X, classes(table, target, words, lines, decimal)


def position(table: Table, name: str | int) -> int:
    """The index of a column that is given by name, or by position as in Python."""
    if re.fullmatch(r"-?\d{1,9}", str(name).strip()) and name not in (table.names or ()):
        if not -table.width <= int(name) < table.width:
            raise InputError(f"there is no column {name}: they count from 0 to {table.width - 1}")
        return int(name) % table.width
    if table.names is None:
        raise InputError(
            f"no header names the column {name!r}; give its position instead (0 first, -1 last)"
        )
    return cells.find(name, table.names, "column")


def is_margin(table: Table, column: int) -> bool:
    """Whether a column is an unnamed one that is empty, or holds the row names of pandas or R."""
    if table.names and table.names[column] not in ("", "Unnamed: 0"):
        return False
    entries = table.column(column)
    if not entries or table.names is None:
        return not entries
    if column == 0 and len(set(entries)) == len(entries):
        return all(entry.isdigit() or not cells.is_number(entry) for entry in entries)
    return False


def guess_label(table: Table, columns: list[int]) -> int:
    """The only column that is named like a label; or else of words; or else of whole numbers."""
    named = [c for c in columns if table.names and cells.folded(table.names[c]) in LABEL_NAMES]
    words = [c for c in columns if not any(map(cells.is_number, table.column(c)))]
    whole = [
        c for c in columns if all(re.fullmatch(r"[-+]?\d+([.,]0*)?", x) for x in table.column(c))
    ]
    for candidates in (named, words, whole):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError("it is not clear which column holds the classes: say so with `label`")


def decimal_mark(table: Table, features: list[int]) -> str:
    """The mark under which the first cell that tells them apart is a number."""
    doubt = None
    for row in table:
        for column in features:
            cell = row.cells[column] if column < len(row.cells) else ""
            if "." not in cell and "," not in cell:
                continue
            marks = [mark for mark in cells.OTHER_MARK if cells.number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            # 1.234 and 1,234 can each be read both ways. Only the first has a usual meaning,
            # and not in the semicolon files of countries that write a decimal comma.
            if marks and not doubt and ("," in cell or table.delimiter == ";"):
                doubt = f"{place(table, row.line, column)}: {cells.shown(cell)}"
    if doubt:
        raise InputError(
            f"{doubt} is ambiguous, and no other cell shows whether its mark sets off decimals "
            "or thousands: give `decimal` as '.' or ','"
        )
    return "."


def place(table: Table, line: int, column: int) -> str:
    return f"row {line}, {table.column_name(column)}"


def require_shape(table: Table, row: Row, blank: list[int]) -> None:
    if row.spans_lines:
        raise InputError(f"row {row.line} has a quotation mark that is not closed on that line")
    if len(row.cells) > table.width:
        hint = "; if it has decimal commas, quote them" if table.delimiter == "," else ""
        raise InputError(
            f"row {row.line} has {len(row.cells)} cells, but the table has "
            f"{table.width} columns{hint}"
        )
    for column in blank:
        if column < len(row.cells) and row.cells[column]:
            raise InputError(f"{place(table, row.line, column)}: a cell in an empty column")


def numbers(table: Table, row: Row, features: list[int], decimal: str) -> list[float]:
    texts = [row.cells[column] for column in features]
    if ORDINARY[decimal].fullmatch("".join(texts)):
        with suppress(ValueError):
            values = [float(text.replace(",", ".")) for text in texts]
            if math.isfinite(sum(values)):
                return values
    values = []
    for column, text in zip(features, texts, strict=True):
        value = cells.number(text, decimal)
        if value is None:
            raise InputError(f"{place(table, row.line, column)}: {fault(table, column, text)}")
        values.append(value)
    return values


def fault(table: Table, column: int, text: str) -> str:
    """Why a cell is not a feature's value."""
    if not text:
        return "the cell is empty"
    if any(cells.number(text, mark) is not None for mark in cells.OTHER_MARK):
        return f"{cells.shown(text)} has another decimal mark than the rest of the table"
    is_text = not any(map(cells.is_number, table.column(column)))
    hint = "; to leave the column out, name it in `ignore`" if is_text else ""
    return f"{cells.shown(text)} is not a finite number{hint}"


def classes(table: Table, column: int, words: list[str], lines: list[int], decimal: str) -> NDArray:
    """The labels: whole numbers if all are numbers, else words in their commonest spelling."""

    def where(word: str) -> str:
        return place(table, lines[words.index(word)], column)

    counts = Counter(words)
    for word in counts:
        if word.casefold() in cells.MISSING and not (word == "-" and "+" in counts):
            cause = f"it says {word!r}" if word else "the cell is empty"
            raise InputError(f"{where(word)}: the class is missing; {cause}")
        if len(word) > LONGEST_CLASS:
            raise InputError(f"{where(word)}: {cells.shown(word)} is too long for a class")

    values = {word: cells.number(word, decimal) for word in counts}
    meaning: dict[str, str | int] = {}
    if None not in values.values():
        for word, value in values.items():
            if value is None or not value.is_integer() or abs(value) > 2**53:
                raise InputError(
                    f"{where(word)}: {cells.shown(word)} is not a class, which is a word or a "
                    "whole number; is `label` the right column?"
                )
            meaning[word] = int(value)
    else:
        usual: dict[str, str] = {}
        for word, _ in counts.most_common():
            meaning[word] = usual.setdefault(cells.tidy(word).casefold(), cells.tidy(word))
            if meaning[word] != cells.tidy(word):
                message = f"{where(word)}: {cells.shown(word)} is read as {meaning[word]!r}"
                warnings.warn(message, stacklevel=4)

    labels = [meaning[word] for word in words]
    sizes = Counter(labels)
    if table.names is None and sizes[labels[0]] == 1 and isinstance(labels[0], str):
        raise InputError(
            f"row {lines[0]} could be a header or a sample: name its column of classes in `label`"
        )
    for word in [word for word in counts if sizes[meaning[word]] == 1][:1]:
        warnings.warn(f"{where(word)}: the only sample of class {cells.shown(word)}", stacklevel=4)
    return np.array(labels)
