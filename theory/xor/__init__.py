"""The XOR mixture: the ansatz for its fixed points, and what follows in closed form."""
