"""Finds hum and clipping. Each finder takes float (channels, frames) blocks of any length."""

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from unhiss.base.samples import Array
from unhiss.waveform.declip import mark_clipping

_EXCERPT_S, _MOST_EXCERPTS = 2, 16
_HIGHEST_HZ, _HARMONICS = 1300, np.arange(1, 21)
_CANDIDATES = np.concatenate([nominal * np.linspace(0.99, 1.01, 81) for nominal in (50, 60)])


class ClippingFinder:
    def __init__(self, rate: int, channels: int) -> None:
        self._size, self._levels = rate // 16, np.zeros((channels, 2))
        self._clipped = self._total = 0

    def hear(self, block: Array) -> None:
        self._total += block.size
        for side, levels in zip(np.ascontiguousarray(block, np.float32), self._levels, strict=True):
            self._clipped += mark_clipping(
                side, self._size, self._size, levels, np.zeros(len(side), np.bool_)
            )

    @property
    def share(self) -> float:
        return self._clipped / max(self._total, 1)


class HumFinder:
    """Keeps the fine spectra of a few excerpts, evenly spread, and looks for lines that they all have."""

    def __init__(self, rate: int) -> None:
        self._size = _EXCERPT_S * rate
        self._spectra: list[Array] = []
        self._pieces: list[Array] = []
        self._position, self._stride = 0, 1

    def hear(self, block: Array) -> None:
        while block.shape[1]:
            index, filled = divmod(self._position, self._size)
            piece, block = block[:, : self._size - filled], block[:, self._size - filled :]
            self._position += piece.shape[1]
            if index % self._stride == 0:
                self._pieces.append(piece.astype(np.float32))
                if self._position % self._size == 0:
                    self._take()

    def _take(self) -> None:
        self._spectra.append(_prominence(np.concatenate(self._pieces, 1)))
        self._pieces = []
        if len(self._spectra) > _MOST_EXCERPTS:
            self._spectra, self._stride = self._spectra[::2], 2 * self._stride

    @property
    def hertz(self) -> float | None:
        """The fundamental of the mains, if its harmonics stand out."""
        if not (spectra := [each for each in self._spectra if each.any()]):
            return None
        usual = np.median(spectra, axis=0)  # a note is not in most of them
        heights = usual[np.rint(_CANDIDATES[:, None] * _HARMONICS * _EXCERPT_S).astype(int)] - np.median(
            usual
        )
        excess = np.maximum(heights - (0.6 + 2.0 / np.sqrt(len(spectra))), 0)
        best = int(excess.sum(1).argmax())
        is_found = (excess[best] > 0).sum() >= 3 or excess[best, :3].max() > 1
        return (
            round(float(_CANDIDATES[excess.sum(1) >= 0.999 * excess[best].sum()][:9].mean()), 1)
            if is_found
            else None
        )


def _prominence(excerpt: Array) -> Array:
    """The log of each bin's power over that of its surroundings. Pauses count most."""
    count = 40 * _EXCERPT_S
    size = excerpt.shape[1] // count
    power = np.square(excerpt[:, : count * size]).reshape(len(excerpt), count, size).mean((0, 2), dtype=float)
    if not power.any():
        return np.zeros(_HIGHEST_HZ * _EXCERPT_S)
    quietness = uniform_filter1d(1 / maximum_filter1d(power + 2 * np.quantile(power[power > 0], 0.1), 3), 3)
    weights = quietness / quietness.max() * np.hanning(count + 2)[1:-1] / np.sqrt(power.max())
    window = np.interp(np.arange(excerpt.shape[1]) / size - 0.5, np.arange(count), weights).astype(np.float32)
    level = np.log(
        (np.abs(scipy.fft.rfft(excerpt * window)[:, : _HIGHEST_HZ * _EXCERPT_S]) ** 2).sum(0) + 1e-20
    )
    return maximum_filter1d(level - uniform_filter1d(level, 24 * _EXCERPT_S + 1), 2)
