"""Cohen's recursive estimators of the a priori SNR: propagate the speech variance, then update it."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.formulas import expected_power, lsa_power, ratio, smooth_row
from unhiss.spectral.power import TINY
from unhiss.spectral.snr.estimator import SnrEstimator, Stage

f32 = np.float32
_BEFORE_THE_START = {"spectrum": 0.0, "noise": float(TINY), "gamma": 1.0, "extra": 0.0}


class CohenCausal(SnrEstimator):
    """Predicts the speech variance from the last frame, and updates it with this one.

    It feeds back the MMSE estimate of the speech power whatever the gain rule: with a rule that attenuates
    more, the SNR would stay at its floor.
    """

    citation = "Cohen (2005), Relaxed statistical model for speech enhancement and a priori SNR estimation"
    short_name = "causal"

    memory: float = setting(0.9, "the weight of the last frame's speech power against its variance", 0, 1)

    def start(self, grid: Grid, table: Array) -> Stage:
        variance, constants = np.zeros(grid.bins, f32), np.array([self.memory, self.floor], f32)

        def stage(estimate: Estimate) -> None:
            estimate.xi = np.empty_like(estimate.gamma)
            _causal(estimate.noise, estimate.gamma, variance, constants, estimate.xi)

        return stage


class CohenNonCausal(SnrEstimator):
    """Looks a few frames ahead, to tell the onset of speech from a peak of the noise. Not for a `Stream`.

    It feeds back the log-spectral amplitude, as the paper does, whatever the gain rule.
    """

    citation = "Cohen (2004), Speech enhancement using a noncausal a priori SNR estimator"
    short_name = "non-causal"

    lookahead_s: float = setting(0.048, "how far it looks ahead", 0.001, 0.5)
    memory: float = setting(
        0.8, "the weight of the last frame's speech power, and then of its variance", 0, 1
    )
    over_subtraction: float = setting(2.0, "times the noise that is taken off the frames ahead", 1, 100)

    def lookahead(self, grid: Grid) -> int:
        return grid.frames(self.lookahead_s)

    def start(self, grid: Grid, table: Array) -> Stage:
        return _LookingAhead(self, grid)


class _LookingAhead:
    def __init__(self, settings: CohenNonCausal, grid: Grid) -> None:
        frames = settings.lookahead(grid)
        self._power = np.full((frames, grid.bins), TINY)
        self._delays = {name: Delay(frames, fill) for name, fill in _BEFORE_THE_START.items()}
        self._state = np.zeros((2, grid.bins), f32)
        self._constants = np.array([settings.memory, settings.floor, settings.over_subtraction], f32)

    def __call__(self, estimate: Estimate) -> None:
        power, count = np.concatenate([self._power, estimate.power]), len(estimate.power)
        estimate.power, self._power = power[:count], power[count:].copy()
        for name, delay in self._delays.items():
            if (rows := getattr(estimate, name)) is not None:
                setattr(estimate, name, delay(rows))
        estimate.xi = np.empty_like(estimate.gamma)
        _non_causal(power, estimate.noise, estimate.gamma, self._state, self._constants, estimate.xi)


@kernel
def _causal(noise: Array, gamma: Array, variance: Array, constants: Array, xi: Array) -> None:
    memory, floor = constants[0], constants[1]
    for t in range(len(gamma)):
        level, posterior, prior = noise[t], gamma[t], xi[t]
        for k in range(len(variance)):
            predicted = max(ratio(variance[k], level[k]), floor)
            prior[k] = updated = max(expected_power(predicted, posterior[k]), floor)
            speech = expected_power(updated, posterior[k])
            variance[k] = (memory * speech + (f32(1) - memory) * updated) * level[k]


@kernel
def _non_causal(power: Array, noise: Array, gamma: Array, state: Array, constants: Array, xi: Array) -> None:
    """`power` runs on past the other arrays' end, by the look-ahead. Equation numbers are the paper's."""
    speech, variance = state[0], state[1]
    memory, floor, over_subtraction = constants[0], constants[1], constants[2]
    span = len(power) - len(gamma) + 1
    share = f32(1 / (span - 0.5))
    work = np.empty((3, len(speech)), f32)
    total, around, spread = work[0], work[1], work[2]
    for t in range(len(gamma)):
        now, level, posterior, prior = power[t], noise[t], gamma[t], xi[t]
        for k in range(len(total)):
            total[k] = now[k]
        for ahead in range(1, span):
            row = power[t + ahead]
            for k in range(len(total)):
                total[k] += row[k]
        smooth_row(total, around)
        smooth_row(variance, spread)
        for k in range(len(total)):
            excess = max(
                share * (around[k] - f32(0.5) * now[k]) - over_subtraction * level[k], f32(0)
            )  # (14)
            others = memory * spread[k] + (f32(1) - memory) * excess
            total[k] = max(ratio(memory * speech[k] + (f32(1) - memory) * others, level[k]), floor)  # (13)
        for k in range(len(total)):
            prior[k] = updated = max(expected_power(total[k], posterior[k]), floor)  # (12)
            speech[k], variance[k] = lsa_power(updated, posterior[k]) * level[k], updated * level[k]
