"""What the surveying network sees: coarse frames, described by level and by how their tones hold and change.

The weights are fitted to exactly these definitions.
"""

import functools

import numpy as np
import scipy.fft
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from unhiss.base.samples import Array
from unhiss.framing import make_grid

BINS = 512  # of 15.6 Hz, up to 8 kHz
_FINE = 256  # tones are followed up to 4 kHz
_BANDS, _GROUPS, _LAGS = 28, 8, (1, 2, 5, 16)
_SLOW = 63  # frames: 4 s
FEATURES = 2 * (_BANDS + 1) + _GROUPS * (len(_LAGS) + 2) + 7
REACH = _SLOW
"""A frame's features depend on this many frames on each side."""


def frame_size(rate: int) -> int:
    """64 ms. Frames don't overlap."""
    return 2 * make_grid(rate).size


@functools.lru_cache(maxsize=8)
def _window(size: int) -> Array:
    return (np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 1.5 / size).astype(np.float32)


def power_spectra(samples: Array, rate: int) -> Array:
    """(frames, bins) for the whole frames in mono `samples`."""
    size = frame_size(rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size) * _window(size)
    parts = scipy.fft.rfft(frames.astype(np.float32, copy=False), overwrite_x=True).view(np.float32)
    np.square(parts, out=parts)
    return parts[:, ::2] + parts[:, 1::2]


def narrow(power: Array) -> Array:
    """(frames, BINS + 1): the bins up to 8 kHz, and all above them as one. An offset is no sound."""
    out = np.zeros((len(power), BINS + 1), np.float32)
    out[:, 2 : min(power.shape[1], BINS)], out[:, -1] = power[:, 2:BINS], power[:, BINS:].sum(1)
    return out


@functools.cache
def _tables() -> tuple[Array, Array]:
    def pool(edges: Array, bins: int) -> Array:
        return np.diff(np.clip(edges - np.arange(bins)[:, None], 0, 1)).astype(np.float32)

    bands = pool(np.r_[np.geomspace(2 + 12, BINS + 12, _BANDS + 1) - 12, BINS + 1], BINS + 1)
    groups = pool(np.geomspace(4 + 30, _FINE + 30, _GROUPS + 1) - 30, _FINE)
    return bands, groups / groups.sum(0)


def describe(power: Array) -> Array:
    """(frames, FEATURES) from `narrow` spectra, whatever their level."""
    bands, groups = _tables()
    total = power.sum(1, dtype=float)
    usual = np.convolve(np.pad(total, _SLOW // 2, "symmetric"), np.ones(_SLOW) / _SLOW, "valid")
    power = power * (1 / (usual[:, None] + 1e-37)).astype(np.float32)
    levels = np.log(power @ bands + np.float32(1e-8))
    floors = minimum_filter1d(uniform_filter1d(levels, 3, 0), _SLOW // 2, 0)

    fine = np.log(power[:, :_FINE] + np.float32(1e-9))
    tones = np.maximum(fine - uniform_filter1d(fine, 11, 1), -1.5)
    tones -= uniform_filter1d(tones, 11, 1)
    lasting = uniform_filter1d(tones, _SLOW, 0)
    fresh = tones - lasting
    strength = np.square(tones) @ groups + np.float32(0.05)
    columns = [
        (levels + 7) / 4,
        (levels - floors) / 4,
        strength - 1,
        2 * np.square(lasting) @ groups / strength,
    ]
    for lag in _LAGS:
        match = np.zeros_like(strength)
        match[lag:] = 2 * (fresh[lag:] * fresh[:-lag]) @ groups / np.sqrt(strength[lag:] * strength[:-lag])
        columns.append(match)
    return np.concatenate([*columns, _tuning(fine, tones, lasting)], 1, dtype=np.float32)


def _tuning(fine: Array, tones: Array, lasting: Array) -> Array:
    """How well the passing tones lie on one grid of semitones, in the frame and around it."""
    is_peak = (
        (fine[:, 9:160] > fine[:, 8:159]) & (fine[:, 9:160] >= fine[:, 10:161]) & (tones[:, 9:160] > 1.2)
    )
    frames, bins = np.nonzero(is_peak)
    left, middle, right = (fine[frames, bins + 9 + side] for side in (-1, 0, 1))
    place = bins + 9 + 0.5 * (right - left) / (2 * middle - left - right + 1e-9)
    turn = (2 * np.pi * 12 * np.log2(place)).astype(np.float32)
    weight = np.maximum(tones[frames, bins + 9] - 1 - np.maximum(lasting[frames, bins + 9], 0), 0)
    sums = np.stack(
        [np.bincount(frames, weight * each, len(fine)) for each in (np.cos(turn), np.sin(turn), 1)], 1
    )
    columns = [np.log1p(sums[:, 2]) / 2]
    for span in 1, 15, _SLOW:
        near = uniform_filter1d(sums, span, 0)
        columns += [
            3 * np.hypot(near[:, 0], near[:, 1]) / (near[:, 2] + 1),
            np.log1p(np.hypot(near[:, 0], near[:, 1])),
        ]
    return np.stack(columns, 1)
