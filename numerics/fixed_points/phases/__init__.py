"""Which fixed point is the best where, in the plane of two parameters."""
