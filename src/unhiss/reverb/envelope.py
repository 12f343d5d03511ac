"""Filtering of each bin's envelope along time."""

import math

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
from unhiss.settings import setting
from unhiss.spectral.power import measure
from unhiss.spectral.smoothing import RunningMean


class Envelope(GainMethod):
    """Band-passes each bin's envelope to the rates of speech, which turns down tails and steady sound.

    The filters are causal and of first order, and milder by default than the papers' ``depth=1, high_hz=16``,
    which also removes a held vowel and the second half of a long word.
    It helps little in strong noise, and makes music pump.
    """

    citation = "Langhans & Strube (1982); Hermansky, Wan & Avendano (1995)"

    max_attenuation_db: float = 12.0
    low_hz: float = setting(1.0, "slower changes of the envelope are turned down", 0.01, 100)
    high_hz: float = setting(32.0, "faster changes of the envelope are smoothed", 0.01, 1000)
    depth: float = setting(0.25, "the share of the slow envelope that is taken off", 0, 1)

    def check(self) -> None:
        if self.low_hz >= self.high_hz:
            raise InputError(f"low_hz of Envelope, {self.low_hz:g}, must be below high_hz, {self.high_hz:g}")

    def estimator(self, grid: Grid) -> Estimator:
        return _EnvelopeFilter(self, grid)


class _EnvelopeFilter(Estimator):
    def __init__(self, settings: Envelope, grid: Grid) -> None:
        self._depth = settings.depth
        self._fast, self._slow = (
            RunningMean(grid.memory(1 / (2 * math.pi * hertz)), np.zeros(grid.bins))
            for hertz in (settings.high_hz, settings.low_hz)
        )

    def __call__(self, spectrum: Array) -> Estimate:
        power, heard = measure(spectrum)
        envelope = np.cbrt(power)  # the magnitude to the power ⅔
        smooth = self._fast(envelope)
        kept = np.clip((smooth - self._depth * self._slow(smooth)) / envelope, 0, 1).astype(np.float32)
        if heard is not None:
            kept[~heard] = 0  # or a silent side would keep the other from being turned down
        return Estimate(spectrum, power, gain=kept * np.sqrt(kept))
