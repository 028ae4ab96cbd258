"""The symbolic theory."""
