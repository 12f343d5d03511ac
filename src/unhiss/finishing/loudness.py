"""Loudness by ITU-R BS.1770-4."""

import functools
import math
from array import array

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

STEP_S = 0.1
_OFFSET_DB, _ABSOLUTE_GATE_LUFS, _RELATIVE_GATE = -0.691, -70, 0.1
# By the number of channels, in the order of WAV: surrounds count more, and a subwoofer not at all.
_WEIGHTS = {5: [1, 1, 1, 1.41, 1.41], 6: [1, 1, 1, 0, 1.41, 1.41]}


class Meter:
    """Takes float (channels, frames) blocks of any length, and keeps one power for every 100 ms."""

    def __init__(self, rate: int, channels: int) -> None:
        self.step, self._filter = round(STEP_S * rate), _k_weighting(rate)
        self._weights, self._state = np.array(_WEIGHTS.get(channels, [1] * channels)), np.zeros((channels, 5))
        self._powers, self._filled = array("d"), 0

    def hear(self, block: Array) -> None:
        sums = np.empty((len(block), (self._filled + block.shape[1]) // self.step))
        for side, state, out in zip(np.ascontiguousarray(block, np.float32), self._state, sums, strict=True):
            _weigh(side, self._filter, self.step, self._filled, state, out)
        self._filled = (self._filled + block.shape[1]) % self.step
        self._powers.extend(self._weights @ sums / self.step)

    @property
    def powers(self) -> Array:
        return np.array(self._powers)

    @property
    def lufs(self) -> float | None:
        return integrated(self.powers)


def integrated(powers: Array) -> float | None:
    """The gated loudness of a meter's powers. None for silence, and for less than 400 ms."""
    blocks = np.convolve(powers, np.full(4, 0.25), "valid") if len(powers) >= 4 else powers[:0]
    if not len(blocks := blocks[blocks > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]):
        return None
    return _OFFSET_DB + 10 * math.log10(blocks[blocks > _RELATIVE_GATE * blocks.mean()].mean())


@functools.lru_cache(maxsize=8)
def _k_weighting(rate: int) -> Array:
    """The shelf's b0, b1, b2, a1 and a2, and the high-pass's a1 and a2. At 48 kHz they are the standard's."""

    def poles(hertz: float, quality: float) -> tuple[float, float, list[float]]:
        k = math.tan(math.pi * hertz / rate)
        scale = 1 + k / quality + k * k
        return k, scale, [2 * (k * k - 1) / scale, (1 - k / quality + k * k) / scale]

    high = 10 ** (3.999843853973347 / 20)
    middle, quality = high**0.4996667741545416, 0.7071752369554196
    k, scale, shelf = poles(1681.974450955533, quality)
    zeros = [high + middle * k / quality + k * k, 2 * (k * k - high), high - middle * k / quality + k * k]
    return np.array([*np.divide(zeros, scale), *shelf, *poles(38.13547087602444, 0.5003270373238773)[2]])


@kernel
def _weigh(samples: Array, taps: Array, step: int, filled: int, state: Array, sums: Array) -> None:
    b0, b1, b2, a1, a2, c1, c2 = taps
    s1, s2, t1, t2, total = state
    done = 0
    for sample in samples:
        x = np.float64(sample) + 1e-30  # keeps the state from decaying into denormals
        y = b0 * x + s1
        s1, s2 = b1 * x - a1 * y + s2, b2 * x - a2 * y
        z = y + t1
        t1, t2 = -2 * y - c1 * z + t2, y - c2 * z
        total += z * z
        filled += 1
        if filled == step:
            sums[done], done, total, filled = total, done + 1, 0.0, 0
    state[0], state[1], state[2], state[3], state[4] = s1, s2, t1, t2, total
