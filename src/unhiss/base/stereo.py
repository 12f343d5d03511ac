"""Shares gains between two channels as far as they hold the same source."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

_BAND_HZ = 120, 3500
_MEMORY_S = 1.0  # of speech: pauses neither teach nor wear away anything
_LEAST_GAIN = 0.3  # a bin that both channels turn down this far is noise
# Coherence: two talkers stay under the first, and one at spaced microphones in a room over the second.
_UNRELATED, _RELATED = 0.06, 0.2


class Link:
    """Follows the coherence of what a method keeps. It hears phase alone, so any pan or small delay links."""

    def __init__(self, bin_hz: float, hop_s: float) -> None:
        self._first, last = (round(hertz / bin_hz) for hertz in _BAND_HZ)
        self._sums = np.zeros((4, last - self._first))
        self._pace = hop_s / _MEMORY_S

    def __call__(self, left: Array, right: Array, left_gain: Array, right_gain: Array) -> Array:
        """Given two channels' spectra and gains, (2, frames, bins) gains: each raised towards the other's."""
        out = np.empty((2, *left_gain.shape), np.float32)
        _link(left, right, left_gain, right_gain, self._first, self._pace, self._sums, out)
        return out


@kernel
def _link(
    left: Array, right: Array, ours: Array, theirs: Array, first: int, pace: float, sums: Array, out: Array
) -> None:
    real, imaginary, weights, squares = sums[0], sums[1], sums[2], sums[3]
    parts, count = ours.shape[1] // left.shape[1], sums.shape[1]
    kept = np.empty(count)
    for t in range(len(left)):
        for k in range(count):
            larger = max(ours[t, (first + k) * parts], theirs[t, (first + k) * parts])
            kept[k] = max(min(larger, 1) - _LEAST_GAIN, 0) ** 2
        decay = 1 - pace * min(10 * kept.mean(), 1)
        found = possible = 0.0
        a, b = left[t, first:], right[t, first:]
        for k in range(count):
            a_re, a_im, b_re, b_im = (
                np.float64(a[k].real),
                np.float64(a[k].imag),
                np.float64(b[k].real),
                np.float64(b[k].imag),
            )
            re, im = a_re * b_re + a_im * b_im, a_im * b_re - a_re * b_im
            size = np.sqrt(np.sqrt(re * re + im * im))
            scale = kept[k] / (size + 1e-100)
            real[k] = decay * real[k] + scale * re
            imaginary[k] = decay * imaginary[k] + scale * im
            weights[k] = decay * weights[k] + kept[k] * size
            squares[k] = decay * decay * squares[k] + (kept[k] * size) ** 2
            # Unrelated phases add up to `squares` by chance, so that much is no evidence.
            found += real[k] * real[k] + imaginary[k] * imaginary[k] - squares[k]
            possible += weights[k] * weights[k] - squares[k]
        coherence = found / possible if possible > 1e-6 * squares.sum() else 1.0
        share = np.float32(min(max((coherence - _UNRELATED) / (_RELATED - _UNRELATED), 0), 1))
        one, other, out_one, out_other = ours[t], theirs[t], out[0, t], out[1, t]
        for k in range(len(one)):
            out_one[k] = max(one[k], share * other[k])
            out_other[k] = max(other[k], share * one[k])
