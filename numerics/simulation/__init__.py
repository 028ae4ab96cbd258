"""SGD at finite D: the referee of the theory."""
