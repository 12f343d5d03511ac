"""WAV and AIFF, read and written by hand so that every chunk is kept."""
