"""One module for each command. Each defines `command`, whose docstring is its help."""

# The summaries live here so that `mixdyn --help` need not import the scientific libraries.
COMMANDS = {
    "plot": "Draw a saved result.",
    "export": "Write a saved result as CSV.",
}
