"""How much does over-parametrisation help? The share of runs that learn XOR, against the width.

Four ReLU units can represent XOR, but from many starts SGD leaves a cluster without a unit.
Spare units give more chances. The script can be stopped and started again: the widths that are
done are not repeated.
"""

import mixdyn
import numerics as nm

FOLDER = "results/overparametrisation"


def learned_share(widths=(4, 5, 6, 8, 10, 12), runs=100, dim=400, folder=FOLDER):
    result = mixdyn.sweep(
        {
            "mixture": {"kind": "xor", "dim": dim, "sigma": 0.05**0.5},
            "sgd": {"eta": 0.1, "kappa": 0.01},
            "run": {"time": 1000, "points": 1, "runs": runs, "starts": "independent", "ode": False},
        },
        grid={"network.width": widths},
        folder=folder,
    )
    # The errors fall in two groups: near the oracle's 0.002, or above 0.07.
    return result.assign(learned_sgd=result.error_sgd.isel(time=-1) < 0.05)


if __name__ == "__main__":
    result = learned_share()
    print(result.learned_sgd.mean("run").to_pandas().to_string())
    figure = nm.plot(result, variables=["learned"])
    figure.axes[0].set(ylabel="share of runs that learn XOR", ylim=(0, 1.03))
    figure.savefig(f"{FOLDER}/figure.png")
