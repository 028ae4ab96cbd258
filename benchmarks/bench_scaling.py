"""How time and memory grow with the width, the dimension and the length of a run.

Times are CPU seconds on one thread. Memory is the peak that NumPy and Python allocate during the
call, measured in a second call because tracing slows it.
"""

import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import numerics as nm

XOR, SGD = nm.Mixture.xor(1000, np.sqrt(0.05)), nm.SGD(0.1, 0.01)


def cost(function, *arguments, **keywords):
    """The result, and its seconds and megabytes as text."""
    tracemalloc.start()
    function(*arguments, **keywords)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    result = function(*arguments, **keywords)
    return result, f"{time.process_time() - start:6.2f} s {peak / 1e6:5.1f} MB"


def widths():
    print("XOR to t = 1000")
    for width in (4, 8, 16, 32, 64):
        network = nm.Network.random(width, 1000, scale=min(1, np.sqrt(8 / width)))
        nm.integrate(XOR, network, SGD, [1])
        result, ode = cost(nm.integrate, XOR, network, SGD, [100, 1000])
        runs, sgd = cost(nm.simulate, XOR, network, SGD, [100, 1000])
        noise = result.attrs.get("accuracy_N") or result.attrs["accuracy_I4"]
        pmse = f"pmse {result.pmse[-1]:.5f} and {runs.pmse[0, -1]:.5f}"
        print(f"  K = {width:2}: ODE {ode}, error of N {noise:.0e}; SGD {sgd}; {pmse}")


def dimensions():
    print("The mixture of Fig. 7, erf, K = 3, to t = 1000")
    for dim in (800, 2000, 4000, 8000):
        start = time.process_time()
        mixture = nm.Mixture.random(dim)
        seconds = time.process_time() - start
        result, ode = cost(
            nm.integrate, mixture, nm.Network.random(3, dim, "erf"), SGD, [100, 1000]
        )
        print(
            f"  D = {dim}: mixture {seconds:5.1f} s; ODE {ode}, {result.attrs['method_spectrum']}"
        )


def lengths():
    print("XOR, K = 4")
    network = nm.Network.random(4, 1000)
    for end in (1e3, 1e4, 1e5):
        ode, sgd = (
            cost(f, XOR, network, SGD, [end / 10, end])[1] for f in (nm.integrate, nm.simulate)
        )
        print(f"  t = {end:6.0f}: ODE {ode}; SGD {sgd}")


if __name__ == "__main__":
    with threadpool_limits(1):
        nm.simulate(XOR, nm.Network.random(4, 1000), SGD, [1])
        nm.integrate(nm.Mixture.random(200), nm.Network.random(3, 200, "erf"), SGD, [1])
        widths()
        lengths()
        dimensions()
