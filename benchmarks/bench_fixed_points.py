"""Fixed points of XOR, and a scan with its bifurcations.

Times are CPU seconds on one thread, once the code for the activation has been generated. The exit
status is 1 if a target is missed.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import numerics as nm

SIGMA, KAPPA = np.sqrt(0.05), 0.01
KAPPAS = np.geomspace(0.001, 0.3, 100)
POINTS = {
    "K = 4, ReLU": ({}, 1.0),
    "K = 8, ReLU": ({"width": 8}, None),
    "K = 4, GELU": ({"activation": "gelu"}, None),
    "K = 4, ReLU, full ansatz": ({"ansatz": "full"}, None),
    "K = 4, ReLU, full ansatz at eta = 0.1": ({"ansatz": "full", "eta": 0.1}, None),
}
MOST_SECONDS_FOR_A_SCAN = 20.0


def timed(name, target, function, *arguments, **keywords):
    """Print the time and the largest residual. Returns whether both are good enough."""
    start = time.process_time()
    result = function(*arguments, **keywords)
    seconds, residual = time.process_time() - start, float(result.residual.max())
    wanted = f" (target {target:g} s)" if target else ""
    print(f"{name}: {seconds:.2f} s{wanted}, residual {residual:.0e}")
    return residual < 1e-10 and (target is None or seconds < target)


def main():
    met = []
    for name, (settings, target) in POINTS.items():
        nm.xor_fixed_point(SIGMA, 10 * KAPPA, **settings)  # generates the code
        met.append(timed(name, target, nm.xor_fixed_point, SIGMA, KAPPA, **settings))
    name = f"scan of {len(KAPPAS)} values, K = 4, ReLU"
    met.append(timed(name, MOST_SECONDS_FOR_A_SCAN, nm.kappa_scan, SIGMA, KAPPAS))
    return int(not all(met))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
