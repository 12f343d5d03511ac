"""Finds a telephone's key tones (DTMF, ITU-T Q.23), which a network would remove as beeps."""

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid

_ROWS, _COLUMNS = np.array([697.0, 770, 852, 941]), np.array([1209.0, 1336, 1477, 1633])
_BAND = 10, 109  # bins: 300 to 3400 Hz
_REACH = 5  # bins on each side of a tone that pass with it: its start and end are that wide


class KeyTones:
    """Opens the gain around the two tones of a digit, from its first frame to the one after its last."""

    def __init__(self, grid: Grid, lookahead: int) -> None:
        self._bin_hz, self._before = grid.bin_hz, np.zeros(2, np.int64)
        # With frames to spare, the gain also opens for the frame in which a digit only just begins.
        self._wait, self._early = Delay(max(lookahead - 1, 0)), lookahead > 0
        self._earlier = np.zeros(2, np.int64)

    def __call__(self, spectrum: Array, gain: Array) -> None:
        found = np.empty((len(spectrum), 2), np.int64)
        _find(spectrum, self._bin_hz, found)
        _open(self._wait(found), self._before, self._earlier, self._early, gain)


@step
def _tone(power: Array, nominals: Array, bin_hz: float) -> tuple[int, float]:
    """The bin and power of the strongest tone near `nominals`. The power is 0 if it is out of tune."""
    peak = round(nominals[0] / bin_hz) - 1
    for k in range(peak, round(nominals[-1] / bin_hz) + 2):
        peak = k if power[k] > power[peak] else peak
    total = power[peak - 1] + power[peak] + power[peak + 1] + 1e-300
    hertz = (peak + (power[peak + 1] - power[peak - 1]) / total) * bin_hz
    for nominal in nominals:
        if abs(hertz - nominal) < 0.016 * nominal + 6:
            return peak, total + power[peak - 2] + power[peak + 2]
    return peak, 0.0


@kernel
def _find(spectrum: Array, bin_hz: float, found: Array) -> None:
    power = np.zeros(_BAND[1])
    for t in range(len(spectrum)):
        row = spectrum[t]
        for k in range(*_BAND):
            power[k] = np.float64(row[k].real) ** 2 + np.float64(row[k].imag) ** 2
        (low, low_power), (high, high_power) = _tone(power, _ROWS, bin_hz), _tone(power, _COLUMNS, bin_hz)
        # A voice has power between and below two such harmonics, and its fundamental lower still.
        hum = 0.0
        for k in range(3, _BAND[0]):
            hum += np.float64(row[k].real) ** 2 + np.float64(row[k].imag) ** 2
        pair = low_power + high_power
        is_digit = pair > 0.72 * power.sum() and pair > 0.3 * hum and min(low_power, high_power) > 0.1 * pair
        found[t, 0], found[t, 1] = (low, high) if is_digit else (0, 0)


@kernel
def _open(found: Array, before: Array, earlier: Array, is_early: bool, gain: Array) -> None:
    for t in range(len(gain)):
        for side in range(2):
            for peak in (found[t, side], before[side], earlier[side] * is_early):
                if peak:
                    gain[t, peak - _REACH : peak + _REACH + 1] = 1
            earlier[side], before[side] = before[side], found[t, side]
