"""The names of moments, and the entries of their laws."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np


def _merged(factors: Sequence[str], units: Sequence[int]) -> tuple[Any, Any]:
    """The product on each distinct field, in a standard order; and those fields."""
    pairs = sorted(zip(factors, units, strict=True))
    products = {u: "*".join(name for name, own in pairs if own == u) for u in units}
    fields = sorted(products, key=lambda u: (products[u].endswith("f"), products[u], u))
    return tuple(products[u] for u in fields), tuple(fields)


def _entries(mean: Any, cov: Any) -> list[Any]:
    """The means, and the covariances on and above the diagonal. A floor on the variances makes
    parallel and vanishing fields ordinary ones: it moves E g'g' by 2e-8 at most."""
    fields = range(mean.shape[-1])
    pairs = itertools.combinations_with_replacement(fields, 2)
    upper = (cov[..., i, j] + (i == j) * (1e-14 * cov[..., i, j] + 1e-60) for i, j in pairs)
    return [*np.broadcast_arrays(*(mean[..., i] for i in fields), *upper)]


def _law(size: int, entries: Sequence[Any]) -> tuple[Any, Any, Sequence[Any]]:
    """Splits those `entries` into means (n, size), covariances, and the parameters after them."""
    pairs = [*itertools.combinations_with_replacement(range(size), 2)]
    places = [
        size + pairs.index((min(p), max(p))) for p in itertools.product(range(size), repeat=2)
    ]
    mean = np.stack(entries[:size], axis=-1).reshape(-1, size)
    cov = np.stack([entries[place] for place in places], axis=-1).reshape(-1, size, size)
    return mean, cov, entries[size + len(pairs) :]
