"""Sums over indices, in a good order."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

SMALL = 20_000  # operations up to which one plain loop is quicker than a plan


def contract(subscripts: str, *operands: Any) -> Any:
    """`numpy.einsum`, planned once for each set of shapes, with large sums as matrix products."""
    return _plan(subscripts, *[operand.shape for operand in operands])(*operands)


@functools.lru_cache(maxsize=1024)
def _plan(subscripts: str, *shapes: tuple[int, ...]) -> Callable[..., Any]:
    inputs, output = subscripts.split("->")
    terms = inputs.split(",")
    sizes = dict(zip("".join(terms), (size for shape in shapes for size in shape), strict=True))
    if math.prod(sizes.values()) * (len(terms) - 1) < SMALL:
        return functools.partial(np.einsum, subscripts)
    blanks = [np.broadcast_to(0.0, shape) for shape in shapes]
    steps = []
    for chosen in np.einsum_path(subscripts, *blanks, optimize=("optimal", 10**9))[0][1:]:
        places = sorted(chosen, reverse=True)
        factors = [terms.pop(place) for place in places]
        kept = set("".join(factors)) & set("".join(terms) + output)
        # The longest axis goes last, where loops over it are quick.
        terms.append("".join(sorted(kept, key=lambda i: (sizes[i], i))) if terms else output)
        steps.append((places, _product(factors, terms[-1], sizes)))

    def follow(*operands: Any) -> Any:
        arrays = list(operands)
        for places, product in steps:
            arrays.append(product(*[arrays.pop(place) for place in places]))
        return arrays[0]

    return follow


def _product(factors: list[str], result: str, sizes: dict[str, int]) -> Callable[..., Any]:
    a, b = factors[0], factors[-1]
    summed = [i for i in a if i not in result]
    if len(factors) != 2 or not summed or set(summed) != set(b) - set(result):
        return functools.partial(np.einsum, f"{','.join(factors)}->{result}")
    batch = [i for i in result if i in a and i in b]
    rows, columns = [i for i in a if i not in b], [i for i in b if i not in a]

    def matrices(term: str, first: list[str], second: list[str]) -> Callable[[Any], Any]:
        axes = [term.index(i) for i in batch + first + second]
        shape = [math.prod(sizes[i] for i in group) for group in (batch, first, second)]
        return lambda array: array.transpose(axes).reshape(shape)

    left, right = matrices(a, rows, summed), matrices(b, summed, columns)
    made = batch + rows + columns
    shape, axes = [sizes[i] for i in made], [made.index(i) for i in result]
    return lambda x, y: (left(x) @ right(y)).reshape(shape).transpose(axes)
