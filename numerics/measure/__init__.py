"""What a network scores on a mixture, and whether the theory applies to it."""
