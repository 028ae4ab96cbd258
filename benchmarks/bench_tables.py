"""`read_dataset` beside `pandas.read_csv`, on 50,000 × 100 numbers and a column of classes.

The exit status is 1 if it takes over twice as long, or if a number differs.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import numerics as nm


def seconds(read, path):
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(50_000, 100))
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(X).add_prefix("x").assign(label=np.resize(["ash", "oak"], len(X)))
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        ours, theirs = seconds(nm.read_dataset, path), seconds(pd.read_csv, path)
        is_exact = np.array_equal(nm.read_dataset(path)[0], X)
    print(f"{ours:.2f} s against {theirs:.2f}: {ours / theirs:.1f}×")
    sys.exit(ours > 2 * theirs or not is_exact)
