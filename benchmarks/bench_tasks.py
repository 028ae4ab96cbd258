"""The ODE for two tasks beside that for one, and for a hidden manifold with its covariance.

The exit status is 1 if two tasks take over 3 times as long as one, or the manifold over 3 s.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import numerics as nm

DIM, TIMES, SGD = 1000, np.linspace(0, 1000, 21), nm.SGD(0.5)


def seconds(*jobs):
    """The least of a few times for each. They take turns, as the machine's speed drifts."""
    times = np.zeros((7, len(jobs)))
    for turn, job in np.ndindex(times.shape):
        start = time.process_time()
        jobs[job]()
        times[turn, job] = time.process_time() - start
    return times.min(axis=0)


def ode(mixture, width):
    network = nm.Network.random(width, DIM, "erf", outputs=mixture.outputs)
    return nm.integrate(mixture, network, SGD, TIMES)


def main():
    tasks = [nm.Mixture.gaussian(nm.Teacher.random(2, DIM, "erf", 0.1, seed)) for seed in (0, 1)]
    ratios = []
    for shares, heads in (([1, 1], False), (["t < 500", "t >= 500"], True), (["t", 100], True)):
        both = nm.Mixture.of_tasks(tasks, shares, heads)
        one, two = seconds(lambda: ode(tasks[0], 4), lambda both=both: ode(both, 4))
        ratios.append(two / one)
        print(f"shares {shares}, heads {heads}: {ratios[-1]:.2f} times one task's {one:.2f} s")
    F, teacher = nm.random_projection(DIM, 250, seed=1), nm.Teacher.random(2, 250, "erf")
    (manifold,) = seconds(lambda: ode(nm.Mixture.hidden_manifold(F, teacher), 2))
    print(f"a hidden manifold, D = {DIM} and L = 250: {manifold:.2f} s")
    return max(ratios) <= 3 and manifold < 3


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(int(not main()))
