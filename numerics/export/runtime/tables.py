"""A moment at every tuple of units, from the few that are distinct."""

import functools
import itertools
from typing import Any

import numpy
import numpy as np

from numerics.export.runtime.formulas import MOMENTS, VECTORS
from numerics.export.runtime.on_numpy import _unchecked
from numerics.export.runtime.patterns import _merged


@functools.lru_cache(maxsize=128)
def _layout(factors: tuple[str, ...], K: int, fields: int) -> tuple[dict[Any, Any], Any]:
    """The sets of fields at which each moment is needed, and the place of each entry among them."""
    axes = [range(VECTORS * K, fields) if name.endswith("f") else range(K) for name in factors]
    entries = [_merged(factors, units) for units in itertools.product(*axes)]
    distinct = sorted(set(entries))
    places = {entry: place for place, entry in enumerate(distinct)}
    groups = itertools.groupby(distinct, lambda entry: entry[0])
    sets = {pattern: numpy.array([units for _, units in own]) for pattern, own in groups}
    return sets, numpy.reshape([places[entry] for entry in entries], [*map(len, axes)])


def _table(factors: tuple[str, ...], mean: Any, cov: Any, K: int, values: Any) -> Any:
    """Shape (C, K, ..., K). An axis with the teacher's f runs over its fields, the last."""
    sets, places = _layout(factors, K, len(cov))
    found = [
        _unchecked(MOMENTS[name].formula, mean[:, own], cov[own[..., None], own[:, None]], values)
        for name, own in sets.items()
    ]
    return np.concatenate(found, axis=1)[:, places]
