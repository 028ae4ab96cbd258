"""A machine-checked edition of the paper."""
