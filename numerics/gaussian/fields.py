"""The Gaussian law of a network's fields, kept accurate however much their scales differ."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.gaussian.lines import Laws
from numerics.gaussian.matrices import correlation
from theory.dynamics.integrands import extra_fields
from theory.dynamics.model import Model
from theory.dynamics.target import LabelForm


class Fields(NamedTuple):
    """For each of n cases: the `mean` and `sd` (n, K) of the fields, their correlation matrix as
    axes · diag(sizes²) · axesᵀ with the largest size first, the second layer and the label."""

    mean: Array
    sd: Array
    axes: Array
    sizes: Array
    v: Array
    y: Array

    @classmethod
    def from_cov(
        cls, mean: Array, cov: Array, v: Array, y: Array, form: LabelForm | None
    ) -> Fields:
        """`cov` (n or 1, K, K), v (n or 1, K, outputs) and y (n, outputs) are broadcast.

        With a teacher of that `form` its fields follow the network's, and y holds its coefficients.
        """
        if form:
            mean, chosen, noise = _with_ridges(mean, y, form)
            cov = chosen @ cov @ chosen.mT + noise @ noise.mT
        sd, links = correlation(cov)
        values, axes = np.linalg.eigh(links)
        sizes = np.sqrt(values * (values > 2e-15 * values[:, -1:]))
        return cls._broadcast(mean, sd, axes[..., ::-1], sizes[:, ::-1], v, y)

    @classmethod
    def from_root(
        cls, mean: Array, root: Array, v: Array, y: Array, form: LabelForm | None
    ) -> Fields:
        """The same from a factor (n or 1, K, any) of the covariance, which is never squared."""
        if form:
            mean, chosen, noise = _with_ridges(mean, y, form)
            root = np.dstack([chosen @ root, noise])
        largest = np.abs(root).max(axis=2, keepdims=True)
        rows = root / np.where(largest > 0, largest, 1)
        lengths = np.linalg.norm(rows, axis=2, keepdims=True)
        rows = np.linalg.qr((rows / np.where(lengths > 0, lengths, 1)).mT).R.mT
        square = np.pad(rows, [(0, 0), (0, 0), (0, rows.shape[1] - rows.shape[2])])
        axes, sizes, _ = np.linalg.svd(square)
        sd = (largest * lengths)[..., 0]
        return cls._broadcast(mean, sd, axes, sizes * (sizes > 1e-14 * sizes[:, :1]), v, y)

    @classmethod
    def _broadcast(cls, mean: Array, *parts: Array) -> Fields:
        return cls(mean, *(part.repeat(len(mean) // len(part), axis=0) for part in parts))

    @property
    def ranks(self) -> Array:
        """The number of directions in which the fields vary."""
        return np.count_nonzero(self.sizes, axis=1)

    def chosen(self, cases: Array) -> Fields:
        """Some of the cases."""
        return Fields(*(part[cases] for part in self))

    def laws(self, turn: Array) -> Laws:
        """The fields as mean + root z, where `turn` (n, r, r) takes z to the r largest axes."""
        rank = turn.shape[1]
        root = (self.sd[..., None] * self.axes * self.sizes[:, None])[..., :rank] @ turn
        return Laws(self.mean, root, self.v, self.y)

    def turn_towards(self, direction: Array) -> Array:
        """A `turn` whose lines follow `direction` (n, K), in the axes. The other entries of z come
        by falling variance, so that the best coordinates of a Sobol rule go where they matter."""
        direction = direction / np.abs(direction).max(axis=1, keepdims=True)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        along = direction[:, :, None] * direction[:, None]
        rest = np.eye(direction.shape[1]) - along
        variances = rest * self.sizes[:, None] ** 2 @ rest + 2 * len(along[0]) * along
        return np.linalg.eigh(variances).eigenvectors[..., ::-1]

    def across_kinks(self, directions: Array) -> Array:
        """For each case, the index of the one of the `directions` (m, r) along which the slowest
        field changes most. Lines in that direction cross every kink."""
        rank = directions.shape[1]
        cosines = np.abs((self.axes * self.sizes[:, None])[..., :rank] @ directions.T)
        return np.where(self.sd[..., None] > 0, cosines, 1).min(axis=1).argmax(axis=1)

    def frame_across_kinks(self) -> Array:
        """A `Joint.frame` for these fields, whose first axis crosses every kink."""
        directions = np.random.default_rng(0).standard_normal((64, self.sd.shape[1]))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        # Weighted towards the large axes, since what lies along the lines is integrated exactly.
        best = directions[self.across_kinks(directions)] * (self.sizes + 1e-3)
        return self.axes @ self.turn_towards(best)


def fields_of_integral(model: Model, arrays: dict[str, Any]) -> Fields:
    """Those of each cluster in a `Workspace`. Any "root" of the covariance there is used, for it
    shows the rank."""
    v, y, mean = arrays["v"], arrays["y"], arrays["mean"]
    layers = (arrays["member"] @ v.T)[..., None] if "member" in arrays else v.reshape(1, len(v), -1)
    has_root, cov = "root" in arrays, arrays["cov"][: 1 if arrays["shared"] else None]
    spread, extras = arrays.get("root", cov), extra_fields(model, len(v))
    if extras or len(model.rule.vectors) > 1:
        teacher = range(len(v) * len(model.rule.vectors), mean.shape[1])
        rows = np.array([*_rows_before_teacher(model, len(v)), *teacher])
        chosen = np.equal.outer(rows, np.arange(mean.shape[1]))
        mean, is_drawn = mean @ chosen.T, rows < 0
        if "trace" in extras:
            mean[:, extras["trace"]], is_drawn[extras["trace"]] = arrays["trace"][:, None], False
        draws = np.broadcast_to(np.diag(is_drawn), (len(spread), len(rows), len(rows)))
        spread = chosen @ spread
        spread = np.dstack([spread, draws]) if has_root else spread @ chosen.T + draws
    make = Fields.from_root if has_root else Fields.from_cov
    return make(mean, spread, layers, y.reshape(len(y), -1), model.target.form)


def rows_of_fields(model: Model, width: int, rows: int) -> Array:
    """For each field of the integral, a 1 at the row whose field it is, if there is one."""
    form, places = model.target.form, _rows_before_teacher(model, width)
    if form:
        places += [rows - form.width + column for column in form.columns] + [-1] * form.is_noisy
    return np.equal.outer(places, np.arange(rows)).astype(float)


def _rows_before_teacher(model: Model, width: int) -> list[int]:
    """The row of each unit's field and of the `extra_fields`; −1 for those with none."""
    vectors = 0, *model.rule.read_vectors.values()
    rows = [place * width + unit for place in vectors for unit in range(width)]
    end = max((part.stop for part in extra_fields(model, width).values()), default=width)
    return rows + [-1] * (end - len(rows))


def _with_ridges(mean: Array, y: Array, form: LabelForm) -> tuple[Array, Array, Array]:
    """The means of the network's fields and of one for each ridge; and the matrices that give those
    from all fields, and from the noise. A ridge that a case does not use would raise its rank."""
    chosen, needs = _ridges(form, mean.shape[1])
    used = chosen * (np.column_stack([y != 0, np.ones(len(y), bool)]) @ needs)[..., None]
    return mean @ chosen[:, :-1].T, used[..., :-1], used[..., -1:]


@functools.lru_cache(maxsize=64)
def _ridges(form: LabelForm, fields: int) -> tuple[Array, Array]:
    """The rows that pick the units and the ridges from the fields and the noise; and which of those
    each feature of the label needs, with a last row for the network."""
    width = fields - form.width
    rows = [*range(width), *(width + column for column in form.columns), *[-1] * form.is_noisy]
    needs = [[False] * width + [u in f.free_symbols for u in form.ridges] for f in form.features]
    return np.eye(fields + 1)[rows], np.array([*needs, np.arange(len(rows)) < width])
