"""Phase retrieval on the sphere: one unit x² learns only if η < 1/6 (arXiv:2305.18502)."""

import numpy as np

import numerics as nm


def curves(eta, dim=20_000, runs=8):
    mixture = nm.Mixture.gaussian(nm.Teacher.random(1, dim, "x^2", noise=0.5))
    start = nm.Network.from_overlaps(mixture, Q=[[1]], R=[[0.1]], activation="x^2")
    sgd = nm.SGD(eta, eta_v=0, spherical=True)
    return nm.compare(mixture, start, sgd, np.linspace(0, 50, 51), runs)


if __name__ == "__main__":
    nm.plot(curves(0.05), "phase_retrieval.png", variables=["pmse", "R"], overwrite=True)
    print("Past the threshold, R falls from 0.1 to", curves(0.2, runs=0).R[-1].item())
