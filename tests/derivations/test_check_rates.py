"""`check_rates`, on the equations of Saad and Solla (1995) typed by hand."""

import itertools

import numpy as np
import pytest

import numerics as nm
from derivations import check_rates
from theory import InputError

MIXTURE = nm.Mixture.gaussian(nm.Teacher.random(2, 50))
SGD = nm.SGD(eta=0.01, kappa=0.0, eta_v=0.0)


def I3(C):
    root = np.sqrt((1 + C[0, 0]) * (1 + C[2, 2]) - C[0, 2] ** 2)
    return 2 / np.pi * (C[1, 2] - C[0, 1] * C[0, 2] / (1 + C[0, 0])) / root


def I4(C):
    outer = np.eye(2) + C[:2, :2]
    rest = C[2:, 2:] - C[2:, :2] @ np.linalg.solve(outer, C[:2, 2:])
    angle = np.arcsin(rest[0, 1] / np.sqrt((1 + rest[0, 0]) * (1 + rest[1, 1])))
    return 4 / np.pi**2 * angle / np.sqrt(np.linalg.det(outer))


def saad_solla(Q, R, T, eta, kappa, noise_factor=1.0):
    C, K = np.block([[Q, R], [R.T, T]]), len(Q)
    units, signs = range(len(C)), np.r_[-np.ones(K), np.ones(len(T))]
    drift, noise = np.zeros((K, len(C))), np.zeros((K, K))
    for i, n, m in itertools.product(range(K), units, units):
        drift[i, n] += signs[m] * I3(C[np.ix_([i, n, m], [i, n, m])])
    for i, k, n, m in itertools.product(range(K), range(K), units, units):
        noise[i, k] += signs[n] * signs[m] * I4(C[np.ix_([i, k, n, m], [i, k, n, m])])
    dQ = eta * (drift[:, :K] + drift[:, :K].T - 2 * kappa * Q) + eta**2 * noise_factor * noise
    return {"Q": dQ, "R": eta * (drift[:, K:] - kappa * R)}


def check(function):
    return check_rates(function, MIXTURE, 2, SGD, "erf", states=6)


def test_the_published_equations_are_accepted():
    result = check(saad_solla)
    assert result.passed and result.diagnosis is None and "Q[k,k]" in result.range
    assert check(lambda Q, R, T: saad_solla(Q, R, T, 0.01, 0)).passed


@pytest.mark.parametrize(
    ("function", "diagnosis"),
    [
        (
            lambda Q, R, T, eta: saad_solla(Q, R, T, eta, 0, 1.02),
            "dQ/dt is wrong on and off the diagonal at order η²: yours is 1.02 times the true term",
        ),
        (
            lambda Q, R, T: saad_solla(Q, R, T, 0.01, 0, 1.02),
            "dQ/dt is wrong on and off the diagonal at order η²: yours is 1.02 times the true term",
        ),
        (
            lambda Q, R, T, eta, kappa: saad_solla(Q, R, T, eta, kappa, np.eye(2)),
            "dQ/dt is wrong off the diagonal at order η²: yours is 0 times the true term",
        ),
        (
            lambda Q, R, T, eta, kappa: {"R": saad_solla(Q, R, T, eta, -kappa)["R"]},
            "dR/dt is wrong on and off the diagonal at order ηκ: yours is -1 times the true term",
        ),
        (
            lambda Q, R, T, eta, kappa: {"Q": saad_solla(Q, R, T, eta, kappa)["Q"] + kappa * Q},
            "dQ/dt has a term of order κ that does not belong, on and off the diagonal",
        ),
    ],
)
def test_a_slip_is_located(function, diagnosis):
    result = check(function)
    assert (result.verdict, result.diagnosis) == ("refuted", diagnosis)


def test_a_slip_that_orthonormal_teachers_would_hide():
    assert not check(lambda Q, R, T, eta: saad_solla(Q, R, T.round() + T @ T - T, eta, 0)).passed


def test_the_rate_of_the_second_layer_can_be_an_argument():
    mixture, sgd = nm.Mixture.xor(dim=40, sigma=0.7), nm.SGD(eta=0.1, eta_v=0.3)

    def rates(M, Q, v, eta_v):
        return {"v": -eta_v * (mixture.priors * (M @ v - mixture.labels) @ M + Q @ v)}

    assert check_rates(rates, mixture, 3, sgd, "linear", states=2).passed


def test_a_linear_unit_on_a_mixture():
    mixture = nm.Mixture.xor(dim=40, sigma=0.7)

    def rates(M, Q, v, eta, kappa):
        error = M @ v - mixture.labels
        slope = mixture.priors * error @ M + Q @ v
        return {"v": -eta * (slope + kappa * v)}

    assert check_rates(rates, mixture, 3, nm.SGD(eta=0.1), "linear", states=4).passed


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (3, "must be a function"),
        (lambda Q, gamma: {}, "takes gamma"),
        (lambda Q: Q, "must return a dict"),
        (lambda Q: {"Q": Q[0]}, "has the shape"),
    ],
)
def test_bad_functions_are_named(function, cause):
    with pytest.raises(InputError, match=cause):
        check(function)
