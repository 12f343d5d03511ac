"""A causal pitch tracker for speech in noise."""

import numpy as np
import scipy.fft
from scipy.ndimage import correlate1d

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid

_BAND_HZ = 3000  # above it, harmonics are weak and smeared
_SMOOTHING_HZ = 400
_LAG_RATE = 12000
_OCTAVE_COST, _JUMP_COST = 0.06, 0.04  # of correlation, for each octave down, and away from the last pitch


class PitchTracker:
    """Finds the peak of the normalised autocorrelation of Wiener-filtered frames (after Boersma 1993).

    The grid's frames must hold two of the longest periods, and be zero-padded by one.
    """

    def __init__(self, grid: Grid, lowest_hz: float, highest_hz: float) -> None:
        self._bins = round(_BAND_HZ / grid.bin_hz)
        self._size = scipy.fft.next_fast_len(round(_LAG_RATE / grid.bin_hz), real=True)
        self._lag_s = 1 / (self._size * grid.bin_hz)
        self._lags = np.arange(int(1 / highest_hz / self._lag_s) - 1, int(1 / lowest_hz / self._lag_s) + 3)
        self._octaves = np.log2(self._lags)
        self._window = self._correlation(np.abs(scipy.fft.rfft(grid.analysis, grid.fft_size))[None] ** 2)
        width = round(_SMOOTHING_HZ / grid.bin_hz) | 1
        self._smoothing = np.full(width, 1 / width)
        self._last = np.zeros(2)

    def __call__(self, power: Array, noise: Array) -> tuple[Array, Array]:
        """From (frames, bins) powers: each period in seconds, and its correlation, at most about 1."""
        power, noise = power[:, : self._bins].astype(float), noise[:, : self._bins]
        # A gain for each bin alone would leave peaks in noise that pass for harmonics.
        excess = correlate1d(power / noise, self._smoothing)
        speech = power * np.maximum(1 - 1 / excess, 0.3) ** 2
        lags, peaks = np.empty((2, len(power)))
        _pick(self._correlation(speech) / self._window, self._octaves, self._last, lags, peaks)
        return (self._lags[0] + lags) * self._lag_s, peaks

    def _correlation(self, power: Array) -> Array:
        correlation = scipy.fft.irfft(power[:, : self._bins].astype(float), self._size)
        return correlation[:, self._lags[0] : self._lags[-1] + 1] / correlation[:, :1]


@kernel
def _pick(correlation: Array, octaves: Array, last: Array, lags: Array, peaks: Array) -> None:
    """Each row's best local maximum, interpolated. `last` carries the previous one's octave and height."""
    for t in range(len(correlation)):
        row, best, chosen = correlation[t], -1e9, 1
        lags[t], peaks[t] = 1, 0
        for i in range(1, len(row) - 1):
            if row[i - 1] < row[i] >= row[i + 1]:
                slope, bend = (row[i + 1] - row[i - 1]) / 2, 2 * row[i] - row[i - 1] - row[i + 1]
                height = row[i] + slope * slope / (2 * bend)
                score = height - _OCTAVE_COST * octaves[i] - _JUMP_COST * last[1] * abs(octaves[i] - last[0])
                if score > best:
                    best, chosen, lags[t], peaks[t] = score, i, i + slope / bend, height
        last[0], last[1] = octaves[chosen], min(max(peaks[t], 0), 1) ** 2
