"""Typed rules beside the preset SGD: the time of their ODE, and the time until a new one is ready.

The exit status is 1 if feedback alignment takes over twice SGD's time, or a new rule over 15 s.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import numerics as nm

TIMES = np.linspace(0, 200, 21)
INPUTS = nm.Mixture.gaussian(nm.Teacher.random(2, 1000, "erf", 0.1))
START = nm.Network.from_overlaps(
    INPUTS, [[0.5, 0.1], [0.1, 0.3]], [[0.1, 0.02], [-0.03, 0.05]], v=[0.3, -0.2], activation="erf"
)
# The factor c is written into the text, so that no cache has seen the rule.
RULES = {
    "feedback alignment": "e = phi - y; w -= {c}*e*B*g'(lambda)*x/sqrt(D); v -= e*g(lambda)/D/2",
    "dropout": "r ~ Bernoulli({c}); w -= (sum(r*v*g(lambda)) - y)*r*v*g'(lambda)*x/sqrt(D)",
    "AdaGrad-Norm": "number s = 1; s += {c}*sum(h^2)*dot(x, x)/D^2; w -= h*x/sqrt(D*s)",
    "momentum": "vector m = 0; m += h*x/sqrt(D) - m/D; w -= h*x/sqrt(D)/2 + {c}*m/D",
    "clipping": "w -= clip(h, -{c}/4, {c}/4)*x/sqrt(D)",
}


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def ode_seconds(rule):
    return min(seconds(lambda: nm.integrate(INPUTS, START, rule, TIMES)) for _ in range(5))


def main():
    nm.compare(INPUTS, START, nm.SGD(0.5), [1])
    nm.integrate(INPUTS, START, nm.SGD(0.5, loss="huber"), [1])  # the kernels that all rules share
    baseline, c, is_met = (
        ode_seconds(nm.SGD(0.5)),
        np.random.default_rng().uniform(0.5, 0.501),
        True,
    )
    print(f"SGD: {baseline:.3g} s")
    for name, text in RULES.items():
        constants = {"B": [1, -0.6]} if "*B*" in text else {}
        start = time.process_time()
        rule = nm.Rule(text.format(c=f"{c:.12f}"), **constants)
        nm.compare(INPUTS, START, rule, [0.01])
        ready, ratio = time.process_time() - start, ode_seconds(rule) / baseline
        print(f"{name}: ready in {ready:.1f} s; its ODE takes {ratio:.2f} times SGD's")
        is_met &= ready < 15 and (ratio < 2 or name != "feedback alignment")
    return is_met


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(int(not main()))
