"""Training of the networks: scenes made on the fly, the loss, and the export to a model file."""
