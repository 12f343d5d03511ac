"""Compressed audio and video, through FFmpeg's libraries."""
