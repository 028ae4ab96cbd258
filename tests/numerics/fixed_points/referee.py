"""XOR in the plane by plain quadrature. It shares nothing with mixdyn's equations."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

CENTRES = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
LABELS = np.array([1.0, 1, -1, -1])


def samples(sigma, kinks=()):
    """Inputs, labels and weights of a polar rule, split at the angles `kinks`."""
    edges = np.unique(np.append(np.linspace(0, 2 * np.pi, 17), np.mod(kinks, 2 * np.pi)))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = np.diff(edges)[:, None] / 2
    angle, d_angle = (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
    nodes, weights = np.polynomial.legendre.leggauss(64)
    reach = (1 + 9 * sigma) / 2
    radius = reach * (nodes + 1)
    x = (radius[:, None, None] * np.stack([np.cos(angle), np.sin(angle)], -1)).reshape(-1, 2)
    area = np.outer(radius * reach * weights, d_angle).ravel()
    density = np.exp(-((x - CENTRES[:, None]) ** 2).sum(-1) / (2 * sigma**2)) / (
        8 * np.pi * sigma**2
    )
    by_label = [density[y == LABELS].sum(0) * area for y in (1, -1)]
    return np.vstack([x, x]), np.repeat([1.0, -1.0], len(x)), np.concatenate(by_label)


def relu(z):
    return np.maximum(z, 0), 1.0 * (z > 0)


def gelu(z):
    return z * ndtr(z), ndtr(z) + z * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def descent(w, v, sigma, kappa, g=relu, bias=0.0):
    """pmse, and the gradients of the objective in w (2, K), v and the bias."""
    normals = np.arctan2(w[1], w[0])
    x, y, weight = samples(sigma, np.append(normals + np.pi / 2, normals - np.pi / 2))
    value, slope = g(x @ w + bias)
    gap = value @ v - y
    h = (weight * gap)[:, None] * slope * v
    gradients = x.T @ h + kappa * w, (weight * gap) @ value + kappa * v, h.sum(0) + kappa * bias
    return weight @ gap**2 / 2, *gradients


def kappa_star(sigma):
    """Where the Hessian of the aligned ReLU network has a zero for turning an opposite pair apart.

    The output and the Hessian's smooth part are integrated by `samples`, and the delta in g″ along
    the lines on which the units switch.
    """
    x, y, weight = samples(sigma, np.pi / 2 * np.arange(4))
    shape = np.abs(x[:, 0]) - np.abs(x[:, 1])
    A, S = weight @ (y * shape), weight @ shape**2
    t, dt = np.polynomial.legendre.leggauss(100)
    t, dt = (t + 1) * (1 + 9 * sigma) / 2, dt * (1 + 9 * sigma)
    on_axis = np.exp(-(CENTRES[:, :1] ** 2 + (t - CENTRES[:, 1:]) ** 2) / (2 * sigma**2))
    on_axis /= 8 * np.pi * sigma**2

    def softest(kappa):
        s = (A - 4 * kappa) / S
        w, v = np.sqrt(s) * CENTRES.T, np.sqrt(s) * LABELS
        value, slope = relu(x @ w)
        # The modes that are odd under x₂ → −x₂: tilts of the pair on e₁, and unequal sizes on e₂.
        gradient = np.column_stack(
            [
                x[:, 1] * (slope[:, :2] @ v[:2]) / np.sqrt(2),
                x[:, 1] * (slope[:, 2:] @ v[2:]) / np.sqrt(2),
                (value[:, 2] - value[:, 3]) / np.sqrt(2),
            ]
        )
        hessian = gradient.T * weight @ gradient + kappa * np.eye(3)
        gap = s * shape - y
        hessian[0, 0] += (on_axis * (-s * t - LABELS[:, None])).sum(0) @ (t**2 * dt)
        hessian[1, 2] = hessian[2, 1] = hessian[1, 2] + weight @ (gap * np.abs(x[:, 1])) / 2
        return np.linalg.eigvalsh(hessian)[0]

    return brentq(softest, 1e-3, 0.05, xtol=1e-14)


def objective_off_the_plane(size, lift, sigma, kappa):
    """Of the aligned ReLU network once every unit has the weight `lift` along a third axis.

    Given that third input, the two pairs of units are independent, with shifted folded normals.
    """
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    shift, sd = lift * sigma * z, size * sigma

    def pair(centre):
        # relu(u + c) + relu(−u + c) = max(|u|, |c|) + c, and the two pairs' c cancel.
        moments = np.zeros((2, len(z)))
        for mean in (centre * size, -centre * size):
            h = (mean - np.abs(shift)) / sd
            tail, density = ndtr(h), np.exp(-(h**2) / 2) / np.sqrt(2 * np.pi)
            moments[0] += mean * tail + sd * density + np.abs(shift) * (0.5 - tail)
            moments[1] += (mean**2 + sd**2) * tail + sd * (mean + np.abs(shift)) * density
            moments[1] += shift**2 * (0.5 - tail)
        return moments * [[size], [size**2]]

    (own, own_square), (other, other_square) = pair(1), pair(0)
    pmse = (own_square + other_square - 2 * own * other - 2 * (own - other) + 1) / 2
    return pmse @ weights / weights.sum() + 2 * kappa * (2 * size**2 + lift**2)
