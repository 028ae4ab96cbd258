"""The text in figures: labels of axes, values of parameters, and the model as a title."""

import json
import re

import xarray as xr

from numerics.plots import style
from numerics.problem.rule import remarks

TIME = "$t$ = steps / $D$"
LABELS = {
    "error": "classification error",
    "loss": "test loss",
    "pmse_sampled": "pmse on real inputs",
    "error_sampled": "error on real inputs",
    "M": r"$M_{\alpha k}$",
    "R": "$R_{km}$",
    "Q": "$Q_{kl}$",
    "v": "$v_k$",
    "bias": "$b_k$",
    "leading_eigenvalue": "leading eigenvalue",
}
PARAMETERS = {
    "width": ("width", "$K$"),
    "dim": ("dimension", "$D$"),
    "gamma": ("features per dimension", r"$\gamma$"),
    "eta": ("learning rate", r"$\eta$"),
    "eta_v": ("second layer's rate", r"$\eta_v$"),
    "kappa": ("weight decay", r"$\kappa$"),
    "sigma": ("noise", r"$\sigma$"),
    "batch": ("batch size", "$b$"),
    "teacher_width": ("teacher's width", "$M$"),
    "teacher_noise": ("label noise", r"$\sigma_y$"),
    "overlap": ("overlap of the teachers", r"$\rho$"),
    "latent": ("latent dimension", "$L$"),
    "scale": ("initial scale", r"$\sigma_0$"),
}


def label(name: str) -> str:
    """The label of an axis."""
    return " ".join(PARAMETERS[name]) if name in PARAMETERS else LABELS.get(name, style.plain(name))


def setting(name: str, value: object) -> str:
    """A parameter and its value, for a legend."""
    symbol = PARAMETERS[name][1] if name in PARAMETERS else style.plain(name)
    return (
        f"{symbol} = {value:g}" if isinstance(value, float) else f"{symbol} = {style.plain(value)}"
    )


def model(result: xr.Dataset, columns: int) -> str:
    """What a result is about, in lines of about so many characters. What it varies is left out."""
    given, lines = result.attrs, [""]
    varied = {*result.dims}

    def formula(text: str) -> str:
        """Without the values of the parameters that vary."""
        parts = [part for part in text.split(", ") if part.partition("=")[0] not in varied]
        return style.plain(", ".join(parts))

    def settings(*names: str) -> list[str]:
        values = {name: given[name] for name in names if name in given}
        return [
            setting(n, v if isinstance(v, str) else float(f"{v:.3g}")) for n, v in values.items()
        ]

    data = [style.plain(given["mixture"].replace("xor", "XOR")), *settings("sigma")]
    for teacher in json.loads(given.get("teachers", "[]")):
        function = teacher.get("formula") or f"{teacher['width']} × {teacher['activation']}"
        data.append(f"teacher {style.plain(function)}")
        data += [setting("teacher_noise", teacher["noise"])] * bool(teacher["noise"])
    has_bias = "bias" in result or "input_bias" in result
    network = f"{given['width']} × {formula(given['activation'])}" + " with biases" * has_bias
    rule = [f"{formula(given.get('loss_function', 'squared'))} loss", *settings("kappa", "batch")]
    rule += [r"theory as $\eta \to 0$"] if given.get("eta") == 0 else settings("eta")
    rule += remarks(given, settings)
    for name, value in json.loads(given.get("constants", "{}")).items():
        rule += [setting(name, value)] if name not in varied and len(str(value)) < 30 else []
    for part in (", ".join(data), network, ", ".join(rule)):
        length = len(re.sub(r"\\[a-z]+|\$", ".", lines[-1] + part))
        lines[-1:] = [lines[-1], part] if length > columns else [f"{lines[-1]};  {part}"]
    return "\n".join(filter(None, lines)).removeprefix(";  ")
