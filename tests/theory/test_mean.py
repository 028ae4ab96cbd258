"""The mean over one input, against expectations that are known by hand."""

import pytest
import sympy as sp

from theory import NoClosedFormError
from theory.dynamics.mean import limit_of_mean
from theory.dynamics.model import Model
from theory.dynamics.motion import Motion
from theory.dynamics.symbols import B, D, N, a, alpha, eta, h, j, k, l, mu, tau, v, w, x
from theory.rules.steps import SGD, steps_of

rho, root = sp.Symbol("rho"), sp.sqrt(D)


@pytest.mark.parametrize(
    ("sample", "mean"),
    [
        (h[k], a[alpha, k]),
        (h[k] * x, 0),
        (root * h[k] * x, mu[alpha, tau] * a[alpha, k] + rho * w[tau, j] * B[alpha, k, j]),
        (h[k] * h[l] * x**2, rho * N[alpha, k, l]),
        (x**4, 3 * rho**2),
        (root * x**3, 3 * rho * mu[alpha, tau]),
        (
            root * h[k] * x**3,
            3 * rho * (mu[alpha, tau] * a[alpha, k] + rho * w[tau, j] * B[alpha, k, j]),
        ),
    ],
)
def test_known_means(sample, mean):
    assert sp.expand(limit_of_mean(sample, rho) - mean) == 0


@pytest.mark.parametrize(
    ("sample", "cause"),
    [(D * h[k] * x, "no limit"), (h[k] ** 3, "none of"), (sp.sin(x) * h[k], "polynomial")],
)
def test_it_refuses_what_it_cannot_do(sample, cause):
    with pytest.raises(NoClosedFormError, match=cause):
        limit_of_mean(sample, rho)


def test_the_rate_of_a_square_keeps_its_noise():
    motion = Motion(Model())
    square, mean = motion._rate(w[tau, k] ** 2), motion._rate(w[tau, k])
    assert sp.expand(square - 2 * w[tau, k] * mean) == eta**2 * motion.rho * N[alpha, k, k]


def test_the_equations_follow_the_step():
    usual, altered = Motion(Model()), Motion(Model(rule=steps_of(SGD + SGD, ())))
    assert sp.expand(altered.of(v[k]) - 2 * usual.of(v[k])) == 0
    assert altered.dS().coeff(eta**2) == 4 * usual.dS().coeff(eta**2) != 0
