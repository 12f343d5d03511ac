"""Measures of what a filter does to the speech and to the noise, each taken alone."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.evaluation.metrics.pair import Pair, channel_pairs, decibels, metric

_SEGMENT_S = 0.02
_ACTIVE_RANGE_DB = 30
_SPEECH_FREE_DB = 20  # how far the speech must lie under the noise in a cell that counts as noise alone


def segment_energies(samples: Array, rate: int) -> Array:
    """The energy of each whole 20 ms of one channel."""
    size = round(_SEGMENT_S * rate)
    segments = samples[: len(samples) // size * size].reshape(-1, size)
    return np.einsum("ij,ij->i", segments, segments, dtype=np.float64)


def _reference_energies(pair: Pair) -> Array:
    energies = segment_energies(pair.clean, pair.rate)
    if not energies.any():
        raise InputError(f"too short: it needs {_SEGMENT_S} s of sound")
    return energies


@metric("speech SNR", "dB")
def speech_snr(pair: Pair) -> float:
    """``(speech, filtered_speech, rate)``: how little a filter distorts the speech, in dB.

    The mean SNR of the 20 ms segments within 30 dB of the loudest, after Lotter & Vary (2005).
    """
    energy = _reference_energies(pair)
    active = energy >= energy.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)
    return decibels(energy, segment_energies(pair.clean - pair.enhanced, pair.rate))[active].mean()


@metric("noise attenuation", "dB")
def noise_attenuation(pair: Pair) -> float:
    """``(noise, filtered_noise, rate)``: the mean drop in level of 20 ms segments, in dB."""
    energy = _reference_energies(pair)
    return decibels(energy, segment_energies(pair.enhanced, pair.rate))[energy > 0].mean()


def kurtosis_ratio(
    noisy: ArrayLike, enhanced: ArrayLike, rate: int, *, clean: ArrayLike | None = None
) -> float:
    """Musical noise (Uemura et al. 2009): the kurtosis of the noise's spectral power, after over before.

    A constant gain gives 1, and isolated peaks raise it. Pass noise alone, or give `clean` so that only the
    cells of time and frequency without speech count.
    """
    pairs = channel_pairs(noisy, enhanced, rate)
    speech = [None] * len(pairs) if clean is None else channel_pairs(noisy, clean, rate)
    return float(np.mean([_kurtosis_ratio(*each) for each in zip(pairs, speech, strict=True)]))


def _kurtosis_ratio(pair: Pair, with_speech: Pair | None) -> float:
    pair.need_sound()
    cells = None if with_speech is None else iter(_speech_free_cells(with_speech))
    second, fourth = np.zeros(2), np.zeros(2)
    for frames in pair.frames(np.float64):
        power = _power(frames)
        squared = (power.reshape(2, -1) if cells is None else power[:, next(cells)]) ** 2
        second += squared.sum(1)
        fourth += np.vecdot(squared, squared)
    if not second.all():
        raise InputError("no part of the signal holds noise alone")
    before, after = fourth / second**2  # the number of cells cancels in the ratio
    return after / before


def _speech_free_cells(noisy_and_clean: Pair) -> list[Array]:
    """Picked by the noise's mean level: picking by its level in the cell would change its kurtosis."""
    total, count = 0.0, 0
    for noisy, clean in noisy_and_clean.frames(np.float64):
        total, count = total + _power(noisy - clean).sum(0), count + len(noisy)
    limit = total / count * 10 ** (-_SPEECH_FREE_DB / 10)
    return [_power(clean) < limit for _, clean in noisy_and_clean.frames(np.float64)]


def _power(frames: Array) -> Array:
    """Without the first and last bin, which are real and so follow another distribution."""
    return np.abs(scipy.fft.rfft(frames)[..., 1:-1]) ** 2
