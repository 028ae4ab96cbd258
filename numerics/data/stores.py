"""The arrays in NumPy, IDX, MATLAB and HDF5 files. Each is listed, and read if needed."""

import functools
import io
import math
import multiprocessing
import struct
import zipfile
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from numerics.content import SIZE, parsing
from numerics.errors import InputError
from numerics.limits import require_within

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MATLAB_BYTES = {"logical": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "single": 4}
MATLAB_ADVICE = "in MATLAB, save plain arrays, such as double(y) and table2array(T)"


class Stored(NamedTuple):
    """An array in a file, which has not been read yet."""

    shape: tuple[int, ...]
    read: Callable[[], NDArray]


def idx_array(content: bytes, subject: str = "it") -> NDArray:
    """The format of MNIST and its relatives."""
    if not 1 <= content[3] <= 8 or len(content) < 4 + 4 * content[3]:
        raise InputError(f"{subject} is not a whole IDX file")
    dtype, rank = np.dtype(IDX_TYPES[content[2]]), content[3]
    shape, start = struct.unpack_from(f">{rank}I", content, 4), 4 + 4 * rank
    if 0 in shape or math.prod(shape) * dtype.itemsize != len(content) - start:
        raise InputError(
            f"{subject} is damaged: it declares the shape {shape}, "
            f"but holds {len(content) - start:,} bytes"
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def npy_array(content: bytes, subject: str = "it") -> NDArray:
    return npy_stored(lambda: io.BytesIO(content), len(content), subject).read()


def npy_stored(opened: Callable[[], IO[bytes]], size: int, subject: str) -> Stored:
    npy = np.lib.format
    with parsing("NumPy", subject), opened() as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        # NumPy allocates what the header declares before it reads.
        if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > size:
            raise EOFError(f"it is too short for its shape {shape}")

    def read() -> NDArray:
        if dtype.hasobject:
            raise InputError(
                f"{subject} holds Python objects, which are never unpickled: "
                "save it as numbers, or as words with .astype(str)"
            )
        with parsing("NumPy", subject), opened() as file:
            return npy.read_array(file, allow_pickle=False)

    return Stored(shape, read)


def npz_arrays(archive: zipfile.ZipFile) -> dict[str, Stored]:
    return {
        m.filename[:-4]: npy_stored(functools.partial(archive.open, m), m.file_size, m.filename)
        for m in archive.infolist()
        if m.filename.endswith(".npy")
    }


def matlab_arrays(content: bytes) -> dict[str, Stored]:
    """The variables of a MAT file up to version 7."""
    from scipy.io import whosmat  # not at the top, where every start would pay for it

    def read(name: str, shape: tuple[int, ...], kind: str) -> NDArray:
        require_small(name, math.prod(shape), MATLAB_BYTES.get(kind, 8))
        with parsing("MATLAB"):
            value = matlab_variable(content, name)
            if scipy.sparse.issparse(value):
                value = value.tocsc()  # which SciPy gives only from 1.17 on
                value.check_format()
                return value.toarray()
            if kind == "cell" and all(cell.size == 1 for cell in value.flat):
                value = np.array([cell.item() for cell in value.flat]).reshape(value.shape)
            return np.char.strip(value) if kind == "char" else value

    with parsing(f"MATLAB (if it holds a table or a string, then {MATLAB_ADVICE})"):
        listed = whosmat(io.BytesIO(content))
    for name, _, kind in listed:
        if kind in ("struct", "object", "opaque") and len(listed) == 1:
            raise InputError(f"it holds only {name!r}, which is a {kind}; {MATLAB_ADVICE}")
    return {
        name: Stored(shape, functools.partial(read, name, shape, kind))
        for name, shape, kind in listed
        if kind not in ("struct", "object", "opaque", "function") and name[:2] != "__"
    }


def matlab_variable(content: bytes, name: str) -> Any:
    """Read a variable in a process of its own, since one damaged byte can crash SciPy's reader."""
    from loky import get_reusable_executor
    from scipy.io import loadmat

    if multiprocessing.current_process().daemon:  # a worker of a pool may start no process
        return loadmat(io.BytesIO(content), variable_names=[name])[name]
    reader = get_reusable_executor(1, env={"PYTHONWARNINGS": "ignore", "PYTHONFAULTHANDLER": ""})
    try:
        reading = reader.submit(loadmat, io.BytesIO(content), variable_names=[name])
        return reading.result()[name]
    except BrokenExecutor:
        raise EOFError(f"the reader crashed on {name!r}") from None


def hdf5_arrays(content: bytes) -> dict[str, Stored]:
    """The data sets of an HDF5 file, which a MAT file of version 7.3 is, with its axes reversed."""
    is_matlab, arrays = content.startswith(b"MATLAB"), {}

    def read(name: str, item: Any) -> NDArray:
        with parsing("HDF5"):
            require_small(name, item.size, item.dtype.itemsize)
            is_coded = item.attrs.get("MATLAB_class") in (b"char", b"cell")
            if is_coded or "MATLAB_object_decode" in item.attrs:
                raise InputError(f"{name!r} is not an array of numbers; {MATLAB_ADVICE}")
            if item.external or item.is_virtual:
                raise InputError(f"{name!r} is stored in another file: give that one")
            value = (
                item.asstr()[()].astype(str) if h5py.check_string_dtype(item.dtype) else item[()]
            )
            return value.T if is_matlab else value

    def dense(name: str, group: Any, shape: tuple[int, int]) -> NDArray:
        require_small(name, math.prod(shape), 8)
        with parsing("HDF5"):
            parts = tuple(np.array(group.get(part, [])) for part in ("data", "ir", "jc"))
            (matrix := scipy.sparse.csc_array(parts, shape)).check_format()
            return matrix.toarray()

    def enter(name: str, item: Any) -> None:
        is_part = name.startswith("#") or "MATLAB_sparse" in item.parent.attrs
        if "MATLAB_sparse" in item.attrs:
            size = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            arrays[name] = Stored(size, functools.partial(dense, name, item, size))
        elif (
            isinstance(item, h5py.Dataset)
            and item.shape
            and not (is_part or "MATLAB_empty" in item.attrs)
        ):
            shape = item.shape[::-1] if is_matlab else item.shape
            arrays[name] = Stored(shape, functools.partial(read, name, item))

    with parsing("HDF5"):
        h5py.File(io.BytesIO(content)).visititems(enter)
    return arrays


def require_small(name: str, size: int, itemsize: int) -> None:
    require_within("numbers in one array", size, f"the size of {name!r}")
    require_within(SIZE, size * itemsize, f"the unpacked size of {name!r}")
