"""Compiles generated code by running it on stand-ins that write their own instructions.

numba's analysis of a function is most of the time that it takes to compile, and code without
branches needs none. It may have loops over a `range`, whose bodies run once, and a `sum` or a `max`
over one. Its operations and the functions that it calls are still numba's.
"""

import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import cgutils

from numerics.codegen import lanes

_COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"


class _Traced:
    """An instruction's `value` with its numba type. `apply` writes a further one."""

    def __init__(self, apply: Callable[..., Any], kind: Any, value: Any) -> None:
        self.apply, self.kind, self.value = apply, kind, value

    def __getitem__(self, index: int) -> Any:
        return self.apply(operator.getitem, self, index)

    def sum(self) -> Any:
        return self.apply(lanes.total, self)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.apply(operator.setitem, self, index, value)


def _operator(function: Any, order: int) -> Callable[..., Any]:
    return lambda self, *other: self.apply(function, *(self, *other)[::order])


for _name in ("add", "sub", "mul", "truediv", "pow", "neg", "and", "or", *_COMPARISONS):
    setattr(_Traced, f"__{_name}__", _operator(getattr(operator, f"__{_name}__"), 1))
    setattr(_Traced, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), -1))


def traced(formula: types.FunctionType, results: int, compiled: dict[str, Any]) -> Any:
    """What compiled code calls for a `formula` that returns a tuple of `results` lanes, or None.
    `compiled` has the compiled form of each function that it uses."""
    returned = numba.types.UniTuple(lanes.lanes, results) if results else numba.void

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def wrapped(x: Any) -> _Traced:
            if isinstance(x, _Traced):
                return x
            return _Traced(apply, numba.typeof(x), context.get_constant(numba.typeof(x), x))

        def cast(x: Any, kind: Any) -> Any:
            return context.cast(builder, wrapped(x).value, wrapped(x).kind, kind)

        @functools.cache
        def resolved(function: Any, *kinds: Any) -> tuple[Any, Any]:
            own = context.typing_context.resolve_value_type(function)
            found = context.typing_context.resolve_function_type(own, kinds, {})
            return found, context.get_function(own, found)

        def apply(function: Any, *arguments: Any) -> _Traced:
            found, instructions = resolved(function, *(wrapped(x).kind for x in arguments))
            value = instructions(builder, list(map(cast, arguments, found.args)))
            return _Traced(apply, found.return_type, value)

        def loop(count: Any) -> Iterator[_Traced]:
            with cgutils.for_range(builder, cast(count, numba.intp)) as running:
                yield _Traced(apply, numba.intp, running.index)

        def fold(combine: Any, first: float, terms: Iterator[Any]) -> _Traced:
            before = builder.block
            for term in terms:
                kind = lanes.lanes if wrapped(term).kind == lanes.lanes else numba.float64
                cell = cgutils.alloca_once(builder, context.get_value_type(kind))
                with builder.goto_block(before):
                    builder.store(cast(first, kind), cell)
                so_far = _Traced(apply, kind, builder.load(cell))
                builder.store(cast(apply(combine, so_far, term), kind), cell)
            return _Traced(apply, kind, builder.load(cell))

        functions = compiled | {"int": int, "float": float, "abs": abs}
        names: dict[str, Any] = {name: functools.partial(apply, f) for name, f in functions.items()}
        names |= {"range": loop, "sum": functools.partial(fold, operator.add, 0.0)}
        names["max"] = functools.partial(fold, lanes.stand_in(np.maximum), -1e308)
        inputs = (_Traced(apply, *pair) for pair in zip(signature.args, values, strict=True))
        if not (outputs := types.FunctionType(formula.__code__, names)(*inputs)):
            return context.get_dummy_value()
        return context.make_tuple(builder, returned, [cast(x, lanes.lanes) for x in outputs])

    return lanes.declared(lambda: None, lambda given: returned(*given), write, numba.types.Any)
