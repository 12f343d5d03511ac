"""Catches up with a noise that has grown during a mute."""

from collections.abc import Callable

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.spectral.noise.tracker import Track, Tracking

_LONG_MUTE_S, _TRIAL_S = 0.5, 1.2
_LOUDER = 1.6  # in half the bins


class Relearning(Tracking):
    """After a long mute a fresh tracker runs beside the old one, and takes over if it finds more noise.

    Starting afresh at once would cost a talker whose pauses are muted the estimate that all else has built.
    """

    def __init__(self, begin: Callable[[Grid], Track], grid: Grid) -> None:
        super().__init__(begin(grid), grid.bins)
        self._begin, self._grid = begin, grid
        self._fresh: Track | None = None
        self._muted = self._left = 0

    def __call__(self, power: Array, heard: Array | None = None) -> Array:
        if heard is None and not (self._muted or self._fresh):
            return super().__call__(power)
        heard = np.ones(len(power), bool) if heard is None else heard
        edges = np.flatnonzero(np.diff(heard)) + 1
        runs = zip(np.split(power, edges), np.split(heard, edges), strict=True)
        return np.concatenate(
            [self._follow(rows) if marks[0] else self._wait(rows, marks) for rows, marks in runs]
        )

    def _wait(self, power: Array, heard: Array) -> Array:
        self._muted += len(power)
        return super().__call__(power, heard)

    def _follow(self, power: Array) -> Array:
        if self._muted >= self._grid.frames(_LONG_MUTE_S):
            self._fresh, self._left = self._begin(self._grid), self._grid.frames(_TRIAL_S)
        self._muted = 0
        if not self._fresh:
            return super().__call__(power)
        tried, rest = power[: self._left], power[self._left :]
        old, new = super().__call__(tried), self._fresh(tried)
        self._left -= len(tried)
        if not self._left:
            band = self._grid.speech_band().bins
            if np.mean(new[-1, :band] > _LOUDER * old[-1, :band]) > 0.5:
                self._track = self._fresh
            self._fresh = None
        return np.concatenate([old, super().__call__(rest)]) if len(rest) else old
