"""The symbolic theory: activations, Gaussian expectations and the equations of motion."""

from theory.activations.activation import Activation, activation
from theory.activations.parser import x
from theory.dynamics.equations import equations_of_motion
from theory.errors import InputError, MixdynError, NoClosedFormError
from theory.gaussian.cdf import NormalCDF
from theory.gaussian.hermite import hermite
from theory.gaussian.moments import integral
from theory.gaussian.rules import expect
from theory.gaussian.weak import weak_expansion

__all__ = [
    "Activation",
    "InputError",
    "MixdynError",
    "NoClosedFormError",
    "NormalCDF",
    "activation",
    "equations_of_motion",
    "expect",
    "hermite",
    "integral",
    "weak_expansion",
    "x",
]
