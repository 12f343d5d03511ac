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


class DecisionDirected(SnrEstimator):
    """Mixes the last frame's estimate of the speech with this frame's excess over the noise."""

    citation = (
        "Ephraim & Malah (1984), Speech enhancement using a minimum mean-square error short-time spectral "
        "amplitude estimator"
    )
    short_name = "dd"

    _keeps_gain: ClassVar[bool] = False

    memory: float = setting(0.98, "the weight of the last frame", 0, 1)

    def start(self, grid: Grid, table: Array) -> Stage:
        kept = np.full(grid.bins, -1, f32)  # negative until the first frame, which takes the noise power
        constants = np.array([self.memory, self.floor, self._keeps_gain], f32)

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
    reader = open_table(table, len(kept))
    for t in range(len(gamma)):
        level, posterior, prior, factor = noise[t], gamma[t], xi[t], gain[t]
        for k in range(len(kept)):
            last = kept[k] * posterior[k] if keeps_gain else ratio(kept[k], level[k])
            prior[k] = decision_directed(last if kept[k] >= 0 else f32(1), posterior[k], memory, floor)
        read_row(reader, prior, posterior, extra[t], factor)
        for k in range(len(kept)):
            power = posterior[k] * level[k]
            kept[k] = factor[k] * factor[k] * (f32(1) if keeps_gain else power)
