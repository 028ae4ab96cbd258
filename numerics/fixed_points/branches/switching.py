"""How branches leave a branch point, and how they reach one."""

from collections.abc import Iterator

import numpy as np

from numerics.checks import Array
from numerics.fixed_points.branches.curves import SHRINKS, Arc, Node, at_place
from numerics.fixed_points.branches.families import Family
from numerics.fixed_points.motion import FADED


def headings(node: Node, multiplicity: int, arc: Arc) -> Iterator[Array]:
    """Directions of the eigenvalues that cross at a node, at right angles to its arc."""
    flow = node.fixed.flow
    moving = flow.moving(flow.with_free_outer_row(node.x))
    here, later = (
        n.fixed.flow.jacobian(flow.with_free_outer_row(n.x))[:, moving] for n in (node, arc.end)
    )
    _, sizes, rows = np.linalg.svd(here[moving])
    soft = rows[sizes < 100 * node.eigenvalues.flat]
    if len(soft) > multiplicity:
        # Flat directions are soft too, but stay so along the branch.
        soft = np.linalg.svd(soft @ later.T)[0].T[:multiplicity] @ soft
    kernel = np.zeros((len(soft), len(node.point)))
    kernel[:, np.flatnonzero(moving)] = soft
    rng, chord = np.random.default_rng(0), arc.end.point - arc.start.point
    for _ in range(min(3 * len(kernel) - 2, 6)):
        heading = rng.standard_normal(len(kernel)) @ kernel
        heading -= chord * (heading @ chord) / (chord @ chord)
        yield from (sign * heading / np.linalg.norm(heading) for sign in (1, -1))


def leads_to(node: Node, target: Array) -> bool:
    """Whether the curve through a node heads for a branch point, as a line or a parabola from there
    would. Close by, rounding decides the tangent."""
    chord = node.point - target
    length = float(np.linalg.norm(chord))
    return length < 0.02 or bool(abs(node.tangent @ chord) > 0.85 * length)


def where_unit_vanishes(family: Family, node: Node) -> Node | None:
    """Where a unit that is fading at this node reaches zero. Its square falls linearly."""
    flow = node.fixed.flow
    sizes, speeds = flow.sizes(node.x), node.shrinking()
    if not (fading := (sizes < FADED) & (speeds > SHRINKS)).any():
        return None
    place = node.place + node.tangent[-1] * np.min(sizes[fading] / speeds[fading]) / 2
    point = at_place(family, np.append(flow.without_tiny_parts(node.x, 3 * FADED), place))
    return None if point is None else Node.at(family, point, np.eye(len(point))[-1])
