"""The kernel, and the ODE."""

import collections
import itertools
from typing import Any

import numpy as np

from numerics.export.runtime.formulas import (
    HAS_TEACHER,
    I2,
    _averages,
    _order_parameters,
    _pmse,
    _rates,
)
from numerics.export.runtime.on_numpy import _checked, _repaired, _values

Teacher = collections.namedtuple("Teacher", "w v noise", defaults=(None, 0.0))


def _integral(size: int) -> Any:
    """Makes a formula in single entries a function of arrays of means and covariances."""

    def decorated(formula: Any) -> Any:
        def integral(mean: Any, cov: Any, **parameters: Any) -> Any:
            return _checked(formula, size, mean, cov, parameters)

        integral.__name__, integral.__doc__ = formula.__name__, formula.__doc__
        vars(integral).update(formula=formula)
        return integral

    return decorated


def kernel(X: Any, Y: Any, **parameters: Any) -> Any:
    """E g(f.x/sqrt(D)) g(f.y/sqrt(D)) over a standard normal f, for each row of X and of Y."""
    X, Y = (np.atleast_2d(np.asarray(rows, float)) for rows in (X, Y))
    xx, yy = np.sum(X**2, axis=-1)[..., None], np.sum(Y**2, axis=-1)[..., None, :]
    xx, xy, yy = np.broadcast_arrays(xx, X @ np.swapaxes(Y, -1, -2), yy)
    cov = np.stack([xx, xy, xy, yy], axis=-1).reshape(*xy.shape, 2, 2) / X.shape[-1]
    return I2(np.zeros(2), cov, **parameters)


class ODE:
    """The equations of motion for a mixture with one covariance.

    `means` (C, D) are the means of x. `labels` (C,) are +1 or -1, or in a module for a teacher a
    `Teacher`. `covariance` is a variance, a diagonal or a matrix, and `priors` (C,) are equal by
    default. The state holds the densities m and q of each eigenmode, v, and those of R. A variance
    has a single mode, so D then costs nothing.
    """

    def __init__(
        self, means: Any, labels: Any, covariance: Any, priors: Any = None, **parameters: Any
    ) -> None:
        means, covariance = np.asarray(means, float), np.asarray(covariance, float)
        (C, D), self.values = means.shape, _values(parameters)
        if hasattr(labels, "w") != HAS_TEACHER:
            raise TypeError(f"this module is for {'a Teacher' if HAS_TEACHER else 'labels +1, -1'}")
        self.w_teacher = np.asarray(labels.w, float) if HAS_TEACHER else np.zeros((0, D))
        is_unit = not HAS_TEACHER or labels.v is None
        self.v_teacher = np.ones(len(self.w_teacher)) if is_unit else np.asarray(labels.v, float)
        self.y = None if HAS_TEACHER else np.asarray(labels, float)
        self.sigma_y = np.full(C, labels.noise if HAS_TEACHER else 0.0)
        self.P = np.full(C, 1 / C) if priors is None else np.asarray(priors, float)
        self.rho, self.basis = covariance.ravel(), None
        if covariance.ndim == 2:
            self.rho, self.basis = np.linalg.eigh(covariance)
        self.mu = means * D**0.5
        self.t = self._densities(self.mu, self.mu)
        self.m_teacher = self._densities(self.mu, self.w_teacher)
        self.q_teacher = self._densities(self.w_teacher, self.w_teacher)

    def _densities(self, a: Any, b: Any) -> Any:
        """The products of rows of a and b on each mode, averaged over modes that are alike."""
        shape = len(self.rho), a.shape[1] // len(self.rho)
        a, b = (rows if self.basis is None else rows @ self.basis for rows in (a, b))
        return (
            np.einsum("ati,bti->tab", a.reshape(len(a), *shape), b.reshape(len(b), *shape))
            / shape[1]
        )

    def start(self, w: Any, v: Any) -> Any:
        """The state of the network sum_k v_k g(w_k . x / sqrt(D)), for w (K, D) and v (K,)."""
        w, v = np.asarray(w, float), np.asarray(v, float)
        m, q, r = (self._densities(*pair) for pair in ((self.mu, w), (w, w), (w, self.w_teacher)))
        return np.concatenate([part.ravel() for part in (m, q, v, r)])

    def _unpacked(self, state: Any) -> tuple[Any, Any, Any, Any]:
        modes, C, M = self.m_teacher.shape
        K = next(K for K in itertools.count(1) if modes * K * (C + K + M) + K >= len(state))
        ends = itertools.accumulate([modes * C * K, modes * K * K, K])
        m, q, v, r = np.split(np.asarray(state), [*ends])
        q = q.reshape(modes, K, K)
        return m.reshape(modes, C, K), (q + np.swapaxes(q, 1, 2)) / 2, v, r.reshape(modes, K, M)

    def order_parameters(self, state: Any) -> tuple[Any, ...]:
        """M (C, K), Q (K, K), v (K,) and any R (K, M). Being linear, this also maps rates."""
        m, q, v, r = self._unpacked(state)
        M, Q, R, _, _ = _order_parameters(m, q, r, self.m_teacher, self.q_teacher, self.rho)
        return (M, Q, v, R) if HAS_TEACHER else (M, Q, v)

    def _sample(self, state: Any) -> tuple[Any, ...]:
        """The means and the covariance of all fields, and what else a sample's loss depends on."""
        m, q, v, r = self._unpacked(state)
        M, Q, R, M_teacher, T = _order_parameters(m, q, r, self.m_teacher, self.q_teacher, self.rho)
        cov = _repaired(np.vstack([np.hstack([Q, R]), np.hstack([R.T, T])]))
        return np.hstack([M, M_teacher]), cov, v, self.y, self.v_teacher

    def pmse(self, state: Any) -> Any:
        """Half the mean squared error, without the noise of a teacher."""
        return self.P @ _pmse(*self._sample(state), 0 * self.sigma_y, self.values)

    def rhs(
        self, time: Any, state: Any, eta: Any, kappa: Any = 0.0,
        eta_v: Any = None, batch: Any = 1, spherical: bool = False,
    ) -> Any:  # fmt: skip
        """The time derivative of the state. `eta_v` is the rate of v, by default `eta`. An infinite
        `batch` is gradient flow. If `spherical`, each unit keeps its norm."""
        averages = _averages(*self._sample(state), self.sigma_y, self.values)
        fixed = self.t, self.m_teacher, self.q_teacher, self.rho, self.P
        rule = eta, eta if eta_v is None else eta_v, kappa, batch, spherical
        rates = _rates(*self._unpacked(state), *averages, *fixed, *rule)
        return np.concatenate([rate.ravel() for rate in rates])
