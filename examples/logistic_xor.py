"""Three published results for XOR under the logistic loss, with ReLU units and little noise.

Ben Arous, Gheissari and Jagannath, "High-dimensional limit theorems for SGD" (arXiv:2206.04030):

1. above κ = 1/8, only the zero solution remains;
2. below it, the output on a learned cluster is ln((1 − 4κ)/4κ) in size;
3. a network of width 4 learns all four clusters with probability 3/32.

They hold as σ → 0 after D → ∞. The 3/32 is the chance that the signs of the initial weights give
each cluster a unit of its own.
"""

import numpy as np

import numerics as nm


def margins(result):
    """The label times the output, on the centre of each cluster."""
    return (result.M.clip(min=0) * result.v).sum("unit") * result.input_labels.values


def learned_output(kappa, dim=100):
    """Where the ODE ends, from one unit on each cluster."""
    mixture = nm.Mixture.xor(dim, sigma=1e-4)
    network = nm.Network(np.sqrt(dim) * mixture.means, mixture.labels)
    result = nm.integrate(mixture, network, nm.SGD(1.0, kappa, "logistic"), [1000])
    return margins(result).mean().item()


def share_that_learns(runs, dim=400, kappa=0.05):
    """The share of SGD runs, from standard normal weights, that learn every cluster."""
    starts = [nm.Network.random(4, dim, seed=seed) for seed in range(runs)]
    result = nm.simulate(nm.Mixture.xor(dim, 0.01), starts, nm.SGD(2.0, kappa, "logistic"), [60])
    half_way = np.log((1 - 4 * kappa) / (4 * kappa)) / 2
    return (margins(result) > half_way).all("cluster").mean().item()


if __name__ == "__main__":
    print("kappa  output  published")
    for kappa in (0.01, 0.05, 0.1, 0.12, 0.13, 0.2):
        published = np.log((1 - 4 * kappa) / (4 * kappa)) if kappa < 1 / 8 else 0
        print(f"{kappa:5}  {learned_output(kappa):6.4f}  {published:9.4f}")
    runs = 5000
    share = share_that_learns(runs)
    error = np.sqrt(share * (1 - share) / runs)
    print(f"share of {runs} runs that learn: {share:.4f} ± {error:.4f}; published {3 / 32:.4f}")
