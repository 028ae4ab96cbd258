"""What is particular to JAX. Under a transformation no error can depend on a value, so there a bad
value gives NaN."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy
import numpy as np
from scipy.special import log_ndtr

from numerics.export.runtime.formulas import HAS_JUMPS, _kinks
from numerics.export.runtime.jax_quadrature import _numerical
from numerics.export.runtime.orthants import _by_owen
from numerics.export.runtime.parameters import _cancels, _values
from numerics.export.runtime.patterns import _entries
from numerics.gaussian.cubature import balanced_normals, factor, principal_frame
from numerics.gaussian.normal import _cdf

_log_cdf = functools.partial(log_ndtr, series_order=9)
_number = functools.partial(np.asarray, dtype=float)
# Half the width of a softened jump, in spreads of its argument, for one field, two, and so on.
SOFTNESS = 0.04, 0.04, 0.12, 0.2


def _with_slopes(cdf: Callable[..., Any]) -> Any:
    """The bivariate CDF with its exact derivative: Owen's formula has a seam at zero means."""
    smooth = jax.custom_jvp(cdf)

    @smooth.defjvp
    def slopes(point: Any, change: Any) -> Any:
        (h, k, rho, r, p), (dh, dk, drho, dr, _) = point, change
        along_h, along_k = (np.exp(-u * u / 2) / (2 * np.pi) ** 0.5 for u in (h, k))
        turning = np.exp(-(h * h + p * p) / 2) / (2 * np.pi) * (r * drho - rho * dr)
        moving = along_h * _cdf(p) * dh + along_k * _cdf(r * h - rho * p) * dk
        return smooth(*point), moving + turning

    return smooth


_bivariate = jax.jit(_with_slopes(_by_owen))


def _repaired(cov: Any) -> Any:
    """A trial step can leave a covariance slightly negative, which `Orthant` itself mends."""
    return cov


def _valid(value: Any, is_valid: Any, complaint: str) -> Any:
    if not isinstance(is_valid, jax.core.Tracer) and not is_valid.all():
        raise ValueError(complaint)
    return np.where(is_valid.all(), value, np.nan)


def _pointwise(formula: Callable[..., Any], x: Any, values: Any) -> Any:
    return formula(x := np.asarray(x, float), *values) + np.where(np.isnan(x), x, 0 * sum(values))


def _with_slope(formula: Callable[..., Any], slope: Callable[..., Any], x: Any, values: Any) -> Any:
    """`_pointwise` with that `slope` in x. The automatic one would lose its digits in the tails."""
    function = jax.custom_jvp(functools.partial(_pointwise, formula))

    @function.defjvp
    def slopes(point: Any, change: Any) -> Any:
        by_values = jax.jvp(functools.partial(_pointwise, formula, point[0]), point[1:], change[1:])
        return function(*point), by_values[1] + _pointwise(slope, *point) * change[0]

    return function(np.asarray(x, float), values)


def _checked(formula: Callable[..., Any], size: int, mean: Any, cov: Any, given: Any) -> Any:
    mean, cov = np.atleast_1d(np.asarray(mean, float)), np.atleast_2d(np.asarray(cov, float))
    if mean.shape[-1:] + cov.shape[-2:] != (size,) * 3:
        raise ValueError(f"expected {size} means and a {size} x {size} covariance")
    cov = (cov + np.swapaxes(cov, -1, -2)) / 2
    spectrum = np.linalg.eigvalsh(jax.lax.stop_gradient(cov))
    is_valid = spectrum[..., 0] >= -1e-10 * spectrum[..., -1]
    return np.where(is_valid, _unchecked(formula, mean, cov, _values(given)), np.nan)


@functools.partial(jax.jit, static_argnums=0)
def _unchecked(formula: Callable[..., Any], mean: Any, cov: Any, values: Any) -> Any:
    entries = _entries(mean, cov)
    return formula(*entries, *values) + 0 * (entries[0] + sum(values))


def _or_numerical(pattern: tuple[str, ...]) -> Callable[..., Any]:
    """For a formula that is NaN where it would lose its digits, or whose terms may cancel."""

    def decorated(formula: Callable[..., Any]) -> Any:
        count = len(pattern) * (len(pattern) + 3) // 2

        def closed(*entries: Any) -> Any:
            if len(pattern) < 3:
                return formula(*entries) + 0 * entries[0]
            # The formula must not see those laws, or its gradient would be NaN too.
            fails = np.isnan(formula(*entries))
            mild = _entries(np.zeros(len(pattern)), np.eye(len(pattern)) / 1e4)
            safe = [np.where(fails, m, entry) for m, entry in zip(mild, entries, strict=False)]
            found = formula(*safe, *entries[count:])
            return jax.lax.cond(
                fails.any(),
                lambda: np.where(fails, _numerical(pattern, *entries), found),
                lambda: found,
            )

        @functools.wraps(formula)
        def either(*entries: Any) -> Any:
            if not entries[count:]:
                return closed(*entries)
            numerical = functools.partial(_numerical, pattern)
            return jax.lax.cond(_cancels(pattern, entries[count:]), numerical, closed, *entries)

        return either

    return decorated


def _normals(count: int, size: int) -> Any:
    with jax.ensure_compile_time_eval():
        return numpy.asarray(balanced_normals(count, size))


def _points(mean: Any, cov: Any, normals: Any, is_turned: bool = False) -> Any:
    """The fields (C, fields, count) at the `normals` of a fixed rule. A derivative moves them."""
    held, size = jax.lax.stop_gradient, len(cov)
    offsets = factor(held(cov), principal_frame(held(cov)) if is_turned else np.eye(size)) @ normals
    root = np.linalg.cholesky(cov + np.diag(1e-10 * np.diag(cov) + 1e-60))
    return mean[..., None] + root @ np.linalg.solve(held(root), offsets)


def _sampled(sums: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Sums over points, whose derivative includes each jump that moves across them.

    It is the derivative with the jumps softened, extrapolated from two widths to none.
    """
    K, given = given.get("K"), {name: part for name, part in given.items() if name != "K"}

    def softened(width: float) -> Any:
        return jax.checkpoint(lambda given: sums(**given, K=K, width=width))

    if not HAS_JUMPS:
        return softened(0.0)(given)
    sharp = jax.custom_jvp(softened(0.0))

    @sharp.defjvp
    def slopes(point: Any, change: Any) -> Any:
        width = SOFTNESS[: len(given["cov"])][-1]
        near, far = (jax.jvp(softened(n * width), point, change)[1] for n in (0.5, 1))
        return sharp(*point), jax.tree.map(lambda a, b: 2 * a - b, near, far)

    return sharp(given)


def _step(u: Any, width: float) -> Any:
    """From 0 to 1 as u, whose last axis runs over points, passes zero."""
    if not width:
        return (1 + np.sign(u)) / 2
    spread = np.mean(np.abs(u - u.mean(axis=-1, keepdims=True)), axis=-1, keepdims=True)
    s = np.clip(u / jax.lax.stop_gradient(width * spread + 1e-100), -1, 1)
    return 0.5 + s * (15 - 10 * s**2 + 3 * s**4) / 16


def _blend(test: Any, one: Any, other: Any) -> Any:
    return np.where(test >= 1, one, np.where(test <= 0, other, other + test * (one - other)))


def _on_points(formula: Callable[..., Any], x: Any, values: Any, width: float) -> Any:
    """`_pointwise`, with each jump softened over a `width`."""
    found = _pointwise(formula, x, values)
    for kink in _kinks(*values) if width else ():
        left, right = _pointwise(
            formula, kink + (1 + abs(kink)) * np.array([-1e-12, 1e-12]), values
        )
        found += (right - left) * (_step(x - kink, width) - _step(x - kink, 0.0))
    return found


def _refusing_slopes() -> Any:
    identity = jax.custom_jvp(lambda u: u)

    @identity.defjvp
    def slopes(*_: Any) -> Any:
        raise TypeError(
            "the rule jumps where its state or the time passes a threshold. That moment moves with "
            "what you differentiate by, and the derivative of the rates cannot show it"
        )

    return identity


_threshold = _refusing_slopes()
