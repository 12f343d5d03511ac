"""The method `declip`: finds flat tops, and rebuilds the peaks from the sound around them."""

from typing import ClassVar

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.linear_prediction import levinson
from unhiss.base.samples import Array
from unhiss.method import Method
from unhiss.settings import setting

_HOP_S = 0.024
_FLAT = 3e-4  # a flat top may wobble by this share of its height, as dither makes it
_HIGHEST = 8.0  # times the clipping level


class Declip(Method):
    """Rebuilds clipped peaks, at any level, and leaves a recording without them as it is.

    It needs the flat tops as they were made: a lossy codec or a change of rate afterwards hides them.
    The peaks come back higher than they were stored, so a file is turned down to make room.
    """

    citation = "Janssen, Veldhuis & Vries (1986), Adaptive interpolation of discrete-time signals"
    causal = False
    repairs: ClassVar[bool] = True

    model_ms: float = setting(2.5, "the memory of the all-pole model", 0.5, 10)
    iterations: int = setting(3, "rounds of fitting the model and the peaks", 1, 20)

    def start(self, rate: int) -> "_Declipper":
        return _Declipper(self, rate)


class _Declipper:
    """Works on three hops at a time: one that is done, one that is due, and one ahead."""

    def __init__(self, settings: Declip, rate: int) -> None:
        self.hop = self.delay = round(_HOP_S * rate)
        # Above 48 kHz there is nothing more to model, and the cost would grow with the square.
        self._order = round(settings.model_ms / 1000 * min(max(rate, 16000), 48000))
        self._iterations, self._window = settings.iterations, np.hanning(3 * self.hop + 2)[1:-1] ** 0.5
        self._heard, self._mended = np.zeros(2 * self.hop, np.float32), np.zeros(2 * self.hop, np.float32)
        self._levels = np.zeros(2)

    def process(self, block: Array) -> Array:
        hop = self.hop
        heard, mended = np.concatenate([self._heard, block]), np.concatenate([self._mended, block])
        is_clipped = np.zeros(len(heard), np.bool_)
        if mark_clipping(heard[hop:], 2 * hop, hop, self._levels, is_clipped[hop:]):
            for due in np.flatnonzero(is_clipped[hop:-hop].reshape(-1, hop).any(1)):
                span = slice(due * hop, (due + 3) * hop)
                self._mend(
                    heard[span], mended[span], hop + np.flatnonzero(is_clipped[span][hop : -self._order])
                )
        self._heard, self._mended = heard[-2 * hop :], mended[-2 * hop :]
        return mended[hop:-hop]

    def _mend(self, heard: Array, mended: Array, gaps: Array) -> None:
        samples, tops = mended.astype(float), heard[gaps].astype(float)
        for _ in range(self._iterations):
            model, _ = levinson(_correlate(samples * self._window, self._order))
            _interpolate(samples, gaps, tops, np.concatenate([[1], -model]))
        mended[gaps] = samples[gaps]


@step
def _clipping_level(samples: Array, sign: float, known: float) -> float:
    """The height of the flat tops on one side of zero, or 0.

    A flat top has corners. A smooth peak has none, and nor has one that is flat from coarse steps.
    """
    top = np.float32(0)
    for value in samples:
        top = max(top, np.float32(sign) * value)
    least, count, below = np.float32(top * (1 - _FLAT)), 0, np.float32(-top)
    if top == 0 or abs(top - known) <= _FLAT * top:
        return float(top)
    for value in samples:
        height = np.float32(sign) * value
        count += height >= least
        lower = height if height < least else -top
        below = max(below, lower)
    if count < 3:
        return 0.0
    run, shoulder = 0, top - max(30 * _FLAT * top, 10 * (top - below))
    for i in range(2, len(samples) - 1):
        if sign * samples[i] >= least:
            run += 1
            continue
        if run >= 3 and max(sign * samples[i - run - 2], sign * samples[i + 1]) < shoulder:
            return float(top)
        run = 0
    return 0.0


@kernel
def mark_clipping(samples: Array, size: int, hop: int, levels: Array, is_clipped: Array) -> int:
    """Mark and count the clipped samples, judged in windows. `levels` remembers each side's last level."""
    for start in range(0, max(len(samples) - size, 0) + hop, hop):
        window, marks = samples[start : start + size], is_clipped[start : start + size]
        for side in range(2):
            level = _clipping_level(window, 1 - 2 * side, levels[side])
            if level > 0:
                levels[side] = level
                for i in range(len(window)):
                    marks[i] |= (1 - 2 * side) * window[i] >= level * (1 - _FLAT)
    return int(is_clipped.sum())


@kernel
def _correlate(samples: Array, order: int) -> Array:
    lags = np.empty(order + 1)
    for lag in range(order + 1):
        total, later = 0.0, samples[lag:]
        for i in range(len(later)):
            total += samples[i] * later[i]
        lags[lag] = total
    lags[0] *= 1 + 1e-8
    return lags


@kernel
def _interpolate(samples: Array, gaps: Array, tops: Array, whitener: Array) -> None:
    """Set the `gaps` to what leaves the least prediction error, but no lower than their flat `tops`."""
    order, count = len(whitener) - 1, len(gaps)
    lags = _correlate(whitener, order)
    both_ways = np.concatenate((lags[:0:-1], lags))
    # Cholesky's method. Gaps further apart than the order don't touch, so row i starts at column first[i].
    lower, first, change = np.zeros((count, order + 1)), np.searchsorted(gaps, gaps - order), np.empty(count)
    for i in range(count):
        row, total, around = lower[i], 0.0, samples[gaps[i] - order : gaps[i] + order + 1]
        for j in range(first[i], i + 1):
            rest, other = lags[gaps[i] - gaps[j]], lower[j, first[i] - first[j] :]
            for k in range(j - first[i]):
                rest -= row[k] * other[k]
            row[j - first[i]] = np.sqrt(max(rest, 1e-12 * lags[0])) if i == j else rest / other[j - first[i]]
        for k in range(len(around)):
            total -= both_ways[k] * around[k]
        for j in range(first[i], i):
            total -= row[j - first[i]] * change[j]
        change[i] = total / row[i - first[i]]
    for i in range(count - 1, -1, -1):
        change[i] /= lower[i, i - first[i]]
        for j in range(first[i], i):
            change[j] -= lower[i, j - first[i]] * change[i]
        samples[gaps[i]] = tops[i] * min(max((samples[gaps[i]] + change[i]) / tops[i], 1), _HIGHEST)
