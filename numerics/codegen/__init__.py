"""From the expressions of `theory` to code that runs."""
