"""Typed rules, each beside the same step written by hand in NumPy. Nothing here is mixdyn's.

Arrays have the axes (run, unit, component), with length 1 where they do not vary.
"""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.special import erf

ACTIVATIONS = {
    "erf": (lambda u: erf(u / 2**0.5), lambda u: np.exp(-u * u / 2) * (2 / np.pi) ** 0.5),
    "relu": (lambda u: np.maximum(u, 0), lambda u: 1.0 * (u > 0)),
    "tanh": (np.tanh, lambda u: 1 / np.cosh(u) ** 2),
    "linear": (lambda u: u, np.ones_like),
}
B = np.array([1, -0.6])[:, None]


def total(terms):
    return terms.sum(axis=1, keepdims=True)


def dot(a, b):
    return (a * b).sum(axis=2, keepdims=True)


class Case(NamedTuple):
    text: str
    step: object  # from the values before the step, the change of each block
    activation: str = "erf"
    constants: dict = {}  # noqa: RUF012
    start: object = lambda s: {}


def alignment(s):
    e = s.phi - s.y
    return {"w": -0.5 * e * B * s.dg(s.lam) * s.x / s.D**0.5, "v": -0.5 * e * s.g(s.lam) / s.D}


def dropout(s):
    r = s.rng.random(s.lam.shape) < 0.68
    return {"w": -(total(r * s.v * s.g(s.lam)) - s.y) * r * s.v * s.dg(s.lam) * s.x / s.D**0.5}


def extra_gradient(s):
    z = s.lam - 0.3 * s.h * dot(s.x, s.x) / s.D
    return {"w": 0.4 * s.dg(z) * (s.y - s.g(z)) * s.x / s.D**0.5}


def adagrad(s):
    return {"s": total(s.h**2) * dot(s.x, s.x) / s.D**2, "w": -s.h * s.x / np.sqrt(s.D * s.s)}


def momentum(s):
    gradient = s.h * s.x / s.D**0.5
    return {"m": gradient - s.m / s.D, "w": -0.5 * gradient - 0.3 * s.m / s.D}


def anchored(s):
    old = dot(s.a, s.x) / s.D**0.5
    return {
        "w": -(s.h + 0.5 * (s.g(s.lam) - s.g(old))) * s.x / s.D**0.5,
        "a": 0.5 * (s.w - s.a) / s.D,
    }


def sanger(s):
    return {
        "w": 0.3 * s.lam * (s.x / s.D**0.5 - total(s.lam * s.w) / s.D)
        - 0.2 * dot(s.w, s.w) * s.w / s.D**2
    }


def noisy_field(s):
    z = s.rng.normal(0, 0.5, s.lam.shape)
    return {"w": -(s.phi - s.y) * s.v * s.dg(s.lam + z) * s.x / s.D**0.5}


def own_rates(s):
    drive = s.h / np.sqrt(s.s) * (1 if s.t < 1 else -0.3)
    return {"s": (s.h**2 - s.s) / s.D, "w": -0.4 * drive * s.x / s.D**0.5, "b": -s.h / s.D}


def two_drives(s):
    return {
        "m": s.y * s.x / s.D**0.5 - s.m / s.D,
        "w": (dot(s.w, s.m) / s.D * s.m / s.D) - s.h * s.x / s.D**0.5,
    }


PUBLISHED = {
    "alignment": Case(
        "e = phi - y\nw -= eta*e*B*g'(lambda)*x/sqrt(D)\nv -= eta*e*g(lambda)/D",
        alignment,
        constants={"eta": 0.5, "B": [1, -0.6]},
    ),
    "dropout": Case(
        "r ~ Bernoulli(0.68); w -= (sum(r*v*g(lambda)) - y)*r*v*g'(lambda)*x/sqrt(D)", dropout
    ),
    "extra gradient": Case(
        "z = lambda - rho*h*dot(x, x)/D; w += eta*g'(z)*(y - g(z))*x/sqrt(D)",
        extra_gradient,
        "relu",
        {"rho": 0.3, "eta": 0.4},
    ),
    "adagrad": Case(
        "number s = 0.09; s += sum(h^2)*dot(x, x)/D^2; w -= h*x/sqrt(D*s)",
        adagrad,
        "linear",
        start=lambda s: {"s": 0.09 + 0 * s.v[:, :1]},
    ),
    "momentum": Case(
        "vector m = 0; m += h*x/sqrt(D) - m/D; w -= 0.5*h*x/sqrt(D) + 0.3*m/D",
        momentum,
        "linear",
        start=lambda s: {"m": 0 * s.w},
    ),
    "hebb": Case(
        "w += eta*y*x/sqrt(D)", lambda s: {"w": 0.7 * s.y * s.x / s.D**0.5}, constants={"eta": 0.7}
    ),
}
OTHERS = {
    "perceptron": Case(
        "w += (y*lambda < 0)*y*x/sqrt(D)",
        lambda s: {"w": (s.y * s.lam < 0) * s.y * s.x / s.D**0.5},
    ),
    "clipped": Case(
        "w -= clip(h, -0.1, 0.1)*x/sqrt(D); v -= 0.1*sign(phi - y)*g(lambda)/D",
        lambda s: {
            "w": -s.h.clip(-0.1, 0.1) * s.x / s.D**0.5,
            "v": -0.1 * np.sign(s.phi - s.y) * s.g(s.lam) / s.D,
        },
        "relu",
    ),
    "normalised": Case(
        "G = h*x/sqrt(D); w -= 0.3*G/sqrt(1e-4 + sum(dot(G, G)))",
        lambda s: {"w": -0.3 * s.h * s.x / np.sqrt(1e-4 * s.D + total(s.h**2) * dot(s.x, s.x))},
    ),
    "delta rule": Case(
        "w += (y - phi)*g(lambda)*x/sqrt(D)",
        lambda s: {"w": (s.y - s.phi) * s.g(s.lam) * s.x / s.D**0.5},
    ),
    "squared slope": Case(
        "w -= h*g'(lambda)^2*x/sqrt(D)",
        lambda s: {"w": -s.h * s.dg(s.lam) ** 2 * s.x / s.D**0.5},
        "relu",
    ),
    "dropout by quadrature": PUBLISHED["dropout"]._replace(activation="tanh"),
    "a coin inside a function": Case(
        "r ~ Bernoulli(0.6); w -= tanh(sum(r*v*g(lambda)) - y)*r*x/sqrt(D)",
        lambda s: {
            "w": -np.tanh(total((r := s.rng.random(s.lam.shape) < 0.6) * s.v * s.g(s.lam)) - s.y)
            * r
            * s.x
            / s.D**0.5
        },
    ),
    "noisy gradient": Case(
        "z ~ N(0.1, 0.25); w -= (h + z)*x/sqrt(D)",
        lambda s: {"w": -(s.h + s.rng.normal(0.1, 0.5, s.lam.shape)) * s.x / s.D**0.5},
    ),
    "noisy field": Case(
        "z ~ N(0, 0.25); w -= (phi - y)*v*g'(lambda + z)*x/sqrt(D)", noisy_field, "relu"
    ),
    "anchored": Case(
        """vector a = 0.5*w
        w -= (h + (g(lambda) - g(dot(a, x)/sqrt(D)))/2)*x/sqrt(D)
        a = a + (w - a)/(2*D)""",
        anchored,
        start=lambda s: {"a": 0.5 * s.w},
    ),
    "subspace": Case(
        "w += 0.3*lambda*(x/sqrt(D) - sum(lambda*w)/D) - 0.2*dot(w, w)*w/D^2", sanger, "linear"
    ),
    "own rates": Case(
        """number s = 0.5; s += (h^2 - s)/D
        w -= 0.4*where(t < 1, 1, -0.3)*h/sqrt(s)*x/sqrt(D); b -= h/D""",
        own_rates,
        start=lambda s: {"s": 0.5 + 0 * s.v},
    ),
    "two drives": Case(
        "vector m = 0; m += y*x/sqrt(D) - m/D; w += dot(w, m)*m/D^2 - h*x/sqrt(D)",
        two_drives,
        start=lambda s: {"m": 0 * s.w},
    ),
}
CASES = PUBLISHED | OTHERS


def trained(case, w, v, bias, sample, steps, runs, batch=1, spherical=False):
    """The blocks after so many steps. `sample(rng, runs)` gives inputs (runs, D) and labels."""
    s = SimpleNamespace(D=w.shape[1], rng=np.random.default_rng(1))
    s.g, s.dg = ACTIVATIONS[case.activation]
    s.w, s.v = np.tile(w, (runs, 1, 1)), np.tile(v[:, None], (runs, 1, 1))
    s.b = 0 * s.v if bias is None else np.tile(bias[:, None], (runs, 1, 1))
    vars(s).update(case.start(s))
    for step in range(steps):
        s.t, changes = step / s.D, []
        for _ in range(batch):
            x, y = sample(s.rng, runs)
            s.x, s.y = x[:, None], y[:, None, None]
            s.lam = dot(s.w, s.x) / s.D**0.5 + s.b
            s.phi = total(s.v * s.g(s.lam))
            s.h = (s.phi - s.y) * s.v * s.dg(s.lam)
            changes.append(case.step(s))
        for name in changes[0].keys() - ({"b"} if bias is None else set()):
            vars(s)[name] = vars(s)[name] + sum(change[name] for change in changes) / batch
        if spherical:
            s.w *= np.linalg.norm(w, axis=1, keepdims=True) / np.sqrt(dot(s.w, s.w))
    return s
