"""Arrays."""

from numerics.plots import plot
from numerics.results.export import export_csv
from numerics.results.files import load, save

__all__ = [
    "export_csv",
    "load",
    "plot",
    "save",
]
