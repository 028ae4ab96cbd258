"""Rows of text as a `Table`: the delimiter, the header, and where the samples start."""

import csv
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple
from warnings import catch_warnings

import pandas as pd
from numpy.lib import NumpyVersion

from numerics.data import cells
from numerics.data.identifiers import INDEX
from numerics.data.table import SAMPLE, Table
from numerics.errors import InputError, warn
from numerics.limits import require_within

DELIMITERS = "\t;|, "  # a tie goes to the one least likely to occur within a cell
LARGE = 10**5  # characters, from which pandas gets the first try
PLAIN_CELL = re.compile(r"(?!0\d)[-+.\deE]*|\?|NA")
JOINED = re.compile(r"[;|\t]|[^-+.\d],|,[^\d]")  # a delimiter that is no decimal comma
# scikit-learn's files start with the numbers of samples and features, and the names of the classes.
COUNTS = re.compile(r"(\d+),\d+,([^\W\d].*,.*)(?=\n[-+.,\deE]+\n)")
# Before 3.1, pandas does not round correctly unless it is asked to.
EXACT = {} if NumpyVersion(pd.__version__) >= "3.1.0" else {"float_precision": "round_trip"}


class Row(NamedTuple):
    line: int
    cells: list[str]  # without surrounding spaces, and without empty cells at the end
    length: int  # with those
    spans_lines: bool = False

    @classmethod
    def of(cls, line: int, record: Iterable[str], spans_lines: bool = False) -> "Row":
        row = list(map(str.strip, record))
        length = len(row)
        while row and not row[-1]:
            row.pop()
        return cls(line, row, length, spans_lines)

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> int:
        return sum(map(cells.is_number, self.cells))


Rows = Callable[[], Iterator[Row]]  # each call starts again from the top


def text_table(content: str, label: str | int | None) -> Table:
    """The table in delimited text."""
    if (head := COUNTS.match(content)) and len(content[head.end() :].split()) == int(head[1]):
        table, names = text_table(content[head.end() :], -1), head[2].split(",")
        codes = table.frame[last := table.width - 1].map(cells.text)
        table.frame[last] = codes.replace({str(i): name for i, name in enumerate(names)})
        return Table(None, table.frame.astype({last: object}), ",", declared=last)
    text = without_comments(content) if "#" in content else content
    quote = quote_of(text[:LARGE])

    def share_of_numbers(delimiter: str) -> float:
        with suppress(InputError):
            rows: Iterable[Row] = split(lines_of(text), delimiter, quote)
            rows = itertools.islice(rows, SAMPLE // 2)
            if delimiter == " ":  # which may as well stand before a unit, within a cell
                rows = (row for row in rows if not any(map(JOINED.search, row.cells)))
            splits = 1e-3 * (delimiter != " ")  # which decides in a table without numbers
            return sum(row.numbers / row.filled + splits for row in rows if row.filled > 1)
        return 0.0

    delimiter = max(DELIMITERS, key=share_of_numbers)
    large = text if len(text) > LARGE and quote == '"' else ""
    return table_in(lambda: split(lines_of(text), delimiter, quote), label, delimiter, large)


def lines_of(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(".*\n?", text))


def without_comments(text: str) -> str:
    """With those lines empty, but for one that may be the header. If rows may start with a word,
    which may start with #, a comment needs a space after its #."""
    lines = text.split("\n")
    plain = [i for i, line in enumerate(lines) if line.strip() and line.lstrip()[0] != "#"][:SAMPLE]
    has_numbers = 2 * sum(bool(re.match(r"\s*[-+.\d]", lines[i])) for i in plain) > len(plain)
    comment = re.compile(r"\s*#(?![Nn]/[Aa])" if has_numbers else r"\s*#+(\s|$)")
    above = plain[0] - 1 if plain else -1
    header = -1 if re.search(r"(^|[\s,;|])[-+.]?\d", lines[above]) else above
    return "\n".join("" if comment.match(s) and i != header else s for i, s in enumerate(lines))


def quote_of(text: str) -> str:
    """Single quotes, if they enclose a cell and there are no double ones."""
    return "'" if '"' not in text and re.search(r"(?m)(^|[\s;|,])'.*'($|[\s;|,])", text) else '"'


def split(lines: Iterable[str], delimiter: str, quote: str = '"') -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if (row := Row.of(line, record, reader.line_num > line)).cells:
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {line} cannot be split into cells: {error}") from None


def table_in(
    rows: Rows, label: str | int | None, delimiter: str | None = None, text: str = ""
) -> Table:
    """The table below any title. If its whole `text` is given, pandas may read that."""
    if not any(row.filled > 1 for row in itertools.islice(rows(), SAMPLE)):
        raise InputError(
            "it is not a table of samples: expected rows of numbers and a class, "
            "separated by commas, semicolons or tabs"
        )
    top = list(itertools.islice(rows(), SAMPLE))
    header, start = find_header(top, label)
    if start == len(top):
        raise InputError("it has a header, but no samples")
    names = header and column_names(header, top[start:], delimiter)
    width = len(names or ()) or statistics.mode(len(row.cells) for row in top[start:])
    frame = by_pandas(text, top[start:], width, delimiter) if text and delimiter != ";" else None
    if frame is None:
        frame = frame_of(itertools.islice(rows(), start, None), width, delimiter)
    return Table(names, frame, delimiter)


def by_pandas(text: str, top: list[Row], width: int, delimiter: Any) -> pd.DataFrame | None:
    """The rows from the `top` ones on, if none has several lines or too many cells. None if not."""
    start = sum(map(len, itertools.islice(lines_of(text), top[0].line - 1)))
    pieces = (text[at : at + LARGE] for at in range(start, len(text), LARGE))
    body = SimpleNamespace(read=lambda _: next(pieces, ""), __iter__=None)  # with no copy of it all
    columns = itertools.zip_longest(*(row.cells for row in top), fillvalue="")
    plain = [c for c, own in enumerate(columns) if all(map(PLAIN_CELL.fullmatch, own))]
    gaps = [spelling(mark) for mark in cells.MISSING for spelling in (str.lower, str.upper)]
    words = [column for column in range(width) if column not in plain]
    options: Any = {"dtype": dict.fromkeys(words, object)}  # naming float would slow pandas down
    options |= {"na_values": dict.fromkeys(plain, gaps), "keep_default_na": False, **EXACT}
    with suppress(ValueError), catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(body, sep=delimiter, header=None, skip_blank_lines=False, **options)
        is_plain = frame.shape[1] == width and all(t.kind in "iuf" for t in frame.dtypes[plain])
        if is_plain and not any(re.search("[,\n]", "".join(frame[column])) for column in words):
            frame[words] = frame[words].map(str.strip).astype(object)
            is_blank = frame[plain].isna().all(axis=1) & (frame[words] == "").all(axis=1)
            frame.index += top[0].line
            return frame[~is_blank.to_numpy()] if is_blank.any() else frame
    return None


def frame_of(rows: Iterable[Row], width: int, delimiter: str | None) -> pd.DataFrame:
    filled = {}
    for row in rows:
        require_shape(row, width, delimiter)
        filled[row.line] = row.cells + [""] * (width - len(row.cells))
        require_within("numbers in one array", len(filled) * width, "the number of its cells")
    return pd.DataFrame([*filled.values()], [*filled], dtype=object)


def require_shape(row: Row, width: int, delimiter: str | None) -> None:
    # A quoted cell may have several lines, but one that looks like a sample was swallowed.
    for line in (line for cell in row.cells if row.spans_lines for line in cell.split("\n")[1:]):
        inner = Row.of(row.line, line.replace('"', "").split(delimiter))
        if inner.length >= width and inner.numbers >= max(row.numbers, 1):
            raise InputError(f"row {row.line} has a quotation mark that is not closed on that line")
    if len(row.cells) > width:
        hint = "; if it has decimal commas, quote them" if delimiter == "," else ""
        raise InputError(
            f"row {row.line} has {len(row.cells)} cells, but the table has {width} columns{hint}"
        )


def find_header(rows: list[Row], label: str | int | None) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the first sample."""
    if not any(row.numbers and row.filled > 1 for row in rows):
        return header_among_words(rows)
    full = max(statistics.multimode(row.filled for row in rows if row.numbers and row.filled > 1))
    is_named = label is not None and not cells.is_position(label)
    wanted = {cells.folded(label)} if is_named else set(cells.LABEL_NAMES)
    first = next(i for i, row in enumerate(rows) if row.numbers and row.filled >= full)

    def names_label(row: Row) -> bool:
        return any(cells.folded(cell.lstrip("#")) in wanted for cell in row.cells)

    # Names may be numbers, such as wavelengths. Then the label's name gives the header away.
    above = rows[:first]
    if names_label(rows[first]) and not any(map(names_label, rows[first + 1 :])):
        above = [rows[first]]
    headers = [row for row in above if row.filled >= max(2, full - 2) and not row.numbers]
    headers = [row for row in headers if len(row.cells) >= full - 1]
    headers = headers or [row for row in above if row.filled > 1 and names_label(row)]
    if headers:
        header = max(headers, key=lambda row: (names_label(row), row.filled))
        return header, rows.index(header) + 1

    # Without a header, a short row that holds a number may be a faulty sample, not a title.
    start = next(i for i, row in enumerate(rows) if row.numbers)
    if is_numbered_header(rows[start], rows[start + 1 :]):
        return rows[start], start + 1
    if rows[first].cells == [str(i) for i in range(len(rows[first].cells))]:
        raise InputError(
            f"row {rows[first].line} could be a header or a sample: name the columns with words"
        )
    return None, start


def header_among_words(rows: list[Row]) -> tuple[Row | None, int]:
    """The first full row is the header if none of its words recurs below it."""
    full = statistics.mode(row.filled for row in rows if row.filled > 1)
    first, *below = (row for row in rows if row.filled >= full)
    recurs = any(a == b for row in below for a, b in zip(first.cells, row.cells, strict=False))
    return (None, rows.index(first)) if recurs else (first, rows.index(first) + 1)


def is_numbered_header(row: Row, below: list[Row]) -> bool:
    """Whether a row is 0, 1, 2, …, as pandas names columns, and cannot be a sample."""
    numbers = list(filter(cells.is_number, row.cells))
    counted = numbers[:-1] if len(numbers) > 2 else numbers  # an added label may be 0 again
    if not below or counted != [str(i) for i in range(len(counted))]:
        return False
    if INDEX.fullmatch(row.cells[0]):
        return all(other.cells[0] for other in below)
    return row.numbers == len(row.cells) and all(other.numbers < row.numbers for other in below)


def column_names(header: Row, below: list[Row], delimiter: str | None) -> list[str]:
    names = [cells.tidy(cell.lstrip("#")) for cell in header.cells]
    if delimiter == " " and header.cells[0] == "#":
        return names[1:]  # numpy.savetxt puts "# " before the header
    # R's write.table gives the row names, which are all different, no cell in the header.
    firsts = {row.cells[0] for row in below if row.length == header.length + 1}
    if not all(len(row.cells) > len(names) for row in below) or any(map(cells.is_fraction, firsts)):
        return names
    if len(firsts) < len(below):  # words that repeat are classes
        return ["class", *names] if firsts and not any(map(cells.is_number, firsts)) else names
    if delimiter == ",":
        warn(
            "the header is one cell short, so the first column is left out as R's row names; "
            "if the cause is a decimal comma, quote it"
        )
    return ["", *names]
