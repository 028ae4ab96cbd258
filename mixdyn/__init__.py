"""Theory and simulation of online SGD on high-dimensional Gaussian mixtures.

`import mixdyn` offers the public names of the packages `theory`, `numerics` and `derivations`.
It adds `run` and `sweep`, which take experiments. To sweep your own function, use `numerics.sweep`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from _mixdyn_clashes import require_ours

if TYPE_CHECKING:
    from derivations import Claim, E, Result, check_rates, symbols, verify
    from mixdyn.library import run, sweep
    from numerics import (
        SGD,
        AccuracyWarning,
        ComputationError,
        DivergenceError,
        InputError,
        Interrupted,
        MixdynError,
        Mixture,
        Network,
        Rule,
        Teacher,
        compare,
        continuation,
        emit,
        equivalent_mixture,
        evaluate,
        export_csv,
        fashion_mnist,
        feature_constants,
        feature_curves,
        feature_moments,
        find_fixed_points,
        fixed_point,
        integrate,
        kappa_scan,
        kernel,
        load,
        low_snr_limit,
        moment,
        oracle_error,
        phase_diagram,
        plot,
        random_features,
        random_projection,
        rates,
        read_dataset,
        save,
        scan,
        simulate,
        standardise,
        xor_fixed_point,
    )
    from theory import (
        Activation,
        NoClosedFormError,
        NormalCDF,
        activation,
        equations_of_motion,
        expect,
        hermite,
        integral,
        weak_expansion,
        x,
    )
else:  # hidden from type checkers, which would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that the command line starts at once."""
        if name not in __all__:
            raise AttributeError(f"module 'mixdyn' has no attribute {name!r}")
        if name in ("run", "sweep"):
            require_ours("numerics")
            return getattr(import_module("mixdyn.library"), name)
        for package in ("theory", "numerics", "derivations"):
            require_ours(package)
            if name in (module := import_module(package)).__all__:
                break
        return getattr(module, name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "SGD",
    "AccuracyWarning",
    "Activation",
    "Claim",
    "ComputationError",
    "DivergenceError",
    "E",
    "InputError",
    "Interrupted",
    "MixdynError",
    "Mixture",
    "Network",
    "NoClosedFormError",
    "NormalCDF",
    "Result",
    "Rule",
    "Teacher",
    "activation",
    "check_rates",
    "compare",
    "continuation",
    "emit",
    "equations_of_motion",
    "equivalent_mixture",
    "evaluate",
    "expect",
    "export_csv",
    "fashion_mnist",
    "feature_constants",
    "feature_curves",
    "feature_moments",
    "find_fixed_points",
    "fixed_point",
    "hermite",
    "integral",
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
    "run",
    "save",
    "scan",
    "simulate",
    "standardise",
    "sweep",
    "symbols",
    "verify",
    "weak_expansion",
    "x",
    "xor_fixed_point",
]
