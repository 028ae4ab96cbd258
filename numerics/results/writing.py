"""Writing files so that nothing is lost: whole or not at all, and never over another unasked."""

import errno
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from numerics.errors import ComputationError, InputError

PathLike = str | os.PathLike[str]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def require_writable(path: PathLike, overwrite: bool = False) -> None:
    """Make the folder of `path`, and fail now if the file could not be written later."""
    path = Path(path)
    with explained(path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists() and not overwrite:
            raise already_there(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=path.parent, buffering=0) as probe:
            probe.write(b"\0")


def write(path: PathLike, content: bytes, overwrite: bool = False) -> None:
    """Put `content` at `path` atomically."""
    path = Path(path)
    require_writable(path, overwrite)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    with explained(path):
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if not overwrite:
                # Unlike a rename, a link cannot replace a file that appeared meanwhile.
                with suppress(OSError):  # some file systems have no links
                    os.link(draft, path)
                    return
                if path.exists():
                    raise already_there(path)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def already_there(path: Path) -> InputError:
    return InputError(
        f"{path} already exists: choose another place, or ask to replace it "
        "(--overwrite, or overwrite=True)"
    )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's errors into ours: a full disk is a failure, a bad place is bad input."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise ComputationError(
                f"cannot write {path}: the disk is full ({error.strerror})"
            ) from None
        in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
        reason = "a file stands where its folder should be" if in_the_way else error.strerror
        raise InputError(f"cannot write {path}: {reason}") from None
