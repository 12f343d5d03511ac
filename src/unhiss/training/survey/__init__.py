"""Training of the network that surveys a recording."""
