"""Activation functions: from what people type to one piecewise form."""
