"""From a Python function to machine code, by numba. Only a miss in the cache imports this."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, get_args

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from numerics.codegen import cache, kinds, lanes
from numerics.codegen.kinds import Runnable, fields_of, is_shared, kind_of
from numerics.codegen.processor import machine
from numerics.codegen.tracing import traced
from numerics.errors import ComputationError

Link = Callable[[Any], str]

AGREEMENT = 1e-12  # with SciPy. Rounding x² alone moves erfc(27) by 1e-13.
_ELEMENTS = {"lanes": lanes.lanes, **{n: getattr(numba, n) for n in ("float64", "int64", "uint64")}}
# Kernels allocate nothing, so they need no reference counts, and nothing of numba once compiled.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Lanes exist only in machine code, so NUMBA_DISABLE_JIT holds for the user's code alone."""
    settings: Any = numba.config
    before, settings.DISABLE_JIT = settings.DISABLE_JIT, False
    try:
        yield
    finally:
        settings.DISABLE_JIT = before


@_jit_enabled()
def machine_code(function: Any, name: str, link: Link) -> dict[str, bytes]:
    """An object file in which the symbol `name` calls `function`, and the symbols that it needs.

    The symbol takes numba's two addresses for results and errors, which it hardly uses, and that
    of a table of arguments: a `Call`'s, or for a shared function one of lanes. `link` gives the
    symbol of a shared function.
    """
    names = {"function": _compiled(function, link), **_VIEWS}
    element: Any
    if is_shared(function):
        body, element = _through_table(function), lanes.lanes
    else:
        body, element = f"function({_unpacked(function, count(), names)})", numba.intp
    exec(f"def entry(table):\n    {body}", names)
    signature = numba.void(numba.types.CPointer(element))
    entry = numba.njit(signature, fastmath=_fast_math(function), **_OPTIONS)(names["entry"])
    result: Any = next(iter(entry.overloads.values()))
    module = llvm.parse_assembly(result.library.get_llvm_str())
    module.get_function(result.fndesc.mangled_name).name = name
    for part in (*module.functions, *module.global_variables):
        if not part.is_declaration and part.name != name:
            part.linkage = "internal"
    unused = llvm.create_new_module_pass_manager()
    unused.add_global_dead_code_eliminate_pass()
    unused.run(module, llvm.create_pass_builder(machine(), llvm.PipelineTuningOptions()))
    needs = [f.name for f in module.functions if f.is_declaration and "llvm." not in f.name]
    return {"object": machine().emit_object(module), "needs": " ".join(needs).encode()}


def _through_table(function: Any) -> str:
    """Code that takes a shared function's arguments from a table, and leaves its results there."""

    def entries(annotation: Any, slots: Iterator[int]) -> str:
        if parts := get_args(annotation):
            return f"({''.join(entries(part, slots) + ', ' for part in parts)})"
        return ("int(table[{}][0])" if annotation is int else "table[{}]").format(next(slots))

    arguments = entries(tuple[*fields_of(function).values()], count())  # type: ignore[misc]
    return f"{entries(function.__annotations__['return'], count())} = function{arguments}"


@functools.cache
def _call_to_shared(function: Any, link: Link) -> Any:
    """What generated code calls in place of a shared function. It passes the arguments, and gets
    the results, in the table that `_through_table` reads."""
    results = len(get_args(function.__annotations__["return"]))
    returned = numba.types.UniTuple(lanes.lanes, results) if results else lanes.lanes

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries: list[Any] = []
        for kind, value in zip(signature.args, values, strict=True):
            is_tuple = isinstance(kind, numba.types.BaseTuple)
            parts = cgutils.unpack_tuple(builder, value) if is_tuple else None
            entries += parts or [context.cast(builder, value, kind, lanes.lanes)]
        table = cgutils.alloca_once(builder, lanes.DOUBLES, size := 1 + max(len(entries), results))
        slots = [
            builder.gep(table, [cgutils.intp_t(i)], source_etype=lanes.DOUBLES) for i in range(size)
        ]
        for entry, slot in zip(entries, slots, strict=False):
            builder.store(entry, slot)
        kind = ir.FunctionType(ir.IntType(32), [table.type] * 3)
        routine = cgutils.get_or_insert_function(builder.module, kind, link(function))
        builder.call(routine, [slots[-1], slots[-1], table])
        found = [builder.load(slot, typ=lanes.DOUBLES) for slot in slots[: results or 1]]
        return context.make_tuple(builder, returned, found) if results else found[0]

    return lanes.declared(lambda: None, lambda given: returned(*given), write, numba.types.Any)


def _unpacked(owner: Any, slots: Iterator[int], names: dict[str, Any]) -> str:
    """Code for the arguments of a function or a named tuple, in the order of `Call`'s table."""

    def argument(annotation: Any) -> str:
        if inspect.isclass(annotation) and issubclass(annotation, Runnable):
            return f"(table[{next(slots)}], table[{next(slots)}], table[{next(slots)}])"
        if (kind := kind_of(annotation)) is None:
            names[annotation.__name__] = annotation
            return f"{annotation.__name__}({_unpacked(annotation, slots, names)})"
        address, axes = next(slots), 0 if kind.axes else kind.ndim
        shape = "".join(f"table[{next(slots)}], " for _ in range(axes))
        return f"{kind.element}(table[{address}], ({shape})){'' if kind.ndim else '[0]'}"

    return ", ".join(map(argument, fields_of(owner).values()))


@functools.cache
def _compiled(function: types.FunctionType, link: Link) -> Any:
    """A function compiled by numba, together with the functions that it calls."""
    names = dict(function.__globals__)
    inner = (c.co_names for c in function.__code__.co_consts if isinstance(c, types.CodeType))
    used = names.keys() & set(function.__code__.co_names).union(*inner)
    for name in used:
        if names[name] is kinds.run:
            names[name] = _run
        elif "SOURCE" in names and is_shared(names[name]):
            names[name] = _call_to_shared(names[name], link)
        elif inspect.isfunction(names[name]):
            names[name] = _compiled(names[name], link)
        elif callable(names[name]):
            names[name] = _checked_stand_in(names[name]) or names[name]
    if (results := names.get("TRACED", {}).get(function.__name__)) is not None:
        return traced(function, results, {name: names[name] for name in used})
    return numba.njit(
        types.FunctionType(function.__code__, names),
        fastmath=_fast_math(function),
        forceinline=function.__name__ in names.get("INLINE", ()),
        **_OPTIONS,
    )


def _fast_math(function: Any) -> set[str] | bool:
    """Reordering sums lets them use vector instructions; NaN and infinity keep their meaning."""
    return function.__name__ in function.__globals__.get("FAST", ()) and {"reassoc", "contract"}


@functools.cache
def _checked_stand_in(function: Any) -> Any:
    """`lanes.stand_in`, once it has given SciPy's values, on lanes and on single numbers.

    Its polynomials and instructions come from other libraries, and wrong code must not be cached.
    """
    stand_in = lanes.stand_in(function)
    if stand_in is None or function not in lanes.APPROXIMATED:
        return stand_in
    sizes = np.append(np.geomspace(1e-300, 700, 64), np.linspace(0, 27, 192))
    points = np.append(sizes, -sizes)
    points = kinds.in_lanes(points[points >= lanes.APPROXIMATED[function]])
    together, singly, view = kinds.in_lanes(kinds.flat(points)), points.copy(), _VIEWS["lanes"]

    def apply(address: int, numbers: Any) -> None:
        groups = view(address, (len(numbers) // kinds.LANES,))
        for i in range(len(groups)):
            groups[i] = stand_in(groups[i])
        for i in range(len(numbers)):
            numbers[i] = stand_in(numbers[i])

    numba.njit(apply, error_model="numpy")(together.ctypes.data, kinds.flat(singly))
    if not np.allclose([together, singly], function(points), rtol=AGREEMENT, atol=1e-300):
        raise ComputationError(
            f"the compiled {function.__name__} does not give the values of NumPy and SciPy, with "
            f"{', '.join(cache.versions())}: install the versions in mixdyn's pins.txt"
        )
    return stand_in


def _view_of(element: Any) -> Any:
    """A function from an address and a shape to an array, or to a pointer if the shape is ()."""

    def view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], context.get_value_type(numba.types.CPointer(element)))
        if not (shape := cgutils.unpack_tuple(builder, values[1])):
            return data
        strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(element)))]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(signature.return_type)(context, builder)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    def typed(_: Any, address: Any, shape: Any) -> Any:
        kind = (
            numba.types.Array(element, len(shape), "C") if shape else numba.types.CPointer(element)
        )
        return kind(address, shape), view

    return intrinsic(typed)


_VIEWS = {name: _view_of(element) for name, element in _ELEMENTS.items()}


@intrinsic
def _run(_: Any, call: Any) -> Any:
    """`kinds.run` in compiled code: a jump to the machine code of a `Call`."""

    def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
        code, spare, table = cgutils.unpack_tuple(builder, values[0])
        entry = numba.types.ExternalFunctionPointer(numba.int32(*call), get_pointer=int)
        routine = builder.inttoptr(code, context.get_function_pointer_type(entry))
        return context.call_function_pointer(builder, routine, [spare, spare, table])

    return numba.int32(call), write
