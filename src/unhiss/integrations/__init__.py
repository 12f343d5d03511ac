"""Adapters for voice-agent frameworks. Each module needs the extra of its name."""

LIVE_SETTINGS = ("enabled", "max_attenuation_db", "hold_ms")
STRENGTH_DB = 12.0
"""The adapters' default: what measures best before a recogniser."""
