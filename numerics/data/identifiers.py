"""Columns that name the samples instead of describing them. As features they spoil a fit."""

import re
from collections.abc import Callable

import numpy as np

from numerics.checks import Array
from numerics.data import cells
from numerics.data.table import Table
from numerics.errors import warn

# What pandas and R call an index that they write, or that they read back and write again.
SURE_INDEX = r"Unnamed: 0(?:[._]\w+)*|__index_level_\d+__|\.\.\.1|(?i:row[._ ]?names?)"
INDEX = re.compile(rf"{SURE_INDEX}||Unnamed: [\w.]+|\.\.\.\d+|index(?:[._]\w)?|level_\d+")
R_INDEX = re.compile(r"X(?:\.\d+)?")
IDENTIFIER = re.compile(
    r"(?:.*[\W_])?(?i:ids?|uuid|guid|identifier)(?:[\W_]*(?i:number|num|no|nr)\.?)?"
    r"|.*[a-z](?:Id|ID)|(?i:id)[\W_].*|(?i:index|idx|level_0|sample[\W_]code[\W_]number)"
)

FEWEST_ROWS, MOST_ROWS = 6, 2000  # between which values are judged
MOSTLY = 0.8  # real identifiers repeat now and then
MOST_SUSPECTS = 3


def index_columns(table: Table) -> list[int]:
    """The columns that pandas or R added as an index. Most are known only by coming first."""
    found = list(range(table.index_levels))
    for column, name in list(enumerate(table.names or ()))[table.index_levels :]:
        is_leading = column == len(found)
        if re.fullmatch(SURE_INDEX, name) or (is_leading and INDEX.fullmatch(name)):
            found.append(column)
        elif is_leading and R_INDEX.fullmatch(name) and "Y" not in (table.names or ()):
            found += [column] * (not has_fractions(table, column))
    return found


def named_identifiers(table: Table) -> list[int]:
    """The columns without fractions whose names, such as patient_id, say that they identify."""
    named = (column for column, name in enumerate(table.names or ()) if IDENTIFIER.fullmatch(name))
    return [column for column in named if not has_fractions(table, column)]


def has_fractions(table: Table, column: int) -> bool:
    return any(map(cells.is_fraction, table.sample[column]))


def warn_of_left_out(table: Table, indexes: set[int], identifiers: set[int]) -> None:
    """Name the columns that were left out although they might be features."""
    names = table.names or []
    unsure = indexes - {*range(table.index_levels)}
    unsure = {column for column in unsure if not re.fullmatch(SURE_INDEX, names[column])}
    doubtful = {c for c in unsure if R_INDEX.fullmatch(names[c]) or has_fractions(table, c)}
    for name in map(table.column_name, sorted(doubtful | identifiers)):
        warn(f"{name} is left out as an identifier; if it is a feature, give it another name")


def warn_of_suspects(X: Array, name_of: Callable[[int], str]) -> None:
    """Name the features whose values look like identifiers: whole, and rarely repeated."""
    X = X[:MOST_ROWS]
    if len(X) < FEWEST_ROWS:
        return
    whole = np.flatnonzero((np.rint(X) == X).all(axis=0) & (np.abs(X).max(axis=0) < 1e30))
    steps, ordered = np.diff(X[:, whole], axis=0), np.sort(X[:, whole], axis=0)
    counts = np.mean(steps == 1, axis=0) >= MOSTLY
    differs = np.mean(np.diff(ordered, axis=0) > 0, axis=0) >= MOSTLY
    if differs.sum() > MOST_SUSPECTS:  # then whole numbers are how this table measures
        sizes = np.abs(ordered[len(X) // 2])
        differs &= (steps > 0).all(axis=0) | (sizes > 100 * np.median(sizes[differs]))
    for i in np.flatnonzero(counts | differs)[:MOST_SUSPECTS]:
        sign = "counts the rows" if counts[i] else "looks like an identifier: it rarely repeats"
        warn(f"{name_of(whole[i])} {sign}; if it is no feature, `ignore` it")
