"""Plapous, Marro & Scalart's refinements of the decision-directed a priori SNR."""

import numpy as np
import scipy.fft

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.formulas import decision_directed, ratio, wiener
from unhiss.spectral.power import measure, snr
from unhiss.spectral.snr.estimator import SnrEstimator, Stage

f32 = np.float32
_OVERSAMPLING = 2  # rectifying makes harmonics above half the rate, which would alias


class TwoStep(SnrEstimator):
    """The SNR left by a decision-directed Wiener filter, which lags no frame behind (TSNR)."""

    citation = (
        "Plapous, Marro & Scalart (2006), Improved signal-to-noise ratio estimation for speech enhancement"
    )
    short_name = "tsnr"

    memory: float = setting(0.98, "the weight of the last frame in the first step", 0, 1)

    def start(self, grid: Grid, table: Array) -> Stage:
        speech = np.full(grid.bins, -1, f32)  # negative until the first frame, which takes the noise power
        constants = np.array([self.memory, self.floor], f32)

        def stage(estimate: Estimate) -> None:
            estimate.xi = np.empty_like(estimate.gamma)
            _recurse(estimate.noise, estimate.gamma, speech, constants, estimate.xi)

        return stage


class HarmonicRegeneration(TwoStep):
    """Restores the harmonics that `TwoStep` loses, by rectifying its output (HRNR).

    The paper keeps the positive half of the wave. Here the power of both halves is averaged, so that the
    recording's polarity doesn't matter. The two agree in the weak bins, which are the ones restored.
    """

    short_name = "hrnr"

    lowest_hz: float = setting(
        60.0, "nothing is restored below this, where rectifying adds an offset", 0, 1000
    )

    def start(self, grid: Grid, table: Array) -> Stage:
        two_step = super().start(grid, table)
        size, first = _OVERSAMPLING * grid.fft_size, int(np.searchsorted(grid.frequencies, self.lowest_hz))

        def stage(estimate: Estimate) -> None:
            two_step(estimate)
            xi = estimate.xi
            gain = xi / (1 + xi)
            frames = scipy.fft.irfft(gain * estimate.spectrum, size)
            harmonics = scipy.fft.rfft(np.abs(frames, out=frames))[:, : grid.bins]
            kept = gain * gain * estimate.gamma
            # The halves of x are (x ± |x|) / 2.
            restored = (kept + snr(measure(np.ascontiguousarray(harmonics))[0], estimate.noise)) / 4
            mixed = gain * kept + (1 - gain) * restored
            np.maximum(mixed[:, first:], self.floor, out=xi[:, first:])

        return stage


@kernel
def _recurse(noise: Array, gamma: Array, speech: Array, constants: Array, xi: Array) -> None:
    memory, floor = constants[0], constants[1]
    for t in range(len(gamma)):
        level, posterior, prior = noise[t], gamma[t], xi[t]
        for k in range(len(speech)):
            last = ratio(speech[k], level[k]) if speech[k] >= 0 else f32(1)
            gain = wiener(decision_directed(last, posterior[k], memory, floor))
            left = max(gain * gain * posterior[k], f32(1e-8))
            speech[k], prior[k] = left * level[k], max(left, floor)
