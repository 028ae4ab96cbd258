"""Arrays."""

from numerics.data.fashion import fashion_mnist
from numerics.data.reading import read_dataset
from numerics.data.scaling import standardise
from numerics.plots import plot
from numerics.results.export import export_csv
from numerics.results.files import load, save
from numerics.sweeps.running import sweep

__all__ = [
    "export_csv",
    "fashion_mnist",
    "load",
    "plot",
    "read_dataset",
    "save",
    "standardise",
    "sweep",
]
