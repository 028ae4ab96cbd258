"""What a point has read besides its function: files, and the user's modules with their settings.

Each is noted by a label and a hash, so that a saved point can say what has changed since.
"""

import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import os
import site
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from numerics.codegen import cache
from numerics.sweeps.dependencies import imported_from, operands, source_of
from numerics.sweeps.fingerprint import Hasher

Reads = dict[str, str]
FILE, ABSENT = "the file ", "absent"
VALUES = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    np.generic,
    np.ndarray,
    pd.DataFrame,
    pd.Series,
)

_watches: list[dict[str, bool]] = []  # for each point under way, whether it wrote each file
_files: dict[
    str, Reads
] = {}  # for each recent sweep, all that its points have read in this process


@functools.cache
def _libraries() -> tuple[str, ...]:
    """The folders of what is installed. The check of one point stands in for their content."""
    ours = (
        Path(__file__).parents[2] / name for name in ("theory", "numerics", "derivations", "mixdyn")
    )
    installed = *map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()
    folders = *ours, *installed, site.getusersitepackages(), cache.folder(), "/proc", "/sys", "/dev"
    return tuple(os.path.join(os.path.realpath(str(folder)), "") for folder in folders)


def _is_the_users(file: str | None) -> bool:
    return bool(file) and not os.path.realpath(str(file)).startswith(_libraries())


def _is_data(value: Any, depth: int = 6) -> bool:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, dict | list | tuple | set | frozenset):
        members = value.items() if isinstance(value, dict) else value
        return depth > 0 and all(_is_data(member, depth - 1) for member in members)
    return isinstance(value, VALUES)


def _modules_of(function: Any) -> dict[str, ModuleType]:
    """The user's modules that a function reaches, however indirectly."""
    with suppress(Exception):  # of an odd object, the part that was hashed will do
        (hasher := Hasher())(function)
    found, waiting = dict[str, ModuleType](), [value for value, _ in hasher.known.values()]
    for value in waiting:
        for name in operands(value.__code__, "IMPORT_NAME") if type(value) is FunctionType else ():
            with suppress(Exception):  # the point itself will report a faulty module
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and _is_the_users(spec.origin) and spec.has_location:
                    waiting.append(importlib.import_module(name))
        module = value if isinstance(value, ModuleType) else imported_from(value)
        name = getattr(module, "__name__", "__main__")
        if (
            module
            and name not in (*found, "__main__")
            and _is_the_users(vars(module).get("__file__"))
        ):
            found[name] = module
            waiting += vars(module).values()
    return found


class Watched:
    """A function that takes the settings of the user's modules along to a worker, which would
    otherwise import them afresh. `reads` has those, and the modules' code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.token, self.reads = function, uuid.uuid4().hex, Reads()
        self.settings: dict[tuple[str, str], Any] = {}
        self.home = uuid.getnode(), os.getpid()
        for title, module in _modules_of(function).items():
            own = {n: v for n, v in vars(module).items() if not n.startswith("__")}
            # The code that runs differs from the file's if that was edited after the import.
            codes = [
                v.__code__
                for v in own.values()
                if type(v) is FunctionType and v.__module__ == title
            ]
            self.reads[f"the module {title}"] = Hasher()([source_of(module), codes]).hex()
            for name in (name for name, value in own.items() if _is_data(value)):
                self.reads[f"{title}.{name}"] = Hasher()(own[name]).hex()
                self.settings[title, name] = own[name]

    def __call__(self, **point: Any) -> Any:
        for (title, name), value in self.settings.items() if self.is_away else ():
            with suppress(ImportError):
                _put(importlib.import_module(title), name, value)
        return self.function(**point)

    @property
    def is_away(self) -> bool:
        return self.home != (uuid.getnode(), os.getpid())

    @contextmanager
    def watching(self) -> Iterator[Reads]:
        """Yields what is read. It gains the files at the end, with those of earlier points, which
        the function may have kept."""
        _listen()
        _watches.append(opened := dict[str, bool]())
        try:
            yield (reads := dict(self.reads))
        finally:
            _watches.pop()
        for token in [*_files][:-8]:
            del _files[token]
        known = _files.setdefault(self.token, {})
        for file, was_written in opened.items():
            if not was_written and FILE + file not in known and _is_the_users(file):
                known[FILE + file] = hash_of(file)
        reads |= known


def _put(module: ModuleType, name: str, value: Any) -> None:
    """A container is filled in place, since other modules may hold it too."""
    own = getattr(module, name, None)
    if type(own) is type(value) is dict:
        own.clear()
        own.update(value)
    elif type(own) is type(value) is list:
        own[:] = value
    else:
        setattr(module, name, value)


@functools.cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watches and isinstance(arguments[0], str | bytes | os.PathLike):
            file, writes = os.fsdecode(arguments[0]), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            if file.endswith(".pyc"):
                with suppress(ValueError):
                    file = importlib.util.source_from_cache(file)
            for opened in _watches:
                opened[file] = opened.get(file, False) or writes

    sys.addaudithook(hook)


def hash_of(file: str) -> str:
    """That of a file's content."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return ABSENT
