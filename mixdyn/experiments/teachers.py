"""The [teacher] and [start] tables of an experiment."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import numerics as nm
from mixdyn.experiments.values import Real, Reals, Rows, Section, Whole, setting
from numerics.errors import InputError


class TeacherKeys(Section):
    """With any of these, a teacher from `Teacher.random` labels the mixture."""

    width: Whole | None = setting(None, "The teacher's fields: 1, or as many as v or formula has.")
    activation: str | None = setting(None, "Its activation; by default the network's.")
    formula: str | None = setting(None, "In place of units, a function of x1, x2, and so on.")
    v: Reals | None = setting(None, "Its second layer; ones by default.")
    noise: Real | None = setting(None, "The standard deviation of Gaussian noise on the labels.")
    bias: Reals | None = setting(None, "What is added to each of its fields.")
    seed: Whole | None = setting(None, "The seed of its weights.")
    each: bool | None = setting(None, "Give each cluster an independent teacher.")

    def labelled(
        self, mixture: nm.Mixture, activation: str, mixing: Sequence[float] = (1,)
    ) -> nm.Mixture:
        """The mixture with the teacher's labels, if there is one. Its weights are a `mixing` of
        those of orthogonal teachers."""
        if not self.settings():
            return mixture
        named = map(int, re.findall(r"\b[xX](\d+)\b", self.formula or ""))
        width = self.width if self.width is not None else max(1, len(self.v or ()), *named)
        g = self.activation or (None if self.formula else activation)

        def teacher(cluster: int) -> nm.Teacher:
            seed, dim = (self.seed or 0) + cluster * 2**32, mixture.teacher_dim
            orthogonal = nm.Teacher.random(width * len(mixing), dim, seed=seed).w
            w = np.tensordot(mixing, orthogonal.reshape(len(mixing), width, dim), 1)
            return nm.Teacher(w, self.v, g, self.noise or 0.0, formula=self.formula, bias=self.bias)

        return mixture.with_labels(
            [*map(teacher, range(mixture.clusters))] if self.each else teacher(0)
        )


class StartKeys(Section):
    q: Rows | None = setting(None, "Start from these overlaps Q, as in [[1, 0], [0, 1]].")
    r: Rows | None = setting(None, "With Q: the overlaps R with the teacher, a row for each unit.")
    m: Rows | None = setting(None, "With Q: the overlaps M, a row for each cluster.")
    v: Reals | None = setting(
        None, "The second layer to start from: one value, or one for each unit."
    )

    def applied(self, mixture: nm.Mixture, network: nm.Network, seed: int) -> nm.Network:
        """The random `network`, with what is given here in place of its own."""
        v: Any = self.v * network.width if self.v and len(self.v) == 1 else self.v
        if v and mixture.tasks.heads:  # they all start alike
            v = [[weight] * mixture.tasks.count for weight in v]
        if self.q is None and (self.r or self.m):
            raise InputError("a start given by R or M also needs Q")
        if self.q is None:
            return nm.Network(network.w, v, network.activation, network.bias) if v else network
        if len(self.q) != network.width:
            raise InputError(f"Q has {len(self.q)} rows, but the width is {network.width}")
        layers = v or network.v, network.activation, network.bias
        return nm.Network.from_overlaps(mixture, self.q, self.r, self.m, *layers, seed)
