"""ODEs, fixed points and random features, and the simulators that check them."""

from _mixdyn_clashes import require_ours

require_ours("theory")

from numerics.comparison import compare
from numerics.data.fashion import fashion_mnist
from numerics.data.reading import read_dataset
from numerics.data.scaling import standardise
from numerics.errors import (
    AccuracyWarning,
    ComputationError,
    DivergenceError,
    InputError,
    Interrupted,
    MixdynError,
)
from numerics.export.emit import emit
from numerics.features.curves import feature_curves
from numerics.features.kernels import kernel
from numerics.features.low_snr import feature_constants, low_snr_limit
from numerics.features.model import random_projection
from numerics.features.moments import equivalent_mixture, feature_moments
from numerics.features.readout import random_features
from numerics.fixed_points.branches.scans import continuation, kappa_scan, scan
from numerics.fixed_points.general import fixed_point
from numerics.fixed_points.listing import find_fixed_points
from numerics.fixed_points.phases.mapping import phase_diagram
from numerics.fixed_points.xor.solving import xor_fixed_point
from numerics.measure.moment import moment
from numerics.measure.oracle import oracle_error
from numerics.measure.scores import evaluate
from numerics.ode.integrate import integrate
from numerics.ode.rates import rates
from numerics.plots import plot
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import SGD, Rule
from numerics.problem.teacher import Teacher
from numerics.results.export import export_csv
from numerics.results.files import load, save
from numerics.simulation.simulate import simulate
from numerics.sweeps.running import sweep

__all__ = [
    "SGD",
    "AccuracyWarning",
    "ComputationError",
    "DivergenceError",
    "InputError",
    "Interrupted",
    "MixdynError",
    "Mixture",
    "Network",
    "Rule",
    "Teacher",
    "compare",
    "continuation",
    "emit",
    "equivalent_mixture",
    "evaluate",
    "export_csv",
    "fashion_mnist",
    "feature_constants",
    "feature_curves",
    "feature_moments",
    "find_fixed_points",
    "fixed_point",
    "integrate",
    "kappa_scan",
    "kernel",
    "load",
    "low_snr_limit",
    "moment",
    "oracle_error",
    "phase_diagram",
    "plot",
    "random_features",
    "random_projection",
    "rates",
    "read_dataset",
    "save",
    "scan",
    "simulate",
    "standardise",
    "sweep",
    "xor_fixed_point",
]
