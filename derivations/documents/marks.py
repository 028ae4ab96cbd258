"""The text of a file, and its LaTeX as tokens that know their lines."""

import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from pylatexenc import latexwalker, macrospec

from derivations.equation import Place
from numerics.content import as_text
from theory.errors import InputError

MOST_BYTES = 10**6
_VERBATIM = re.compile(
    r"\\verb\*?([^\w\s]).*?\1|\\(?:url|href)\{[^{}]*\}"
    r"|\\begin\{(verbatim\*?|Verbatim|lstlisting|minted|comment)\}(?s:.*?)\\end\{\2\}"
)


class Mark(NamedTuple):
    """A character, a command, a \\begin{…}, an \\end{…} or a comment; and whether a space leads."""

    text: str
    place: Place
    is_spaced: bool = False

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("%")


ENCODING = ContextVar[str | None]("encoding", default=None)  # of the files of one `verify`


def text_of(path: Path) -> str:
    """With \\n at the end of each line."""
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is too large for a file of claims: over {MOST_BYTES:,} bytes")
        return as_text(path.read_bytes(), ENCODING.get())
    except (OSError, InputError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def marks_of(text: str, start: Place) -> Iterator[Mark]:
    """The tokens of a text that begins at `start`. What is verbatim is left out."""
    walker = latexwalker.LatexWalker(text, macrospec.LatexContextDb(), tolerant_parsing=True)
    state, position, line, is_spaced = walker.make_parsing_state(), 0, start.line, False
    while True:
        try:
            token = walker.get_token(position, parsing_state=state)
        except latexwalker.LatexWalkerEndOfStream:
            return
        line += text.count("\n", position, token.pos)
        verbatim = _VERBATIM.match(text, token.pos)
        position = verbatim.end() if verbatim else token.pos + token.len
        written = text[token.pos : position]
        if written.strip() and not verbatim:
            plain = "".join(written.split()) if "environment" in token.tok else written.strip()
            # A backslash and a space are only a space.
            plain = r"\," if plain == "\\" else plain
            yield Mark(plain, Place(start.file, line), is_spaced or bool(token.pre_space))
        line += written.count("\n")
        is_spaced = written[-1:].isspace()


def joined(marks: Iterable[Mark]) -> str:
    """As text on one line."""
    parts = [""]
    for mark in marks:
        would_merge = mark.text[0].isalpha() and re.fullmatch(r"\\[A-Za-z]+", parts[-1])
        parts += [" ", mark.text] if mark.is_spaced or would_merge else [mark.text]
    return "".join(parts).strip()


def pop_argument(stack: list[Mark], brackets: str = "{}") -> list[Mark]:
    """Take one token, or all that is between the brackets, off marks that are in reverse order."""
    while stack and stack[-1].is_comment:
        stack.pop()
    if not stack or stack[-1].text != brackets[0]:
        return [stack.pop()] if stack else []
    stack.pop()
    found, depth = list[Mark](), 0
    while stack and (depth or stack[-1].text != brackets[1]):
        found.append(stack.pop())
        depth += (found[-1].text == "{") - (found[-1].text == "}")
    del stack[-1:]
    return found


def pop_option(stack: list[Mark]) -> list[Mark] | None:
    """The same for an optional argument."""
    return pop_argument(stack, "[]") if stack and stack[-1].text == "[" else None


def pop_if(stack: list[Mark], text: str) -> bool:
    return bool(stack and stack[-1].text == text and stack.pop())
