"""The functions that users call, for arrays, files and live audio."""
