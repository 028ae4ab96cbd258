"""Checks of arguments. Each error names the argument, what arrived and what was expected."""

import difflib
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from numerics.errors import InputError
from numerics.limits import LIMITS, require_within

Array = NDArray[np.float64]
Progress = Callable[[float], None] | None  # called with the fraction done
T = TypeVar("T")

ROUNDING = 1e-10  # relative asymmetry or negativity that a covariance may owe to rounding


def array(name: str, value: ArrayLike, *ndims: int) -> Array:
    """A read-only copy of `value`: real, finite, not empty, with one of the given ranks."""
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"its type is {given.dtype}")
        require_within("numbers in one array", given.size, f"the size of {name}")
        result = np.array(given, dtype=float, order="C")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    if result.ndim not in ndims:
        ranks = " or ".join(map(str, ndims))
        raise InputError(f"{name} must have {ranks} dimension(s), but has shape {result.shape}")
    if result.size == 0:
        raise InputError(f"{name} is empty: its shape is {result.shape}")
    if not np.isfinite(result).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    result.flags.writeable = False
    return result


def non_negative(name: str, value: Any) -> float:
    """A finite number, zero or more."""
    if isinstance(value, np.ndarray) or hasattr(value, "dims"):
        value = value.item() if value.ndim == 0 else value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be finite and not negative, but is {value}")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number from `least` up to the limit of that name, if there is one."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, but is {value}")
    if name in LIMITS:
        require_within(name, int(value))
    return int(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """One of `options`, in any letter case."""
    options = list(options)
    word = str(value).strip().lower()
    if word in options:
        return word
    close = difflib.get_close_matches(word, options, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}{hint}")


def instance(name: str, value: Any, kind: type[T]) -> T:
    """An object of the given class."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}")
    return value


def times(value: ArrayLike) -> Array:
    """Times that start at zero or later, and increase."""
    result = array("times", value, 1)
    require_within("times", len(result), "the number of times")
    if result[0] < 0:
        raise InputError(f"times must not be negative, but start at {result[0]:g}")
    for i in np.flatnonzero(np.diff(result) <= 0)[:1]:
        raise InputError(f"times must increase, but {result[i + 1]:g} follows {result[i]:g}")
    return result


def eigensystem(name: str, matrix: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors (columns) of a symmetric positive semi-definite matrix."""
    scale = np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > ROUNDING * scale:
        raise InputError(f"{name} must be symmetric")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -ROUNDING * max(values[-1], scale):
        raise InputError(
            f"{name} must be positive semi-definite, but has the eigenvalue {values[0]:.3g}"
        )
    return np.maximum(values, 0.0), vectors
