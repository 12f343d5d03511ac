"""What the network sees of a spectrum, and how its answer returns to the bins.

Bins 1-88 (to 2.75 kHz) are a *line* each, and the rest up to 8 kHz pool into 40 triangular lines. From there
to 24 kHz lie 32 *top* lines. Four lines make a *band*. Every feature is a ratio, so the level of the input is
invisible. Weights are fitted to exactly these definitions, so a later format may only add to them.
"""

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.spectral.formulas import exponential, logarithm

RATE, FULL_RATE = 16000, 48000
HOP = 256
BINS, FULL_BINS = 257, 769
LINES, TOP_LINES = 128, 32
LINES_PER_BAND = 4
BANDS, TOP_BANDS = LINES // LINES_PER_BAND, TOP_LINES // LINES_PER_BAND
# A band sees three levels of twelve lines and four details of six, centred on its own, and four of history.
LEVELS, LEVEL_LINES = 3, 12
DETAILS, DETAIL_LINES = 4, 6
SHORT_TERM = LEVELS * LEVEL_LINES + DETAILS * DETAIL_LINES
FEATURES = SHORT_TERM + 4
OUTPUTS = LINES + TOP_LINES + 1
"""The network answers with a gain for each line, and the probability of speech."""

GUIDE_LINES = 10  # 6.3 to 8 kHz
_ALL_LINES = LINES + TOP_LINES
_LOW_POINT_FRAMES = 188  # 3 s
_SILENT = np.float32(1e-24)

TOP_EDGES = np.geomspace(BINS, FULL_BINS, TOP_LINES + 1).round().astype(np.uint32)


_CENTRES = np.r_[1:89, np.geomspace(89, BINS - 1, 40)]
_POSITION = np.interp(np.arange(BINS), _CENTRES, np.arange(LINES))
# For each bin, the line below it and the share that goes to the line above.
BELOW = np.minimum(_POSITION.astype(np.uint32), LINES - 2)
SHARE = (_POSITION - BELOW).astype(np.float32)
# A top line's gain is flat, as in training: a slope toward its neighbour would let a beep through.
FULL_BELOW = np.r_[BELOW, np.repeat(np.arange(LINES, _ALL_LINES, dtype=np.uint32), np.diff(TOP_EDGES))]
FULL_SHARE = np.pad(SHARE, (0, FULL_BINS - BINS))

SPREAD = np.zeros((LINES, BINS), np.float32)
"""``line_gains @ SPREAD`` interpolates the gains of the bins up to 8 kHz."""
SPREAD[BELOW, np.arange(BINS)] = 1 - SHARE
SPREAD[BELOW + 1, np.arange(BINS)] = SHARE
_WEIGHT = 1 / SPREAD.sum(axis=1)
_FIRST_BIN = np.searchsorted(BELOW, np.arange(LINES)).astype(np.uint32)


@step
def _clip(value: np.float32) -> np.float32:
    return min(max(value * np.float32(1 / 3), np.float32(-5)), np.float32(5))


@step
def _pool(now: Array, before: Array, terms: Array, sums: Array) -> None:
    """Seven sums for each line: three powers, and four products that carry the phase.

    Spectra are (real, imaginary) rows with an empty neighbour at each end.
    """
    f = np.float32
    for k in range(BINS):
        re, im, old_re, old_im = now[0, k + 1], now[1, k + 1], before[0, k + 1], before[1, k + 1]
        left_re, left_im, right_re, right_im = now[0, k], now[1, k], now[0, k + 2], now[1, k + 2]
        power = re * re + im * im
        beside = left_re * left_re + left_im * left_im + right_re * right_re + right_im * right_im
        sign = f(1 - 2 * (k & 1))  # half a frame turns the centre of every odd bin by pi
        terms[k, 0] = power
        terms[k, 1] = power + f(0.5) * beside
        terms[k, 2] = power + old_re * old_re + old_im * old_im
        terms[k, 3] = re * (left_re + right_re) + im * (left_im + right_im)  # negative at a steady partial
        terms[k, 4] = im * (left_re - right_re) - re * (left_im - right_im)  # early or late in the frame
        terms[k, 5] = sign * (re * old_re + im * old_im)  # the phase advance: cosine
        terms[k, 6] = sign * (im * old_re - re * old_im)  # and sine
    for j in range(7):
        sums[j, 0] = 0
    for line in range(LINES - 1):
        for j in range(7):
            sums[j, line + 1] = 0
        for k in range(_FIRST_BIN[line], _FIRST_BIN[line + 1]):
            for j in range(7):
                sums[j, line] += (f(1) - SHARE[k]) * terms[k, j]
                sums[j, line + 1] += SHARE[k] * terms[k, j]


@step
def _pool_top(spectrum: Array, power: Array, peak: Array) -> None:
    """The mean and the highest power in each top line. Missing bins are empty."""
    for line in range(TOP_LINES):
        total = highest = np.float32(0)
        for x in spectrum[TOP_EDGES[line] : TOP_EDGES[line + 1]]:
            each = x.real * x.real + x.imag * x.imag
            total += each
            highest = max(highest, each)
        power[line], peak[line] = total / np.float32(TOP_EDGES[line + 1] - TOP_EDGES[line]), highest


@step
def _track(power: Array, seen: int, noise: Array, stuck: Array, mean: Array, level: Array) -> None:
    """Take the logarithm of each line's power, and update its noise floor and its mean."""
    f = np.float32
    pace = f(1 / (seen + 1))
    if seen < 5:
        for k in range(len(power)):
            noise[k] += pace * (power[k] - noise[k])
    else:  # Gerkmann & Hendriks (2012), with an a priori SNR of 15 dB under presence
        for k in range(len(power)):
            present = f(1) / (f(1) + f(32.622) / exponential(power[k] / noise[k] * f(0.9693)))
            stuck[k] += f(0.1) * (present - stuck[k])
            present = min(present, f(0.99) if stuck[k] > f(0.99) else f(1))
            noise[k] += f(0.2) * (f(1) - present) * (power[k] - noise[k])
    for k in range(len(power)):
        level[k] = logarithm(power[k])
        mean[k] += max(pace, f(0.016)) * (level[k] - mean[k])


@step
def _history(level: Array, power: Array, steadiness: Array, seen: int, memory: Array, out: Array) -> None:
    """What a recurrence is too forgetful for: it tells a buzz from a note, and a far talker from a near one.

    Each band's level against its low point of the last 3 to 6 s, how long its pitch has held, its level
    against the loudest sound of the last minute or so, and how young the recording is.
    """
    f = np.float32
    smooth, low, lower, loudest = memory[0], memory[1], memory[2], memory[3]
    pace = f(1 / (seen + 1))
    voice = f(0)
    for k in range(8, 100):
        voice += power[k]
    loudest[0] += max(pace, f(0.08)) * (voice * f(1 / 92) - loudest[0])
    loudest[1] = max(loudest[1] * f(0.99945), loudest[0])  # 0.15 dB a second
    reference, youth = np.log(loudest[1]) - f(6), np.exp(f(-seen / _LOW_POINT_FRAMES))
    for band in range(len(level) // LINES_PER_BAND):
        now, steady = f(0), f(0)
        for k in range(band * LINES_PER_BAND, (band + 1) * LINES_PER_BAND):
            now += level[k] * f(1 / LINES_PER_BAND)
            steady = max(steady, steadiness[k])
        smooth[band] += max(pace, f(0.15)) * (now - smooth[band])
        if seen < 8:
            low[band] = lower[band] = smooth[band]
        elif seen % _LOW_POINT_FRAMES == 0:
            lower[band], low[band] = low[band], smooth[band]
        low[band] = min(low[band], smooth[band])
        out[band, SHORT_TERM] = _clip(now - min(low[band], lower[band]))
        out[band, SHORT_TERM + 1] = f(2) * steady
        out[band, SHORT_TERM + 2] = _clip((now - reference) * f(0.75))
        out[band, SHORT_TERM + 3] = youth


@kernel
def _extract(spectra: Array, recent: Array, memory: Array, seen: int, out: Array, heard: Array) -> int:
    f = np.float32
    now, before = recent[0], recent[1]
    noise, stuck, mean, earlier, cosine, sine = (
        memory[0],
        memory[1],
        memory[2],
        memory[3],
        memory[4],
        memory[5],
    )
    terms, sums = np.empty((BINS, 8), np.float32), np.empty((7, LINES), np.float32)
    scratch = np.zeros((4, _ALL_LINES), np.float32)
    power, level, steadiness, peak = scratch[0], scratch[1], scratch[2], scratch[3]
    # A band of zeros lies at each end, and between the lines and the top lines.
    levels = np.zeros((_ALL_LINES + 3 * LINES_PER_BAND) * LEVELS, np.float32)
    details = np.zeros((_ALL_LINES + 3 * LINES_PER_BAND) * DETAILS, np.float32)
    bins, lines = min(spectra.shape[1], BINS), _ALL_LINES if spectra.shape[1] > BINS else LINES
    t = 0
    for frame in range(len(spectra)):
        for k in range(bins):
            before[0, k + 1], before[1, k + 1] = now[0, k + 1], now[1, k + 1]
            now[0, k + 1], now[1, k + 1] = spectra[frame, k].real, spectra[frame, k].imag
        _pool(now, before, terms, sums)
        total = f(0)
        for k in range(LINES):
            power[k] = sums[0, k] * _WEIGHT[k]
            total += power[k]
        heard[frame] = total > _SILENT
        if not heard[frame]:
            continue
        if lines > LINES:
            _pool_top(spectra[frame], power[LINES:], peak)
        floor = total * f(1e-8 / LINES)
        for k in range(lines):
            power[k] += floor
        _track(power[:lines], seen + t, noise, stuck, mean, level)

        overall, guide = f(0), f(0)
        for k in range(LINES):
            overall += mean[k] * f(1 / LINES)
            at = (k + LINES_PER_BAND) * DETAILS
            for j in range(DETAILS):
                details[at + j] = f(2) * sums[3 + j, k] / (sums[1 + j // 2, k] + floor)
            cosine[k] += f(0.01) * (details[at + 2] - cosine[k])
            sine[k] += f(0.01) * (details[at + 3] - sine[k])
            steadiness[k] = cosine[k] * cosine[k] + sine[k] * sine[k]
        for k in range(LINES - GUIDE_LINES, LINES):
            guide += level[k] * f(1 / GUIDE_LINES)
        for k in range(LINES, lines):
            at, is_first = (k + 2 * LINES_PER_BAND) * DETAILS, seen + t == 0
            details[at] = 0 if is_first else _clip(level[k] - earlier[k])
            details[at + 1] = _clip(level[k] - guide)
            details[at + 2] = 0 if is_first else _clip(guide - earlier[0])
            details[at + 3] = f(0.25) * (peak[k - LINES] + floor) / power[k]
            earlier[k] = level[k]
        earlier[0] = guide
        for k in range(lines):
            at = (k + LINES_PER_BAND * (1 + (k >= LINES))) * LEVELS
            levels[at] = _clip(level[k] - logarithm(noise[k]))
            levels[at + 1] = _clip(level[k] - mean[k])
            levels[at + 2] = _clip(level[k] - overall)

        out[t, lines // LINES_PER_BAND :] = 0
        for band in range(lines // LINES_PER_BAND):
            row, first = out[t, band], (band + (band >= BANDS)) * LINES_PER_BAND
            wide, near = levels[first * LEVELS :], details[(first + LINES_PER_BAND - 1) * DETAILS :]
            for j in range(LEVELS * LEVEL_LINES):
                row[j] = wide[j]
            for j in range(DETAILS * DETAIL_LINES):
                row[LEVELS * LEVEL_LINES + j] = near[j]
        _history(level[:lines], power, steadiness, seen + t, memory[6:], out[t])
        t += 1
    return t


class Features:
    """The causal features of one channel; any split into blocks gives the same values.

    A line's levels are its log power against a tracked noise floor, against its own mean over the last
    second, and against that mean over all lines. Its details are its coherence with the neighbouring bins and
    with the frame before. A top line's details are its rise since the frame before, its level against the
    guide lines, their rise, and how much of it is one tone.
    """

    def __init__(self) -> None:
        self._recent = np.zeros((2, 2, BINS + 2), np.float32)
        self._memory = np.zeros((10, _ALL_LINES), np.float32)
        self._seen = 0

    def __call__(self, spectra: Array) -> tuple[Array, Array]:
        """Given complex64 (frames, bins): the features of the frames with sound, and a mask of those frames.

        Features are (frames, BANDS + TOP_BANDS, FEATURES). Digital silence does not enter the averages. Bins
        above 24 kHz are ignored, and missing ones count as empty.
        """
        out = np.empty((len(spectra), BANDS + TOP_BANDS, FEATURES), np.float32)
        heard = np.empty(len(spectra), np.bool_)
        count = _extract(spectra, self._recent, self._memory, self._seen, out, heard)
        self._seen += count
        return out[:count], heard
