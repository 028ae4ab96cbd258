"""Mathematics as people type or paste it, in plain text or in LaTeX. It is never run as Python."""
