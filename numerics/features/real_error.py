"""The classification error of a read-out on real features, by Monte Carlo.

No formula gives it: the output is Gaussian (D.11) only if many directions of the input matter.
"""

from collections.abc import Callable

import numpy as np

from numerics.accuracy import Accuracy, warn_if_unresolved
from numerics.checks import Array
from numerics.codegen import activations
from numerics.features.labels import ridge_fields
from numerics.features.regression import TIE, Regression

STANDARD_ERRORS = 4  # in the stated error
FEWEST_BATCHES = 32  # for a standard error that can be trusted
NUMBERS = 2**17  # fields in a batch, few enough to stay in the processor's cache
# By default it aims at the smaller of these, but stops after a few seconds' work.
AIM, RELATIVE_AIM, USUAL_WORK = 1e-3, 0.1, 3e10
MOST_WORK = 30 * USUAL_WORK
FEWEST_DRAWS = 2048  # before the work runs out, however many features there are
# Work is in products. These are the usual costs of one ψ, and of counting one mistake.
PER_FEATURE, PER_OUTPUT = 250, 150
METHOD = "Monte Carlo on real features"

Kicks = Callable[[np.random.Generator], Array]


def real_error(
    problem: Regression, theta: Array, kicks: Kicks | None, tolerance: float | None, seed: int
) -> tuple[Array, Accuracy]:
    """The error for each row of mean weights θ (n, P), and its accuracy.

    `kicks` draws what the noise of SGD adds to each row; the error is then the mean over runs.
    Each draw of the input's noise serves every cluster, with either sign.
    """
    model, rng = problem.covariance.model, np.random.default_rng([seed, 17])
    mixture, psi = model.mixture, activations.function(model.activation, 0)
    if not theta.any() and kicks is None:
        return np.full(len(theta), 0.5), Accuracy("w = 0, so every output is a tie", 0.0)
    fields, size = problem.covariance.fields, int(np.clip(NUMBERS // model.features, 16, 512))
    if tolerance:  # a loose one needs few draws
        size = min(size, int(np.ceil(STANDARD_ERRORS / tolerance)))
    P, outputs = model.features, len(theta) * (2 if kicks else 1)
    per_input = P * PER_FEATURE + outputs * (P + PER_OUTPUT)
    per_draw = len(fields.groups) * mixture.dim * P + 2 * mixture.clusters * per_input
    per_batch = size * per_draw + (len(theta) * P**2 if kicks else 0)

    ridges = ridge_fields(mixture) if mixture.teachers else None

    def labels(group: int, alpha: int, white: Array) -> Array:
        if not (ridges and mixture.labelling):
            return mixture.labels[alpha]
        u = ridges.mean[alpha] + ridges.sd[alpha] * (white @ ridges.groups[group].rows.T)
        functions = enumerate(mixture.labelling.form.functions)
        terms = [activations.function(f, 0)(u[:, i]) for i, f in functions] + [np.ones(len(u))]
        coefficients = mixture.targets[alpha]  # the last may be that of a constant term
        return coefficients @ terms[: len(coefficients)]

    def batch() -> Array:
        white, errors = rng.standard_normal((size, mixture.dim)), np.zeros(len(theta))
        weights = theta[None] if kicks is None else theta + np.multiply.outer([1, -1], kicks(rng))
        for group, (clusters, rows) in enumerate(fields.groups):
            standard = white @ rows.T
            for alpha in np.arange(mixture.clusters)[clusters]:
                for sign in (1, -1):
                    u = fields.mean[alpha] + sign * fields.sd[alpha] * standard
                    label = labels(group, alpha, sign * white)
                    margins = label * (weights @ psi(u).T - (weights @ problem.offset)[..., None])
                    wrong = np.where(np.abs(margins) < TIE, 0.5, margins < 0)
                    errors += mixture.priors[alpha] * wrong.mean(axis=(0, 2)) / 2
        return errors

    batches = [batch() for _ in range(FEWEST_BATCHES)]
    most = max((USUAL_WORK if tolerance is None else MOST_WORK) / per_batch, FEWEST_DRAWS / size)
    while True:
        error, count = np.mean(batches, axis=0), len(batches)
        spread = np.std(batches, axis=0, ddof=1) / np.sqrt(count)
        # The second term covers mistakes so rare that no draw has met one.
        bound = STANDARD_ERRORS * spread + 2 * STANDARD_ERRORS / (count * size)
        aim = tolerance or np.clip(RELATIVE_AIM * error, AIM / 10, AIM)
        if (bound <= aim).all() or count >= most:
            warn_if_unresolved("the classification error", bound.max(), tolerance or np.inf)
            return error, Accuracy(METHOD, float(bound.max()))
        batches += [batch() for _ in range(int(min(count / 2, most - count)) + 1)]
