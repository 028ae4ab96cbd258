"""The [tasks] table of an experiment."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from mixdyn.experiments.values import Real, RealOrText, Section, as_list, setting
from numerics.checks import Array
from numerics.errors import InputError
from numerics.gaussian.matrices import square_root


class TaskKeys(Section):
    """With any of these, there are several tasks: each is the mixture with a teacher of its own."""

    shares: Annotated[list[RealOrText], BeforeValidator(as_list)] | None = setting(
        None, "Each task's share of the samples, such as 't < 20, t >= 20'."
    )
    heads: bool | None = setting(None, "Give each task a second layer of its own.")
    overlap: Real | None = setting(None, "The overlap of any two tasks' teachers; 0 by default.")
    changes: Annotated[list[dict[str, Any]], BeforeValidator(as_list)] | None = setting(
        None, "For each task, the keys of the mixture and the teacher in which it differs."
    )

    def of_each(self) -> list[dict[str, Any]]:
        """The changes of each task."""
        if not (self.shares or self.changes):
            raise InputError("tasks need shares, such as --shares 't < 20, t >= 20', or changes")
        return self.changes or [{} for _ in self.shares or ()]

    def mixing(self) -> Array:
        """For each task, the amounts of orthogonal teachers that make its own."""
        count, overlap = len(self.of_each()), self.overlap or 0.0
        if not (least := -1 / max(count - 1, 1)) <= overlap <= 1:
            raise InputError(f"the overlap of {count} tasks must lie between {least:g} and 1")
        return square_root(overlap + (1 - overlap) * np.eye(count))
