"""The intervals on which activations are smooth, as tables for the kernel in `panels`."""

import functools

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.gaussian.panels import Cells
from numerics.gaussian.quadrature import panel_ends
from theory import Activation, x
from theory.activations.vetting import degree


@functools.lru_cache(maxsize=256)
def cells_of(functions: tuple[Activation, ...], octaves: int, fit: float) -> Cells | None:
    """Cells on which polynomials match each function and its slope to the tolerance `fit`, out
    to ±2 to the power `octaves`. None if that takes too many.

    Each function has two rows, and all rows are padded to one length.
    """
    each = [cells for function in functions if (cells := _cells(function, octaves, fit))]
    if len(each) < len(functions):
        return None
    spare = [
        [(0, 0), (0, max(c.ends.shape[1] for c in each) - cells.ends.shape[1])] for cells in each
    ]
    ends = [np.pad(cells.ends, more, "edge") for cells, more in zip(each, spare, strict=True)]
    spans = [np.pad(cells.spans, more) for cells, more in zip(each, spare, strict=True)]
    return each[0]._replace(ends=np.vstack(ends), spans=np.vstack(spans))


@functools.lru_cache(maxsize=256)
def polynomial_pieces(g: Activation) -> Array:
    """The ends of each interval on which g is a polynomial that a panel's nodes fit exactly."""
    kinks = activations.kinks(g)
    exact = [branch.is_polynomial(x) and degree(branch) < 8 for branch in g.pieces().branches]
    return np.column_stack([[-np.inf, *kinks], [*kinks, np.inf]])[np.array(exact, bool)]


@functools.lru_cache(maxsize=256)
def _cells(g: Activation, octaves: int, fit: float) -> Cells | None:
    """The two rows of one function. A branch that is a polynomial is a single cell."""
    kinks = np.array(activations.kinks(g))
    polynomial = polynomial_pieces(g)
    functions = [activations.function(g, order) for order in (0, 1)]
    try:
        ends = panel_ends(functions, activations.landmarks(g), 2.0**octaves, fit)
    except OverflowError:
        return None
    for low, high in polynomial:
        ends = ends[(ends <= low) | (ends >= high)]
    ends = np.array([[-np.inf, *ends, np.inf], [-np.inf, *-ends[::-1], np.inf]])
    widths = np.diff(ends)
    is_kink = [np.isin(side * row[1:], kinks) for side, row in zip((1, -1), ends, strict=True)]
    spans = np.where(is_kink, 0, np.minimum(widths, np.roll(widths, -1, axis=1)))
    return Cells(ends, spans, polynomial, np.zeros(0, int))
