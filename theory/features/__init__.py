"""Random features z = ψ(Fx/√D): their moments, their kernel, and a linear read-out of them."""
