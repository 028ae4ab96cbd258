"""Tables from Excel and Parquet files, whose libraries are the extra `tables`."""

import io
import itertools
import re
from collections.abc import Iterator

from numerics.content import SIZE, opened_zip, parsing
from numerics.data import cells
from numerics.data.layout import Row, Rows, table_in
from numerics.data.table import SAMPLE, Table
from numerics.errors import InputError
from numerics.limits import require_within

CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")
BYTES_PER_CELL = 32  # in the rectangle that calamine allocates for a sheet


def excel_table(content: bytes, label: str | int | None, ignore: list[str | int]) -> Table:
    """The one sheet that holds samples. Names of sheets are taken out of `ignore`."""
    sheets: dict[str, Rows] = {}
    with parsing("Excel"):
        from python_calamine import CalamineWorkbook

        if content.startswith(b"PK"):
            require_small_sheets(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            if name in ignore and len(workbook.sheet_names) > 1:
                ignore.remove(name)
                continue
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = rows_of(sheet.to_python(skip_empty_area=False))
            top = itertools.islice(rows(), SAMPLE)
            sheets |= {name: rows} if any(row.numbers and row.filled > 1 for row in top) else {}
    if len(sheets) > 1:
        raise InputError(
            f"any of the sheets {list(sheets)} could hold the samples: name the others in `ignore`"
        )
    return table_in(next(iter(sheets.values()), rows_of([])), label)


def rows_of(sheet: list[list]) -> Rows:
    def rows() -> Iterator[Row]:
        each = (Row.of(line, map(cells.text, values)) for line, values in enumerate(sheet, 1))
        return (row for row in each if row.cells)

    return rows


def require_small_sheets(content: bytes) -> None:
    """Refuse a sheet that is too large in memory, as one cell in a far corner can make it."""
    archive = opened_zip(content)
    for member in (name for name in archive.namelist() if name.endswith(".xml")):
        height, letters = 0, set()
        for cell in CELL.finditer(archive.read(member)):
            height = max(height, int(cell[2]))
            letters.add(cell[1].upper())
        numbers = (sum((c - 64) * 26**i for i, c in enumerate(name[::-1])) for name in letters)
        width = max(numbers, default=0)
        subject = f"with {height:,} rows and {width:,} columns, a sheet's size in memory"
        require_within(SIZE, BYTES_PER_CELL * height * width, subject)


def parquet_table(content: bytes) -> Table:
    with parsing("Parquet"):
        from pyarrow import BufferReader, parquet

        file = parquet.ParquetFile(BufferReader(content))
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        size = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        require_within("numbers in one array", size, "the number of its cells")
        require_within(SIZE, sum(group.total_byte_size for group in groups), "its unpacked size")
        frame = file.read(use_pandas_metadata=True).to_pandas()
    return Table.of(frame)
