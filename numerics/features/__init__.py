"""Random features z = ψ(Fx/√D) of a mixture, their kernels, and a linear read-out of them."""
