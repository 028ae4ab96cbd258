"""Scans, continuations and phase diagrams, each with the answers of `plain_fixed_points`.

A problem is a job, and for some variables of its result the true value and the doubt of that.
"""

import numpy as np
from scipy.optimize import brentq

import numerics as nm
from benchmarks import plain_fixed_points as plain

FORMULAS = {plain.golu: "x*exp(-exp(-x))", plain.silu: "silu"}
DIM = 12


def best_at(scan, kappa):
    here = scan.sel(kappa=kappa)
    return here.isel(branch=int(here.best.argmax("branch")))


def one_unit(rng, g):
    eta, noise, kappa = rng.uniform(0.1, 1.2), rng.uniform(0, 0.5), 10 ** rng.uniform(-2.5, -1.3)
    teacher = nm.Teacher(np.sqrt(DIM) * np.eye(1, DIM), [1], FORMULAS[g], noise)
    model = nm.Mixture.gaussian(teacher), 1, nm.SGD(eta), "kappa", [kappa, 0.06], FORMULAS[g]
    exact = plain.one_unit(eta, kappa, noise, g)
    truth = {name: (exact[name], 1e-12) for name in ("Q", "R", "v", "pmse")}
    return lambda: best_at(nm.scan(*model, starts=8), kappa), truth


def aligned(rng, g):
    sigma, eta, kappa = rng.uniform(0.2, 0.35), rng.uniform(0.1, 1), rng.uniform(0.03, 0.06)
    mixture = nm.Mixture.xor(DIM, sigma)
    network = nm.Network(1.5 * np.sqrt(DIM) * mixture.means, mixture.labels, FORMULAS[g])
    exact = plain.aligned_xor(sigma, eta, kappa, g)

    def job():
        start = nm.fixed_point(mixture, network, nm.SGD(eta, 1.05 * kappa))
        return best_at(nm.continuation(start, "kappa", [kappa, 1.05 * kappa]), kappa)

    return job, {"v": (exact["v"] * plain.LABELS, 3e-10), "pmse": (exact["pmse"], 3e-10)}


def boundary(rng, g):
    """The aligned branch gives way to zero where their objectives cross."""
    sigmas = rng.uniform(0.2, 0.3) + np.array([0, 0.02])

    def lead(kappa):
        inputs, labels, weights = plain.xor_samples(sigmas[0])
        start = 1.5 * np.vstack([plain.CENTRES.T, 0.8 * plain.LABELS])
        x = plain.in_a_plane(inputs, labels, weights, kappa, g, start).reshape(3, 4)
        gap = g(inputs @ x[:2])[0] @ x[2] - labels
        return weights @ gap**2 / 2 + kappa * np.sum(x * x) / 2 - 0.5

    crossing = brentq(lead, *{plain.silu: (0.07, 0.092), plain.golu: (0.09, 0.114)}[g], xtol=1e-14)
    model = nm.Mixture.xor(DIM, 0.3), 4, nm.SGD(0), {"sigma": sigmas, "kappa": [0.07, 0.12]}

    def job():
        found = nm.phase_diagram(*model, FORMULAS[g], starts=8).isel(boundary=0)
        return found.isel(point=int(found.boundary_sigma.argmin("point")))

    return job, {"boundary_kappa": (crossing, 1e-12)}


def drawn(seed):
    kind = (one_unit, aligned, one_unit, boundary)[seed % 4]
    return kind(np.random.default_rng(seed), [*FORMULAS][seed // 4 % 2])
