"""One module for each command. Each defines `command`, whose docstring is its help."""

# The summaries live here so that `mixdyn --help` need not import the scientific libraries.
COMMANDS = {
    "run": "Learning curves from the ODE, beside SGD.",
    "fixed-point": "Where the dynamics end, and whether that is stable.",
    "scan": "Branches of fixed points, and their bifurcations.",
    "phases": "Which fixed point is the best where, in two parameters.",
    "features": "Random features: theory beside the real ones.",
    "derive": "The theory of an activation, and code for it.",
    "verify": "Check the paper's equations, or your own claims.",
    "sweep": "A grid of experiments, on many cores or a cluster.",
    "figure": "One of the paper's figures.",
    "plot": "Draw a saved result.",
    "export": "Write a saved result as CSV.",
}
