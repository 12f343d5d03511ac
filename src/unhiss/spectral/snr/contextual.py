"""The a priori SNR of the `statistical` method."""

import functools

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.snr.cepstral import CepstralSmoothing
from unhiss.spectral.snr.estimator import Stage

f32 = np.float32
_VOICE_HZ, _NEIGHBOURS_HZ = (90, 3400), 470
_RELEASE_S = 0.045
# Mean Wiener gains: of a frame of noise, of a frame that surely holds speech, and of neighbours that do.
_IDLE_FRAME, _ACTIVE_FRAME, _ACTIVE_NEIGHBOURS = f32(0.12), f32(0.19), f32(0.3)
# Rumble is far likelier than voice below 100 Hz; weak fundamentals and consonants carry the words.
_TILT_HZ, _TILT_DB = (60, 150, 1000, 4000, 8000), (-18, 2, 0, 2, 0)


class Contextual(CepstralSmoothing):
    """Cepstral smoothing with short memories, lowered where the frame or nearby bins hold no speech.

    The short memories keep onsets and consonants; the context removes the noise that they let through.
    The weighting is ours, with constants chosen on mixtures of the training audio.
    """

    short_name = ""

    envelope_memory: float = 0.2
    formant_memory: float = 0.55
    detail_memory: float = 0.95
    relaxation: float = 0.92
    voicing_threshold: float = 0.15
    excess_floor_db: float = -13.0
    bias_db: float = -0.7
    pause_db: float = setting(5.0, "how far the SNR is lowered in a frame without speech", 0, 20)
    gap_db: float = setting(3.5, "how far it is lowered where the neighbouring bins hold no speech", 0, 20)

    def start(self, grid: Grid, table: Array) -> Stage:
        smooth = super().start(grid, table)
        tilt, spans = _constants(grid)
        depths = 10 ** (-self.pause_db / 10), 10 ** (-self.gap_db / 10)
        state = np.array([1, grid.memory(_RELEASE_S), *depths, self.floor], f32)

        def stage(estimate: Estimate) -> None:
            smooth(estimate)
            _weigh(estimate.xi, estimate.gamma, tilt, spans, state)

        return stage


@functools.lru_cache(maxsize=64)
def _constants(grid: Grid) -> tuple[Array, Array]:
    tilt = (10 ** (np.interp(grid.frequencies, _TILT_HZ, _TILT_DB) / 10)).astype(f32)
    spans = np.rint(np.array([*_VOICE_HZ, _NEIGHBOURS_HZ, 0]) / grid.bin_hz).astype(np.int64)
    spans[3] = grid.speech_band().bins
    return tilt, spans


@kernel
def _weigh(xi: Array, gamma: Array, tilt: Array, spans: Array, state: Array) -> None:
    low, high, reach, edge = spans[0], spans[1], spans[2], spans[3]
    release, in_pause, in_gap, floor = state[1], state[2], state[3], state[4]
    sums = np.zeros(edge + 2 * reach + 1, f32)  # running sums of the Wiener gain, padded at both ends
    inner, later, weight = sums[reach + 1 :], sums[2 * reach + 1 :], np.empty(len(tilt), f32)
    for t in range(len(xi)):
        prior, posterior = xi[t], gamma[t]
        for k in range(edge):
            weight[k] = prior[k] / (f32(1) + prior[k])
        total = f32(0)
        for k in range(edge + reach):
            total += weight[min(k, edge - 1)]
            inner[k] = total
        activity = ((inner[high] - inner[low]) / f32(high - low) - _IDLE_FRAME) / (
            _ACTIVE_FRAME - _IDLE_FRAME
        )
        state[0] = max(min(activity, f32(1)), release * state[0], f32(1e-6))
        frame = in_pause + (f32(1) - in_pause) * state[0]
        per_sum = f32(1) / (f32(2 * reach + 1) * _ACTIVE_NEIGHBOURS)
        for k in range(len(weight)):
            weight[k] = frame
        for k in range(edge):
            weight[k] = in_gap + (f32(1) - in_gap) * min((later[k] - sums[k]) * per_sum, f32(1))
        for k in range(len(prior)):
            # The fourth root of this frame's own SNR restores some of the peaks that smoothing blunts.
            sharpening = np.sqrt(np.sqrt(max(posterior[k], f32(1))))
            prior[k] = max(prior[k] * frame * weight[k] * tilt[k] * sharpening, floor)
