"""Scans in κ, beside `fsolve` on averages written by hand.

The baseline goes from each κ to the next, from a start that is known to be good. So it finds one
branch, and no stability, bifurcation, classification error or estimate of its own error. Times are
CPU seconds, once the code has been generated. Name jobs to run only those. The exit status is 1 if
a target is missed.
"""

import functools
import sys
import time
import warnings

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

import numerics as nm
from benchmarks import plain_fixed_points as plain

DIM, GOLU = 1000, "x*exp(-exp(-x))"
FEW, MANY = np.geomspace(0.005, 0.2, 12), np.geomspace(0.001, 0.3, 30)
ON_THE_CENTRES = np.vstack([plain.CENTRES.T, plain.LABELS])


def of_a_teacher(width, noise, eta, kappas):
    teacher = nm.Teacher(np.sqrt(DIM) * np.eye(width, DIM), np.ones(width), GOLU, noise)
    nm.scan(nm.Mixture.gaussian(teacher), width, nm.SGD(eta), "kappa", kappas, GOLU)


def of_xor(sigma, activation, eta, loss, kappas):
    nm.kappa_scan(sigma, kappas, 4, activation, eta, loss=loss)


def two_units(kappa, start=((1.0, 0), (0, 1), (1, 1))):
    z, weights = plain.PLANE
    return plain.in_a_plane(z, plain.golu(z)[0].sum(axis=1), weights, kappa, plain.golu, start)


def planar(sigma, g, slope, kappa, start=1.5 * ON_THE_CENTRES):
    return plain.in_a_plane(*plain.xor_samples(sigma), kappa, g, start, slope)


def logistic(phi, y):
    return -y * expit(-y * phi)


job = functools.partial
# For each: our scan, the baseline at one κ, the values of κ, and the target in seconds.
JOBS = {
    "one GoLU": (job(of_a_teacher, 1, 0.3, 1), job(plain.one_unit, 1, noise=0.3), FEW, 5),
    "two GoLUs": (job(of_a_teacher, 2, 0, 0), two_units, FEW, 10),
    "SiLU": (job(of_xor, 0.3, "silu", 0.5, "squared"), job(plain.aligned_xor, 0.3, 0.5), FEW, 15),
    "logistic": (
        job(of_xor, 0.4, "relu", 0, "logistic"),
        job(planar, 0.4, plain.relu, logistic),
        MANY,
        3,
    ),
    "ReLU": (
        job(of_xor, 0.05**0.5, "relu", 0, "squared"),
        job(planar, 0.05**0.5, plain.relu, np.subtract),
        MANY,
        1,
    ),
}


def by_fsolve(solve, kappas):
    start = {}
    for kappa in kappas:
        if (found := solve(kappa=kappa, **start)) is not None:
            start = {"start": found["x"] if isinstance(found, dict) else found}


def seconds(method, *arguments):
    start = time.process_time()
    method(*arguments)
    return time.process_time() - start


def is_met(name):
    scan, solve, kappas, target = JOBS[name]
    scan(kappas[[-8, -7]])  # which generates the code
    ours, theirs = seconds(scan, kappas), seconds(by_fsolve, solve, kappas)
    print(f"{name}: {ours:.2f} s (target {target}) against {theirs:.2f}: {ours / theirs:.1f}×")
    return ours < target


if __name__ == "__main__":
    warnings.simplefilter("ignore", nm.AccuracyWarning)
    with threadpool_limits(1):
        met = [is_met(name) for name in sys.argv[1:] or JOBS]
    sys.exit(int(not all(met)))
