"""Compiled index notation and lanes, against NumPy."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

from numerics.codegen import loops, native
from numerics.codegen.kinds import flat, in_lanes, lane_zeros
from numerics.codegen.source import loaded, over_columns, source
from theory.dynamics.symbols import B, C, K, P, alpha, j, k, kappa, l, v


def test_index_notation_at_any_size():
    inner = sp.Sum(P[alpha] * B[alpha, k, j] * B[alpha, l, j] * v[j], (j, 1, K), (alpha, 1, C))
    code = loops.loops_source({"out": (inner + kappa * sp.KroneckerDelta(k, l), (k, l))})
    for clusters, width in ((1, 1), (3, 11)):
        rng = np.random.default_rng(0)
        shapes = {"P": clusters, "B": (clusters, width, width), "v": width}
        arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()} | {"kappa": 0.3}
        loops.bound(code, arrays)()
        expected = np.einsum("a,akj,alj,j->kl", *(arrays[name] for name in "PBBv"))
        np.testing.assert_allclose(arrays["out"], expected + 0.3 * np.eye(width), atol=1e-13)
    with pytest.raises(TypeError, match="another table"):
        loops.bound(code, arrays | {"v": np.ones(2)})


def test_functions_of_lanes_over_their_whole_range():
    x, sizes = sp.Symbol("x", real=True), np.geomspace(1e-300, 700, 4000)
    functions = {
        sp.exp(x): np.exp,
        sp.tanh(x): np.tanh,
        sp.erf(x): special.erf,
        sp.erfc(x): special.erfc,
        sp.atan(x): np.arctan,
        sp.sin(x): np.sin,
        sp.log(abs(x)): lambda x: np.log(abs(x)),
    }
    points = np.hstack([sizes, -sizes, np.linspace(-27, 27, 4000)])
    inputs = in_lanes([points])
    outputs = lane_zeros(len(functions), inputs.shape[1])
    code = over_columns(source("f", [x], list(functions)), 1, len(functions), "LaneMatrix")
    native.Call(loaded(code), inputs=inputs, outputs=outputs, parameters=np.empty(0))()
    for found, (formula, function) in zip(flat(outputs), functions.items(), strict=True):
        np.testing.assert_allclose(found, function(points), 2e-13, 1e-300, err_msg=str(formula))
