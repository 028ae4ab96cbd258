"""Gaussian integrals: closed forms, quadrature and cubature."""
