"""The bytes of a user's file, unpacked within a limit, and the text that they spell."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

from numerics.errors import InputError
from numerics.limits import LIMITS, require_within

GZIP = b"\x1f\x8b"
BEST_RATIO = 1032  # of gzip's compression
CHUNK = 2**20

# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_bytes(path: Path, limit: str = "bytes in a data file") -> bytes:
    """The content of a file, unpacked if it is gzipped, whatever its name."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        require_within(limit, path.stat().st_size, f"the size of {path}")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not content.startswith(GZIP):
        return content
    declared = int.from_bytes(content[-4:], "little")
    if declared <= BEST_RATIO * len(content):
        require_within(limit, declared, f"unless {path} is cut short, its unpacked size")
    try:
        with gzip.open(io.BytesIO(content)) as file:
            # Measure first and keep nothing, since the declared size need not be true.
            while file.tell() <= LIMITS[limit] and file.read(CHUNK):
                pass
            size = file.tell()
            require_within(limit, size, f"the size of {path}, unpacked so far,")
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}") from None


def encoding_of(content: bytes) -> str:
    """The encoding that a byte-order mark declares, or else the likeliest that fits."""
    declared = [encoding for mark, encoding in MARKS.items() if content.startswith(mark)][:1]
    start = content[:1000]
    if declared:
        candidates = declared
    elif b"\0" in start:  # every other byte of UTF-16 is zero, as long as the text is Latin
        candidates = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    else:
        candidates = ["utf-8", "cp1252", "latin-1"]
    for encoding in candidates:
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            pieces = (decoder.decode(content[i : i + CHUNK]) for i in range(0, len(content), CHUNK))
            if not any("\0" in piece for piece in pieces):
                decoder.decode(b"", final=True)
                return encoding
        except UnicodeError:
            continue
    raise InputError("it is not text, or is damaged: save it as UTF-8")
