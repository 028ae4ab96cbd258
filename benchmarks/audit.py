"""Are the stated errors true? `rates`, `evaluate` and `oracle_error` beside brute force.

Run it as `python -m benchmarks.audit [COUNT]`. The exit status is 1 if a result is further off than
three times its stated error without a warning, or if more than 5% of the results warn.
"""

import functools
import sys
import warnings
from typing import NamedTuple

import loky
import numpy as np

import numerics as nm
from benchmarks import brute_force

PROBLEMS = 360


class Finding(NamedTuple):
    """A quantity's size, stated error and distance from brute force, and the doubt of that."""

    seed: int
    function: str
    name: str
    size: float
    stated: float
    distance: float
    doubt: float
    warned: bool

    @property
    def excess(self):
        """The distance that brute force cannot explain, in stated errors."""
        return max(self.distance - self.doubt, 0) / self.stated if self.distance else 0.0


def drawn(seed):
    """Each activation meets each loss in turn. Half of the scales are near 1, and half extreme."""
    rng = np.random.default_rng(seed)
    units = list(brute_force.UNITS)
    losses = list(brute_force.LOSSES)

    def scale(low, high):
        return 10 ** (rng.uniform(low, high) if rng.random() < 0.5 else rng.uniform(-0.7, 0.7))

    activation, loss = units[seed % len(units)], losses[seed % len(losses)]
    width, size = rng.integers(1, 9), scale(-6, 2)
    dim, outputs = rng.choice([1, 2, width + 2]), 3 if loss == "cross_entropy" else 1
    return brute_force.Problem(
        means=rng.normal(size=(3, dim)) / np.sqrt(dim),
        labels=np.array([0, 1, 2] if outputs > 1 else [1, -1, rng.choice([1, -1])]),
        priors=rng.dirichlet([4] * 3),
        sd=scale(-2, np.log10(30)) * rng.uniform(0.6, 1, dim),
        w=size * rng.normal(size=(width, dim)) / np.sqrt(dim),
        v=rng.choice([size, 1]) * rng.normal(size=(width, outputs)),
        bias=rng.choice([0, size, 1]) * rng.normal(size=width),
        activation=activation,
        loss=loss,
        eta=rng.uniform(0.1, 1),
        kappa=rng.choice([0, 0.1]),
    )


def audited(seed):
    problem = drawn(seed)
    mixture = nm.Mixture(problem.means, problem.labels, problem.sd**2, problem.priors)
    v = problem.v if mixture.outputs else problem.v[:, 0]
    bias = problem.bias if problem.bias.any() else None
    network = nm.Network(problem.w * np.sqrt(mixture.dim), v, problem.activation, bias)
    sgd, truth = nm.SGD(problem.eta, problem.kappa, problem.loss), brute_force.reference(problem)
    jobs = {
        "rates": (functools.partial(nm.rates, mixture, network, sgd), ("M", "Q", "v", "bias")),
        "evaluate": (
            functools.partial(nm.evaluate, mixture, network, sgd.loss),
            ("pmse", "error", "loss"),
        ),
        "oracle_error": (
            functools.partial(
                nm.compare, mixture, nm.Network(0 * network.w, 0 * v), nm.SGD(0), [0], runs=0
            ),
            ("oracle_error",),
        ),
    }
    findings = []
    for function, (job, names) in jobs.items():
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = job()
        warned = any("could not be resolved" in str(warning.message) for warning in caught)
        for name in filter(result.__contains__, names):
            (value, doubt), stated = truth[name], result.attrs[f"accuracy_{name}"]
            distance = np.abs(result[name].values.ravel() - value.ravel()).max()
            findings.append(
                Finding(seed, function, name, np.abs(value).max(), stated, distance, doubt, warned)
            )
    return findings


def main(count=PROBLEMS):
    pool = loky.get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    findings = [finding for found in pool.map(audited, range(count)) for finding in found]
    print(f"{count} problems. Sharp: brute force is good to ten stated errors, or to 1e-9.")
    is_good = True
    for function in dict.fromkeys(finding.function for finding in findings):
        own = [finding for finding in findings if finding.function == function]
        quiet = [finding for finding in own if not finding.warned]
        warned = len({finding.seed for finding in own if finding.warned})
        sharp = np.mean([f.doubt <= max(10 * f.stated, 1e-9 * f.size) for f in quiet])
        print(
            f"{function}: {warned} warn; the others are at most {max(f.excess for f in quiet):.2f} "
            f"stated errors off; {sharp:.0%} of {len(quiet)} tests are sharp"
        )
        for finding in (finding for finding in quiet if finding.excess > 3):
            print(f"  {finding}")
        is_good &= warned <= 0.05 * count and all(finding.excess <= 3 for finding in quiet)
    return int(not is_good)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
