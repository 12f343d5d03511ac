"""Figures for a whole recording, from the listener's frames. None stands for one that doesn't apply."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from unhiss.survey.listener import Heard

SURE_S = 1.0
"""In a shorter recording, speech is often missed."""

_LEAST_SPEECH_FRAMES = 3
_LOWEST_EDGE_HZ, _CLIFF_DB, _EMPTY_DB = 1500, 14, 42


def speech_share(heard: Heard) -> float:
    return float(heard.is_speech.mean()) if has_speech(heard) else 0.0


def has_speech(heard: Heard) -> bool:
    return bool((heard.speech[heard.is_speech] > 0.8).sum() >= _LEAST_SPEECH_FRAMES)


def snr_db(heard: Heard) -> float | None:
    """The energy of the speech over that of all else but foreground music."""
    if not has_speech(heard):
        return None
    power, share = heard.power * (heard.foreground < 0.5), heard.speech_share.astype(float)
    return float(10 * np.log10(power @ share / (power @ (1 - share) + 1e-7 * power.sum())))


def t60_s(heard: Heard) -> float | None:
    return float(np.exp(np.median(heard.decay[heard.is_speech]))) if has_speech(heard) else None


def bandwidth_hz(heard: Heard, rate: int) -> float | None:
    """The lowest cliff in the mean spectrum with next to nothing above it, or else half the rate."""
    if not heard.spectrum[2:].any():
        return None
    level = 10 * np.log10(uniform_filter1d(heard.spectrum, 5).clip(0) + 1e-14 * heard.spectrum.max())
    bin_hz = rate / 2 / (len(level) - 1)
    # A lone tone above the edge, such as a converter's, is no bandwidth.
    above = np.maximum.accumulate(uniform_filter1d(level, 21)[::-1])[::-1]
    edges = np.arange(round(_LOWEST_EDGE_HZ / bin_hz), int(len(level) / 1.04) - 10)
    totals, starts = np.cumsum(level), (0.85 * edges).astype(int)
    below = (totals[edges] - totals[starts]) / (edges - starts)
    beyond = above[np.minimum((1.12 * edges).astype(int) + 10, len(level) - 1)]
    is_cliff = (below - beyond > _CLIFF_DB) & (beyond < above[6] - _EMPTY_DB)
    if not is_cliff.any():
        return rate / 2
    first = int(is_cliff.argmax())
    near = slice(first, first + edges[first] // 3)
    steepest = first + int((below - beyond)[near].argmax())
    is_heard = level[: int(1.12 * edges[steepest]) + 10] > max(below[steepest] - 12, beyond[steepest] + 4)
    return float(np.flatnonzero(is_heard)[-1] * bin_hz)
