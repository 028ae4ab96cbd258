"""Gaussian moments of functions that have no closed form.

One field: Gauss–Legendre panels that follow both the Gaussian and the features of the function.
Two fields: Mehler's series where Parseval's bound shows it converged, else nested panels.
More fields: a Sobol rule. A delta function conditions the others.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import roots_jacobi

from numerics.gaussian.cubature import balanced_normals, factor, principal_frame
from numerics.gaussian.normal import CHECK, FINE, FLOOR

Function = Callable[[Any], Any]

MOST_PANELS = 20_000
SERIES_LENGTHS = (24, 96, 384)


class Factor(NamedTuple):
    """A function of one field, plus a (place, weight) for each of its deltas."""

    smooth: Function
    deltas: tuple[tuple[float, float], ...] = ()


@functools.cache
def unit_rule(nodes: int) -> tuple[Any, Any]:
    """Gauss's nodes and weights on [0, 1]."""
    x, weights = np.polynomial.legendre.leggauss(nodes)
    return (x + 1) / 2, weights / 2


def lobatto_nodes(count: int) -> Any:
    """Lobatto's nodes on [−1, 1], which include both ends."""
    return np.array([-1, *roots_jacobi(count - 2, 1, 1)[0], 1])


def hermite_weights(z: Any, weights: Any, terms: int) -> Iterator[Any]:
    """The weights of the nodes z times Heₙ(z)/√n!, for each n."""
    previous = 0 * z
    for n in range(terms):
        yield weights
        previous, weights = weights, (z * weights - np.sqrt(n) * previous) / np.sqrt(n + 1)


def mehler(f: Any, h: Any, f_square: Any, h_square: Any, rho: Any) -> tuple[Any, Any]:
    """E f h for two fields of correlation `rho`, from each function's Hermite coefficients (along
    the last axis) and its mean square; and Parseval's bound on the terms that are left out."""
    powers = np.repeat(rho[..., None], f.shape[-1], axis=-1).cumprod(axis=-1)
    rest = np.einsum("...n,...n,...n->...", f[..., 1:], h[..., 1:], powers[..., :-1])
    tails = (f_square - np.sum(f * f, axis=-1)) * (h_square - np.sum(h * h, axis=-1))
    return f[..., 0] * h[..., 0] + rest, np.sqrt(np.abs(tails)) * np.abs(powers[..., -1])


def _unresolved(function: Function, low: Any, high: Any, usual: float, tolerance: float) -> Any:
    """On which panels a polynomial of degree 7 misses the function, also at the very ends."""
    probes = np.cos(np.linspace(0, np.pi, 33)) * (1 - 1e-9)
    basis = np.polynomial.chebyshev.chebvander(probes, 7)
    values = function((high + low)[:, None] / 2 + (high - low)[:, None] / 2 * probes)
    gap = np.abs(values - values @ (basis @ np.linalg.pinv(basis))).max(axis=1)
    return gap > tolerance * np.maximum(np.abs(values).max(axis=1), usual)


def panel_ends(
    functions: Sequence[Function], landmarks: Any, extent: float, tolerance: float
) -> Any:
    """The ends of panels on which polynomials fit the functions, out to ±`extent` or more.

    Gauss's rule then integrates them to about the square of `tolerance`.
    """
    outwards = 4.0 ** np.arange(1, np.log2(max(extent, 32)) // 2 + 2)
    ends = np.unique([*-outwards, 0, *outwards, *landmarks])
    near = np.append(np.linspace(-4, 4, 32), landmarks)
    sizes = [min(1.0, np.abs(f(near)).max()) for f in functions]
    low, high = ends[:-1], ends[1:]
    for _ in range(48):
        tests = (
            _unresolved(f, low, high, s, tolerance) for f, s in zip(functions, sizes, strict=True)
        )
        rough = np.any([*tests], axis=0) & (high - low > 1e-6 * np.abs(low + high))
        middle = (low + high)[rough] / 2
        low, high = np.append(low[rough], middle), np.append(middle, high[rough])
        ends = np.append(ends, middle)
        if len(ends) > MOST_PANELS:
            raise OverflowError(f"the activation varies too fast for |x| up to {extent:.3g}")
        if not len(low):
            break
    return np.sort(ends)


class Quadrature:
    """Rules for one activation, given g, g′ and g″, its landmarks, and r with |g| ≲ exp(r|x|)."""

    def __init__(
        self, derivatives: Sequence[Function], landmarks: Sequence[float], growth: float
    ) -> None:
        self.derivatives, self.landmarks, self.growth = derivatives, np.array(landmarks), growth
        self._meshes: dict[int, Any] = {}

    def mesh(self, extent: float) -> Any:
        """The ends of panels on which the activation is smooth, out to ±`extent` or more."""
        octaves = int(np.ceil(np.log2(max(extent, 32))))
        if octaves not in self._meshes:
            self._meshes[octaves] = panel_ends(self.derivatives, self.landmarks, 2**octaves, 3e-6)
        return self._meshes[octaves]

    def _reach(self, sd: float, level: int) -> float:
        """How many standard deviations matter. Growth like exp(r x) moves the mass outwards."""
        return min(37, (12 if level == CHECK else 10.5) + 2 * self.growth * sd)

    def rule(
        self, mean: Any, sd: Any, level: int, degree: int = 0, extra: Any = (), spread: float = 0.0
    ) -> tuple[Any, Any]:
        """Standard normal nodes ζ and weights, (points, nodes), for a function of mean + sd ζ.

        They also resolve a polynomial of that `degree`, break at the `extra` values of ζ, and
        reach far enough for another growing factor whose field moves by `spread` with ζ.
        """
        reach = self._reach(sd.max() + spread, level)
        panels = int(np.ceil(2 * reach / min(2.25, 8 / np.sqrt(degree + 1))))
        grid = np.append(np.linspace(-reach, reach, panels + 1), extra)
        mesh = self.mesh(np.max(np.abs(mean) + reach * sd))
        first, last = np.searchsorted(mesh, [mean - reach * sd, mean + reach * sd])
        window = mesh[np.minimum(first[:, None] + np.arange(np.max(last - first)), len(mesh) - 1)]
        features = (window - mean[:, None]) / sd[:, None]
        ends = np.hstack([np.broadcast_to(grid, (len(mean), len(grid))), features])
        ends = np.sort(np.clip(ends, -reach, reach), axis=1)
        x, weights = unit_rule(14 if level == CHECK else 10)
        widths = np.diff(ends)[:, :, None]
        z = (ends[:, :-1, None] + widths * x).reshape(len(mean), -1)
        return z, (widths * weights).reshape(z.shape) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    def hermite(
        self, functions: Sequence[Function], mean: Any, sd: Any, terms: int, level: int = FINE
    ) -> tuple[Any, Any]:
        """E[f(mean + sd ζ) Heₙ(ζ)]/√n! as (points, functions, terms), and E f²."""
        z, weights = self.rule(mean, sd, level, degree=terms)
        values = np.stack([f(mean[:, None] + sd[:, None] * z) for f in functions], axis=1)
        series = [values @ row[:, :, None] for row in hermite_weights(z, weights, terms)]
        return np.concatenate(series, axis=2), np.einsum("pfz,pfz,pz->pf", values, values, weights)

    def __call__(
        self, integrands: Sequence[Sequence[Factor]], mean: Any, cov: Any, level: int = FINE
    ) -> Any:
        """E ∏ᵢ factorᵢ(λᵢ) as (integrands, n), for shapes (fields, n) and (fields, fields, n)."""
        size = len(mean)
        sd = np.sqrt(np.maximum(np.einsum("iip->ip", cov), FLOOR))
        smooth = [[f.smooth for f in factors] for factors in integrands]
        if size == 1:
            z, weights = self.rule(mean[0], sd[0], level)
            fields = mean[0, :, None] + sd[0, :, None] * z
            out = np.array([np.einsum("pz,pz->p", f(fields), weights) for (f,) in smooth])
        elif size == 2:
            out = self._pairs(smooth, mean, sd, np.clip(cov[0, 1] / (sd[0] * sd[1]), -1, 1), level)
        else:
            out = _by_sobol(smooth, mean, cov, level)
        for row, factors in zip(out, integrands, strict=True):
            for i, own in enumerate(factors):
                # Terms with a delta of an earlier factor have been counted already.
                others = [*(Factor(f.smooth) for f in factors[:i]), *factors[i + 1 :]]
                for place, weight in own.deltas:
                    row += weight * self._pinned(others, i, place, mean, cov, level)
        return out

    def _pinned(
        self, others: list[Factor], i: int, place: float, mean: Any, cov: Any, level: int
    ) -> Any:
        """E[δ(λᵢ − place) × the other factors]."""
        variance = np.maximum(cov[i, i], FLOOR)
        gap = place - mean[i]
        density = np.exp(-(gap**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        if not others:
            return density
        rest = np.delete(np.arange(len(mean)), i)
        slope = np.where(density > 0, cov[rest, i] / variance, 0)
        given = mean[rest] + slope * gap, cov[np.ix_(rest, rest)] - slope[:, None] * cov[rest, i]
        return density * self([others], *given, level)[0]

    def _pairs(self, pairs: list[list[Function]], mean: Any, sd: Any, rho: Any, level: int) -> Any:
        functions = list(dict.fromkeys(f for pair in pairs for f in pair))
        left, right = np.array([[functions.index(f) for f in pair] for pair in pairs]).T
        out = np.empty((len(pairs), len(rho)))
        todo = np.arange(len(rho))
        for terms in SERIES_LENGTHS:
            if len(todo) <= terms // 64:  # nested panels are then quicker
                break
            fields, which = np.unique((mean + 1j * sd)[:, todo], return_inverse=True)
            series, squares = self.hermite(functions, fields.real, fields.imag, terms, level)
            first, second = which.reshape(2, -1, 1)
            own = series[first, left], series[second, right]
            sums, bound = mehler(
                *own, squares[first, left], squares[second, right], rho[todo, None]
            )
            out[:, todo] = sums.T
            tolerance = (1e-12 if level >= FINE else 1e-8) * np.maximum(np.abs(sums), 1)
            todo = todo[np.any(bound > tolerance, axis=1)]
        for p in todo:
            out[:, p] = self._nested(pairs, mean[:, p], sd[:, p], rho[p], level)
        return out

    def _nested(
        self, pairs: list[list[Function]], mean: Any, sd: Any, rho: float, level: int
    ) -> Any:
        slope, rest = rho * sd[1], max(sd[1] * np.sqrt((1 - rho) * (1 + rho)), np.sqrt(FLOOR))
        extra = np.empty(0)
        if rest < 2 * abs(slope):
            # The inner average keeps the features of its function, blurred over `rest`.
            reach = self._reach(sd[0] + abs(slope), level)
            mesh = self.mesh(abs(mean[1]) + reach * sd[1])
            sharp = mesh[np.unique(np.round(mesh / rest), return_index=True)[1]]
            blurred = (self.landmarks[:, None] + rest * np.array([-7, -3, 0, 3, 7])).ravel()
            extra = (np.append(sharp, blurred) - mean[1]) / slope
            extra = extra[np.abs(extra) < reach]
        (z,), (weights,) = self.rule(mean[:1], sd[:1], level, extra=extra, spread=abs(slope))
        inner = dict.fromkeys((f for _, f in pairs), np.empty(0))
        for centres in np.array_split(mean[1] + slope * z, 1 + len(z) // 256):
            inner_z, inner_weights = self.rule(centres, np.full(len(centres), rest), level)
            fields = centres[:, None] + rest * inner_z
            for f in inner:
                inner[f] = np.append(inner[f], np.einsum("pz,pz->p", f(fields), inner_weights))
        return [weights * f(mean[0] + sd[0] * z) @ inner[h] for f, h in pairs]


def _by_sobol(integrands: list[list[Function]], mean: Any, cov: Any, level: int) -> Any:
    normals = balanced_normals(2**19, len(mean), seed=int(level == CHECK))
    out = np.empty((len(integrands), mean.shape[1]))
    for p, (centre, spread) in enumerate(zip(mean.T, cov.transpose(2, 0, 1), strict=True)):
        fields = centre[:, None] + factor(spread, principal_frame(spread)) @ normals
        for i, functions in enumerate(integrands):
            out[i, p] = np.prod(
                [f(u) for f, u in zip(functions, fields, strict=True)], axis=0
            ).mean()
    return out
