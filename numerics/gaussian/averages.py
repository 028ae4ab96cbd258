"""The averages within each cluster that drive the ODE, and which method gives them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.closed_forms import noise_is_closed
from numerics.codegen.equations import Names
from numerics.codegen.steps import Step, move
from numerics.gaussian.joint import Joint
from numerics.gaussian.normal import FINE
from numerics.gaussian.tabulated import Tabulated
from theory import Activation
from theory.dynamics.averages import factors_in, slopes_in
from theory.dynamics.integrands import average_shapes, has_kinks
from theory.dynamics.loss import Y, read_loss
from theory.dynamics.model import Model
from theory.rules.words import SLOPE, H

FEW_UNITS = 12  # a line costs K³, so beyond this width plain points do more for their cost
POINTS_PER_LINE, MOST_POINTS = 16, 2**13  # for a rule of plain points


class Use(NamedTuple):
    """The effort that suits a use of the averages."""

    most_terms: int  # in closed forms of three or four fields
    lines: int  # in a rule for all averages
    lines_for_noise: int  # in a rule for N alone, which counts for less
    tolerance: float  # along each line


SINGLE = Use(8000, 2048, 2048, 1e-8)  # a single evaluation, which may take long
SOLVER = Use(2000, 512, 64, 1e-5)  # the many of a trajectory
ROOTS = Use(2000, 512, 64, 1e-12)  # Newton's method, which needs continuous averages

Plan = tuple[Tabulated | Joint, ...]


def plan(
    g: Activation,
    model: Model,
    width: int,
    names: Names,
    use: Use,
    *,
    level: int = FINE,
    tables: bool = True,
    centred: bool = False,
) -> Plan:
    """Divide the named averages between tables of moments and a joint integral over all fields.

    Without `tables`, all come from the joint integral. `level` and `centred` go to `Tabulated`.
    """
    drift = tuple(name for name in names if name not in model.rule.noises)
    # The drift comes by one method or the other, and N from tables only if the drift does.
    choices = (names, drift) if tables else ()
    tabulated = next((own for own in choices if _has_tables(g, model, width, own, use)), ())
    if tabulated and any(factors_in(model, name) > 2 for name in drift):
        level = FINE  # only N can do with less
    has_jumps, is_narrow = has_kinks(g, model), width <= FEW_UNITS
    lines = is_narrow if use is SINGLE else has_jumps and (is_narrow or use is ROOTS)
    count = use.lines_for_noise if tabulated else use.lines
    rule = Joint(
        g,
        model,
        names=tuple(name for name in names if name not in tabulated),
        count=count if lines else min(POINTS_PER_LINE * count, MOST_POINTS),
        lines=lines,
        tolerance=use.tolerance,
        control=_control(g, model, width, drift) if use is SOLVER and not tabulated else None,
    )
    parts = Tabulated(g, model, tabulated, level, centred), rule
    # A rule without signals has no averages, but the plan still says what the model is.
    return tuple(part for part in parts if part.names) or parts[:1]


def _has_tables(g: Activation, model: Model, width: int, names: Names, use: Use) -> bool:
    """Whether tables of moments give these averages exactly, at a fair cost."""
    factors = max((factors_in(model, name) for name in names), default=0)
    if factors == math.inf:
        return False
    # The slope of a power of g′ would multiply a delta by the jump that it comes from.
    drives = (drive for drive in model.rule.drives if drive.slope in names)
    if any(slopes_in(drive) > 1 for drive in drives) and activations.deltas(g, 2):
        return False
    tables = Tabulated(g, model, names)
    if factors > 2:
        is_cheap = noise_is_closed(g, width, use.most_terms, smooth_steps=use is SINGLE)
        if not (is_cheap and tables.is_closed):
            return False
    return all(tables.with_label.values())


def _control(g: Activation, model: Model, width: int, drift: Names) -> Tabulated | None:
    """The drift under the squared loss, if it has closed forms and is linear in the slope."""
    squared, twice = replace(model, loss=read_loss("squared")), {H: 2 * H, SLOPE: 2 * SLOPE}
    formulas = [signal.formula for signal in model.rule.signals]
    is_linear = all(not f.has(Y) and (f.xreplace(twice) - 2 * f).expand() == 0 for f in formulas)
    if model.target.has_teacher or not is_linear or any(factors_in(squared, n) > 2 for n in drift):
        return None
    tables = Tabulated(g, squared, drift)
    return tables if _has_tables(g, squared, width, drift, SOLVER) and tables.is_closed else None


class Workspace:
    """The arrays that a plan reads and fills, by their names in generated code.

    The "law" holds the "mean" and the "cov" of the fields of all rows: the network's, those of the
    rule's own vectors, and any teacher's. A slope B has a column for each. Whatever else the rule's
    signals read is `given`, as are any arrays that the caller has already. With heads, `tasks` has
    that of each cluster.
    """

    def __init__(
        self, parts: Plan, y: Array, width: int, shared: bool, tasks: Any = None, **given: Any
    ) -> None:
        clusters, model, self.parts = len(y), parts[0].model, parts
        rule, form = model.rule, model.target.form
        fields = width * len(rule.vectors) + (form.width if form else 0)
        outputs = y.shape[1:] if model.target.many_outputs else ()
        shapes = {"loss": ()} | average_shapes(model, width, outputs)
        shapes |= {drive.slope: (width, fields) for drive in rule.drives}
        self.arrays: dict[str, Any] = {n: np.zeros((clusters, *axes)) for n, axes in shapes.items()}
        self.arrays |= {"v": np.zeros((width, *outputs)), "y": y, "shared": shared, "units": width}
        self.arrays |= given | {"given": given}
        law = self.arrays["law"] = np.zeros(clusters * fields * (1 + fields))
        self.arrays["mean"] = law[: clusters * fields].reshape(clusters, fields)
        self.arrays["cov"] = law[clusters * fields :].reshape(clusters, fields, fields)
        self.steps: list[Step] = []
        if model.target.has_heads:
            v = self.arrays["v"] = given.get("v", np.zeros((width, tasks.max() + 1)))
            self.arrays |= {"head": np.zeros((clusters, width)), "member": np.eye(len(v.T))[tasks]}
            places = np.arange(v.size).reshape(v.shape).T[tasks]
            self.steps.append(move(v, self.arrays["head"], places))
        self.steps += [step for part in parts for step in part.steps(self.arrays)]

    def __call__(self, mean: Array, cov: Array, v: Array) -> dict[str, Array]:
        """The arrays for fields with these moments. The next call overwrites them."""
        self.arrays["mean"][:], self.arrays["cov"][:], self.arrays["v"][:] = mean, cov, v
        for step in self.steps:
            step()
        return self.arrays

    @property
    def methods(self) -> dict[str, str]:
        """How each table or average was last computed."""
        return {name: how for part in self.parts for name, how in part.methods(self.arrays).items()}
