"""The classes that cells of text spell."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from numerics.data import cells
from numerics.errors import InputError, warn

LONGEST = 200  # characters; an array of words gives each the room of the longest


def read_classes(words: list[str], place: Callable[[int], str], decimal: str | None) -> NDArray:
    """Whole numbers if all are numbers, else words in their commonest spelling.

    `place` says where the word with an index stands in the file.
    """

    def where(word: str) -> str:
        return place(words.index(word))

    counts = Counter(words)
    bare = {word: cells.tidy(re.sub(r"^'(.*)'$", r"\1", word)) for word in counts}
    for word in counts:
        if len(word) > LONGEST:
            raise InputError(f"{where(word)}: {cells.shown(word)} is too long for a class")

    values = {word: cells.number(bare[word], decimal) for word in counts}
    are_numbers = None not in values.values()
    meaning: dict[str, str | int] = {}
    usual: dict[object, str] = {}
    for word, _ in counts.most_common():
        value = values[word] or 0.0
        if are_numbers and (not value.is_integer() or abs(value) >= 2**53):
            raise InputError(
                f"{where(word)}: {cells.shown(word)} is not a class, which is a word or a "
                "whole number; is `label` the right column?"
            )
        spelling = usual.setdefault(value if are_numbers else bare[word].casefold(), bare[word])
        meaning[word] = int(value) if are_numbers else spelling
        # 1.0 is plainly 1, but 01 may be a code of its own.
        is_doubtful = not are_numbers or any(
            re.match(r"[+-]?0\d", s) for s in (spelling, bare[word])
        )
        if is_doubtful and spelling != bare[word]:
            warn(f"{where(word)}: {cells.shown(word)} is read as {spelling!r}")

    labels = [meaning[word] for word in words]
    sizes = Counter(labels)
    for word in [word for word in counts if sizes[meaning[word]] == 1][:1]:
        warn(f"{where(word)}: the only sample of class {cells.shown(word)}")
    return np.array(labels)
