"""The true peak (ITU-R BS.1770-4, annex 2), and a limiter that holds peaks under a ceiling."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

_SIDE, _PHASES = 16, 8
_HOLD = 8  # a gain that moves right beside a peak between samples would raise it
_ATTACK_S, _RELEASE_S, _AHEAD_S = 0.0015, 0.04, 0.012

_offsets = np.arange(1 - _SIDE, _SIDE + 1) - np.arange(1, _PHASES)[:, None] / _PHASES
_BETWEEN = (np.sinc(_offsets) * np.i0(6 * np.sqrt(1 - (_offsets / _SIDE) ** 2)) / np.i0(6)).astype(np.float32)


def decibels(amplitude: float) -> float:
    return 20 * math.log10(amplitude) if amplitude else -math.inf


def highest(block: Array) -> float:
    return float(max(block.max(), -block.min())) if block.size else 0.0


class PeakMeter:
    """Takes float (channels, frames) blocks of any length."""

    def __init__(self, channels: int) -> None:
        self._held, self._peak = np.zeros((channels, 2 * _SIDE), np.float32), 0.0

    def hear(self, block: Array) -> None:
        joined = np.concatenate([self._held, block], 1, dtype=np.float32)
        self._held, self._peak = joined[:, -2 * _SIDE :], max(self._peak, own := highest(joined))
        if own > self._peak / 2:
            self._peak = max(self._peak, float(_peaks(np.ascontiguousarray(joined), self._peak / 2).max()))

    def finish(self) -> float:
        self.hear(np.zeros_like(self._held))
        return self._peak


class Limiter:
    """Turns all channels down around each peak over the `ceiling`. Elsewhere it changes nothing.

    Without `may_wait` it holds nothing back, and so sees ahead only as far as a block goes.
    """

    def __init__(self, rate: int, ceiling: float, *, true_peak: bool, may_wait: bool = True) -> None:
        self._ceiling, self._true_peak = ceiling, true_peak
        self._ahead = round(_AHEAD_S * rate) + _SIDE if may_wait else 0
        self._attack, self._release = (math.exp(-1 / (seconds * rate)) for seconds in (_ATTACK_S, _RELEASE_S))
        self._cut = 0.0
        self.deepest_db = 0.0

    def __call__(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """(channels, frames) blocks in and out."""
        held, done = None, _SIDE * self._true_peak  # `done` frames only serve the peaks between samples
        for block in blocks:
            if held is None:
                held = np.zeros((len(block), done), np.float32)
            held = np.concatenate([held, block], 1) if held.size else block
            due = max(held.shape[1] - self._ahead, done)
            yield self._limit(held, done, due)
            done = min(due, _SIDE * self._true_peak)
            held = held[:, due - done :]
        if held is not None and held.shape[1] > done:
            yield self._limit(np.pad(held, ((0, 0), (0, _SIDE))), done, held.shape[1])

    def _limit(self, held: Array, start: int, stop: int) -> Array:
        near = self._ceiling / 2 if self._true_peak else self._ceiling
        if not self._cut and highest(held) <= near:
            return held[:, start:stop]
        peaks = _peaks(np.ascontiguousarray(held, np.float32), near if self._true_peak else math.inf)
        gains = peaks[start:]
        self._cut = _smooth(gains, self._ceiling, self._attack, self._release, self._cut, stop - start)
        if stop > start:
            self.deepest_db = max(self.deepest_db, -decibels(gains[: stop - start].min()))
        return held[:, start:stop] * gains[: stop - start]


@kernel
def _peaks(block: Array, near: float) -> Array:
    """For each frame, the highest value in any channel. Beside samples above `near`, also between them."""
    peaks = np.zeros(block.shape[1], np.float32)
    for side in block:
        for i in range(len(side)):
            peaks[i] = max(peaks[i], abs(side[i]))
        for i in range(_SIDE - 1, len(side) - _SIDE):
            if max(abs(side[i]), abs(side[i + 1])) <= near:
                continue
            # The wave can only turn next to a sample at which it turns.
            rise = side[i + 1] - side[i]
            if rise * (side[i] - side[i - 1]) <= 0 or rise * (side[i + 2] - side[i + 1]) <= 0:
                around, top = side[i + 1 - _SIDE : i + 1 + _SIDE], np.float32(0)
                for taps in _BETWEEN:
                    value = np.float32(0)
                    for k in range(2 * _SIDE):
                        value += taps[k] * around[k]
                    top = max(top, abs(value))
                for k in range(i + 1 - _HOLD, i + 1 + _HOLD):
                    peaks[k] = max(peaks[k], top)
    return peaks


@kernel
def _smooth(peaks: Array, ceiling: float, attack: float, release: float, cut: float, due: int) -> float:
    """Turn `peaks` into gains, in place. A cut is 1 less the gain; the one after `due` frames is returned."""
    coming = 0.0
    for i in range(len(peaks) - 1, -1, -1):
        coming = coming * attack if coming > 1e-6 else 0.0
        if peaks[i] > ceiling:
            coming = max(coming, 1 - ceiling / peaks[i])
        peaks[i] = coming
    for i in range(due):
        cut = max(cut * release if cut > 1e-6 else 0.0, peaks[i])
        peaks[i] = 1 - cut
    return cut
