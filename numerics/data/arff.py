"""Tables from Weka's ARFF, dense or sparse, and from KEEL's variant.

SciPy's reader drops surplus cells without a word, and takes neither accents nor sparse rows.
"""

import re

from numerics.data import cells
from numerics.data.layout import Row, frame_of
from numerics.data.table import Table
from numerics.errors import InputError, warn
from numerics.limits import require_within

QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)")
BEFORE_REMARK = re.compile(rf"(?:{QUOTED}|[^%])*+")
WEIGHT = re.compile(r",\s*\{([\d.eE+-]+)\}$")


def arff_table(text: str) -> Table:
    bare = (BEFORE_REMARK.findall(line)[0].strip() for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(bare, 1) if line.strip("\x1a")]
    start = next((i + 1 for i, (_, line) in enumerate(lines) if line[:5].lower() == "@data"), 0)
    header = [line for _, line in lines[:start]]
    attributes = [found.groups() for found in map(ATTRIBUTE.match, header) if found]
    if not attributes or start == len(lines):
        raise InputError("it is an ARFF file without attributes, or without samples after @data")
    if any(kind.lower() == "relational" for _, kind in attributes):
        raise InputError("it has a relational attribute: flatten it into one row for each sample")
    require_within("numbers in one array", len(lines[start:]) * len(attributes), "its size")
    names = [cells.tidy(unquoted(name)) for name, _ in attributes]
    values = {i: cells_in(kind[1:-1]) for i, (_, kind) in enumerate(attributes) if kind[:1] == "{"}
    blank = [(values.get(column) or ["0"])[0] for column in range(len(names))]
    if len({found[1] if (found := WEIGHT.search(line)) else "1" for _, line in lines[start:]}) > 1:
        warn("the samples have weights, which are left out")
    plain = ((number, WEIGHT.sub("", line)) for number, line in lines[start:])
    rows = (
        Row.of(n, filled(n, line, blank) if line[0] == "{" else cells_in(line)) for n, line in plain
    )
    outputs = [line.split(None, 1)[-1] for line in header if line.lower().startswith("@output")]
    declared = cells.find(outputs[0], names, "column") if outputs else len(names) - 1
    nominal = frozenset(i for i, own in values.items() if not all(map(cells.is_number, own)))
    return Table(names, frame_of(rows, len(names), None), declared=declared, nominal=nominal)


def unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(QUOTED, cell) else cell


def cells_in(line: str) -> list[str]:
    """Those between commas, or else between spaces."""
    pattern = rf"\s*+({QUOTED}|[^,]*?)\s*," if "," in line else rf"({QUOTED}|[^\s,]+)"
    return [unquoted(cell) for cell in re.findall(pattern, line + ",")]


def filled(number: int, line: str, blank: list[str]) -> list[str]:
    """The cells of a sparse row, such as {0 1.5, 3 yes}."""
    pair, inner = rf"\s*(\d{{1,9}})\s+({QUOTED}|[^,{{}}]*?)\s*(?:,|\Z)", line[1:-1].strip()
    entries = {int(column): unquoted(value) for column, value in re.findall(pair, inner)}
    is_whole = line.endswith("}") and re.subn(pair, "", inner) == ("", len(entries))
    if not is_whole or max(entries, default=0) >= len(blank):
        raise InputError(f"row {number} is not a sparse row of {len(blank)} attributes")
    return [entries.get(column, usual) for column, usual in enumerate(blank)]
