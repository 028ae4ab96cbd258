"""The teachers of all clusters as one table, which is what averages and simulators work with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

import theory
from numerics.checks import Array
from numerics.problem.teacher import Teacher
from theory.dynamics.target import LabelForm
from theory.dynamics.teacher import ridge_symbols


class Labelling(NamedTuple):
    """In cluster α the label is `coefficients[α]` times the features of the `form`.

    `w` has the weights of each field, in units of √D. The first `units` are those of the distinct
    teachers in turn, and any others are combinations of them that a formula holds.

    A field is w·x + `bias` + `hidden`·z, where the standard normals z do not depend on the input.
    """

    form: LabelForm
    w: Array
    units: int
    coefficients: Array
    bias: Array
    hidden: Array

    @classmethod
    def of(cls, teachers: Sequence[Teacher], with_noise: bool = True) -> Labelling:
        """The table for the teacher of each cluster."""
        distinct = list(dict.fromkeys(teachers))
        affine = {t: np.column_stack([t.w / np.sqrt(t.dim), t.offsets]) for t in distinct}
        rows = [row for teacher in distinct for row in affine[teacher]]
        units, first, functions, columns, weights = len(rows), 0, [], list[int](), {}
        for teacher in distinct:
            ridges, terms = teacher.parts
            symbols = ridge_symbols(len(columns) + len(ridges))[len(columns) :]
            renamed = dict(zip(ridge_symbols(len(ridges)), symbols, strict=True))
            weights[teacher] = {term.xreplace(renamed): c for c, term in terms}
            for function, direction in ridges:
                functions.append(function)
                is_own = np.count_nonzero(direction) == 1
                columns.append(first + direction.index(1) if is_own else len(rows))
                rows += [] if is_own else [np.array(direction, float) @ affine[teacher]]
            first += teacher.width
        if is_noisy := with_noise and any(teacher.noise for teacher in distinct):
            functions.append(theory.activation("linear"))
            for teacher in distinct:
                weights[teacher][ridge_symbols(len(functions))[-1]] = teacher.noise
        others = sp.ordered(
            {term for own in weights.values() for term in own if not term.is_Symbol}
        )
        form = LabelForm(len(rows), tuple(functions), tuple(columns), tuple(others), is_noisy)
        table = [
            [weights[teacher].get(term, 0.0) for term in form.features] for teacher in teachers
        ]
        w, bias = np.array(rows)[:, :-1].copy(), np.array(rows)[:, -1].copy()
        return cls(form, w, units, np.array(table), bias, hidden=np.empty((len(w), 0)))
