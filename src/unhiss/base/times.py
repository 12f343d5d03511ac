"""Times as people type and read them."""

import math
from collections.abc import Sequence

from unhiss.errors import InputError

Stretch = tuple[float, float]
_MOST_LISTED = 6


def seconds(time: str | float) -> float:
    """Read 90, 1:30 or 0:01:30."""
    try:
        parts = [float(part) for part in reversed(str(time).split(":"))]
    except ValueError:
        parts = [math.nan]
    if len(parts) > 3 or not all(0 <= part < math.inf for part in parts):
        raise InputError(f"{time!r} is not a time, such as 90 or 1:30")
    return sum(part * 60**place for place, part in enumerate(parts))


def clock(time_s: float) -> str:
    """90 as 1:30, and 1.5 as 0:01.5."""
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}".removesuffix(".0")


def listed(stretches: Sequence[Stretch]) -> str:
    named = [f"{clock(round(start))} to {clock(round(stop))}" for start, stop in stretches[:_MOST_LISTED]]
    return ", ".join(named) + (f" and {more} more" if (more := len(stretches) - len(named)) else "")
