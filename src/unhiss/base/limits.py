"""What unhiss accepts."""

from numbers import Real

from unhiss.errors import InputError

LOWEST_RATE, HIGHEST_RATE = 8_000, 192_000
MOST_CHANNELS = 64
# Above 32-bit integers held as floats, and low enough for a frame's power to fit float32.
LARGEST_SAMPLE = 1e12
LONGEST_CAUSAL_LATENCY_S = 0.032


def check_format(rate: float, channels: int) -> None:
    """Refuse a sample rate or channel count outside the limits."""
    if not isinstance(rate, Real) or not LOWEST_RATE <= rate <= HIGHEST_RATE or rate != int(rate):
        shown = f"{rate} Hz" if isinstance(rate, Real) else f"type {type(rate).__name__}"
        raise InputError(
            f"a sample rate of {shown} is not supported: it must be a whole number "
            f"from {LOWEST_RATE} to {HIGHEST_RATE}"
        )
    if channels not in range(1, MOST_CHANNELS + 1):
        raise InputError(f"{channels!r} channels are not supported: there must be 1 to {MOST_CHANNELS}")
