"""Fixed points along a parameter: their branches, and the bifurcations between them."""
