"""The inputs of an experiment: mixture, network and learning rule."""
