"""Reading a rule, and its limit as D grows."""

import re

import pytest
import sympy as sp

import theory
from theory.rules.steps import steps_of


def limits(text, *constants):
    steps = steps_of(text, tuple((name, 0) for name in constants))
    return {
        (block, along): sp.expand(plain + (gain * signal.formula if signal else 0))
        for block, factors in steps.limits.items()
        for along, (plain, gain, signal) in factors.items()
    }


PLAIN = "e = phi - y\nw -= eta*(e*g'(lambda)*x/sqrt(D) + w/D)"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff e = φ − y;\r\n\tw −= η*(e*g′(λ)*x/√D + w/D);\r\n",
        "e := phi - y  # the error; of the output\nw -= eta*(e*g'(lambda)*x/sqrt(D)\n   + w/D)",
        "e = phi - y\rw = (1 - eta/D)*w - eta*e*g'(lambda)*x*D**-0.5",
        "w ← w - eta (phi - y) g'(lambda) x/sqrt(D)\xa0; w -= eta*w/D",
        r"w -= \eta (\phi - y) g'(\lambda) \frac{x}{\sqrt{D}} + \frac{\eta}{D} w",
        "e = phi - y; w -= eta*(e*g'(lambda)*x/sqrt(D + 1) + w/(D - 1)) + w/D^2",
        "e = phi - y; w -= eta*(e*g'(dot(w, x)/sqrt(D) + b)*x/sqrt(D) + w/D)",
    ],
)
def test_a_rule_as_people_type_it(text):
    assert limits(text) == limits(PLAIN)


@pytest.mark.parametrize(
    ("text", "term", "power"),
    [
        ("w -= eta*h*x", "eta*h*x", "1/sqrt(D)"),
        ("w -= h*x/sqrt(D) + kappa*w", "kappa*w", "1/D"),
        ("v -= eta*g(lambda)/sqrt(D)", "eta*g(lambda)/sqrt(D)", "1/sqrt(D)"),
        ("vector m = 0; m = 0.9*m + h*x/sqrt(D); w -= m/D", "m/10", "1/D"),
        ("number s = 1; s += dot(x, x)*h^2/D", "h^2*dot(x, x)/D", "1/D"),
        ("w -= eta*h*x/D", "eta*h*x/D", "sqrt(D)"),
        ("w -= h*x/D + w/D", "h*x/D", "sqrt(D)"),
        ("w -= tanh(dot(x, x))*x/sqrt(D)", "dot(x, x)", "1/D"),
    ],
)
def test_a_rule_without_a_limit_is_shown_the_term_and_the_power(text, term, power):
    with pytest.raises(theory.InputError, match=f"{re.escape(term)}.* by {re.escape(power)}$"):
        steps_of(text, ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("w -= sign(h*x)/sqrt(D)", "does not close"),
        ("vector s = 0; s += (h*x)^2/D; w -= h*x/sqrt(D)", "does not close: x\\^2"),
        ("w -= w*x/D", "does not close"),
        ("w += 1/D", "w is a vector"),
        ("v += x/D", "v is a number"),
        ("m += h*x/sqrt(D)", "first declare it"),
        ("w -= m/D; vector m = 0", "before the line"),
        ("h = y; w -= h*x/sqrt(D)", "own meaning"),
        ("e = 1; e = 2", "twice"),
        ("vector a = x", "multiple of w"),
        ("r ~ Poisson(1)", "Bernoulli"),
        ("w -= g''(lambda)*x/sqrt(D)", "higher derivative"),
        ("w -= round(h)*x/sqrt(D)", "formula in t"),
        ("w -= tanh(h/sqrt(D))*x", "first order"),
        ("w -= dot(h, x)*x/D", "two vectors"),
        ("w -= (dot(x, x) > D)*h*x/sqrt(D)", "length of x alone"),
        ("w -= (g(lambda) < 1/D)*x/sqrt(D)", "decide a tie"),
        ("u = w - h*x/sqrt(D); w = u*sqrt(D/dot(u, u))", "spherical"),
        ("e = phi - y", "no step"),
        ("w", "cannot read the line"),
        ("w -= (h*x", "expected"),
        ("w -= __import__('os').getpid()*x", "cannot read"),
        ("w -= open('file')*x", "unknown function"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(theory.InputError, match=cause):
        steps_of(text, ())


def test_a_constant_may_have_the_name_of_a_function_or_differ_from_a_word_by_its_case():
    steps = steps_of("w -= step*B*d*e*x/sqrt(D)", (("step", 0),))
    assert list(steps.constants) == ["step", "B", "d", "e"]


def test_sgd_as_text_has_the_equations_of_the_preset():
    text = """w -= eta*h*x/sqrt(D) + eta*kappa*w/D
        v -= eta_v*(slope*g(lambda) + kappa*v)/D"""
    typed, preset = (theory.equations_of_motion(teacher=True, rule=rule) for rule in (text, None))
    assert [*typed] == [*preset]
    assert all(sp.expand(typed[name].rhs - preset[name].rhs) == 0 for name in preset)


def test_the_equations_name_a_rule_s_own_state():
    text = "vector p = 0; number s = 1; s += B/D; p += h*x/sqrt(D); w -= c*p/(s*D)/(1 + t)"
    found = theory.equations_of_motion(rule=text, teacher=True, isotropic=True)
    assert [*found][:9] == ["M", "M_p", "Q", "Q_wp", "Q_pp", "R", "R_p", "v", "s"]
    assert str(found["s"].rhs) == "B_rule"
    assert str(found["R"].rhs) == "-c_rule*R[K + k, n]/((t + 1)*s[k])"
