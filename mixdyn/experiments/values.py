"""The types of an experiment's values. Each also accepts its spelling as a flag."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator

from numerics import checks
from numerics.errors import InputError


class Section(pydantic.BaseModel):
    """A table of an experiment file. It checks types, and leaves values to `numerics`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def settings(self) -> dict[str, Any]:
        """The value of every key that has an effect."""
        return self.model_dump(exclude_none=True)


def setting(default: Any, description: str) -> Any:
    """A key of a section. The description is the help of its flag."""
    return pydantic.Field(default, description=description)


def as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return kind(value)
    return value


def as_list(value: Any) -> Any:
    """A list, from a list, from "a,b", from "[1, 2]", or from its only item."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if isinstance(value, str):
        items = [""]
        for part in value.split(","):  # a comma within brackets belongs to a formula
            is_open = items[-1].count("(") > items[-1].count(")")
            items[-1:] = [f"{items[-1]},{part}"] if is_open else [items[-1], part]
        return [item.strip() for item in items[1:]]
    return value if isinstance(value, list | tuple) else [value]


def assignments(text: Any) -> dict[str, Any]:
    """The values in "p=0.5, B=[1, -1]". One that is no number and no list stays text."""
    found = {}
    for part in filter(None, map(str.strip, re.split(r"[,;](?=\s*\w+\s*=(?!=)|\s*$)", str(text)))):
        name, _, value = map(str.strip, part.partition("="))
        if not (name.isidentifier() and value) or name in found:
            raise InputError(
                f"constants need one value each, as in 'p=0.5, B=[1, -1]', not {text!r}"
            )
        found[name] = as_list(value) if value.startswith("[") else as_number(value)
    return found


def one_of(options: Iterable[str]) -> BeforeValidator:
    return BeforeValidator(lambda word: checks.choice("it", str(word).replace("-", "_"), options))


Whole = Annotated[int, BeforeValidator(as_number)]
Real = Annotated[float, BeforeValidator(as_number)]
RealOrText = Annotated[float | str, BeforeValidator(as_number)]
Reals = Annotated[list[Real], pydantic.Field(min_length=1), BeforeValidator(as_list)]
Wholes = Annotated[list[Whole], BeforeValidator(as_list)]
Rows = Annotated[list[list[Real]], BeforeValidator(as_list)]
Name = Annotated[str, pydantic.Field(coerce_numbers_to_str=True)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
