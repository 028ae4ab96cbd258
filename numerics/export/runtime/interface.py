"""The ODE."""

import collections
import contextlib
import inspect
import itertools
from typing import Any

import numpy
import numpy as np

from numerics.export.runtime.formulas import (
    CONSTANTS,
    HAS_TEACHER,
    NUMBERS,
    TEACHER,
    TEACHER_FIELDS,
    VECTORS,
    _averages,
    _constants,
    _label,
    _means,
    _on_sphere,
    _pmse,
    _rates,
    _starts,
)
from numerics.export.runtime.on_numpy import _checked, _repaired, _valid
from numerics.export.runtime.parameters import _values

Teacher = collections.namedtuple("Teacher", "w v noise bias", defaults=(None, 0.0, None))


def _integral(size: int) -> Any:
    """Makes a formula in single entries a function of arrays of means and covariances."""

    def decorated(formula: Any) -> Any:
        def integral(mean: Any, cov: Any, **parameters: Any) -> Any:
            return _checked(formula, size, mean, cov, parameters)

        integral.__name__, integral.__doc__ = formula.__name__, formula.__doc__
        vars(integral).update(formula=formula)
        return integral

    return decorated


def _teacher(given: Any, values: Any) -> tuple[Any, Any, Any]:
    """Its w, v and biases. One that can label inputs, as mixdyn's can, must agree with ours."""
    w, bias = np.asarray(given.w, float), getattr(given, "bias", None)
    v = np.ones(len(w)) if given.v is None else np.asarray(given.v, float)
    bias = np.zeros(len(w)) if bias is None else np.asarray(bias, float)
    complaint = f"this module was made for the teacher {TEACHER}; emit another for this one"
    if TEACHER_FIELDS not in (None, len(w)) or (TEACHER_FIELDS and given.v is not None):
        raise ValueError(complaint)
    if callable(given):
        fields = numpy.random.default_rng(0).normal(size=(len(w), 200)) * numpy.geomspace(
            0.01, 30, 200
        )
        X = (numpy.linalg.pinv(given.w) @ fields).T * w.shape[1] ** 0.5
        ours = _label(w @ X.T / w.shape[1] ** 0.5 + bias[:, None], v, values)
        v = _valid(v, np.isclose(ours, given(X), 1e-9, 1e-12), complaint)
    return w, v, bias


def _showing_constants(rhs: Any) -> Any:
    """Lists the `CONSTANTS` in the signature that `help` shows."""
    first = [*inspect.signature(rhs).parameters.values()][:3]
    own = (first[0].replace(name=name, default=value) for name, value in CONSTANTS.items())
    with contextlib.suppress(ValueError):  # a constant may be called time
        rhs.__signature__ = inspect.Signature([*first, *own])
    return rhs


class ODE:
    """The equations of motion for a mixture with one covariance.

    `means` (C, D) are the means of x. `labels` (C,) are +1 or -1, or in a module for a teacher a
    `Teacher`. `covariance` is a variance, a diagonal or a matrix, and `priors` (C,) are equal by
    default. The state holds the densities m and q of each eigenmode, and then the `NUMBERS`. A
    variance has a single mode, so D then costs nothing.
    """

    def __init__(
        self, means: Any, labels: Any, covariance: Any, priors: Any = None, **parameters: Any
    ) -> None:
        means, covariance = np.asarray(means, float), np.asarray(covariance, float)
        (C, D), values = means.shape, _values(parameters)
        if hasattr(labels, "w") != HAS_TEACHER:
            raise TypeError(f"this module is for {'a Teacher' if HAS_TEACHER else 'labels +1, -1'}")
        if HAS_TEACHER:
            self.w_teacher, v_teacher, self.b_teacher = _teacher(labels, values)
            given = {"v_teacher": v_teacher, "sigma_y": np.full(C, labels.noise, float)}
        else:
            self.w_teacher, self.b_teacher = np.zeros((0, D)), np.zeros(0)
            given = {"y": np.asarray(labels, float)}
        self.P = np.full(C, 1 / C) if priors is None else np.asarray(priors, float)
        self.rho, self.basis = covariance.ravel(), None
        if covariance.ndim == 2:
            self.rho, self.basis = np.linalg.eigh(covariance)
        self.mu = means * D**0.5
        self.t = self._densities(self.mu, self.mu)
        self.given = {**given, "values": values, "trace": np.full(C, self.rho.mean())}

    def _densities(self, a: Any, b: Any) -> Any:
        """The products of rows of a and b on each mode, averaged over modes that are alike."""
        shape = len(self.rho), a.shape[1] // len(self.rho)
        a, b = (rows if self.basis is None else rows @ self.basis for rows in (a, b))
        a, b = a.reshape(len(a), *shape), b.reshape(len(b), *shape)
        return np.einsum("ati,bti->tab", a, b) / shape[1]

    def start(self, w: Any, v: Any, bias: Any = None, **constants: Any) -> Any:
        """The state of the network sum_k v_k g(w_k . x / sqrt(D) + bias_k), for w (K, D).

        Give it any `CONSTANTS` that you change, if the start of the rule's own state holds them.
        """
        if bias is not None and "b" not in NUMBERS:
            raise TypeError("this module has no biases; emit one with them")
        w, v = np.asarray(w, float), np.asarray(v, float)
        b = 0 * v if bias is None else np.asarray(bias, float)
        has_own_state = VECTORS > 1 or NUMBERS.keys() - {"v", "b"}
        given = _constants(0.0, _given((), constants)) if has_own_state else {}
        multiples, own = _starts(**given, v=v, b=b, K=len(v))
        rows = np.vstack([*((0 * v + factor)[:, None] * w for factor in multiples), self.w_teacher])
        numbers = [v, *([b] if "b" in NUMBERS else []), *(0 * v + number for number in own)]
        parts = self._densities(self.mu, rows), self._densities(rows, rows), *numbers
        return np.concatenate([part.ravel() for part in parts])

    def _unpacked(self, state: Any) -> dict[str, Any]:
        modes, C, M = len(self.rho), len(self.P), len(self.w_teacher)
        for K in itertools.count(1):
            rows = VECTORS * K + M
            if (size := modes * rows * (C + rows) + len(NUMBERS) * K) >= len(state):
                break
        if size != len(state):
            raise ValueError(f"no state of this ODE has {len(state)} entries")
        m, q, numbers = np.split(np.asarray(state), [modes * C * rows, modes * rows * (C + rows)])
        m, q = m.reshape(modes, C, rows), q.reshape(modes, rows, rows)
        named = dict(zip(NUMBERS.values(), numbers.reshape(-1, K), strict=True))
        return {"b": np.zeros(K), **named, "m": m, "q": (q + q.swapaxes(1, 2)) / 2, "K": K}

    def order_parameters(self, state: Any) -> tuple[Any, ...]:
        """M (C, K), Q (K, K), v (K,), and any R (K, M) and biases. This also maps rates."""
        own = self._unpacked(state)
        means, K = _means(**own, rho=self.rho), own["K"]
        found = [means["M"][:, :K], means["Q"][:K, :K], own["v"]]
        found += [means["Q"][:K, VECTORS * K :]] if HAS_TEACHER else []
        return (*found, own["b"]) if "b" in NUMBERS else tuple(found)

    def numbers(self, state: Any) -> dict[str, Any]:
        """v, any biases, and the rule's own numbers, each for every unit."""
        own = self._unpacked(state)
        return {name: own[table] for name, table in NUMBERS.items()}

    def _sample(self, own: dict[str, Any]) -> dict[str, Any]:
        """The law of all fields, and what else the step on a sample depends on."""
        means = _means(**own, rho=self.rho)
        biases = np.concatenate([own["b"], np.zeros((VECTORS - 1) * own["K"]), self.b_teacher])
        law = {"mean": means.pop("M") + biases, "cov": _repaired(means.pop("Q"))}
        return {**self.given, **means, **law, **{n: own[n] for n in own if n not in ("m", "q")}}

    def pmse(self, state: Any) -> Any:
        """Half the mean squared error, without the noise of a teacher."""
        return self.P @ _pmse({**self._sample(self._unpacked(state)), "sigma_y": 0 * self.P})

    @_showing_constants
    def rhs(self, time: Any, state: Any, *values: Any, **constants: Any) -> Any:
        """The time derivative of the state, with any of the `CONSTANTS` in their order or by name.

        One that is None follows its schedule, and `eta_v`, the rate of v, follows `eta`. An
        infinite `batch` is gradient flow. If `spherical`, each unit keeps its norm.
        """
        own, given = self._unpacked(state), _given(values, constants)
        sample = {**self._sample(own), **_constants(time, given)}
        fixed = {"t": self.t, "rho": self.rho, "P": self.P, "n_batch": given["batch"]}
        dm, dq, numbers = _rates(**{**own, **sample, **fixed, **_averages(sample)})
        if given["spherical"]:
            dm, dq = _on_sphere(own["m"], own["q"], dm, dq, own["K"])
        return np.concatenate([rate.ravel() for rate in (dm, dq, *numbers)])


def _given(values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    if named.keys() - CONSTANTS.keys() or len(values) > len(CONSTANTS):
        raise TypeError(f"the rule's constants are {list(CONSTANTS)}")
    return {**CONSTANTS, **dict(zip(CONSTANTS, values, strict=False)), **named}
