"""Noise from the start of the recording."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.noise.tracker import NoiseTracker, Track


class LeadingFrames(NoiseTracker):
    """The mean power of the first frames, held for ever. The recording must begin with noise alone."""

    citation = "Boll (1979), Suppression of acoustic noise in speech using spectral subtraction"
    short_name = "leading"

    duration_s: float = setting(0.25, "how long the noise is alone; digital silence doesn't count", 0.05, 60)

    def begin(self, grid: Grid) -> Track:
        return _RunningMean(grid.size // grid.hop, int(self.duration_s / grid.hop_s + 1e-6))


class _RunningMean:
    """The mean of the frames so far, from number `first` to before `end`."""

    def __init__(self, first: int, end: int) -> None:
        self._first, self._end = first, max(end, first + 1)
        self._seen = 0
        self._mean = np.zeros(1)

    def __call__(self, power: Array) -> Array:
        noise = np.empty_like(power)
        leading = power[: self._end - self._seen]
        for t, frame in enumerate(leading):
            # Frames before `first` may be partly the silence before the start, so each replaces the last.
            self._seen += 1
            weight = 1 / max(self._seen - self._first, 1)
            noise[t] = self._mean = (1 - weight) * self._mean + weight * frame
        noise[len(leading) :] = self._mean
        return noise
