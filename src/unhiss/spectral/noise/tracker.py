"""What all noise trackers share: how they start, and that they pass over digital silence."""

from collections.abc import Callable

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import Settings
from unhiss.spectral.noise.opening import Opening
from unhiss.spectral.power import TINY

Track = Callable[[Array], Array]  # float32 (frames, bins) power in, noise power out; at least one frame


class NoiseTracker(Settings):
    """Base of the noise trackers. A subclass writes `follow`, the published recursion."""

    def follow(self, grid: Grid, initial: Array) -> Track:
        """The recursion, starting from the noise power `initial` (bins,), which is its own to overwrite."""
        raise NotImplementedError

    def begin(self, grid: Grid) -> Track:
        """The recursion with the start that it needs to keep a first word. It never sees a silent frame."""
        return Opening(grid, self.follow)

    def start(self, grid: Grid) -> Tracking:
        return Tracking(self.begin(grid), grid.bins)


class Tracking:
    """A tracker's state. Call it with what `power.measure` returns; through silence it holds its estimate."""

    def __init__(self, track: Track, bins: int) -> None:
        self._track = track
        self._latest = np.full((1, bins), TINY)

    def __call__(self, power: Array, heard: Array | None = None) -> Array:
        if heard is None:
            noise = self._track(power)
        else:
            known = [self._latest, self._track(power[heard])] if heard.any() else [self._latest]
            noise = np.concatenate(known)[np.cumsum(heard)]
        self._latest = noise[-1:].copy()
        return noise
