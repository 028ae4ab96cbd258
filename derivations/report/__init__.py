"""Results as a document, generated from the expressions: for a terminal, Markdown or LaTeX."""
