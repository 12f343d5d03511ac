"""What the network sees of a spectrum, and how its answer returns to the bins.

Bins 1-88 (to 2.75 kHz) are a *line* each, and the rest up to 8 kHz pool into 40 triangular lines. Four lines
make a *band*. Every feature is a ratio, so the level of the input is invisible. The weights are fitted to
exactly these definitions: a change here needs a new `model.FORMAT_VERSION`.
"""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

RATE = 16000
HOP = 256
BINS = 257
LINES = 128
BANDS = 32
LINES_PER_BAND = LINES // BANDS
# A band sees three levels of twelve lines, and four phase relations of six lines, centred on its own.
LEVELS, LEVEL_LINES = 3, 12
PHASES, PHASE_LINES = 4, 6
FEATURES = LEVELS * LEVEL_LINES + PHASES * PHASE_LINES

FLOOR_DB = 40.0
FLOOR = 10 ** (-FLOOR_DB / 20)
"""The gain that an output of 0 stands for."""

_SILENT = np.float32(1e-24)


def _place_bins() -> tuple[Array, Array]:
    """For each bin, the line below it and the share that goes to the line above."""
    centres = np.r_[1:89, np.geomspace(89, BINS - 1, 40)]
    position = np.interp(np.arange(BINS), centres, np.arange(LINES))
    below = np.minimum(position.astype(np.uint32), LINES - 2)
    return below, (position - below).astype(np.float32)


BELOW, SHARE = _place_bins()

SPREAD = np.zeros((LINES, BINS), np.float32)
"""``line_gains @ SPREAD`` interpolates the gains of the bins."""
SPREAD[BELOW, np.arange(BINS)] = 1 - SHARE
SPREAD[BELOW + 1, np.arange(BINS)] = SHARE
_WEIGHT = 1 / SPREAD.sum(axis=1)


@kernel
def _extract(
    spectra: Array,
    below: Array,
    share: Array,
    weight: Array,
    previous: Array,
    memory: Array,
    seen: int,
    out: Array,
    heard: Array,
) -> int:
    f = np.float32
    noise, stuck, mean = memory[0], memory[1], memory[2]
    now = np.zeros(BINS + 2, np.complex64)  # with an empty neighbour at each end
    sums = np.empty((LINES, 7), np.float32)
    levels = np.zeros((LINES + LEVEL_LINES - LINES_PER_BAND) * LEVELS, np.float32)
    phases = np.zeros((LINES + PHASE_LINES - LINES_PER_BAND) * PHASES, np.float32)
    bins = min(spectra.shape[1], BINS)
    t = 0
    for frame in range(len(spectra)):
        for k in range(bins):
            now[k + 1] = spectra[frame, k]
        sums[:] = 0
        for k in range(BINS):
            left, x, right, before = now[k], now[k + 1], now[k + 2], previous[k]
            previous[k] = x
            power = x.real * x.real + x.imag * x.imag
            beside = (
                left.real * left.real
                + left.imag * left.imag
                + right.real * right.real
                + right.imag * right.imag
            )
            both, slope = left + right, left - right
            # Half a frame turns the centre of every odd bin by pi.
            sign = f(1 - 2 * (k & 1))
            terms = (
                power,
                power + f(0.5) * beside,
                power + before.real * before.real + before.imag * before.imag,
                x.real * both.real + x.imag * both.imag,  # negative at a steady partial
                x.imag * slope.real - x.real * slope.imag,  # whether the sound is early or late in the frame
                sign * (x.real * before.real + x.imag * before.imag),  # the phase advance: cosine
                sign * (x.imag * before.real - x.real * before.imag),  # and sine
            )
            line, upper = below[k], share[k]
            for j in range(7):
                sums[line, j] += (f(1) - upper) * terms[j]
                sums[line + 1, j] += upper * terms[j]

        total = f(0)
        for k in range(LINES):
            total += sums[k, 0] * weight[k]
        heard[frame] = total > _SILENT
        if not heard[frame]:
            continue
        floor = total * f(1e-8 / LINES)
        step = f(1 / (seen + t + 1))
        overall = f(0)
        for k in range(LINES):
            power = sums[k, 0] * weight[k] + floor
            if seen + t < 5:
                noise[k] += step * (power - noise[k])
            else:  # Gerkmann & Hendriks (2012), with an a priori SNR of 15 dB under presence
                present = f(1) / (f(1) + np.exp(f(3.485) - min(power / noise[k] * f(0.9693), f(30))))
                stuck[k] += f(0.1) * (present - stuck[k])
                if stuck[k] > f(0.99):
                    present = min(present, f(0.99))
                noise[k] += f(0.2) * (f(1) - present) * (power - noise[k])
            sums[k, 0] = np.log(power)
            mean[k] += max(step, f(0.016)) * (sums[k, 0] - mean[k])
            overall += mean[k] * f(1 / LINES)
        for k in range(LINES):
            at = (k + (LEVEL_LINES - LINES_PER_BAND) // 2) * LEVELS
            references = (np.log(noise[k]), mean[k], overall)
            for j in range(LEVELS):
                levels[at + j] = min(max((sums[k, 0] - references[j]) * f(1 / 3), f(-5)), f(5))
            at = (k + (PHASE_LINES - LINES_PER_BAND) // 2) * PHASES
            for j in range(PHASES):
                phases[at + j] = f(2) * sums[k, 3 + j] / (sums[k, 1 + j // 2] + floor)
        for band in range(BANDS):
            row = out[t, band]
            for j in range(LEVELS * LEVEL_LINES):
                row[j] = levels[band * LINES_PER_BAND * LEVELS + j]
            for j in range(PHASES * PHASE_LINES):
                row[LEVELS * LEVEL_LINES + j] = phases[band * LINES_PER_BAND * PHASES + j]
        t += 1
    return t


class Features:
    """The causal features of one channel; any split into blocks gives the same values.

    Per line: its log power against a tracked noise floor, against its own mean over the last second, and
    against that mean over all lines; its coherence with the neighbouring bins, and with the frame before.
    """

    def __init__(self) -> None:
        self._previous = np.zeros(BINS, np.complex64)
        self._memory = np.zeros((3, LINES), np.float32)
        self._seen = 0

    def __call__(self, spectra: Array) -> tuple[Array, Array]:
        """Given complex64 (frames, bins): the features of the frames with sound, and a mask of those frames.

        Features are (frames, BANDS, FEATURES). Digital silence does not enter the averages. Bins above 8 kHz
        are ignored, and missing ones count as empty.
        """
        out, heard = np.empty((len(spectra), BANDS, FEATURES), np.float32), np.empty(len(spectra), np.bool_)
        count = _extract(spectra, BELOW, SHARE, _WEIGHT, self._previous, self._memory, self._seen, out, heard)
        self._seen += count
        return out[:count], heard
