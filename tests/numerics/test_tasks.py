"""Tasks in time, with and without heads."""

import numpy as np
import pytest

import mixdyn as md
from mixdyn.cli import main
from numerics.results.datasets import inputs
from tests.numerics.rules.by_hand import CASES

Q, R = [[0.5, 0.1], [0.1, 0.3]], [[0.1, 0.02], [-0.03, 0.05]]


def two_teachers(dim, shares, heads=True, activation="erf"):
    rows = np.sqrt(dim) * np.array([[1, 0], [0.5, np.sqrt(0.75)]]) @ np.eye(dim)[:2]
    tasks = [md.Mixture.gaussian(md.Teacher([row], activation=activation)) for row in rows]
    mixture = md.Mixture.of_tasks(tasks, shares, heads)
    v = [[0.3, 0.1], [-0.2, 0.2]] if heads else [0.3, -0.2]
    return mixture, md.Network.from_overlaps(mixture, Q, R, v=v, activation=activation)


def test_forgetting_with_a_head_for_each_task():
    """Lee, Goldt and Saxe."""
    result = md.integrate(*two_teachers(100, ["t < 20", "t >= 20"]), md.SGD(1), [0, 19, 20, 40])
    true = [[0.001826, 0.177710], [0.080556, 0.000368]]
    np.testing.assert_allclose(result.pmse_by_task[2:], true, atol=1e-6)
    assert (
        result.pmse.values.tolist() == result.pmse_by_task.values[range(4), [0, 0, 1, 1]].tolist()
    )
    assert (result.v.dims, result.switches) == (("time", "unit", "task"), [20])
    assert 1e-9 < result.attrs["accuracy_pmse_by_task"] < 1e-4


@pytest.mark.parametrize("run", [md.integrate, md.simulate])
def test_an_idle_head_does_not_move_or_decay(run):
    result = run(*two_teachers(100, ["t < 2", "t >= 2"]), md.SGD(1, 0.5), [0, 2, 4])
    v = result.v.squeeze().values
    np.testing.assert_allclose([v[1, :, 1], v[2, :, 0]], [v[0, :, 1], v[1, :, 0]], rtol=1e-12)
    assert np.abs([v[1, :, 0] - v[0, :, 0], v[2, :, 1] - v[1, :, 1]]).min() > 0.01


def test_a_curriculum_on_an_uneven_spectrum_has_its_exact_solution():
    """Under the flow of one linear unit, each mode forgets at the rate ρ what it was taught."""
    rho, rng = np.geomspace(0.01, 3, 200), np.random.default_rng(0)
    first, second, w = rng.normal(size=(3, 1, 200))
    tasks = [md.Mixture.gaussian(md.Teacher(u, activation="linear"), rho) for u in (first, second)]
    mixture = md.Mixture.of_tasks(tasks, ["3*exp(-t)", "3 - 3*exp(-t)"])
    flow = md.SGD(1, eta_v=0, gradient_flow=True)
    result = md.integrate(mixture, md.Network(w, [1], "linear"), flow, [4], rtol=1e-9)
    lag = rho * (np.exp(-4) - np.exp(-4 * rho)) / (rho - 1)
    end = second + (w - second) * np.exp(-4 * rho) + (first - second) * lag
    true = [np.mean(rho * (end - u) ** 2) / 2 for u in (first, second)]
    np.testing.assert_allclose(result.pmse_by_task[0], true, rtol=1e-7)


def unlike_tasks(dim, heads, teachers):
    axes, rising = np.eye(dim)[[0, -1, 1]], np.linspace(0.3, 1.5, dim)
    labels = [[1, -1], [1]]
    if teachers:
        first = md.Teacher(np.sqrt(dim) * axes[:1], activation="relu", noise=0.3, bias=[0.5])
        labels = [first, md.Teacher(np.sqrt(dim) * axes[1:], formula="x1*x2", bias=[1, -0.5])]
    tasks = [
        md.Mixture(axes[:2], labels[0], rising, [0.3, 0.7]),
        md.Mixture(-axes[2:], labels[1], 0.6),
    ]
    mixture = md.Mixture.of_tasks(tasks, ["t < 1.5", "min(t, 1)"], heads)
    w = 0.5 * np.sqrt(dim) * axes[:2] + 0.5 * np.array([np.ones(dim), (-1.0) ** np.arange(dim)])
    return mixture, md.Network(w, [[0.8, 0.3], [-0.5, 1]] if heads else [0.8, -0.5], "erf")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("heads", "teachers", "rule"),
    [
        (False, False, md.SGD(0.6, 0.1)),
        (True, False, md.SGD(0.6, 0.1, "logistic", batch=2)),
        (True, True, md.SGD(0.4, 0.1, spherical=True)),
        (True, True, md.Rule(CASES["clipped"].text)),
        (True, False, md.Rule(CASES["dropout"].text + "; w -= v^2*w/D; v -= v*dot(x, x)/D^2")),
        (False, True, md.Rule(CASES["momentum"].text)),
    ],
)
def test_the_ode_follows_the_literal_simulator(heads, teachers, rule):
    dim, runs = 1000, 48
    result = md.compare(*unlike_tasks(dim, heads, teachers), rule, [1, 3], runs, method="literal")
    for name in result.keys() & {*"MQRv", "pmse", "pmse_by_task", "error_by_task", "loss_by_task"}:
        gap = result[f"{name}_sgd"] - result[name]
        assert (abs(gap.mean("run")) < 4.5 * gap.std("run") / runs**0.5 + 3 / dim).all(), name


def test_scores_by_task_are_those_of_each_task_alone():
    mixture, network = unlike_tasks(60, heads=True, teachers=False)
    together = md.evaluate(mixture, network, "logistic")
    for task, own in enumerate([slice(2), slice(2, 3)]):
        priors = [[0.3, 0.7], [1]][task]
        alone = md.Mixture(mixture.means[own], mixture.labels[own], mixture.covariance[own], priors)
        scores = md.evaluate(alone, md.Network(network.w, network.v[:, task], "erf"), "logistic")
        for name in ("pmse", "error", "loss"):
            assert together[f"{name}_by_task"][task].item() == pytest.approx(
                scores[name].item(), abs=1e-9
            )


def test_rates_are_read_at_a_time_and_a_fixed_point_needs_constant_shares():
    sgd, changing = md.SGD(0.5, 0.05), two_teachers(100, ["t", 3])
    constant = two_teachers(100, [1, 3])
    np.testing.assert_allclose(md.rates(*changing, sgd, time=1).v, md.rates(*constant, sgd).v)
    point, end = md.fixed_point(*constant, sgd), md.integrate(*constant, sgd, [3e4], rtol=1e-9)
    np.testing.assert_allclose(point.pmse_by_task, end.pmse_by_task[0], rtol=1e-6)
    with pytest.raises(md.InputError, match="constant shares"):
        md.fixed_point(*changing, sgd)


@pytest.mark.slow
@pytest.mark.slow
def test_a_search_with_heads_finds_where_the_objective_is_least():
    """By hand, for one linear unit: the heads are ridge fits, and w lies between the teachers."""
    mixture, kappa = two_teachers(50, [1, 1], activation="linear")[0], 0.1
    best = md.find_fixed_points(mixture, 1, md.SGD(0, kappa), "linear").isel(solution=0)
    assert best.objective == pytest.approx(0.5 - (np.sqrt(0.75) - kappa) ** 2 / 2, rel=1e-9)
    scan = md.scan(mixture, 1, md.SGD(0), "kappa", [0.1, 0.5, 1], "linear")
    assert scan.bifurcation_kappa[0] == pytest.approx(np.sqrt(0.75), rel=1e-6)
    assert scan.pmse_by_task.dims == ("branch", "kappa", "task")
    assert md.plot(scan).axes and md.plot(best).axes


@pytest.mark.parametrize("teachers", [False, True])
def test_a_saved_result_gives_its_tasks_back(teachers, tmp_path):
    start = unlike_tasks(60, True, teachers)
    md.save(md.simulate(*start, md.SGD(0.3), [0, 1, 2]), tmp_path / "result.nc")
    saved = md.load(tmp_path / "result.nc")
    assert md.simulate(*inputs(saved), [0, 1, 2]).equals(saved)
    figure = md.plot(saved)
    assert "switch" in [text.get_text() for text in figure.legends[0].texts]
    assert figure.axes[0].get_legend().texts[1].get_text() == "task 2"


@pytest.mark.slow
def test_tasks_from_flags_and_in_a_sweep(tmp_path, capsys):
    flags = "--teacher-activation erf --activation erf --width 2 --dim 60 --time 2 --runs 2 --heads"
    shares = ["--shares", "max(0, 1 - t), t > 0.5", "--changes", '[{}, {"teacher_noise": 0.2}]']
    assert not main(["run", *flags.split(), *shares, "--overlap=-0.4", "--out", str(tmp_path)])
    assert "pmse, task 2" in capsys.readouterr().out
    swept = md.sweep(tmp_path / "result.nc", {"overlap": [0, 0.7]}, workers=1, runs=0)
    np.testing.assert_allclose(swept["T"][:, 0, 1], [0, 0.7], atol=1e-12)
    assert swept.pmse_by_task.dims == ("overlap", "time", "task")


def test_a_diagonal_for_each_cluster_is_that_matrix():
    means, diagonals = np.eye(5)[:2], np.array([[1, 2, 3, 4, 5], [2, 1, 1, 0, 1]])
    network = md.Network.random(2, 5)
    first, second = (
        md.rates(md.Mixture(means, [1, -1], covariance), network, md.SGD(1))
        for covariance in (diagonals, [*map(np.diag, diagonals)])
    )
    assert first.Q.equals(second.Q) and inputs(first)[0].covariance.shape == (2, 5)


def test_a_teacher_s_bias_is_a_shift_of_its_formula():
    w, network = np.ones((2, 50)) * np.arange(50) ** [[0], [0.2]], md.Network.random(2, 50, "erf")
    teachers = (
        md.Teacher(w, [1, 2], "relu", bias=[0.5, -1]),
        md.Teacher(w, formula="relu(x1 + 0.5) + 2*relu(x2 - 1)"),
    )
    biased, shifted = (md.rates(md.Mixture.gaussian(t), network, md.SGD(1)) for t in teachers)
    np.testing.assert_allclose(biased.Q, shifted.Q, rtol=1e-9)
    np.testing.assert_allclose(*(teacher(network.w) for teacher in teachers))
    runs = (md.simulate(md.Mixture.gaussian(t), network, md.SGD(0.3), [1]) for t in teachers)
    np.testing.assert_allclose(*(run.pmse for run in runs), rtol=1e-9)


XOR = md.Mixture.xor(60, 0.3)


@pytest.mark.parametrize("run", [md.integrate, md.simulate])
@pytest.mark.parametrize(
    ("shares", "cause"),
    [
        ([1, -1], "not negative"),
        ([0, "0"], "all zero at t = 0"),
        (["1 - t/3", 1], "not negative"),
        (["t < 2", "t > 2.001"], "all zero at t = 2"),
        (["t < 2"], "one for each task"),
        (["u", 1], "formula in t"),
    ],
)
def test_bad_shares_are_refused(run, shares, cause):
    with pytest.raises(md.InputError, match=cause):
        run(md.Mixture.of_tasks([XOR, XOR], shares), md.Network.random(2, 60), md.SGD(1), [5])


@pytest.mark.parametrize(
    ("other", "heads", "cause"),
    [
        (md.Mixture.xor(50, 1), False, "one dim"),
        (XOR.with_labels([0, 1, 2, 3]), False, "all have labels"),
        (md.Mixture.of_tasks([XOR]), False, "tasks of its own"),
        (XOR, True, r"v must have shape \(2, 2\)"),
    ],
)
def test_tasks_that_do_not_fit_are_refused(other, heads, cause):
    with pytest.raises(md.InputError, match=cause):
        md.evaluate(md.Mixture.of_tasks([XOR, other], heads=heads), md.Network.random(2, 60))


def test_shares_of_any_size_count_by_their_ratio():
    tasks = [md.Mixture.xor(10, 0.3)] * 2
    assert md.Mixture.of_tasks(tasks, [1e308, 1e308]).priors.tolist() == [0.125] * 8


def test_a_switch_is_found_where_rounding_blurs_it():
    mixture = md.Mixture.of_tasks([md.Mixture.xor(100, 0.3)] * 2, [1, "sin(t) > 0.999"])
    result = md.integrate(mixture, md.Network.random(1, 100), md.SGD(0.1), [100])
    exact = np.pi / 2 + 2 * np.pi * np.arange(16)[:, None] + np.arccos(0.999) * np.array([-1, 1])
    np.testing.assert_allclose(result.attrs["switches"], exact.ravel(), rtol=1e-10)
