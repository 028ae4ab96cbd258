"""The slopes B of a rule's drives s, with no derivative and so no delta function.

Stein's lemma gives BL = E[s zᵀ]. But that sum has the rule's error however little the fields vary
along z, which would be a force on weights that are not there. So along narrow axes a `share` of B
comes from a difference instead, with a `step`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.gaussian.fields import Fields
from numerics.gaussian.lines import Laws
from theory.rules.steps import Signal

Averages = dict[str, Array]
Average = Callable[[Laws], Averages]


class Slopes(NamedTuple):
    """Those of some `drives`, for `fields` whose laws have that `turn`."""

    drives: list[Signal]
    fields: Fields
    turn: Array
    share: Array
    step: float

    def by_shifting(self, found: Averages, laws: Laws, average: Average) -> Averages:
        """What was `found`, and each B. The mean moves along one narrow axis at a time."""
        (case, axis), parts = np.nonzero(self.share), {}
        if len(case) and self.drives:
            both = Laws(*(np.concatenate([part[case]] * 2) for part in laws))
            moves = self.step * self._units[case] * self.fields.axes[case, :, axis]
            moved = average(both._replace(mean=both.mean + np.vstack([moves, -moves])))
            for drive in self.drives:
                ahead, behind = np.split(moved[drive.mean], 2)
                parts[drive] = np.zeros((*found[drive.mean].shape, self.share.shape[1]))
                parts[drive][case, :, axis] = self.share[case, axis, None] * (ahead - behind)
        return self._whole(found, parts)

    def by_widening(self, found: Averages, laws: Laws, average: Average) -> Averages:
        """The same at a cost that does not grow with the number of narrow axes: on the same points,
        the fields are once widened and once narrowed along them all."""
        roots, parts = np.sqrt(self.share), {}
        if roots.any() and self.drives:
            move = (
                self.fields._replace(sd=self._units, sizes=self.step * roots).laws(self.turn).root
            )
            both = Laws(*(np.concatenate([part, part]) for part in laws))
            moved = average(both._replace(root=both.root + np.vstack([move, -move])))
            for drive in self.drives:
                wide, narrow = np.split(moved[f"hz{drive.number}"], 2)
                parts[drive] = (wide - narrow) @ self.turn.mT * roots[:, None]
        return self._whole(found, parts)

    @property
    def _units(self) -> Array:
        return np.where(self.fields.sd > 0, self.fields.sd, 1.0)

    def _whole(self, found: Averages, differences: dict[Signal, Array]) -> Averages:
        sizes, rank = self.fields.sizes, self.turn.shape[1]
        stein = (1 - self.share) / np.where(sizes > 0, sizes, np.inf)
        back = self.fields.axes.mT / self._units[:, None]
        for drive in self.drives:
            along = found[f"hz{drive.number}"] @ self.turn.mT * stein[:, None, :rank]
            found[drive.slope] = along @ back[:, :rank]
            if drive in differences:
                found[drive.slope] += differences[drive] @ back / (2 * self.step)
        return found
