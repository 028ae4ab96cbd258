"""Trajectories with exact solutions, on which a check could easily share the solver's blindness."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import numerics as nm
from benchmarks import audit

DIM = 1000
FIRST = np.sqrt(DIM) * np.eye(1, DIM)


def flow(eta, **options):
    return nm.SGD(eta, eta_v=0, gradient_flow=True, **options)


def assert_within_stated(result, name, exact, at_most):
    assert np.abs(result[name].values.ravel() - exact).max() <= result.attrs[f"accuracy_{name}"]
    assert result.attrs[f"accuracy_{name}"] < at_most


@pytest.mark.parametrize(
    ("eta", "end", "area"),
    [
        ("exp(-(sqrt(t)-20)^2)/100", 1e4, 0.4 * np.sqrt(np.pi)),
        ("0.2*exp(-10*(t-100*floor(t/100)-50)^2)", 1e3, 2 * np.sqrt(np.pi / 10)),
        ("0.1*(sin(t)>0.999)", 1e3, 15.9 * 2 * np.arccos(0.999)),
        ("0.2*(1 - t/0.7)^0.9", 0.1 * 7, 0.14 / 1.9),
        ("1e4*exp(-(1e4*(log(1 + t) - 5))^2)/exp(5)", 1e6, np.sqrt(np.pi) * np.exp(1e-8 / 4)),
        ("1e3*sech(1e3*(t - 777.7))^2/2", 1e5, 1),
        ("100*max(0, 1 - abs(t - 31415)/0.01)", 1e6, 1),
        ("(t > 500)*(t < 500.001)*1000", 1e3, 1),
        ("0.1*(t % 10 < 1)", 100, 1),
        ("0.1*(mod(t, 10) < 1)", 100, 1),
        ("0.01*0.5^(t//30)", 90, 0.3 * 1.75),
        ("0.01*0.5**int(t/30)", 90, 0.3 * 1.75),
        ("0.01*ceil(t/10)", 30, 0.6),
        ("0.1*log2(1 + t)", 3, 0.1 * (8 - 3 / np.log(2))),
        ("lambda t: 0.1 if t//2 % 2 == 0 else 0", 20, 1),
    ],
)
def test_no_pulse_is_stepped_over(eta, end, area):
    """One linear unit that learns a linear teacher from R = 0 has R = 1 − exp(−∫η)."""
    mixture = nm.Mixture.gaussian(nm.Teacher(FIRST, [1], "linear"))
    network = nm.Network(np.roll(FIRST, 1), [1], "linear")
    result = nm.integrate(mixture, network, flow(eta), [end])
    assert_within_stated(result, "R", 1 - np.exp(-area), at_most=2e-4)
    assert result.accuracy_schedule < 1e-6


@pytest.mark.parametrize(
    ("eta", "cause"),
    [
        ("1/abs(t - 1/3)", "pole"),
        ("1 + sin(1e9*t)", "changes too often"),
        ("1 - 2*exp(-(1e4*(t - 0.777))^2)", "not negative"),
    ],
)
def test_a_schedule_that_cannot_be_followed_is_refused(eta, cause):
    with pytest.raises(nm.InputError, match=cause):
        nm.integrate(nm.Mixture.xor(DIM, 0.3), nm.Network.random(1, DIM), nm.SGD(eta), [1])


@pytest.mark.parametrize("v", [1e-2, 1, 100, 1e4])
def test_a_spectrum_is_resolved_however_large_the_second_layer(v):
    rho = np.arange(1.0, DIM + 1) ** -0.6
    rho, (w, u) = rho / rho.mean(), np.random.default_rng(0).normal(size=(2, 1, DIM))
    mixture, times = nm.Mixture.gaussian(nm.Teacher(u, [1], "linear"), rho), np.array([2, 10])
    result = nm.integrate(mixture, nm.Network(w / v, [v], "linear"), flow(0.5 / v**2), times)
    exact = np.mean(rho * (w - u) ** 2 * np.exp(-np.outer(times, rho)), axis=1) / 2
    assert_within_stated(result, "pmse", exact, at_most=1e-4)


@pytest.mark.parametrize("start", [1e-2, 1e-7, 1e-11, 1e-14, 1e-40])
def test_the_escape_from_a_tiny_overlap_is_on_time(start):
    g, eta = "He_2(x)/sqrt(2)", 0.01
    w = start * FIRST + np.sqrt(1 - start**2) * np.roll(FIRST, 1)
    times = (-np.log(start) + np.linspace(-3, 3, 7)) / (2 * eta)
    mixture = nm.Mixture.gaussian(nm.Teacher(FIRST, [1], g))
    result = nm.integrate(mixture, nm.Network(w, [1], g), flow(eta, spherical=True), times)
    exact = (1 + (start**-2 - 1) * np.exp(-4 * eta * times)) ** -0.5
    assert_within_stated(result, "R", exact, at_most=5e-3)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_many_units_in_few_directions_flow_to_the_end(seed):
    """The other answer is the flow of the weights themselves, in three dimensions."""
    w, teacher = np.random.default_rng(seed).normal(size=(10, 3)), np.eye(2, 3)
    second, times = np.append(np.full(10, 0.1), [-0.5, -0.5]), [100, 3000, 9e4]

    def descent(_, weights):
        rows = np.vstack([weights.reshape(10, 3), teacher])
        C = rows @ rows.T
        room = 1 + np.diag(C)
        slopes = 2 / np.pi / np.sqrt(np.outer(room, room) - C**2) * second
        pull = slopes @ rows - (np.sum(slopes * C, axis=1) / room)[:, None] * rows
        return -0.1 * pull[:10].ravel()

    path = solve_ivp(descent, (0, 9e4), w.ravel(), "LSODA", times, rtol=1e-11, atol=1e-13).y.T
    space = np.sqrt(DIM) * np.eye(3, DIM)
    mixture = nm.Mixture.gaussian(nm.Teacher(teacher @ space, [0.5, 0.5], "erf"))
    result = nm.integrate(mixture, nm.Network(w @ space, second[:10], "erf"), flow(1), times)
    assert_within_stated(result, "R", (path.reshape(3, 10, 3) @ teacher.T).ravel(), at_most=1e-2)


def test_sech_is_an_activation():
    mixture, w = nm.Mixture.xor(DIM, 0.5), nm.Network.random(2, DIM).w
    short, long = (
        nm.evaluate(mixture, nm.Network(w, [1, -1], g)).pmse.item()
        for g in ("sech(x)", "2/(exp(x) + exp(-x))")
    )
    assert short == pytest.approx(long, abs=1e-10)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:D = .* is small", "ignore:.*single steps along")
@pytest.mark.parametrize("seed", range(16))
def test_a_sample_of_the_audit(seed):
    for finding in audit.trajectories(seed):
        assert finding.excess <= 1, finding
        assert not finding.warned, finding


def test_a_staircase_of_many_steps():
    inputs = nm.Mixture.gaussian(nm.Teacher(np.ones((1, 1000)), activation="linear"))
    eta = " + ".join(f"0.001*(t >= {i})" for i in range(20))
    rule = nm.SGD(eta, eta_v=0, gradient_flow=True)
    end = nm.integrate(inputs, nm.Network(np.zeros((1, 1000)), [1], "linear"), rule, [20])
    assert end.R.item() == pytest.approx(1 - np.exp(-0.21), abs=1e-5)
