"""The method `declip`: finds flat tops, and rebuilds the peaks from the sound around them."""

from typing import ClassVar

import numpy as np
import scipy.fft

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import make_grid
from unhiss.method import Method
from unhiss.settings import setting

_HOPS_PER_FRAME, _HOPS_PER_BLOCK, _MARGIN_HOPS = 4, 128, 12
_FLAT = 3e-4  # a flat top may wobble by this share of its height, as dither makes it
_MOST_FLAT = 0.4  # of the samples on one side: more is a square wave or a constant, with nothing to go by
_THRESHOLDS = 0.3, 0.002  # the first and the last, as shares of the clipping level
_MOMENTUM = 0.88


class Declip(Method):
    """Rebuilds clipped peaks, at any level, and leaves a recording without them as it is.

    It needs the flat tops as they were made: a lossy codec or a change of rate afterwards hides them.
    The peaks come back higher than they were stored, so a file is turned down to make room.
    """

    citation = "Siedenburg, Kowalski & Dörfler (2014), Audio declipping with social sparsity"
    causal = False
    repairs: ClassVar[bool] = True

    iterations: int = setting(40, "rounds of thinning the spectrum and restoring what is known", 5, 500)

    def start(self, rate: int) -> _Declipper:
        return _Declipper(self, rate)


class _Declipper:
    """Seeks the sparsest spectrum that agrees with what was heard, in the frames that hold clipping.

    This is the paper's empirical Wiener shrinkage, with a falling threshold and no neighbourhood.
    """

    def __init__(self, settings: Declip, rate: int) -> None:
        self._grid = grid = make_grid(rate, hops_per_frame=_HOPS_PER_FRAME)
        self.hop, self.delay = _HOPS_PER_BLOCK * grid.hop, _MARGIN_HOPS * grid.hop
        self._thresholds = np.geomspace(*_THRESHOLDS, settings.iterations) ** 2 * grid.size * 2
        self._held, self._levels = np.zeros(2 * self.delay, np.float32), np.zeros(2)

    def process(self, block: Array) -> Array:
        return np.concatenate([self._advance(piece) for piece in block.reshape(-1, self.hop)])

    def _advance(self, block: Array) -> Array:
        heard, size = np.concatenate([self._held, block]), self._grid.size
        self._held, is_clipped = heard[-2 * self.delay :].copy(), np.zeros(len(heard), np.bool_)
        if mark_clipping(heard, 2 * size, size, self._levels, is_clipped):
            is_clipped[:size] = is_clipped[-size:] = False  # too few frames cover them
            if is_clipped[self.delay : -self.delay].any():
                self._mend(heard, is_clipped)
        return heard[self.delay : -self.delay]

    def _mend(self, samples: Array, is_clipped: Array) -> None:
        grid, gaps = self._grid, np.flatnonzero(is_clipped)
        touched = np.convolve(is_clipped.reshape(-1, grid.hop).any(1), np.ones(_HOPS_PER_FRAME), "valid")
        starts, level = np.flatnonzero(touched) * grid.hop, np.abs(samples[gaps]).min()
        guess, spans = samples / level, gaps.searchsorted([starts, starts + grid.size])
        tops, frames = guess[gaps], np.empty((len(starts), grid.size), np.float32)
        values = tops.copy()
        for threshold in self._thresholds:
            _gather(guess, starts, grid.analysis, frames)
            spectra = scipy.fft.rfft(frames)
            _shrink(spectra.view(np.float32), threshold)
            _restore(
                scipy.fft.irfft(spectra, overwrite_x=True),
                starts,
                spans,
                grid.synthesis,
                gaps,
                tops,
                values,
                guess,
            )
        samples[gaps] = values * level


@step
def _clipping_level(samples: Array, sign: float, known: float) -> float:
    """The height of the flat tops on one side of zero, or 0.

    Either several peaks end at one height, and no lower height repeats as a tone's or a coarse step's would,
    or one flat top has corners.
    """
    top = np.float32(0)
    for value in samples:
        top = max(top, np.float32(sign) * value)
    least, count, below = np.float32(top * (1 - _FLAT)), 0, np.float32(-top)
    for value in samples:
        height = np.float32(sign) * value
        count += height >= least
        lower = height if height < least else -top
        below = max(below, lower)
    if top == 0 or count > _MOST_FLAT * len(samples):
        return 0.0
    if abs(top - known) <= _FLAT * top:
        return float(top)
    if count < 3:
        return 0.0
    near = repeats = 0
    for value in samples:
        near += top * (1 - 30 * _FLAT) < sign * value < least
        repeats += below * (1 - _FLAT) <= sign * value < least
    if count >= 4 and 2 * near < count and repeats == 1:
        return float(top)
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
def _gather(samples: Array, starts: Array, window: Array, frames: Array) -> None:
    for t in range(len(starts)):
        frame, part = frames[t], samples[starts[t] :]
        for i in range(len(frame)):
            frame[i] = part[i] * window[i]


@kernel
def _shrink(parts: Array, threshold: float) -> None:
    least = np.float32(threshold)
    for row in parts:
        for k in range(len(row) // 2):
            gain = np.float32(1) - least / max(
                row[2 * k] * row[2 * k] + row[2 * k + 1] * row[2 * k + 1], least
            )
            row[2 * k] *= gain
            row[2 * k + 1] *= gain


@kernel
def _restore(
    frames: Array,
    starts: Array,
    spans: Array,
    window: Array,
    gaps: Array,
    tops: Array,
    values: Array,
    guess: Array,
) -> None:
    """Add up the frames at the `gaps`, no lower than their flat `tops`, and guess a little beyond."""
    sums = np.zeros(len(gaps), np.float32)
    for t in range(len(starts)):
        for g in range(spans[0, t], spans[1, t]):
            sums[g] += frames[t, gaps[g] - starts[t]] * window[gaps[g] - starts[t]]
    for g in range(len(gaps)):
        value = tops[g] * max(sums[g] / tops[g], 1)
        guess[gaps[g]], values[g] = value + _MOMENTUM * (value - values[g]), value
