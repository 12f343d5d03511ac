"""What changes the level after the methods: evening out talkers, loudness, and the limiter."""
