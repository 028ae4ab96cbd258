"""Runs plain Python functions as machine code, which it keeps in the cache.

A kernel is a function whose annotations come from `kinds`, or are `int`, `float`, `Call`, or
named tuples of those. A `Call` binds its arrays once, so running it costs next to nothing. In
its module, `FAST` names the functions whose sums may be reordered, and `INLINE` those to inline.
`SHARED` names large functions of lanes: they are compiled once, and generated code links to them.
`TRACED` gives the number of results of each generated function that `tracing` should compile.
"""

import copy
import ctypes
import functools
import importlib
import inspect
import itertools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from numerics.codegen import cache
from numerics.codegen.kinds import LANES, Kind, Runnable, fields_of, kinds_of
from numerics.codegen.processor import machine, processor
from numerics.progress import while_compiling

_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 3)
_lock = threading.RLock()  # LLVM is not safe in threads


class Call(Runnable):
    """A kernel bound to its arguments. It reads and writes their memory, each time it is called.

    A number may be given as an array of one entry, so that it can change between calls.
    """

    def __init__(self, function: Callable[..., Any], /, **arguments: Any) -> None:
        self._function = function
        self._slots = {name: _slots(function, name, arguments[name]) for name in kinds_of(function)}
        self._link()

    def __call__(self) -> None:
        self._run()

    def changed(self, **arguments: Any) -> "Call":
        """The same call with some other arguments, which is quicker than binding them all."""
        other = copy.copy(self)
        slots = {name: _slots(self._function, name, value) for name, value in arguments.items()}
        other._slots = self._slots | slots
        other._link()
        return other

    def _link(self) -> None:
        slots = [*itertools.chain(*(own for own, _ in self._slots.values())), 0]
        self._table = (ctypes.c_ssize_t * len(slots))(*slots)
        table, entry = ctypes.addressof(self._table), _loaded(self._function)
        spare = table + ctypes.sizeof(self._table) - ctypes.sizeof(ctypes.c_ssize_t)
        self._addresses = entry, spare, table
        self._run = functools.partial(_ENTRY(entry), spare, spare, table)


def _slots(owner: Any, name: str, value: Any) -> tuple[list[int], Any]:
    """The addresses and lengths that stand for one argument, and what must outlive them."""
    annotation = fields_of(owner)[name]
    if annotation in (Call, Runnable):
        return [*value._addresses], value
    if (kind := kinds_of(owner)[name]) is None:
        parts = [_slots(annotation, *member) for member in value._asdict().items()]
        return [slot for own, _ in parts for slot in own], parts
    value = value if kind.ndim else np.asarray(value, kind.element)
    return [_address(name, value, kind), *(() if kind.axes else value.shape[: kind.ndim])], value


def _address(name: str, array: Any, kind: Kind) -> int:
    """Where an array starts. Machine code checks nothing, so its layout is checked here."""
    address, has_lanes = array.ctypes.data, kind.element == "lanes"
    fits = array.ndim == kind.ndim + has_lanes if kind.ndim else array.size == 1
    if has_lanes and array.size:
        fits &= array.shape[-1] == LANES and address % (8 * LANES) == 0
    if not (
        fits and array.flags.c_contiguous and array.dtype == ("d" if has_lanes else kind.element)
    ):
        raise TypeError(f"{name} must be contiguous and of {kind}, not {array.dtype} {array.shape}")
    return address


@functools.cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine.__wrapped__())


def link(function: Callable[..., Any]) -> str:
    """The symbol by which machine code can call a shared function from now on."""
    import llvmlite.binding as llvm

    llvm.add_symbol(name := f"mixdyn_shared_{function.__name__}", _loaded(function))
    return name


@functools.cache
def _loaded(function: Callable[..., Any]) -> int:
    """The address of a function's machine code."""
    import llvmlite.binding as llvm

    names = function.__globals__
    files = {f.__code__.co_filename for f in names.values() if inspect.isfunction(f)}
    paths = {Path(__file__).parent, *(Path(name) for name in files if name.endswith(".py"))}
    if (own := Path(function.__code__.co_filename)).suffix == ".py":
        # Its neighbours' constants and named tuples are compiled in too.
        paths.add(own.parent)
    made_from = names.get("SOURCE"), function.__name__, cache.fingerprint(*sorted(paths))
    key = "mixdyn_" + cache.digest(
        made_from, sys.platform, processor(), _compiler_settings(), cache.versions()
    )
    with _lock:
        if (entry := cache.read(key)) is None:
            with while_compiling():
                from numerics.codegen.compiler import machine_code

                cache.write(key, entry := machine_code(function, key, link))
        engine = _engine()
        for symbol in entry["needs"].decode().split():
            if symbol.startswith("mixdyn_shared_"):
                link(names[symbol.removeprefix("mixdyn_shared_")])
            elif not llvm.address_of_symbol(symbol):  # numba supplies what the C library lacks
                importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
        if not engine.get_function_address(key):
            engine.add_object_file(llvm.ObjectFileRef.from_data(entry["object"]))
            engine.finalize_object()
        return engine.get_function_address(key)


def _compiler_settings() -> tuple[object, ...]:
    """What numba and llvmlite take from the environment, and from numba's file of settings."""
    names = {name for name in os.environ if name.startswith(("NUMBA_", "LLVMLITE_"))}
    names -= {"NUMBA_NUM_THREADS", "NUMBA_DISABLE_JIT"}  # which leave the code as it is
    file = Path(".numba_config.yaml")
    return sorted((n, os.environ[n]) for n in names), file.is_file() and file.read_bytes()
