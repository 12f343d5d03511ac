"""The start of noise tracking, when nothing says whether the first sound is noise or a word.

The papers average the first frames, and so erase a word that starts at once. Here a tracker starts at the
first pause: a few frames that are steady, not voiced and not shaped like an "s". Until then, the
estimate stays well below whatever has been heard all along.
"""

import functools
from collections.abc import Callable

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.spectral.formulas import smooth_row, toward

f32 = np.float32
_PAUSE_S = 0.08
_LONGEST_WAIT_S = 1.0  # hum and babble never look like a pause
_SMOOTHING_S = 0.05
_SETTLING_S = 0.04  # fewer frames vary too much for their minimum to mean anything
_MINIMUM_BIAS = f32(2)  # the minimum of the smoothed power lies about this far below its mean
_DOUBT = f32(0.02)  # until the pause, noise is taken to be 17 dB or more below a bin's peak
_VOICED = 0.33  # noise scores about 0.25, and a vowel 0.4 to 0.9
_SIBILANT_HZ, _SIBILANT_RATIO = 2500, 4.0
_VOICING_HZ, _FLATTENING_HZ = 1000, 100
_BOUND = 3  # the row of the state that the tracker starts from


class Opening:
    """Estimates the noise until the first pause, then hands over to the tracker that `follow` makes."""

    def __init__(self, grid: Grid, follow: Callable[[Grid, Array], Callable[[Array], Array]]) -> None:
        self._grid, self._follow = grid, follow
        self._track: Callable[[Array], Array] | None = None
        self._state = np.zeros((5, grid.bins), f32)
        self._counts = np.zeros(2, np.int64)  # of frames, and of quiet ones

    def __call__(self, power: Array) -> Array:
        if self._track:
            return self._track(power)
        noise = np.empty_like(power)
        if used := _listen(power, self._state, self._counts, *_constants(self._grid), noise):
            self._track = self._follow(self._grid, self._state[_BOUND].copy())
            if used < len(power):
                noise[used:] = self._track(power[used:])
        return noise


@functools.lru_cache(maxsize=64)
def _constants(grid: Grid) -> tuple[Array, float, Array]:
    """Counts of frames and bins, the pace of smoothing, and a comb for each pitch: (bins, pitches)."""
    padded = (grid.size - 1) // grid.hop
    frames = (
        padded,
        padded + int(_SETTLING_S / grid.hop_s),
        grid.frames(_PAUSE_S),
        grid.frames(_LONGEST_WAIT_S),
    )
    bins = round(_SIBILANT_HZ / grid.bin_hz), grid.speech_band().bins, int(_FLATTENING_HZ / grid.bin_hz)
    hertz = grid.frequencies[: round(_VOICING_HZ / grid.bin_hz)]
    combs = np.cos(2 * np.pi * hertz[:, None] * np.arange(1 / 400, 1 / 70, 1e-4)) / len(hertz)
    return np.array([*frames, *bins], np.int64), 1 - float(grid.memory(_SMOOTHING_S)), combs.astype(f32)


@kernel
def _listen(
    power: Array, state: Array, counts: Array, sizes: Array, pace: float, combs: Array, noise: Array
) -> int:
    """Fill `noise` up to the frame that ends the opening, and return how many that are; 0 if it goes on."""
    smoothed, peak, lowest, bound, fresh = state[0], state[1], state[2], state[_BOUND], state[4]
    padded, unsettled, pause, longest, top = sizes[0], sizes[1], sizes[2], sizes[3], sizes[5]
    scores = np.empty(combs.shape[1], f32)
    for t in range(len(power)):
        row, out = power[t], noise[t]
        counts[0] += 1
        # The first frames are partly the silence before the start, so each replaces the last.
        weight, is_settled = f32(max(1 / max(counts[0] - padded, 1), pace)), counts[0] > unsettled + 1
        smooth_row(row, fresh)
        for k in range(len(row)):
            smoothed[k] = toward(smoothed[k], fresh[k], weight)
            peak[k] = max(peak[k], smoothed[k])
            lowest[k] = min(lowest[k], smoothed[k]) if is_settled else smoothed[k]
            out[k] = bound[k] = min(smoothed[k], _MINIMUM_BIAS * lowest[k])
        counts[1] = max(counts[1] + (1 if _is_quiet(row, bound, sizes, combs, scores) else -1), 0)
        if counts[1] >= pause or counts[0] >= longest:
            return t + 1
        # Even a word leaves a third of the band near the noise floor.
        floor = _MINIMUM_BIAS * _lower_third(bound[:top])
        for k in range(len(row)):
            out[k] = min(bound[k], max(_DOUBT * peak[k], floor))
    return 0


@step
def _is_quiet(power: Array, bound: Array, sizes: Array, combs: Array, scores: Array) -> bool:
    edge, top, reach = sizes[4], sizes[5], sizes[6]
    excess = f32(0)
    for k in range(top):
        excess += min(power[k] / bound[k], f32(100))
    if excess > 3 * top:
        return False
    if edge < top and _mean(power[edge:top]) > _SIBILANT_RATIO * _mean(power[edge // 8 : edge]):
        return False
    for pitch in range(len(scores)):
        scores[pitch] = 0
    for k in range(len(combs)):
        ripple, comb = (
            power[k] / _mean(power[max(k - reach, 0) : min(k + reach + 1, len(combs))]) - f32(1),
            combs[k],
        )
        for pitch in range(len(scores)):
            scores[pitch] += ripple * comb[pitch]
    voiced = 0
    for pitch in range(len(scores)):
        voiced += scores[pitch] >= _VOICED
    return not voiced


@step
def _mean(values: Array) -> f32:
    total = f32(0)
    for k in range(len(values)):
        total += values[k]
    return total / f32(len(values))


@step
def _lower_third(values: Array) -> f32:
    """The value with a third of all below it. Positive floats sort as their bits do, so bisect those."""
    bits, found = values.view(np.int32), 0
    for place in range(30, -1, -1):
        below = 0
        for k in range(len(bits)):
            below += bits[k] < np.int32(found | 1 << place)
        found |= (below <= len(bits) // 3) << place
    return np.int32(found).view(f32)
