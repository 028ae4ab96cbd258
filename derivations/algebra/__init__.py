"""Averages, definitions and a normal form in index notation, on which the proofs rest."""
