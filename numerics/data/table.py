"""What every format with columns is turned into."""

import functools
from dataclasses import dataclass

import pandas as pd

from numerics.data import cells
from numerics.errors import InputError
from numerics.limits import require_within

SAMPLE = 100  # rows from which a table's layout and the roles of its columns are judged


@dataclass
class Table:
    """The index of the `frame` is the numbers of its rows. Each column holds text or numbers."""

    names: list[str] | None
    frame: pd.DataFrame
    delimiter: str | None = None  # only of text that people write, with either decimal mark
    index_levels: int = 0  # leading columns that the file itself declares to be its index
    counts_from_zero: bool = False
    declared: int | None = None  # the column that the file says has the classes
    nominal: frozenset[int] = frozenset()  # columns that it says have words

    @classmethod
    def of(cls, given: pd.DataFrame) -> "Table":
        require_within("numbers in one array", given.size, "the number of its cells")
        if given.empty:
            raise InputError("it has no samples")
        levels = given.index.names if any(given.index.names) else []
        names = [cells.tidy(cells.text(name)) for name in (*levels, *given.columns)]
        frame = given.reset_index(drop=not levels, allow_duplicates=True)
        frame.columns = pd.RangeIndex(len(names))
        for column in frame.columns[[dtype.kind not in "biuf" for dtype in frame.dtypes]]:
            frame[column] = pd.Series(map(cells.text, frame[column]), dtype=object)
        return cls(names, frame, index_levels=len(levels), counts_from_zero=True)

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    @functools.cached_property
    def sample(self) -> list[list[str]]:
        """The cells of each column that are not missing, in rows from all over the table."""
        rows = self.frame.iloc[:: max(len(self.frame) // SAMPLE, 1) | 1].to_numpy(object)
        texts = (map(cells.text, column) for column in rows.T)
        return [[text for text in own if text.casefold() not in cells.MISSING] for own in texts]

    def position(self, name: str | int) -> int:
        """The index of a column that is given by name or by position."""
        if cells.is_position(name) and name not in (self.names or ()):
            return self.index_levels + cells.position(name, self.width - self.index_levels)
        if self.names is None:
            raise InputError(
                f"no header names the column {name!r}; give its position instead (0 first, -1 last)"
            )
        return cells.find(name, self.names, "column")

    def column_name(self, column: int) -> str:
        if self.names and self.names[column]:
            return f"column {cells.shown(self.names[column])}"
        return f"column {column - self.index_levels} (counting from 0)"

    def place(self, row: int, column: int) -> str:
        """Where a cell is in the file, for its row among the samples."""
        counting = " (counting from 0)" * self.counts_from_zero
        return f"row {self.frame.index[row]}{counting}, {self.column_name(column)}"
