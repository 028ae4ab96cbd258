"""The exceptions that the symbolic layer raises."""

import difflib
from collections.abc import Iterable
from typing import Any


class MixdynError(Exception):
    """The base of every failure that mixdyn reports."""


class InputError(MixdynError, ValueError):
    """An argument, a formula or a file is not acceptable. The message names it."""


class NoClosedFormError(MixdynError, ValueError):
    """The rules of `expect` do not cover this integrand."""


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """One of `options`, in any letter case."""
    options = list(options)
    word = str(value).strip().lower()
    if word in options:
        return word
    close = difflib.get_close_matches(word, options, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}{hint}")
