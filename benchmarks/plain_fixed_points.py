"""Fixed points by `fsolve`, with averages on a plain grid. It shares no code with mixdyn.

Each solver follows one branch from a start that is known to be good, and judges no stability.
"""

import itertools

import numpy as np
from scipy.optimize import fsolve
from scipy.special import expit


def golu(u):
    """g and g′."""
    inner = np.exp(-np.maximum(u, -30))
    return u * np.exp(-inner), np.exp(-inner) * (1 + u * inner)


def silu(u):
    return u * expit(u), expit(u) * (1 + u * expit(-u))


def relu(u):
    return np.maximum(u, 0), 1.0 * (u > 0)


def grid(*counts):
    """Standard normals as rows, and their weights: the trapezoid rule, or for few nodes Gauss's."""
    axes = [
        (z := np.linspace(-9, 9, n), np.exp(-z * z / 2))
        if n > 20
        else np.polynomial.hermite_e.hermegauss(n)
        for n in counts
    ]
    nodes, weights = (np.array([*itertools.product(*part)]) for part in zip(*axes, strict=True))
    return nodes, weights.prod(axis=1) / weights.prod(axis=1).sum()


def root(rates, start):
    found, report, *_ = fsolve(rates, start, full_output=True, xtol=1e-13)
    return found if np.abs(report["fvec"]).max() < 1e-11 else None


PLANE = grid(161, 161)


def one_unit(eta, kappa, noise, g=golu, start=(1.2, -4.0, 0.7)):
    """One unit, and a teacher of the same activation with norm 1 and v = 1."""
    (nu, z), weights = PLANE[0].T, PLANE[1]
    label = g(nu)[0]

    def rates(x):
        R, S, v = x[0], np.exp(x[1]), x[2]
        value, slope = g(R * nu + np.sqrt(S) * z)
        gap = v * value - label
        h, N = v * gap * slope, v * v * weights @ ((gap**2 + noise**2) * slope**2)
        across = 2 * np.sqrt(S) * weights @ (h * z) + 2 * kappa * S - eta * N
        return weights @ (h * nu) + kappa * R, across / S**0.5, weights @ (gap * value) + kappa * v

    if (x := root(rates, start)) is None:
        return None
    gap = x[2] * g(x[0] * nu + np.exp(x[1] / 2) * z)[0] - label
    return {
        "x": x,
        "R": x[0],
        "Q": x[0] ** 2 + np.exp(x[1]),
        "v": x[2],
        "pmse": weights @ gap**2 / 2,
    }


def in_a_plane(inputs, labels, weights, kappa, g, start, slope_of_loss=np.subtract):
    """The rows w₁, w₂ and v of a network as η → 0."""

    def rates(x):
        *w, v = x.reshape(3, -1)
        value, slope = g(inputs @ w)
        pull = weights * slope_of_loss(value @ v, labels)
        return np.vstack([inputs.T @ (pull[:, None] * slope * v), pull @ value]).ravel() + kappa * x

    return root(rates, np.ravel(start))


CENTRES, LABELS = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]]), np.array([1.0, 1, -1, -1])
SPACE = grid(41, 41, 6, 6)


def aligned_xor(sigma, eta, kappa, g=silu, start=(1.5, 1.5, 0.02, 0.0, 0.0)):
    """Four units of size m on the centres. The noise S has one value on its diagonal, one for
    opposite units, and one for the rest. By symmetry, one cluster stands for all."""
    z, weights = SPACE
    opposite = np.eye(4)[[1, 0, 3, 2]]

    def matrices(x):
        m, _, own, facing, other = x
        S = own * np.eye(4) + facing * opposite + other * (1 - np.eye(4) - opposite)
        values, axes = np.linalg.eigh(sigma**2 * (m * m * CENTRES @ CENTRES.T + S))
        return S, (axes * np.sqrt(np.abs(values)))[:, ::-1]

    def averaged(table):
        turns = [0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]
        return np.mean([table[np.ix_(turn, turn)] for turn in turns], axis=0)

    def rates(x):
        (S, L), m, v = matrices(x), x[0], x[1] * LABELS
        value, slope = g(m * CENTRES[:, 0] + z @ L.T)
        gap = value @ v - 1
        h = gap[:, None] * slope * v
        weighted = h.T * weights
        B, N = averaged(weighted @ z @ np.linalg.inv(L)), averaged(weighted @ h)
        dm = weighted.sum(axis=1) @ CENTRES[:, 0] / 4 + sigma**2 * m * (B[0, 0] - B[0, 1])
        dS = sigma**2 * (B @ S + S @ B.T - eta * N) + 2 * kappa * S
        return dm + kappa * m, weights * gap @ value @ LABELS / 4 + kappa * x[1], *dS[0, :3]

    if (x := root(rates, start)) is None:
        return None
    gap = g(x[0] * CENTRES[:, 0] + z @ matrices(x)[1].T)[0] @ (x[1] * LABELS) - 1
    return {"x": x, "v": x[1], "pmse": weights @ gap**2 / 2}


def xor_samples(sigma):
    """Inputs, labels and weights in the plane of the centres. Gauss panels end on the axes, where
    aligned ReLUs have their kinks."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    half = (1 + 8 * sigma) / 2
    axis, lengths = half * np.append(nodes - 1, nodes + 1), half * np.tile(weights, 2)
    inputs, areas = np.array([*itertools.product(axis, axis)]), np.outer(lengths, lengths).ravel()
    densities = np.exp(-np.sum((inputs - CENTRES[:, None]) ** 2, axis=2) / (2 * sigma**2))
    by_label = densities.reshape(2, 2, -1).sum(axis=1) * areas / (8 * np.pi * sigma**2)
    return np.vstack([inputs, inputs]), np.repeat([1.0, -1.0], len(inputs)), by_label.ravel()
