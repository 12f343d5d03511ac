"""What each interface costs."""
