"""A stand-alone module for one activation and one model."""

import textwrap
from collections.abc import Iterator

import sympy as sp

import theory
from numerics import checks
from numerics.codegen import cache
from numerics.errors import InputError
from numerics.export import trial
from numerics.export.averages import AverageWriter
from numerics.export.bundle import banner, bundled
from numerics.export.dynamics import DynamicsWriter
from numerics.export.moments import PUBLIC, MomentWriter
from numerics.export.writer import code, function, statement
from numerics.problem.network import ActivationLike
from numerics.problem.rule import SGD, Rule
from numerics.progress import shown
from theory.activations.vetting import SWITCHES
from theory.dynamics.model import Model
from theory.dynamics.target import Target
from theory.dynamics.teacher import read_teacher, with_values
from theory.gaussian import propagation
from theory.rules.switches import switches

POINTS = {"numpy": 2**15, "jax": 2**19}  # of a fixed rule. Derivatives at jumps need more.
SIGNALS = ["kernel", "ntk", "gain", "variance_map", "fixed_variance", "chi1", "edge_of_chaos"]
NEEDS = {
    "numpy": "It needs only NumPy and SciPy.",
    "jax": "It needs JAX, which it switches to double precision, and it works under jit, vmap and "
    "grad. Under those, what it would refuse gives NaN.",
}
_USE = """\
The notation is that of "Classifying high-dimensional Gaussian mixtures: Where kernel methods fail
and neural networks succeed" (arXiv:2102.11742).

Each integral takes the means (..., n) and the covariance (..., n, n) of its fields, in the order of
its factors. Its formula is written in their entries. The ODE has the time t = steps/D.

    I22([0.3, -0.2], [[1.0, 0.5], [0.5, 1.0]])      # E g'(x1) g(x2)
    ode = ODE(means, {labels}, covariance)
    slope = ode.rhs(time, ode.start(w, v){rates})      # as solve_ivp calls it
    {order} = ode.order_parameters(state)

All functions and `ODE` take other values of the `PARAMETERS` as keywords."""


@shown("Writing the module")
def emit(
    activation: ActivationLike,
    target: str = "numpy",
    *,
    loss: str = "squared",
    teacher: str | None = None,
    bias: bool = False,
    rule: Rule | None = None,
) -> str:
    """Write the theory of an activation as a Python module that does not need mixdyn.

    The module is first tested against the library, which finds the range of each parameter.

    Parameters
    ----------
    activation
        A name, a formula in x, a SymPy expression or an `Activation`.
    target
        "numpy" for NumPy and SciPy, or "jax".
    loss
        The loss of the module's ODE: a name or a formula, as for `SGD`.
    teacher
        The activation of a teacher's units, or a formula in its fields x1, x2, …. Without it, the
        ODE is for a label ±1 on each cluster.
    bias
        Whether the units have biases.
    rule
        A rule in place of SGD. It brings its own loss, and defaults for its constants.

    Returns
    -------
    str
        The text of the module. It defines the activation `g`, its slope `dg`, the paper's
        integrals such as `I2`, kernels, the `gain` and the `edge_of_chaos`, and the class `ODE`.
        Its docstring shows their use, and the accuracy that was found.
    """
    g = theory.activation(activation)
    g.require_trainable()
    checks.choice("target", target, NEEDS)
    if rule is not None and loss not in ("squared", checks.instance("rule", rule, Rule).loss):
        raise InputError(f"the rule has the loss {rule.loss}; give it {loss} there instead")
    example = rule or SGD(0.5, 0, loss)
    model = Model.of(example.loss, Target(has_teacher=teacher is not None), example.steps)
    tested = target if trial.can_run(target) else "numpy"

    def written() -> str:
        draft = _Module(g, tested, model, teacher, checks.flag("bias", bias), rule)
        with trial.running(draft.text(None), tested) as module:
            found = trial.tried(module, g, example, teacher, bool(draft.averages.sampled))
        final = draft if tested == target else _Module(g, target, model, teacher, bias, rule)
        return final.text(found, is_twin=tested != target)

    request = "module", str(g), str(g.expr), target, tested, str(model.loss), teacher, bias, rule
    return cache.derived(request, written)


class _Module:
    def __init__(
        self, g: theory.Activation, target: str, model: Model, teacher: str | None, bias: bool,
        rule: Rule | None,
    ) -> None:  # fmt: skip
        self.g, self.target, self.model, self.teacher = g, target, model, teacher
        label = None if teacher is None else read_teacher(teacher)
        units = with_values(label) if isinstance(label, theory.Activation) else None
        self.formula = label if isinstance(label, tuple) else None
        self.moments = moments = MomentWriter(g, units, target)
        self.averages = AverageWriter(model, moments, self.formula)
        self.dynamics = DynamicsWriter(model, rule, bias, target)
        equations = [*self.dynamics.functions(), *self.averages.functions()]
        plain = ["g", "dg", *["ddg"] * (target == "jax"), *["f"] * bool(units)]
        parts = [
            *map(moments.pointwise, plain),
            self._pointwise("g", "dg", "The activation."),
            self._pointwise("dg", "ddg", "Its slope. On a kink, the mean of both sides."),
            *moments.moments(self.averages.needed | {("g*g",), ("dg*dg",)}),
            *_propagation(),
            banner("The equations of motion.")
            + "\n\ncontract = functools.partial(np.einsum, optimize=True)",
            *equations,
            moments.conditions(),
            moments.kinks(),
            *moments.for_quadrature(plain),
        ]
        self.formulas = "\n\n\n".join(parts)

    def _pointwise(self, name: str, slope: str, summary: str) -> str:
        call = f"_with_slope(_{name}, _{slope}" if self.target == "jax" else f"_pointwise(_{name}"
        line = f"    return {call}, x, _values(parameters))"
        return function(name, ["x", "**parameters"], summary, [line])

    def _has_jumps(self) -> bool:
        units, formula = self.moments.teacher, self.formula
        own = (
            self.g.pieces(2).deltas
            or self.model.loss.kinks
            or switches(self.model.rule, self.g).kinks
        )
        return bool(
            own or (units and units.pieces(1).deltas) or (formula and formula[0].has(*SWITCHES))
        )

    def text(self, found: trial.Trial | None, is_twin: bool = False) -> str:
        """With what its trial has `found`. Without that, it accepts any parameters."""
        ranges = found.ranges if found else {name: [(-1e300, 1e300)] for name in self.g.parameters}
        constants = [
            statement("PARAMETERS =", str(dict(self.g.parameters)), 0),
            statement("RANGES =", str(ranges), 0),
            statement("CONDITIONS =", repr(", ".join(map(str, self.g.conditions))), 0),
            *self.dynamics.constants(),
            f"HAS_TEACHER = {self.teacher is not None}",
            f"TEACHER, TEACHER_FIELDS = {self.teacher!r}, {self.formula and self.formula[1]}",
            f"POINTS = {POINTS[self.target if self._has_jumps() else 'numpy']}  # at most",
            *[f"HAS_JUMPS = {self._has_jumps()}  # in what that averages"] * (self.target == "jax"),
        ]
        head, exported = "\n".join(constants), [*SIGNALS, "ODE", *["Teacher"] * bool(self.teacher)]
        imports, decorators, runtime = bundled(f"{head}\n{self.formulas}", exported, self.target)
        imports += '\n\njax.config.update("jax_enable_x64", True)' * (self.target == "jax")
        public = ["g", "dg", *PUBLIC, *exported, "PARAMETERS", "RANGES", "CONSTANTS"]
        names = statement("__all__ =", str(public), 0)
        opening = "\n\n".join([self._docstring(found, is_twin), imports, f"{names}\n{head}"])
        return "\n\n\n".join([opening, decorators, self.formulas, runtime]) + "\n"

    def _docstring(self, found: trial.Trial | None, is_twin: bool) -> str:
        rule, has_teacher = self.dynamics.rule, self.teacher is not None
        model = [f"g(x) = {self.g}", f"loss: {self.model.loss}"]
        model += [f"teacher: {self.teacher}"] if has_teacher else []
        model += filter(str.strip, rule.text.splitlines()) if rule else []
        for name, spans in found.ranges.items() if found else ():
            model.append(f"{name}: " + ", or ".join(f"{low:g} to {high:g}" for low, high in spans))
        order = ["M", "Q", "v", *["R"] * has_teacher, *["bias"] * ("b" in self.dynamics.numbers)]
        labels = "Teacher(w, v, noise)" if has_teacher else "labels"
        paragraphs = [
            "The Gaussian integrals and the ODE of online SGD for one activation.",
            # A user's formula must stay inside the docstring, whatever it holds.
            "\n".join(f"    {' '.join(line.split())}" for line in model)
            .replace("\\", "\\\\")
            .replace('"', "'"),
            textwrap.fill(f"Generated by mixdyn from its theory. {NEEDS[self.target]}", 100),
            *([textwrap.fill(self._accuracy(found, is_twin), 100)] if found else []),
            _USE.format(
                labels=labels, order=", ".join(order), rates="" if rule else ", eta, kappa"
            ),
        ]
        return '"""' + "\n\n".join(paragraphs) + '\n"""'

    def _accuracy(self, found: trial.Trial, is_twin: bool) -> str:
        sampled = self.averages.sampled
        subject = "JAX was not installed, so its twin for NumPy" if is_twin else "It"
        where = ", at values across the ranges above, and refuses others" if found.ranges else ""
        what = "The eta^2 term is" if sampled == ["N"] else "The rates are"
        moments, rates = (max(error, 1e-15) for error in (found.of_moments, found.of_rates))
        allowed = trial.OF_SAMPLED_RATES if sampled else trial.OF_EXACT_RATES
        slopes = " Allow 1% of the norm of a gradient"
        slopes += ", or 3% beyond three fields." if sampled and self._has_jumps() else "."
        return (
            f"{subject} was tested against mixdyn{where}. Moments of one or two fields were within "
            f"{moments:.0e} and the rates within {rates:.0e}, relative where they exceed 1. "
            f"Elsewhere allow 1e-07 for those moments, and {allowed:.0e} of the largest rate."
            + (f" {what} averaged over a fixed set of points." if sampled else "")
            + (slopes if self.target == "jax" else "")
        )


def _propagation() -> Iterator[str]:
    """The functions for the passage of signals through random layers."""
    q, weights, biases = propagation.q, propagation.weight_variance, propagation.bias_variance
    functions = {
        "gain": ([], propagation.GAIN, "The scale of the weights that keeps a variance of 1."),
        "variance_map": (
            [q, weights, f"{biases}=0.0"],
            propagation.VARIANCE_MAP,
            "The variance of the fields of the next layer.",
        ),
        "chi1": (
            [q, weights],
            propagation.CHI,
            "The growth of a small squared distance in a layer.",
        ),
        "edge_of_chaos": (
            [f"{q}=1.0"],
            sp.Tuple(*propagation.edge_of_chaos()),
            "The variances of weights and biases with the fixed point q, and chi1 = 1 there.",
        ),
    }
    for name, (arguments, formula, summary) in functions.items():
        for mean, product in ((propagation.V, "g*g"), (propagation.W, "dg*dg")):
            calls = formula.atoms(mean)
            named = {c: sp.Symbol(f"_square({product!r}, {c.args[0]}, parameters)") for c in calls}
            formula = formula.xreplace(named)
        yield function(
            name, [*arguments, "**parameters"], summary, [statement("return", code(formula))]
        )
    parts = sp.symbols("overlap I2 I42")
    yield function(
        "_tangent_kernel", parts, "", [f"    return {code(propagation.tangent_kernel(*parts))}"]
    )
