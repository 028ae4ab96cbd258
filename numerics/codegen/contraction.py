"""Sums over indices, in a good order."""

import functools
import math
from typing import Any

import numpy as np


def contract(subscripts: str, *operands: Any) -> Any:
    """`numpy.einsum`, with the order of the products planned once for each set of shapes."""
    plan = _plan(subscripts, tuple([operand.shape for operand in operands]))
    return np.einsum(subscripts, *operands, optimize=plan)


@functools.lru_cache(maxsize=1024)
def _plan(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> Any:
    letters = subscripts.split("->")[0].replace(",", "")
    sizes = dict(zip(letters, (size for shape in shapes for size in shape), strict=True))
    if math.prod(sizes.values()) * (len(shapes) - 1) < 30_000:
        return False  # one plain loop is quicker than following a plan
    blanks = [np.broadcast_to(0.0, shape) for shape in shapes]
    return np.einsum_path(subscripts, *blanks, optimize=("optimal", 10**9))[0]
