"""The command line and experiment files."""
