"""Under label noise a constant rate ends on a floor, and one that falls as 1/t goes on learning."""

import mixdyn
import numerics as nm

MODEL = {"teacher": {"width": 1, "noise": 0.3}, "activation": "erf", "width": 1, "start_v": 1}
RULE = {"eta_v": 0, "kappa": 0}


def curves(eta, runs=4):
    return mixdyn.run(MODEL | RULE, eta=eta, time=1000, runs=runs)


if __name__ == "__main__":
    constant, decaying = curves(1.0), curves("1/(1 + t/10)")
    figure = nm.plot(decaying, variables=["pmse"])
    (axes,) = figure.axes
    axes.plot(constant.time[1:], constant.pmse[1:], "--", color="black", linewidth=1)
    axes.text(100, 1.4 * constant.pmse[-1], r"$\eta = 1$", math_fontfamily="stix")
    axes.text(3, 2 * decaying.pmse[-1], r"$\eta = 1/(1 + t/10)$", math_fontfamily="stix")
    figure.savefig("decaying_rate.png", dpi=200)
