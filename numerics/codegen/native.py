"""Compiles plain Python with numba, and keeps the machine code in the cache.

Kernels are ordinary modules without decorators, so that they also run, and can be exported,
without numba. Their `SIGNATURES` name the entry points; `FAST` and `INLINE` name the functions
whose sums may be reordered, and those to inline.
"""

import ctypes
import functools
import inspect
import os
import sys
import tempfile
import threading
import types
from pathlib import Path
from typing import Any

import numpy as np

from numerics.codegen import cache
from numerics.codegen.bundle import bundle

# activate(fields, g, slopes, count, parameters), on the addresses of arrays of doubles.
ACTIVATE = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)

_lock = threading.Lock()


@functools.cache
def kernels(*modules: types.ModuleType) -> Any:
    """The compiled twin of a module. Those that it imports from come before it."""
    return compiled(bundle(*modules))


@functools.cache
def compiled(source: str) -> Any:
    """A module made from `source`, with its functions compiled."""
    import llvmlite.binding as llvm
    import numba

    machine = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    versions = sys.version, numba.__version__, np.__version__
    key = cache.digest(source, bundle(sys.modules[__name__]), machine, versions)
    # Numba's own cache does not notice damage, so it only ever sees a private, checked copy.
    with _lock, tempfile.TemporaryDirectory() as scratch:
        path, store = Path(scratch, f"mixdyn_{key}.py"), Path(scratch, "__pycache__")
        path.write_text(source, encoding="utf-8")
        os.utime(path, (1e9, 1e9))
        store.mkdir()
        entry = cache.read(key) or {}
        for name, content in entry.items():
            (store / name).write_bytes(content)
        module = sys.modules[path.stem] = types.ModuleType(path.stem)
        exec(compile(source, path, "exec"), vars(module))
        elsewhere, numba.config.CACHE_DIR = numba.config.CACHE_DIR, ""  # type: ignore[attr-defined]
        try:
            _compile(module)
        finally:
            numba.config.CACHE_DIR = elsewhere  # type: ignore[attr-defined]
        if (made := {file.name: file.read_bytes() for file in store.iterdir()}) != entry:
            cache.write(key, made)
    return module


def _compile(module: types.ModuleType) -> None:
    import numba

    names = {**vars(numba.types), "activate": numba.typeof(ACTIVATE(lambda *_: None))}
    fast, inline = getattr(module, "FAST", ()), getattr(module, "INLINE", ())
    functions = {n: f for n, f in vars(module).items() if inspect.isfunction(f)}

    def options(name: str) -> dict[str, Any]:
        # Reordering sums lets them use vector instructions; NaN and infinity keep their meaning.
        reorder = {"reassoc", "contract"} if name in fast else False
        return {"error_model": "numpy", "fastmath": reorder}

    for name, function in functions.items():
        setattr(module, name, numba.njit(forceinline=name in inline, **options(name))(function))
    for name, text in module.SIGNATURES.items():
        if name == "activate":
            pointer = numba.types.CPointer(numba.float64)
            signature = numba.void(pointer, pointer, pointer, numba.intp, pointer)
            entry = numba.cfunc(signature, cache=True, **options(name))
        else:
            entry = numba.njit(eval(text, names), nogil=True, cache=True, **options(name))
        setattr(module, name, entry(functions[name]))
