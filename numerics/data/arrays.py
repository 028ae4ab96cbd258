"""Samples from binary files: NumPy's NPZ, and the IDX format of MNIST and its relatives."""

import io
import math
import re
import struct
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from numerics.data import cells
from numerics.data.content import read_bytes
from numerics.data.layout import LABEL_NAMES
from numerics.errors import InputError
from numerics.limits import require_within

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(content: bytes) -> bool:
    return len(content) >= 4 and content[:2] == b"\0\0" and content[2] in IDX_TYPES


def read_idx(content: bytes, path: Path, label: str | None) -> tuple[NDArray, NDArray]:
    """Images, and their classes from the file `label`, or from the one that is named alike."""
    X = idx_array(content, "it")
    if X.ndim < 2:
        raise InputError("it holds labels: give the file of images")
    if label is not None:
        candidates = [Path(label), path.parent / label]
    else:
        stem = re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")).removesuffix(".gz")
        candidates = [path.with_name(stem), path.with_name(f"{stem}.gz")]
    for candidate in candidates:
        if candidate != path and candidate.is_file():
            return X, idx_array(read_bytes(candidate), str(candidate))
    raise InputError(f"its labels are not at {candidates[0]}: give their file as `label`")


def idx_array(content: bytes, subject: str) -> NDArray:
    if not is_idx(content) or not 1 <= content[3] <= 8 or len(content) < 4 + 4 * content[3]:
        raise InputError(f"{subject} is not a whole IDX file")
    dtype, rank = np.dtype(IDX_TYPES[content[2]]), content[3]
    shape, start = struct.unpack_from(f">{rank}I", content, 4), 4 + 4 * rank
    if 0 in shape or math.prod(shape) * dtype.itemsize != len(content) - start:
        raise InputError(
            f"{subject} is damaged: it declares the shape {shape}, "
            f"but holds {len(content) - start:,} bytes"
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def read_npz(content: bytes, label: str | None, ignore: list[str]) -> tuple[NDArray, NDArray]:
    """The array of samples, and the array of classes that `label` names."""
    arrays = npz_arrays(content)
    for name in ignore:
        del arrays[list(arrays)[cells.find(name, list(arrays), "array")]]
    if label is None:
        named = [name for name in arrays if cells.folded(name) in (*LABEL_NAMES, "y")]
        label = only(named or [n for n in arrays if arrays[n].ndim == 1], "classes", "label")
    classes = arrays.pop(list(arrays)[cells.find(label, list(arrays), "array")])
    matrices = [name for name in arrays if arrays[name].ndim > 1]
    fitting = [name for name in matrices if arrays[name].shape[:1] == classes.shape[:1]]
    return arrays[only(fitting or matrices, "samples", "ignore")], classes


def only(names: list[str], what: str, option: str) -> str:
    if not names:
        raise InputError(f"it has no array that could hold the {what}")
    if len(names) > 1:
        raise InputError(f"any of {names} could hold the {what}: choose with `{option}`")
    return names[0]


def npz_arrays(content: bytes) -> dict[str, NDArray]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if not members:
                raise InputError("it is a spreadsheet or an archive, not NPZ: save it as CSV")
            size = sum(member.file_size for member in members)
            require_within("bytes in a data file", size, "its unpacked size")
            return {member.filename[:-4]: npy_array(archive, member) for member in members}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, its codecs and NumPy each have their own
        raise InputError(f"it is a damaged NPZ file: {error}") from None


def npy_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray:
    npy = np.lib.format
    with archive.open(member) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{member.filename} holds Python objects, which are never unpickled: "
                "save it as numbers, or as words with .astype(str)"
            )
        # NumPy allocates what the header declares before it reads.
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ValueError(f"{member.filename} is too short for its shape {shape}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
