"""An activation, its slope, its Hermite spectrum and its kernel."""

import numpy as np
from matplotlib.figure import Figure

from derivations.sheet.referee import spectrum
from numerics.codegen import activations
from numerics.gaussian.moments import Moments
from numerics.plots import style
from theory import Activation

ORDER = 12


def draw(g: Activation) -> Figure:
    """Four panels, a page wide."""
    kinks = activations.kinks(g)
    reach = max([4.0, *(1.25 * abs(kink) for kink in kinks if abs(kink) < 10)])
    x = np.sort([*np.linspace(-reach, reach, 800), *(k for k in kinks if abs(k) < reach)])
    x[np.isin(x, kinks)] = np.nan  # so that no line bridges a jump
    rho = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 61))
    cov = np.where(np.eye(2)[..., None], 1, rho)
    kernel = Moments.of(g)((((0,), (0,)),), np.zeros((2, len(rho))), cov)[0]
    power = spectrum(g, ORDER) ** 2
    orders = np.flatnonzero(power > 1e-20 * power.max())
    with style.paper():
        figure, panels = style.panels(4, columns=4)
        for axes, order, label in zip(panels, (0, 1), ("$g(x)$", "$g'(x)$"), strict=False):
            axes.plot(x, g.derivative(order, x), **style.THEORY)
            axes.set(xlabel="$x$", ylabel=label)
        lowest = power[orders].min() / 5
        panels[2].vlines(orders, lowest, power[orders], linewidth=0.8)
        panels[2].plot(orders, power[orders], "o")
        panels[2].set(yscale="log", ylim=(lowest, None), xlim=(-0.7, ORDER + 0.7))
        panels[2].set(xticks=range(0, ORDER + 1, 2), xlabel="order $n$", ylabel="$c_n^2/n!$")
        panels[3].plot(rho, kernel, **style.THEORY)
        panels[3].set(xlabel=r"correlation $\rho$", ylabel=r"kernel $K(\rho)$")
        figure.suptitle(style.plain(g))
    return figure
