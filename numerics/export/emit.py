"""A stand-alone module for one activation and one model."""

import textwrap

import theory
from numerics import checks
from numerics.codegen import cache
from numerics.export.bundle import banner, bundled
from numerics.export.dynamics import DynamicsWriter
from numerics.export.moments import PUBLIC, MomentWriter
from numerics.export.writer import statement
from numerics.problem.network import ActivationLike
from numerics.progress import shown
from theory.activations.vetting import SWITCHES
from theory.dynamics.model import Model
from theory.dynamics.target import Target
from theory.dynamics.teacher import read_teacher, with_values

NEEDS = {
    "numpy": "It needs only NumPy and SciPy.",
    "jax": "It needs JAX, which it switches to double precision, and it works under jit, vmap and "
    "grad. A covariance or a parameter for which a formula does not hold gives NaN.",
}
_USE = """\
The notation is that of "Classifying high-dimensional Gaussian mixtures: Where kernel methods fail
and neural networks succeed" (arXiv:2102.11742).

Each integral takes the means (..., n) and the covariance (..., n, n) of its fields, in the order of
its factors. Its formula is written in their entries. The ODE has the time t = steps/D.

    I22([0.3, -0.2], [[1.0, 0.5], [0.5, 1.0]])      # E g'(x1) g(x2)
    ode = ODE(means, {labels}, covariance)
    slope = ode.rhs(time, ode.start(w, v), eta, kappa)      # as solve_ivp calls it
    {order} = ode.order_parameters(state)

All functions and `ODE` take other values of the `PARAMETERS` as keywords."""
_POINTWISE = '''\
def {name}(x, **parameters):
    """{summary}"""
    return _pointwise(_{name}, x, _values(parameters))'''


@shown("Writing the module")
def emit(
    activation: ActivationLike,
    target: str = "numpy",
    *,
    loss: str = "squared",
    teacher: str | None = None,
) -> str:
    """Write the theory of an activation as a Python module that does not need mixdyn.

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

    Returns
    -------
    str
        The text of the module. It defines the activation `g`, its slope `dg`, its `kernel`, the
        paper's integrals such as `I2`, and the class `ODE`. Its docstring shows their use.
    """
    g = theory.activation(activation)
    g.require_trainable()
    checks.choice("target", target, NEEDS)
    model = Model.of(loss, Target(has_teacher=teacher is not None))
    request = "module", str(g), str(g.expr), target, str(model.loss), teacher
    return cache.derived(request, lambda: _module(g, target, model, teacher))


def _module(g: theory.Activation, target: str, model: Model, teacher: str | None) -> str:
    label = None if teacher is None else read_teacher(teacher)
    units = with_values(label) if isinstance(label, theory.Activation) else None
    formula = label if isinstance(label, tuple) else None
    moments = MomentWriter(g, units, target)
    dynamics = DynamicsWriter(model, moments, formula)
    equations = [*dynamics.functions()]
    plain = ["g", "dg", *["f"] * bool(units and dynamics.sampled)]
    has_jumps = g.pieces(2).deltas or model.loss.kinks or (units and units.pieces(1).deltas)
    has_jumps = has_jumps or (formula and formula[0].has(*SWITCHES))
    constants = [
        statement("PARAMETERS =", str(dict(g.parameters)), 0),
        statement("CONDITIONS =", repr(", ".join(map(str, g.conditions))), 0) * (target == "numpy"),
        f"HAS_TEACHER = {teacher is not None}",
        f"HAS_JUMPS = {bool(has_jumps)}  # in what a Sobol rule averages" * (target == "jax"),
    ]
    parts = [
        *map(moments.pointwise, plain),
        _POINTWISE.format(name="g", summary="The activation."),
        _POINTWISE.format(name="dg", summary="Its slope. On a kink, the mean of both sides."),
        *moments.moments(dynamics.needed),
        banner("The equations of motion.")
        + "\n\ncontract = functools.partial(np.einsum, optimize=True)",
        *equations,
        moments.conditions(),
        *moments.for_quadrature(plain),
    ]
    head, formulas = "\n".join(filter(None, constants)), "\n\n\n".join(parts)
    exported = ["kernel", "ODE", *["Teacher"] * (teacher is not None)]
    imports, decorators, runtime = bundled(f"{head}\n{formulas}", exported, target)
    imports += '\n\njax.config.update("jax_enable_x64", True)' * (target == "jax")
    names = statement("__all__ =", str(["g", "dg", *PUBLIC, *exported, "PARAMETERS"]), 0)
    opening = "\n\n".join([_docstring(g, target, dynamics, teacher), imports, f"{names}\n{head}"])
    return "\n\n\n".join([opening, decorators, formulas, runtime]) + "\n"


def _docstring(
    g: theory.Activation, target: str, dynamics: DynamicsWriter, teacher: str | None
) -> str:
    model = [
        f"g(x) = {g}",
        f"loss: {dynamics.model.loss}",
        *[f"teacher: {teacher}"] * bool(teacher),
    ]
    sampled = "The eta^2 term is" if dynamics.sampled == ["N"] else "The rates are"
    method = f"{sampled} averaged over a fixed Sobol rule, to about 1e-3." * bool(dynamics.sampled)
    labels = {"labels": "Teacher(w, v, noise)", "order": "M, Q, v, R"}
    paragraphs = [
        "The Gaussian integrals and the ODE of online SGD for one activation.",
        # A user's formula must stay inside the docstring, whatever it holds.
        "\n".join(f"    {' '.join(line.split())}" for line in model)
        .replace("\\", "\\\\")
        .replace('"', "'"),
        textwrap.fill(f"Generated by mixdyn from its theory. {NEEDS[target]} {method}", 100),
        _USE.format(**labels if teacher else {"labels": "labels", "order": "M, Q, v"}),
    ]
    return '"""' + "\n\n".join(paragraphs) + '\n"""'
