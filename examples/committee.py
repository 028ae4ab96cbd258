"""The plateau of a soft committee machine, and how its units then specialise: for erf and ReLU."""

import numpy as np

import numerics as nm


def curves(activation, eta, time, dim=2000, runs=4):
    mixture = nm.Mixture.gaussian(nm.Teacher.random(2, dim, activation))
    start = nm.Network.from_overlaps(
        mixture, 0.5 * np.eye(2), 0.03 * np.eye(2), activation=activation
    )
    return nm.compare(mixture, start, nm.SGD(eta, eta_v=0), np.linspace(0, time, 81), runs)


if __name__ == "__main__":
    for activation, eta, time in (("erf", 1.0, 250), ("relu", 0.5, 100)):
        result = curves(activation, eta, time)
        nm.plot(result, f"committee_{activation}.png", variables=["pmse", "R", "Q"], overwrite=True)
