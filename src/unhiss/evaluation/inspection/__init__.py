"""What is in a recording that has no clean twin, and what to do about it."""
