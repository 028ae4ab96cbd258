"""Numerical methods that know nothing of networks, where SciPy has none that fits."""
