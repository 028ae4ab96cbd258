"""The theory of one activation, as `mixdyn derive` prints and draws it."""
