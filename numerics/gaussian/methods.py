"""The words by which results say how an average was computed."""

CLOSED_FORM = "closed form"
QUADRATURE = "quadrature"
PRODUCT = "a Gauss product rule"
IN_PLANE = "quadrature in the plane"
SOBOL = "Sobol cubature"
LATTICE = "a lattice of lines"
MONTE_CARLO = "Monte Carlo"

BY_EXACTNESS = CLOSED_FORM, QUADRATURE, PRODUCT, IN_PLANE, LATTICE, SOBOL, MONTE_CARLO


def least_exact(*methods: str) -> str:
    """The last of them in `BY_EXACTNESS`. An empty name stands for none."""
    return max(filter(None, methods), key=BY_EXACTNESS.index, default="")
