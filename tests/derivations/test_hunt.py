"""False claims that mild points let pass, and true ones that need a hypothesis."""

import concurrent.futures
import math

import pytest
import sympy as sp

import theory
from derivations import Claim, E, symbols, verify

PAIR = "(x, y) ~ N(0, [[q1, c], [c, q2]]); g(z) = erf(z/sqrt(2)); u = c/sqrt((1 + q1)(1 + q2))"
BY_ANGLE = (
    "E[relu(x) relu(y)] = (sin(t) + (pi - t) cos(t))/(2 pi);"
    "(x, y) ~ N(0, [[1, cos(t)], [cos(t), 1]])"
)


def check(claim):
    (result,) = verify(Claim.parse(claim) if isinstance(claim, str) else claim, time_limit=None)
    return result


def test_the_wrong_branch_of_an_arctangent_is_found():
    result = check(f"E[g(x) g(y)] = atan(2u sqrt(1 - u^2)/(1 - 2u^2))/pi; {PAIR}")
    c, q1, q2, left = (float(result.counterexample[n]) for n in ("c", "q_1", "q_2", "left side"))
    u = c / math.sqrt((1 + q1) * (1 + q2))
    assert abs(u) > 0.707 and c**2 <= q1 * q2
    assert left == pytest.approx(2 / math.pi * math.asin(u), rel=1e-4)
    assert result.diagnosis.startswith("it holds where 2·c^2")


@pytest.mark.parametrize(
    ("text", "name", "is_there"),
    [
        ("E[x He_n(x)] = 0; x ~ N(0, 1); n whole", "n", lambda n: n == 1),
        (
            f"E[g(x) g(y)] = (2/pi) asin(sqrt(c) sqrt(|c|)/sqrt((1 + q1)(1 + q2))); {PAIR}",
            "c",
            lambda c: c < 0,
        ),
        (BY_ANGLE, "t", lambda t: math.sin(t) < 0 or t > math.pi or t < 0),
        ("E[exp(t x^2)]^2 = 1/(1 - 2t); x ~ N(0, 1)", "t", lambda t: t >= 0.5),
        ("E[tanh(x)^2] <= 0.99; x ~ N(0, q)", "q", lambda q: q > 6000),
        ("sqrt(a b) < (a + b)/2; a, b > 0", "a", lambda a: a > 0),
        ("max(x, 1e7) = 1e7", "x", lambda x: x > 1e7),
        ("min(|x - 3.7|, 1e-9) = 1e-9", "x", lambda x: abs(x - 3.7) < 1e-9),
        ("exp(-1e9 (x - 3.7)^2) <= 1/2; try x = 3.7", "x", lambda x: x == 3.7),
    ],
)
def test_a_claim_that_is_false_in_a_corner_is_refuted_there(text, name, is_there):
    result = check(text)
    assert result.verdict == "refuted", result.as_dict()
    assert is_there(float(result.counterexample[name]))


@pytest.mark.parametrize(
    "text",
    [
        "exp(x^2) (1 - erf(x)) = exp(x^2) erfc(x); try x = 30",
        "log(cosh(x)) = |x| + log(1 + exp(-2|x|)) - log(2)",
        "exp(exp(x)) exp(-exp(x)/2) = sqrt(exp(exp(x))); try x = 1e6",
        "(sqrt(1 + x^2) - x)(sqrt(1 + x^2) + x) = 1; try x = 1e25",
        "sin(x)/x = 2 sin(x/2) cos(x/2)/x",
    ],
)
def test_rounding_and_overflow_refute_nothing(text):
    assert check(text).passed


@pytest.mark.parametrize(
    "text",
    [
        "E[|x|^p] = 2^(p/2) Gamma((p + 1)/2)/sqrt(pi); x ~ N(0, 1)",  # diverges for p < −1
        "E[x^(2n)] = (2n - 1)!!; x ~ N(0, 1); n integer",
        "E[1/x^2] = -1; x ~ N(0, 1)",
        "P(x > y) = 1/2; (x, y) ~ N(0, [[1, c], [c, 1]])",  # at c = 1 they are equal
        "n^2 <= 100; n whole",
        r"\sum_{i=1}^K 1/i <= 3",
    ],
)
def test_divergence_ties_and_large_sizes_refute(text):
    assert check(text).verdict == "refuted"


def test_only_real_claims_are_tried():
    x, t = sp.symbols("x t", real=True)
    result = check(Claim("wrong sign", E(sp.exp(sp.I * t * x), x, 1, 1), sp.exp(-sp.I * t)))
    assert not result.passed


def test_a_range_can_be_given_in_python():
    x, y, theta = sp.symbols("x y theta")
    cov = [[1, sp.cos(theta)], [sp.cos(theta), 1]]
    sides = (
        E(sp.Max(x, 0) * sp.Max(y, 0), (x, y), (0, 0), cov),
        (sp.sin(theta) + (sp.pi - theta) * sp.cos(theta)) / (2 * sp.pi),
    )
    assert check(Claim("c", *sides, given=[theta > 0, theta < sp.pi])).verdict == "proved"
    assert check(Claim("c", *sides)).diagnosis == "it holds where 0 < θ < π"


def test_agreement_comes_with_its_range():
    result = check("E[sigmoid(x)] = 1/2; x ~ N(0, q); q < 7")
    low, name, high = result.range.split(" ≤ ")
    assert (
        (result.verdict, name) == ("agrees", "q") and float(low) < 1e-4 and 6.9 < float(high) <= 7
    )
    assert result.range in repr(result)


def test_hypotheses_that_nothing_fits_prove_nothing():
    result = check("E[x] = m; x ~ N(m, q); q < 0")
    assert result.verdict == "undecided" and "no values" in result.checks[0].evidence.detail


def test_the_tables_of_the_theory_know_their_symmetries():
    s = symbols
    u = theory.equations_of_motion()["u"].rhs
    moments = {entry for entry in u.atoms(sp.Indexed) if entry.base == s.I2}
    swapped = u.xreplace({e: s.I2[e.indices[0], e.indices[2], e.indices[1]] for e in moments})
    assert swapped != u and check(Claim("u", u, swapped)).verdict == "proved"
    forth, back = (sp.Sum(q * s.v[s.l], (s.l, 1, s.K)) for q in (s.Q[s.k, s.l], s.Q[s.l, s.k]))
    assert check(Claim("Q", forth, back)).verdict == "proved"
    unlike = s.I22[s.alpha, s.k, s.j], s.I22[s.alpha, s.j, s.k]
    assert check(Claim("I22", *unlike)).verdict == "refuted"


def test_a_table_is_symmetric_only_if_that_is_given():
    A, (i, j, n) = sp.IndexedBase("A"), sp.symbols("i j n", integer=True, positive=True)
    sides = sp.Sum(A[i, j], (i, 1, n)), sp.Sum(A[j, i], (i, 1, n))
    assert check(Claim("c", *sides, given=[sp.Eq(A[i, j], A[j, i])])).verdict == "proved"
    assert check(Claim("c", *sides)).diagnosis == "A[j,i] should be A[i,j]"


def test_a_gaussian_vector_of_any_size():
    v, field, Q = sp.symbols("v lambda Q", cls=sp.IndexedBase)
    i, j, K = sp.symbols("i j K", integer=True, positive=True)
    output = sp.Sum(v[i] * sp.erf(field[i] / sp.sqrt(2)), (i, 1, K))
    arcsine = sp.asin(Q[i, j] / sp.sqrt((1 + Q[i, i]) * (1 + Q[j, j])))
    total = sp.Sum(v[i] * v[j] * arcsine, (i, 1, K), (j, 1, K))
    assert check(Claim("c", E(output**2, field, cov=Q), 2 * total / sp.pi)).verdict == "proved"
    assert "factor of 2" in check(Claim("c", E(output**2, field, cov=Q), total / sp.pi)).diagnosis


@pytest.mark.parametrize(
    ("text", "diagnosis"),
    [
        ("E[x^3] = m^3 - 3 m q; x ~ N(m, q)", "the term -3·m·q has the wrong sign"),
        ("E[x^3] = m^3; x ~ N(m, q)", "the right side lacks the term 3·m·q"),
        ("E[|x|] = sqrt(q/pi); x ~ N(0, q)", "the term √q/√π lacks a factor of √2"),
        ("E[(x - m) f(x)] = E[f'(x)]; x ~ N(m, q)", "the term E[f′(x)] lacks a factor of q"),
        (
            "E[x^2 y] = m1^2 m2 + 2 c m2 + a m2; (x, y) ~ N((m1, m2), [[a, c], [c, b]])",
            "m₂ should be m₁",
        ),
        ("E[max(x, 0)] = s/sqrt(2 pi); x ~ N(0, s^2)", "it holds where s > 0"),
        ("E[tanh(x)] = tanh(m); x ~ N(m, q)", None),
    ],
)
def test_the_slip_is_named_and_its_correction_is_true(text, diagnosis):
    result = check(text)
    assert (result.verdict, result.diagnosis) == ("refuted", diagnosis)
    assert diagnosis is None or check(result.correction).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("tr(A B) = tr(B A); A, B matrix", "agrees"),
        ("(A B)^T = B^T A^T; A, B matrix", "proved"),
        ("(A B)^T = A^T B^T; A, B matrix", "refuted"),
        ("det(A + B) = det(A) + det(B); A, B matrix", "refuted"),
        ("E[x^2] >= E[x]^2; x ~ N(m, q)", "proved"),
        ("E[x^2] <= E[x]^2; x ~ N(m, q)", "refuted"),
    ],
)
def test_matrices_and_inequalities(text, verdict):
    assert check(text).verdict == verdict


def test_no_reason_is_a_raw_exception():
    class Broken(sp.Function):
        def _eval_evalf(self, prec):
            raise ZeroDivisionError("deep inside")

    result = check(Claim("broken", Broken(sp.Symbol("m")), 1))
    assert result.verdict == "undecided"
    assert "Error" not in str(result.as_dict()) and "deep inside" not in str(result.as_dict())


def test_the_time_limit_works_in_a_thread():
    class Endless(sp.Function):
        def _eval_evalf(self, prec):
            while True:
                pass

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        task = pool.submit(verify, Claim("endless", Endless(sp.Symbol("m")), 1), time_limit=1)
    assert "ran out of time" in task.result()[0].checks[0].evidence.detail
