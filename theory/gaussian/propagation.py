"""How signals pass through wide random layers: what the designer of an activation asks first.

A layer has weights of variance `weight_variance`/width and biases of variance `bias_variance`. Its
fields have the variance q. With ζ a standard normal, V(q) = E g(√q ζ)² and W(q) = E g′(√q ζ)².
"""

import sympy as sp

q, weight_variance, bias_variance = sp.symbols("q weight_variance bias_variance", positive=True)
V, W = sp.Function("V"), sp.Function("W")

GAIN = 1 / sp.sqrt(V(1))  # the σ_w that keeps q = 1 without biases
VARIANCE_MAP = weight_variance * V(q) + bias_variance  # q in the next layer
CHI = weight_variance * W(q)  # the factor by which a small squared distance grows


def edge_of_chaos() -> tuple[sp.Expr, sp.Expr]:
    """The variances of the weights and the biases for which q is a fixed point with χ₁ = 1."""
    (found,) = sp.solve([CHI - 1, VARIANCE_MAP - q], [weight_variance, bias_variance], dict=True)
    return found[weight_variance], sp.expand(found[bias_variance])


def tangent_kernel(overlap: sp.Expr, I2: sp.Expr, I42: sp.Expr) -> sp.Expr:
    """That of two layers of standard normals, for inputs whose product over D is the `overlap`."""
    return I2 + overlap * I42
