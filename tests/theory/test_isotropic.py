"""The printed equations in M, Q and R, evaluated as they stand, against `rates`."""

import itertools

import numpy as np
import pytest
import sympy as sp

import numerics as nm
import theory

K, M, C, D, SIGMA = 2, 2, 2, 7, 0.8


@pytest.mark.parametrize("spherical", [False, True])
def test_they_give_the_rates(spherical):
    rng = np.random.default_rng(0)
    teacher = nm.Teacher(rng.normal(size=(M, D)), [1, -0.5], "erf", noise=0.3)
    mixture = nm.Mixture(rng.normal(size=(C, D)), teacher, SIGMA**2, [0.3, 0.7])
    network = nm.Network.random(K, D, "erf")
    w = np.vstack([network.w, teacher.w]) / np.sqrt(D)
    mean, cov = mixture.means @ w.T, SIGMA**2 * w @ w.T
    tables = {"M": mean[:, :K], "M_teacher": mean[:, K:], "c": mixture.means @ mixture.means.T}
    tables |= {"Q": cov[:K, :K], "R": cov[:K, K:], "T": cov[K:, K:], "v": network.v}
    tables |= {"P": mixture.priors, "sigma_y": np.full(C, 0.3)}
    numbers = {"K": K, "n_teacher": M, "C": C, "D": D, "sigma": SIGMA, "eta": 0.5, "kappa": 0.1}
    equations = theory.equations_of_motion(teacher=True, spherical=spherical, isotropic=True)

    def integral(name, cluster, *units):
        base, _, label = name.partition("_")
        orders = theory.gaussian.moments.INTEGRALS.get(base, ())
        if label == "df":
            choices, orders = [(units[-1],)], (*orders, 1)
            units = units[:-1]
        else:
            choices, orders = (
                itertools.product(range(M), repeat=len(label)),
                orders + (0,) * len(label),
            )
        fields = ((np.prod(teacher.v[[*own]]), [*units, *(K + r for r in own)]) for own in choices)
        return sum(v * nm.moment("erf", orders, mean[cluster, f], cov[f][:, f]) for v, f in fields)

    def value(name, *places):
        if name in tables:
            return tables[name][places]
        return side(name, *places) if name in equations else integral(name, *places)

    def side(name, *places):
        lhs, rhs = equations[name].args
        indices = getattr(lhs, "expr", lhs).indices
        known = {
            s: (numbers | {"eta_v": 0.5}).get(s.name, s) for s in rhs.free_symbols if s.is_Symbol
        }
        rhs = rhs.xreplace(
            known | {i: sp.S(p + 1) for i, p in zip(indices, places, strict=True)}
        ).doit()
        entries = {
            e: value(e.base.name, *(int(i) - 1 for i in e.indices)) for e in rhs.atoms(sp.Indexed)
        }
        return float(rhs.xreplace(entries))

    true = nm.rates(mixture, network, nm.SGD(0.5, 0.1, spherical=spherical))
    for name, places in (("M", (1, 0)), ("Q", (0, 1)), ("R", (0, 1)), ("v", (1,))):
        assert side(name, *places) == pytest.approx(true[name].values[places], abs=1e-10)
