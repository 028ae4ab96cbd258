"""The bytes of a user's file, unpacked within a limit, and the text that they spell."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numerics.errors import InputError
from numerics.limits import LIMITS, require_within

PACKED: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
BEST_RATIO = 1032  # of gzip's compression
CHUNK = 2**20
SIZE = "bytes in a data file"


def read_bytes(path: Path, limit: str = SIZE) -> bytes:
    """The content of a file, unpacked if it is compressed, whatever its name."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        require_within(limit, path.stat().st_size, f"the size of {path}")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    for kind, (signature, opened) in PACKED.items():
        if not re.match(signature, content):
            continue
        declared = int.from_bytes(content[-4:], "little")
        if kind == "gzip" and declared <= BEST_RATIO * len(content):
            require_within(limit, declared, f"unless {path} is cut short, its unpacked size")
        with parsing(kind, str(path)), opened(io.BytesIO(content)) as file:
            # Measure first and keep nothing, since the declared size need not be true.
            while file.tell() <= LIMITS[limit] and file.read(CHUNK):
                pass
            size = file.tell()
            require_within(limit, size, f"the size of {path}, unpacked so far,")
            file.seek(0)
            return file.read(size)
    return content


@contextmanager
def parsing(kind: str, subject: str = "it") -> Iterator[None]:
    """Wrap a library's reader. Each has exceptions of its own, and few of those prove damage."""
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except ImportError:
        raise InputError(
            f"{subject} is in the {kind} format, which needs an extra: in mixdyn's folder, "
            'run pip install ".[tables]"; or save it as CSV'
        ) from None
    except Exception as error:
        if kind in PACKED or isinstance(error, EOFError | zlib.error | zipfile.BadZipFile):
            raise InputError(f"{subject} is a damaged {kind} file: {error}") from None
        raise InputError(f"{subject} cannot be read as {kind}: {error}") from None


def opened_zip(content: bytes) -> zipfile.ZipFile:
    """An archive that is within the limit once unpacked. NPZ and Excel files are archives too."""
    with parsing("zip or NPZ"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    require_within(SIZE, sum(m.file_size for m in archive.infolist()), "its unpacked size")
    return archive


def as_text(content: bytes, encoding: str | None = None) -> str:
    """What bytes spell, with \\n at the end of each line, in the `encoding` or the likeliest."""
    import chardet

    content, era = content.removesuffix(b"\x1a"), chardet.EncodingEra.MODERN_WEB  # DOS's last byte
    most = CHUNK if content.isascii() else len(content)
    if not (
        encoding := encoding
        or chardet.detect(content, encoding_era=era, max_bytes=most)["encoding"]
    ):
        raise InputError("it is not text, nor in a format that is known")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"it is not text in {encoding}, so give its `encoding`: {error}") from None
