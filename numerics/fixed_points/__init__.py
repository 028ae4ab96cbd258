"""Where the dynamics end: fixed points, their stability, and their branches in a parameter."""
