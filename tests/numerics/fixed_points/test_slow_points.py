"""Where the linear terms vanish, the flow itself decides."""

import numpy as np
import pytest

import numerics as nm

DIM = 20
AXES = np.sqrt(DIM) * np.eye(DIM)
HERMITE = {3: "(x^3 - 3*x)/sqrt(6)", 4: "(x^4 - 6*x^2 + 3)/sqrt(24)"}
ON_THE_SPHERE = nm.SGD(1, eta_v=0, spherical=True, gradient_flow=True)


def single_index(degree, overlap):
    mixture = nm.Mixture.gaussian(nm.Teacher(AXES[:1], [1], HERMITE[degree]))
    w = overlap * AXES[0] + np.sqrt(1 - overlap**2) * AXES[1]
    return mixture, nm.Network(w[None], [1], HERMITE[degree]), ON_THE_SPHERE


@pytest.mark.parametrize(("degree", "overlap"), [(4, 1e-3), (4, 1e-5), (3, 1e-6)])
def test_a_plateau_is_left_as_the_dynamics_leave_it(degree, overlap):
    found = nm.fixed_point(*single_index(degree, overlap))
    assert found.R.item() == pytest.approx(1, abs=1e-9)
    assert found.stable


@pytest.mark.parametrize(("degree", "overlap"), [(4, 0), (3, -0.1)])
def test_a_plateau_that_is_never_left_is_still_not_stable(degree, overlap):
    found = nm.fixed_point(*single_index(degree, overlap))
    assert found.R.item() == pytest.approx(0, abs=1e-4)
    assert not found.stable


@pytest.mark.filterwarnings("ignore::numerics.AccuracyWarning")
def test_two_relus_with_no_output_are_a_saddle():
    mixture = nm.Mixture.gaussian(nm.Teacher(AXES[:1], [1], "relu"))
    found = nm.find_fixed_points(mixture, 2, nm.SGD(0, 0), starts=64)
    assert found.pmse.max() < 1e-8
    silent = nm.Network(-AXES[[0, 0]], [1, -1])
    assert not nm.fixed_point(mixture, silent, nm.SGD(0, 0), method="newton").stable


def test_a_minimum_that_is_flat_to_second_order_is_stable():
    # With the teacher's sign reversed, the loss is 1 + R⁴.
    mixture, network, sgd = single_index(4, 0)
    assert nm.fixed_point(mixture, nm.Network(network.w, [-1], HERMITE[4]), sgd).stable


@pytest.mark.parametrize("kappa", [1e-3, 1e-8, 1e-10, 3e-11, 1e-12, 0])
@pytest.mark.filterwarnings("ignore:a few eigenvalues")
def test_a_steep_spectrum_ends_at_the_ridge_solution(kappa):
    dim = 1000
    rho, u = np.arange(1.0, dim + 1) ** -4, np.ones((1, dim))
    mixture = nm.Mixture.gaussian(nm.Teacher(u, [1], "linear"), rho)
    start = nm.Network(nm.Network.random(1, dim).w, [1], "linear")
    found = nm.fixed_point(mixture, start, nm.SGD(0, kappa, eta_v=0))
    assert found.stable
    pmse = np.mean(rho * (kappa / (rho + kappa)) ** 2) / 2
    assert found.pmse == pytest.approx(pmse, rel=1e-6, abs=1e-15)
    assert found.norm.item() ** 2 == pytest.approx(np.mean((rho / (rho + kappa)) ** 2), rel=1e-5)
