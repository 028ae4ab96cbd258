"""The values that the formulas accept."""

from typing import Any

import numpy as np

from numerics.export.runtime.formulas import CONDITIONS, PARAMETERS, RANGES, _conditions, _g, _terms
from numerics.export.runtime.on_numpy import _number, _pointwise, _valid


def _values(given: dict[str, Any]) -> tuple[Any, ...]:
    for name in given.keys() - PARAMETERS.keys():
        raise TypeError(f"unknown parameter {name!r}; the parameters are {list(PARAMETERS)}")
    values = [_number(value) for value in {**PARAMETERS, **given}.values()]
    holds, found = np.array(_conditions(*values)).all(), []
    for (name, ranges), value in zip(RANGES.items(), values, strict=True):
        value = _valid(value, holds, f"these formulas hold only where {CONDITIONS}")
        is_within = np.array([(low <= value) & (value <= high) for low, high in ranges]).any()
        found.append(_valid(value, is_within, f"{name} has been tested only within {ranges}"))
    return tuple(found)


def _constant(given: dict[str, Any], name: str, usual: Any = None) -> Any:
    if given[name] is None and usual is None:
        raise TypeError(f"the rule needs a value for {name}")
    return np.asarray(usual if given[name] is None else given[name], float)


def _cancels(pattern: tuple[str, ...], values: Any) -> Any:
    """Whether a closed form would lose too many digits, since the terms of g cancel."""
    x, factors = np.array([-1.7, -0.6, 0.6, 1.7]), "*".join(pattern).count("g")
    ratio = _pointwise(_terms, x, values).max() / (np.abs(_pointwise(_g, x, values)).max() + 1e-300)
    return ~(ratio < (1e6 if len(pattern) < 3 else 1e10) ** (1 / max(factors, 1)))
