"""How well the methods clean."""
