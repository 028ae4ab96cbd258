"""The ODE and both simulators of each typed rule, against its step written by hand."""

import numpy as np
import pytest

import numerics as nm
from tests.numerics.rules.by_hand import ACTIVATIONS, CASES, PUBLISHED, trained

pytestmark = pytest.mark.filterwarnings("ignore:.*expect single SGD runs to stray")
TIME = 2


def problem(dim, activation, uneven, has_bias=False):
    """Two clusters with a noisy teacher, and a start whose overlaps do not depend on D."""
    axes = np.eye(dim)[[0, -1, 1, -2]]
    variances = np.linspace(0.2, 1.8, dim) if uneven else np.full(dim, 0.8)
    centres, teacher = np.array([[0.8], [-0.5]]) * axes[:2], np.array([0.5, 0, 0.6, 0.6]) @ axes
    labels = nm.Teacher(np.sqrt(dim) * teacher[None], [1.0], activation, noise=0.2)
    mixture = nm.Mixture(centres, labels, variances if uneven else 0.8, [0.4, 0.6])
    rest = np.array([np.ones(dim), (-1.0) ** np.arange(dim)])
    w = np.sqrt(dim) * np.array([[0.3, -0.2, 0.4, 0], [0, 0.5, -0.3, 0.2]]) @ axes + 0.5 * rest
    network = nm.Network(w, [0.8, -0.5], activation, [0.3, -0.2] if has_bias else None)

    def sample(rng, runs):
        x = centres[1 * (rng.random(runs) > 0.4)] + rng.normal(size=(runs, dim)) * variances**0.5
        return x, ACTIVATIONS[activation][0](x @ teacher) + 0.2 * rng.normal(size=runs)

    def measured(s):
        w = s.w / np.sqrt(dim)
        found = {"M": centres @ w.mT, "Q": w * variances @ w.mT, "v": s.v[..., 0]}
        found["R"] = (w * variances @ teacher)[..., None]
        return found | {n: vars(s)[b] for n, b in (("s", "s"), ("bias", "b")) if b in vars(s)}

    return mixture, network, sample, measured


def by_hand_and_rule(name, dim, uneven, runs, **options):
    case = CASES[name]
    mixture, network, sample, measured = problem(dim, case.activation, uneven, "b -=" in case.text)
    start = network.w, network.v, network.bias
    found = measured(trained(case, *start, sample, TIME * dim, runs, **options))
    return found, (mixture, network, nm.Rule(case.text, **case.constants, **options), [TIME])


def assert_ode_follows(name, uneven, **options):
    # AdaGrad starts at the rate 3.3. From D = 125 to 2000, its mean s is 13/D above the limit.
    dim, runs, bias = 500, 96, 15 if name == "adagrad" else 2
    by_hand, arguments = by_hand_and_rule(name, dim, uneven, runs, **options)
    ode = nm.integrate(*arguments)
    for variable in by_hand.keys() & ode.keys():
        gaps = by_hand[variable].reshape(runs, -1) - ode[variable].values.ravel()
        allowed = 4.5 * gaps.std(axis=0) / np.sqrt(runs) + bias / dim
        assert (np.abs(gaps.mean(axis=0)) < allowed).all(), variable
    assert np.abs(ode.Q - nm.evaluate(*arguments[:2]).Q).max() > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_ode_follows_on_an_uneven_spectrum(name):
    assert_ode_follows(name, uneven=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_ode_follows_on_isotropic_inputs(name):
    assert_ode_follows(name, uneven=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["momentum", "dropout", "subspace"])
def test_the_ode_follows_with_a_batch_on_the_sphere(name):
    assert_ode_follows(name, uneven=True, batch=2, spherical=True)


def test_the_distance_to_the_ode_falls_as_one_over_root_d():
    distances = []
    for dim in (50, 800):
        by_hand, arguments = by_hand_and_rule("alignment", dim, True, 48)
        ode = nm.integrate(*arguments)
        distances.append(np.sqrt(sum(np.mean((by_hand[n] - ode[n].values) ** 2) for n in "MQRv")))
    assert distances[0] / distances[1] == pytest.approx(4, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["literal", "reduced"])
@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in CASES]
    + [(name, {"batch": 2, "spherical": True}) for name in ("momentum", "subspace", "adagrad")],
    ids=str,
)
def test_the_simulators_have_the_same_law_at_a_small_d(name, options, method):
    """D = 16 leaves no room for a term that vanishes in the limit."""
    by_hand, arguments = by_hand_and_rule(name, 16, False, 1500, **options)
    ours = nm.simulate(*arguments, runs=400, method=method, threads=1)
    assert ours.attrs["method"] == method
    for variable in by_hand.keys() & ours.keys():
        one, other = by_hand[variable].reshape(1500, -1), ours[variable].values.reshape(400, -1)
        for level in np.quantile(one, [0.25, 0.5, 0.75], axis=0) + 1e-9:
            gap = (one < level).mean(axis=0) - (other < level).mean(axis=0)
            assert np.abs(gap).max() < 4.5 * 0.5 * np.sqrt(1 / 1500 + 1 / 400), variable


@pytest.mark.parametrize(
    ("name", "options"),
    [("anchored", {}), ("own rates", {}), ("subspace", {"batch": 2, "spherical": True})],
)
def test_on_one_fixed_input_the_last_weights_are_those_by_hand(name, options):
    case, rng = CASES[name], np.random.default_rng(0)
    x, w, v, bias = rng.normal(size=6), rng.normal(size=(2, 6)), np.array([0.8, -0.5]), np.ones(2)
    rule = nm.Rule(case.text, **case.constants, **options)
    network = nm.Network(w, v, case.activation, bias)
    ours = nm.simulate(nm.Mixture([x], [1], 0.0), network, rule, [1, 2], weights=True)
    by_hand = trained(case, w, v, bias, lambda *_: (x[None], np.ones(1)), 12, 1, **options)
    for block in {"w", "a"} & vars(by_hand).keys():
        np.testing.assert_allclose(ours[block], vars(by_hand)[block], rtol=1e-11)
    np.testing.assert_allclose(ours.bias[:, -1], by_hand.b[..., 0], rtol=1e-11)
