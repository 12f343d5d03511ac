"""The hum's rough frequency: the smooth path along which its harmonics' phases are most coherent."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.waveform.hum.fit import LOW_HARMONICS, inverse_power

_RANGE, _CANDIDATES = 0.02, 81  # the mains may be this far from its nominal frequency
_ALL = slice(None)
_SEGMENT_S, _STEP_S = 1.0, 0.25
_SLOPES = np.arange(-5, 6)  # in candidates per half step: up to 2 % a second
# From one segment to the next: the cost of a squared change of slope, and of a squared jump in candidates.
_TURN_COST, _JUMP_COST = 1.0, 0.12


def find_frequency(
    spectra: Array, whole: Array, grid: Grid, nominals: tuple[float, ...], only: Array | slice = _ALL
) -> Array:
    """Each frame's fundamental in Hz, from `only` these low harmonics and the frames marked `whole`."""
    length, step = grid.frames(_SEGMENT_S) | 1, grid.frames(_STEP_S)
    taper = np.hanning(length + 2)[1:-1].astype(np.float32)
    paths = []
    for nominal in nominals:
        candidates, bins, *phasors = _phasors(nominal, grid.bin_hz, grid.hop_s, length // 2, step)
        low = spectra[bins[only]]
        weighted = (low * inverse_power(low, whole)).astype(np.complex64)
        padded = np.pad(weighted, ((0, 0), (length // 2, length // 2)))
        segments = sliding_window_view(padded, length, axis=1)[:, ::step] * taper
        segments /= np.linalg.norm(segments, axis=2, keepdims=True) + 1e-15
        scores = _coherence(segments, *(each[only] for each in phasors))
        score, path = _best_path(scores)
        paths.append((score, nominal, candidates[path]))
    hertz = max(paths)[2]
    return np.interp(np.arange(len(whole)) / step, np.arange(len(hertz)), hertz)


def _coherence(segments: Array, turning: Array, bends: Array, waves: Array) -> Array:
    """The power of (harmonics, segments, frames) along each chirp: (segments, slopes, candidates).

    Once the nominal turning is out, the even part of a segment meets only cosines and the odd part only
    sines, and a pair of them serves a candidate on either side. That is a quarter of the work.
    """
    middle, steady = segments.shape[2] // 2, (segments * turning[:, None]).swapaxes(1, 2)
    later, earlier = steady[:, middle:], steady[:, middle::-1]
    scores = np.zeros((2, waves.shape[2], len(_SLOPES) * segments.shape[1]), np.float32)
    bent = np.empty((2, middle + 1, len(_SLOPES), segments.shape[1]), np.complex64)
    for halves, bend, wave in zip(np.stack([later + earlier, later - earlier], 1), bends, waves, strict=True):
        np.multiply(halves[:, :, None], bend[..., None], bent)
        _add_powers(wave @ bent.reshape(2, middle + 1, -1).view(np.float32), scores)
    return np.vstack([scores[0, :0:-1], scores[1]]).reshape(_CANDIDATES, len(_SLOPES), -1).T.copy()


@kernel
def _add_powers(parts: Array, scores: Array) -> None:
    """Of cosine ± j sine, whose real and imaginary parts alternate."""
    for row in range(parts.shape[1]):
        cosine, sine, below, above = parts[0, row], parts[1, row], scores[0, row], scores[1, row]
        for i in range(len(below)):
            a, b, c, d = cosine[2 * i], cosine[2 * i + 1], sine[2 * i], sine[2 * i + 1]
            below[i] += (a - d) * (a - d) + (b + c) * (b + c)
            above[i] += (a + d) * (a + d) + (b - c) * (b - c)


@kernel
def _best_of(gains: Array, bonuses: Array) -> Array:
    """A matrix product with a sum for each product, and the highest for their sum."""
    best = np.full((len(gains), bonuses.shape[1]), -1e30, np.float32)
    for i in range(len(gains)):
        for j in range(len(bonuses)):
            gain, row, out = gains[i, j], bonuses[j], best[i]
            for k in range(len(out)):
                out[k] = max(out[k], gain + row[k])
    return best


def _best_path(scores: Array) -> tuple[float, list[int]]:
    """Viterbi's algorithm over (segments, slopes, candidates)."""
    places = np.arange(_CANDIDATES)
    jumps = (-_JUMP_COST * (places[:, None] - places) ** 2).astype(np.float32)
    turns = (-_TURN_COST * (_SLOPES[:, None] - _SLOPES) ** 2).astype(np.float32)
    earlier = np.clip(places - _SLOPES[:, None], 0, _CANDIDATES - 1)  # by half a step
    cells = np.arange(len(_SLOPES))[:, None] * _CANDIDATES + earlier
    totals, joins = scores[0], []
    for row in scores[1:]:
        ends = totals.take(cells)
        turned = _best_of(turns, ends)
        joins.append((ends, turned))
        totals = row + _best_of(turned, jumps).take(cells)
    slope, place = divmod(int(totals.argmax()), _CANDIDATES)
    path = [place]
    for ends, turned in reversed(joins):
        place = (turned[slope] + jumps[earlier[slope, place]]).argmax()
        slope = (ends[:, place] + turns[slope]).argmax()
        path.append(place := earlier[slope, place])
    return float(totals.max()), path[::-1]


@functools.lru_cache(maxsize=4)
def _phasors(nominal: float, bin_hz: float, hop_s: float, reach: int, step: int) -> tuple[Array, ...]:
    """Candidate fundamentals. For each harmonic: its bin, its nominal turning, its bends, and its waves."""
    offsets = nominal * np.linspace(-_RANGE, _RANGE, _CANDIDATES)
    slopes = _SLOPES * (offsets[1] - offsets[0]) / (step * hop_s / 2)
    numbers, seconds = np.arange(1, LOW_HARMONICS + 1), np.arange(-reach, reach + 1) * hop_s
    per_hz = 2 * np.pi * np.outer(numbers, seconds)
    bends = np.exp(-0.5j * (per_hz * seconds)[:, reach:, None] * slopes)
    bends[:, 0] /= 2  # the middle frame is in both halves
    angles = per_hz[:, None, reach:] * offsets[_CANDIDATES // 2 :, None]
    return (
        nominal + offsets,
        np.rint(numbers * nominal / bin_hz).astype(int),
        np.exp(-1j * nominal * per_hz).astype(np.complex64),
        bends.astype(np.complex64),
        np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32),
    )
