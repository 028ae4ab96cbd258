"""10⁵ values of ReLU's I2: in one call of the exported module, and in a loop over the release's.

The exit status is 1 if the call is less than a hundred times as fast.
"""

import sys

from release import ROOT, checked_out, seconds

TIMER = """
import sys, time
import numpy as np
import numerics as nm

module, rng = {}, np.random.default_rng(0)
exec(nm.emit("relu"), module)
mean, root = rng.normal(size=(10**5, 2)), rng.normal(size=(10**5, 2, 2))
cov, start = root @ root.mT, time.process_time()
values = [*map(module["I2"], mean, cov)] if sys.argv[1] == "loop" else module["I2"](mean, cov)
print(time.process_time() - start)
"""

if __name__ == "__main__":
    with checked_out() as release:
        now, before = seconds(ROOT, TIMER, "call"), seconds(release, TIMER, "loop")
    print(f"one call: {now:.3f} s, a loop over the release's: {before:.1f} s: {before / now:.0f}×")
    sys.exit(before / now < 100)
