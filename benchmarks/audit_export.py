"""Are exported modules right, and their gradients? The catalogue, and 30 random formulas.

Values are compared with SciPy's `quad` of g alone, at a random value in each parameter's range.
Gradients of moments are compared with differences of the values, and those of the rates with
differences of the library's, which are exact for two units. Run it as
`python -m benchmarks.audit_export [SEED ...]`. The exit status is 1 if a value is beyond the
docstring's accuracy, or a gradient is 1% off or NaN.
"""

import itertools
import sys
import types
import warnings

import loky
import mpmath as mp
import numpy as np
import sympy as sp
from scipy.integrate import quad

import numerics as nm
import theory
from theory.activations.catalogue import NAMED

SHAPES = "tanh({})", "erf({})", "sigmoid({})", "softplus({})", "sin({})", "({})", "exp(-({})^2)"
FORMS = (
    "x*{smooth}, a={a}",
    "where(x > t, {plain}, {at_t}), t={t}",
    "max(x, t) + {plain}/2, t={t}",
    "min(max(x, -a), a)*{plain}, a={a}",
    "{smooth}/a + relu(x)/3, a={a}",
)
LOSSES = "squared", "hinge", "huber", "logistic", "abs(phi - y)"
OF_MOMENTS, OF_GRADIENTS = 1e-7, 0.01


def drawn(seed):
    """A formula and a loss."""
    rng, loss = np.random.default_rng(seed), LOSSES[seed % len(LOSSES)]
    if seed < len(NAMED):
        return [*NAMED][seed], loss
    shape, form = rng.choice(SHAPES), FORMS[seed // len(LOSSES) % len(FORMS)]
    parts = {"smooth": shape.format("a*x"), "plain": shape.format("x"), "at_t": shape.format("t")}
    return form.format(**parts, a=round(rng.uniform(0.5, 2), 2), t=round(rng.normal(), 2)), loss


def by_quad(g, mean, sd, rho):
    """E g, E g′ and E g″ of the first field by Stein's lemma, and E g′(x₁) x₂."""
    function = sp.lambdify(theory.x, g.expr.xreplace(g.point), ["mpmath"])
    kinks = [(float(kink.xreplace(g.point)) - mean[0]) / sd[0] for kink in g.pieces().kinks]
    near = np.add.outer(
        [*kinks, -mean[0] / sd[0]], np.outer([-1, 0, 1], 10.0 ** -np.arange(0, 9, 2))
    )
    ends = np.unique(np.clip([*near.flat, -14, -5, 5, 14], -14, 14))

    def mean_of(weight):
        def integrand(z):
            return float(function(mp.mpf(mean[0] + sd[0] * z))) * weight(z) * np.exp(-z * z / 2)

        parts = (
            quad(integrand, *pair, epsabs=1e-12, limit=400)[0] for pair in itertools.pairwise(ends)
        )
        return sum(parts) / np.sqrt(2 * np.pi)

    plain, slope = mean_of(lambda _: 1), mean_of(lambda z: z / sd[0])
    curve = mean_of(lambda z: (z * z - 1) / sd[0] ** 2)
    return np.array([plain, slope, curve, mean[1] * slope + rho * sd[0] * sd[1] * curve])


def values(module, formula, rng):
    """The largest error of four moments, with the parameters up to three decades from their own."""
    given = {}
    for name, spans in list(module.RANGES.items())[:1]:
        value = (module.PARAMETERS[name] or 1) * 10 ** rng.uniform(-3, 3)
        given[name] = min((np.clip(value, *span) for span in spans), key=lambda x: abs(x - value))
    try:
        module.g(0.0, **given)
    except ValueError:  # its conditions exclude that value
        given = {}
    mean, sd, rho = rng.normal(size=2), 10 ** rng.uniform(-0.5, 0.3, 2), rng.uniform(-1, 1)
    cov = np.outer(sd, sd) * [[1, rho], [rho, 1]]
    found = [getattr(module, n)(mean[:1], cov[:1, :1], **given) for n in ("I1", "I31", "J1")]
    found.append(module.I32(mean, cov, **given))
    with mp.workdps(30):
        true = by_quad(theory.activation(formula, **given), mean, sd, rho)
    return np.max(np.abs(np.array(found) - true) / np.maximum(np.abs(true), 1))


def off_by(gradient, function, point, step):
    """How far a gradient is from differences of fourth order, relative to their size."""
    moves = step * np.eye(len(point))
    near, far = (
        np.array([function(point + n * d) - function(point - n * d) for d in moves])
        / (2 * n * step)
        for n in (1, 2)
    )
    true = (4 * near - far) / 3
    return np.linalg.norm(gradient - true) / max(np.linalg.norm(true), 1e-6)


def gradient_of_moments(module, rng):
    def moment(point):
        root, given = point[2:6].reshape(2, 2), dict(zip(module.PARAMETERS, point[6:], strict=True))
        return module.I22(point[:2], root @ root.T, **given)

    point = np.append(rng.normal(size=6), [*module.PARAMETERS.values()])
    return off_by(module.jax.grad(moment)(point), moment, point, 1e-3)


def gradient_of_rates(module, formula, rng, width=2, loss="squared", teacher=None, rule=None):
    """That of a random sum of the rates, by the size of w, by v and by the parameters."""
    w, means = rng.normal(size=(width, 5)), rng.normal(size=(2, 5)) / 2
    labels = nm.Teacher(rng.normal(size=(1, 5)), formula=teacher) if teacher else [1, -1]
    data, weights = (
        (means, labels, 0.6),
        [rng.normal(size=s) for s in ((2, width), (width,) * 2, width)],
    )

    def parts(point):
        return (
            point[0] * w,
            point[1 : 1 + width],
            dict(zip(module.PARAMETERS, point[1 + width :], strict=True)),
        )

    def ours(point):
        *network, given = parts(point)
        ode = module.ODE(*data, **given)
        rates = ode.order_parameters(ode.rhs(0, ode.start(*network), *([] if rule else [0.5])))
        return sum((a * b).sum() for a, b in zip(weights, rates, strict=False))

    def true(point):
        *network, given = parts(point)
        start = nm.Network(*network, theory.activation(formula, **given))
        rates = nm.rates(nm.Mixture(*data), start, rule or nm.SGD(0.5, 0, loss), tolerance=2e-5)
        return sum((a * rates[name].values).sum() for a, name in zip(weights, "MQv", strict=True))

    point = np.array([1, *rng.uniform(0.6, 1.4, width), *module.PARAMETERS.values()])
    return off_by(
        module.jax.jit(module.jax.grad(ours))(point), true, point, 0.004 if width < 3 else 0.03
    )


def audited(seed):
    (formula, loss), rng, errors = drawn(seed), np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore"):
        for target in ("numpy", "jax"):
            exec(nm.emit(formula, target, loss=loss), vars(module := types.ModuleType("emitted")))
            errors.append(values(module, formula, rng))
        errors += [
            gradient_of_moments(module, rng),
            gradient_of_rates(module, formula, rng, 2, loss),
        ]
    print(seed, formula, loss, *(f"{error:.1e}" for error in errors), sep=" | ", flush=True)
    return errors


def main(seeds):
    pool = loky.get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    print("seed | formula | loss | values in NumPy | in JAX | gradient of I22 | of the rates")
    worst = np.max([*pool.map(audited, seeds or range(len(NAMED) + 30))], axis=0)
    print("The worst:", *(f"{error:.1e}" for error in worst))
    return int(not (worst < [OF_MOMENTS, OF_MOMENTS, OF_GRADIENTS, OF_GRADIENTS]).all())


if __name__ == "__main__":
    sys.exit(main([*map(int, sys.argv[1:])]))
