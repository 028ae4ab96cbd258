"""A folder of generated and compiled code, shared between processes.

An entry is one zip file, named by the hash of everything it was made from, so it cannot be
stale. It appears by an atomic rename, and its checksums expose damage. Any trouble with the
folder only costs time.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import io
import os
import platform
import zipfile
from collections.abc import Callable
from pathlib import Path

import theory
from numerics import writing
from numerics.errors import MixdynError
from numerics.progress import while_compiling

Entry = dict[str, bytes]

LIBRARY = Path(theory.__file__).parent, Path(__file__).parents[1]


def folder() -> Path:
    """`MIXDYN_CACHE` if it is set, else `mixdyn` in the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("MIXDYN_CACHE") or Path(home, "mixdyn"))


def digest(*parts: object) -> str:
    """A name for what is made from `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


def read(key: str) -> Entry | None:
    """The files of an entry, or None if it is missing or damaged."""
    try:
        with zipfile.ZipFile(folder() / f"{key}.zip") as archive:
            entry = {name: archive.read(name) for name in archive.namelist()}
            return entry if archive.comment == _seal(key, entry) else None
    except Exception:  # a damaged archive can raise nearly anything
        return None


def write(key: str, entry: Entry) -> None:
    """Store an entry, if the folder allows it."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, part in entry.items():
            archive.writestr(name, part)
        archive.comment = _seal(key, entry)
    with contextlib.suppress(OSError, MixdynError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        writing.write(folder() / f"{key}.zip", content.getvalue(), overwrite=True)


def _seal(key: str, entry: Entry) -> bytes:
    """A checksum that ties an entry's files to its key."""
    hashes = sorted((name, hashlib.sha256(content).digest()) for name, content in entry.items())
    return digest(key, hashes).encode()


def derived(request: object, derive: Callable[[], str]) -> str:
    """The text that `derive` generates. `request` says all that it depends on, besides
    the theory and the generators themselves."""
    key = digest(request, versions(), fingerprint(*LIBRARY))
    if entry := read(key):
        return entry["source"].decode()
    with while_compiling():
        source = derive()
    write(key, {"source": source.encode()})
    return source


@functools.cache
def versions() -> tuple[str, ...]:
    """Python and each library that has a hand in generated code, with its version."""
    libraries = "sympy", "mpmath", "numpy", "scipy", "numba", "llvmlite"
    installed = (f"{name} {importlib.metadata.version(name)}" for name in libraries)
    return f"Python {platform.python_version()}", *installed


@functools.cache
def fingerprint(*paths: Path) -> str:
    """A hash of these files, and of the Python files below these folders."""
    files = sorted(f for path in paths for f in (path.rglob("*.py") if path.is_dir() else [path]))
    return digest([hashlib.sha256(file.read_bytes()).digest() for file in files])
