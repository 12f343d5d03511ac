"""Measures of a recording against its reference."""
