"""The matrix product that compiled kernels call.

Unlike those of a BLAS, its entries are all summed in the same order. So equal rows give equal
results, and twin units stay twins.
"""

import math

from numerics.checks import Array
from numerics.codegen.kinds import Cube
from numerics.codegen.native import Call

FAST = ("_multiply",)


def product(left: Array, right: Array, out: Array, shared: int = 0) -> Call:
    """The call that sums each row of `left` times each row of `right`, and writes to `out`.

    The rows lie along the last axis. The three arrays have their first `shared` axes in common.
    """
    count = math.prod(out.shape[:shared])
    left, right = (
        x.reshape(count, math.prod(x.shape[shared:-1]), x.shape[-1]) for x in (left, right)
    )
    return Call(
        _multiply, left=left, right=right, out=out.reshape(count, left.shape[1], right.shape[1])
    )


def _multiply(left: Cube, right: Cube, out: Cube) -> None:
    """Two rows by four at a time, which keeps the processor's multipliers busy."""
    rows, columns = out.shape[1:]
    for n in range(len(out)):
        for i in range(0, rows, 2):
            # At an edge, the last row or column is done again.
            k = min(i + 1, rows - 1)
            for a in range(0, columns, 4):
                b, c, d = min(a + 1, columns - 1), min(a + 2, columns - 1), min(a + 3, columns - 1)
                ia = ib = ic = id_ = ka = kb = kc = kd = 0.0
                for s in range(left.shape[2]):
                    x, y = left[n, i, s], left[n, k, s]
                    ia, ka = ia + x * right[n, a, s], ka + y * right[n, a, s]
                    ib, kb = ib + x * right[n, b, s], kb + y * right[n, b, s]
                    ic, kc = ic + x * right[n, c, s], kc + y * right[n, c, s]
                    id_, kd = id_ + x * right[n, d, s], kd + y * right[n, d, s]
                out[n, i, a], out[n, i, b], out[n, i, c], out[n, i, d] = ia, ib, ic, id_
                out[n, k, a], out[n, k, b], out[n, k, c], out[n, k, d] = ka, kb, kc, kd
