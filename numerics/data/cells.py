"""What a cell of a table says: a number under either decimal mark, a name, or nothing."""

import difflib
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from numerics.errors import InputError

MISSING = {"", "?", "-", "na", "n/a", "nan", "null", "#n/a", "<na>"}

LABEL_NAMES = ("label", "labels", "class", "classes", "target")

OTHER_MARK = {".": ",", ",": "."}


def grammar(decimal: str) -> re.Pattern[str]:
    """Numbers with this decimal mark, whose thousands may be set off by the other or a space."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]} '’\xa0\u2009\u202f]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:{digits})(?:[eE][-+−]?\d+)?", re.ASCII)


GRAMMARS = {decimal: grammar(decimal) for decimal in OTHER_MARK}
# With only these characters, Python's float and `number` agree, and the first is faster.
PLAIN = {mark: re.compile(rf"[-+0-9eE{mark or '.'}]*") for mark in (*OTHER_MARK, None)}


def number(cell: str, decimal: str | None) -> float | None:
    """The finite number that a cell spells with this decimal mark, if it spells one.

    Without a mark, numbers are as a program writes them: with points, and never a comma.
    """
    if decimal is None:
        return None if "," in cell else number(cell, ".")
    if not GRAMMARS[decimal].fullmatch(cell):
        return None
    digits = re.sub(rf"[^-+\deE{decimal}]", "", cell.replace("−", "-"))
    value = float(digits.replace(",", "."))
    return value if math.isfinite(value) else None


def is_number(cell: str) -> bool:
    return bool(GRAMMARS["."].fullmatch(cell) or GRAMMARS[","].fullmatch(cell))


def is_whole(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+([.,]0*)?", cell))


def is_fraction(cell: str) -> bool:
    return is_number(cell) and not is_whole(cell) and (number(cell, None) or 0.5) % 1 != 0


def is_position(name: object) -> bool:
    return bool(re.fullmatch(r"-?\d{1,9}", str(name).strip()))


def position(name: str | int, width: int) -> int:
    """The index of a column that is counted as in Python."""
    if not -width <= int(name) < width:
        raise InputError(f"there is no column {name}: they count from 0 to {width - 1}")
    return int(name) % width


def text(value: object) -> str:
    """How a value of a spreadsheet or a DataFrame would be written in a table of text."""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, bool | np.bool_) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    is_missing = value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else str(value).strip()


def tidy(text: str) -> str:
    """Text without stray spaces, and with one spelling for each accented letter."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(name: object) -> str:
    """A name for comparing: neither case nor the kind of gap between its words matters."""
    return re.sub(r"(?<=\w)[ _-](?=\w)", "", tidy(str(name)).casefold())


def shown(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")


def find(name: object, names: Sequence[str], what: str) -> int:
    """The position of a name: as spelt, or else in any letter case and spacing."""
    matches = [i for i, other in enumerate(names) if other == name]
    matches = matches or [i for i, other in enumerate(names) if folded(other) == folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name!r} is the name of more than one {what}")
    close = difflib.get_close_matches(str(name), names, n=1)
    listed = ", ".join(map(shown, names[:12])) + (", …" if len(names) > 12 else "")
    hint = f"did you mean {close[0]!r}?" if close else f"the names are {listed}"
    raise InputError(f"no {what} is named {name!r}; {hint}")
