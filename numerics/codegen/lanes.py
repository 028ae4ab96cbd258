"""A numba type for eight doubles side by side, and NumPy's functions for it.

Code without branches then runs unchanged on one number, on eight at once, or on NumPy arrays.
The exponential and the error functions are polynomials here, since the C library's take one
number at a time. They are good to a few units in the last place.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing import templates

from numerics.codegen.kinds import LANES

DOUBLES, INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
ONE_LANE = object()  # in place of a function that the C library lacks


class LaneType(types.Type):
    """Numbers, or the truth values that comparing them gives. A single number is broadcast."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self == lanes and _is_number(other) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


lanes, mask = LaneType("lanes"), LaneType("mask")


@extending.register_model(LaneType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LaneType) -> None:
        flags = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, DOUBLES if kind == lanes else flags)


def _is_number(kind: Any) -> bool:
    return isinstance(kind, types.Number | types.Boolean)


@extending.lower_cast(types.Number, LaneType)
@extending.lower_cast(types.Boolean, LaneType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _joined(builder, [context.cast(builder, value, source, types.float64)] * LANES)


def _joined(builder: Any, numbers: Sequence[Any]) -> Any:
    vector = ir.Constant(DOUBLES, None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


class Writer:
    """Writes the instructions of a function of vectors. Arguments may also be Python numbers."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def __call__(self, name: str, *arguments: Any) -> Any:
        """An instruction such as "fadd", a comparison such as "<", or "llvm.sqrt" and its like."""
        values = [a if isinstance(a, ir.Value) else DOUBLES([float(a)] * LANES) for a in arguments]
        if name.startswith("llvm."):
            kind = ir.FunctionType(DOUBLES, [DOUBLES] * len(values))
            module, name = self.builder.module, f"{name}.v{LANES}f64"
            # That flag lets LLVM turn constant powers into products and roots.
            flags = ("afn",) if "pow" in name else ()
            function = cgutils.get_or_insert_function(module, kind, name)
            return self.builder.call(function, values, fastmath=flags)
        if name[0].isalpha():
            if name == "select" and values[0].type == DOUBLES:  # one truth value, broadcast
                values[0] = self("!=", values[0], 0)
            return getattr(self.builder, name)(*values)
        return self.builder.fcmp_ordered(name, *values)

    def polynomial(self, coefficients: Sequence[float], x: Any) -> Any:
        """By Estrin's scheme, whose steps can overlap. The constant comes last, to round once."""
        first, *terms = coefficients
        power = x
        while len(terms) > 1:
            pairs = (terms[i : i + 2] for i in range(0, len(terms), 2))
            terms = [self("llvm.fmuladd", p[1], power, p[0]) if p[1:] else p[0] for p in pairs]
            power = self("fmul", power, power)
        return self("llvm.fmuladd", terms[0], x, first)

    def split(self, x: Any) -> list[Any]:
        return [self.builder.extract_element(x, ir.IntType(32)(lane)) for lane in range(LANES)]

    def by_lane(self, function: Callable[..., Any], *vectors: Any) -> Any:
        signature = types.float64(*[types.float64] * len(vectors))
        one = functools.partial(self.context.compile_internal, self.builder, function, signature)
        return _joined(self.builder, [*map(one, zip(*map(self.split, vectors), strict=True))])

    def any(self, flags: Any) -> Any:
        bits = ir.IntType(LANES)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(flags, bits), bits(0))

    def folded(self, combine: Callable[..., Any], x: Any) -> Any:
        """All lanes combined into one number, by halves."""
        for half in (4, 2, 1):
            order = ir.VectorType(ir.IntType(32), LANES)([lane ^ half for lane in range(LANES)])
            x = combine(self, x, self.builder.shuffle_vector(x, x, order))
        return self.split(x)[0]


def _minimum(w: Writer, a: Any, b: Any) -> Any:
    return w("select", w("<", a, b), a, b)


def _maximum(w: Writer, a: Any, b: Any) -> Any:
    return w("select", w(">", a, b), a, b)


def _exp(w: Writer, x: Any, less: float = 0.0) -> Any:
    """exp(x) − `less`, from x = n ln 2 + r. Adding 1.5 × 2⁵² leaves n in the lowest bits."""
    n = w("llvm.rint", w("fmul", x, 1 / math.log(2)))
    bits = w("fadd", n, 1.5 * 2**52 + 1023)
    r = w("llvm.fmuladd", n, -6.93147180369123816490e-01, x)
    r = w("llvm.fmuladd", n, -1.90821492927058770002e-10, r)
    rest = w("fmul", r, w.polynomial([1 / math.factorial(i) for i in range(1, 14)], r))
    exponent = w.builder.shl(w.builder.bitcast(bits, INTEGERS), INTEGERS([52] * LANES))
    scale = w.builder.bitcast(exponent, DOUBLES)
    value = w("llvm.fmuladd", scale, rest, w("fsub", scale, less) if less else scale)
    return w("select", w("<", x, -708), 0 - less, w("select", w(">", x, 709), math.inf, value))


@functools.cache
def _erfcx_series() -> list[float]:
    """(x + 4) erfcx(x) in powers of t = (x − 4)/(x + 4), which runs from −1 to 1."""

    def scaled(t: Any) -> Any:
        x = 4 * (1 + t) / (1 - t)
        return (x + 4) * mp.exp(x * x) * mp.erfc(x)

    terms = range(23)  # enough for the last place of a double
    with mp.workdps(40):
        nodes = [mp.cospi((i + mp.mpf(0.5)) / len(terms)) for i in terms]  # Chebyshev's
        powers = mp.matrix([[t**n for n in terms] for t in nodes])
        return [float(c) for c in mp.lu_solve(powers, [scaled(t) for t in nodes])]


def _erfcx(w: Writer, x: Any) -> Any:
    """For x ≥ 0 only."""
    inverse = w("fdiv", 1, w("fadd", x, 4))
    return w("fmul", inverse, w.polynomial(_erfcx_series(), w("llvm.fmuladd", inverse, -8, 1)))


def _erfc(w: Writer, x: Any) -> Any:
    tail = w("fmul", _exp(w, w("fneg", w("fmul", x, x))), _erfcx(w, w("llvm.fabs", x)))
    return w("select", w("<", x, 0), w("fsub", 2, tail), tail)


def _erf(w: Writer, x: Any) -> Any:
    series = [2 * (-1) ** n / (math.pi**0.5 * math.factorial(n) * (2 * n + 1)) for n in range(12)]
    near, size = w("fmul", x, w.polynomial(series, w("fmul", x, x))), w("llvm.fabs", x)
    far = w("llvm.copysign", w("fsub", 1, _erfc(w, size)), x)
    return w("select", w("<", size, 0.5), near, far)


def _tanh(w: Writer, x: Any) -> Any:
    e = _exp(w, w("fmul", w("llvm.fabs", x), -2), less=1.0)
    return w("llvm.copysign", w("fdiv", e, w("fadd", e, 2)), x)


def declared(function: Any, typing: Any, write: Any, argument: Any) -> Any:
    """Give numba a new overload of `function`, and return the function.

    `typing` maps the types of the arguments to a signature, or to None if they do not fit. `write`
    emits the instructions, for any number of arguments of the type `argument`.
    """

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, given: Any, _: Any) -> Any:
            return typing(given)

    templates.infer_global(function, types.Function(Typing))
    extending.lower_builtin(function, types.VarArg(argument))(write)
    return function


def _define(function: Any, work: Any, result: Any = lanes, scalar: Any = None) -> Any:
    """Give `function` its meaning for lanes: an instruction, or a function of a `Writer`.

    With `scalar`, it means that for plain numbers: a function, or `ONE_LANE` for the same work.
    """

    def typing(given: Any) -> Any:
        if any(isinstance(kind, LaneType) for kind in given):
            return result(*(mask if kind == mask else lanes for kind in given))
        return types.float64(*[types.float64] * len(given)) if scalar else None

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        w = Writer(context, builder)
        if signature.return_type == types.float64:
            if scalar is ONE_LANE:
                return w.split(work(w, *(_joined(builder, [x] * LANES) for x in values)))[0]
            return context.compile_internal(builder, scalar, signature, values)
        return w(work, *values) if isinstance(work, str) else work(w, *values)

    return declared(function, typing, write, types.Any if scalar else LaneType)


def _method(name: str, owner: Any, result: Any, write: Callable[..., Any]) -> Any:
    """Give the type `owner` a method that reduces its lanes to one `result`, and return it."""

    @extending.intrinsic
    def reduce(_: Any, x: Any) -> Any:
        return result(x), lambda context, builder, _, values: write(
            Writer(context, builder), *values
        )

    extending.overload_method(LaneType, name, inline="always")(
        lambda x: (lambda x: reduce(x)) if x == owner else None  # type: ignore[call-arg]
    )
    return reduce


@templates.infer_global(operator.getitem)
class _OneLane(templates.AbstractTemplate):
    def generic(self, given: Any, _: Any) -> Any:
        return types.float64(lanes, types.intp) if given[0] == lanes else None


extending.lower_builtin(operator.getitem, LaneType, types.intp)(
    lambda context, builder, _, values: builder.extract_element(*values)
)

for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _code)
    _define(getattr(operator, "i" + _name), _code)
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _code, mask)
_define(operator.and_, "and_", mask)
_define(operator.or_, "or_", mask)
_define(operator.neg, "fneg")
_define(operator.pow, "llvm.pow")
_define(abs, "llvm.fabs")
total = _method(
    "sum", lanes, types.float64, lambda w, x: w.folded(lambda w, a, b: w("fadd", a, b), x)
)
_method("min", lanes, types.float64, lambda w, x: w.folded(_minimum, x))
_method("max", lanes, types.float64, lambda w, x: w.folded(_maximum, x))
_method("any", mask, types.boolean, lambda w, x: w.any(x))

# For each NumPy or SciPy function: its meaning for one number, and for lanes if they can do better.
_FUNCTIONS: dict[Any, tuple[Any, Any]] = {
    np.where: (lambda test, a, b: a if test else b, "select"),
    np.minimum: (lambda a, b: a if a < b else b, _minimum),
    np.maximum: (lambda a, b: a if a > b else b, _maximum),
    np.sqrt: (lambda x: math.sqrt(x), "llvm.sqrt"),
    np.exp: (lambda x: math.exp(x), _exp),
    np.expm1: (lambda x: math.expm1(x), functools.partial(_exp, less=1.0)),
    np.tanh: (lambda x: math.tanh(x), _tanh),
    scipy.special.erf: (lambda x: math.erf(x), _erf),
    scipy.special.erfc: (lambda x: math.erfc(x), _erfc),
    scipy.special.erfcx: (ONE_LANE, _erfcx),
    np.log: (lambda x: math.log(x), None),
    np.log1p: (lambda x: math.log1p(x), None),
    np.sin: (lambda x: math.sin(x), None),
    np.cos: (lambda x: math.cos(x), None),
    np.arctan: (lambda x: math.atan(x), None),
    np.arcsinh: (lambda x: math.asinh(x), None),
    np.arctan2: (lambda y, x: math.atan2(y, x), None),
}
# Those that are polynomials here, with the least argument that each takes.
APPROXIMATED = {
    **dict.fromkeys([np.exp, np.expm1, np.tanh, scipy.special.erf, scipy.special.erfc], -np.inf),
    scipy.special.erfcx: 0.0,
}


@functools.cache
def stand_in(function: Any) -> Any:
    """What compiled code calls in place of a function of NumPy or SciPy, or None."""
    if function not in _FUNCTIONS:
        return None
    scalar, write = _FUNCTIONS[function]
    return _define(lambda: None, write or (lambda w, *x: w.by_lane(scalar, *x)), scalar=scalar)
