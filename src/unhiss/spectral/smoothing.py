"""Averages of (frames, bins) arrays over time and over frequency."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array


class RunningMean:
    """``mean = memory * mean + (1 - memory) * row`` from block to block, in the float type of `initial`."""

    def __init__(self, memory: float | np.floating, initial: Array) -> None:
        self._memory, self._mean = initial.dtype.type(memory), initial
        self._least = 1e18 * np.finfo(initial.dtype).tiny  # well short of the denormals

    def __call__(self, rows: Array, counted: Array | None = None) -> Array:
        """The mean after each frame. Frames that are not `counted` hold it."""
        return self._advance(rows, counted)[1:]

    def before(self, rows: Array) -> Array:
        """The mean before each frame."""
        return self._advance(rows, None)[:-1]

    def _advance(self, rows: Array, counted: Array | None) -> Array:
        means = np.empty((len(rows) + 1, len(self._mean)), self._mean.dtype)
        means[0] = self._mean
        memories = np.full(len(rows), self._memory)
        if counted is not None:
            memories[~counted] = 1
        _follow(np.ascontiguousarray(rows, means.dtype), memories, 1 - memories, self._least, means)
        self._mean = means[-1].copy()
        return means


def across_bins(rows: Array, window: Array) -> Array:
    """Each float32 row under an odd, symmetric window, mirrored at the edges."""
    smoothed = np.empty_like(rows)
    _convolve(rows, window, smoothed)
    return smoothed


@kernel
def _follow(rows: Array, memories: Array, rates: Array, least: float, means: Array) -> None:
    for t in range(len(rows)):
        row, old, new, memory, rate = rows[t], means[t], means[t + 1], memories[t], rates[t]
        for k in range(len(row)):
            mean = memory * old[k] + rate * row[k]
            new[k] = mean * (abs(mean) > least)


@kernel
def _convolve(rows: Array, window: Array, smoothed: Array) -> None:
    half, bins = len(window) // 2, rows.shape[1]
    wide = np.empty(bins + 2 * half, np.float32)
    middle = wide[half:]
    for t in range(len(rows)):
        row, out, weight = rows[t], smoothed[t], window[half]
        for k in range(bins):
            middle[k], out[k] = row[k], weight * row[k]
        for i in range(half):
            wide[i], middle[bins + i] = row[half - i], row[bins - 2 - i]
        for i in range(half):
            left, right, weight = wide[i:], wide[2 * half - i :], window[i]
            for k in range(bins):
                out[k] += weight * (left[k] + right[k])
