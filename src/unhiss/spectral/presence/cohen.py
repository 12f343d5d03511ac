"""The prior of the optimally modified log-spectral amplitude estimator."""

import math

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.formulas import logarithm
from unhiss.spectral.gains.rule import tested_bins
from unhiss.spectral.presence.model import PresenceModel, Prior
from unhiss.spectral.smoothing import RunningMean, across_bins

f32 = np.float32
_NEPERS = math.log(10) / 10
_HIGHEST_PEAK = f32(10 * _NEPERS)


class Cohen(PresenceModel):
    """Speech is likely where the recent a priori SNR is high in the bin, around it and in the frame."""

    citation = "Cohen & Berdugo (2001), Speech enhancement for non-stationary noise environments"

    memory_s: float = setting(0.022, "the time constant of the a priori SNR's average", 0, 10)
    local_hz: float = setting(31.0, "how far the narrow window reaches to each side", 0, 2000)
    global_hz: float = setting(470.0, "how far the wide window reaches to each side", 0, 2000)
    absent_db: float = setting(-10.0, "an average below this means that speech is absent", -50, 20)
    present_db: float = setting(-5.0, "an average above this means that speech is present", -50, 20)
    most_absence: float = setting(0.95, "the highest prior probability of absence", 0, 1)

    def check(self) -> None:
        if self.present_db <= self.absent_db:
            raise InputError(f"present_db ({self.present_db:g}) must be above absent_db ({self.absent_db:g})")

    def prior(self, grid: Grid) -> Prior:
        average, band = RunningMean(grid.memory(self.memory_s), np.ones(grid.bins, f32)), tested_bins(grid)
        windows = [_hann(round(reach_hz / grid.bin_hz)) for reach_hz in (self.local_hz, self.global_hz)]
        ramp = self.absent_db * _NEPERS, 1 / ((self.present_db - self.absent_db) * _NEPERS)
        constants = np.array([*ramp, self.most_absence], f32)
        state = np.zeros(2, f32)  # the logarithms of the last frame's average and of its latest peak

        def absence(estimate: Estimate) -> Array:
            recent = average.before(estimate.xi)
            narrow, wide = (across_bins(recent, window) for window in windows)
            whole = np.log(recent[:, band].sum(1) / (band.stop - band.start))
            _combine(narrow, wide, whole, constants, state)
            return narrow

        return absence


def _hann(reach: int) -> Array:
    window = np.hanning(2 * reach + 3)[1:-1]
    return (window / window.sum()).astype(f32)


@kernel
def _combine(narrow: Array, wide: Array, whole: Array, constants: Array, state: Array) -> None:
    """Replace `narrow` by the prior probability of absence. Of the three averages, `whole` is a logarithm."""
    low, slope, most = constants[0], constants[1], constants[2]
    for t in range(len(whole)):
        if whole[t] <= low:
            frame = f32(0)
        elif whole[t] > state[0]:
            frame, state[1] = f32(1), min(max(whole[t], f32(0)), _HIGHEST_PEAK)
        else:
            frame = _ramp(whole[t] - state[1], low, slope)
        state[0] = whole[t]
        near, far = narrow[t], wide[t]
        for k in range(len(near)):
            local = _ramp(logarithm(near[k]), low, slope) * _ramp(logarithm(far[k]), low, slope)
            near[k] = min(f32(1) - local * frame, most)


@step
def _ramp(level: np.float32, low: np.float32, slope: np.float32) -> np.float32:
    return min(max((level - low) * slope, f32(0)), f32(1))
