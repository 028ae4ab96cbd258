"""The high-dimensional limit of SGD."""
