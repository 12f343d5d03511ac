"""Wavelet shrinkage."""

import dataclasses
import functools
import math
from typing import Literal

import numpy as np
import pywt
import scipy.fft

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Framer, Grid, make_grid
from unhiss.settings import setting
from unhiss.spectral.power import measure
from unhiss.waveform.band_method import FlooredMethod

_MODE = "periodization"  # the one in which the transform is orthogonal


class Wavelet(FlooredMethod):
    """Shrinks the coefficients of an orthogonal wavelet transform, by a threshold for each octave.

    Each octave's noise level comes from the tracker, and frames are 32 ms, so that it can run live.
    Octaves are too wide to part harmonics from noise, or to follow noise with peaks: it leaves a rough,
    crackling rest. The universal threshold removes that, and weak consonants with it.
    """

    citation = "Donoho (1995), De-noising by soft-thresholding; Johnstone & Silverman (1997)"

    wavelet: str = setting("db8", "an orthogonal wavelet of PyWavelets, such as haar, db4, sym8 or coif3")
    lowest_hz: float = setting(250.0, "octaves are split off down to about here: 5 at 16 kHz", 60, 2000)
    threshold: Literal["sure", "universal"] = setting("sure", "least estimated risk, or σ√(2 ln count)")
    shrinkage: Literal["soft", "hard"] = setting("soft", "whether what passes is reduced by the threshold")
    scale: float = setting(1.0, "a factor on the thresholds", 0, 10)

    def check(self) -> None:
        if self.wavelet not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(self.wavelet).orthogonal:
            raise InputError(
                f"wavelet must be orthogonal, as haar, db8, sym8 and coif3 are, not {self.wavelet!r}"
            )
        if (self.threshold, self.shrinkage) == ("sure", "hard"):
            raise InputError(
                "the sure threshold is the best for soft shrinkage only: set threshold=universal"
            )

    def start(self, rate: int) -> _Shrinker:
        return _Shrinker(self, make_grid(rate))

    def shrink(self, coefficients: Array, deviation: Array) -> Array:
        """One octave's (frames, count) coefficients, given the (frames, 1) deviation of their noise."""
        size = np.abs(coefficients)
        threshold = deviation * math.sqrt(2 * math.log(size.shape[1]))
        if self.threshold == "sure":
            threshold = np.minimum(threshold, deviation * sure_threshold(size / deviation))
        threshold = self.scale * threshold
        if self.shrinkage == "hard":
            return coefficients * (size > threshold)
        return np.copysign(np.maximum(size - threshold, 0), coefficients)


def sure_threshold(size: Array) -> Array:
    """For rows of magnitudes in units of the noise: the threshold with the least Stein's unbiased risk.

    Near ties are averaged by exponential weights, so that rounding cannot make the threshold jump.
    """
    candidates = np.sort(np.concatenate([np.zeros((len(size), 1)), size], axis=1))
    squares, below = candidates**2, np.arange(size.shape[1] + 1)
    risk = np.cumsum(squares, axis=1) + squares * below[::-1] - 2 * below
    weights = np.exp(np.maximum(risk.min(1, keepdims=True) - risk, -200) / 4)
    return (weights * candidates).sum(1, keepdims=True) / weights.sum(1, keepdims=True)


class _Shrinker:
    def __init__(self, settings: Wavelet, grid: Grid) -> None:
        self.hop, self.delay = grid.hop, grid.delay
        self._settings = settings
        self._levels = max(1, round(math.log2(grid.rate / 2 / settings.lowest_hz)))
        self._spectra, self._track = Framer(grid), settings.noise.start(grid)
        self._weights = _noise_weights(settings.wavelet, self._levels, grid.size) / grid.window_energy
        # No window on the way in, so that one threshold fits the whole frame.
        padded = -(-grid.size >> self._levels) << self._levels
        flat = np.ones_like(grid.analysis)
        plain = dataclasses.replace(grid, analysis=flat, synthesis=grid.synthesis**2, fft_size=padded)
        self._framer = Framer(plain)

    def process(self, block: Array) -> Array:
        wavelet = self._settings.wavelet
        deviations = np.sqrt(self._track(*measure(self._spectra.analyse(block))) @ self._weights)
        rest = frames = self._framer.cut(block)
        details = []
        for _ in range(self._levels):
            rest, detail = pywt.dwt(rest, wavelet, _MODE)
            details.append(detail)
        octaves = [rest, *reversed(details)]
        shrunk = [self._settings.shrink(octave, deviations[:, i, None]) for i, octave in enumerate(octaves)]
        speech = pywt.waverec(shrunk, wavelet, _MODE).astype(np.float32)
        return self._framer.join(self._settings.floored(speech, frames))


@functools.lru_cache(maxsize=16)
def _noise_weights(wavelet: str, levels: int, size: int) -> Array:
    """(bins, octaves): the share of an octave's basis function in each bin, lowest octave first."""
    filters, radians = pywt.Wavelet(wavelet), 2 * np.pi * scipy.fft.rfftfreq(size)
    passed, responses = np.r_[1, np.full(len(radians) - 2, 2.0), 1], []
    for level in range(levels):
        delay = np.exp(-1j * radians * 2**level)
        responses.append(passed * np.abs(np.polyval(filters.dec_hi, delay)) ** 2)
        passed = passed * np.abs(np.polyval(filters.dec_lo, delay)) ** 2
    weights = np.stack([passed, *reversed(responses)], axis=1)
    return weights / weights.sum(0)
