"""Adaptive comb filtering."""

import math

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Framer, Grid, make_grid
from unhiss.settings import setting
from unhiss.spectral.power import measure
from unhiss.waveform.band_method import TrackedMethod
from unhiss.waveform.pitch import PitchTracker

_LOWEST_HZ = 60  # its period is the look-ahead, which with two hops must fit in 32 ms
_FRAME_S, _HOPS, _FFT_S = 0.042, 6, 0.064
_TAPS = 8  # of the fractional delay


class Comb(TrackedMethod):
    """Averages voiced speech with itself one pitch period earlier and later.

    Weights of ¼ ½ ¼ take 4.3 dB off white noise, and unvoiced sound is halved, so it never removes much.
    It fails with a second voice or other pitched noise, and where the pitch moves fast. `guarded` is our
    addition: without it, clean speech is blurred, and its consonants lose 6 dB.
    """

    citation = (
        "Frazier, Samsam, Braida & Oppenheim (1976), Enhancement of speech by adaptive filtering; "
        "Lim, Oppenheim & Braida (1978)"
    )

    lowest_hz: float = setting(60.0, "the lowest pitch", _LOWEST_HZ, 200)
    highest_hz: float = setting(400.0, "the highest pitch", 250, 1000)
    voicing: float = setting(0.5, "the correlation at the pitch period above which a frame is voiced", 0, 1)
    guarded: bool = setting(True, "filter less where the filter would remove more than the noise")

    def start(self, rate: int) -> _Combing:
        return _Combing(self, rate)


class _Combing:
    def __init__(self, settings: Comb, rate: int) -> None:
        self._settings = settings
        self._grid = grid = make_grid(rate, _FRAME_S, _HOPS, _FFT_S)
        self._spectra, self._track = Framer(grid), settings.noise.start(grid)
        self._pitch = PitchTracker(grid, settings.lowest_hz, settings.highest_hz)
        # A frame is the two hops that are filtered, with the longest period on either side.
        self._reach = math.ceil(rate / _LOWEST_HZ) + _TAPS // 2 + 1
        hann = np.sin(np.pi * np.arange(2 * grid.hop, dtype=np.float32) / (2 * grid.hop)) ** 2
        size = len(hann) + 2 * self._reach
        plain = Grid(rate, grid.hop, np.ones(size, np.float32), np.pad(hann, (0, self._reach)), size, 0)
        self._framer = Framer(plain)
        self.hop, self.delay = plain.hop, plain.delay

    def process(self, block: Array) -> Array:
        grid, settings = self._grid, self._settings
        power, heard = measure(self._spectra.analyse(block))
        noise = self._track(power, heard)
        period_s, correlation = self._pitch(power, noise)
        period = np.minimum(period_s, 1 / _LOWEST_HZ) * grid.rate
        voiced = np.clip(0.5 + 10 * (correlation - settings.voicing), 0, 1)
        frames = self._framer.cut(block)
        middle = frames[:, self._reach : -self._reach]
        unlike = middle - voiced[:, None].astype(np.float32) * neighbours(frames, period, self._reach)
        depth = np.full(len(frames), 0.5)
        if settings.guarded:
            # The least-squares depth: the noise's share of what differs from one period to the next.
            variance = noise.mean(1, dtype=float) / grid.window_energy
            depth = variance / np.maximum(np.square(unlike, dtype=float).mean(1), 2 * variance)
        middle -= depth[:, None].astype(np.float32) * unlike
        return self._framer.join(frames)


def neighbours(frames: Array, period: Array, reach: int) -> Array:
    """The mean of the samples a fractional `period` before and after those from `reach` to `-reach`."""
    first = period.astype(np.int64) - _TAPS // 2 + 1
    offsets = (first - period)[:, None] + np.arange(_TAPS)
    taps = np.sinc(offsets) * np.cos(np.pi * offsets / _TAPS) ** 2
    out = np.zeros((len(frames), frames.shape[1] - 2 * reach), np.float32)
    _add_shifted(frames, first, (taps / (2 * taps.sum(1, keepdims=True))).astype(np.float32), out)
    return out


@kernel
def _add_shifted(frames: Array, first: Array, taps: Array, out: Array) -> None:
    reach = (frames.shape[1] - out.shape[1]) // 2
    for t in range(len(frames)):
        for j in range(taps.shape[1]):
            shift, tap, row = first[t] + j, taps[t, j], out[t]
            before, after = frames[t, reach - shift :], frames[t, reach + shift :]
            for i in range(len(row)):
                row[i] += tap * (before[i] + after[i])
