"""A function over a grid: spread over cores or a cluster, resumable, gathered in one Dataset."""
