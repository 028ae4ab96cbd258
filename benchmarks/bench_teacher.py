"""`integrate` beside the erf committee's equations, written by hand and compiled with numba.

The formulas are those of Saad and Solla, "On-line learning in soft committee machines" (1995), with
both second layers at 1 and label noise. The exit status is 1 if mixdyn takes over twice as long.
"""

import sys
import time

import numba
import numpy as np
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

import numerics as nm

DIM, ETA, NOISE = 1000, 0.5, 0.1
TIMES = np.linspace(0, 1000, 21)


@numba.njit
def i3(C, a, b, c):
    """E g′(a) b g(c)."""
    det = (1 + C[a, a]) * (1 + C[c, c]) - C[a, c] ** 2
    return 2 / np.pi * (C[b, c] * (1 + C[a, a]) - C[a, b] * C[a, c]) / (1 + C[a, a]) / np.sqrt(det)


@numba.njit
def i4(C, a, b, c, d):
    """E g′(a) g′(b) g(c) g(d), from the covariance of c and d under the weight g′(a) g′(b)."""
    p, q, r = 1 + C[a, a], 1 + C[b, b], C[a, b]
    det = p * q - r * r

    def tilted(i, j):
        cross = C[a, i] * C[b, j] + C[b, i] * C[a, j]
        return C[i, j] - (q * C[a, i] * C[a, j] + p * C[b, i] * C[b, j] - r * cross) / det

    ratio = tilted(c, d) / np.sqrt((1 + tilted(c, c)) * (1 + tilted(d, d)))
    return 4 / np.pi**2 * np.arcsin(ratio) / np.sqrt(det)


@numba.njit
def by_hand(Q, R, T, eta, noise):
    """dQ/dt and dR/dt."""
    K, M = R.shape
    C = np.vstack((np.hstack((Q, R)), np.hstack((R.T, T))))
    sign = np.concatenate((-np.ones(K), np.ones(M)))
    drift = np.zeros((K, K + M))
    for k in range(K):
        for b in range(K + M):
            for c in range(K + M):
                drift[k, b] += eta * sign[c] * i3(C, k, b, c)
    dQ = drift[:, :K] + drift[:, :K].T
    for k in range(K):
        for l in range(k + 1):
            total = noise**2 * 2 / np.pi / np.sqrt((1 + Q[k, k]) * (1 + Q[l, l]) - Q[k, l] ** 2)
            for c in range(K + M):
                for d in range(c + 1):
                    total += (1 if c == d else 2) * sign[c] * sign[d] * i4(C, k, l, c, d)
            dQ[k, l] += eta**2 * total
            dQ[l, k] = dQ[k, l]
    return dQ, drift[:, K:].copy()


@numba.njit
def flat_rates(_, y, T, K):
    dQ, dR = by_hand(y[: K * K].reshape(K, K), y[K * K :].reshape(K, -1), T, ETA, NOISE)
    return np.concatenate((dQ.ravel(), dR.ravel()))


def solved(start, rtol):
    """Q and R at each time, as rows."""
    y, more = np.append(start.Q, start.R), (start.T.values, start.sizes["unit"])
    span = 0, TIMES[-1]
    return solve_ivp(
        flat_rates, span, y, "DOP853", TIMES, args=more, rtol=rtol, atol=rtol / 100
    ).y.T


def timed(job):
    """The result, and the least of a few times once it is compiled."""
    seconds = []
    for _ in range(6):
        start, result = time.process_time(), job()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def compared(width, teacher_width):
    mixture = nm.Mixture.gaussian(nm.Teacher.random(teacher_width, DIM, "erf", NOISE))
    network = nm.Network(nm.Network.random(width, DIM).w, np.ones(width), "erf")
    start, sgd = nm.evaluate(mixture, network), nm.SGD(ETA, eta_v=0)
    truth, (rows, baseline) = solved(start, 1e-13), timed(lambda: solved(start, 1e-8))
    allowed = np.abs(rows - truth).max()
    for rtol in 10.0 ** -np.arange(6, 13, 0.25):
        found = nm.integrate(mixture, network, sgd, TIMES, rtol=rtol)
        ours = np.hstack([found[name].values.reshape(len(TIMES), -1) for name in "QR"])
        if (error := np.abs(ours - truth).max()) <= allowed:
            break
    seconds = timed(lambda: nm.integrate(mixture, network, sgd, TIMES, rtol=rtol))[1]
    print(
        f"K = {width}, M = {teacher_width}: {seconds:.3g} s against {baseline:.3g}: "
        f"{seconds / baseline:.2f}× (2 to 1); errors {error:.0e} against {allowed:.0e}"
    )
    return error <= allowed and seconds <= 2 * baseline


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(int(not all([compared(2, 2), compared(8, 4)])))
