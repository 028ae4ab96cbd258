"""The equations of motion, derived from the loss and the SGD step."""
