"""What the compiled trackers share."""

from collections.abc import Callable

import numpy as np

from unhiss.base.compiled import step
from unhiss.base.samples import Array
from unhiss.spectral.noise.tracker import Track


def as_track(recursion: Callable[..., None], *state: Array) -> Track:
    """Bind a kernel ``recursion(power, noise, *state)``, which writes `noise`, to its state."""

    def track(power: Array) -> Array:
        noise = np.empty_like(power)
        recursion(power, noise, *state)
        return noise

    return track


@step
def close_subwindow(ring: Array, count: int, latest: Array, lowest: Array) -> None:
    """Put the minima of sub-window number `count` in place of the oldest, and those of all in `lowest`."""
    oldest = ring[count % len(ring)]
    for k in range(len(lowest)):
        oldest[k] = lowest[k] = latest[k]
    for i in range(len(ring)):
        row = ring[i]
        for k in range(len(lowest)):
            lowest[k] = min(lowest[k], row[k])
