"""How long a new process takes to be ready: for `mixdyn --help`, `mixdyn run` and a formula.

A formula is ready once `integrate` and `simulate` have each run on it. Times are CPU seconds, in a
cache of the benchmark's own. The exit status is 1 if a target is missed.
"""

import os
import resource
import subprocess
import sys
import tempfile

READY = """
import sys, time
import numerics as nm
imported = time.process_time()
arguments = nm.Mixture.xor(100, 0.3), nm.Network.random(4, 100, sys.argv[1]), nm.SGD(0.1), [0.1]
nm.integrate(*arguments), nm.simulate(*arguments)
print(time.process_time() - imported)
"""
FORMULAS = ["x*tanh(softplus(2*x))", "max(x, x/5)", "x*erf(x) + exp(-x^2)", "min(relu(x), 2)"]


def run(*arguments):
    """What a new Python printed, and all the time that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return printed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    seconds = run("-m", "mixdyn", "--help")[1]
    print(f"mixdyn --help: {seconds:.2f} s (target 0.5)")
    met = [seconds < 0.5]
    for name, target in (("first, which compiles the kernels", 34), ("again", 6)):
        seconds = run("-m", "mixdyn", "run", "--out", os.environ["MIXDYN_CACHE"], "--overwrite")[1]
        print(f"mixdyn run, {name}: {seconds:.1f} s (target {target})")
        met.append(seconds < target)
    print(
        f"the first smooth activation, which compiles one more: {run('-c', READY, 'tanh')[1]:.1f} s"
    )
    for formula in FORMULAS:
        (first, whole), (second, again) = run("-c", READY, formula), run("-c", READY, formula)
        print(
            f"{formula}: {float(first):.1f} s (target 10), then {float(second):.1f} s (target 2); "
            f"with the imports {whole:.1f} s and {again:.1f} s"
        )
        met.append(float(first) < 10 and float(second) < 2)
    return int(not all(met))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MIXDYN_CACHE=folder, OPENBLAS_NUM_THREADS="1")
        sys.exit(main())
