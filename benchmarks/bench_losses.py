"""`integrate` under classification losses beside a page of NumPy, and its growth with the size.

ReLU, D = 1000, η = 0.1, κ = 0.01, to t = 1000. The baseline takes fixed midpoint steps in single
precision, each with the next block of one Sobol sequence, and gets B by Stein's lemma. It is
refined until it is as near to a fine solution as mixdyn is. It computes no classification error and
no estimate of its own error, while mixdyn's time includes both. The exit status is 1 if a floor is
missed.
"""

import resource
import sys
import time
import warnings

import numpy as np
from scipy.special import expit, ndtri, softmax
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

import numerics as nm

DIM, VARIANCE, ETA, KAPPA = 1000, 0.05, 0.1, 0.01
TIMES = np.linspace(0, 1000, 21)
XOR = nm.Mixture.xor(DIM, np.sqrt(VARIANCE))
LOGISTIC, ENTROPY = nm.SGD(ETA, KAPPA, "logistic"), nm.SGD(ETA, KAPPA, "cross_entropy")
EFFORTS = (1, 2), (2, 2), (2, 1), (4, 1), (8, 1), (8, 0.5)  # a factor in the points, and the step


def by_numpy(mixture, network, points, step):
    """M and Q at each time."""
    width, P, T = network.width, mixture.priors, mixture.means @ mixture.means.T
    labels = mixture.labels
    y = np.float32(np.eye(labels.max() + 1)[labels] if network.v.ndim > 1 else labels[:, None])
    sequence = qmc.Sobol(width, rng=0)

    def rates(M, Q, v):
        values, vectors = np.linalg.eigh(Q)
        sd, v32 = np.sqrt(np.maximum(values, 1e-10)), np.float32(v)
        z = np.float32(ndtri(sequence.random(points) + 2.0**-31))
        fields = z @ np.float32(vectors * sd @ vectors.T) + np.float32(M[:, None])
        hidden = np.maximum(fields, 0)
        phi = hidden @ v32
        if network.v.ndim > 1:
            slope = softmax(phi, axis=2) - y[:, None]
        else:
            slope = -y[:, None] * expit(-y[:, None] * phi)
        h = slope @ v32.T * (fields > 0)
        a = P[:, None] * h.mean(axis=1)
        B = np.tensordot(P, h.mT @ z, 1) / points @ (vectors / sd @ vectors.T)
        N = np.tensordot(P, h.mT @ h, 1) / points
        u = np.tensordot(P, hidden.mT @ slope, 1) / points
        half = VARIANCE * (a.T @ M + B @ Q) + KAPPA * Q
        return (
            -ETA * (T @ a + VARIANCE * M @ B.T + KAPPA * M),
            -ETA * (half + half.T - ETA * VARIANCE**2 * N),
            -ETA * (u + KAPPA * v),
        )

    w = network.w / np.sqrt(DIM)
    state = mixture.means @ w.T, VARIANCE * w @ w.T, network.v.reshape(width, -1)
    path = [state]
    for lapse in np.diff(TIMES):
        for _ in range(round(lapse / step)):
            middle = [x + step / 2 * rate for x, rate in zip(state, rates(*state), strict=True)]
            state = [x + step * rate for x, rate in zip(state, rates(*middle), strict=True)]
        path.append(state)
    return [np.array([state[i] for state in path]) for i in range(2)]


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def classes(count):
    return nm.Mixture(np.eye(count, DIM), np.arange(count), VARIANCE)


def start(width, outputs=None):
    return nm.Network.random(width, DIM, scale=min(1, np.sqrt(8 / width)), outputs=outputs)


def compared(name, mixture, network, sgd, points):
    nm.integrate(mixture, network, sgd, [1])
    with warnings.catch_warnings(action="ignore"):  # it need not reach that tolerance
        fine = nm.integrate(mixture, network, sgd, TIMES, tolerance=2e-3)

    def error(M, Q):
        return max(np.abs(M - fine.M.values).max(), np.abs(Q - fine.Q.values).max())

    found, seconds = timed(nm.integrate, mixture, network, sgd, TIMES)
    ours = error(found.M.values, found.Q.values)
    for factor, step in EFFORTS:
        theirs, baseline = timed(by_numpy, mixture, network, factor * points, step)
        if error(*theirs) <= ours:
            break
    print(
        f"{name}: {seconds:.3g} s against {baseline:.3g}: {seconds / baseline:.2f}× (2 to 0.3); "
        f"errors {ours:.0e} (stated {found.accuracy_M:.0e}) against {error(*theirs):.0e}",
        flush=True,
    )
    return seconds <= 2 * baseline and ours <= max(found.accuracy_M, found.accuracy_Q)


def growth(name, jobs):
    """The power of the size with which the time grows, from the first job to the last."""
    seconds = {size: timed(nm.integrate, *job, TIMES)[1] for size, job in jobs.items()}
    first, *_, last = seconds
    power = np.log(seconds[last] / seconds[first]) / np.log(last / first)
    times = ", ".join(f"{size}: {value:.3g} s" for size, value in seconds.items())
    print(f"{name} = {times}; the power is {power:.2f}", flush=True)
    return power


def clustered(count):
    means = np.random.default_rng(0).standard_normal((count, DIM)) / np.sqrt(DIM)
    return nm.Mixture(means, np.resize([1, -1], count), VARIANCE)


def square_flow():
    mixture = nm.Mixture.gaussian(nm.Teacher.random(4, DIM, "x^2"))
    network = nm.Network.random(256, DIM, "x^2", scale=0.2)
    sgd = nm.SGD(ETA, gradient_flow=True)
    nm.integrate(mixture, nm.Network.random(2, DIM, "x^2", scale=0.2), sgd, [1])
    seconds = timed(nm.integrate, mixture, network, sgd, TIMES / 10)[1]
    print(f"gradient flow of x², K = 256: {seconds:.3g} s (15 to 3)", flush=True)
    return seconds < 15


def main():
    # The widest job comes first, so that the peak holds nothing of the baseline's.
    nm.integrate(XOR, start(16), LOGISTIC, [1])
    power = growth("K", {k: (XOR, start(k), LOGISTIC) for k in (16, 64, 256)})
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"The process peaked at {megabytes:.0f} MB")
    met = [
        compared("logistic XOR, K = 8", XOR, start(8), LOGISTIC, 1024),
        compared("logistic XOR, K = 40", XOR, start(40), LOGISTIC, 1024),
        compared("ten classes, K = 10", classes(10), start(10, 10), ENTROPY, 256),
        square_flow(),
        growth("clusters", {n: (clustered(n), start(8), LOGISTIC) for n in (4, 16, 64)}) < 1.2,
    ]
    return int(not (all(met) and power < 2 and megabytes < 1000))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
