"""The method `hum`: fits the hum in overlapping stretches, and subtracts it."""

import dataclasses

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from unhiss.base.samples import Array
from unhiss.framing import Delay, Framer, make_grid
from unhiss.method import Method
from unhiss.settings import setting
from unhiss.waveform.hum.stretches import Stretches

_FRAME_S, _HOPS = 0.064, 4  # long enough to part harmonics 50 Hz apart
_STRIDE_S = 2.0  # each fit serves this long, and sees as much again on either side
_HELD = 5  # strides; where the sound ends, a fit looks further back instead
_SEARCHED_HZ = 3200  # the low harmonics of the highest fundamental
_MUTE_S = 0.002
_SKIRT = 5  # bins on either side of a harmonic, beyond which it is 50 dB down


class Hum(Method):
    """Finds mains hum at 50 or 60 Hz, follows its drift, and subtracts each harmonic.

    It subtracts sinusoids rather than cutting notches, so speech at the same frequencies stays, and a
    recording without hum comes back as it was. It needs no noise tracker, and removes no other noise.
    It needs a third of a second, and takes a note held at the first three harmonics' pitch for hum.
    """

    citation = "Our own design: a weighted harmonic fit, with the smoother of Whittaker (1923)"
    causal = False

    mains_hz: float | None = setting(None, "the fundamental, to within 2 %; none: 50 or 60", 45, 150)
    highest_hz: float = setting(16000.0, "the highest harmonic that is removed", 200, 20000)

    def start(self, rate: int) -> _HumRemover:
        return _HumRemover(self, rate)


class _HumRemover:
    def __init__(self, settings: Hum, rate: int) -> None:
        root = make_grid(rate, _FRAME_S, _HOPS)
        self._grid = grid = dataclasses.replace(
            root, analysis=root.analysis**2, synthesis=root.analysis**2 / 1.5
        )
        self._framer = Framer(grid)
        self._nominals = (settings.mains_hz,) if settings.mains_hz else (50, 60)
        self._stride = grid.frames(_STRIDE_S)
        self.hop = self._stride * grid.hop
        self.delay = grid.delay + self.hop
        self._highest_hz = min(settings.highest_hz, rate / 2 - 20)
        self._low_bins = round(_SEARCHED_HZ / grid.bin_hz)
        bins = min(max(round(self._highest_hz * 1.05 / grid.bin_hz) + _SKIRT, self._low_bins), grid.bins)
        self._centring = (1 - 2 * (np.arange(bins, dtype=np.float32) % 2))[:, None]
        self._spectra = np.zeros((bins, _HELD * self._stride), np.complex64)
        self._live_hops = np.zeros(_HELD * self._stride + _HOPS - 1, bool)
        self._wait, self._wait_muted = Delay(self.delay), Delay(self.delay, True)

    def process(self, block: Array) -> Array:
        return np.concatenate([self._advance(piece) for piece in block.reshape(-1, self.hop)])

    def _advance(self, block: Array) -> Array:
        grid, stride, muted = self._grid, self._stride, self._muted(block)
        newest = self._framer.analyse(block)[:, : len(self._spectra)].T * self._centring
        self._spectra = np.hstack([self._spectra[:, stride:], newest])
        self._live_hops = np.r_[self._live_hops[stride:], ~muted.reshape(stride, -1).any(1)]
        hum = np.zeros((stride, grid.bins), np.complex64)
        hum[:, : len(self._spectra)] = (self._hum() * self._centring).T
        return self._wait(block) - self._framer.synthesise(hum) * ~self._wait_muted(muted)

    def _muted(self, block: Array) -> Array:
        """Which samples lie in a run of digital silence."""
        is_zero, run = block == 0, round(_MUTE_S * self._grid.rate) | 1
        if is_zero.sum() < run:
            return np.zeros_like(is_zero)
        return maximum_filter1d(minimum_filter1d(is_zero, run, mode="constant"), run)

    def _hum(self) -> Array:
        """The hum's spectra in the frames that are due."""
        served = slice((_HELD - 2) * self._stride, (_HELD - 1) * self._stride)
        whole = np.convolve(self._live_hops, np.ones(_HOPS), "valid") == _HOPS
        size, hum = np.abs(self._spectra[:, served]).astype(float), np.zeros_like(self._spectra[:, served])
        level = np.float32(np.sqrt(np.mean(np.abs(self._spectra[: self._low_bins]).astype(float) ** 2)))
        if level > 1e-15 and size.any() and whole.any():
            spectra = self._spectra * (1 / level)
            stretches = Stretches(spectra, whole, self._grid, self._nominals, self._highest_hz)
            start = max(np.flatnonzero(whole)[-1] + 1 - 3 * self._stride, 0)
            for first, found in stretches.fit(start, len(whole), served):
                due = slice(max(served.start - first, 0), max(served.stop - first, 0))
                part = _spectra_of(found.places[:, due], found.values[:, due] * level, len(hum))
                hum[:, max(first - served.start, 0) :][:, : part.shape[1]] = part
        # A frame too quiet to hold the hum, as just before it is switched on, must not be given any.
        expected = np.abs(hum).astype(float)
        share = (expected * size).sum(0) / ((expected**2).sum(0) + 1e-60)
        return hum * np.where(whole[served], np.clip(4 * share - 1, 0, 1), 1)


def _spectra_of(places: Array, values: Array, bins: int) -> Array:
    """Sinusoids under a Hann window."""
    spectra = np.zeros((bins + 2 * _SKIRT, places.shape[1]), np.complex64)
    nearest, frames = np.minimum(np.rint(places).astype(int), bins - 1), np.arange(places.shape[1])
    for step in range(-_SKIRT, _SKIRT + 1):
        offset = (nearest + step - places).astype(np.float32)
        response = np.sinc(offset) + (np.sinc(offset - 1) + np.sinc(offset + 1)) / 2
        spectra[nearest + step + _SKIRT, frames] += values * response
    return spectra[_SKIRT:-_SKIRT]
