"""Labels that depend on the input."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

import theory
from numerics import checks
from numerics.checks import Array
from numerics.codegen import activations
from numerics.codegen.scalar import vectorised
from numerics.errors import InputError
from numerics.limits import require_within
from theory.dynamics.teacher import Parts, Ridge, parts_of, ridge_symbols, with_values

ActivationLike: TypeAlias = str | sp.Expr | theory.Activation


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Teacher:
    """A function that labels each input.

    y = Σₘ vₘ g(wₘ·x/√D + bₘ) + noise·ξ, or a formula of those fields. ξ is standard normal.
    Call a teacher on inputs (D,) or (N, D) for their labels without the noise.

    Parameters
    ----------
    w
        The first layer, of shape (M, D).
    v, activation
        The second layer (M,), ones by default; and g, "erf" by default, which may have jumps.
    formula
        In their place, any function of the fields x1, …, xM, such as "sign(x1*x2)" or
        "hermite(3, x1)".
    noise
        The standard deviation σ_y of the noise on a label.
    bias
        Shape (M,): what is added to each field. None by default.
    """

    w: Array
    v: Array | None
    activation: theory.Activation | None
    noise: float
    formula: str | None
    bias: Array | None

    def __init__(
        self,
        w: ArrayLike,
        v: ArrayLike | None = None,
        activation: ActivationLike | None = None,
        noise: float = 0.0,
        *,
        formula: str | None = None,
        bias: ArrayLike | None = None,
    ) -> None:
        w, g = checks.array("the teacher's w", w, 2), None
        require_within("width", len(w), "the teacher's width")
        if formula is None:
            v = checks.array("the teacher's v", np.ones(len(w)) if v is None else v, 1)
            if len(v) != len(w):
                raise InputError(f"the teacher's v has {len(v)} units, but its w has {len(w)} rows")
            g = theory.activation("erf" if activation is None else activation)
        elif v is not None or activation is not None:
            raise InputError("a teacher has either a formula, or v and an activation, but not both")
        else:
            formula = checks.instance("formula", formula, str).strip()
        noise = checks.non_negative("noise", noise)
        bias = None if bias is None else checks.array("the teacher's bias", bias, 1)
        if bias is not None and len(bias) != len(w):
            raise InputError(
                f"the teacher's bias has {len(bias)} units, but its w has {len(w)} rows"
            )
        vars(self).update(w=w, v=v, activation=g, noise=noise, formula=formula, bias=bias)
        if not np.isfinite(self._probes[0]).all():
            raise InputError(f"the teacher's formula {formula!r} is not real and finite everywhere")

    @classmethod
    def random(
        cls,
        width: int,
        dim: int,
        activation: ActivationLike | None = None,
        noise: float = 0.0,
        seed: int = 0,
        *,
        formula: str | None = None,
        bias: ArrayLike | None = None,
    ) -> Teacher:
        """A teacher with random orthogonal weights of norm √D, and v all ones.

        Its fields are independent standard normals if x ~ N(0, I), so T = I. The `width` must not
        exceed `dim`. The other arguments are as for `Teacher`.
        """
        width = checks.count("width", width)
        require_within(
            "numbers in one array", width * checks.count("dim", dim, width), "width × dim"
        )
        # A stream of its own, or a network of the same seed would start on the teacher.
        rng = np.random.default_rng([checks.count("seed", seed, least=0), 11])
        w = np.sqrt(dim) * np.linalg.qr(rng.standard_normal((dim, width))).Q.T
        return cls(w, None, activation, noise, formula=formula, bias=bias)

    @property
    def width(self) -> int:
        """The number M of units, or of fields in the formula."""
        return len(self.w)

    @property
    def dim(self) -> int:
        """The dimension D of the inputs."""
        return self.w.shape[1]

    @property
    def offsets(self) -> Array:
        """The biases, or zeros."""
        return np.zeros(self.width) if self.bias is None else self.bias

    @functools.cached_property
    def parts(self) -> Parts:
        """The label as a sum of terms in functions of one projection each."""
        if self.activation is None or self.v is None:
            return parts_of(self.formula, self.width)
        g, axes = with_values(self.activation), np.eye(self.width, dtype=int).tolist()
        terms = zip(self.v.tolist(), ridge_symbols(self.width), strict=True)
        return Parts(tuple(Ridge(g, tuple(axis)) for axis in axes), tuple(terms))

    @property
    def gives_classes(self) -> bool:
        """Whether every label is ±1."""
        return self.noise == 0 and bool(np.all(np.abs(np.abs(self._probes) - 1) < 1e-12))

    @functools.cached_property
    def _probes(self) -> Array:
        """Labels at fields of the usual size, and then at small and large ones."""
        fields = np.random.default_rng(0).standard_normal((1000, self.width))
        with np.errstate(all="ignore"):
            return self._on_fields(np.multiply.outer([1.5, 1e-3, 0.1, 10, 1e3], fields))

    def _on_fields(self, fields: Array) -> Array:
        ridges, terms = self.parts
        values = [activations.function(g, 0)(fields @ np.array(a, float)) for g, a in ridges]
        named = dict(zip(ridge_symbols(len(ridges)), values, strict=True))
        return sum(
            c * (named[term] if term in named else vectorised(list(named), term)(*values))
            for c, term in terms
        ) + np.zeros(fields.shape[:-1])

    def __call__(self, X: ArrayLike) -> Array:
        inputs = checks.array("X", X, 1, 2)
        if inputs.shape[-1] != self.dim:
            raise InputError(f"X has shape {inputs.shape}, but the teacher has dim {self.dim}")
        return self._on_fields(inputs @ self.w.T / np.sqrt(self.dim) + self.offsets)

    def __repr__(self) -> str:
        rule = self.formula or f"{self.width} units of {self.activation}"
        return f"<Teacher: {rule} in {self.dim} dimensions, with noise {self.noise:g}>"
