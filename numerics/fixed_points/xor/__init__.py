"""The fixed points of the XOR mixture, found without a guess."""
