"""Power spectra, and which frames are digital silence."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

TINY = np.float32(1e-30)  # the power of silence; far enough above float32's denormals to be scaled down
_SILENT = np.float32(1e-24)
_RANGE = np.float32(1e-15)  # below this share of a frame's power there is only rounding error
_LOWEST_SNR, _HIGHEST_SNR = np.float32(1e-10), np.float32(1e10)


def measure(spectrum: Array) -> tuple[Array, Array | None]:
    """The power of each bin, never zero; and a mask of the frames with sound, or None if all have some."""
    power = np.empty(spectrum.shape, np.float32)
    silent = _power(spectrum.view(np.float32), power)
    return power, power[:, 0] > TINY if silent else None


def snr(power: Array, noise: Array) -> Array:
    """The ratio of two (frames, bins) powers, within ±100 dB."""
    ratio = np.empty_like(power)
    _ratio(power, noise, ratio)
    return ratio


@kernel
def _power(parts: Array, power: Array) -> int:
    silent = 0
    for t in range(len(power)):
        row, out, total = parts[t], power[t], np.float32(0)
        for k in range(len(out)):
            out[k] = row[2 * k] * row[2 * k] + row[2 * k + 1] * row[2 * k + 1]
            total += out[k]
        if total < _SILENT:
            silent += 1
            for k in range(len(out)):
                out[k] = TINY
        else:
            least = max(total * _RANGE, TINY + TINY)
            for k in range(len(out)):
                out[k] = max(out[k], least)
    return silent


@kernel
def _ratio(power: Array, noise: Array, ratio: Array) -> None:
    for t in range(len(power)):
        above, below, out = power[t], noise[t], ratio[t]
        for k in range(len(out)):
            out[k] = min(max(above[k] / below[k], _LOWEST_SNR), _HIGHEST_SNR)
