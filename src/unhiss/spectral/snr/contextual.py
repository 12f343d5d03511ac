"""The a priori SNR of the `statistical` method."""

import functools

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.snr.cepstral import CepstralSmoothing
from unhiss.spectral.snr.estimator import Stage

f32 = np.float32
_VOICE_HZ, _NEIGHBOURS_HZ = (90, 3400), 470
_RELEASE_S = 0.045
_POOL, _POOL_MEMORY_S = 16, 0.027
# A pool's SNR is this share of what lies above the swings of noise, which matches the cepstrum's level.
_POOL_SHARE, _POOL_NOISE, _POOL_FLOOR = f32(0.4), f32(1.5), f32(0.1)
# Mean Wiener gains: of a frame of noise, of a frame that surely holds speech, and of neighbours that do.
_IDLE_FRAME, _ACTIVE_FRAME, _ACTIVE_NEIGHBOURS = f32(0.12), f32(0.19), f32(0.3)
# Rumble is far likelier than voice below 100 Hz; weak fundamentals and consonants carry the words.
_TILT_HZ, _TILT_DB = (60, 150, 1000, 4000, 8000), (-18, 2, 0, 2, 0)


class Contextual(CepstralSmoothing):
    """Cepstral smoothing with short memories, lowered where the frame or nearby bins hold no speech.

    The short memories keep onsets and consonants; the context removes the noise that they let through.
    Above 8 kHz there are no harmonics to keep, so the SNR is a running mean over 16 bins.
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
        smooth = super().start(grid.speech_band(), table)
        tilt, spans = _constants(grid)
        depths = 10 ** (-self.pause_db / 10), 10 ** (-self.gap_db / 10)
        state = np.array([1, grid.memory(_RELEASE_S), *depths, self.floor, grid.memory(_POOL_MEMORY_S)], f32)
        pools = np.ones((grid.bins - spans[3]) // _POOL + 1, f32)

        def stage(estimate: Estimate) -> None:
            smooth(estimate)
            below, estimate.xi = estimate.xi, np.empty_like(estimate.gamma)
            _weigh(below, estimate.gamma, tilt, spans, state, pools, estimate.xi)

        return stage


@functools.lru_cache(maxsize=64)
def _constants(grid: Grid) -> tuple[Array, Array]:
    tilt = (10 ** (np.interp(grid.frequencies, _TILT_HZ, _TILT_DB) / 10)).astype(f32)
    spans = np.rint(np.array([*_VOICE_HZ, _NEIGHBOURS_HZ, 0]) / grid.bin_hz).astype(np.int64)
    spans[3] = grid.speech_band().bins
    return tilt, spans


@step
def _pool(gamma: Array, pools: Array, memory: f32, scale: f32, xi: Array) -> None:
    for pool in range(len(pools)):
        bins, out = gamma[pool * _POOL : (pool + 1) * _POOL], xi[pool * _POOL : (pool + 1) * _POOL]
        total = f32(0)
        for k in range(len(bins)):
            total += bins[k]
        mean = total / f32(max(len(bins), 1))
        # No more of a loud frame is remembered than of one at 10 dB, so that it leaves no trail of hiss.
        pools[pool] = memory * min(pools[pool], f32(10)) + (f32(1) - memory) * mean
        for k in range(len(out)):
            out[k] = scale * max(_POOL_SHARE * (pools[pool] - _POOL_NOISE), _POOL_FLOOR)


@kernel
def _weigh(
    below: Array, gamma: Array, tilt: Array, spans: Array, state: Array, pools: Array, xi: Array
) -> None:
    low, high, reach, edge = spans[0], spans[1], spans[2], spans[3]
    release, in_pause, in_gap, floor = state[1], state[2], state[3], state[4]
    sums = np.zeros(edge + 2 * reach + 1, f32)  # running sums of the Wiener gain, padded at both ends
    inner, later, weight = sums[reach + 1 :], sums[2 * reach + 1 :], np.empty(edge, f32)
    for t in range(len(xi)):
        prior, posterior, out = below[t], gamma[t], xi[t]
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
        for k in range(edge):
            out[k] = prior[k] * (in_gap + (f32(1) - in_gap) * min((later[k] - sums[k]) * per_sum, f32(1)))
        _pool(posterior[edge:], pools, state[5], frame, out[edge:])
        for k in range(len(out)):
            # The fourth root of this frame's own SNR restores some of the peaks that smoothing blunts.
            sharpening = np.sqrt(np.sqrt(max(posterior[k], f32(1))))
            out[k] = max(out[k] * frame * tilt[k] * sharpening, floor)
