import mpmath as mp
import pytest
import sympy as sp
from scipy.integrate import quad

import theory
from theory import InputError, NoClosedFormError, NormalCDF, expect

u, w, z, m = sp.symbols("u w z m")
s = sp.Symbol("s", positive=True)
half = sp.Rational(1, 2)


def test_relu_has_the_textbook_mean():
    known = m * (1 + sp.erf(m / s / sp.sqrt(2))) / 2 + s * sp.exp(-(m**2) / s**2 / 2) / sp.sqrt(
        2 * sp.pi
    )
    assert sp.simplify(expect(sp.Max(u, 0), [u], [m], [[s**2]]) - known) == 0


@pytest.mark.parametrize(
    "expr",
    [
        u**5,
        sp.erf(u + 1),
        sp.erfc(2 * u) ** 2 * u,
        sp.Abs(u - 1) ** 3,
        sp.exp(-sp.Abs(u)),
        sp.Max(u, 0) * sp.Min(u, 1) * sp.exp(2 * u),
        u * sp.cos(3 * u + 1) * sp.exp(-(u**2)),
        sp.sin(u) ** 2 * sp.cosh(u),
        sp.Max(u**2, 1),
        sp.Piecewise((2**u, u < 1), (sp.erf(u), True)),
        sp.sign(u) * sp.erf(u),
    ],
    ids=str,
)
def test_one_variable_against_mpmath(expr):
    f = sp.lambdify(u, expr, "mpmath")
    with mp.workdps(25):
        exact = mp.quad(lambda t: f(t) * mp.npdf(t, 0.25, 1.5), [-40, -9, -4, -1, 0, 1, 4, 9, 40])
        assert abs(expect(expr, u, sp.Rational(1, 4), sp.Rational(9, 4)).evalf(25) - exact) < 1e-20


@pytest.mark.parametrize(
    "expr",
    [
        sp.Max(u, w),
        sp.Abs(u - w) * u,
        sp.exp(u * w / 4 - u),
        sp.Heaviside(u - w) * sp.erf(u + w),
        sp.cos(u + 2 * w) * w,
    ],
    ids=str,
)
def test_two_variables_against_quadrature(expr):
    f = sp.lambdify((u, w), expr, "math")

    def given(a):
        def inner(b):
            return f(a, b) * mp.fp.npdf(b, -0.2 + (a - 0.3) / 2, 1.75**0.5)

        return quad(inner, -20, 20, points=[a], epsabs=1e-13)[0] * mp.fp.npdf(a, 0.3, 1)

    exact = quad(given, -14, 14, epsabs=1e-12)[0]
    assert float(expect(expr, [u, w], [0.3, -0.2], [[1, half], [half, 2]])) == pytest.approx(
        exact, abs=1e-11
    )


def test_deltas_are_derivatives_in_the_mean():
    smooth = expect(sp.Abs(u) * sp.Max(w, 0), [u, w], [m, half], [[2, half], [half, 1]])
    for order in (1, 2, 3):
        g = theory.activation("abs").derivative(order, u)
        found = expect(g * sp.Max(w, 0), [u, w], [m, half], [[2, half], [half, 1]])
        assert abs((found - smooth.diff(m, order)).subs(m, sp.Rational(3, 10)).evalf(20)) < 1e-15


def test_singular_covariances():
    relus, steps = sp.Max(u, 0) * sp.Max(w, 0), sp.Heaviside(u) * sp.Heaviside(w)
    assert [expect(f, [u, w], [0, 0], [[3, 3], [3, 3]]) for f in (relus, steps)] == [3 * half, half]
    assert [expect(f, [u, w], [0, 0], [[3, -3], [-3, 3]]) for f in (relus, steps)] == [0, 0]
    assert expect(sp.Max(u, 0), u, 0.3, 0) == 0.3
    cubed = expect(relus * sp.Max(z, 0), [u, w, z], [0, 0, 0], sp.ones(3, 3))
    assert sp.simplify(cubed - sp.sqrt(2 / sp.pi)) == 0


def test_a_slope_of_unknown_sign_is_right_for_both():
    a = sp.Symbol("a", real=True)
    value = expect(sp.Max(u, a * u), u, 0, 1)
    for slope in (half, 3):
        assert sp.simplify(value.subs(a, slope) - abs(1 - slope) / sp.sqrt(2 * sp.pi)) == 0


def test_the_callers_x_is_the_activations_x():
    assert expect(
        theory.activation("abs").derivative(), sp.Symbol("x"), 0.3, 1
    ).evalf() == pytest.approx(0.235822844378)


def test_normal_cdf_in_four_dimensions():
    # With equal correlations of ½, the variables are (ζᵢ − ζ₀)/√2.
    h = [sp.Rational(n, 4) for n in (1, -2, 3, 4)]
    exact = mp.quad(
        lambda t: mp.npdf(t) * mp.fprod(mp.ncdf(mp.sqrt(2) * float(a) + t) for a in h), [-9, 0, 9]
    )
    assert float(NormalCDF(*h, *[half] * 6).evalf(8)) == pytest.approx(float(exact), abs=1e-8)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((sp.tanh(u), u, 0, 1), NoClosedFormError, "tanh"),
        ((sp.exp(u**3), u, 0, 1), NoClosedFormError, "not quadratic"),
        ((sp.exp(u**2), u, 0, 1), InputError, "diverges"),
        ((sp.exp(sp.I * u), u, 0, 1), InputError, "real"),
        (("u", u, 0, 1), InputError, "expr"),
        ((u, [u, u], [0, 0], sp.eye(2)), InputError, "variables"),
        ((u, [u, w], [0], sp.eye(2)), InputError, "mean"),
        ((u, [u, w], [0, 0], [[1, 2], [2, 1]]), InputError, "semi-definite"),
        ((u, [u, w], [0, 0], [[1, 0], [half, 1]]), InputError, "symmetric"),
    ],
)
def test_refusals(arguments, error, cause):
    with pytest.raises(error, match=cause):
        expect(*arguments)
