"""Experiments: their keys, their files, their flags, and the jobs that run them."""
