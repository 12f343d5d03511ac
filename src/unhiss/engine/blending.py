"""The one place where the input is mixed back into the output."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

FADE_S = 0.02


def blend(wet: Array, dry: Array, share: Array | float) -> Array:
    """In this form, a `share` of 0 or 1 gives its side exactly."""
    return dry * share + wet * (1 - share)


class Queue:
    """Holds (..., frames) until the output of the same moment is ready."""

    def __init__(self, held: Array) -> None:
        self._held = held

    def __len__(self) -> int:
        return self._held.shape[-1]

    def __call__(self, block: Array, wanted: int) -> Array:
        """Add `block`, and take the oldest `wanted` frames."""
        joined = np.concatenate((self._held, block), -1)
        self._held = joined[..., wanted:]
        return joined[..., :wanted]


class Switch:
    """The dry share of a bypass, which moves with no click. It acts from the next sample that goes in."""

    def __init__(self, rate: int, in_flight: int) -> None:
        self._is_bypassed, self._steps, self._step = False, round(FADE_S * rate), 0
        self._shares = Queue(np.zeros(in_flight, np.float32))

    def set(self, *, bypassed: bool, at_once: bool) -> None:
        self._is_bypassed = bypassed
        if at_once:
            self._step = self._steps if bypassed else 0

    def __call__(self, entering: int, leaving: int) -> Array:
        moves = np.arange(entering + 1, dtype=np.float32) * (1 if self._is_bypassed else -1)
        steps = np.minimum(np.maximum(self._step + moves, 0), self._steps)
        self._step = int(steps[-1])
        return self._shares(steps[1:] / self._steps, leaving)


class Strength:
    """The dry share at which noise falls by a given amount, for methods that have no floor on a gain.

    What the methods leave of the noise adds to the dry share, so the share is lowered by as much as they
    are seen to leave: the least, in the last few seconds in which they were removing something.
    """

    _CELL_S, _SMOOTHING_S, _WINDOW_S = 0.005, 0.2, 1.0

    def __init__(self, rate: int, channels: int, floor: float) -> None:
        self._floor, self._cell = floor, round(self._CELL_S * rate)
        self._state = np.zeros((channels, 10))
        self._state[:, 8] = floor

    def set_floor(self, floor: float) -> None:
        """What the methods were seen to leave stays the same, and so becomes another share of the floor."""
        fractions = self._state[:, 5:7]
        fractions[:] = np.maximum(1 - (1 - fractions) * self._floor / floor, 0) * (fractions > 0)
        self._floor = floor

    def __call__(self, wet: Array, dry: Array) -> Array:
        shares = np.empty(wet.shape, np.float32)
        pace, window = self._CELL_S / self._SMOOTHING_S, round(self._WINDOW_S / self._CELL_S)
        for row, state in enumerate(self._state):
            kept, given = (np.ascontiguousarray(each[row], np.float32) for each in (wet, dry))
            _follow(kept, given, self._floor, self._cell, pace, window, state, shares[row])
        return shares


@kernel
def _follow(
    wet: Array, dry: Array, floor: float, cell: int, pace: float, window: int, state: Array, shares: Array
) -> None:
    kept, match, given = state[0], state[1], state[2]  # running sums of wet², wet·dry and dry²
    filled, cells, recent, earlier, is_known = int(state[3]), int(state[4]), state[5], state[6], state[7]
    share, slope = state[8], state[9]
    for i in range(len(wet)):
        kept, match, given = (
            kept + np.float64(wet[i]) ** 2,
            match + np.float64(wet[i]) * dry[i],
            given + np.float64(dry[i]) ** 2,
        )
        share += slope
        shares[i] = share
        filled += 1
        if filled < cell:
            continue
        if kept < 0.8 * given:
            # The share d at which |wet + d (dry - wet)| = floor |dry|, as a fraction of the floor.
            removed, overlap = (given - 2 * match + kept) / given, (match - kept) / given
            root = np.sqrt(max(overlap * overlap - removed * (kept / given - floor * floor), 0))
            needed = (root - overlap) / removed / floor if kept < floor * floor * given else 0.0
            recent, is_known, cells = max(recent, min(needed, 1.0)), 1.0, cells + 1
            if cells == window:
                cells, recent, earlier = 0, 0.0, recent
        wanted = floor * (max(recent, earlier) if is_known else 1.0)
        slope, filled = 0.25 * (wanted - share) / cell, 0
        if given > 1e-200:
            kept, match, given = kept * (1 - pace), match * (1 - pace), given * (1 - pace)
    state[0], state[1], state[2], state[3], state[4] = kept, match, given, filled, cells
    state[5], state[6], state[7], state[8], state[9] = recent, earlier, is_known, share, slope
