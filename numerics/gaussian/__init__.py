"""Every average over Gaussian fields."""
