"""Typed rules wherever an SGD goes."""

import pickle
import re

import numpy as np
import pytest

import mixdyn as md
from mixdyn.cli import main
from numerics.results.datasets import stored_rule
from tests.numerics.rules.by_hand import CASES

TYPED_SGD = """
    e = phi - y
    w -= eta*e*v*g'(lambda)*x/sqrt(D) + eta*kappa*w/D
    b -= eta*(e*v*g'(lambda) + kappa*b)/D
    v -= eta*(e*g(lambda) + kappa*v)/D
"""
ALIGNMENT = md.Rule(CASES["alignment"].text, **CASES["alignment"].constants)
XOR = md.Mixture.xor(60, 0.4)


def linear(noise=0.5, covariance=1.0):
    mixture = md.Mixture.gaussian(md.Teacher(np.ones((1, 60)), [1], "linear", noise), covariance)
    return mixture, md.Network(np.full((1, 60), 0.1), [1], "linear")


def assert_same(first, second, tolerance=1e-10):
    assert first.data_vars.keys() == second.data_vars.keys()
    for name in first.data_vars:
        np.testing.assert_allclose(first[name], second[name], 0, tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([1, 1, -1, -1], {}),
        pytest.param([0, 1, 2, 2], {"batch": 2, "spherical": True}, marks=pytest.mark.slow),
    ],
)
def test_sgd_as_text_gives_the_numbers_of_the_preset(labels, options):
    mixture = XOR.with_labels(labels)
    start = mixture, md.Network.random(3, 60, bias=True, outputs=mixture.outputs)
    rules = md.Rule(TYPED_SGD, eta=0.5, kappa=0.02, **options), md.SGD(0.5, 0.02, **options)
    assert_same(*(md.rates(*start, rule) for rule in rules))
    assert_same(*(md.integrate(*start, rule, [1, 10]) for rule in rules))
    assert_same(*(md.simulate(*start, rule, [1, 10]) for rule in rules))


def test_sgd_is_recognised_however_it_is_typed():
    assert md.Rule(TYPED_SGD, eta=0.5, kappa=0.02).decay == 0.02
    assert md.Rule("w -= (h*x/sqrt(D) + w/D/4)/2", "logistic").decay == 0.25
    others = ALIGNMENT, md.Rule("w += h*x/sqrt(D)"), md.Rule(TYPED_SGD, "logistic", eta=1, kappa=0)
    assert not any(rule.descends for rule in others)


def test_a_doubled_step_doubles_the_drift_and_quadruples_the_noise():
    def rate(factor, **options):
        rule = md.Rule(f"w -= {factor}*h*x/sqrt(D)", **options)
        return md.rates(*linear(), rule).Q.item()

    drift, noise = rate(1, gradient_flow=True), rate(1) - rate(1, gradient_flow=True)
    assert rate(2) == pytest.approx(2 * drift + 4 * noise, rel=1e-13)
    assert rate(2, batch=8) == pytest.approx(2 * drift + noise / 2, rel=1e-13)


def test_a_short_pulse_in_the_text_is_not_stepped_over():
    rule = md.Rule("number s = 0; s -= c*(t > T)*(t < T + 1e-3)/D", c="2 - t", T=700)
    result = md.integrate(*linear(), rule, [1000])
    assert result.s.item() == pytest.approx(0.6980005, rel=1e-6)


@pytest.mark.parametrize(
    ("pulse", "area"),
    [("(abs(s - 50) < 0.05)", 0.1), ("exp(-((t - 50*B*v)/0.01)^2)", 0.01 * np.sqrt(np.pi))],
)
@pytest.mark.slow
def test_nor_is_one_that_the_state_sets_off(pulse, area):
    rule = md.Rule(f"number s = 0; s += 1/D; w += B*{pulse}*w/D", B=[1])
    result = md.integrate(*linear(), rule, [40, 60, 1000], rtol=1e-8)
    np.testing.assert_allclose(result.R.squeeze(), 0.1 * np.exp([0, area, area]), rtol=1e-6)


@pytest.mark.slow
def test_a_narrow_bump_in_a_signal_is_found():
    rule = md.Rule("number s = 0; s += exp(-((lambda - 0.03)/c)^2/2)/c/D", c=1e-5)
    assert md.rates(*linear(), rule).s.item() == pytest.approx(10 * np.exp(-0.045), rel=1e-7)


@pytest.mark.slow
def test_a_sum_within_a_sum_of_vectors_has_its_own_unit():
    w, v = np.random.default_rng(0).normal(size=(3, 60)), np.array([1.0, 2, 5])
    start, rule = (linear()[0], md.Network(w, v, "linear")), md.Rule("w += sum(v/sum(v)*w)/D")
    half = np.tile(v / 8 @ w, (3, 1)) @ w.T / 60
    np.testing.assert_allclose(md.rates(*start, rule).Q, half + half.T, rtol=1e-12)
    last = md.simulate(*start, rule, [1 / 60], weights=True).w[0]
    np.testing.assert_allclose(last, w + v / 8 @ w / 60, rtol=1e-12)


@pytest.mark.slow
def test_pure_noise_and_a_guarded_division_have_their_rates():
    mixture, network = linear()
    noise = md.rates(mixture, network, md.Rule("z ~ N(0, abs(lambda)); w += z*x/sqrt(D)"))
    assert (noise.R.item(), noise.Q.item()) == pytest.approx((0, 0.1 * np.sqrt(2 / np.pi)))
    rule = md.Rule("w += g(lambda)*x/(1e-8 + sqrt(g(lambda)^2*dot(x, x)))")
    found = md.rates(mixture, md.Network(network.w, [1]), rule)
    assert found.Q.item() == pytest.approx(0.5 + 0.2 / np.sqrt(2 * np.pi))


@pytest.mark.slow
def test_a_tie_between_units_is_warned_of():
    twins = md.Network(np.ones((2, 60)), [1, 1], "linear")
    with pytest.warns(md.AccuracyWarning, match="start alike"):
        md.simulate(linear()[0], twins, md.Rule("w += (K*lambda >= sum(lambda))*x/sqrt(D)"), [0])


def test_a_constant_that_sets_a_start_is_not_continued():
    point = md.fixed_point(*linear(), md.Rule("number s = c; w -= s*h*x/sqrt(D)", c=0.5))
    with pytest.raises(md.InputError, match="sets the start"):
        md.continuation(point, "c", [0.2, 1])


@pytest.mark.slow
def test_the_rest_of_momentum_and_its_branch():
    """The moments of one mode obey dC/dt = AC + CAᵀ + N bbᵀ, with N = C₀₀ + σ_y²."""

    def pmse(beta):
        A, b = np.array([[-0.5, -beta], [1, -1]]), np.array([-0.5, 1])
        lyapunov = np.kron(A, np.eye(2)) + np.kron(np.eye(2), A)
        gain = np.linalg.solve(lyapunov, -np.outer(b, b).ravel())[0]
        return 0.25 * gain / (1 - gain) / 2

    text = "vector m = 0; m += h*x/sqrt(D) - m/D; w -= 0.5*h*x/sqrt(D) + beta*m/D"
    point = md.fixed_point(*linear(), md.Rule(text, beta=0.3))
    assert point.pmse.item() == pytest.approx(pmse(0.3), rel=1e-9)
    assert point.stable and "objective" not in point
    assert np.isclose(point.eigenvalues, -0.75).sum() == 2  # the real part of those of A
    betas = [0, 0.3, 0.8]
    branch = md.continuation(point, "beta", betas).isel(branch=0)
    np.testing.assert_allclose(branch.pmse, [*map(pmse, betas)], rtol=1e-8)


@pytest.mark.parametrize("covariance", [1.0, np.linspace(0.5, 1.5, 60)], ids=["even", "uneven"])
@pytest.mark.slow
def test_a_fixed_point_holds_the_rule_s_numbers(covariance):
    """There s = E h² = 2 pmse + σ_y², and 2 pmse = η s/(2√s) if the mean eigenvalue is 1."""
    text = "number s = 1; s += (sum(h^2) - s)/D; w -= eta*h*x/sqrt(D*s)"
    start = md.integrate(*linear(0.5, covariance), md.Rule(text, eta=0.4), [1])
    point = md.fixed_point(start)
    assert point.s.item() == pytest.approx((0.1 + np.sqrt(0.01 + 0.25)) ** 2, rel=1e-7)
    assert point.stable


@pytest.mark.slow
def test_a_frozen_copy_stays_frozen_at_a_fixed_point():
    """As η → 0, w rests where the pulls of the teacher and of its own start balance."""
    rule = md.Rule("vector a = w; w -= eta*(h*x/sqrt(D) + 3*(w - a)/D)", eta=0)
    point = md.fixed_point(*linear(), rule)
    assert point.R.item() == pytest.approx((1 + 3 * 0.1) / 4, rel=1e-9)
    assert point.leading_eigenvalue == pytest.approx(-4, rel=1e-5)
    noisy = md.fixed_point(*linear(), rule.changed(eta=0.5))
    assert noisy.R.item() == pytest.approx(point.R.item(), rel=1e-9)
    assert noisy.flat_directions == 0


def test_a_saved_result_gives_its_rule_back(tmp_path):
    text = "number s = 1  # ünïcode\ns += c*h^2/D; w -= eta*B*h*x/sqrt(D*s)"
    rule = md.Rule(text, batch=2, eta="1/(1 + t)", c=2, B=[0.5])
    md.save(md.compare(*linear(), rule, [0, 1], runs=2), tmp_path / "result.nc")
    saved = md.load(tmp_path / "result.nc")
    assert stored_rule(saved) == rule == pickle.loads(pickle.dumps(rule)) != rule.changed(c=3)
    assert (saved.s.dims, saved.s_sgd.dims) == (("time", "unit"), ("run", "time", "unit"))
    assert "s" in [axes.get_ylabel() for axes in md.plot(saved).axes]


@pytest.mark.slow
def test_rules_in_files_flags_and_sweeps(tmp_path, capsys):
    file = tmp_path / "hebb.toml"
    file.write_text(
        'dim = 60\nwidth = 1\nactivation = "linear"\nscale = 0\ntime = 2\npoints = 1\nruns = 0\n'
        '[teacher]\nformula = "sign(x1)"\n'
        "[sgd]\nrule = '''\nw += eta*A*B*y*x/sqrt(D)\n'''\neta = 0.5\n[constants]\nA = 1\nB = [3]\n"
    )
    slope = 0.5 * np.sqrt(2 / np.pi) * 2
    swept = md.sweep(file, {"constants.A": [1, -2]}, workers=1)
    np.testing.assert_allclose(swept.R.isel(time=-1).squeeze(), 3 * slope * swept.A, rtol=1e-5)

    assert not main(["run", str(file), "--constants", "B=[2]", "--out", str(tmp_path / "out")])
    assert "Rule: w += eta*A*B*y*x/sqrt(D); " in capsys.readouterr().out
    again = md.run(tmp_path / "out" / "result.nc")
    assert again.R[-1].item() == pytest.approx(2 * slope, rel=1e-5)
    with pytest.raises(md.InputError, match="no constant kappa"):
        md.sweep(file, {"kappa": [0, 1]})


def test_derive_prints_the_equations_of_a_rule(capsys):
    assert not main(["derive", "linear", "--rule", ALIGNMENT.text, "--constants", "B=[1, 2]"])
    printed = capsys.readouterr().out
    assert "The rule: e = phi - y;" in printed and "Bᵣᵤₗₑ[k]" in printed


@pytest.mark.parametrize(("slip", "diagnosis"), [(1, None), (2, "dQ/dt is wrong .* order η²")])
@pytest.mark.slow
def test_check_rates_takes_a_rule(slip, diagnosis):
    def by_hand(Q, R, T, s, c):
        squares = (Q - 2 * R + T).item() + 0.25
        dQ = 2 * (R - Q) / np.sqrt(s) + slip * squares / s
        return {"R": (T - R) / np.sqrt(s), "Q": dQ, "s": c * squares}

    rule = md.Rule("number s = 1; s += c*sum(h^2)/D; w -= h*x/sqrt(D*s)", c=1)
    result = md.check_rates(by_hand, linear()[0], 1, rule, "linear", states=4)
    assert result.verdict == ("refuted" if diagnosis else "agrees")
    assert not diagnosis or re.search(diagnosis, result.diagnosis)


def test_the_last_weights_have_the_last_overlaps():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60))).Q
    mixture, network = linear(covariance=basis * np.linspace(0.8, 1.2, 60) @ basis.T)
    runs = md.simulate(mixture, network, md.SGD(0.3), [1, 2], runs=2, weights=True)
    last = runs.isel(run=1, time=-1)
    again = md.evaluate(mixture, md.Network(last.w, last.v, "linear"))
    np.testing.assert_allclose([again.Q, again.R], [last.Q, last.R], rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: md.Rule("w -= eta*h*x/sqrt(D)"), "eta, which needs a value"),
        (lambda: md.Rule("w -= g(lamda)*x/sqrt(D)"), "did you mean lambda"),
        (lambda: md.Rule("w -= h*x/sqrt(D)", eta=1), "no constant eta"),
        (lambda: md.Rule("w -= c*x/sqrt(D)", c=np.nan), "finite"),
        (lambda: md.Rule("r ~ Bernoulli(p); w -= r*x/sqrt(D)", p=[0.5, 2]), "between 0 and 1"),
        (lambda: md.Rule("z ~ N(0, -1); w -= z*x/sqrt(D)"), "not real|not be negative"),
        (lambda: md.Rule("number pmse = 0; pmse += h/D"), "results use the name"),
        (lambda: md.rates(*linear(), ALIGNMENT), r"B has the shape \(2,\)"),
        (lambda: md.simulate(*linear(), md.SGD(1), [1], 1, 0, "reduced", weights=True), "literal"),
        (lambda: md.fixed_point(*linear(), md.Rule("w -= eta*h*x/sqrt(D) + w/D", eta=0)), "shrink"),
        (lambda: md.fixed_point(*linear(), md.Rule("w -= h*x/sqrt(D)/(1 + t)")), "schedule"),
        (lambda: md.run(constants="p=1"), "none is given"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(md.InputError, match=cause):
        call()
