"""Samples from a table. What is left out is named, and what is faulty is refused by its cell."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numerics.checks import Array
from numerics.data import cells, identifiers
from numerics.data.classes import read_classes
from numerics.data.table import Table
from numerics.errors import InputError, warn
from numerics.limits import require_within

FEW_WORDS = 6  # that a column may hold however short it is
STRAY = 0.05  # the share of words up to which a column of whole numbers is still that
CODE = re.compile("[A-Z]{2,4}")
WITH_UNIT = re.compile(r"[$€£]?-?\d+[.,]\d+ ?[^\d]{0,8}")


def read_table(
    table: Table, features: list[int], target: int, decimal: str | None
) -> tuple[Array, NDArray]:
    """The samples and their classes. `decimal` is that of `read_dataset`."""
    is_text = {c for c, dtype in table.frame.dtypes.items() if dtype.kind == "O"}
    columns: dict[int, Any] = {
        c: table.frame[c].tolist()
        if c in is_text
        else table.frame[c].to_numpy(float, na_value=np.nan)
        for c in features
    }
    labels = table.frame[target].tolist()
    columns[target] = labels if target in is_text else list(map(cells.text, labels))
    gaps = {c: missing(own) if type(own) is list else np.isnan(own) for c, own in columns.items()}
    words = {c for c in features if c in is_text and holds_words(table, c, columns[c], gaps[c])}
    features = [
        c for c in features if is_useful(table, c, gaps[c], columns[c] if c in words else [])
    ]
    if not features:
        raise InputError("it has no column of features beside the classes")
    spelt = {c: columns[c] for c in features if c in is_text and c not in words}
    decimal = table.delimiter and (decimal or decimal_mark(table, spelt))
    numeric = [column for column in features if column not in words]
    columns |= {c: numbers(table, c, columns[c], gaps[c], decimal) for c in numeric}
    rows = complete_rows(table, {column: gaps[column] for column in (*features, target)})

    labels = [columns[target][row] for row in rows.tolist()]
    is_lone_word = labels.count(labels[0]) == 1 and not cells.is_number(labels[0].strip("'"))
    if table.names is None and is_lone_word and rows[0] == 0:
        raise InputError(
            f"row {table.frame.index[0]} could be a header or a sample: name its column of "
            "classes in `label`"
        )
    if numeric:
        first = np.array([columns[column][rows[: identifiers.MOST_ROWS]] for column in numeric]).T
        identifiers.warn_of_suspects(first, lambda i: table.column_name(numeric[i]))
    kept = rows if len(rows) < len(table.frame) else slice(None)
    parts = [indicators(columns[c], rows) if c in words else columns[c][kept] for c in features]
    classes = read_classes(labels, lambda i: table.place(rows[i], target), decimal)
    return np.vstack(parts, dtype=float).T, classes


def missing(texts: list[str]) -> NDArray:
    """Which cells are. Among codes such as EU, NA is one too; and beside +, so is a dash."""
    marks = {text for text in set(texts) if text.casefold() in cells.MISSING}
    others = set(texts) - marks if marks else set()
    if "NA" in marks and others and not any(map(cells.is_number, others)):
        is_pair = [len(text) == 2 and text.isupper() for text in texts if text in others]
        is_code = np.mean(is_pair) > 0.5 or all(map(CODE.fullmatch, others))
        marks -= {"NA"} if is_code or len(others) == 1 else set()
    marks -= {"-"} if "+" in others else set()
    return np.array([text in marks for text in texts])


def holds_words(table: Table, column: int, texts: list[str], gaps: NDArray) -> bool:
    """False for numbers with a stray word among them, or with units: those are faults."""
    if column in table.nominal or cells.PLAIN[table.delimiter and "."].fullmatch("".join(texts)):
        return column in table.nominal
    counts = Counter(np.array(texts, object)[~gaps])
    spelt = [text for text in counts if cells.is_number(text) or WITH_UNIT.fullmatch(text)]
    words = counts.total() - sum(counts[text] for text in spelt)
    is_code = words > max(2, STRAY * len(texts)) and not any(map(cells.is_fraction, spelt))
    return 2 * words > counts.total() or is_code


def is_useful(table: Table, column: int, gaps: NDArray, words: list[str]) -> bool:
    """Warns of a column that is mostly missing, or whose `words` seldom repeat."""
    name = table.column_name(column)
    if 2 * gaps.sum() > len(gaps):
        is_named = table.names and not re.fullmatch(r"|Unnamed: \d+", table.names[column])
        if is_named or not gaps.all():
            warn(f"{name} is left out, since {gaps.sum()} of its {len(gaps)} cells are missing")
        return False
    if (values := len(set(words))) > max(FEW_WORDS, len(words) / 2):
        warn(f"{name} is left out, since it has {values} different words in {len(words)} rows")
        return False
    return True


def complete_rows(table: Table, gaps: dict[int, NDArray]) -> NDArray:
    """Those in which no cell is missing. A warning counts the others."""
    rows = np.flatnonzero(~np.any([*gaps.values()], axis=0))
    if lost := len(table.frame) - len(rows):
        worst = Counter({column: own.sum() for column, own in gaps.items() if own.any()})
        counts = [f"{count} in {table.column_name(c)}" for c, count in worst.most_common(8)]
        cause = f"{lost} of {len(table.frame)} rows have missing cells: {', '.join(counts)}"
        if lost > len(rows):
            raise InputError(
                f"{cause}. That is most of them: fill those cells, or `ignore` columns"
            )
        warn(f"{cause}{', …' * (len(worst) > 8)}. Those rows are left out")
    return rows


def indicators(words: list[str], rows: NDArray) -> NDArray:
    """A row of ones and zeros for each word, in alphabetical order. Letter case does not count."""
    plain = {word: cells.tidy(word).strip("'").casefold() for word in set(words)}
    values, codes = np.unique([plain[words[row]] for row in rows], return_inverse=True)
    require_within("numbers in one array", len(values) * len(rows), "the size of the samples")
    return np.arange(len(values))[:, None] == codes


def decimal_mark(table: Table, columns: dict[int, list[str]]) -> str:
    """The mark under which the first cell that tells them apart is a number."""
    doubt = None
    for row, texts in enumerate(zip(*columns.values(), strict=True)):
        has_marks = re.search("[.,]", "".join(texts))
        for column, cell in zip(columns, texts, strict=True) if has_marks else ():
            marks = [m for m in cells.OTHER_MARK if cells.number(cell, m) is not None]
            if len(marks) == 1:
                return marks[0]
            # 1.234 and 1,234 can each be read both ways. Only the first has a usual meaning, and
            # not in the semicolon files of countries that write a decimal comma.
            if marks and not doubt and ("," in cell or ("." in cell and table.delimiter == ";")):
                doubt = f"{table.place(row, column)}: {cells.shown(cell)}"
    if doubt:
        raise InputError(
            f"{doubt} is ambiguous, and no other cell shows whether its mark sets off decimals "
            "or thousands: give `decimal` as '.' or ','"
        )
    return "."


def numbers(table: Table, column: int, own: Any, gaps: NDArray, decimal: str | None) -> Array:
    """A column's cells as floats. The first that is neither finite nor missing is refused."""
    values = own
    if type(own) is list and cells.PLAIN[decimal].fullmatch("".join(own)):
        with suppress(ValueError):
            values = np.array([float(text.replace(",", ".")) for text in own])
    if type(values) is list:
        values = np.array([cells.number(text, decimal) for text in own], float)
    for row in np.flatnonzero(~np.isfinite(values) & ~gaps)[:1]:
        text, cause = cells.text(own[row]), "is not a finite number"
        if any(cells.number(text, mark) is not None for mark in cells.OTHER_MARK):
            other = "has another decimal mark than the rest of the table"
            cause = other if table.delimiter else "is text; store it as a number"
        raise InputError(f"{table.place(row, column)}: {cells.shown(text)} {cause}")
    return values
