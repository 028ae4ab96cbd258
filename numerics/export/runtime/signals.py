"""Kernels, and the passage of signals through wide random layers."""

from typing import Any

import numpy as np

from numerics.export.runtime.formulas import I2, I42, MOMENTS, _tangent_kernel, variance_map


def _law_of_inputs(X: Any, Y: Any) -> tuple[Any, Any]:
    X, Y = (np.atleast_2d(np.asarray(rows, float)) for rows in (X, Y))
    xx, yy = np.sum(X**2, axis=-1)[..., None], np.sum(Y**2, axis=-1)[..., None, :]
    xx, xy, yy = np.broadcast_arrays(xx, X @ np.swapaxes(Y, -1, -2), yy)
    return np.zeros(2), np.stack([xx, xy, xy, yy], axis=-1).reshape(*xy.shape, 2, 2) / X.shape[-1]


def kernel(X: Any, Y: Any, **parameters: Any) -> Any:
    """E g(f.x/sqrt(D)) g(f.y/sqrt(D)) over a standard normal f, for each row of X and of Y."""
    return I2(*_law_of_inputs(X, Y), **parameters)


def ntk(X: Any, Y: Any, **parameters: Any) -> Any:
    """The neural tangent kernel of sum_k v_k g(w_k.x/sqrt(D))/sqrt(K), for standard normal w, v."""
    law = _law_of_inputs(X, Y)
    return _tangent_kernel(law[1][..., 0, 1], I2(*law, **parameters), I42(*law, **parameters))


def _square(name: str, q: Any, parameters: dict[str, Any]) -> Any:
    q = np.asarray(q, float)[..., None]
    return MOMENTS[(name,)](0 * q, q[..., None], **parameters)


def fixed_variance(weight_variance: Any, bias_variance: Any = 0.0, **parameters: Any) -> Any:
    """Where `variance_map` leads from q = 1: zero below 1e-9, and infinity above 1e9."""

    def rise(q: Any) -> Any:
        return variance_map(q, weight_variance, bias_variance, **parameters) / q - 1

    at_one = rise(1.0)
    sign = np.where(at_one > 0, 1.0, -1.0)
    logs = sign * np.linspace(0, 20.8, 105)
    for depth in range(4):
        rises = sign * rise(np.exp(logs))
        first = np.maximum(np.argmax(rises <= 0), 1)
        if depth == 0:
            is_found = (rises <= 0).any()
        near, far, before, after = logs[first - 1], logs[first], rises[first - 1], rises[first]
        logs = np.linspace(near, far, 105)
    q = np.exp(near + (far - near) * before / np.where(before != after, before - after, 1.0))
    q = np.where(is_found, q, np.where(sign > 0, np.inf, 0.0))
    return np.where((np.abs(at_one) < 1e-13) & (np.abs(rise(2.0)) < 1e-13), 1.0, q + 0 * at_one)[()]
