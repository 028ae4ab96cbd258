"""Does a bias change the three-cluster learning curves? Appendix E of the paper says hardly.

Without one, a ReLU network's output keeps its sign along each ray from the origin, where one of the
clusters sits. This measures what a bias gains, at the settings of Fig. 10.
"""

import numpy as np

import numerics as nm


def final_errors(snr, bias, width=10, dim=1000, time=1000, runs=8):
    """The pmse and the classification error at the end, from the ODE and from SGD."""
    mixture = nm.Mixture.three_clusters(dim, np.sqrt(0.05), snr)
    arguments = mixture, nm.Network.random(width, dim, bias=bias), nm.SGD(0.1), [time]
    ode, sgd = nm.integrate(*arguments), nm.simulate(*arguments, runs=runs).mean("run")
    return [result[name].item() for name in ("pmse", "error") for result in (ode, sgd)]


if __name__ == "__main__":
    print("snr    bias   pmse: ODE     SGD  error: ODE     SGD")
    for snr in ("low", "high", "mixed"):
        for bias in (False, True):
            print(
                "{:6} {!s:5} {:10.4f} {:7.4f} {:11.4f} {:7.4f}".format(
                    snr, bias, *final_errors(snr, bias)
                )
            )
