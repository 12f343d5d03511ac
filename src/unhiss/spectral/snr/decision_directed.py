"""The decision-directed a priori SNR."""

from typing import ClassVar

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.formulas import decision_directed, ratio
from unhiss.spectral.gains.table import open_table, read_row
from unhiss.spectral.snr.estimator import SnrEstimator, Stage

f32 = np.float32
_MOST_EXCESS = f32(4)  # keeps a user's unbounded rule from running away


class DecisionDirected(SnrEstimator):
    """Mixes the last frame's estimate of the speech with this frame's excess over the noise."""

    citation = (
        "Ephraim & Malah (1984), Speech enhancement using a minimum mean-square error short-time spectral "
        "amplitude estimator"
    )
    short_name = "dd"

    _keeps_gain: ClassVar[bool] = False
    _follows_noise: ClassVar[bool] = False

    memory: float = setting(0.98, "the weight of the last frame", 0, 1)

    def start(self, grid: Grid, table: Array) -> Stage:
        kept = np.full(grid.bins, -1, f32)  # the last frame's speech over its own noise; negative at first
        constants = np.array([self.memory, self.floor, self._keeps_gain, self._follows_noise], f32)

        def stage(estimate: Estimate) -> None:
            gamma = estimate.gamma
            estimate.xi, estimate.gain = np.empty_like(gamma), np.empty_like(gamma)
            extra = gamma if estimate.extra is None else estimate.extra
            _recurse(estimate.noise, gamma, extra, table, kept, constants, estimate.xi, estimate.gain)

        return stage


class ModifiedDecisionDirected(DecisionDirected):
    """Applies the last frame's gain to this frame, which removes the lag of one frame."""

    citation = (
        "Yong, Nordholm & Dam (2013), Optimization and evaluation of sigmoid function with a priori SNR "
        "estimate for real-time speech enhancement"
    )
    short_name = "mdd"
    _keeps_gain = True


class FollowingNoise(DecisionDirected):
    """Feeds back the speech that was let through, over this frame's noise. Ours, for the band above 8 kHz."""

    _follows_noise = True


@kernel
def _recurse(
    noise: Array,
    gamma: Array,
    extra: Array,
    table: Array,
    kept: Array,
    constants: Array,
    xi: Array,
    gain: Array,
) -> None:
    memory, floor, keeps_gain = constants[0], constants[1], constants[2] > 0
    follows_noise = constants[3] > 0
    reader = open_table(table, len(kept))
    for t in range(len(gamma)):
        posterior, prior, factor = gamma[t], xi[t], gain[t]
        for k in range(len(kept)):
            last = (
                kept[k] * posterior[k]
                if keeps_gain
                else ratio(kept[k], noise[t, k])
                if follows_noise
                else kept[k]
            )
            prior[k] = decision_directed(last if kept[k] >= 0 else f32(1), posterior[k], memory, floor)
        read_row(reader, prior, posterior, extra[t], factor, 1e6)
        for k in range(len(kept)):
            # The estimate as the paper has it, which may exceed the noisy amplitude, though never by far.
            speech = min(factor[k] * factor[k] * posterior[k], posterior[k] + _MOST_EXCESS)
            factor[k] = min(factor[k], f32(1))
            kept[k] = factor[k] * factor[k] if keeps_gain else speech
            if follows_noise:
                kept[k] = factor[k] * factor[k] * (posterior[k] * noise[t, k])
