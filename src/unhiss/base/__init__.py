"""What every other package builds on: samples, limits, compiled loops and safe handling of files."""
