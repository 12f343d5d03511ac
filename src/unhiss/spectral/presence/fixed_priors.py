"""Presence from the smoothed a posteriori SNR alone."""

import math

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains.likelihood import posterior
from unhiss.spectral.gains.rule import Stage
from unhiss.spectral.presence.model import PresenceModel
from unhiss.spectral.smoothing import across_bins


class FixedPriors(PresenceModel):
    """Tests a narrow and a wide average of the a posteriori SNR against the SNRs typical of speech.

    Unlike the models that use the a priori SNR, it gives probabilities near 0 in noise.
    """

    citation = (
        "Gerkmann, Breithaupt & Martin (2008), Improved a posteriori speech presence probability estimation "
        "based on a likelihood ratio with fixed priors"
    )

    span_s: float = setting(0.064, "how long both averages are", 0, 0.5)
    local_hz: float = setting(31.0, "how far the narrow average reaches to each side", 0, 1000)
    global_hz: float = setting(250.0, "how far the wide average reaches to each side", 0, 1000)
    local_snr_db: float = setting(8.0, "the SNR of speech in the narrow average", -10, 30)
    global_snr_db: float = setting(3.0, "the SNR of speech in the wide average", -10, 30)

    def start(self, grid: Grid, shape: float = 1) -> Stage:
        frames = grid.frames(self.span_s)
        history = np.ones((frames - 1, grid.bins), np.float32)
        tests = []
        for reach_hz, snr_db in [(self.local_hz, self.local_snr_db), (self.global_hz, self.global_snr_db)]:
            bins, xi = 2 * round(reach_hz / grid.bin_hz) + 1, 10 ** (snr_db / 10)
            half = degrees_of_freedom(grid, frames, bins) / 2
            window = np.full(bins, half * xi / (1 + xi) / (frames * bins), np.float32)
            tests.append((window, half * math.log1p(xi)))

        def stage(estimate: Estimate) -> None:
            recent = np.concatenate([history, estimate.gamma])
            history[:] = recent[len(estimate.gamma) :]
            total = estimate.gamma.copy()
            for age in range(frames - 1):
                total += recent[age : age + len(total)]
            narrow, wide = (posterior(across_bins(total, window) - offset, 0.5) for window, offset in tests)
            # The bound keeps the product of two tiny probabilities out of the denormals.
            estimate.presence = np.maximum(narrow, 1e-9) * wide

        return stage


def degrees_of_freedom(grid: Grid, frames: int, bins: int) -> float:
    """``2 mean² / variance`` of white noise's mean power over a patch of cells, which are correlated."""
    window = grid.analysis.astype(float)
    lags = range(min(frames, -(-grid.size // grid.hop)))
    overlaps = [window[lag * grid.hop :] * window[: grid.size - lag * grid.hop] for lag in lags]
    correlation = (
        np.array([np.fft.rfft(each, grid.fft_size)[:bins] for each in overlaps]) / grid.window_energy
    )
    return (
        2
        * (frames * bins) ** 2
        / float(_pairs(frames)[: len(lags)] @ np.abs(correlation) ** 2 @ _pairs(bins))
    )


def _pairs(count: int) -> Array:
    """How many ordered pairs of `count` cells in a row lie 0, 1, 2, ... apart."""
    return np.array([count, *range(2 * count - 2, 0, -2)])
