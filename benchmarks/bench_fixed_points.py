"""Fixed points, scans and phases, beside the first release on the same machine.

Times are CPU seconds on one thread, once the code for each activation has been generated. The
release is taken from git, and needs some ten minutes; name jobs to run only those. The exit status
is 1 if a job is less than eight times as fast.
"""

import sys

from release import ROOT, checked_out, seconds

FLOOR = 8

TIMER = """
import sys, time, warnings
import numpy as np
import numerics as nm
from derivations.figures import bifurcations

warnings.simplefilter("ignore")
sigma, kappas = 0.05**0.5, np.geomspace(0.001, 0.3, 30)

def logistic(kappas):
    if hasattr(nm, "scan"):
        return nm.kappa_scan(0.4, kappas, loss="logistic")
    xor = nm.Mixture.xor(6, 0.4)
    network = nm.Network(6**0.5 * xor.means, xor.labels)
    start = nm.fixed_point(xor, network, nm.SGD(0, 0.08, "logistic"))
    return nm.continuation(start, "kappa", kappas)

eval(sys.argv[1])
start = time.process_time()
eval(sys.argv[2])
print(time.process_time() - start)
"""
# For each job, a short run that generates its code, and the job itself.
JOBS = {
    **{
        name: (
            f"nm.kappa_scan(sigma, [0.05, 0.06], 4, '{name}')",
            f"nm.kappa_scan(sigma, kappas, 4, '{name}')",
        )
        for name in ("relu", "gelu", "silu")
    },
    "logistic": ("logistic([0.079, 0.08])", "logistic(kappas)"),
    "noisy": (
        "nm.kappa_scan(0.4, [0.1, 0.11], eta=0.5)",
        "nm.kappa_scan(0.4, np.geomspace(0.003, 0.3, 9), eta=0.5)",
    ),
    **{
        f"K={width}": (
            f"nm.xor_fixed_point(0.4, 0.3, {width}, eta=0.5)",
            f"nm.xor_fixed_point(0.4, {kappa}, {width}, eta=0.5)",
        )
        for width, kappa in ((6, 0.01), (8, 0.002))
    },
    "phases": ("nm.kappa_scan(sigma, [0.05, 0.06])", "bifurcations.phases(lambda _: None)"),
}


def main(jobs):
    ratios = []
    with checked_out() as release:
        for job in jobs:
            now, before = (seconds(source, TIMER, *JOBS[job]) for source in (ROOT, release))
            ratios.append(before / now)
            print(f"{job}: {now:.2f} s, the release {before:.1f} s: {ratios[-1]:.1f}×", flush=True)
    return int(min(ratios) < FLOOR)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or JOBS))
