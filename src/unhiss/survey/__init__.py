"""A first pass over a recording: where the speech and the music are, and what is wrong with it."""
