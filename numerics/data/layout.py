"""The layout of a table: its delimiter, its header, and where its rows start."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from numerics.data import cells
from numerics.errors import InputError

DELIMITERS = "\t;|, "  # a tie goes to the one least likely to occur within a cell
LABEL_NAMES = ("label", "labels", "class", "classes", "target")
SAMPLE = 100  # rows from which the layout is judged


class Row(NamedTuple):
    line: int
    cells: list[str]  # without surrounding spaces, and without empty cells at the end
    spans_lines: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> int:
        return sum(map(cells.is_number, self.cells))


class Table:
    """The rows of delimited text, below any title and header.

    `names` is the header, or None. `sample` is the first rows, and `width` their length.
    """

    def __init__(self, content: bytes, encoding: str, label: str | int | None) -> None:
        self.content, self.encoding = content, encoding
        self.delimiter = max(DELIMITERS, key=self.share_of_numbers)
        top = list(itertools.islice(self.all_rows(self.delimiter), SAMPLE))
        if not any(row.numbers and row.filled > 1 for row in top):
            raise InputError(
                "it is not a table of samples: expected rows of numbers and a class, "
                "separated by commas, semicolons or tabs"
            )
        header, self.start = find_header(top, label)
        self.sample = top[self.start :]
        self.names = None if header is None else [cells.tidy(c.lstrip("#")) for c in header.cells]
        if self.names and self.delimiter == " " and header and header.cells[0] == "#":
            del self.names[0]  # numpy.savetxt puts "# " before the header
        self.width = len(self.names or ()) or statistics.mode(len(r.cells) for r in self.sample)

    def __iter__(self) -> Iterator[Row]:
        return itertools.islice(self.all_rows(self.delimiter), self.start, None)

    def column_name(self, column: int) -> str:
        if self.names and column < self.width and self.names[column]:
            return f"column {cells.shown(self.names[column])}"
        return f"column {column} (counting from 0)"

    def column(self, column: int) -> list[str]:
        """The filled cells of a column, within the sample."""
        return [cell for row in self.sample for cell in row.cells[column : column + 1] if cell]

    def all_rows(self, delimiter: str) -> Iterator[Row]:
        lines = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line = 1
        try:
            for record in reader:
                row = list(map(str.strip, record))
                while row and row[-1] in ("", "\x1a"):  # DOS ends a file with Ctrl-Z
                    row.pop()
                if row:
                    yield Row(line, row, reader.line_num > line)
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"row {line} cannot be split into cells: {error}") from None

    def share_of_numbers(self, delimiter: str) -> float:
        """The right delimiter leaves the most cells that are numbers."""
        with suppress(InputError):
            rows = itertools.islice(self.all_rows(delimiter), SAMPLE)
            return sum(row.numbers / row.filled for row in rows if row.filled > 1)
        return 0.0


def find_header(rows: list[Row], label: str | int | None) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the first sample."""
    full = max(statistics.multimode(row.filled for row in rows if row.numbers and row.filled > 1))
    is_named = isinstance(label, str) and not re.fullmatch(r"\s*-?\d+\s*", label)
    wanted = {cells.folded(label)} if is_named else set(LABEL_NAMES)
    first = next(i for i, row in enumerate(rows) if row.numbers and row.filled >= full)

    def names_label(row: Row) -> bool:
        return any(cells.folded(cell.lstrip("#")) in wanted for cell in row.cells)

    # Names may be numbers, such as wavelengths. Then the label's name gives the header away.
    above = rows[:first]
    if names_label(rows[first]) and not any(map(names_label, rows[first + 1 :])):
        above = [rows[first]]
    headers = [row for row in above if row.filled >= max(2, full - 1) and not row.numbers]
    headers = headers or [row for row in above if row.filled > 1 and names_label(row)]
    if headers:
        header = max(headers, key=lambda row: (names_label(row), row.filled))
        if header is rows[-1]:
            raise InputError("it has a header, but no samples")
        return header, rows.index(header) + 1

    if rows[first].cells == [str(i) for i in range(len(rows[first].cells))]:
        raise InputError(
            f"row {rows[first].line} could be a header or a sample: name the columns with words"
        )
    # Without a header, a short row that holds a number may be a faulty sample, not a title.
    return None, next(i for i, row in enumerate(rows) if row.numbers)
