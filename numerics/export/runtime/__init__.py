"""What exported modules are built from. `bundle` copies from these files what a module uses.

They are read as text. In a module for JAX, `np` is `jax.numpy`, and `on_jax` takes the place of
`on_numpy`; so the other files branch on no value, and use `numpy` for what is fixed.
"""
