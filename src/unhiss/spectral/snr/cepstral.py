"""The a priori SNR by smoothing in the cepstrum."""

import functools
import math

import numpy as np
import scipy.fft

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.formulas import logarithm
from unhiss.spectral.snr.estimator import SnrEstimator, Stage

f32 = np.float32
_PUBLISHED_HOP_S = 0.016
_ENVELOPE_S, _FINE_ENVELOPE_S, _PITCH_WIDTH_S, _PEAK_SMOOTHING_S = 0.000125, 0.00125, 0.000125, 0.0005


class CepstralSmoothing(SnrEstimator):
    """Smooths the cepstrum of the speech estimate over time, but hardly its envelope and pitch.

    The memories are factors per 16 ms.
    """

    citation = (
        "Breithaupt, Gerkmann & Martin (2008), A novel a priori SNR estimation approach "
        "based on selective cepstro-temporal smoothing"
    )
    short_name = "cepstral"

    envelope_memory: float = setting(0.5, "memory of quefrencies up to 0.125 ms", 0, 1)
    formant_memory: float = setting(0.7, "memory of quefrencies up to 1.25 ms", 0, 1)
    detail_memory: float = setting(0.97, "memory of the other quefrencies", 0, 1)
    pitch_memory: float = setting(0.2, "memory of the pitch peak", 0, 1)
    relaxation: float = setting(0.96, "how slowly a quefrency's memory returns after a pitch peak", 0, 1)
    voicing_threshold: float = setting(0.2, "the height of a pitch peak, at 16 kHz", 0, 10)
    highest_pitch_hz: float = setting(300.0, "the highest pitch looked for; the lowest is 70 Hz", 100, 600)
    excess_floor_db: float = setting(-30.0, "the lowest SNR that enters the cepstrum", -60, 0)
    bias_db: float = setting(1.26, "makes up for averaging logarithms", -10, 20)

    def start(self, grid: Grid, table: Array) -> Stage:
        return Smoother(self, grid)


@functools.lru_cache(maxsize=64)
def _constants(settings: CepstralSmoothing, grid: Grid) -> tuple[Array, Array, Array, Array]:
    """The resting memories, the window over pitch peaks, the quefrencies to search, and the scalars."""
    length = 2 * (grid.bins - 1)
    rate = length * grid.bin_hz
    quefrency = np.arange(grid.bins) / rate - 1e-9
    memories = np.select(
        [quefrency <= _ENVELOPE_S, quefrency <= _FINE_ENVELOPE_S],
        [settings.envelope_memory, settings.formant_memory],
        settings.detail_memory,
    )
    per_hop = grid.hop_s / _PUBLISHED_HOP_S
    window = np.hamming(round(_PEAK_SMOOTHING_S * rate / 2) * 2 + 1)
    last = min(rate / 70, grid.bins - len(window))
    search = [rate / settings.highest_pitch_hz, last, _PITCH_WIDTH_S * rate + 1e-6]
    scalars = [
        settings.pitch_memory**per_hop,
        settings.relaxation**per_hop,
        settings.voicing_threshold * 16000 / rate,
        1 / length,
        settings.bias_db * math.log(10) / 10,
    ]
    return (
        memories**per_hop,
        (window / window.sum()).astype(f32),
        np.array(search, np.int64),
        np.array(scalars, f32),
    )


class Smoother:
    def __init__(self, settings: CepstralSmoothing, grid: Grid) -> None:
        resting, self._window, self._search, self._constants = _constants(settings, grid)
        # Rows: the smoothed cepstrum, each quefrency's memory (negative at first), and its resting value.
        self._state = np.full((3, grid.bins), -1, f32)
        self._state[2] = resting
        self._excess_floor, self._floor = 10 ** (settings.excess_floor_db / 10), float(settings.floor)

    def __call__(self, estimate: Estimate) -> None:
        """Sets `xi` for as many bins as the grid has."""
        work = np.empty((len(estimate.gamma), self._state.shape[1]), f32)
        _log_excess(estimate.gamma, estimate.noise, self._excess_floor, work)
        estimate.xi = self.smooth(work)
        _over_noise(estimate.xi, estimate.noise, self._floor)

    def smooth(self, logarithms: Array) -> Array:
        """Powers, from their float32 (frames, bins) logarithms, which are overwritten."""
        # A real, even spectrum has a real, even cepstrum, and the type 1 DCT maps between their halves.
        work = scipy.fft.dct(logarithms, 1, overwrite_x=True)
        _smooth(work, self._state, self._window, self._search, self._constants)
        work = scipy.fft.dct(work, 1, overwrite_x=True)
        return np.exp(work, work)

    @property
    def variance_share(self) -> float:
        """How much of the variance of a log spectrum of noise is left."""
        return float(np.mean((1 - self._state[2]) / (1 + self._state[2])))


@kernel
def _log_excess(gamma: Array, noise: Array, floor: float, speech: Array) -> None:
    least = f32(floor)
    for t in range(len(gamma)):
        posterior, level, out = gamma[t], noise[t], speech[t]
        for k in range(len(out)):
            out[k] = logarithm(level[k] * max(posterior[k] - f32(1), least))


@kernel
def _smooth(cepstra: Array, state: Array, window: Array, search: Array, constants: Array) -> None:
    smoothed, memory, resting = state[0], state[1], state[2]
    first, last, width = search[0], search[1], search[2]
    pitch_memory, relaxation, threshold, scale = constants[0], constants[1], constants[2], constants[3]
    heights = np.empty(last - first + 1, f32)
    for t in range(len(cepstra)):
        cepstrum = cepstra[t]
        for q in range(len(heights)):
            heights[q] = 0
        for i in range(len(window)):
            shifted, weight = cepstrum[first + i - len(window) // 2 :], window[i] * scale
            for q in range(len(heights)):
                heights[q] += weight * shifted[q]
        peak, highest = 0, threshold
        for q in range(len(heights)):
            if heights[q] > highest:
                peak, highest = first + q, heights[q]
        if memory[0] >= 0:
            for q in range(len(memory)):
                memory[q] = resting[q] + relaxation * (memory[q] - resting[q])
        else:
            for q in range(len(memory)):
                memory[q], smoothed[q] = resting[q], cepstrum[q] * scale
        if peak and cepstrum[1] > 0:
            for q in range(peak - width, peak + width + 1):
                memory[q] = pitch_memory
        for q in range(len(memory)):
            smoothed[q] = memory[q] * smoothed[q] + (f32(1) - memory[q]) * cepstrum[q] * scale
            cepstrum[q] = smoothed[q]
        cepstrum[0] += constants[4]


@kernel
def _over_noise(speech: Array, noise: Array, floor: float) -> None:
    least = f32(floor)
    for t in range(len(speech)):
        row, level = speech[t], noise[t]
        for k in range(len(row)):
            row[k] = min(max(row[k] / level[k], least), f32(1e10))
