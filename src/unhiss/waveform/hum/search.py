"""The hum's rough frequency: the smooth path along which its harmonics' phases are most coherent."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.waveform.hum.fit import LOW_HARMONICS, inverse_power, taper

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
    length, step = grid.frames(_SEGMENT_S), grid.frames(_STEP_S)
    paths = []
    for nominal in nominals:
        candidates, bins, chirps = _chirps(nominal, grid.bin_hz, grid.hop_s, length, step)
        bins, chirps = bins[only], chirps[only]
        weighted = (spectra[bins] * inverse_power(spectra[bins], whole)).astype(np.complex64)
        padded = np.pad(weighted, ((0, 0), (length // 2, length // 2)))
        segments = sliding_window_view(padded, length, axis=1)[:, ::step] * taper(length)
        segments /= np.linalg.norm(segments, axis=2, keepdims=True) + 1e-15
        parts = (segments @ chirps).view(np.float32)
        scores = np.einsum("kti,kti->ti", parts, parts).reshape(-1, len(_SLOPES), _CANDIDATES, 2).sum(3)
        score, path = _best_path(scores)
        paths.append((score, nominal, candidates[path]))
    hertz = max(paths)[2]
    return np.interp(np.arange(len(whole)) / step, np.arange(len(hertz)), hertz)


def _best_path(scores: Array) -> tuple[float, list[int]]:
    """Viterbi's algorithm over (segments, slopes, candidates)."""
    places = np.arange(_CANDIDATES)
    jumps = (_JUMP_COST * (places[:, None] - places) ** 2).astype(np.float32)
    turns = (_TURN_COST * (_SLOPES[:, None] - _SLOPES) ** 2).astype(np.float32)
    earlier = np.clip(places - _SLOPES[:, None], 0, _CANDIDATES - 1)  # by half a step
    slopes = np.arange(len(_SLOPES))[:, None]
    totals, joins = scores[0], []
    for row in scores[1:]:
        ends = totals[slopes, earlier]
        turned = (ends[:, None] - turns[..., None]).max(0)
        joins.append((ends, turned))
        totals = row + (turned[..., None] - jumps).max(1)[slopes, earlier]
    slope, place = divmod(int(totals.argmax()), _CANDIDATES)
    path = [place]
    for ends, turned in reversed(joins):
        place = (turned[slope] - jumps[earlier[slope, place]]).argmax()
        slope = (ends[:, place] - turns[slope]).argmax()
        path.append(place := earlier[slope, place])
    return float(totals.max()), path[::-1]


@functools.lru_cache(maxsize=4)
def _chirps(
    nominal: float, bin_hz: float, hop_s: float, length: int, step: int
) -> tuple[Array, Array, Array]:
    """Candidate fundamentals, the harmonics' bins, and phasors (harmonics, frames, slopes and candidates)."""
    candidates = nominal * (1 + np.linspace(-_RANGE, _RANGE, _CANDIDATES))
    slopes = _SLOPES * (candidates[1] - candidates[0]) / (step * hop_s / 2)
    numbers, seconds = np.arange(1, LOW_HARMONICS + 1), (np.arange(length) - length // 2) * hop_s
    steady, bent = (
        np.exp(-2j * np.pi * np.multiply.outer(np.outer(numbers, time), rates)).astype(np.complex64)
        for time, rates in ((seconds, candidates), (seconds**2 / 2, slopes))
    )
    chirps = (bent[..., None] * steady[:, :, None]).reshape(LOW_HARMONICS, length, -1)
    return candidates, np.rint(numbers * nominal / bin_hz).astype(int), chirps
