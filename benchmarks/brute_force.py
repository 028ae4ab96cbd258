"""Rates and scores by brute force over the inputs. Nothing here comes from mixdyn.

It averages the SGD step itself, without Stein's lemma or any moment. In one or two dimensions it
uses a dense product rule, once along each axis; in more, eight Sobol rules.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erf, expit, logsumexp, ndtr, ndtri, softmax
from scipy.stats import qmc


def bell(u):
    return np.exp(-u * u / 2) / np.sqrt(2 * np.pi)


class Unit(NamedTuple):
    value: object
    slope: object
    marks: tuple  # fields at which panels must end
    period: float = np.inf


CURVED = tuple(np.outer([-1, 1], [0, 0.4, 0.8, 1.3, 2, 3, 4, 6, 9, 13, 19, 28, 40]).ravel())
UNITS = {
    "relu": Unit(lambda u: np.maximum(u, 0), lambda u: 1.0 * (u > 0), (0,)),
    "abs": Unit(np.abs, np.sign, (0,)),
    "hardtanh": Unit(lambda u: np.clip(u, -1, 1), lambda u: 1.0 * (np.abs(u) < 1), (-1, 1)),
    "elu": Unit(
        lambda u: np.where(u > 0, u, np.expm1(np.minimum(u, 0))),
        lambda u: np.exp(np.minimum(u, 0)),
        CURVED,
    ),
    "erf": Unit(lambda u: erf(u / 2**0.5), lambda u: 2 * bell(u), CURVED),
    "tanh": Unit(np.tanh, lambda u: 1 - np.tanh(u) ** 2, CURVED),
    "sigmoid": Unit(expit, lambda u: expit(u) * expit(-u), CURVED),
    "gelu": Unit(lambda u: u * ndtr(u), lambda u: ndtr(u) + u * bell(u), CURVED),
    "silu": Unit(lambda u: u * expit(u), lambda u: expit(u) * (1 + u * expit(-u)), CURVED),
    "sin": Unit(np.sin, np.cos, (), 2 * np.pi),
    "exp(-x^2)": Unit(lambda u: np.exp(-u * u), lambda u: -2 * u * np.exp(-u * u), CURVED),
    "max(0, 1 - abs(x))": Unit(
        lambda u: np.maximum(0, 1 - np.abs(u)), lambda u: -np.sign(u) * (np.abs(u) < 1), (-1, 0, 1)
    ),
}


def huber(gap):
    return np.where(np.abs(gap) < 1, gap**2 / 2, np.abs(gap) - 0.5).sum(-1)


# The value and the slope for outputs (…, n), and the margins at which panels must end.
STEEP = (0, -1, 1, -3, 3, -6, 6, -12, 12, -25, 25)
LOSSES = {
    "squared": (lambda p, y: ((p - y) ** 2).sum(-1) / 2, lambda p, y: p - y, (0,)),
    "logistic": (
        lambda p, y: np.logaddexp(0, -y * p).sum(-1),
        lambda p, y: -y * expit(-y * p),
        STEEP,
    ),
    "cross_entropy": (
        lambda p, y: logsumexp(p, -1) - p @ y,
        lambda p, y: softmax(p, -1) - y,
        STEEP,
    ),
    "hinge": (lambda p, y: np.maximum(0, 1 - y * p).sum(-1), lambda p, y: -y * (y * p < 1), (0, 1)),
    "huber": (lambda p, y: huber(p - y), lambda p, y: np.clip(p - y, -1, 1), (0, 2)),
}


class Problem(NamedTuple):
    """Weights are in units of √D, v has a column for each output, and `sd` is each input's."""

    means: np.ndarray
    labels: np.ndarray
    priors: np.ndarray
    sd: np.ndarray
    w: np.ndarray
    v: np.ndarray
    bias: np.ndarray
    activation: str
    loss: str
    eta: float
    kappa: float

    def target(self, cluster):
        outputs, label = self.v.shape[1], self.labels[cluster]
        return np.eye(outputs)[label] if outputs > 1 else np.array([1.0 * label])

    def margins(self, fields, y):
        phi = UNITS[self.activation].value(fields) @ self.v
        return y * phi if len(y) == 1 else phi - np.roll(phi, 1, axis=-1)


def gauss(ends):
    """Nodes and Gaussian weights on the panels between `ends`, along the last axis."""
    x, weights = np.polynomial.legendre.leggauss(10)
    half = np.diff(ends)[..., None] / 2
    t = (ends[..., :-1, None] + half * (1 + x)).reshape(*ends.shape[:-1], -1)
    return t, (half * weights).reshape(t.shape) * bell(t)


def on_lines(problem, y, origins, along):
    """Nodes t and weights (lines, nodes) for the fields origins + t along."""
    unit = UNITS[problem.activation]
    grid = np.linspace(-9, 9, 19 + int(18 * 4 * np.abs(along).max() / unit.period))
    marks = ((np.reshape(unit.marks, (-1, 1, 1)) - origins) / along).transpose(1, 0, 2)
    ends = np.hstack([np.tile(grid, (len(origins), 1)), marks.reshape(len(origins), -1)])
    ends = np.sort(np.clip(ends, -9, 9))
    ends = ends[:, (np.diff(ends, prepend=-10) > 0).any(axis=0)]
    t = np.sort(np.hstack([ends, gauss(ends)[0]]))
    levels = np.array(LOSSES[problem.loss][2])
    signs = np.sign(problem.margins(origins[:, None] + t[..., None] * along, y)[..., None] - levels)
    line, node, output, level = np.nonzero(np.diff(signs, axis=1))
    low, high, before = t[line, node], t[line, node + 1], signs[line, node, output, level]
    for _ in range(44):
        middle = (low + high) / 2
        margin = problem.margins(origins[line] + middle[:, None] * along, y)
        same = np.sign(margin[np.arange(len(line)), output] - levels[level]) == before
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    place = np.arange(len(line)) - np.searchsorted(line, line)
    roots = np.full((len(origins), place.max(initial=0) + 1), 9.0)
    roots[line, place] = low
    return gauss(np.sort(np.hstack([ends, roots])))


def dense_rule(problem, cluster, variant):
    """Standard normal points and weights in one or two dimensions, with lines along one axis."""
    (finer, axis), y = divmod(variant, 2), problem.target(cluster)
    root = problem.w * problem.sd
    mean = problem.w @ problem.means[cluster] + problem.bias
    if root.shape[1] == 1:
        t, weights = on_lines(problem, y, mean[None], root[:, 0] * (1 - 2 * axis))
        yield t.T * (1 - 2 * axis), weights[0]
        return
    along, across, unit = root[:, axis], root[:, 1 - axis], UNITS[problem.activation]
    marks = np.reshape(unit.marks if len(unit.marks) < 4 else 0, (-1, 1))
    offsets, slopes = ((marks - mean) / along).ravel(), np.tile(-across / along, len(marks))
    with np.errstate(all="ignore"):
        corners = np.subtract.outer(offsets, offsets) / np.subtract.outer(slopes, slopes).T
    grid = np.linspace(-8, 8, 5**finer * (33 + axis + int(16 * np.abs(across).max() / unit.period)))
    s, outer = gauss(np.union1d(grid, corners[np.abs(corners) < 8]))
    for part in np.array_split(np.arange(len(s)), len(s) // 100):
        t, weights = on_lines(problem, y, mean + s[part, None] * across, along)
        z = np.stack(np.broadcast_arrays(t, s[part, None]), axis=-1)[..., :: 1 - 2 * axis]
        weights = outer[part, None] * weights
        yield z[weights > 0], weights[weights > 0]


def sobol_rule(problem, cluster, seed, count=2**16):
    cells = qmc.Sobol(len(problem.sd), rng=1000 + seed).random(count)
    yield ndtri(cells + 2.0**-31), np.full(count, 1 / count)


def averaged(problem, rule, variant):
    """The rates of M, Q, v and the biases, and the scores, under one rule."""
    unit, (loss, slope, _) = UNITS[problem.activation], LOSSES[problem.loss]
    sums = dict.fromkeys(("hx", "hh", "h", "f", "pmse", "error", "loss"), 0.0)
    for cluster, (centre, prior) in enumerate(zip(problem.means, problem.priors, strict=True)):
        for z, weights in rule(problem, cluster, variant):
            x, y, weights = centre + problem.sd * z, problem.target(cluster), prior * weights
            fields = x @ problem.w.T + problem.bias
            hidden = unit.value(fields)
            phi = hidden @ problem.v
            pull = slope(phi, y)
            h = pull @ problem.v.T * unit.slope(fields)
            if len(y) == 1:
                wrong = np.heaviside(-y * phi, 0.5)[:, 0]
            else:
                best = phi == phi.max(axis=1, keepdims=True)
                wrong = 1 - best @ y / best.sum(axis=1)
            parts = h.T * weights @ x, h.T * weights @ h, weights @ h, hidden.T * weights @ pull
            scores = weights @ LOSSES["squared"][0](phi, y), weights @ wrong, weights @ loss(phi, y)
            sums = {
                name: sums[name] + part for name, part in zip(sums, parts + scores, strict=True)
            }
    eta, kappa, rho = problem.eta, problem.kappa, problem.sd**2
    dw = -eta * (sums["hx"] + kappa * problem.w)
    half = dw * rho @ problem.w.T
    return {
        "M": problem.means @ dw.T,
        "Q": half + half.T + eta**2 * np.mean(rho**2) * sums["hh"],
        "v": -eta * (sums["f"] + kappa * problem.v),
        "bias": -eta * (sums["h"] + kappa * problem.bias),
    } | {name: sums[name] for name in ("pmse", "error", "loss")}


def bayes_error(problem, seed):
    total = 0.0
    for cluster, centre in enumerate(problem.means):
        ((z, weights),) = sobol_rule(problem, cluster, seed)
        squares = np.sum((z[:, None] + (centre - problem.means) / problem.sd) ** 2, axis=2)
        posterior = softmax(np.log(problem.priors) - squares / 2, axis=1)
        by_label = [posterior[:, problem.labels == y].sum(axis=1) for y in set(problem.labels)]
        total += problem.priors[cluster] * weights @ (1 - np.max(by_label, axis=0))
    return total


def mean_and_doubt(estimates, is_dense):
    """The doubt is how far the mean may be off: the dense rules' range, or 5 standard errors."""
    stack = np.array(estimates)
    mean, spread = stack.mean(axis=0), 5 * stack.std(axis=0, ddof=1) / len(stack) ** 0.5
    if is_dense:
        mean, spread = stack[-2:].mean(axis=0), np.ptp(stack, axis=0)
    return mean, np.max(spread) + 1e-13 * np.abs(stack).max()


def reference(problem):
    """Each quantity, with its doubt."""
    waves = np.abs(problem.w * problem.sd).max() / UNITS[problem.activation].period
    is_dense = len(problem.sd) == 1 or (len(problem.sd) == 2 and waves < 2)
    rule, count = (dense_rule, 2) if is_dense else (sobol_rule, 8)
    rules = [averaged(problem, rule, n) for n in range(count)]
    # Where a kink of the loss or the decision boundary turns, both rules may err alike.
    if is_dense and any(np.abs(rules[0][n] - rules[1][n]).max() > 1e-11 for n in rules[0]):
        rules += [averaged(problem, rule, n) for n in (2, 3)]
    found = {name: mean_and_doubt([rule[name] for rule in rules], is_dense) for name in rules[0]}
    if not is_dense:  # one point in all of them may be missing
        found["error"] = found["error"][0], found["error"][1] + 2.0**-18
    return found | {
        "oracle_error": mean_and_doubt([bayes_error(problem, n) for n in range(8)], False)
    }
