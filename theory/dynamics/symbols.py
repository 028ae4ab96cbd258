"""The symbols of the equations of motion."""

from typing import Any

import sympy as sp

D, K, C = sp.symbols("D K C", integer=True, positive=True)  # dimension, width, clusters
outputs, modes, bins = sp.symbols("n_out n_modes n_bins", integer=True, positive=True)
teacher_fields, batch = sp.symbols("n_teacher n_batch", integer=True, positive=True)
eta, eta_v, kappa = sp.symbols("eta eta_v kappa", nonnegative=True)

k, l, j, n, o = sp.symbols("k l j n o", integer=True)  # units
r = sp.Symbol("r", integer=True)  # a field of the teacher
alpha, beta = sp.symbols("alpha beta", integer=True)  # clusters
c, d, e = sp.symbols("c d e", integer=True)  # outputs
tau = sp.Symbol("tau", integer=True)  # an eigenmode of the covariance

# One sample: the input along a mode, the local fields (with their biases), the output, the label,
# and the gradients h = ∂loss/∂λ, f = ∂loss/∂v and slope = ∂loss/∂φ.
x = sp.Symbol("x")
field, h, f = (sp.IndexedBase(name) for name in ("lambda", "h", "f"))
phi, y, slope = (sp.IndexedBase(name, real=True) for name in ("phi", "y", "slope"))
v, b, P = (sp.IndexedBase(name) for name in "vbP")

# With a head for each task: the second layer that cluster α uses, and 1 for its own task.
head, member = sp.IndexedBase("head"), sp.IndexedBase("member")

# A teacher's ∂f/∂ν and the size of its noise; and the decay that keeps a unit on its sphere.
df, sigma_y, Lambda = (sp.IndexedBase(name) for name in ("df", "sigma_y", "Lambda"))

# Averages within a cluster: a = E h, B = E ∂h/∂λ, N = E hh, u = E f.
a, B, N, u = (sp.IndexedBase(name) for name in "aBNu")

# One mode: its eigenvalue, the means μ̃ and the weights w̃ along it, and their products
# t = μ̃μ̃, m = μ̃w̃ and q = w̃w̃. S is the covariance of w̃ around its mean.
rho, mu, w, t, m, q, S = (sp.IndexedBase(name) for name in ("rho", "mu", *"wtmqS"))

# The order parameters, which are means over the modes; and the variance of isotropic inputs.
M, Q, R = (sp.IndexedBase(name) for name in "MQR")
sigma = sp.Symbol("sigma", positive=True)
trace = sp.IndexedBase("trace")  # the mean of ρ over the modes, in each cluster


class g(sp.Function):
    """g(order, λ): a derivative of a generic activation."""

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return g(self.args[0] + 1, self.args[1])

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        call = "g" + "'" * int(self.args[0]) + f"({printer._print(self.args[1])})"
        return f"{call}^{{{exp}}}" if exp else call

    def _pretty(self, printer: Any) -> Any:
        name = "g" + "′" * int(self.args[0])
        return printer._helper_print_function(self.func, self.args[1:], func_name=name)
