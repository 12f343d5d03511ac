"""Speech plus noise at a chosen SNR."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.evaluation.metrics.pair import float_channels, peak

NOISE_COLOURS = {"white": 0.0, "pink": 0.5, "brown": 1.0}  # the amplitude falls as frequency to this power
SNR_LIMIT_DB = 100
_HIGHEST_PEAK = 0.99

# ITU-T P.56, method B, worked in steps of a millisecond.
_SMOOTHING_MS, _HANGOVER_MS, _MARGIN_DB = 30, 200, 15.9


class Mixture(NamedTuple):
    """float32 arrays in the speech's shape, with ``noisy = clean + noise``."""

    noisy: Array
    clean: Array
    noise: Array
    gain: float  # what all three were scaled by to prevent clipping; 1 if there was no need


def mix(speech: ArrayLike, noise: ArrayLike | str, rate: int, snr_db: float, *, seed: int = 0) -> Mixture:
    """Add noise to speech, so that the SNR is `snr_db` while the speech is active (ITU-T P.56).

    Parameters
    ----------
    speech : array, (frames,) or (frames, channels)
    noise : array at the same rate, or "white", "pink" or "brown"
        A longer array gives a stretch that `seed` picks; a shorter one is repeated. With another number of
        channels than the speech, its first channel goes to all.
    rate : int
        Samples per second.
    snr_db : float
        Pauses count neither for the speech's level nor for the noise's.
    seed : int
        The same seed gives the same mixture.

    Examples
    --------
    >>> tone = 0.1 * np.sin(np.arange(48000) / 5)
    >>> noisy, clean, noise, _ = mix(tone, "white", 16000, snr_db=10)
    >>> round(float(20 * np.log10(clean.std() / noise.std())))
    10
    """
    voice = float_channels(speech, "the speech")
    check_format(rate, len(voice))
    if not abs(snr_db) <= SNR_LIMIT_DB:
        raise InputError(f"the SNR must be within ±{SNR_LIMIT_DB} dB, not {snr_db}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, and is {seed}")
    voice_power = _power_by_ms(voice, rate)
    if not voice_power.any():
        raise InputError("the speech is silent")
    random = np.random.default_rng(seed)
    if isinstance(noise, str):
        background = _coloured(noise, voice.shape, rate, random)
    else:
        background = _stretch(float_channels(noise, "the noise"), voice.shape, random)
    active = _active(voice, voice_power, rate)
    noise_power = _power_by_ms(background, rate)[active].mean()
    if not noise_power:
        raise InputError("the noise is silent while the speech is active")
    factor = math.sqrt(voice_power.sum() / active.sum() / noise_power / 10 ** (snr_db / 10))
    added = np.multiply(background.T, factor, dtype=np.float32, order="C").reshape(np.shape(speech))
    del background  # an hour of it is a gigabyte
    clean = np.array(voice.T, np.float32, order="C").reshape(added.shape)
    noisy = clean + added
    gain = min(1.0, _HIGHEST_PEAK / max(map(peak, (noisy, clean, added))))
    clean *= gain
    added *= gain
    return Mixture(np.add(clean, added, out=noisy), clean, added, gain)


def _by_ms(channels: Array, rate: int) -> Array:
    size = round(rate / 1000)
    count = channels.shape[1] // size
    return channels[:, : count * size].reshape(len(channels), count, size)


def _power_by_ms(channels: Array, rate: int) -> Array:
    steps = _by_ms(channels, rate)
    return np.einsum("cij,cij->i", steps, steps, dtype=np.float64) / (len(steps) * steps.shape[2])


def _active(voice: Array, power: Array, rate: int) -> Array:
    """The milliseconds above the threshold that lies 15.9 dB under the level which they give the speech."""
    time = np.arange(1, 12 * _SMOOTHING_MS) / _SMOOTHING_MS
    smoothing = time * np.exp(-time)  # two first-order filters in a row
    magnitude = np.abs(_by_ms(voice, rate)).mean(axis=(0, 2))
    envelope = np.convolve(magnitude, smoothing / smoothing.sum())[: len(power)]
    held = sliding_window_view(np.pad(envelope, (_HANGOVER_MS, 0)), _HANGOVER_MS + 1).max(1)
    thresholds = np.sort(held)
    levels = power.sum() / np.arange(len(held), 0, -1)
    return held >= thresholds[np.argmax(levels <= thresholds**2 * 10 ** (_MARGIN_DB / 10))]


def _stretch(noise: Array, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    channels, frames = shape
    have = noise.shape[1]
    if not have:
        raise InputError("the noise has no samples")
    start = int(random.integers(have - frames + 1 if have >= frames else have))
    source = noise if len(noise) == channels else noise[:1]
    repeated = np.tile(source, -(-(start + frames) // have)) if have < frames else source
    return np.broadcast_to(repeated[:, start : start + frames], shape)


def _coloured(colour: str, shape: tuple[int, ...], rate: int, random: np.random.Generator) -> Array:
    if colour not in NOISE_COLOURS:
        raise InputError(f"there is no noise {colour!r}; there are: {', '.join(NOISE_COLOURS)}")
    if not NOISE_COLOURS[colour]:
        return random.standard_normal(shape, np.float32)
    # Pieces with sine windows overlap to a steady level, where one FFT of an hour would take gigabytes.
    hop = 1 << int(rate // 4).bit_length()
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    # Flat below 50 Hz, or most of the power would be where nobody hears it.
    hertz = np.maximum(scipy.fft.rfftfreq(2 * hop, 1 / rate), 50, dtype=np.float32)
    slope = hertz ** -NOISE_COLOURS[colour]
    noise = np.zeros((shape[0], shape[1] + 3 * hop), np.float32)
    for at in range(0, shape[1] + hop, hop):
        white = scipy.fft.rfft(random.standard_normal((shape[0], 2 * hop), np.float32))
        noise[:, at : at + 2 * hop] += window * scipy.fft.irfft(white * slope)
    return noise[:, hop : hop + shape[1]]
