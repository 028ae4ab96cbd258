"""The ODE beside the paper's Monte-Carlo method, and the simulators beside a NumPy loop.

XOR, ReLU, D = 1000, σ² = 0.05, η = 0.1, κ = 0.01. Times are CPU seconds on one thread, once the
code has been generated. The exit status is 1 if a ratio is below its floor; the range shown
runs from the floor to the goal.
"""

import sys
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import numerics as nm

DIM, VARIANCE, ETA, KAPPA = 1000, 0.05, 0.1, 0.01
MIXTURE, SGD = nm.Mixture.xor(DIM, np.sqrt(VARIANCE)), nm.SGD(ETA, KAPPA)
TIMES = np.linspace(0, 1000, 21)


def timed(function, *arguments, repeats=1, **keywords):
    """The result, and the median time."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments, **keywords)
        seconds.append(time.process_time() - start)
    return result, float(np.median(seconds))


def monte_carlo(network, samples=10_000, step=0.1):
    """Euler steps, with fresh samples of the fields for each cluster. Returns the final pmse."""
    rng, y, P = np.random.default_rng(0), MIXTURE.labels[:, None], MIXTURE.priors
    start, T = nm.evaluate(MIXTURE, network), MIXTURE.means @ MIXTURE.means.T
    M, Q, v = (start[name].values.copy() for name in "MQv")
    for _ in range(round(TIMES[-1] / step)):
        values, vectors = np.linalg.eigh(Q)
        sd = np.sqrt(np.maximum(values, 1e-8))
        z = rng.standard_normal((4, network.width, samples))
        fields = vectors * sd @ z + M[:, :, None]
        hidden = np.maximum(fields, 0)
        error = v @ hidden - y
        gated = (fields > 0) * error[:, None]
        a = v * gated.mean(axis=2) * P[:, None]
        B = v[:, None] * np.tensordot(P, gated @ z.mT, 1) / sd @ vectors.T / samples
        N = np.outer(v, v) * np.tensordot(P, gated @ gated.mT, 1) / samples
        u = P @ (hidden @ error[:, :, None])[:, :, 0] / samples
        half = VARIANCE * (a.T @ M + B @ Q) + KAPPA * Q
        M = M - step * ETA * (T @ a + VARIANCE * M @ B.T + KAPPA * M)
        Q = Q - step * ETA * (half + half.T - ETA * VARIANCE**2 * N)
        v = v - step * ETA * (u + KAPPA * v)
    return P @ np.mean(error**2, axis=1) / 2


def numpy_loop(network, steps):
    rng, w, v = np.random.default_rng(0), network.w / np.sqrt(DIM), network.v.copy()
    rate, sigma = ETA / DIM, np.sqrt(VARIANCE)
    for cluster in rng.integers(4, size=steps):
        x = rng.normal(0, sigma, DIM) + MIXTURE.means[cluster]
        fields = w @ x
        hidden = np.maximum(fields, 0)
        error = v @ hidden - MIXTURE.labels[cluster]
        w *= 1 - rate * KAPPA
        w -= (rate * error * v * (fields > 0))[:, None] * x
        v -= rate * (error * hidden + KAPPA * v)


def report(job, ours, baseline, unit, floor, goal):
    ratio = baseline / ours
    print(f"{job}: {ours:.3g} {unit} against {baseline:.3g}: {ratio:.0f}× ({floor} to {goal})")
    return ratio >= floor


def main():
    met = []
    for width, floor, goal in ((4, 500, 1000), (8, 130, 400)):
        # The work depends on the start, so take the median of several.
        networks = [nm.Network.random(width, DIM, seed=seed) for seed in range(5)]
        nm.integrate(MIXTURE, networks[0], SGD, TIMES)
        runs = [timed(nm.integrate, MIXTURE, network, SGD, TIMES) for network in networks]
        pmse, baseline = timed(monte_carlo, networks[0])
        seconds = [seconds for _, seconds in runs]
        met.append(report(f"ODE, K = {width}", np.median(seconds), baseline, "s", floor, goal))
        print(f"  from {min(seconds):.3g} to {max(seconds):.3g} s over the starts")
        print(f"  final pmse {runs[0][0].pmse[-1]:.5f} against {pmse:.5f}")
    network = nm.Network.random(8, DIM)
    loop = timed(numpy_loop, network, 50_000, repeats=3)[1] / 50_000
    for method, steps, floor, goal in (("literal", 500_000, 3, 8), ("reduced", 5_000_000, 80, 200)):
        nm.simulate(MIXTURE, network, SGD, [1], method=method)
        seconds = timed(
            nm.simulate, MIXTURE, network, SGD, [steps / DIM], method=method, repeats=3
        )[1]
        met.append(
            report(f"{method} SGD, K = 8", 1e6 * seconds / steps, 1e6 * loop, "µs", floor, goal)
        )
    for name, start, rule in (
        ("logistic loss", nm.Network.random(4, DIM), nm.SGD(ETA, KAPPA, "logistic")),
        ("SiLU", nm.Network.random(4, DIM, "silu"), SGD),
    ):
        usual, seconds = timed(nm.integrate, MIXTURE, start, rule, TIMES, repeats=3)
        with warnings.catch_warnings(action="ignore"):  # of the classification error, not used here
            fine = nm.integrate(MIXTURE, start, rule, TIMES, tolerance=1e-4)
        gap = max(abs(usual[key] - fine[key]).max().item() for key in (*"MQv", "pmse"))
        print(f"ODE, K = 4, {name}: {seconds:.3g} s, and {gap:.0e} from a run at tolerance 1e-4")
        met.append(gap < 1e-3)
    many, few = (
        timed(nm.simulate, MIXTURE, network, SGD, times, repeats=3)[1] for times in (TIMES, [1000])
    )
    print(
        f"reduced SGD to t = 1000, K = 8: scores at 20 more times take {1 - few / many:.0%} of it"
    )
    return int(not all(met))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
