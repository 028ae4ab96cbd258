"""Stand-alone modules for NumPy and SciPy."""
