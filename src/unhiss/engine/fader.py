"""Switches a stream between enhanced and untouched audio, with no click and no jump in time."""

import numpy as np

from unhiss.base.samples import Array

FADE_S = 0.02


class Fader:
    """Mixes a driver's input into its output. A switch applies from the next sample that goes in."""

    def __init__(self, rate: int, channels: int, in_flight: int) -> None:
        """`in_flight` frames went into the driver unseen, and will come out enhanced."""
        self._bypassed = False
        self._steps = round(FADE_S * rate)
        self._step = 0
        self._dry = np.zeros((channels, in_flight), np.float32)
        self._dry_share = np.zeros(in_flight, np.float32)

    def switch(self, *, bypassed: bool, at_once: bool) -> None:
        self._bypassed = bypassed
        if at_once:
            self._step = self._steps if bypassed else 0

    def __call__(self, block: Array, wet: Array) -> Array:
        """`block` has just gone into the driver, and `wet` has come out."""
        moves = np.arange(block.shape[1] + 1, dtype=np.float32) * (1 if self._bypassed else -1)
        steps = np.minimum(np.maximum(self._step + moves, 0), self._steps)
        self._step = int(steps[-1])
        dry = np.concatenate((self._dry, block), 1)
        share = np.concatenate((self._dry_share, steps[1:] / self._steps))
        ready = wet.shape[1]
        self._dry, self._dry_share = dry[:, ready:], share[ready:]
        # In this form, each end of the fade gives its side exactly.
        return dry[:, :ready] * share[:ready] + wet * (1 - share[:ready])
