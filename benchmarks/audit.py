"""Are the stated errors bounds? Results beside answers that share nothing with mixdyn.

Run it as `python -m benchmarks.audit [KIND ...]`. The exit status is 1 if a result is beyond its
stated error without a warning, if more than 5% of the results warn, or if the stated errors are,
in the median, more than thirty times the true ones.
"""

import functools
import sys
import warnings
from typing import NamedTuple

import loky
import numpy as np

import numerics as nm
from benchmarks import audit_curves, audit_scans, brute_force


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
        beyond = self.distance - self.doubt
        return beyond / max(self.stated, 1e-300) if beyond > 0 else 0.0

    @property
    def is_measured(self):
        """Whether the true error is known: above rounding, and well above the doubt."""
        return self.distance > max(2 * self.doubt, 1e-12 * max(self.size, 1))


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


def single_evaluations(seed):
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
    return [
        finding
        for function, (job, names) in jobs.items()
        for finding in compared(seed, function, job, {n: truth[n] for n in names if n in truth})
    ]


def trajectories(seed):
    return compared(seed, "integrate", *audit_curves.trajectory(seed))


def scans(seed):
    """One unit at a finite η, the aligned branch of XOR, or a transition as η → 0."""
    return compared(seed, "scan", *audit_scans.drawn(seed))


def features(seed):
    return compared(seed, "random features", *audit_curves.features(seed))


def compared(seed, function, job, truth):
    """A finding for each variable of the job's result that has a true value and a doubt."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = job()
    warned, findings = any("could not be resolved" in str(w.message) for w in caught), []
    for name in filter(result.__contains__, truth):
        (value, doubt), stated = truth[name], result.attrs[f"accuracy_{name}"]
        distance = np.abs(result[name].values.ravel() - np.ravel(value)).max()
        size = np.abs(value).max()
        findings.append(Finding(seed, function, name, size, stated, distance, doubt, warned))
    return findings


PROBLEMS = {single_evaluations: 360, trajectories: 240, scans: 24, features: 36}


def median_slack(findings):
    """The median of the stated errors over the true ones, and the number of tests behind it."""
    slack = [f.stated / f.distance for f in findings if f.is_measured and not f.warned]
    return np.median(slack) if slack else np.nan, len(slack)


def report(function, findings):
    """Print how a function did, and return whether its stated errors were bounds."""
    quiet = [finding for finding in findings if not finding.warned]
    count, warned = len({f.seed for f in findings}), len({f.seed for f in findings if f.warned})
    sharp = np.mean([f.doubt <= max(10 * f.stated, 1e-9 * f.size) for f in quiet])
    median, measured = median_slack(findings)
    print(
        f"{function}: {warned} of {count} warn; the others are at most "
        f"{max(f.excess for f in quiet):.2f} stated errors off; {sharp:.0%} of {len(quiet)} tests "
        f"are sharp; the median stated error is {median:.1f} true ones, in {measured} tests"
    )
    for finding in (beyond := [finding for finding in quiet if finding.excess > 1]):
        print(f"  {finding}")
    return not beyond and warned <= 0.05 * count


def main(kinds):
    pool = loky.get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    print("Sharp: the other answer is good to ten stated errors, or to 1e-9.")
    everything, is_good = [], True
    for kind in (kind for kind in PROBLEMS if kind.__name__ in kinds or not kinds):
        findings = [finding for found in pool.map(kind, range(PROBLEMS[kind])) for finding in found]
        for function in dict.fromkeys(finding.function for finding in findings):
            is_good &= report(function, [f for f in findings if f.function == function])
        everything += findings
    median, measured = median_slack(everything)
    print(f"In all, the median stated error is {median:.1f} true ones, in {measured} tests.")
    return int(not is_good or median > 30)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
