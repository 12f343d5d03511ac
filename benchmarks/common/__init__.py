"""What the benchmarks share: timing, recordings and the peers."""
